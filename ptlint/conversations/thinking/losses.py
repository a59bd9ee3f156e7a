"""The places where a conversation loses thinking by accident: readers of the reply, filters and rebuilt turns."""

from functools import cached_property

from ptlint.conversations.history.lists import Piece
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Request
from ptlint.conversations.thinking.blocks import Content
from ptlint.conversations.thinking.builders import Builder, is_tool_call
from ptlint.conversations.thinking.chat import keeps_only_calls
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.replies import ChatReader, Parser, StreamReader, speaks_chat
from ptlint.facts.describe import text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Const, Copy, Value, Write
from ptlint.flow.slots import Slot
from ptlint.knowledge.senders import OTHER_VENDOR_CALLS


class Losses:
    def __init__(self, origins: Origins) -> None:
        self.origins, self.history, self.blocks = origins, origins.history, origins.blocks
        self.replies, self.graph, self.requests = origins.replies, origins.graph, origins.requests

    @property
    def is_lost_by_reader(self) -> bool:
        ignores_signature = not all(reader.reads_signature for reader in self.stream_readers)
        return bool(self.parsers or self.chat_readers) or ignores_signature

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
        if not kept & {Kind.TEXT, Kind.TOOL_USE} or not self._walks_raw_blocks(content):
            return False
        return not kept >= {Kind.THINKING, Kind.REDACTED, Kind.OTHER}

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
        return bool(self._turns_with_calls or self._blocks_with_calls or self._own_builders)

    @cached_property
    def _blocks_with_calls(self) -> list[Turn]:
        return [flow for flow, block in self.history.built(Role.BLOCK) if is_tool_call(self.graph, block, flow.frame)]

    @cached_property
    def _turns_with_calls(self) -> list[tuple[Turn, Value]]:
        turns = self.history.built(Role.MESSAGE)
        found = {turn: flow for flow, turn in turns if self.history.role_of(turn, flow.frame) in (None, "assistant")}
        return [(flow, turn) for turn, flow in found.items() if keeps_only_calls(self.graph, turn)]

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
        """Whether the function that sends the request keeps the reply as it is. A stream is no reply."""
        replies = [flow.fact for flow in self.origins.raw if flow.fact and self.replies.is_request(flow.fact)]
        is_kept = any(reply.place.function is request.call.place.function for reply in replies)
        return is_kept and request.method != "stream"

    @cached_property
    def parsers(self) -> list[Parser]:
        """The parsers that lose thinking, less those that the walk from the request has judged itself."""
        requests = filter(self._depends_on_reader, self.requests)
        parsers = dict.fromkeys(each for request in requests for each in self.replies.parsers.get(request, []))
        contents = [each for each in self.blocks.filtered if each.kept & SIGNED or each in self._picking]
        judged = {walk.loop for content in contents for walk in content.walks}
        lossy = [each for each in parsers if Kind.TEXT in each.kept and not each.kept >= SIGNED]
        return [each for each in lossy if judged.isdisjoint(each.loops) and not self._reads_other_reply(each.content)]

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
        return "tool" in reader.deltas and self._depends_on_reader(request)

    @cached_property
    def _block_makers(self) -> set[Function]:
        blocks = (flow.fact for flow in self.history.flows if flow.tag.signed and flow.tag.role is Role.BLOCK)
        return {block.place.function for block in blocks if block}

    @cached_property
    def chat_readers(self) -> list[ChatReader]:
        """Less those that make the turn themselves from a whole reply, where that is the one place to change."""
        requests = [each for each in self.requests if speaks_chat(each) and self._depends_on_reader(each)]
        readers = dict.fromkeys(each for request in requests for each in self.replies.chat_readers.get(request, []))
        makers = {turn.place.function for _, turn in self._turns_with_calls}
        return [each for each in readers if each.is_stream or each.function not in makers]

    @cached_property
    def chat_turns(self) -> list[tuple[Turn, Value]]:
        """Assistant turns in the chat format that copy a reply's tool calls and leave its thinking behind."""
        is_chat = any(map(speaks_chat, self.requests))
        if self.origins.raw or not (is_chat or self._is_converted_later):
            return []
        turns = [(flow, turn) for flow, turn in self._turns_with_calls if not self.blocks.is_in_other_adapter(turn)]
        return [(flow, turn) for flow, turn in turns if not self._only_copies(turn)] or (turns if is_chat else [])

    @property
    def _is_converted_later(self) -> bool:
        """Whether the chat format is only the project's neutral one, and not another vendor's beside Claude's."""
        phases = {flow.tag.phase for flow in self._blocks_with_calls}
        return Phase.WIRE in phases if phases else self.is_lost_by_reader

    def _only_copies(self, turn: Value) -> bool:
        """Whether a turn is made from another one, whatever its role."""
        role = entries_of(self.graph, turn).get("role")
        return role is not None and not isinstance(role, Const) and not self.history.role_of(turn, None)

    @cached_property
    def unwalked_chat_turns(self) -> list[Value]:
        """What puts the turn together again after a reader, if the walk from the request came to nothing that does."""
        if self.origins.raw or not self.chat_readers or any(not self._only_copies(each) for _, each in self.chat_turns):
            return []
        return [each for each in self.replies.chat_turns if not self.blocks.is_in_other_adapter(each)]

    @cached_property
    def builders(self) -> list[Builder]:
        """The lists of blocks around tool calls that are this conversation's, or can be no other's."""
        if all(map(speaks_chat, self.requests)) or (self.origins.raw and not self.is_lost_by_reader):
            return []
        builders = self.replies.builders if self.is_lost_by_reader else self._own_builders
        readers = {reader.function for reader in self.stream_readers}
        return [
            each for each in builders if each.function not in readers and not self.blocks.is_in_other_adapter(each.fact)
        ]


def _makes_anew(piece: Piece) -> bool:
    item = piece.item.value if piece.item else None
    if isinstance(item, Call) and item.meaning:
        item = item.meaning
    return bool(item) and item is not piece.element and not isinstance(item, Copy)


def _best_of(readers: list[StreamReader]) -> list[StreamReader]:
    """Where one reader of a stream takes the signature, the others are for display."""
    return [each for each in readers if each.reads_signature] or readers
