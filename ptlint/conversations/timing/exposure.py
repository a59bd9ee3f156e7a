"""Whether the `system` and `tools` of one call can matter: it replays thinking, or its own is replayed later."""

from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import is_first_turn
from ptlint.facts.records import Call, Value
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot


class Exposure:
    def __init__(self, cadence: Cadence, thinking: Thinking) -> None:
        self.cadence, self.history, self.thinking = cadence, cadence.history, thinking

    @remembered(True)
    def replays_thinking(self, call: Value) -> bool:
        """False for a history's first request, and for one that is given only the text or the user's part of it."""
        given = call.given() if isinstance(call, Call) else []
        if self._opens_history(call) or any(map(is_first_turn, given)):
            return False
        if self.thinking.transcripts.are_made_for(call):
            return False
        flows = (flow for each in given for flow in self._flows.get(each, []))
        starts = [flow for flow in flows if flow.tag.signed and flow.tag.role is Role.CONTENT and flow.path]
        behind = (each for start in starts for each in start.upstream(_may_hold_thinking))
        return not starts or any(each.is_cut_off or each.value in self._origins for each in behind)

    def _opens_history(self, call: Value) -> bool:
        sends = [send for send in self.cadence.spine.get(call.place.function, []) if send.call is call]
        is_reset = any(reset.order < call.order for reset in self.cadence.resets.along_with(call))
        return (is_reset or all(send.is_self_contained for send in sends)) and not self.cadence.is_late(call)

    def keeps_reply(self, call: Value) -> bool:
        return any("text" not in flow.path for flow in self._flows.get(call, []))

    @cached_property
    def _flows(self) -> dict[Value | Slot, list[Turn]]:
        found: dict[Value | Slot, list[Turn]] = {}
        for flow in self.history.flows:
            found.setdefault(flow.value, []).append(flow)
        return found

    @cached_property
    def _origins(self) -> set[Value | Slot]:
        """The replies that are kept whole or, if none is in sight, the lists that keep the turns."""
        if self.thinking.raw and not self.thinking.blocks.rebuilt:
            return {flow.value for flow in (*self.thinking.raw, *self.thinking.unknown)}
        history = self.history
        lists = (flow for flow in history.with_past if flow.tag.role is Role.HISTORY)
        return {flow.value for flow in lists if history.is_store(flow) or history.is_unknown(flow)}


def _may_hold_thinking(flow: Turn) -> bool:
    return flow.tag.signed and "text" not in flow.path
