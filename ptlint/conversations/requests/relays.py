"""A proxy that decodes its caller's request and encodes it again, for a transport that serves any address."""

import re

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.records import Call, Choice, Copy, Copying, Fact, Field, Global, Items, Mapping, Param, Value, Write
from ptlint.files.source import SourceFile
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.sources import Source

_NAMES_ENDPOINT = r"v1/messages|api\.anthropic\.com"
_CALLERS_REQUEST = frozenset({"req", "request", "rfile"})
_SENDING = re.compile("forward|post|relay|request|send|set_|stream|upstream")
_MOST_PARTS = 20


def relayed_bodies(graph: Graph, source: SourceFile) -> list[Request]:
    """Each body that is encoded again to be sent on, in a file that names Claude's address."""
    if not source.has("dumps(") or not source.has("", _NAMES_ENDPOINT):
        return []
    return [
        Request(call, Client.HTTP, [Source(call.meaning.base)])
        for body in graph.project.bodies_matching(r"dumps\(", [source])
        for call in body.calls
        if isinstance(call.meaning, Copy) and call.meaning.kind is Copying.ENCODED
        if _goes_out(call) and _is_callers_body(graph, call.meaning.base)
    ]


def _goes_out(text: Call) -> bool:
    """False for what is only logged, hashed or measured."""
    encoded = [call for use in text.uses if isinstance(use, Field) and use.key == "encode" for call in use.uses]
    uses = [use for each in encoded or [text] if isinstance(each, Value) for use in each.uses]
    return any(isinstance(use, Choice | Items | Mapping | Write) or _is_sending(use) for use in uses)


def _is_sending(use: Fact) -> bool:
    return isinstance(use, Call) and bool(_SENDING.search(use.spelled))


def _is_callers_body(graph: Graph, body: Value) -> bool:
    """What is written into the body on the way does not matter here, and is costly to look for."""

    def step(flow: Flow[None]) -> list[tuple[Source, None]]:
        return [] if flow.path else [(each, None) for each in graph.sources.direct(flow.value, (), flow.frame)]

    flows = graph.walk([(Source(body), None)], step, NEARBY_STEPS)
    decoded = [flow.value.base for flow in flows if isinstance(flow.value, Copy)]
    return any(_is_callers(each) for each in computed_from(decoded, _MOST_PARTS))


def _is_callers(value: Value) -> bool:
    """For `request.json()`, and for what is loaded from `request.body()`, `flow.request.content` or `self.rfile`."""
    if isinstance(value, Field):
        return value.key in _CALLERS_REQUEST
    return isinstance(value, Param | Global) and value.name in _CALLERS_REQUEST
