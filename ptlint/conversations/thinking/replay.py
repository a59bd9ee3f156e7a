"""Whether signed thinking can be replayed in a conversation, and where it is removed or lost."""

from enum import Enum, auto
from functools import cached_property

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.requests.request import Client
from ptlint.conversations.thinking.blocks import Blocks, Content
from ptlint.conversations.thinking.replies import Parser, Replies, StreamReader
from ptlint.facts.describe import text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Fact, Value, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.memo import remembered
from ptlint.flow.sources import SERIALISED
from ptlint.knowledge.senders import OTHER_VENDOR_CALL

_TEXT_KEYS = frozenset({"text", "text_stream", "output_text", "output", "reasoning_content"})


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
        if self.blocks.rebuilt or self.type_filters or self.parsers or self.stream_readers or self.chat_turns:
            return Replay.LOST
        is_managed = any(request.client in (Client.ASSUMED, Client.PYDANTIC_AI) for request in self.requests)
        return Replay.POSSIBLE if (self.unknown or is_managed) and not self.text_turns else Replay.NONE

    @cached_property
    def _ends(self) -> list[Turn]:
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
        path = [key for key in flow.path if key != SERIALISED]
        if not isinstance(flow.value, Call) or self._is_text(flow):
            return False
        if self.replies.is_request(flow.value):
            return True
        is_loaded = SERIALISED in flow.path and bool(self.history.loads)
        is_near = any(each.call.place.function.module is flow.value.place.function.module for each in self.requests)
        is_foreign = not is_near and OTHER_VENDOR_CALL.search(flow.value.place.function.module.source.data)
        return path[:1] in (["content"], ["content_block"]) and not is_loaded and not is_foreign

    def _is_chat_reply(self, flow: Turn) -> bool:
        return "choices" in flow.path and any(request.client is Client.LITELLM for request in self.requests)

    def _is_text(self, flow: Turn) -> bool:
        if "choices" in flow.path:
            return flow.tag.role is not Role.MESSAGE
        return (bool(flow.path) and flow.path[-1] in _TEXT_KEYS) or "text" in flow.path or "text_stream" in flow.path

    @cached_property
    def unknown(self) -> list[Turn]:
        """Where turns come from outside the project."""
        return [
            flow for flow in self._ends if not self._is_text(flow) and (flow.path or not isinstance(flow.value, Call))
        ]

    @cached_property
    def text_turns(self) -> list[Turn]:
        """Where a reply is added to the history as text."""
        added = [flow for flow in self.history.flows if flow.tag.role is Role.CONTENT and flow.tag.phase is Phase.NEW]
        texts = [
            flow for flow in added if flow.tag.signed and (self.history.is_text(flow.value) or self._is_text(flow))
        ]
        texts += [
            flow
            for flow in added
            if flow.tag.signed and not flow.path and isinstance(flow.value, Call) and self.history.is_unknown(flow)
        ]
        plain = [
            each.flow
            for each in self.blocks.contents
            if each.flow.tag.signed and each.kept <= {Kind.TEXT, Kind.BLANK_TEXT}
        ]
        return texts + [flow for flow in plain if flow.tag.phase is Phase.NEW]

    @cached_property
    def type_filters(self) -> list[Content]:
        """Loops on the way to the request that keep text and tool calls, and no thinking, by listing what they know."""
        contents = [each for each in self.blocks.contents if each.flow.tag.signed and each.walks]
        lossy = [each for each in contents if Kind.TOOL_USE in each.kept and not (SIGNED | {Kind.OTHER}) & each.kept]
        lossy = [each for each in lossy if not self._reads_other_vendor(each)]
        picking = [each for each in lossy if not isinstance(each.fact, Write)]
        # A turn put together from the project's own lists loses thinking only if the reply was taken apart before.
        is_taken_apart = not self.raw and bool(picking or self.parsers or self.stream_readers or not self.unknown)
        return lossy if is_taken_apart else picking

    def _reads_other_vendor(self, content: Content) -> bool:
        ends = [flow for walk in content.walks for flow in self.graph.trace(*walk.source[:3]) if not flow.sources]
        calls = [flow.value for flow in ends if isinstance(flow.value, Call)]
        is_foreign = any(OTHER_VENDOR_CALL.search(text_of(call.function).encode()) for call in calls)
        return (
            is_foreign
            and not any(map(self.replies.is_request, calls))
            and content.fact.place.function in {call.place.function for call in calls}
        )

    def loses_types(self, content: Content) -> bool:
        """Whether a filter loses blocks that the reply can hold, other than by removing all thinking on purpose."""
        kept = content.kept
        if not kept & SIGNED:
            return content in self.type_filters
        if not kept & {Kind.TEXT, Kind.TOOL_USE} or not self._walks_raw_blocks(content):
            return False
        handles_redacted = any("redacted" in walk.fact.place.function.text.lower() for walk in content.walks)
        loses_one = Kind.THINKING not in kept or (
            Kind.REDACTED not in kept and (Kind.OTHER in kept or not handles_redacted)
        )
        return loses_one or Kind.OTHER not in kept

    def _walks_raw_blocks(self, content: Content) -> bool:
        """False for a loop over the project's own parts, whose kinds are a closed set."""
        if any(self.graph.targets.classes(walk.element) for walk in content.walks if walk.element):
            return False
        flows = [flow for walk in content.walks for flow in self.history.at(Role.CONTENT, walk.source)]
        upstream = (
            each
            for flow in flows
            for each in flow.upstream(lambda each: each.path != () or not self.history.pieces(each))
        )
        return any(map(self.history.is_unknown, upstream))

    @staticmethod
    def keeps_some(subject: object) -> bool:
        return isinstance(subject, Content | Parser) and bool(subject.kept & SIGNED)

    @cached_property
    def replays_tool_calls(self) -> bool:
        built = self.history.built(Role.BLOCK)
        return any(
            label_of(self.graph, block, "type", flow.frame) == "tool_use" or "toolUse" in entries_of(self.graph, block)
            for flow, block in built
        )

    def _needs_reader(self, call: Value) -> bool:
        """Whether what a reader keeps of this request's reply is all that the history can get."""
        if any(
            flow.fact and flow.fact.place.function is call.place.function and self.replies.is_request(flow.fact)
            for flow in self.raw
        ):
            return False
        return bool(self.history.with_past) and (self.replays_tool_calls or bool(self.unknown and not self.text_turns))

    @cached_property
    def parsers(self) -> list[Parser]:
        found = self.replies.parsers()
        parsers = (
            each for request in self.requests if self._needs_reader(request.call) for each in found.get(request, [])
        )
        judged = {
            walk.fact.place.function for each in self.blocks.contents if each.flow.tag.signed for walk in each.walks
        }
        lossy = [each for each in dict.fromkeys(parsers) if Kind.TEXT in each.kept and not each.kept >= SIGNED]
        return [each for each in lossy if each.content.place.function not in judged]

    @cached_property
    def stream_readers(self) -> list[StreamReader]:
        """The hand-written readers whose blocks end up in the history."""
        building = {
            flow.value.place.function
            for flow in self.history.flows
            if flow.tag.signed and isinstance(flow.value, Value) and flow.tag.role is Role.BLOCK
        }
        found = self.replies.stream_readers()
        readers = [
            reader
            for request in self.requests
            for reader in found.get(request, [])
            if not reader.takes_whole_reply
            and (
                (reader.function in building and reader.deltas != {"text"})
                or (self._needs_reader(request.call) and "tool" in reader.deltas)
            )
        ]
        return list(dict.fromkeys(readers))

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
        lasting = {
            each.flow.value.place.function
            for each in self.strips
            if self._lasts(each) and isinstance(each.flow.value, Value)
        }
        return bool(lasting) and any(self._reached_from(fact.place.function, 3) & lasting for fact in facts)

    def removes_thinking(self, function: Function) -> bool:
        reached = self._reached_from(function, 2)
        return any(each.flow.fact and each.flow.fact.place.function in reached for each in self.strips)

    def _lasts(self, strip: Content) -> bool:
        writes = self.history.mutations
        in_place = any(each.via in writes for each in strip.flow.onward() if each.via and each.path[:1] != (ELEMENT,))
        return self.history.is_kept(strip.flow) or in_place

    @remembered(frozenset())
    def _reached_from(self, function: Function, depth: int) -> frozenset[Function]:
        calls = self.graph.project.body(function).calls if depth else []
        callees = [site.function for call in calls for site in self.graph.calls.callees(call)]
        return frozenset({function}).union(*(self._reached_from(callee, depth - 1) for callee in callees))
