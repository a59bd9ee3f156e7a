"""Requests in OpenAI's format that reach Claude through a gateway, such as OpenRouter.

Anthropic's own compatible endpoint is left out, since it returns no thinking that could be replayed.
"""

from ptlint.conversations.requests.frameworks import read_calls
from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.raw_http import addressing_of, payload_of
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Field
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import CHAT_METHODS, GATEWAY_MODEL, HTTP_METHODS

_CALL = rf"completions\s*\.\s*(?:{'|'.join(CHAT_METHODS)})\b|\b(?:{'|'.join(sorted(HTTP_METHODS))})\("


def gateway_files(project: Project) -> list[SourceFile]:
    """Those that name a Claude model the way that gateways spell it."""
    adapters = project.having("anthropic/claude", r"class OpenRouter")
    return list(dict.fromkeys([*project.having("anthropic/claude", GATEWAY_MODEL), *adapters]))


def gateway_requests(graph: Graph, models: Models, naming: list[SourceFile], has_other_way: bool) -> list[Request]:
    """Where a project has another way to Claude, its OpenAI adapter is taken to serve only the other vendors."""
    if not naming:
        return []
    files = graph.project.having("completions", r"chat[./]completions")
    files = [each for each in files if each in naming or not has_other_way]
    requests = read_calls(graph, _CALL, files, lambda call: _request(graph, call))
    sure = [each for each in requests if not has_other_way or _is_gateways_adapter(each.call.place.function)]
    return [
        each
        for each in requests
        if (models.can_be_claude if each in sure else models.is_pinned_to_claude)(each.part("model"))
    ]


def _is_gateways_adapter(sender: Function) -> bool:
    return "openrouter" in (sender.owner.name if sender.owner else sender.name).lower()


def _request(graph: Graph, call: Call) -> Request | None:
    match call.function:
        case Field(base=Field(base=Field(key="chat"), key="completions"), key=method) if method in CHAT_METHODS:
            return Request(call, Client.GATEWAY, [Source(call.keywords)], {"system": []})
    body = payload_of(call) if call.spelled in HTTP_METHODS else None
    if body and any("chat/completions" in word for each in addressing_of(call, body) for word in graph.strings(each)):
        return Request(call, Client.GATEWAY, [Source(body)], {"system": []})
    return None
