"""All of a project's requests, or stand-ins for them if it has none to any vendor."""

from ptlint.conversations.requests.assumed import assumed_requests, snippet_files
from ptlint.conversations.requests.clients import DirectRequests
from ptlint.conversations.requests.langchain import LangChain, langchain_files
from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.pydantic_agents import agent_files, agent_requests
from ptlint.conversations.requests.request import Request
from ptlint.conversations.requests.signs import candidate_lines
from ptlint.files.declarations import Declarations
from ptlint.flow.graph import Graph


def find_requests(graph: Graph, declarations: Declarations) -> list[Request]:
    project, models = graph.project, Models(graph)
    candidates = candidate_lines(project, declarations.senders)
    with_langchain, with_agents = langchain_files(project), agent_files(project)
    if seeds := [*candidates, *with_langchain, *with_agents]:
        project.narrow_scope(seeds)
        requests = DirectRequests(graph, models, declarations.senders).find(candidates)
        requests += LangChain(graph, models, with_langchain).requests()
        requests += agent_requests(graph, models, with_agents)
        if requests or with_langchain or with_agents or models.saw_other_vendor:
            return list({request.call: request for request in requests[::-1]}.values())[::-1]
    snippets = snippet_files(project)
    if snippets and not seeds:
        project.narrow_scope(snippets)
    return assumed_requests(graph, snippets)
