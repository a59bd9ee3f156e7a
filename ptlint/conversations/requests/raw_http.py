"""Requests that the project sends over HTTP itself, known by their address, headers and shape."""

import re
from collections.abc import Iterator

from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Const, Mapping, Operation, Text, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import CLAUDE_ENDPOINT, HTTP_BODY_KEYWORDS, OTHER_ENDPOINT

_MOST_FUNCTIONS_IN_CLIENT = 40  # a larger module serves many endpoints, so the function itself must name this one
_TAKES_VERB_FIRST = frozenset({"request", "stream", "build_request"})
_NAMES_ENDPOINT = re.compile("messages|nthropic")
_PATH = re.compile(r"(?<!/)/[a-z_]+$")
_CLAUDES_PATH = re.compile("messages|invoke|nthropic|claude")


def may_post_messages(function: Function) -> bool:
    if _NAMES_ENDPOINT.search(function.text):
        return True
    return len(function.module.source.findall("def ", r"def \w")) <= _MOST_FUNCTIONS_IN_CLIENT


def http_request(graph: Graph, call: Call) -> Request | None:
    keywords = call.keywords.entries
    after_url = call.arguments[2:] if call.spelled in _TAKES_VERB_FIRST else call.arguments[1:]
    bodies = [keywords[name] for name in HTTP_BODY_KEYWORDS if name in keywords] or after_url
    if not bodies or not _goes_to_claude(graph, call, bodies[0]):
        return None
    headers = [keywords["headers"]] if "headers" in keywords else after_url[1:2]
    request = Request(call, Client.HTTP, [Source(bodies[0])], {"headers": [Source(each) for each in headers]})
    return request if request.may_have_messages(graph) else None


def _goes_to_claude(graph: Graph, call: Call, body: Value) -> bool:
    function, keywords = call.place.function, call.keywords.entries
    addressing = [*call.arguments, *(keywords[name] for name in ("url", "headers", "path") if name in keywords)]
    if any(map(_is_other_path, addressing)):
        return False
    words = [word for each in addressing if each is not body for word in graph.strings(each)]
    names_endpoint = any("/messages" in word and "batches" not in word for word in words)
    if not names_endpoint and any(map(OTHER_ENDPOINT.search, words)):
        return False
    if names_endpoint and any("v1/messages" in word for word in words):
        return True
    around = function.owner.statements if function.owner else function
    if any(map(CLAUDE_ENDPOINT.search, words)) or around.has("", CLAUDE_ENDPOINT.pattern):
        return _has_key(graph, body, "messages")
    return names_endpoint and _has_key(graph, body, "messages") and _has_key(graph, body, "max_tokens")


def _is_other_path(address: Value) -> bool:
    """Whether an address ends, on the spot, in a path that cannot be Claude's."""
    match address:
        case Text(parts=[*_, last]) | Operation(operator="+", parts=[*_, last]):
            return _is_other_path(last)
        case Const(value=str(text)):
            return bool(_PATH.search(text)) and not _CLAUDES_PATH.search(text)
    return False


def _has_key(graph: Graph, body: Value, key: str) -> bool:
    return any(not flow.path for flow in graph.trace(body, (key,), None, NEARBY_STEPS))


def bodies_sent_elsewhere(graph: Graph, source: SourceFile) -> Iterator[Request]:
    """In a file that names Claude's endpoint and sends nothing, each dict with the shape of a request."""
    project = graph.project
    if not source.has("messages") or not source.has("", CLAUDE_ENDPOINT.pattern):
        return
    for function in project.functions_at(project.matches(r"[\"']messages[\"'] *:", [source])):
        if "max_tokens" in function.text and not OTHER_ENDPOINT.search(function.text):
            for value in project.body(function).bound_values():
                if isinstance(value, Mapping) and "messages" in value.entries:
                    yield Request(value, Client.HTTP, [Source(value)])
