"""Every request in a project, by whichever client it is sent."""

from ptlint.conversations.requests.assumed import assumed_requests, snippet_files
from ptlint.conversations.requests.clients import RequestFinder
from ptlint.conversations.requests.frameworks import FrameworkRequests, framework_files
from ptlint.conversations.requests.request import Request
from ptlint.files.declarations import Declarations
from ptlint.flow.graph import Graph


def find_requests(graph: Graph, declarations: Declarations) -> list[Request]:
    project, finder = graph.project, RequestFinder(graph, declarations)
    everything = project.scope
    candidates, frameworks = finder.candidates(), framework_files(project)
    if candidates or frameworks:
        project.narrow_scope([*candidates, *frameworks])
        if requests := [*finder.find(candidates), *FrameworkRequests(graph, finder).find(frameworks)]:
            return requests
        if frameworks or finder.saw_other_vendor:
            return []
    snippets = snippet_files(everything)
    if snippets and not candidates:
        project.narrow_scope(snippets)
    return list(assumed_requests(graph, snippets))
