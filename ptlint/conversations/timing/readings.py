"""What a test reads: the values that it is computed from, and the words that it compares them with."""

import re
from collections.abc import Iterable
from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.expressions import close_operands
from ptlint.conversations.timing.growth import Growth
from ptlint.facts.records import (
    Const,
    Each,
    Field,
    Global,
    Guard,
    Imported,
    Index,
    Operation,
    Param,
    Position,
    Slice,
    Value,
)
from ptlint.flow.calls import Frame
from ptlint.flow.inputs import local_inputs
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

Condition = tuple[Guard, Frame | None]

_MOST_OPERANDS = 30
_STEPS_TO_CONTENT = 3
_MESSAGE = re.compile(r"^(chat)?message|message$")
_COMPACTION_SETTINGS = ("compaction", "context_management")


class Readings:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph
        self.growth = Growth(history)

    @remembered()
    def inputs(self, value: Value, frame: Frame | None) -> list[Value]:
        """What a value is computed from, back as far as the history, its messages and loop variables."""
        flows = local_inputs(self.graph, Source(value, (), frame), self._is_given)
        return [flow.value for flow in flows if isinstance(flow.value, Value)]

    def _is_given(self, value: Value) -> bool:
        return isinstance(value, Each | Position) or self.growth.holds_turns(value) or self.is_message(value)

    def _spelled_in(self, test: Value) -> list[Value]:
        """A test's operands, without all else that its function puts in the history or in `self`."""
        found = [test]
        for value in found:
            if len(found) < _MOST_OPERANDS and not self._is_given(value):
                found += [each for each in value.operands() if each not in found]
        return found

    def is_message(self, value: Value) -> bool:
        return isinstance(value, Each | Index) and self.growth.holds_turns(value.base)

    def earlier_lengths(self, index: Value, frame: Frame | None) -> list[Value]:
        """Where the whole history was measured, if an index can be nothing but such a length."""
        made = [flow.value for flow in self.graph.origins(index, (), frame) if not isinstance(flow.value, Const)]
        lengths: list[Value] = [each for each in made if isinstance(each, Operation) and each.operator == "len"]
        measured = [each.operands()[0] for each in lengths]
        is_whole = all(not isinstance(each, Slice) and self.history.holds_turns(each) for each in measured)
        return lengths if is_whole and len(lengths) == len(made) else []

    def counts_messages(self, value: Value) -> bool:
        return isinstance(value, Position) and any(map(self.growth.holds_turns, close_operands(value.base)))

    def counts_blocks(self, value: Value) -> bool:
        """Whether a value is a loop's place among the parts of one message."""
        walked = close_operands(value.base)[:_STEPS_TO_CONTENT] if isinstance(value, Position) else []
        is_read = any(isinstance(each, Field) and each.key in ("content", "parts", "tool_calls") for each in walked)
        return is_read or any(isinstance(each, Param) and each in self._contents for each in walked)

    @cached_property
    def _contents(self) -> set[Value | Slot]:
        return {flow.value for flow in self.history.of(Role.CONTENT) if not flow.path} - self.history.lists

    def names(self, conditions: Iterable[Condition], word: str) -> bool:
        """Whether a test compares with this word, or with an enum member or class named after it."""
        return any(word in self.words(guard.test, frame) for guard, frame in conditions)

    def asks_for_compaction_block(self, conditions: Iterable[Condition]) -> bool:
        return self.gets_compaction_blocks and self.names(conditions, "compaction")

    @cached_property
    def gets_compaction_blocks(self) -> bool:
        """Whether the API is asked to compact. If not, whatever goes by that name is the project's own summary."""
        requests = self.history.route.requests
        is_asked = any(request.setting(self.graph, name) for request in requests for name in _COMPACTION_SETTINGS)
        is_assumed = self.history.route.is_assumed
        return is_asked or is_assumed or bool(self.graph.project.having("compact", r"compact[-_]20\d\d"))

    @remembered(frozenset())
    def words(self, test: Value, frame: Frame | None) -> frozenset[str]:
        words = set()
        for value in (*self._spelled_in(test), *self.inputs(test, frame)):
            match value:
                case Const(value=word) | Field(key=word) | Global(name=word) | Imported(name=word):
                    words.add(_MESSAGE.sub("", str(word).lower()))
        return frozenset(words)
