"""The lists that a list gets its items from as a whole."""

import re
from collections.abc import Iterator
from typing import Any

from ptlint.conversations.history.couriers import past_couriers
from ptlint.conversations.history.lists import Shape, grows, pieces_of
from ptlint.facts.records import (
    Call,
    Copy,
    Fact,
    Items,
    Operation,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, Path
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import HISTORY_FILTERS, HISTORY_WINDOWS

_MAKES_SOMETHING_ELSE = re.compile(
    r"summar|compact|search|retriev|query|recall|count|embed|invoke|create|complet|generate|chat|send|stream|run|ask"
)


def list_sources(graph: Graph, flow: Flow[Any]) -> Iterator[Source]:
    """Every list whose items end up in this one, changed or not."""
    yield from whole_list_sources(graph, flow.value, flow.path, flow.frame)
    if not flow.path and isinstance(flow.value, Items | Operation | Copy | Call):
        pieces = pieces_of(graph, flow.value, flow.frame)
        made_with = (piece for piece in pieces if not (isinstance(piece.fact, Write) and grows(graph, piece.fact)))
        yield from (piece.source for piece in made_with if piece.shape is not Shape.ITEM)


def whole_list_sources(graph: Graph, value: Value | Slot, path: Path, frame: Frame | None) -> Iterator[Source]:
    """The lists that this one is, or is a slice of."""
    sources = graph.sources.of(value, path, frame) if path else graph.sources.direct(value, (), frame)
    yield from past_couriers(graph, value, frame, sources)
    if path:
        return
    if isinstance(value, Slice):
        yield Source(value.base, (), frame)
    elif (
        isinstance(value, Call)
        and value.spelled in HISTORY_WINDOWS | HISTORY_FILTERS
        and not graph.calls.callees(value)
    ):
        yield Source(value.arguments[0], (), frame) if value.arguments else Source(value.keywords, ("messages",), frame)
    elif isinstance(value, Call):
        yield from (Source(given, (), frame) for given in lists_given(graph, value, frame))


@remembered_in_graph
def lists_given(graph: Graph, call: Call, frame: Frame | None) -> list[Value]:
    """The list that a call which cannot be entered is taken to convert."""
    given = call.arguments[0] if call.arguments else call.keywords.entries.get("messages")
    if given is None or call.meaning or call.spelled[:1].isupper() or _MAKES_SOMETHING_ELSE.search(call.spelled):
        return []
    if graph.calls.callees(call) or graph.calls.constructed(call):
        return []
    whole = given.base if isinstance(given, Slice) else given
    origins = [flow.fact for flow in graph.trace(whole, (), frame, NEARBY_STEPS) if not flow.path]
    return [given] if any(map(_is_plainly_list, origins)) else []


def _is_plainly_list(fact: Fact | None) -> bool:
    if isinstance(fact, Items):
        return fact.kind is list
    return isinstance(fact, Value) and bool(fact.annotation and {"list", "List", "Sequence"} & {*fact.annotation.names})
