"""Whether a test treats a message the same way on every request, or by where it now stands in the history."""

from collections.abc import Iterable
from enum import IntEnum

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.walk import History, Turn
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Global,
    Guard,
    Index,
    Loop,
    Operation,
    Param,
    Position,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, Site
from ptlint.flow.inputs import local_inputs
from ptlint.flow.memo import remembered
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import Changing, volatility_of

_ORDERINGS = ("<", "<=", ">", ">=")
Condition = tuple[Guard, Frame | None]


class Timing(IntEnum):
    FIXED = 0  # depends on the message alone
    NEWEST = 1  # picks the last message
    MOVING = 2  # depends on its age, or on the size of the history


def is_reversed(loop: Loop) -> bool:
    for value in computed_from([loop.source] if loop.source else [])[:8]:
        counts_down = isinstance(value, Call) and value.spelled == "range" and len(value.arguments) == 3
        if counts_down or (isinstance(value, Copy) and value.kind is Copying.REVERSED):
            return True
    return False


def stops_early(loop: Loop, inside: Fact) -> list[Guard]:
    """The conditions under which a loop is left before its end."""
    body = inside.place.function.lowered
    jumps = [jump for jump in (body.jumps if body else []) if jump.kind in ("break", "return")]
    return [guard for jump in jumps if jump.place.loops[-1:] == (loop,) for guard in jump.place.guards(loop)]


def conditions_along(flows: Iterable[Turn]) -> list[Condition]:
    found: list[Condition] = []
    for flow in flows:
        found += [(guard, flow.frame) for guard in flow.guards]
        if isinstance(flow.via, Write):
            found += [(guard, flow.frame) for guard in flow.via.place.guards()]
    return found


def conditions_of(write: Write, sites: tuple[Site, ...], frame: Frame | None) -> list[Condition]:
    """The guards of a write, and of the calls that lead to it."""
    found = [(guard, frame) for guard in write.place.guards()]
    for site in sites[::-1]:
        frame = frame.outer if frame else None
        found += [(guard, frame) for guard in site.call.place.guards()]
    return found


class Positions:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    def timing(self, conditions: Iterable[Condition]) -> Timing:
        return max((self._timing(guard.test, frame) for guard, frame in conditions), default=Timing.FIXED)

    @remembered()
    def inputs(self, value: Value, frame: Frame | None) -> list[Value]:
        def stop(each: Value) -> bool:
            return isinstance(each, Each | Position) or self.history.holds_turns(each) or self.is_message(each)

        flows = local_inputs(self.graph, Source(value, (), frame), stop)
        return [flow.value for flow in flows if isinstance(flow.value, Value)]

    def is_boundary(self, index: Value, frame: Frame | None) -> bool:
        """Whether an index only passes the leading system messages, or finds the last compaction block."""
        values = self.inputs(index, frame)
        guards: list[Condition] = [(guard, None) for value in values for guard in value.place.guards()]
        guards += [(guard, frame) for use in index.uses for guard in use.place.guards()]
        guards += [(Guard(value, True), None) for value in values if isinstance(value, Operation)]
        if self.names(guards, "compaction"):
            return True
        counts_back = any(map(subtracts, values))
        by_size = any(
            isinstance(each, Operation) and each.operator == ">"
            for guard, _ in guards
            for each in computed_from([guard.test])
        )
        counts_system = any(
            isinstance(value, Operation)
            and value.operator == "len"
            and any("system" in text_of(each) for each in computed_from(value.parts)[:6])
            for value in values
        )
        return not counts_back and (counts_system or (self.names(guards, "system") and not by_size))

    def names(self, conditions: Iterable[Condition], word: str) -> bool:
        """Whether a test compares with this word, or with an enum member or class named after it."""
        return any(word in self._words(guard.test, frame) for guard, frame in conditions)

    @remembered(frozenset())
    def _words(self, test: Value, frame: Frame | None) -> frozenset[str]:
        values = (*computed_from([test])[:40], *self.inputs(test, frame))
        words = [
            each.value if isinstance(each, Const) else each.key if isinstance(each, Field) else each.name
            for each in values
            if isinstance(each, Const | Field | Global)
        ]
        return frozenset(str(word).lower().removesuffix("message") for word in words)

    def is_message(self, value: Value) -> bool:
        return isinstance(value, Each | Index) and self.history.holds_turns(value.base)

    def counts_messages(self, value: Value) -> bool:
        return isinstance(value, Position) and any(map(self.history.holds_turns, computed_from([value.base])[:12]))

    @remembered(Timing.FIXED)
    def _timing(self, test: Value, frame: Frame | None) -> Timing:
        flows = local_inputs(self.graph, Source(test, (), frame), lambda each: not _is_logic(each, self.history))
        leaves = [(flow.value, flow.frame) for flow in flows if isinstance(flow.value, Value)]
        return max(self._comparison(value, at) for value, at in leaves)

    def _comparison(self, test: Value, frame: Frame | None) -> Timing:
        if isinstance(test, Choice) and test.loop and len(test.options) > 1:  # a flag that a backward walk sets
            return Timing.MOVING if is_reversed(test.loop) else Timing.FIXED
        if not isinstance(test, Operation) or _is_logic(test, self.history) or len(test.parts) < 2:
            return Timing.FIXED
        sides = [self.inputs(part, frame) for part in test.parts]
        values = [value for side in sides for value in side]
        counted = any(map(self.counts_messages, values)) or any(isinstance(part, Position) for part in test.parts)
        against_constant = any(isinstance(part, Const) for part in test.parts)
        if test.operator in ("==", "!="):
            is_last = any(self.is_message(part) and _is_last(part) for part in test.parts)
            return Timing.NEWEST if is_last or (counted and not against_constant) else Timing.FIXED
        if test.operator in ("in", "not in"):
            return Timing.MOVING if any(map(self.picks_by_age, sides[1])) else Timing.FIXED
        is_cursor = any(isinstance(part, Choice) and part.loop for part in test.parts)
        if test.operator in _ORDERINGS and (counted or is_cursor) and any(map(is_last_index, test.parts)):
            return Timing.NEWEST if counted else Timing.FIXED
        is_presence = not is_cursor and any(isinstance(part, Const) and part.value in (0, 1) for part in test.parts)
        if test.operator not in _ORDERINGS or is_presence:
            return Timing.FIXED
        if counted:
            return Timing.FIXED if against_constant and len(values) <= 2 else Timing.MOVING
        return Timing.MOVING if any(map(self._grows_with_history, values)) else Timing.FIXED

    def picks_by_age(self, value: Value) -> bool:
        """Whether a value in the making of a set of messages, or of their indices, takes the oldest or newest."""
        if isinstance(value, Each | Position):
            base = value.base
            is_range = (
                isinstance(base, Call) and base.spelled == "range" and not any(map(is_last_index, base.arguments))
            )
            walked = [each for each in computed_from([base])[:30] if isinstance(each, Each)]
            stops = any(is_reversed(each.loop) and stops_early(each.loop, each) for each in (value, *walked))
            return is_range or stops or isinstance(base, Slice)
        return isinstance(value, Slice)

    def _grows_with_history(self, value: Value) -> bool:
        if isinstance(value, Call):
            return Changing.CLOCK in map(volatility_of, self.graph.calls.externals(value))
        is_total = isinstance(value, Choice) and bool(value.loop) and len(value.options) > 1
        return is_total or self.history.holds_turns(value) or getattr(value, "key", "") == "input_tokens"


def _is_logic(value: Value, history: History) -> bool:
    """Whether a value only combines or hands on the results of tests."""
    if isinstance(value, Operation):
        return value.operator in ("and", "or", "not", "bool")
    return (isinstance(value, Call) and bool(history.graph.calls.callees(value))) or (
        isinstance(value, Param) or (isinstance(value, Choice) and not value.loop)
    )


def _is_last(value: Value) -> bool:
    return isinstance(value, Index) and isinstance(value.index, Const) and value.index.value == -1


def is_last_index(index: Value) -> bool:
    """Whether an index is `-1`, `len(x)` or `len(x) - 1`."""
    match index:
        case Const(value=-1) | Operation(operator="len"):
            return True
        case Operation(operator="-", parts=[Operation(operator="len"), Const(value=1)]):
            return True
    return False


def subtracts(value: Value) -> bool:
    is_negative = isinstance(value, Const) and isinstance(value.value, int) and value.value < -1
    return is_negative or (isinstance(value, Operation) and value.operator in ("-", "negative"))
