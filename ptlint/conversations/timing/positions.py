"""Whether a test treats a message the same way on every request, or by where it now stands in the history."""

import re
from collections.abc import Iterable
from enum import IntEnum

from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import (
    counts_back,
    depth_of,
    is_constant,
    is_last_index,
    is_last_item,
    is_loop_variable,
    is_operation,
    is_reversed,
)
from ptlint.conversations.timing.guards import certainties
from ptlint.conversations.timing.picks import (
    counts_down,
    counts_system_messages,
    is_count,
    is_filled_in_part,
    is_last_found,
    is_walked_so_far,
    looks_up_later_turns,
    loop_that_fills_and_asks,
    moves_with_end,
    picks_by_age,
)
from ptlint.conversations.timing.readings import Condition as Condition
from ptlint.conversations.timing.readings import Readings
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Each,
    Fact,
    Field,
    Guard,
    Index,
    Items,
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

_DEEPEST_PREDICATE = 2
_STEPS_TO_MASK = 6
_SUMMARY = re.compile(r"summary|compact")
_ORDERINGS = ("<", "<=", ">", ">=")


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


def _has_cursor(sides: Iterable[Value]) -> bool:
    return any(is_loop_variable(part) for side in sides for part in (side, *side.operands()))


class Positions(Readings):
    def timing(self, conditions: Iterable[Condition]) -> Timing:
        return max((self._timing(guard.test, frame) for guard, frame in conditions), default=Timing.FIXED)

    def is_moving(self, conditions: Iterable[Condition]) -> bool:
        return self.timing(conditions) is Timing.MOVING

    def spares_newest(self, conditions: Iterable[Condition]) -> bool:
        """Whether the tests hold for every message but the last of some kind."""
        return any(
            is_operation(test, *(("!=", "<") if truth else ("==", ">="))) and self._timing(test, frame) is Timing.NEWEST
            for guard, frame in conditions
            for test, truth in certainties(guard)
        )

    @remembered(False)
    def is_boundary(self, index: Value, frame: Frame | None) -> bool:
        """Whether an index only passes what leads up to the first user turn, or finds the last compaction block."""
        values = self.inputs(index, frame)
        own: list[Condition] = [(Guard(value, True), None) for value in values if isinstance(value, Operation)]
        own += [
            (guard, None) for value in values for loop in value.place.loops[-1:] for guard in value.place.guards(loop)
        ]
        tests = own + [condition for value in values for condition in conditions_at(value)]
        tests += [condition for use in index.uses for condition in conditions_at(use, frame)]
        if self.asks_for_compaction_block(tests) or self._finds_summary(values, tests):
            return True
        if any(map(moves_with_end, values)) or self.is_moving(own):
            return False
        if any(map(counts_system_messages, values)):
            return True
        if self.names(tests, "system") and not self.is_moving(explicit(tests)):
            return True
        is_by_role = self.names(own, "role") and not self.names(own, "content")
        return is_by_role and not any(map(self._comes_from_outside, values))

    def _finds_summary(self, values: list[Value], tests: list[Condition]) -> bool:
        """Whether an index is that of the latest summary, which stands for all that came before it."""
        if not any(map(is_last_found, values)) or self.is_moving(tests):
            return False
        searches = [(guard, frame) for guard, frame in explicit(tests) if guard.test.place.loops]
        sought = [(test, frame) for guard, frame in searches for test, truth in certainties(guard) if truth]
        sought = [each for each in sought if not is_operation(each[0], "!=") and not _has_cursor(each[0].operands())]
        return any(_SUMMARY.search(word) for each in sought for word in self.words(*each))

    def _comes_from_outside(self, value: Value) -> bool:
        is_given = isinstance(value, Param) or (isinstance(value, Field) and bool(self.graph.slots.read_by(value)))
        return (
            is_given and not self.growth.holds_turns(value) and not (isinstance(value, Field) and value.key == "role")
        )

    @remembered(Timing.FIXED)
    def _timing(self, test: Value, frame: Frame | None) -> Timing:
        flows = local_inputs(self.graph, Source(test, (), frame), lambda each: not self._is_logic(each))
        flows = [flow for flow in flows if depth_of(flow.frame) <= depth_of(frame) + _DEEPEST_PREDICATE]
        return max(self._of_simple_test(flow.value, flow.frame) for flow in flows if isinstance(flow.value, Value))

    def _is_logic(self, value: Value) -> bool:
        """Whether a value only combines or hands on the results of tests."""
        match value:
            case Operation(operator="and" | "or" | "not" | "bool") | Param() | Choice(loop=None):
                return True
            case Call():
                return bool(self.graph.calls.callees(value))
            case Field(attribute=True):
                return bool(self.graph.sources.readers.getters(value))
        return False

    def _of_simple_test(self, test: Value, frame: Frame | None) -> Timing:
        match test:
            case Choice(loop=loop) if loop and is_loop_variable(test) and is_reversed(loop):
                return Timing.MOVING  # a flag that a backward walk sets
            case Operation(operator="==" | "!=", parts=parts) if self._picks_newest(parts, frame):
                return Timing.NEWEST
            case Operation(operator="in" | "not in", parts=[sought, members]) if not isinstance(sought, Const):
                return Timing.MOVING if self.is_picked_by_age(members, frame) else Timing.FIXED
            case Operation(operator="<" | "<=" | ">" | ">="):
                return self._of_ordering(test, frame)
            case Operation(operator="-" | "%") | Operation(operator="==" | "!=", parts=[Operation(operator="%"), _]):
                return Timing.MOVING if self.growth.is_measured_by(test, test, frame) else Timing.FIXED
            case Each(base=flags) | Index(base=flags, index=Position()) if self._is_mask_by_age(flags, frame):
                return Timing.MOVING
        return Timing.MOVING if looks_up_later_turns(test) else Timing.FIXED

    def _is_mask_by_age(self, flags: Value, frame: Frame | None) -> bool:
        """Whether a list of one truth value for each message is filled by position, or by a budget."""
        if isinstance(flags, Call | Param) and not self.growth.holds_turns(flags):
            made = self.graph.trace(flags, (), frame, _STEPS_TO_MASK)
            return any(self._is_mask_by_age(each.value, each.frame) for each in made if isinstance(each.value, Items))
        for write in flags.writes():
            if is_constant(write.value, True, False):
                guards = [(guard, frame) for loop in write.place.loops[:1] for guard in write.place.guards(loop)]
                if self.is_moving(guards) or (write.key and picks_by_age(write.key)):
                    return True
            elif isinstance(write.value, Operation) and self._timing(write.value, frame) is Timing.MOVING:
                return True
        return False

    def finds_newest(self, pick: Value, frame: Frame | None) -> bool:
        """Whether an index or a message is the last one of its kind, such as the latest user turn."""
        values = self.inputs(pick, frame)
        is_further_back = any(
            isinstance(each, Slice) or (isinstance(each, Const) and counts_back(each)) for each in values
        )
        tests = [(Guard(each, True), frame) for each in values if is_operation(each, *_ORDERINGS)]
        return any(map(is_last_found, values)) and not is_further_back and not self.is_moving(tests)

    def is_last_reply(self, index: Value, frame: Frame | None) -> bool:
        """Whether an index is that of the latest assistant turn, which no thinking follows."""
        words = self.words(index, frame)
        return not words.isdisjoint(("assistant", "ai")) and "user" not in words and self.finds_newest(index, frame)

    def is_picked_by_age(self, members: Value, frame: Frame | None) -> bool:
        """Whether a set of messages, ids or indices holds the oldest or newest ones, or those that come later."""
        if loop := loop_that_fills_and_asks(members):
            return is_reversed(loop)
        if is_walked_so_far(self.graph.calls.given(members, frame)):
            return False
        values = self.inputs(members, frame)
        if any(picks_by_age(each) or is_filled_in_part(each) for each in values):
            return True
        return self.is_moving((Guard(each, True), frame) for each in values if is_operation(each, *_ORDERINGS))

    def _picks_newest(self, sides: list[Value], frame: Frame | None) -> bool:
        """Whether an equality is with the last message, or between a position and something computed."""
        if any(is_last_item(side) and self._is_of_turns(side) for side in sides):
            return True
        found = (self.finds_newest(side, frame) for side in sides if isinstance(side, Choice))  # by an earlier loop
        if any(map(self.is_message, sides)) and any(found):
            return True
        is_of_label = any(isinstance(side, Field) and side.key in ("role", "type") for side in sides)
        return not (is_of_label or any(isinstance(side, Const) for side in sides)) and self._has_position(sides, frame)

    def _is_of_turns(self, item: Value) -> bool:
        """Whether an item is one of the history, or of a selection from it."""
        selection = item.operands()[0]
        return self.is_message(item) or any(self.is_message(each.value) for each in selection.writes() if each.value)

    def _of_ordering(self, test: Operation, frame: Frame | None) -> Timing:
        sides = test.parts
        if any(map(self.counts_blocks, sides)):
            return Timing.FIXED
        has_position = self._has_position(sides, frame)
        others = [side for side in sides if not is_last_index(side)]
        if len(others) < len(sides) and self._has_position(others, frame):
            return Timing.NEWEST
        if len(others) < len(sides) and _has_cursor(others):  # it only ends its loop
            return Timing.FIXED
        if any(is_constant(side, 0, 1, 2, 3) for side in sides) and any(map(is_count, sides)):  # "is there any?"
            return Timing.FIXED
        match sides:
            case [Position() as position, bound] | [bound, Position() as position]:
                if self.is_last_reply(bound, frame) and (position is sides[0]) == (test.operator in (">", ">=")):
                    return Timing.NEWEST
                is_from_start = isinstance(bound, Const) or self.is_boundary(bound, frame)
                is_counted_backward = is_reversed(position.loop) != counts_down(position)
                return Timing.FIXED if is_from_start and not is_counted_backward else Timing.MOVING
        if has_position and not any(is_constant(side, 0) for side in sides):
            return Timing.MOVING
        grows = any(self.growth.is_measured_by(side, test, frame) for side in sides)
        return Timing.MOVING if grows else Timing.FIXED

    def _has_position(self, sides: list[Value], frame: Frame | None) -> bool:
        if any(isinstance(side, Position) and not self.counts_blocks(side) for side in sides):
            return True
        return any(self.counts_messages(each) for side in sides for each in self.inputs(side, frame))
