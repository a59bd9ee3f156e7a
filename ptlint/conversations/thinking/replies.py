"""The code that reads a reply or its stream, tied to the request that it answers.

A reply is often taken apart into a neutral format and put together again far away, by way of storage or a
string. What the reader leaves out is lost whatever happens afterwards.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from ptlint.conversations.requests.request import Request, speaks_chat
from ptlint.conversations.requests.vendors import makes_replies_up
from ptlint.conversations.thinking.builders import BUILDER_LINE, BUILDER_WORDS, Builder, builders_in
from ptlint.conversations.thinking.chat import CHAT_TURN_LINE, ChatReader, chat_readers_in, chat_turns_in
from ptlint.conversations.thinking.keeping import aliases
from ptlint.conversations.thinking.parsers import PARSER_LINE, PARSER_WORDS, Parser, parsers_in
from ptlint.conversations.thinking.streams import (
    READER_LINE,
    READER_WORDS,
    StreamReader,
    read_stream_reader,
    stores_thinking_start,
)
from ptlint.facts.outline import Function
from ptlint.facts.records import Body, Call, Fact, Field, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.knowledge.senders import OTHER_VENDOR_CALLS

__all__ = ["ChatReader", "Parser", "Reader", "Replies", "StreamReader"]

Answered = Sequence[Request | None]  # None where it is not known which request a reader answers
Reader = TypeVar("Reader", Parser, StreamReader, ChatReader)

_MORE_THAN_TEXT = r"(?i)json|tool|thinking|reasoning|signature|content_block\W|delta\W{0,2}[,)]"
_MOST_DELTAS_TRACED = 2
_MOST_STEPS_TO_REQUEST = 50


class Replies:
    def __init__(self, graph: Graph, requests: list[Request]) -> None:
        self.graph, self.project, self.requests = graph, graph.project, requests
        self._by_call: dict[object, Request] = {request.call: request for request in requests}
        self._native = [request for request in requests if not speaks_chat(request)]
        self._chat = [request for request in requests if speaks_chat(request)]

    def is_request(self, value: Fact) -> bool:
        return value in self._by_call

    @cached_property
    def all_parsers(self) -> list[Parser]:
        bodies = dict.fromkeys([*self._bodies(PARSER_LINE, PARSER_WORDS), *self._receivers(self._native)])
        return list(dict.fromkeys(each for body in bodies for each in parsers_in(self.graph, body)))

    def _receivers(self, requests: list[Request]) -> list[Body]:
        """The functions that are given a reply, however they spell its types."""
        holders = (each for request in requests for each in aliases(self.graph, request.call))
        return [self.project.body(each) for each in dict.fromkeys(holder.place.function for holder in holders)]

    @cached_property
    def parsers(self) -> dict[Request | None, list[Parser]]:
        return _by_request(
            (each, self._answered(each.content) or (self._near(each.function) if each.is_surely_reply else []))
            for each in self.all_parsers
            if not each.is_of_history
        )

    @cached_property
    def stream_readers(self) -> dict[Request | None, list[StreamReader]]:
        bodies = dict.fromkeys([*self._bodies(READER_LINE, READER_WORDS), *self._receivers(self._native)])
        return _by_request(filter(None, map(self._stream_reader, bodies)))

    def _stream_reader(self, body: Body) -> tuple[StreamReader, Answered] | None:
        parts = body.mentions.get("delta") or body.mentions.get("content_block", [])
        deltas = [each for each in parts if isinstance(each, Field)]
        if not deltas or not (function := deltas[0].place.function).has("", _MORE_THAN_TEXT):
            return None
        traced = [each for delta in deltas[:_MOST_DELTAS_TRACED] for each in self._answered(delta)]
        requests: Answered = [each for each in traced if not speaks_chat(each)]
        if not traced and body.mentions.keys() & {"partial_json", "content_block", "toolUse"}:
            requests = self._near(function)
        reader = read_stream_reader(self.graph, deltas[0]) if requests else None
        return (reader, requests) if reader else None

    @cached_property
    def chat_readers(self) -> dict[Request | None, list[ChatReader]]:
        bodies = self._bodies(r"\bchoices\b[\"']?[\[\]),: \n]|\bchoice[.\[,]", ("choices",)) if self._chat else ()
        found = [each for body in bodies for each in chat_readers_in(self.graph, body)]
        return _by_request((each, self._answered_in_chat(each)) for each in found)

    def _answered_in_chat(self, reader: ChatReader) -> list[Request]:
        """Where the trail is lost, a method reads the replies to its own class's requests."""
        owner = reader.function.owner
        own = [each for each in self._chat if owner and each.call.place.function.owner is owner]
        if own and any(map(reader.function.has, OTHER_VENDOR_CALLS)):
            own = []
        return list(filter(speaks_chat, self._answered(reader.message) or own))

    @cached_property
    def builders(self) -> list[Builder]:
        bodies = self.project.bodies_matching(BUILDER_LINE, self._real_sources(*BUILDER_WORDS))
        return list({each.content: each for body in bodies for each in builders_in(self.graph, body)}.values())

    @cached_property
    def chat_turns(self) -> list[Value]:
        functions = self.project.functions_at(self.project.matches(CHAT_TURN_LINE, self._real_sources("tool_calls")))
        bodies = self.project.bodies(*(each for each in functions if each.has("tool_calls")))
        return [each for body in bodies for each in chat_turns_in(self.graph, body)]

    def are_rebuilt(self, request: Request) -> bool:
        """Whether the project makes turns with tool calls anywhere, in the request's format."""
        return bool(self.chat_turns if speaks_chat(request) else self.builders)

    def _real_sources(self, *words: str) -> list[SourceFile]:
        return [each for each in self.project.holding_any(words) if not makes_replies_up(each)]

    def opens_thinking(self, reader: StreamReader) -> bool:
        return stores_thinking_start(self.graph, reader.function)

    def _bodies(self, pattern: str, words: tuple[str, ...]) -> Iterator[Body]:
        return self.project.bodies_matching(pattern, self.project.holding_any(words))

    def _answered(self, value: Value) -> list[Request]:
        """The requests whose reply a value is a part of, or else those in the functions where its trail ends."""
        flows = self.graph.trace(value, (), None, _MOST_STEPS_TO_REQUEST)
        if requests := [self._by_call[flow.value] for flow in flows if flow.value in self._by_call]:
            return list(dict.fromkeys(requests))
        ends = [flow.value for flow in flows if not flow.sources and isinstance(flow.value, Call)]
        functions = {each.place.function for each in (value, *ends)}
        return [request for request in self.requests if request.call.place.function in functions]

    def _near(self, reader: Function) -> Answered:
        """For a reader of Claude's own format whose trail is lost, the requests in its module."""
        return [request for request in self._native if request.call.place.function.module is reader.module] or [None]

    def around(self, reader: Function) -> list[Function]:
        """The reader and its callers."""
        return [reader, *(site.call.place.function for site in self.graph.calls.callers(reader))]


def _by_request(readers: Iterable[tuple[Reader, Answered]]) -> dict[Request | None, list[Reader]]:
    found: dict[Request | None, list[Reader]] = {}
    for reader, requests in readers:
        for request in dict.fromkeys(requests):
            found.setdefault(request, []).append(reader)
    return found
