"""All of a project's requests, or stand-ins for them if it has none to any vendor."""

from ptlint.conversations.requests.assumed import assumed_requests, snippet_files
from ptlint.conversations.requests.chat_gateways import gateway_files, gateway_requests
from ptlint.conversations.requests.clients import DirectRequests
from ptlint.conversations.requests.langchain import LangChain, langchain_files
from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.pydantic_agents import agent_files, agent_requests
from ptlint.conversations.requests.request import Request
from ptlint.conversations.requests.signs import candidate_lines, distant_transports
from ptlint.conversations.requests.vendors import other_vendors_files
from ptlint.facts.records import Value
from ptlint.files.declarations import Declarations
from ptlint.flow.graph import Graph

_MAKES_MODEL = r"\bChat[A-Z]\w+\(|init_chat_model|[ _]agent\(|\bAgent[\[(]"


def find_requests(graph: Graph, declarations: Declarations) -> list[Request]:
    project, models = graph.project, Models(graph)
    candidates = candidate_lines(project, declarations.senders)
    with_langchain, with_agents, with_gateway = langchain_files(project), agent_files(project), gateway_files(project)
    if seeds := [*candidates, *with_langchain, *with_agents, *with_gateway]:
        project.narrow_scope(seeds)
        if candidates:
            project.leave_out(other_vendors_files(project, seeds))
        direct = DirectRequests(graph, models, declarations.senders)
        requests = direct.find(candidates) or direct.find(distant_transports(project, candidates))
        requests += LangChain(graph, models, with_langchain).requests()
        requests += agent_requests(graph, models, with_agents)
        requests += gateway_requests(graph, models, with_gateway, has_other_way=bool(requests))
        if requests:
            return _once_each(requests)
        if models.saw_other_vendor or any(each.has("", _MAKES_MODEL) for each in (*with_langchain, *with_agents)):
            return []
    snippets = snippet_files(project)
    if snippets and not seeds:
        project.narrow_scope(snippets)
    return assumed_requests(graph, snippets)


def _once_each(requests: list[Request]) -> list[Request]:
    by_call: dict[Value, Request] = {}
    for request in requests:
        by_call.setdefault(request.call, request)
    return list(by_call.values())
