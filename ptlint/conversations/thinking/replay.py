"""Whether signed thinking can be replayed in a conversation, and where it is removed or lost."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from ptlint.conversations.history.roles import Phase, Role, Tag
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.requests.models import calls_other_vendor
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.thinking.blocks import Blocks, Content
from ptlint.conversations.thinking.replies import Parser, Replies, StreamReader
from ptlint.facts.describe import text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Fact, Value, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.memo import remembered
from ptlint.flow.sources import SERIALISED
from ptlint.knowledge.senders import OTHER_VENDOR_CALLS

_TEXT_KEYS = frozenset({"text", "text_stream", "output_text", "output", "reasoning_content"})
_CALLS_BELOW_AN_EDIT = 3  # how deep a removal of thinking may lie, and still go with it
_CALLS_BELOW_A_HANDLER = 2


class Replay(Enum):
    POSSIBLE = auto()  # seen, or not ruled out
    LOST = auto()  # by accident
    NONE = auto()  # assistant turns are text


class Thinking:
    def __init__(self, history: History, blocks: Blocks, replies: Replies) -> None:
        self.history, self.blocks, self.replies, self.graph = history, blocks, replies, history.graph
        self.requests = history.route.requests

    @cached_property
    def replay(self) -> Replay:
        if self.raw or any(not self.blocks.lacks(each, "signature") for each in self.blocks.rebuilt):
            return Replay.POSSIBLE
        if self.blocks.rebuilt or self.type_filters or self._is_lost_by_reader or self.chat_turns:
            return Replay.LOST
        if self.stream_readers:  # they take the signature, so it is kept somewhere
            return Replay.POSSIBLE
        is_managed = any(request.client in (Client.ASSUMED, Client.PYDANTIC_AI) for request in self.requests)
        return Replay.POSSIBLE if (self.unknown or is_managed) and not self.text_turns else Replay.NONE

    @property
    def _is_lost_by_reader(self) -> bool:
        return bool(self.parsers) or not all(reader.reads_signature for reader in self.stream_readers)

    @cached_property
    def _ends(self) -> list[Turn]:
        """Where the way back from an assistant turn leaves the project."""
        ends = [flow for flow in self.history.flows if flow.tag.signed and self.history.is_unknown(flow)]
        return [flow for flow in ends if flow.tag.role is not Role.MESSAGE or self._is_chat_reply(flow)]

    @cached_property
    def raw(self) -> list[Turn]:
        """Where a reply, or what looks like one, reaches the history with its blocks."""
        replays = [flow for flow, turn in self.history.built(Role.MESSAGE) if "thinking_blocks" in self._keys(turn)]
        return replays + [flow for flow in self._ends if self._is_reply(flow)]

    def _keys(self, turn: Value) -> list[object]:
        return [*entries_of(self.graph, turn), *(each.write.constant_key for each in self.graph.mutations.of(turn, ()))]

    def _is_reply(self, flow: Turn) -> bool:
        if not isinstance(flow.value, Call) or self._is_text(flow) or _is_field_of_tool_call(flow):
            return False
        if self.replies.is_request(flow.value):
            return True
        first_key = next((key for key in flow.path if key != SERIALISED), None)
        is_loaded = SERIALISED in flow.path and bool(self.history.loads)
        if first_key not in ("content", "content_block") or is_loaded:
            return False
        module = flow.value.place.function.module
        is_near = any(request.call.place.function.module is module for request in self.requests)
        return is_near or not calls_other_vendor(self.graph, module)

    def _is_chat_reply(self, flow: Turn) -> bool:
        return "choices" in flow.path and any(request.client is Client.LITELLM for request in self.requests)

    def _is_text(self, flow: Turn) -> bool:
        if "choices" in flow.path:
            return flow.tag.role is not Role.MESSAGE
        return (bool(flow.path) and flow.path[-1] in _TEXT_KEYS) or "text" in flow.path or "text_stream" in flow.path

    @cached_property
    def unknown(self) -> list[Turn]:
        """Where turns come from outside the project."""
        return [flow for flow in self._ends if not self._is_text(flow) and not _is_bare_call(flow)]

    @cached_property
    def text_turns(self) -> list[Turn]:
        """Where a reply is added to the history as text."""
        added = [flow for flow in self.history.flows if _is_new_content(flow)]
        texts = [flow for flow in added if self.history.is_text(flow.value) or self._is_text(flow)]
        computed = [flow for flow in added if _is_bare_call(flow) and self.history.is_unknown(flow)]
        text_blocks = [each.flow for each in self.blocks.contents if each.kept <= {Kind.TEXT, Kind.BLANK_TEXT}]
        return [*texts, *computed, *filter(_is_new_content, text_blocks)]

    @cached_property
    def type_filters(self) -> list[Content]:
        """Loops on the way to the request that keep text and tool calls, and no thinking, by listing what they know."""
        lossy = [each for each in self.blocks.filtered if each.keeps_only_known and not self._reads_other_vendor(each)]
        picking = [each for each in lossy if not isinstance(each.fact, Write)]
        # A turn put together from the project's own lists loses thinking only if the reply was taken apart before.
        is_taken_apart = not self.raw and bool(picking or self._is_lost_by_reader or not self.unknown)
        return lossy if is_taken_apart else picking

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
        built = self.history.built(Role.BLOCK)
        return any(
            label_of(self.graph, block, "type", flow.frame) == "tool_use" or "toolUse" in entries_of(self.graph, block)
            for flow, block in built
        )

    def _depends_on_reader(self, request: Request) -> bool:
        """Whether what a reader keeps of this request's reply is all that the history can get."""
        if not self._may_use_reader(request):
            return False
        return self.replays_tool_calls or bool(self.unknown and not self.text_turns)

    def _may_use_reader(self, request: Request) -> bool:
        """False if there is no history, or if the function that sends the request keeps the reply as it is."""
        replies = [flow.fact for flow in self.raw if flow.fact and self.replies.is_request(flow.fact)]
        is_kept = any(reply.place.function is request.call.place.function for reply in replies)
        return bool(self.history.with_past) and (not is_kept or request.method == "stream")  # a stream is no reply

    @cached_property
    def parsers(self) -> list[Parser]:
        """The parsers that lose thinking, less those that the walk from the request has come to itself."""
        requests = filter(self._depends_on_reader, self.requests)
        parsers = dict.fromkeys(each for request in requests for each in self.replies.parsers.get(request, []))
        walked = {walk.fact.place.function for content in self.blocks.filtered for walk in content.walks}
        lossy = [each for each in parsers if Kind.TEXT in each.kept and not each.kept >= SIGNED]
        return [each for each in lossy if each.content.place.function not in walked]

    @cached_property
    def stream_readers(self) -> list[StreamReader]:
        """The hand-written readers whose blocks end up in the history."""
        readers = [
            reader
            for request in self.requests
            for reader in self.replies.stream_readers.get(request, [])
            if not reader.takes_whole_reply and self._feeds_history(reader, request)
        ]
        return list(dict.fromkeys(readers))

    def _feeds_history(self, reader: StreamReader, request: Request) -> bool:
        if reader.function in self._block_makers and reader.deltas != {"text"}:
            return True
        if reader.reads_signature:  # which is of no use except to replay it
            return self._may_use_reader(request)
        return "tool" in reader.deltas and self._depends_on_reader(request)

    @cached_property
    def _block_makers(self) -> set[Function]:
        blocks = (flow.fact for flow in self.history.flows if flow.tag.signed and flow.tag.role is Role.BLOCK)
        return {block.place.function for block in blocks if block}

    @cached_property
    def chat_turns(self) -> list[tuple[Turn, Value]]:
        """Assistant turns in the chat format that copy a reply's tool calls and leave its thinking behind."""
        if self.raw or not any(request.client is Client.LITELLM for request in self.requests):
            return []
        return [
            (flow, turn)
            for flow, turn in self.history.built(Role.MESSAGE)
            if flow.tag.signed and "tool_calls" in self._keys(turn) and not spreads_of(turn)
        ]

    @cached_property
    def strips(self) -> list[Content]:
        return [each for each in self.blocks.contents if each.walks and each.strips_thinking]

    def is_removed_with(self, facts: list[Fact]) -> bool:
        """Whether the functions that make an edit also remove all thinking from the stored history."""
        lasting = _functions_of(filter(self._lasts, self.strips))
        return bool(lasting) and any(
            self._reached_from(fact.place.function, _CALLS_BELOW_AN_EDIT) & lasting for fact in facts
        )

    def removes_thinking(self, function: Function) -> bool:
        return bool(self._reached_from(function, _CALLS_BELOW_A_HANDLER) & _functions_of(self.strips))

    def _lasts(self, strip: Content) -> bool:
        writes = self.history.mutations
        in_place = any(each.via in writes for each in strip.flow.onward() if each.via and each.path[:1] != (ELEMENT,))
        return self.history.is_kept(strip.flow) or in_place

    @remembered(frozenset())
    def _reached_from(self, function: Function, depth: int) -> frozenset[Function]:
        calls = self.graph.project.body(function).calls if depth else []
        callees = [site.function for call in calls for site in self.graph.calls.callees(call)]
        return frozenset({function}).union(*(self._reached_from(callee, depth - 1) for callee in callees))


def _functions_of(contents: Iterable[Content]) -> set[Function]:
    return {each.flow.fact.place.function for each in contents if each.flow.fact}


def _is_new_content(flow: Turn) -> bool:
    return flow.tag == Tag(Role.CONTENT, Phase.NEW, signed=True)


def _is_bare_call(flow: Turn) -> bool:
    """A library call's own result is taken for text, where a part of it may be a reply's blocks."""
    return isinstance(flow.value, Call) and not flow.path


def _is_field_of_tool_call(flow: Turn) -> bool:
    return flow.path[-2:] in ((ELEMENT, "id"), (ELEMENT, "name"), (ELEMENT, "input"))
