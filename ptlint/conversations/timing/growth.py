"""Whether a number goes up as a conversation goes on: its length, its tokens, its age or a count of its turns."""

import re
from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.expressions import is_loop_variable, is_operation, is_range, is_reversed
from ptlint.facts.records import Call, Choice, Each, Fact, Field, Index, Loop, Param, Position, Slice, Value
from ptlint.flow.calls import Frame, running_loops
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import inputs
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import Changing, volatility_of

_MOST_STEPS = 100
_USAGE = re.compile(r"(input|prompt|total)_?tokens", re.IGNORECASE)


class Growth:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    def holds_turns(self, value: Value) -> bool:
        """Also for the parameter of a helper that changes the history in place, which no request's walk passes."""
        return value in self._lent or self.history.holds_turns(value)

    @cached_property
    def _lent(self) -> set[Value]:
        found: set[Value] = set()
        for write, reached in self.history.mutations.items():
            for _, (_, alias) in reached[:1]:
                lists = [each.operands()[0] for each in alias.selectors[:1]] if alias.inside else [write.target]
                found.update(each for each in lists if isinstance(each, Param) and alias.sites)
        return found

    @remembered(False)
    def is_measured_by(self, number: Value, test: Fact, frame: Frame | None) -> bool:
        """False for a number that comes only from settings and from the message that the test's loop is at."""
        running = running_loops(test, frame)
        found: list[Flow[None]] = []

        def step(flow: Flow[None]) -> Iterator[tuple[Source, None]]:
            if not found and self._grows(flow, running):
                found.append(flow)
            if not found and not self._is_one_message(flow.value, running):
                yield from ((source, None) for source in self._inputs(flow))

        self.graph.walk([(Source(number, (), frame), None)], step, _MOST_STEPS)
        return bool(found)

    def _grows(self, flow: Flow[None], running: set[Loop]) -> bool:
        match value := flow.value:
            case Slot():
                return self._is_counter(value)
            case Call() if Changing.CLOCK in map(volatility_of, self.graph.calls.externals(value)):
                return True
            case Field() if _USAGE.fullmatch(value.key):
                return True
            case Choice(loop=Loop() as loop) if loop in running and is_loop_variable(value):
                return not loop.source or is_range(loop.source) or is_reversed(loop) or self.holds_turns(value)
        return self.holds_turns(value)

    def _is_counter(self, slot: Slot) -> bool:
        sums = [write.value for write in self.graph.slots.assignments(slot) if is_operation(write.value, "+")]
        return any(slot in self.graph.slots.read_by(part) for each in sums if each for part in each.operands())

    def _is_one_message(self, value: Value | Slot, running: set[Loop]) -> bool:
        if isinstance(value, Each | Position):
            return value.loop in running
        return isinstance(value, Index) and self.holds_turns(value.base)

    def _inputs(self, flow: Flow[None]) -> Iterator[Source]:
        """A call's arguments come first, because they mostly settle it."""
        match value := flow.value:
            case Slot():
                yield from (Source(write.value) for write in self.graph.slots.assignments(value) if write.value)
                return
            case Call():
                yield from (Source(each, (), flow.frame) for each in (*value.arguments, *value.keywords.operands()))
            case Each() | Index() | Slice() | Field(base=Each()):
                yield from (Source(each, (), flow.frame) for each in value.operands())
        yield from (each.source for each in inputs(self.graph, flow))
