"""Whether the `system` and `tools` of one call can matter: it replays thinking, or its own is replayed later."""

from functools import cached_property

from ptlint.conversations.history.lists import Piece, Shape
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of, is_first_turn
from ptlint.facts.records import Call, Items, Value
from ptlint.flow.calls import Site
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

    def asks_about_turns(self, call: Value) -> bool:
        """Whether a call sends earlier turns as they are and a question of its own, and adds nothing to them."""
        history, adders = self.history, self.cadence.additions.adders
        later = (each for each in body_of(call).calls if each.order > call.order)
        if any(site.function in adders for each in later for site in history.graph.calls.callees(each)):
            return False
        given = call.given() if isinstance(call, Call) else []
        flows = [flow for each in given for flow in self._flows.get(each, [])]
        made = (each for flow in flows if flow in history.with_past for each in flow.upstream(_is_made_for_request))
        for pieces in (history.pieces(each) for each in made if not each.path and not history.is_store(each)):
            if pieces and _is_question(pieces[-1]) and not any(piece.item for piece in pieces):
                return self.replays_thinking(call)
        return False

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


def _is_made_for_request(flow: Turn) -> bool:
    return flow.tag.role is Role.HISTORY and flow.tag.phase is Phase.WIRE and not isinstance(flow.via, Site)


def _is_question(piece: Piece) -> bool:
    return piece.shape is Shape.ITEM or (isinstance(piece.source.value, Items) and bool(piece.source.value.items))


def _may_hold_thinking(flow: Turn) -> bool:
    return flow.tag.signed and "text" not in flow.path
