"""Name the edit that turned one prefix into another, as the rule that describes it best."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise, takewhile

from ptlint.runtime.breaks import Change, counted
from ptlint.runtime.excerpts import first_difference
from ptlint.runtime.ledger import Binding
from ptlint.runtime.prompt import DEFERRED_TOOL, Item

_ALIGNED_ITEMS = 200  # aligning is quadratic


def word_overlap(first: str, second: str) -> float:
    """The share of the shorter text's words that the other has too."""
    words, others = (set(re.findall(r"\w+", text[:20_000].lower())) for text in (first, second))
    return len(words & others) / min(len(words), len(others)) if words and others else 0.0


def system_change(before_json: str, after_json: str, earlier_items: Sequence[Item]) -> Change:
    before, after = json.loads(before_json), json.loads(after_json)
    old, new = ("\n".join(str(block.get("text")) for block in blocks) for blocks in (before, after))
    where = first_difference(before, after, "system")
    instructions = (item.block["text"] for item in earlier_items if (item.role, item.kind) == ("system", "text"))
    if any(text in new and text not in old for text in instructions):
        return Change("PTL103", "a system message was moved into `system`", *where)
    if not old or not new:
        return Change("PTL102", "`system` is sent with only some requests", *where)
    if new.startswith(old):
        return Change("PTL102", "`system` was extended", *where)
    if word_overlap(old, new) < 0.5:
        return Change("PTL102", "`system` was replaced", *where)
    return Change("PTL101", "part of `system` was rendered anew", *where)


def tools_change(before_json: str, after_json: str) -> Change:
    before, after = json.loads(before_json), json.loads(after_json)
    name = min(
        name for name in before.keys() | after.keys() if json.dumps(before.get(name)) != json.dumps(after.get(name))
    )
    where = first_difference(before.get(name), after.get(name), f"tools[{name[:64]}]")
    if not after:
        return Change("PTL203", "`tools` was left out", "tools", *where[1:])
    verb = "added to" if name not in before else "removed from" if name not in after else "changed in"
    return Change("PTL201", f"`{name[:64]}` was {verb} `tools`", *where)


def common_length(before: Sequence[Item], after: Sequence[Item]) -> int:
    pairs = zip(before, after, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0].digest == pair[1].digest, pairs))


def history_change(before: Sequence[Item], after: Sequence[Item], rest: Sequence[Item]) -> Change:
    """`before` and `after` are the two prefixes, without their thinking, of the block with which `rest` starts."""
    block = rest[0]
    start = common_length(before, after)
    end = common_length(before[start:][::-1], after[start:][::-1])
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    opening = all(item.role != "assistant" for item in before[:start])
    path = after[start].path if start < len(after) else block.path
    if Counter(item.digest for item in old) == Counter(item.digest for item in new):
        in_reply = all(item.role == "assistant" for item in old)
        code, message = ("PTL405", "a reply's blocks were reordered") if in_reply else ("PTL307", "messages were moved")
        return _change(code, message, path, old, new)
    if (lost_turns := _replies([*before, block]) - _replies([*after, block])) > 0:
        return _turns_removed(lost_turns, before, after[start : len(after) - end], start, path)
    old, new = _first_edit(old, new)
    first = (old or new)[0]
    if DEFERRED_TOOL in (first.kind, *(item.kind for item in new[:1])):
        return _change("PTL201", "a deferred tool was changed after it was referenced", first.path, old, new)
    if not new and first.role == "assistant" and first.digest in {item.digest for item in [*after[start:], *rest]}:
        return _change("PTL405", f"a reply's `{first.kind}` block was moved", first.path, old, new)
    if not new:
        return _removal(old, after, start, block)
    if not old:
        if first.role == "assistant" and _replies([*after, block]) == _replies([*before, block]):
            return _change("PTL405", "a block was moved or added ahead of a reply's thinking", path, old, new)
        return _change("PTL307", "content was inserted before the end of the history", path, old, new)
    return _rewrite(old, new, opening)


def gap_change(missing: Sequence[Binding], binding: Binding, block: Item) -> Change:
    """`missing` holds the blocks that stood between `block` and the thinking that is now before it."""
    if not missing:
        message = "the thinking before this block is not the thinking that was there when it was made"
        return Change("PTL404", message, block.path, "made without that thinking", "sent after it")
    code, message = "PTL404", "thinking was removed from the middle of the history"
    if all(lost.context.request == binding.context.request for lost in missing):
        if all(lost.kind == "redacted_thinking" for lost in missing):
            code, message = "PTL402", "a reply's `redacted_thinking` block was left out"
        elif all(lost.blank or lost.kind == "redacted_thinking" for lost in missing):
            code, message = "PTL401", "a reply's thinking blocks without text were left out"
    before = f"{counted(len(missing), 'thinking block')} from request {missing[-1].context.request} on"
    return Change(code, message, block.path, before, "(nothing)")


def _replies(items: Sequence[Item]) -> int:
    roles = ["user", *(item.role for item in items if item.kind != DEFERRED_TOOL)]
    return sum(role == "assistant" != earlier for earlier, role in pairwise(roles))


def _turns_removed(count: int, before: Sequence[Item], new: Sequence[Item], start: int, path: str) -> Change:
    turns, known = counted(count, "turn"), {item.digest for item in before}
    if any(item.digest not in known and item.role != "assistant" for item in new[:2]):
        return _change(
            "PTL303", f"new text stands in for {turns}, and later thinking was kept", path, before[start:], new
        )
    if start == 0:
        return _change("PTL302", f"the history lost {turns} from its start", path, before, new)
    return _change("PTL301", f"the history lost {turns} from its middle", path, before[start:], new)


def _first_edit(old: Sequence[Item], new: Sequence[Item]) -> tuple[Sequence[Item], Sequence[Item]]:
    was, now = ([item.digest for item in side[:_ALIGNED_ITEMS]] for side in (old, new))
    _, _, old_end, _, new_end = SequenceMatcher(None, was, now, autojunk=False).get_opcodes()[0]
    return old[:old_end], new[:new_end]


def _removal(old: Sequence[Item], after: Sequence[Item], start: int, block: Item) -> Change:
    first = old[0]
    if start == 0 and (after[0] if after else block).role == "assistant":
        return _change("PTL302", "the history lost its oldest message", first.path, old, ())
    if first.role == "assistant":
        return _change("PTL402", f"a reply's `{first.kind}` block was left out", first.path, old, ())
    if first.role == "system" or first.kind == "text":
        return _change("PTL306", "content that was sent once is now missing", first.path, old, ())
    return _change("PTL305", f"a sent `{first.kind}` block was removed", first.path, old, ())


def _rewrite(old: Sequence[Item], new: Sequence[Item], opening: bool) -> Change:
    was, now = old[0].block, new[0].block
    code, message = "PTL305", f"a sent `{old[0].kind}` block was changed"
    if old[0].role == "assistant" and now.items() < was.items():
        code, message = "PTL403", f"a reply's `{old[0].kind}` block lost some of its keys"
    elif old[0].kind == new[0].kind == "text" and old[0].role != "assistant":
        if now["text"] in was["text"] or old[0].role == "system":
            code, message = "PTL306", "text that was sent once is now missing"
        elif opening:
            code, message = "PTL304", "the opening message was rendered anew"
    return _change(code, message, new[0].path, old, new)


def _change(code: str, message: str, path: str, old: Sequence[Item], new: Sequence[Item]) -> Change:
    return Change(code, message, *first_difference(old[0].block if old else None, new[0].block if new else None, path))
