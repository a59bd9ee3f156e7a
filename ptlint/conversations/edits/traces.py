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
    Fact,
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
from ptlint.flow.calls import Site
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
            for write in filter(self._sets_text, body.writes):
                if write not in self.history.mutations:
                    yield from self._rewrite(write, write.target, write, None, lists)
            for call in (each for each in body.calls if each.place.loops and not each.uses and each.arguments):
                for site, message, path in self.graph.calls.receivers(call, call.arguments[0]):
                    for write in filter(self._sets_text, message.writes()[:1] if not path else ()):
                        yield from self._rewrite(call, call.arguments[0], write, site, lists)

    def _sets_text(self, write: Write) -> bool:
        return write.constant_key in self.alterations.parts.read_keys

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

    def _rewrite(
        self, edit: Fact, target: Value, write: Write, setter: Site | None, lists: dict[Value, Turn]
    ) -> Iterator[Rewrite]:
        """The edit is the write itself, or the call of a helper that makes it."""
        holders = _holders_of(target, self._picks_parts)
        flow = next((lists[each] for each in holders if each in lists), None)
        if not flow or is_last_item(target) or not any(isinstance(each, Each | Index | Call) for each in holders):
            return
        frame = self.graph.calls.enter(setter, flow.frame) if setter else flow.frame
        conditions = conditions_at(edit, flow.frame)
        is_old = any(_picks_old(each, edit) for each in holders if each not in lists)
        is_edit = self.alterations.overwrites(write, frame) and (is_old or self.positions.is_moving(conditions))
        if is_edit and not is_repair(self.positions, edit, conditions, flow.frame):
            yield Rewrite(Which.EARLIER, edit, flow, Source(write.value, (), frame) if write.value else None)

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


def _picks_old(holder: Value, write: Fact) -> bool:
    """Whether a holder leaves out the newest items, or is a dict of what the write's own loop has passed."""
    if isinstance(holder, Slice):
        return holder.upper is not None
    filled_in = {loop for each in holder.writes() for loop in each.place.loops if loop not in holder.place.loops}
    return isinstance(holder, Mapping) and not filled_in.isdisjoint(write.place.loops)
