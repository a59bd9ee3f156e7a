"""The places where a conversation loses thinking by accident: readers of the reply, filters and rebuilt turns."""

from collections.abc import Iterable
from functools import cached_property

from ptlint.conversations.history.lists import Piece
from ptlint.conversations.history.roles import Phase, Role, Tag
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of, is_built
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.thinking.blocks import Content, Rebuilt
from ptlint.conversations.thinking.builders import Builder, is_tool_call, type_of
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.replies import ChatReader, Parser, StreamReader, speaks_chat
from ptlint.conversations.thinking.streams import takes_whole_reply
from ptlint.conversations.thinking.turns import Turns
from ptlint.facts.describe import text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Copy, Mapping, Value, Write
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import OTHER_VENDOR_CALLS


class Losses:
    def __init__(self, origins: Origins) -> None:
        self.origins, self.history, self.blocks = origins, origins.history, origins.blocks
        self.replies, self.graph, self.requests = origins.replies, origins.graph, origins.requests
        self.turns = Turns(self.blocks)

    @property
    def is_lost_by_reader(self) -> bool:
        loses_blocks = any(Kind.THINKING not in each.kept for each in self.parsers)
        ignores_signature = not all(reader.reads_signature for reader in self.stream_readers)
        return loses_blocks or bool(self.chat_readers) or ignores_signature

    @cached_property
    def type_filters(self) -> list[Content]:
        """Loops on the way to the request that keep text and tool calls, and no thinking, by listing what they know."""
        # A turn put together from the project's own lists loses thinking only if the reply was taken apart before.
        is_taken_apart = bool(self._picking) or self.is_lost_by_reader or not self.origins.unknown
        return self._lossy if is_taken_apart and not self.origins.raw else self._picking

    @cached_property
    def _lossy(self) -> list[Content]:
        lossy = [each for each in self.blocks.filtered if each.keeps_only_known]
        return [each for each in lossy if not (self._is_for_dispatch(each) or self._reads_other_vendor(each))]

    @cached_property
    def _picking(self) -> list[Content]:
        return [each for each in self._lossy if not isinstance(each.fact, Write)]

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

    def loses_types(self, content: Content) -> bool:
        """Whether a filter loses blocks that the reply can hold, other than by removing all thinking on purpose."""
        kept = content.kept
        if not kept & SIGNED:
            return content in self.type_filters
        is_picking = bool(kept & {Kind.TEXT, Kind.TOOL_USE}) and not isinstance(content.fact, Write)
        return is_picking and not kept >= {Kind.THINKING, Kind.REDACTED, Kind.OTHER} and self._walks_raw_blocks(content)

    def _walks_raw_blocks(self, content: Content) -> bool:
        """False for a loop over the project's own parts, whose kinds are a closed set."""
        if any(self.graph.targets.classes(walk.element) for walk in content.walks if walk.element):
            return False
        flows = [flow for walk in content.walks for flow in self.history.at(Role.CONTENT, walk.source)]

        def is_unfiltered(flow: Turn) -> bool:
            return bool(flow.path) or not self.history.pieces(flow)

        return any(self.history.is_unknown(each) for flow in flows for each in flow.upstream(is_unfiltered))

    @staticmethod
    def keeps_some(subject: object) -> bool:
        """Whether some thinking gets past a filter, parser or stream reader."""
        match subject:
            case Content(kept=kept) | Parser(kept=kept):
                return bool(kept & SIGNED)
            case StreamReader():
                return subject.reads_signature
        return False

    @cached_property
    def replays_tool_calls(self) -> bool:
        """Whether the project's own code puts tool calls into the turns."""
        return bool(self.turns.with_calls or self._blocks_with_calls or self._own_builders)

    @cached_property
    def _blocks_with_calls(self) -> list[Turn]:
        return [flow for flow, block in self.history.built(Role.BLOCK) if is_tool_call(self.graph, block, flow.frame)]

    @cached_property
    def _own_builders(self) -> list[Builder]:
        """Those that the walk from the request comes to."""
        if all(map(speaks_chat, self.requests)):
            return []
        reached = {flow.value for flow in self.history.flows}
        return [each for each in self.replies.builders if each.content in reached]

    def _depends_on_reader(self, request: Request) -> bool:
        """Whether what a reader keeps of this request's reply is all that the history can get."""
        if self._keeps_reply(request):
            return False
        return self.replays_tool_calls or bool(self.origins.unknown and not self.origins.text_turns)

    def _keeps_reply(self, request: Request) -> bool:
        """Whether the request's reply gets to the history as it is. A block from a stream's event is no reply."""
        return any(flow.fact is request.call and "content_block" not in flow.path for flow in self.origins.raw)

    @cached_property
    def parsers(self) -> list[Parser]:
        """The parsers that lose some kind of block, less those that the walk from the request has judged itself."""
        contents = [each for each in self.blocks.filtered if each.kept & SIGNED or each in self._picking]
        judged = {walk.loop for content in contents for walk in content.walks}
        parsers = self._parsers_of(filter(self._depends_on_reader, self.requests))
        return [each for each in parsers if not each.kept >= {*SIGNED, Kind.OTHER} and judged.isdisjoint(each.loops)]

    @cached_property
    def sorting_parsers(self) -> list[Parser]:
        """Those that put the thinking in one place and the tool calls in another."""
        return [each for each in self._parsers_of(self.requests) if each.thinking_apart and self.replays_tool_calls]

    def _parsers_of(self, requests: Iterable[Request]) -> list[Parser]:
        parsers = dict.fromkeys(each for request in requests for each in self.replies.parsers.get(request, []))
        return [each for each in parsers if not self._reads_other_reply(each.content)]

    def _reads_other_reply(self, part: Value) -> bool:
        """Whether the reply is asked for by another conversation's call of a function that this one calls too."""
        frames = [flow.frame for flow in self.graph.trace(part) if flow.fact and self.replies.is_request(flow.fact)]
        sends = self.history.route.sends
        entered = {site.function for call in sends if isinstance(call, Call) for site in self.graph.calls.callees(call)}
        calls = [frame.outermost if frame else None for frame in frames]
        return bool(calls) and all(
            call and call not in sends and any(site.function in entered for site in self.graph.calls.callees(call))
            for call in calls
        )

    @cached_property
    def stream_readers(self) -> list[StreamReader]:
        """The hand-written readers whose blocks end up in the history."""
        readers = [
            reader
            for request in self.requests
            for reader in _best_of(self.replies.stream_readers.get(request, []))
            if not reader.takes_whole_reply and self._feeds_history(reader, request)
        ]
        return list(dict.fromkeys(readers))

    def _feeds_history(self, reader: StreamReader, request: Request) -> bool:
        if reader.function in self._block_makers and reader.deltas != {"text"}:
            return True
        if reader.reads_signature:  # which is of no use except to replay it
            return bool(self.history.with_past) and not self._keeps_reply(request)
        is_for_display = takes_whole_reply(self.graph, request.call.place.function)
        return "tool" in reader.deltas and not is_for_display and self._depends_on_reader(request)

    @cached_property
    def _block_makers(self) -> set[Function]:
        blocks = (flow.fact for flow in self.history.flows if flow.tag.signed and flow.tag.role is Role.BLOCK)
        return {block.place.function for block in blocks if block}

    @cached_property
    def chat_readers(self) -> list[ChatReader]:
        """Less those that make the turn themselves from a whole reply, where that is the one place to change."""
        requests = [each for each in self.requests if speaks_chat(each) and self._depends_on_reader(each)]
        readers = dict.fromkeys(each for request in requests for each in self.replies.chat_readers.get(request, []))
        makers = {turn.place.function for _, turn in self.turns.with_calls}
        return [each for each in readers if each.is_stream or each.function not in makers]

    @cached_property
    def chat_turns(self) -> list[tuple[Turn, Value]]:
        """Assistant turns that copy a reply's tool calls and leave its thinking behind."""
        turns = self.turns
        if any(request.client in (Client.LANGCHAIN, Client.AGENT) for request in self.requests):
            return [(flow, turn) for flow, turn in turns.made if turns.has_text_content(turn)]
        if self.origins.raw:
            return []
        if any(map(speaks_chat, self.requests)):
            return turns.made or turns.own
        return turns.made if self._is_converted_later else []

    @property
    def _is_converted_later(self) -> bool:
        """Whether the chat format is only the project's neutral one, and not another vendor's beside Claude's."""
        phases = {flow.tag.phase for flow in self._blocks_with_calls}
        return Phase.WIRE in phases if phases else self.is_lost_by_reader

    @cached_property
    def unwalked_chat_turns(self) -> list[Value]:
        """What puts the turn together again after a reader, if the walk from the request came to nothing that does."""
        if self.origins.raw or not self.chat_readers or self.turns.made:
            return []
        return [each for each in self.replies.chat_turns if not self.blocks.is_in_other_adapter(each)]

    @cached_property
    def builders(self) -> list[Builder]:
        """The lists of blocks around tool calls that are this conversation's, or can be no other's."""
        if self.origins.raw and not self.is_lost_by_reader:
            return []
        return self._claudes(self.replies.builders if self.is_lost_by_reader else self._own_builders)

    @cached_property
    def thinking_builders(self) -> list[Builder]:
        """Those that put thinking in, where it can be Claude's."""
        modules = {request.call.place.function.module for request in self.requests}
        is_signed = any(each.reads_signature for each in self.stream_readers) or bool(self.sorting_parsers)
        near = [each for each in self.replies.builders if is_signed or each.function.module in modules]
        return [each for each in self._claudes([*self._own_builders, *near]) if each.thinking]

    def _claudes(self, builders: list[Builder]) -> list[Builder]:
        if all(map(speaks_chat, self.requests)):
            return []
        readers = {reader.function for reader in self.stream_readers}
        own = [each for each in builders if each.function not in readers or each.thinking]
        return [each for each in own if not self.blocks.is_in_other_adapter(each.fact)]

    @cached_property
    def rebuilt(self) -> list[Rebuilt]:
        """The thinking blocks that the walk comes to, and those that builders make."""
        found = {each.value: each for each in self.blocks.rebuilt}
        for item in (part.item for builder in self.thinking_builders for part in builder.thinking):
            label = type_of(self.graph, item) if is_built(self.graph, item) else None
            if label and (isinstance(item, Mapping) or "signature" in entries_of(self.graph, item)):
                found.setdefault(item, Rebuilt(Flow(Source(item), Tag(Role.BLOCK, signed=True), None), item, label))
        return list(found.values())


def _makes_anew(piece: Piece) -> bool:
    item = piece.item.value if piece.item else None
    if isinstance(item, Call) and item.meaning:
        item = item.meaning
    return bool(item) and item is not piece.element and not isinstance(item, Copy)


def _best_of(readers: list[StreamReader]) -> list[StreamReader]:
    """Where one reader of a stream takes the signature, the others are for display."""
    return [each for each in readers if each.reads_signature] or readers
