"""Requests through LangChain's chat models."""

from ptlint.conversations.requests.frameworks import makers_of, model_of, read_method_calls
from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.records import Call
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import LANGCHAIN_METHODS, LANGCHAIN_MODELS


def langchain_files(project: Project) -> list[SourceFile]:
    return [source for source in project.having("langchain") if any(map(source.has, LANGCHAIN_MODELS))]


def langchain_requests(graph: Graph, models: Models) -> list[Request]:
    return read_method_calls(graph, LANGCHAIN_METHODS, lambda call: _request(graph, models, call))


def _request(graph: Graph, models: Models, call: Call) -> Request | None:
    if not call.arguments:
        return None
    makers = makers_of(graph, call)
    chat_models = [each for each in makers if each.spelled in LANGCHAIN_MODELS]
    is_typed = any("ChatAnthropic" in name for name in graph.targets.externals(call.function))
    if not is_typed and not any(_can_be_claude(models, each) for each in chat_models):
        return None
    tools = [Source(each.arguments[0]) for each in makers if each.spelled == "bind_tools" and each.arguments]
    bodies = [Source(each.keywords) for each in (call, *chat_models)]
    return Request(call, Client.LANGCHAIN, bodies, {"messages": [Source(call.arguments[0])], "tools": tools})


def _can_be_claude(models: Models, chat_model: Call) -> bool:
    return "Anthropic" in chat_model.spelled or models.can_be_claude(model_of(chat_model))
