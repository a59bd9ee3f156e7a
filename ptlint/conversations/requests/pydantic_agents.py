"""Requests through pydantic-ai's agents, with the project's functions that an agent runs for each of them."""

import re
from collections.abc import Iterator

from ptlint.conversations.requests.frameworks import makers_of, model_of, read_calls, read_method_calls
from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Index, Value
from ptlint.files.source import SourceFile
from ptlint.flow.calls import ELEMENT, Path
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project
from ptlint.flow.sources import Source
from ptlint.flow.targets import Method
from ptlint.knowledge.senders import PYDANTIC_AI_METHODS

_IMPORTS_LIBRARY = r"(?:from|import) pydantic_ai\b"
_AGENT_CLASSES = ("pydantic_ai.Agent", "pydantic_ai.agent.Agent")
_DYNAMIC_PROMPT = re.compile(r"[\w.]+\.(instructions|system_prompt\(.*dynamic=True)")
_PREPARED_TOOL = re.compile(r"\.tool\w*\(.*prepare=(\w+)")

# Each with the part of the request that it makes.
_HOOK_ARGUMENTS = {"instructions": "system", "history_processors": "messages", "prepare_tools": "tools"}
_CAPABILITIES = {"ProcessHistory": "messages", "HistoryProcessor": "messages", "PrepareTools": "tools"}

Hooks = Iterator[tuple[str, Function]]


def agent_files(project: Project) -> list[SourceFile]:
    return [source for source in project.having("pydantic_ai", _IMPORTS_LIBRARY) if source.has("Agent")]


def agent_requests(graph: Graph, models: Models, files: list[SourceFile]) -> list[Request]:
    """A request for each run of a Claude agent, and one for each such agent that is not seen to run."""
    agents = read_calls(graph, r"\bAgent[\[(]", files, lambda call: _claude_agent(graph, models, call))
    if not agents:
        return []
    idle = dict.fromkeys(agents)

    def read_run(call: Call) -> Request | None:
        makers = [each for each in makers_of(graph, call) if each in agents]
        for maker in makers:
            idle.pop(maker, None)
        return _request(graph, call, call.function.operands()[0], makers) if makers else None

    requests = read_method_calls(graph, PYDANTIC_AI_METHODS, read_run)
    for agent in idle:
        with graph.project.isolated(agent.place.function):
            requests.append(_request(graph, agent, agent, [agent]))
    return requests


def _claude_agent(graph: Graph, models: Models, call: Call) -> Call | None:
    cls = call.function.base if isinstance(call.function, Index) else call.function  # `Agent[Deps, str](...)`
    is_agent = any(name in _AGENT_CLASSES for name in graph.targets.externals(cls))
    return call if is_agent and models.can_be_claude(model_of(call)) else None


def _request(graph: Graph, call: Call, agent: Value, makers: list[Call]) -> Request:
    parts = {
        "messages": [Source(call.keywords, ("message_history",))],
        "system": [Source(each.keywords, ("instructions",)) for each in dict.fromkeys([call, *makers])],
        "tools": [Source(agent, (name,)) for name in ("tools", "toolsets")],
    }
    request = Request(call, Client.PYDANTIC_AI, [], parts)
    for maker in makers:
        for part, hook in (*_given_hooks(graph, maker), *_decorated_hooks(graph, maker)):
            request.hooks.append(hook)
            if result := graph.project.body(hook).result:
                parts[part].append(Source(result))
    return request


def _given_hooks(graph: Graph, maker: Call) -> Hooks:
    for name, part in _HOOK_ARGUMENTS.items():
        for path in ((name,), (name, ELEMENT)):
            yield from ((part, hook) for hook in _functions(graph, maker.keywords, path))
    for flow in graph.origins(maker.keywords, ("capabilities", ELEMENT)):
        match flow.value:
            case Call(spelled=capability, arguments=[given, *_]) if capability in _CAPABILITIES:
                yield from ((_CAPABILITIES[capability], hook) for hook in _functions(graph, given, ()))


def _decorated_hooks(graph: Graph, maker: Call) -> Hooks:
    home = maker.place.function
    beside = home.module.every_function() if home.runs_at_import else []
    for function in (*graph.project.body(home).nested, *beside):
        for decorator in function.decorator_texts:
            if _adds_dynamic_prompt(decorator, maker.name):
                yield "system", function
            elif prepared := _PREPARED_TOOL.search(decorator):
                hook = graph.names.lookup(home.module, prepared[1])
                if isinstance(hook, Function):
                    yield "tools", hook


def _adds_dynamic_prompt(decorator: str, agent: str | None) -> bool:
    if not _DYNAMIC_PROMPT.match(decorator) or "append" in decorator:  # that kind adds a message for each change
        return False
    return agent is None or decorator.removeprefix("self.").startswith(f"{agent}.")


def _functions(graph: Graph, value: Value, path: Path) -> Iterator[Function]:
    values = [flow.value for flow in graph.trace(value, path) if not flow.path and isinstance(flow.value, Value)]
    for target in (target for each in values for target in graph.targets.of(each)):
        match target:
            case Method(function) | (Function() as function):
                yield function
