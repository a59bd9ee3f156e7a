"""Requests through LangChain's chat models, and through the agents and graphs that are built on them."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.requests.frameworks import makers_of, model_of, read_calls, read_method_calls
from ptlint.conversations.requests.hooks import defined_hooks, functions_in, hook_requests
from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.requests.state_updates import state_edits
from ptlint.facts.records import Call, Mapping, Param, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project
from ptlint.flow.sources import Source
from ptlint.knowledge import frameworks
from ptlint.knowledge.senders import LANGCHAIN_METHODS, LANGCHAIN_MODELS

_IMPORTS_LIBRARY = rf"(?:from|import) (?:{'|'.join(frameworks.LANGCHAIN_PACKAGES)})"
_CHAT_MODEL_TYPES = ("BaseChatModel", "LanguageModelLike")


def langchain_files(project: Project) -> list[SourceFile]:
    found = (source for word in frameworks.LANGCHAIN_PACKAGES for source in project.having(word, _IMPORTS_LIBRARY))
    return list(dict.fromkeys(found))


class LangChain:
    def __init__(self, graph: Graph, models: Models, files: list[SourceFile]) -> None:
        self.graph, self.project, self.models, self.files = graph, graph.project, models, files

    def requests(self) -> list[Request]:
        if not self.files or not self._may_reach_claude():
            return []
        agents = read_calls(self.graph, "|".join(frameworks.LANGCHAIN_AGENTS), self.files, self._agent)
        ours = [each for each in agents if self._is_claudes_agent(each)]
        users = [*self.files, *self.project.having("invoke("), *self.project.having(".astream")]
        requests = read_method_calls(self.graph, LANGCHAIN_METHODS, users, lambda call: self._run(call, agents, ours))
        for agent in ours:
            with self.project.isolated(agent.place.function):
                requests += self._agents_own(agent)
        if ours or not agents:
            requests += defined_hooks(self.graph, self.files, frameworks.LANGCHAIN_HOOKS, frameworks.LANGCHAIN_PACKAGES)
            requests += state_edits(self.graph, self.files)
        return requests

    def _may_reach_claude(self) -> bool:
        words = (*LANGCHAIN_MODELS, "create_deep_agent")
        return any(source.has(word) for source in self.files for word in words) or self.models.project_names_model

    def _agent(self, call: Call) -> Call | None:
        names = self.graph.calls.externals(call) if call.spelled in frameworks.LANGCHAIN_AGENTS else []
        return call if any(name.startswith(frameworks.LANGCHAIN_PACKAGES) for name in names) else None

    def _is_claudes_agent(self, agent: Call) -> bool:
        model = model_of(agent)
        if not model:
            return agent.spelled == "create_deep_agent"  # whose default is Claude
        origins = [flow.value for source in model for flow in self.graph.origins(*source[:3])]
        chat_models = list(filter(_is_chat_model, (each for each in origins if isinstance(each, Call))))
        if chat_models and len(chat_models) == len(origins):
            return any(map(self._can_be_claude, chat_models))
        return self.models.can_be_claude(model)

    def _can_be_claude(self, chat_model: Call) -> bool:
        if chat_model.spelled == "ChatOpenAI":  # it drops a gateway's signed reasoning, unless the project keeps that
            return self.models.keeps_gateway_reasoning and self.models.can_be_claude(model_of(chat_model))
        is_for_claude = chat_model.spelled in LANGCHAIN_MODELS
        return is_for_claude and ("Anthropic" in chat_model.spelled or self.models.can_be_claude(model_of(chat_model)))

    def _run(self, call: Call, agents: list[Call], ours: list[Call]) -> Request | None:
        given = call.arguments[0] if call.arguments else call.keywords.entries.get("input")
        if not given:
            return None
        makers = makers_of(self.graph, call)
        if made := [each for each in makers if each in agents]:
            made = [each for each in made if each in ours and not self._has_checkpointer(each)]
            parts = {"messages": [Source(given, ("messages",))], **_prefix_of(made)}
            return Request(call, Client.LANGCHAIN, [], parts) if made else None
        if not self._is_claudes_model(call, makers):
            return None
        tools = [source for each in makers if each.spelled == "bind_tools" for source in _argument(each, "tools", 0)]
        bodies = [Source(each.keywords) for each in (call, *filter(_is_chat_model, makers))]
        return Request(call, Client.LANGCHAIN, bodies, {"messages": _messages_in(given), "system": [], "tools": tools})

    def _is_claudes_model(self, call: Call, makers: list[Call]) -> bool:
        types = " ".join(self.graph.targets.externals(call.function))
        if chat_models := list(filter(_is_chat_model, makers)):
            return any(map(self._can_be_claude, chat_models))
        if "ChatAnthropic" in types or any(map(self._is_derived_from_claudes, makers)):
            return True
        is_any_model = any(each.spelled == "bind_tools" for each in makers) or any(map(types.count, _CHAT_MODEL_TYPES))
        return is_any_model and self._makes_claude_model

    def _is_derived_from_claudes(self, maker: Call) -> bool:
        lineage = (each for cls in self.graph.calls.constructed(maker) for each in self.graph.names.ancestors(cls))
        return any("ChatAnthropic" in base for cls in lineage for base in cls.bases)

    @cached_property
    def _makes_claude_model(self) -> bool:
        """For a model that comes from a registry or a caller."""
        return any(source.has(name) for source in self.files for name in LANGCHAIN_MODELS) and (
            self.models.project_names_model
        )

    def _has_checkpointer(self, agent: Call) -> bool:
        flows = self.graph.trace(agent.keywords, ("checkpointer",))
        return any(isinstance(flow.value, Call | Param) and not flow.path for flow in flows)

    @cached_property
    def _saves_threads(self) -> bool:
        return bool(self.project.having("checkpoint", frameworks.LASTING_CHECKPOINTER))

    def _agents_own(self, agent: Call) -> Iterator[Request]:
        """The requests of an agent's tool loop, with the functions that it is given to shape them."""
        is_resumed = self._saves_threads and self._has_checkpointer(agent)
        yield Request(agent, Client.AGENT, [], _prefix_of([agent]), is_resumed=is_resumed)
        if agent.spelled == "create_react_agent":
            for keyword, hook in frameworks.LANGGRAPH_HOOK_KEYWORDS.items():
                yield from hook_requests(self.graph, functions_in(self.graph, agent.keywords, (keyword,)), hook)


def _is_chat_model(maker: Call) -> bool:
    return maker.spelled.startswith(("Chat", "AzureChat")) or maker.spelled in LANGCHAIN_MODELS


def _messages_in(given: Value) -> list[Source]:
    """A chain is given the variables of its template, among them those that a placeholder makes messages of."""
    if not isinstance(given, Mapping):
        return [Source(given)]
    return [Source(value) for key, value in given.entries.items() if key.endswith(("messages", "history"))]


def _prefix_of(agents: list[Call]) -> dict[str, list[Source]]:
    return {
        "system": [Source(each.keywords, (name,)) for each in agents for name in frameworks.LANGCHAIN_PROMPT_KEYWORDS],
        "tools": [source for each in agents for source in _argument(each, "tools", 1)],
    }


def _argument(call: Call, name: str, position: int) -> list[Source]:
    return [Source(each) for each in call.arguments[position : position + 1]] or [Source(call.keywords, (name,))]
