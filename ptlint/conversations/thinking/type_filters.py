"""Loops on the way to the request that let only some types of block through."""

from functools import cached_property

from ptlint.conversations.history.filters import goes_by_type
from ptlint.conversations.history.lists import Piece
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Client
from ptlint.conversations.thinking.blocks import Content
from ptlint.conversations.thinking.origins import Origins
from ptlint.facts.describe import text_of
from ptlint.facts.records import Call, Copy, Write
from ptlint.flow.slots import Slot
from ptlint.knowledge.senders import OTHER_VENDOR_CALLS

_EASILY_LOST = frozenset({Kind.THINKING, Kind.REDACTED, Kind.OTHER})


class TypeFilters:
    def __init__(self, origins: Origins) -> None:
        self.origins, self.history, self.blocks = origins, origins.history, origins.blocks
        self.replies, self.graph = origins.replies, origins.graph

    @cached_property
    def lossy(self) -> list[Content]:
        """Those that keep text and tool calls, and no thinking, by listing what they know."""
        lossy = [each for each in self.blocks.filtered if each.keeps_only_known]
        return [each for each in lossy if not (self._is_for_dispatch(each) or self._reads_other_vendor(each))]

    @cached_property
    def picking(self) -> list[Content]:
        """Those of them that test each block, as opposed to joining lists that were sorted out before."""
        return [each for each in self.lossy if not isinstance(each.fact, Write)]

    def _is_for_dispatch(self, content: Content) -> bool:
        """Whether the tool calls are picked out only for another loop to make something of, such as their results."""
        for flow in content.flow.onward() if Kind.TEXT not in content.kept else ():
            if flow.path[:1] == ("content",) or isinstance(flow.value, Slot):
                break
            if flow is not content.flow and not flow.path and any(map(_makes_anew, self.history.pieces(flow))):
                return True
        return False

    def _reads_other_vendor(self, content: Content) -> bool:
        ends = [flow for walk in content.walks for flow in self.graph.trace(*walk.source[:3]) if not flow.sources]
        calls = [flow.value for flow in ends if isinstance(flow.value, Call)]
        if any(map(self.replies.is_request, calls)):
            return False
        is_beside_call = any(call.place.function is content.fact.place.function for call in calls)
        return is_beside_call and any(each in text_of(call.function) for call in calls for each in OTHER_VENDOR_CALLS)

    def loses_some(self, content: Content) -> bool:
        """Whether a filter lets some thinking through, and loses other blocks that a reply can hold."""
        kept = content.kept
        is_picking = bool(kept & {Kind.TEXT, Kind.TOOL_USE}) and not isinstance(content.fact, Write)
        is_picking &= any(goes_by_type(self.graph, walk) for walk in content.walks)
        return is_picking and not kept >= _EASILY_LOST and self._walks_raw_blocks(content)

    def _walks_raw_blocks(self, content: Content) -> bool:
        """False for a loop over the project's own parts, whose kinds are a closed set."""
        if any(self.graph.targets.classes(walk.element) for walk in content.walks if walk.element):
            return False
        flows = [flow for walk in content.walks for flow in self.history.at(Role.CONTENT, walk.source)]

        def is_unfiltered(flow: Turn) -> bool:
            return bool(flow.path) or all(map(self._copies_every_block, self.history.pieces(flow)))

        ends = [each for flow in flows for each in flow.upstream(is_unfiltered) if self.history.is_unknown(each)]
        # A caller's turns may hold anything; the project's own, only if replies get into them as they are.
        is_unseen = any(request.client in (Client.ASSUMED, Client.AGENT) for request in self.origins.requests)
        return any(is_unseen or self.origins.raw or each.tag.phase is Phase.WIRE for each in ends)

    def _copies_every_block(self, piece: Piece) -> bool:
        return bool(piece.item) and not _makes_anew(piece) and self.history.kept_by(piece) >= _EASILY_LOST


def _makes_anew(piece: Piece) -> bool:
    item = piece.item.value if piece.item else None
    if isinstance(item, Call) and item.meaning:
        item = item.meaning
    return bool(item) and item is not piece.element and not isinstance(item, Copy)
