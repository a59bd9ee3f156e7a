"""Requests through pydantic-ai's agents, with the project's functions that an agent runs for each of them."""

import re
from collections.abc import Iterator

from ptlint.conversations.requests.frameworks import makers_of, model_of, read_calls, read_method_calls
from ptlint.conversations.requests.hooks import defined_hooks, functions_in, hook_requests
from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.requests.signs import is_library_itself
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Index, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project
from ptlint.flow.sources import Source
from ptlint.knowledge.frameworks import (
    PROMPT_HOOK,
    PYDANTIC_AI_HOOKS,
    PYDANTIC_AI_KEYWORDS,
    PYDANTIC_AI_TAKERS,
    TOOLS_HOOK,
    Hook,
)
from ptlint.knowledge.senders import PYDANTIC_AI_METHODS

_IMPORTS_LIBRARY = r"(?:from|import) pydantic_ai\b"
_HAS_SECOND_STEP = r"(?i)tool|capabilit|history"
_AGENT_CLASSES = ("pydantic_ai.Agent", "pydantic_ai.agent.Agent")
_DYNAMIC_PROMPT = re.compile(r"[\w.]+\.system_prompt\(.*dynamic=True")
_PREPARED_TOOL = re.compile(r"\.tool\w*\(.*prepare=(\w+)")

Hooks = Iterator[tuple[Function, Hook]]


def agent_files(project: Project) -> list[SourceFile]:
    """None in the library itself, whose requests are those of its model classes."""
    return [] if is_library_itself(project, "pydantic_ai") else project.having("pydantic_ai", _IMPORTS_LIBRARY)


def agent_requests(graph: Graph, models: Models, files: list[SourceFile]) -> list[Request]:
    made = read_calls(graph, r"Agent[\[(]", files, lambda call: call if _is_agent(graph, call) else None)
    agents = [each for each in made if models.can_be_claude(model_of(each))]
    requests = _runs(graph, agents, files) if agents else []
    if not graph.project.having("message_history") and not any(each.has("", _HAS_SECOND_STEP) for each in files):
        return requests
    for agent in agents:
        with graph.project.isolated(agent.place.function):
            for function, hook in (*_given_hooks(graph, agent), *_decorated_hooks(graph, agent)):
                requests += hook_requests(graph, [function], hook)
    if agents or (files and not made and models.project_names_model):
        requests += defined_hooks(graph, files, PYDANTIC_AI_HOOKS, ["pydantic_ai"]) + _handed_hooks(graph, files)
    return [request for request in requests if not any(map(_appends_changes, request.hooks))]


def _is_agent(graph: Graph, call: Call) -> bool:
    cls = call.function.base if isinstance(call.function, Index) else call.function  # `Agent[Deps, str](...)`
    return any(name in _AGENT_CLASSES for name in graph.targets.externals(cls))


def _runs(graph: Graph, agents: list[Call], files: list[SourceFile]) -> list[Request]:
    """A request for each run of an agent, and one for each agent that is not seen to run."""
    idle = dict.fromkeys(agents)

    def read_run(call: Call) -> Request | None:
        makers = [each for each in makers_of(graph, call) if each in agents]
        for maker in makers:
            idle.pop(maker, None)
        is_run = makers or "message_history" in call.keywords.entries
        return _request(call, call.function.operands()[0], makers) if is_run else None

    users = [*files, *graph.project.having("message_history")]
    requests = read_method_calls(graph, PYDANTIC_AI_METHODS, users, read_run)
    return requests + [_request(agent, agent, [agent]) for agent in idle]


def _request(call: Call, agent: Value, makers: list[Call]) -> Request:
    parts = {
        "messages": [Source(call.keywords, ("message_history",))],
        "system": [Source(each.keywords, ("instructions",)) for each in dict.fromkeys([call, *makers])],
        "tools": [Source(agent, (name,)) for name in ("tools", "toolsets")],
    }
    return Request(call, Client.AGENT, [], parts)


def _given_hooks(graph: Graph, maker: Call) -> Hooks:
    for name, hook in PYDANTIC_AI_KEYWORDS.items():
        yield from ((function, hook) for function in functions_in(graph, maker.keywords, (name,)))


def _handed_hooks(graph: Graph, files: list[SourceFile]) -> list[Request]:
    """The functions that are given to a capability, a toolset or a tool."""

    def read(call: Call) -> list[Request]:
        if hook := PYDANTIC_AI_TAKERS.get(call.spelled):
            given = call.given()[-1:]
        else:
            hook, given = TOOLS_HOOK, [value for name, value in call.keywords.entries.items() if name == "prepare"]
        return [request for each in given for request in hook_requests(graph, functions_in(graph, each), hook)]

    pattern = rf"\b(?:{'|'.join(PYDANTIC_AI_TAKERS)})\(|\bprepare="
    return [request for requests in read_calls(graph, pattern, files, read) for request in requests]


def _decorated_hooks(graph: Graph, maker: Call) -> Hooks:
    home = maker.place.function
    beside = home.module.every_function() if home.runs_at_import else []
    for function in (*graph.project.body(home).nested, *beside):
        for decorator in function.decorator_texts:
            if _adds_dynamic_prompt(decorator, maker.name):
                yield function, PROMPT_HOOK
            elif prepared := _PREPARED_TOOL.search(decorator):
                hook = graph.names.lookup(home.module, prepared[1])
                if isinstance(hook, Function):
                    yield hook, TOOLS_HOOK


def _adds_dynamic_prompt(decorator: str, agent: str | None) -> bool:
    is_agents = agent is None or decorator.removeprefix("self.").startswith(f"{agent}.")
    return is_agents and bool(_DYNAMIC_PROMPT.match(decorator))


def _appends_changes(hook: Function) -> bool:
    """With `on_change="append"`, the agent adds a message for each change and leaves the prompt alone."""
    return any("on_change='append'" in text.replace('"', "'") for text in (hook.text, *hook.decorator_texts))
