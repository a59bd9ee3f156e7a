"""Adds a beta value or a body parameter to a request, in the form that its call accepts."""

import ast

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.records import Call, Const, Items, Mapping, Value
from ptlint.fixes.editing.brackets import add_entries, add_items
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import entry
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.sites.trails import may_be_given

_HEADER = "anthropic-beta"


def add_settings(
    conversation: Conversation, patch: Patch, request: Request, betas: list[str], body: dict[str, str] | None = None
) -> None:
    """`body` maps the name of a beta parameter to its source text."""
    code = patch.code(request.call)
    body = {name: code.quoted(text) for name, text in (body or {}).items()}
    require(not any(is_given(conversation, request, name) for name in body), "a parameter that is not set yet")
    if request.client is Client.HTTP:
        _add_to_http(conversation, patch, request, betas, body)
        return
    require(request.client is Client.SDK and request.method != "batches", "the SDK")
    call = expect(expect(request.call, Call).syntax, ast.Call)
    keywords = _sdk_betas(conversation, patch, request, betas)
    if body and not _is_beta_call(conversation, request):
        require(not is_given(conversation, request, "extra_body"), "no `extra_body` yet")
        body = {"extra_body": "{" + ", ".join(code.quoted(f'"{name}": ') + text for name, text in body.items()) + "}"}
    if keywords or body:
        add_entries(patch, code, call, body | keywords)


def is_given(conversation: Conversation, request: Request, name: str) -> bool:
    """True unless the request is known to lack the parameter."""
    return any(may_be_given(conversation.graph, source) for source in request.part(name))


def _is_beta_call(conversation: Conversation, request: Request) -> bool:
    names = conversation.graph.targets.externals(expect(request.call, Call).function)
    spelled = ast.unparse(expect(request.call.syntax, ast.Call).func)
    return "beta.messages." in spelled or (bool(names) and all(".beta." in name for name in names))


def _sdk_betas(conversation: Conversation, patch: Patch, request: Request, betas: list[str]) -> dict[str, str]:
    """Extends the betas that the call has, or returns the keyword that it needs."""
    code, graph = patch.code(request.call), conversation.graph
    if is_given(conversation, request, "betas"):
        _extend(conversation, patch, only(request.sets(graph, "betas"), "list of betas").value, betas)
        return {}
    if is_given(conversation, request, "extra_headers"):
        _add_header(conversation, patch, only(request.sets(graph, "extra_headers"), "dict of headers").value, betas)
        return {}
    require(not _sets_default_betas(conversation), "no beta header on the client, which this one would replace")
    if _is_beta_call(conversation, request):
        return {"betas": code.quoted("[" + ", ".join(f'"{beta}"' for beta in betas) + "]")}
    return {"extra_headers": code.quoted(f'{{"{_HEADER}": "{",".join(betas)}"}}')}


def _sets_default_betas(conversation: Conversation) -> bool:
    project = conversation.graph.project
    return bool(project.holding("default_headers")) and bool(project.having(_HEADER))


def _extend(conversation: Conversation, patch: Patch, listed: object, betas: list[str]) -> None:
    items = expect(listed, Items)
    code, node = patch.code(items), expect(items.syntax, ast.List)
    if missing := [beta for beta in betas if beta not in conversation.graph.strings(items)]:
        add_items(patch, code, node, *(code.quoted(f'"{beta}"') for beta in missing))


def _add_header(conversation: Conversation, patch: Patch, headers: object, betas: list[str]) -> None:
    mapping = expect(headers, Mapping)
    code, node = patch.code(mapping), expect(mapping.syntax, ast.Dict)
    given = conversation.graph.origins(mapping, (_HEADER,))
    if not given:
        require(conversation.graph.is_fully_known(mapping, (_HEADER,)), "headers that are all in sight")
        add_entries(patch, code, node, {_HEADER: code.quoted(f'"{",".join(betas)}"')})
        return
    current = expect(only(given, "beta header").value, Const)
    listed = [beta.strip() for beta in expect(current.value, str).split(",")]
    if missing := [beta for beta in betas if beta not in listed]:
        code = patch.code(current)
        patch.replace(code, current.syntax, code.quoted(f'"{",".join([*listed, *missing])}"'))


def _add_to_http(
    conversation: Conversation, patch: Patch, request: Request, betas: list[str], body: dict[str, str]
) -> None:
    graph = conversation.graph
    _add_header(conversation, patch, only(request.sets(graph, "headers"), "dict of headers").value, betas)
    if body:
        flows = (flow for source in request.part("messages") for flow in graph.trace(*source[:3]))
        holders = {
            flow.value for flow in flows if isinstance(flow.value, Mapping) and entry(flow.value.syntax, "messages")
        }
        holder: Value = only(holders, "body")
        add_entries(patch, patch.code(holder), expect(holder.syntax, ast.expr), body)
