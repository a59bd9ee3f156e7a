"""A proxy that decodes its caller's request and encodes it again, for a transport that serves any address."""

from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.records import Call, Copy, Copying, Field, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.sources import Source

_NAMES_ENDPOINT = r"v1/messages[\"']"
_PAYLOADS = frozenset({"body", "content", "data", "text"})


def relayed_bodies(graph: Graph, source: SourceFile) -> list[Request]:
    """Each body that is encoded again, in a function that serves Claude's path or tests for it."""
    project = graph.project
    lines = project.matches(_NAMES_ENDPOINT, [source])
    functions = project.functions_at([*lines, *((source, line + 1) for _, line in lines)])  # below a route
    bodies = project.bodies(*(each for each in functions if not each.runs_at_import and each.has("dumps(")))
    return [
        Request(call, Client.HTTP, [Source(call.meaning.base)])
        for body in bodies
        for call in body.calls
        if isinstance(call.meaning, Copy) and call.meaning.kind is Copying.ENCODED
        if _is_callers_body(graph, call.meaning.base)
    ]


def _is_callers_body(graph: Graph, body: Value) -> bool:
    flows = (flow for flow in graph.trace(body, ("messages",)) if flow.path == ("messages",))
    return any(isinstance(flow.value, Copy) and _decodes_request(flow.value) for flow in flows)


def _decodes_request(copy: Copy) -> bool:
    """For `request.json()`, and for what is loaded from `request.body()` or `flow.request.content`."""
    read = copy.base.function if isinstance(copy.base, Call) else copy.base
    if copy.kind is Copying.DECODED and isinstance(read, Field) and read.key in _PAYLOADS:
        read = read.base
    return ((read.key if isinstance(read, Field) else read.name) or "") in ("request", "req")
