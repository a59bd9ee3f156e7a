"""Requests that the project sends over HTTP itself, known by their address, headers and shape."""

import re
from collections.abc import Iterator

from ptlint.conversations.requests.relays import relayed_bodies
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Const, Mapping, Operation, Text, Value
from ptlint.files.source import SourceFile
from ptlint.flow.calls import Site
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.flow.keys import string_in
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import (
    CLAUDE_ADAPTER,
    CLAUDE_ENDPOINT,
    HTTP_BODY_KEYWORDS,
    OTHER_ENDPOINT,
    names_other_vendor,
)

_MOST_FUNCTIONS_IN_CLIENT = 40  # a larger module serves many endpoints, so the function itself must name this one
_TAKES_VERB_FIRST = frozenset({"request", "stream", "build_request"})
_PATH = re.compile(r"(?<!/)/[a-z_]+$")
_CLAUDES_PATH = re.compile("messages|invoke|nthropic|claude")
_MESSAGES_PATH = re.compile("/messages|^messages$")
_GIVES_ADDRESS = r"^(?![ \t]*[@#]).*v1/messages[\"']"
_TRANSPORT = re.compile(r"^(?!.*log)(?:.*_)?a?(?:post|send|request|stream|sse|call|fetch|http)(?:_|$)")
_NAMES_MESSAGES = r"[\"']messages[\"'] *:"


def may_post_messages(function: Function) -> bool:
    """Following an address or a body can parse much of a project, so the text around the call must fit first."""
    if function.has("", "messages|anthropic[-_]version"):
        return True
    is_client = len(function.module.source.findall("def ", r"def \w")) <= _MOST_FUNCTIONS_IN_CLIENT
    is_client |= bool(function.owner and CLAUDE_ADAPTER.search(function.owner.name))
    return is_client and not function.has("", OTHER_ENDPOINT.pattern)


def payload_of(call: Call) -> Value | None:
    keywords = call.keywords.entries
    return next(iter([keywords[name] for name in HTTP_BODY_KEYWORDS if name in keywords] or _after_url(call)), None)


def _after_url(call: Call) -> list[Value]:
    return call.arguments[2:] if call.spelled in _TAKES_VERB_FIRST else call.arguments[1:]


def addressing_of(call: Call, body: Value) -> list[Value]:
    named = [value for name, value in call.keywords.entries.items() if name in ("url", "headers", "path")]
    return [each for each in (*call.arguments, *named) if each is not body]


def http_request(graph: Graph, call: Call) -> Request | None:
    body = payload_of(call)
    if not body or not _goes_to_claude(graph, call, body):
        return None
    headers = [call.keywords.entries["headers"]] if "headers" in call.keywords.entries else _after_url(call)[1:2]
    request = Request(call, Client.HTTP, [Source(body)], {"headers": [Source(each) for each in headers]})
    return request if request.may_have_messages(graph) else None


def _goes_to_claude(graph: Graph, call: Call, body: Value) -> bool:
    function, addressing = call.place.function, addressing_of(call, body)
    if any(map(_is_other_path, addressing)):
        return False
    words = [word for each in addressing for word in graph.strings(each)]
    names_endpoint = any(_MESSAGES_PATH.search(word) and "batches" not in word for word in words)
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


def bodies_sent_elsewhere(graph: Graph, source: SourceFile, known: list[Request]) -> list[Request]:
    """For a file that is about Claude's endpoint: the requests for which it calls no HTTP library."""
    handed = [each for each in _handed_to_transport(graph, source) if not _leads_to(graph, each, known)]
    found = handed if handed or known else list(_shaped_like_requests(graph, source))
    return found + [each for each in relayed_bodies(graph, source) if not _leads_to(graph, each, known + found)]


def _leads_to(graph: Graph, handed: Request, known: list[Request]) -> bool:
    flows = (flow for each in known for body in each.bodies for flow in graph.trace(*body[:3]))
    return any(
        flow.value is handed.call or (isinstance(flow.via, Site) and flow.via.call is handed.call) for flow in flows
    )


def _handed_to_transport(graph: Graph, source: SourceFile) -> Iterator[Request]:
    """The calls of the project's own transport that are given a body, and Claude's address or headers."""
    pattern = f"{_GIVES_ADDRESS}|{_NAMES_MESSAGES}" if source.has("", CLAUDE_ENDPOINT.pattern) else _GIVES_ADDRESS
    for call in (call for body in graph.project.bodies_matching(pattern, [source]) for call in body.calls):
        given = call.given()
        if _TRANSPORT.search(call.spelled) and (body := _body_for_claude(graph, given)):
            yield Request(call, Client.HTTP, [Source(body)])


def _body_for_claude(graph: Graph, given: list[Value]) -> Value | None:
    """Headers alone tell less than an address, so with those the body must be written out on the spot."""
    if any(_is_claudes_address(graph, each) for each in given):
        bodies = [each for each in given if not isinstance(each, Const | Text)]
        return next((each for each in bodies if _has_key(graph, each, "messages")), None)
    body = next((each for each in given if isinstance(each, Mapping) and _is_whole_body(each)), None)
    if not body or any(map(_is_other_path, given)):
        return None
    headers = (each for each in given if each is not body and isinstance(each, Mapping | Call))
    return body if any("anthropic-version" in graph.strings(each) for each in headers) else None


def _is_claudes_address(graph: Graph, value: Value) -> bool:
    last = value.parts[-1] if isinstance(value, Text | Operation) and value.parts else value
    return str(last.value if isinstance(last, Const) else string_in(graph.targets, last)).endswith("v1/messages")


def _shaped_like_requests(graph: Graph, source: SourceFile) -> Iterator[Request]:
    project = graph.project
    if not source.has("max_tokens") or not source.has("", CLAUDE_ENDPOINT.pattern):
        return
    for function in project.functions_at(project.matches(_NAMES_MESSAGES, [source])):
        if function.has("max_tokens") and not _is_for_other_vendor(function):
            with project.isolated(function):
                yield from (Request(each, Client.HTTP, [Source(each)]) for each in _bodies_in(graph, function))


def _is_for_other_vendor(function: Function) -> bool:
    names = f"{function.owner.name if function.owner else ''} {function.name}"
    return names_other_vendor(names) or function.has("", OTHER_ENDPOINT.pattern)


def _bodies_in(graph: Graph, function: Function) -> list[Value]:
    body = graph.project.body(function)
    returned = body.result.operands() if body.result else ()
    given = [each for call in body.calls for each in call.given()]
    bound = [each for each in body.bound_values() if isinstance(each, Mapping) and "messages" in each.entries]
    literals = [each for each in (*returned, *given) if isinstance(each, Mapping) and _is_whole_body(each)]
    return list(dict.fromkeys([*bound, *literals]))


def _is_whole_body(entries: Mapping) -> bool:
    return entries.entries.keys() >= {"messages", "max_tokens"}
