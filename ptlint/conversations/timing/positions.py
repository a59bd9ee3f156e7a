"""Whether a test treats a message the same way on every request, or by where it now stands in the history."""

from collections.abc import Iterable
from enum import IntEnum

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.timing.expressions import (
    close_operands,
    counts_back,
    is_constant,
    is_last_index,
    is_last_item,
    is_loop_variable,
    is_operation,
    is_range,
    is_reversed,
    stops_early,
    wider_operands,
)
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Each,
    Fact,
    Field,
    Global,
    Guard,
    Index,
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

Condition = tuple[Guard, Frame | None]


class Timing(IntEnum):
    FIXED = 0  # depends on the message alone
    NEWEST = 1  # picks the last message
    MOVING = 2  # depends on its age, or on the size of the history


def conditions_at(fact: Fact, frame: Frame | None = None) -> list[Condition]:
    """The guards of a fact in its own function, innermost first."""
    return [(guard, frame) for guard in fact.place.guards()]


def conditions_along(flows: Iterable[Turn]) -> list[Condition]:
    """The guards under which a value takes these steps."""
    found: list[Condition] = []
    for flow in flows:
        found += [(guard, flow.frame) for guard in flow.guards]
        if isinstance(flow.via, Write):
            found += conditions_at(flow.via, flow.frame)
    return found


def conditions_of(write: Write, sites: tuple[Site, ...], frame: Frame | None) -> list[Condition]:
    """The guards of a write, and of the calls that lead to it."""
    found = conditions_at(write, frame)
    for site in reversed(sites):
        frame = frame.outer if frame else None
        found += conditions_at(site.call, frame)
    return found


def explicit(conditions: Iterable[Condition]) -> list[Condition]:
    """The tests of the branches that the code is in, without those that earlier statements left the block on."""
    return [(guard, frame) for guard, frame in conditions if not guard.early]


class Positions:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    def timing(self, conditions: Iterable[Condition]) -> Timing:
        return max((self._timing(guard.test, frame) for guard, frame in conditions), default=Timing.FIXED)

    def is_moving(self, conditions: Iterable[Condition]) -> bool:
        return self.timing(conditions) is Timing.MOVING

    @remembered()
    def inputs(self, value: Value, frame: Frame | None) -> list[Value]:
        """What a value is computed from, back as far as the history, its messages and loop variables."""

        def stop(each: Value) -> bool:
            return isinstance(each, Each | Position) or self.history.holds_turns(each) or self.is_message(each)

        flows = local_inputs(self.graph, Source(value, (), frame), stop)
        return [flow.value for flow in flows if isinstance(flow.value, Value)]

    def is_message(self, value: Value) -> bool:
        return isinstance(value, Each | Index) and self.history.holds_turns(value.base)

    def counts_messages(self, value: Value) -> bool:
        return isinstance(value, Position) and any(map(self.history.holds_turns, close_operands(value.base)))

    def names(self, conditions: Iterable[Condition], word: str) -> bool:
        """Whether a test compares with this word, or with an enum member or class named after it."""
        return any(word in self._words(guard.test, frame) for guard, frame in conditions)

    @remembered(frozenset())
    def _words(self, test: Value, frame: Frame | None) -> frozenset[str]:
        words = set()
        for value in (*wider_operands(test), *self.inputs(test, frame)):
            match value:
                case Const(value=word) | Field(key=word) | Global(name=word):
                    words.add(str(word).lower().removesuffix("message"))
        return frozenset(words)

    def is_boundary(self, index: Value, frame: Frame | None) -> bool:
        """Whether an index only passes the leading system messages, or finds the last compaction block."""
        values = self.inputs(index, frame)
        tests = [condition for value in values for condition in conditions_at(value)]
        tests += [condition for use in index.uses for condition in conditions_at(use, frame)]
        tests += [(Guard(value, True), None) for value in values if isinstance(value, Operation)]
        if self.names(tests, "compaction"):
            return True
        if any(map(counts_back, values)):
            return False
        goes_by_size = any(is_operation(each, ">") for guard, _ in tests for each in computed_from([guard.test]))
        return any(map(_counts_system_messages, values)) or (self.names(tests, "system") and not goes_by_size)

    @remembered(Timing.FIXED)
    def _timing(self, test: Value, frame: Frame | None) -> Timing:
        flows = local_inputs(self.graph, Source(test, (), frame), lambda each: not self._is_logic(each))
        return max(self._of_simple_test(flow.value, flow.frame) for flow in flows if isinstance(flow.value, Value))

    def _is_logic(self, value: Value) -> bool:
        """Whether a value only combines or hands on the results of tests."""
        match value:
            case Operation(operator="and" | "or" | "not" | "bool") | Param() | Choice(loop=None):
                return True
            case Call():
                return bool(self.graph.calls.callees(value))
        return False

    def _of_simple_test(self, test: Value, frame: Frame | None) -> Timing:
        match test:
            case Choice(loop=loop) if loop and is_loop_variable(test) and is_reversed(loop):
                return Timing.MOVING  # a flag that a backward walk sets
            case Operation(operator="==" | "!=", parts=parts) if self._picks_newest(parts, frame):
                return Timing.NEWEST
            case Operation(operator="in" | "not in", parts=[_, members]):
                return Timing.MOVING if any(map(picks_by_age, self.inputs(members, frame))) else Timing.FIXED
            case Operation(operator="<" | "<=" | ">" | ">=", parts=parts):
                return self._of_ordering(parts, frame)
        return Timing.FIXED

    def _picks_newest(self, sides: list[Value], frame: Frame | None) -> bool:
        """Whether an equality is with the last message, or between a position and something computed."""
        if any(self.is_message(side) and is_last_item(side) for side in sides):
            return True
        return not any(isinstance(side, Const) for side in sides) and self._has_position(sides, frame)

    def _of_ordering(self, sides: list[Value], frame: Frame | None) -> Timing:
        has_position = self._has_position(sides, frame)
        has_cursor = any(isinstance(side, Choice) and side.loop for side in sides)
        if (has_position or has_cursor) and any(map(is_last_index, sides)):
            return Timing.NEWEST if has_position else Timing.FIXED  # a cursor's test only ends its loop
        if not has_cursor and any(is_constant(side, 0, 1) for side in sides):  # "is there any?"
            return Timing.FIXED
        values = [value for side in sides for value in self.inputs(side, frame)]
        if has_position:
            is_from_start = len(values) <= len(sides) and any(isinstance(side, Const) for side in sides)
            return Timing.FIXED if is_from_start else Timing.MOVING
        return Timing.MOVING if any(map(self._grows_with_history, values)) else Timing.FIXED

    def _has_position(self, sides: list[Value], frame: Frame | None) -> bool:
        return any(
            isinstance(side, Position) or any(map(self.counts_messages, self.inputs(side, frame))) for side in sides
        )

    def _grows_with_history(self, value: Value) -> bool:
        match value:
            case Call():
                return Changing.CLOCK in map(volatility_of, self.graph.calls.externals(value))
            case Field(key="input_tokens"):
                return True
        return is_loop_variable(value) or self.history.holds_turns(value)


def picks_by_age(value: Value) -> bool:
    """Whether a value in the making of a set of messages, or of their indices, takes the oldest or newest."""
    match value:
        case Slice() | Each(base=Slice()) | Position(base=Slice()):
            return True
        case Each(base=base) | Position(base=base):
            if is_range(base) and not any(map(is_last_index, base.operands())):
                return True
            walks = [value, *(each for each in wider_operands(base) if isinstance(each, Each))]
            return any(is_reversed(each.loop) and stops_early(each.loop, each) for each in walks)
    return False


def _counts_system_messages(value: Value) -> bool:
    return is_operation(value, "len") and any("system" in text_of(each) for each in close_operands(*value.operands()))
