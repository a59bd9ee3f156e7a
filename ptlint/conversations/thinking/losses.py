"""The places where a conversation loses thinking by accident: readers of the reply, filters and rebuilt turns."""

from functools import cached_property

from ptlint.conversations.history.lists import Shape
from ptlint.conversations.history.roles import Phase, Role, Tag
from ptlint.conversations.history.samples import SIGNED, TEXTS
from ptlint.conversations.history.shapes import entries_of, is_built
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Client
from ptlint.conversations.thinking.blocks import Content, Rebuilt
from ptlint.conversations.thinking.builders import Builder, type_of
from ptlint.conversations.thinking.chat import keeps_only_calls
from ptlint.conversations.thinking.fallbacks import is_fallback
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.readers import Readers
from ptlint.conversations.thinking.replies import Parser, StreamReader
from ptlint.conversations.thinking.signatures import merged_signatures, records_needing_text, signers_in
from ptlint.conversations.thinking.turns import Turns
from ptlint.conversations.thinking.type_filters import TypeFilters
from ptlint.facts.outline import Module
from ptlint.facts.records import Body, Call, Choice, Copy, Fact, Mapping, Param, Value, Write
from ptlint.flow.graph import Flow
from ptlint.flow.sources import Source


class Losses:
    def __init__(self, origins: Origins) -> None:
        self.origins, self.history, self.blocks = origins, origins.history, origins.blocks
        self.replies, self.graph, self.requests = origins.replies, origins.graph, origins.requests
        self.turns, self.filters = Turns(self.blocks, self.replies), TypeFilters(origins)
        self.readers = Readers(origins, self.turns, self.filters)

    @cached_property
    def type_filters(self) -> list[Content]:
        """Loops on the way to the request that keep text and tool calls, and no thinking."""
        # A turn put together from the project's own lists loses thinking only if the reply was taken apart before.
        is_taken_apart = bool(self.filters.picking) or self.readers.lose_thinking or not self.origins.unknown
        if self.origins.raw or not is_taken_apart:
            return self.filters.picking
        return [each for each in self.filters.lossy if each in self.filters.picking or not self._is_fallback(each)]

    def _is_fallback(self, content: Content) -> bool:
        return isinstance(content.flow.value, Value) and is_fallback(self.graph, content.flow.value)

    def loses_types(self, content: Content) -> bool:
        """Whether a filter loses blocks that the reply can hold, other than by removing all thinking on purpose."""
        return self.filters.loses_some(content) if content.kept & SIGNED else content in self.type_filters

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
    def chat_turns(self) -> list[tuple[Turn, Value]]:
        """Assistant turns that copy a reply's tool calls and leave its thinking behind."""
        turns = self.turns
        if any(request.client in (Client.LANGCHAIN, Client.AGENT) for request in self.requests):
            return [(flow, turn) for flow, turn in turns.made if turns.has_text_content(turn)]
        if self.origins.raw:
            return []
        if self.history.route.speaks_some_chat:
            return turns.made or turns.own
        added = {flow.value for flow in self.history.of(Role.MESSAGE) if flow.tag.phase is not Phase.WIRE}
        own = [(flow, turn) for flow, turn in turns.made if turn in added or not self.origins.unknown]  # no caller's
        return own if self._is_converted_later else []

    @property
    def _is_converted_later(self) -> bool:
        """Whether the chat format is only the project's neutral one, and not another vendor's beside Claude's."""
        phases = {flow.tag.phase for flow in self.turns.call_blocks}
        return Phase.WIRE in phases if phases else self.readers.lose_thinking

    @cached_property
    def unwalked_chat_turns(self) -> list[Value]:
        """What puts the turn together again after a reader, if the walk from the request came to nothing that does."""
        if self.origins.raw or not self.readers.lose_thinking or self.turns.made:
            return []
        turns = [each for each in self.replies.chat_turns if not self.blocks.is_in_other_adapter(each)]
        turns = [each for each in turns if each.place.function.module in self._modules or not _is_made_as_reply(each)]
        if self.readers.of_chat:
            return [each for each in turns if keeps_only_calls(self.graph, each)]
        return list(filter(self._is_new_turn, turns)) if self.turns.have_tool_calls else []

    def _is_new_turn(self, turn: Value) -> bool:
        """Whether it is handed on as it is, and is no other turn in a new form."""
        is_added = any(isinstance(use, Call) or (isinstance(use, Write) and use.value is turn) for use in turn.uses)
        is_encoded = any(isinstance(use, Copy) for use in turn.uses)
        reads = self.graph.project.body(turn.place.function).mentions.get("role", [])
        is_converted = any(isinstance(loop.source, Param) for loop in turn.place.loops)
        return is_added and not (is_encoded or is_converted or any(read.order < turn.order for read in reads))

    @cached_property
    def neutral_turns(self) -> list[tuple[Turn, Fact]]:
        """Contents that are made of the text and the tool calls which a reader gave, in the project's own classes."""
        if self.origins.raw or not self.readers.lose_thinking:
            return []
        known = {each.content for each in self.builders} | {each.flow.value for each in self.type_filters}
        added = [each for each in self.blocks.contents if each.flow.tag.phase is Phase.NEW]
        joints = ((each.flow, _calls_after_text(each)) for each in added if each.flow.value not in known)
        return [(flow, joint) for flow, joint in joints if joint and self._is_answer(flow)]

    def _is_answer(self, content: Turn) -> bool:
        turns = ((each.value, each.frame) for each in content.onward() if each.path == ("content",))
        return any(isinstance(turn, Value) and self.history.role_of(turn, at) == "assistant" for turn, at in turns)

    @cached_property
    def builders(self) -> list[Builder]:
        """The lists of text and tool calls that are this conversation's, or can be no other's."""
        if self.readers.lose_thinking:
            builders = self._claudes(self.replies.builders)
            return [each for each in builders if each.adds_calls_apart and not self._is_for_storage(each)]
        if self.origins.raw:
            return []
        beside = [each for each in self.replies.builders if each.function.module in self._modules]
        return [each for each in self._claudes(self.turns.builders or beside) if each.loses_thinking]

    def _is_for_storage(self, builder: Builder) -> bool:
        """Whether it loads or imports stored turns, as opposed to converting a reply or for the request."""
        if builder.function.module in self._modules:
            return False
        phases = {flow.tag.phase for flow in self.history.flows if flow.value is builder.content}
        return Phase.KEPT in phases and Phase.WIRE not in phases if phases else builder.fact is not builder.joint

    @cached_property
    def _modules(self) -> set[Module]:
        return {request.call.place.function.module for request in self.requests}

    @cached_property
    def thinking_builders(self) -> list[Builder]:
        """Those that put thinking in, where it can be Claude's."""
        is_taken_apart = bool(self.readers.of_stream or self.readers.sorting_parsers)
        modules = () if self.origins.raw else self._modules
        near = [each for each in self.replies.builders if is_taken_apart or each.function.module in modules]
        walked = [each for each in self._claudes(self.turns.builders) if each.thinking]
        if walked and self.origins.raw:
            return walked
        return [*walked, *(each for each in self._claudes(near) if each.thinking)]

    def _claudes(self, builders: list[Builder]) -> list[Builder]:
        if self.history.route.speaks_only_chat:
            return []
        readers = {reader.function for reader in self.readers.of_stream}
        own = [each for each in builders if each.function not in readers or each.thinking]
        if not self.history.route.speaks_some_chat:
            own = [each for each in own if each.thinking or not each.reads_chat_reply]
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

    @cached_property
    def _signers(self) -> list[Body]:
        modules = [*self.readers.modules_on_the_way, *(each.function.module for each in self.readers.of_stream)]
        return [body for module in dict.fromkeys(modules) for body in signers_in(self.graph, module)]

    @cached_property
    def kept_only_with_text(self) -> list[Value]:
        """The tests of text, for signed thinking that is kept or sent in a place that the walk does not come to."""
        known = {each.value for each in self.rebuilt}
        records = (each for body in self._signers for each in records_needing_text(self.graph, body))
        return [test for record, test in records if record not in known and not self.blocks.is_in_other_adapter(test)]

    @cached_property
    def merged_signatures(self) -> list[Value]:
        """Less those in a reply's readers, which are judged as a whole."""
        parsers = {each.function for each in (*self.readers.parsers, *self.readers.sorting_parsers)}
        parsers |= {each.function for each in self.readers.of_stream}
        merged = (each for body in self._signers for each in merged_signatures(body))
        own = (each for each in merged if each.place.function not in parsers)
        return [each for each in own if not self.blocks.is_in_other_adapter(each)]


def _is_made_as_reply(turn: Value) -> bool:
    """Whether it becomes a choice's `message` or `delta`, as in an adapter that answers in the chat format."""
    same = [turn, *(use for use in turn.uses if isinstance(use, Choice))]
    holders = [use for each in same for use in each.uses if isinstance(use, Mapping) and "index" in use.entries]
    return any(each.entries.get(key) in same for each in holders for key in ("message", "delta"))


def _calls_after_text(content: Content) -> Fact | None:
    """Where a list of one text block gets the items of one other list."""
    match content.pieces:
        case [(text, kinds), (calls, _)] if kinds <= TEXTS:
            is_apart = calls.shape is Shape.LIST or text.fact.place.loops != calls.fact.place.loops
            return calls.fact if is_apart else None
    return None
