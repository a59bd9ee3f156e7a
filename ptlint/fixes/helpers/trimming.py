"""Helpers that shorten a history in steps."""

from typing import Any

# Copied code must fit the 88 columns that most projects allow.
# fmt: off


def block_type(block: Any) -> Any:
    return block["type"] if isinstance(block, dict) else block.type


def drop_thinking(messages: list[Any]) -> None:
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


def halve_history(messages: list[Any], head: int = 0, at_most: int = 0) -> bool:
    """Drop the older half after `head`. Rare, large cuts lose the least thinking."""
    keep = min((len(messages) - head) // 2, at_most or len(messages))
    start = cut_point(messages, len(messages) - keep)
    if start <= head:
        return False
    del messages[head:start]
    drop_thinking(messages)
    return True


def has_tool_results(message: Any) -> bool:
    blocks = [] if isinstance(message["content"], str) else message["content"]
    return any(block_type(block) == "tool_result" for block in blocks)


def user_turns(messages: list[Any]) -> list[int]:
    replies = [i for i, m in enumerate(messages[:-1]) if m["role"] == "assistant"]
    return [0] + [i + 1 for i in replies if not has_tool_results(messages[i + 1])]


def round_start(messages: list[Any], earliest: int) -> int:
    """The first user turn from `earliest` on, or else a tool round before the last."""
    turns = user_turns(messages)
    newest = range(turns[-1], len(messages))
    starts = turns + [i for i in newest if messages[i]["role"] == "assistant"][1:-1]
    return min((i for i in starts if i >= earliest), default=starts[-1])


def halve_tool_history(messages: list[Any], head: int = 0, at_most: int = 0) -> bool:
    """Drop the older half after `head`. Rare, large cuts lose the least thinking."""
    keep = min((len(messages) - head) // 2, at_most or len(messages))
    start = round_start(messages, len(messages) - keep)
    if 0 < head < start and has_tool_results(messages[head]):
        head += 1
    if start <= head:
        return False
    question = max(i for i in user_turns(messages) if i <= start)
    if question >= head:  # it stays with the rounds that answer it
        del messages[question + 1 : start]
        start = question
    del messages[head:start]
    drop_thinking(messages)
    return True
