"""Writes to messages that a function has first sorted into dicts, tuples or lists of its own."""

from collections.abc import Callable, Iterator

from ptlint.conversations.edits.alterations import Alterations
from ptlint.conversations.edits.pairing import is_repair
from ptlint.conversations.edits.reaches import Reaches, Rewrite, Which
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import body_of, is_last_item, root_of
from ptlint.conversations.timing.positions import conditions_at
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Copy,
    Copying,
    Each,
    Field,
    Index,
    Items,
    Mapping,
    Operation,
    Slice,
    Spread,
    Value,
    Write,
)
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_MOST_HOLDERS = 60
_PICKERS = frozenset({"max", "min"})


class Traces:
    """Follows each such write back to the history, where the search forward from the history has lost it."""

    def __init__(self, reaches: Reaches, alterations: Alterations) -> None:
        self.alterations = alterations
        self.positions, self.history, self.graph = reaches.positions, reaches.history, reaches.graph

    def rewrites(self) -> Iterator[Rewrite]:
        lists = self._lists()
        for body in {value.place.function: body_of(value) for value in lists}.values():
            for write in body.writes:
                if write.constant_key in self.alterations.parts.read_keys and write not in self.history.mutations:
                    yield from self._rewrite(write, lists)

    def _lists(self) -> dict[Value, Turn]:
        """The history wherever it is read, and in the helpers that are called for what they do to it."""
        lists: dict[Value, Turn] = {}
        for flow in self.history.of(Role.HISTORY):
            if flow.tag.phase is not Phase.NEW and flow in self.history.with_past:
                for value in self.graph.slots.reads(flow.value) if isinstance(flow.value, Slot) else [flow.value]:
                    lists.setdefault(value, flow)
        for turns, flow in list(lists.items()):
            calls = [use for use in turns.uses if isinstance(use, Call) and not use.meaning and not use.uses]
            for _, parameter, path in (each for call in calls for each in self.graph.calls.receivers(call, turns)):
                if not path:
                    lists.setdefault(parameter, flow)
        return lists

    def _rewrite(self, write: Write, lists: dict[Value, Turn]) -> Iterator[Rewrite]:
        holders = _holders_of(write.target, self._picks_parts)
        flow = next((lists[each] for each in holders if each in lists), None)
        is_picked = any(isinstance(each, Each | Index | Call) for each in holders) and not is_last_item(write.target)
        if not flow or not is_picked or not self.alterations.overwrites(write, flow.frame):
            return
        conditions = conditions_at(write, flow.frame)
        is_old = any(_picks_old(each, write) for each in holders if each not in lists)
        is_old = is_old or self.positions.is_moving(conditions)
        if is_old and not is_repair(self.positions, write, conditions, flow.frame):
            yield Rewrite(Which.EARLIER, write, flow, Source(write.value, (), flow.frame) if write.value else None)

    def _picks_parts(self, call: Call) -> bool:
        """Whether a call may return parts of its first argument."""
        if call.spelled in _PICKERS:
            return True
        is_helper = bool(self.graph.calls.callees(call)) and not self.graph.calls.constructed(call)
        return is_helper and call not in self.history.route.sends


def _holders_of(part: Value, picks_parts: Callable[[Call], bool]) -> list[Value]:
    """The values of its function that a value is taken out of, with no copy of it made on the way."""
    found = [part]
    for value in found:
        is_opaque = isinstance(value, Call) and not value.meaning and not picks_parts(value)
        if len(found) < _MOST_HOLDERS and not is_opaque:
            found += [each for each in dict.fromkeys(_next_holders(value, value is part)) if each not in found]
    return found


def _next_holders(value: Value, is_written_to: bool) -> list[Value]:
    match value:
        case Field() | Index() | Each() | Slice() | Spread():
            return [value.base]
        case Copy() if not is_written_to and value.kind not in (Copying.DEEP, Copying.DECODED):
            return [value.base]
        case Choice() | Operation(operator="or" | "default" | "+"):
            return list(value.operands())
        case Call(meaning=Value() as meaning):
            return [meaning] if not isinstance(meaning, Copy) or not is_written_to else []
        case Call() if not is_written_to or value.spelled in _PICKERS:
            return value.arguments[:1]
        case Items() if not is_written_to:
            return [*value.items, *_put_into(value)]
        case Mapping() if not is_written_to and not value.entries and not value.spreads:
            return _put_into(value)
    return []


def _put_into(container: Value) -> list[Value]:
    names = [container, *(use for use in container.uses if isinstance(use, Call) and use.meaning is container)]
    writes = [each for each in body_of(container).writes if each.action in (Action.APPEND, Action.STORE, Action.EXTEND)]
    return [each.value for each in writes if each.value and _container_of(each.target) in names]


def _container_of(target: Value) -> Value:
    """The `a` of `a[b]`, and of `a.setdefault(b, [])`."""
    match target:
        case Call(spelled="setdefault" | "get", function=Field(base=base)):
            return base
    return root_of(target)


def _picks_old(holder: Value, write: Write) -> bool:
    """Whether a holder leaves out the newest items, or is a dict of what the write's own loop has passed."""
    if isinstance(holder, Slice):
        return holder.upper is not None
    filled_in = {loop for each in holder.writes() for loop in each.place.loops if loop not in holder.place.loops}
    return isinstance(holder, Mapping) and not filled_in.isdisjoint(write.place.loops)
