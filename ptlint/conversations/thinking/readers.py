"""The parsers and stream readers on which a conversation's assistant turns depend."""

from collections.abc import Iterable
from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Client, Request, speaks_chat
from ptlint.conversations.thinking.chat import langchain_reader
from ptlint.conversations.thinking.keeping import is_returned, resumes_pause
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.parsers import sifters_in
from ptlint.conversations.thinking.replies import ChatReader, Parser, Reader, StreamReader
from ptlint.conversations.thinking.streams import takes_whole_reply
from ptlint.conversations.thinking.turns import Turns
from ptlint.conversations.thinking.type_filters import TypeFilters
from ptlint.facts.outline import Class, Function, Module
from ptlint.facts.records import Mapping
from ptlint.flow.sources import SERIALISED

_WHOLE_PARTS = ("content", "message", SERIALISED)


class Readers:
    def __init__(self, origins: Origins, turns: Turns, filters: TypeFilters) -> None:
        self.origins, self.history, self.blocks = origins, origins.history, origins.blocks
        self.replies, self.graph, self.requests = origins.replies, origins.graph, origins.requests
        self.turns, self.filters = turns, filters

    @property
    def lose_thinking(self) -> bool:
        loses_blocks = any(Kind.THINKING not in each.kept for each in self.parsers)
        ignores_signature = not all(reader.reads_signature for reader in self.of_stream)
        return loses_blocks or bool(self.of_chat) or ignores_signature

    def _depends_on_reader(self, request: Request) -> bool:
        """Whether what a reader keeps of this request's reply is all that the history can get."""
        if self._keeps_reply(request):
            return False
        if self.turns.have_tool_calls or self.replies.are_rebuilt(request):
            return True
        return bool(self.origins.unknown and not self.origins.text_turns) and not is_returned(self.graph, request.call)

    def _keeps_reply(self, request: Request) -> bool:
        """Whether the request's reply gets to the history as it is."""
        return any(flow.fact is request.call and self._is_whole(flow) for flow in self.origins.raw)

    def _is_whole(self, reply: Turn) -> bool:
        """False for a single block or a part of one, thinking that is picked out, and a paused turn."""
        is_inside = "content_block" in reply.path or "content" in reply.path[:-1]
        if is_inside or (reply.path and reply.path[-1] not in _WHOLE_PARTS):
            return False
        way = list(reply.onward())
        is_picked = any(each.flow in way and each.kept <= SIGNED for each in self.blocks.filtered)
        return not is_picked and not any(resumes_pause(each.fact) for each in way if each.fact)

    @cached_property
    def parsers(self) -> list[Parser]:
        """The parsers that lose some kind of block, less those that the walk from the request has judged itself."""
        contents = [each for each in self.blocks.filtered if each.kept & SIGNED or each in self.filters.picking]
        judged = {walk.loop for content in contents for walk in content.walks}
        open_requests = [each for each in self.requests if not self._keeps_reply(each)]
        signing = [each for each in self._parsers_of(open_requests) if each.kept & SIGNED and self.history.with_past]
        needed = self._parsers_of(filter(self._depends_on_reader, open_requests))
        parsers = [*(each for each in needed if not each.hands_on_reply or self._are_parts_sent), *signing]
        parsers += self._splitters
        if any(each.client is Client.LITELLM for each in self.requests):
            parsers += [each for module in self.modules_on_the_way for each in sifters_in(self.graph, module)]
        return [each for each in parsers if not each.kept >= {*SIGNED, Kind.OTHER} and judged.isdisjoint(each.loops)]

    @cached_property
    def modules_on_the_way(self) -> list[Module]:
        """Where the history is sent, and where the walk along it leads."""
        facts = (*self.history.route.sends, *(flow.fact for flow in self.history.flows))
        return list(dict.fromkeys(fact.place.function.module for fact in facts if fact))

    @property
    def _are_parts_sent(self) -> bool:
        """Whether turns are put together from text and calls, other than for want of the reply's own blocks."""
        return bool(self.turns.made or self.filters.picking or self.replies.builders)

    @cached_property
    def _splitters(self) -> list[Parser]:
        """Those that take apart turns in Claude's format, to make this conversation's in the chat format."""
        makers = {turn.place.function for _, turn in self.turns.with_calls}
        return [each for each in self.replies.all_parsers if each.is_of_history and each.function in makers]

    @cached_property
    def sorting_parsers(self) -> list[Parser]:
        """Those that put the thinking in one place and the tool calls in another."""
        return [each for each in self._parsers_of(self.requests) if each.thinking_apart and self.turns.have_tool_calls]

    def _readers(self, table: dict[Request | None, list[Reader]], request: Request) -> list[Reader]:
        lost: list[Reader] = [] if speaks_chat(request) else table.get(None, [])
        adopted: list[Reader] = [each for each in lost if self._is_near(each.function) or self._is_needed(each)]
        return table.get(request, []) + adopted

    def _is_needed(self, reader: object) -> bool:
        """Whether turns are put together from parts, and it reads a stream for signatures or on their way."""
        if not isinstance(reader, StreamReader) or not (self.turns.have_tool_calls or self.blocks.rebuilt):
            return False
        return reader.reads_signature or (not reader.translates and reader.function.module in self.modules_on_the_way)

    def _is_near(self, reader: Function) -> bool:
        """For a reader whose trail is lost: whether it lies beside a converter, or on the way to the request."""
        if any(flow.fact and flow.fact.place.function.module is reader.module for flow in self.turns.call_blocks):
            return True
        senders = {send.function for send in self.history.route.sends.values()}
        kin = self.graph.names.ancestors(reader.owner) if reader.owner else ()
        return any(each.owner in kin for each in senders) or not senders.isdisjoint(self.replies.around(reader))

    def _parsers_of(self, requests: Iterable[Request]) -> list[Parser]:
        parsers = (each for request in requests for each in self._readers(self.replies.parsers, request))
        return list(dict.fromkeys(parsers))

    @cached_property
    def of_stream(self) -> list[StreamReader]:
        """The hand-written readers whose blocks end up in the history."""
        readers = [
            reader
            for request in self.requests
            for reader in self._keepers(self._readers(self.replies.stream_readers, request))
            if not reader.takes_whole_reply and self._feeds_history(reader, request)
        ]
        return list(dict.fromkeys(readers))

    @cached_property
    def translators(self) -> list[StreamReader]:
        """Those that hand a reply on in another format, to a caller who sends its tool calls back."""
        lost = self.replies.stream_readers.get(None, []) if self.turns.have_tool_calls else []
        return [each for each in lost if each.translates and each not in self.of_stream]

    def _keepers(self, readers: list[StreamReader]) -> list[StreamReader]:
        """Where one function gives the events to a reader that takes the signature, its others are for display."""
        around = self.replies.around
        signing = {each for reader in readers if reader.reads_signature for each in around(reader.function)}
        return [each for each in readers if each.reads_signature or signing.isdisjoint(around(each.function))]

    def _feeds_history(self, reader: StreamReader, request: Request) -> bool:
        if reader.function in self._block_makers and reader.deltas != {"text"}:
            return True
        if "thinking" in reader.deltas and reader.function in self._content_makers:
            return True
        owner = reader.function.owner
        if "thinking" in reader.deltas and owner and not reader.takes_only_deltas and self._opens_blocks(owner):
            return True
        if reader.reads_signature:  # which is of no use except to replay it
            return bool(self.history.with_past or self.turns.have_tool_calls) and not self._keeps_reply(request)
        is_for_display = reader.passes_events_on or takes_whole_reply(self.graph, request.call.place.function)
        return "tool" in reader.deltas and not is_for_display and self._depends_on_reader(request)

    def _opens_blocks(self, assembler: Class) -> bool:
        """Whether a method of the class makes the history's blocks from their start events."""
        return any(each.owner is assembler and each.has(".content_block") for each in self._block_makers)

    @cached_property
    def _block_makers(self) -> set[Function]:
        blocks = (flow.fact for flow in self.history.flows if flow.tag.signed and flow.tag.role is Role.BLOCK)
        return {block.place.function for block in blocks if block}

    @cached_property
    def _content_makers(self) -> set[Function]:
        """The functions that make a table of blocks, whose values become a turn's content."""
        tables = (flow.value for flow in self.history.of(Role.CONTENT) if flow.tag.signed)
        return {each.place.function for each in tables if isinstance(each, Mapping)}

    @cached_property
    def of_chat(self) -> list[ChatReader]:
        """Less those that make the turn themselves from a whole reply, where that is the one place to change."""
        requests = [each for each in self.requests if speaks_chat(each) and self._depends_on_reader(each)]
        readers = dict.fromkeys(each for request in requests for each in self.replies.chat_readers.get(request, []))
        if self.turns.with_calls and not self.origins.raw:
            replies = (each.call for each in self.requests if each.client is Client.LANGCHAIN)
            readers |= dict.fromkeys(filter(None, (langchain_reader(self.graph, each) for each in replies)))
        return [each for each in readers if each.is_stream or not self._makes_turn(each)]

    def _makes_turn(self, reader: ChatReader) -> bool:
        turns = (turn for _, turn in self.turns.with_calls if turn.place.function is reader.function)
        return any(turn.order > reader.message.order for turn in turns)
