"""Harnesses that keep only questions and answers as text, and run each turn's tool rounds on a copy of those.

No thinking outlives the copy, so `system` and `tools` are free to change from one copy to the next.
"""

from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Change, anchor
from ptlint.facts.records import Fact, Param, Value, Write
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot

_ROUND_KEYS = frozenset({"tool_call_id", "tool_calls", "tool_use_id", "toolResult", "toolUse"})


class ToolRounds:
    def __init__(self, cadence: Cadence, thinking: Thinking) -> None:
        self.cadence, self.thinking, self.history, self.graph = cadence, thinking, cadence.history, cadence.graph

    def spares(self, change: Change) -> bool:
        """Whether a change shows only from one copy to the next."""
        if not isinstance(change.origin, Write):
            return self.are_outside(anchor(change.flow)) or (change.between_runs and bool(self._copies))
        reads = [anchor(change.flow)] if isinstance(change.flow.value, Slot) else []
        return self.are_outside(change.origin, *reads)

    def are_outside(self, *facts: Fact) -> bool:
        """Whether there are such copies, and one of the facts never runs while a copy is in use."""
        return bool(self._copies) and not all(map(self._is_within, facts))

    @cached_property
    def _copies(self) -> list[Value]:
        """The local lists that get tool rounds, if no lasting list does and another gets the answers as text."""
        if not self.thinking.origins.text_turns:
            return []
        stores = dict.fromkeys(flow.value for flow in self.history.of(Role.HISTORY) if self.history.is_store(flow))
        feeds: dict[Value | Slot, set[Turn]] = {store: set() for store in stores}
        for flow in self.history.flows:
            if flow.value in feeds and flow not in feeds[flow.value]:
                feeds[flow.value].update(flow.upstream())
        with_rounds = [store for store in stores if not self._rounds.isdisjoint(feeds[store])]
        has_transcript = any(store not in with_rounds and self._is_transcript(feeds[store]) for store in stores)
        copies = [store for store in with_rounds if isinstance(store, Value)]
        has_loop = any(
            send.call.place.loops for copy in copies for send in self.cadence.spine.get(copy.place.function, [])
        )
        return copies if has_transcript and has_loop and len(copies) == len(with_rounds) else []

    def _is_transcript(self, feed: set[Turn]) -> bool:
        """Whether a list gets answers, and no message with keys that are out of sight."""
        messages = [(message, flow.frame) for flow, message in self.history.built(Role.MESSAGE) if flow in feed]
        if any(spreads_of(message) for message, _ in messages):
            return False
        has_answers = any(self.history.role_of(*message) == "assistant" for message in messages)
        return has_answers or not feed.isdisjoint(self.thinking.origins.text_turns)

    @cached_property
    def _rounds(self) -> set[Turn]:
        """The whole replies, tool calls and tool results that go into the history."""
        built = (*self.history.built(Role.MESSAGE), *self.history.built(Role.BLOCK))
        return {*self.thinking.raw, *(flow for flow, value in built if self._is_of_round(flow, value))}

    def _is_of_round(self, flow: Turn, value: Value) -> bool:
        keys = [*entries_of(self.graph, value), *(write.constant_key for write in value.writes())]
        return not _ROUND_KEYS.isdisjoint(keys) or label_of(self.graph, value, "type", flow.frame) == "tool_use"

    @remembered(False)
    def _is_within(self, fact: Fact) -> bool:
        function = fact.place.function
        own = [copy for copy in self._copies if copy.place.function is function]
        for copy in own:
            loops = (loop for loop in fact.place.loops if loop not in copy.place.loops)
            follows_send = any(copy.order < call.order < fact.order for call in self.cadence.calls_that_send(function))
            if any(self.cadence.is_turn_loop(loop, function) for loop in loops):
                return True
            if follows_send and not isinstance(copy, Param):
                return True
        if not all(isinstance(copy, Param) for copy in own):
            return False
        return any(self._is_within(site.call) for site in self.graph.calls.callers(function))


@remembered(None)
def tool_rounds(cadence: Cadence, thinking: Thinking) -> ToolRounds:
    return ToolRounds(cadence, thinking)
