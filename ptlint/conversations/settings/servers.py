"""A project that serves the Messages API itself, and translates between its callers and Claude.

The way from its route to its request crosses a neutral format, so each translation is judged by its own shape.
"""

import re
from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import entries_of, spreads_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Body, Call, Const, Copy, Fact, Field, Mapping, Param, Position, Value
from ptlint.flow.graph import Graph
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.targets import is_receiver

FORWARDED = "The caller's request is forwarded without "
NO_BETAS = FORWARDED + "the `anthropic-beta` header"
NO_OTHER_PARAMETERS = FORWARDED + "the parameters that it does not list"
NO_TRANSFORMATIONS = "The reply goes back to the caller without `input_transformations`"

_PATH = r"[\"'](?:[\w/{}]*/v1|[\w/]*)/messages[\"']"  # not `/chats/{id}/messages`
_ROUTE = rf"(?:@[\w.]+\.(?:post|route|api_route)|\.add_(?:post|api_route)|\bweb\.post|\bRoute)\(\s*{_PATH}"
_READS_BETAS = (
    r"(?i)(?:headers\.\w+\(|headers\[|alias=| in .*|== )[\"']anthropic-beta[\"'](?!\] *=)|anthropic_beta: "
    r"|[\"']anthropic-beta[\"']\s*[,)}]|startswith\(.*[\"']anthropic-[\"']"
)
_FORWARDS_HEADERS = (
    r"(?:req|request|self)\.headers\.(?:items|raw)"
    r"|(?:dict\(|\*\*|for .* in )(?!r\.|\w*(?:res|reply|upstream))\w+\.headers(?:\.items|\.raw|\.copy|[^.\[\w])"
)
_ALLOWS_EXTRA = r"allow|forbid"  # a refusal loses nothing in silence
_READS_PROMPT = r"[\"'.]system\b"
_OWN_KEYS = frozenset({"messages", "system", "max_tokens"})  # of which the chat format has no `system`

Omissions = Iterator[tuple[Fact, str]]


@remembered_in_graph
def serves_messages(graph: Graph) -> bool:
    return any(each.has("v1") and not _is_stand_in(each.path) for each in graph.project.having("/messages", _ROUTE))


@remembered_in_graph
def translation_losses(graph: Graph) -> list[tuple[Fact, str]]:
    if not serves_messages(graph):
        return []
    return [*_closed_schemas(graph), *_relisted_requests(graph), *_rebuilt_replies(graph), *_own_headers(graph)]


def _bodies(graph: Graph, word: str, pattern: str, *needed: str) -> Iterator[Body]:
    project = graph.project
    sources = [each for each in project.having(word) if all(map(each.has, needed)) and not _is_stand_in(each.path)]
    functions = project.functions_at(project.matches(pattern, sources))
    return project.bodies(*(each for each in functions if all(map(each.has, needed))))


def _is_stand_in(path: str) -> bool:
    return bool(re.search(r"(?<![a-z])(mock|fake|stub|test)\w*(\W\w+)?\.py$", path))


def _closed_schemas(graph: Graph) -> Omissions:
    """A route's model of the request, which drops the fields that it does not declare."""
    project = graph.project
    modules = filter(None, map(project.module, project.having("max_tokens", r"(?m)^    system: ")))
    for cls in (cls for module in modules for cls in module.classes if cls.fields.keys() >= _OWN_KEYS):
        is_open = any(each.statements.has("extra", _ALLOWS_EXTRA) for each in graph.names.ancestors(cls))
        routes = (each.place.function for each in graph.calls.referrers.parameters_for(cls))
        if not is_open and any("/messages" in text for route in routes for text in route.decorator_texts):
            defaults = project.body(cls.statements).bindings.get("system", [])
            yield from ((each, NO_OTHER_PARAMETERS) for each in defaults if "count" not in cls.name.lower())


def _relisted_requests(graph: Graph) -> Omissions:
    if graph.project.having("block_binding"):
        return
    for body in _bodies(graph, "max_tokens", _READS_PROMPT, "messages", "max_tokens"):
        for given in filter(_is_taken_apart, body.parameters.values()):
            made = (each for each in _results(body) if _has_messages(graph, each) and not spreads_of(each))
            yield from ((each, NO_OTHER_PARAMETERS) for each in made if given in computed_from([each]))


def _has_messages(graph: Graph, request: Value) -> bool:
    return "messages" in (*entries_of(graph, request), *(write.constant_key for write in request.writes()))


def _is_taken_apart(request: Param) -> bool:
    """Whether a Messages request is read key by key, and never copied or walked whole."""
    keys = {use.key for use in request.uses if isinstance(use, Field)}
    is_copied = any(isinstance(use, Copy | Position) or _is_kept_whole(use) for use in request.uses)
    return keys >= _OWN_KEYS and not is_copied and keys.isdisjoint(("items", "model_extra")) and request.name != "self"


def _is_kept_whole(use: Fact) -> bool:
    """Whether it goes into a dict or a record, as opposed to a function that is given it by keyword."""
    return isinstance(use, Mapping) and not any(
        isinstance(call, Call) and call.keywords is use and call.spelled.islower() and not use.spreads
        for call in use.uses
    )


def _results(body: Body) -> list[Value]:
    return [each for each in (body.result.operands() if body.result else ()) if isinstance(each, Mapping | Call)]


def _rebuilt_replies(graph: Graph) -> Omissions:
    if graph.project.having("input_transformations"):
        return
    for body in _bodies(graph, "stop_reason", r"[\"']type[\"']: *[\"']message[\"']", "stop_reason"):
        yield from ((each, NO_TRANSFORMATIONS) for each in _results(body) if _is_rebuilt_reply(each))


def _is_rebuilt_reply(reply: Value) -> bool:
    if not isinstance(reply, Mapping) or reply.spreads or not reply.entries.keys() >= {"content", "stop_reason"}:
        return False
    is_made_up = isinstance(reply.entries["stop_reason"], Const)
    return not is_made_up and not reply.place.function.has("finish_reason")  # the chat format has nothing to lose


def _own_headers(graph: Graph) -> Omissions:
    """Headers for Claude, in a project that never looks at its callers' beta values."""
    if graph.project.having("nthropic", _READS_BETAS):
        return
    for body in _bodies(graph, "anthropic-version", "anthropic-version"):
        for headers in dict.fromkeys([*_results(body), *body.bound_values(), *(each.value for each in body.writes)]):
            if not isinstance(headers, Mapping) or "anthropic-version" not in headers.entries:
                continue
            is_fixed = all(isinstance(each, Field) and is_receiver(each.base) for each in headers.spreads)
            if is_fixed and not _is_beside_callers_headers(graph, headers.place.function):
                yield headers, NO_BETAS


def _is_beside_callers_headers(graph: Graph, builder: Function) -> bool:
    users = (builder, *(site.call.place.function for site in graph.calls.callers(builder)))
    if builder.runs_at_import:
        return builder.module.source.has("headers", _FORWARDS_HEADERS)
    return any(each.has("headers", _FORWARDS_HEADERS) for each in users)
