"""Helpers that shorten a history in steps."""

from typing import Any

# Copied code must fit the 88 columns that most projects allow.
# fmt: off


def block_type(block: Any) -> Any:
    return block["type"] if isinstance(block, dict) else block.type


def drop_thinking(messages: Any) -> None:
    """Thinking is bound to the turns before it, so it cannot outlive a cut."""
    signed = ("thinking", "redacted_thinking")
    for message in messages:
        if message["role"] == "assistant" and not isinstance(message["content"], str):
            kept = [b for b in message["content"] if block_type(b) not in signed]
            message["content"] = kept or [{"type": "text", "text": "(no answer)"}]


def cut_point(messages: list[Any], earliest: int) -> int:
    """The first user turn from `earliest` on, or else the last one before it."""
    turns = [
        i
        for i in range(1, len(messages))
        if messages[i]["role"] == "user" and messages[i - 1]["role"] == "assistant"
    ]
    return min((i for i in turns if i >= earliest), default=max(turns, default=0))


def halve_history(messages: Any, head: int = 0, at_most: int = 0) -> bool:
    """Drop the older half after `head`. Rare, large cuts lose the least thinking."""
    turns = list(messages)
    keep = min((len(turns) - head) // 2, at_most or len(turns))
    start = cut_point(turns, len(turns) - keep)
    if start <= head:
        return False
    messages.clear()
    messages.extend(turns[:head] + turns[start:])
    drop_thinking(messages)
    return True


def has_tool_results(message: Any) -> bool:
    blocks = [] if isinstance(message["content"], str) else message["content"]
    return any(block_type(block) == "tool_result" for block in blocks)


def round_start(messages: list[Any], earliest: int) -> int:
    """The first user turn from `earliest` on, or else a tool round before the last."""
    turns, rounds = [0], []
    for i in range(1, len(messages)):
        follows_reply = messages[i - 1]["role"] == "assistant"
        if messages[i]["role"] == "assistant":
            rounds.append(i)
        elif follows_reply and not has_tool_results(messages[i]):
            turns.append(i)
            rounds = []
    starts = turns + rounds[1:-1]
    return min((i for i in starts if i >= earliest), default=starts[-1])


def halve_tool_history(messages: Any, head: int = 0, at_most: int = 0) -> bool:
    """Drop the older half after `head`. Rare, large cuts lose the least thinking."""
    turns = list(messages)
    keep = min((len(turns) - head) // 2, at_most or len(turns))
    start = round_start(turns, len(turns) - keep)
    if 0 < head < start and has_tool_results(turns[head]):
        head += 1
    if start <= head:
        return False
    task = []
    if turns[start]["role"] == "assistant":  # its user turn stays with it
        asked = (m for m in turns[head:start] if m["role"] == "user")
        task = [m for m in asked if not has_tool_results(m)][-1:]
    messages.clear()
    messages.extend(turns[:head] + task + turns[start:])
    drop_thinking(messages)
    return True
