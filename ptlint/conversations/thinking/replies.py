"""The code that reads a reply or its stream, tied to the request that it answers.

A reply is often taken apart into a neutral format and put together again far away, by way of storage or a
string. What the reader leaves out is lost whatever happens afterwards.
"""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.requests.request import Request
from ptlint.conversations.thinking.parsers import PARSER_LINE, PARSER_WORDS, Parser, parsers_in
from ptlint.conversations.thinking.streams import (
    READER_LINE,
    READER_WORDS,
    StreamReader,
    read_stream_reader,
    stores_thinking_start,
)
from ptlint.facts.records import Body, Call, Fact, Field, Value
from ptlint.flow.graph import Graph

__all__ = ["Parser", "Replies", "StreamReader"]

_MOST_DELTAS_TRACED = 3


class Replies:
    def __init__(self, graph: Graph, requests: list[Request]) -> None:
        self.graph, self.project, self.requests = graph, graph.project, requests
        self._by_call: dict[object, Request] = {request.call: request for request in requests}

    def is_request(self, value: Fact) -> bool:
        return value in self._by_call

    @cached_property
    def parsers(self) -> dict[Request, list[Parser]]:
        found: dict[Request, list[Parser]] = {}
        for body in self._bodies(PARSER_LINE, PARSER_WORDS):
            for parser in parsers_in(self.graph, body):
                for request in self._answered(parser.content):
                    found.setdefault(request, []).append(parser)
        return found

    @cached_property
    def stream_readers(self) -> dict[Request, list[StreamReader]]:
        found: dict[Request, list[StreamReader]] = {}
        for body in self._bodies(READER_LINE, READER_WORDS):
            deltas = [each for each in body.mentions.get("delta", []) if isinstance(each, Field)]
            if requests := [each for delta in deltas[:_MOST_DELTAS_TRACED] for each in self._answered(delta)]:
                reader = read_stream_reader(self.graph, deltas[0])
                for request in dict.fromkeys(requests):
                    found.setdefault(request, []).append(reader)
        return found

    def opens_thinking(self, reader: StreamReader) -> bool:
        return stores_thinking_start(self.graph, reader.function)

    def _bodies(self, pattern: str, words: tuple[str, ...]) -> Iterator[Body]:
        return self.project.bodies_matching(pattern, self.project.holding_any(words))

    def _answered(self, value: Value) -> list[Request]:
        """The requests whose reply a value is a part of, or else those in the functions where its trail ends."""
        flows = self.graph.trace(value)
        if requests := [self._by_call[flow.value] for flow in flows if flow.value in self._by_call]:
            return list(dict.fromkeys(requests))
        ends = [flow.value for flow in flows if not flow.sources and isinstance(flow.value, Call)]
        functions = {each.place.function for each in (value, *ends)}
        return [request for request in self.requests if request.call.place.function in functions]
