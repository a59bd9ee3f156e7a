"""Requests that a framework makes for the project: LangChain's chat models and pydantic-ai's agents."""

import re
from collections.abc import Iterator

from ptlint.conversations.requests.clients import RequestFinder
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Field, Index, Value
from ptlint.files.source import SourceFile
from ptlint.flow.calls import ELEMENT
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project
from ptlint.flow.sources import Source
from ptlint.flow.targets import Method
from ptlint.knowledge import senders

_LANGCHAIN = re.compile(rf"(?:{'|'.join(senders.LANGCHAIN_MODELS)})\b".encode())
_PYDANTIC_AI = re.compile(rb"(?:from|import) pydantic_ai\b")
_SAME_MODEL = frozenset({"bind", "bind_tools", "with_config", "with_retry", "with_fallbacks"})


def framework_files(project: Project) -> list[SourceFile]:
    return [
        source
        for source in project.scope
        if (b"langchain" in source.data and _LANGCHAIN.search(source.data))
        or (b"pydantic_ai" in source.data and _PYDANTIC_AI.search(source.data) and b"Agent" in source.data)
    ]


class FrameworkRequests:
    def __init__(self, graph: Graph, finder: RequestFinder) -> None:
        self.graph, self.project, self.finder = graph, graph.project, finder

    def find(self, files: list[SourceFile]) -> Iterator[Request]:
        if any(_LANGCHAIN.search(source.data) for source in files):
            yield from filter(None, map(self._langchain, self._method_calls(senders.LANGCHAIN_METHODS)))
        bodies = self.project.bodies_matching(
            r"\bAgent[\[(]", [each for each in files if _PYDANTIC_AI.search(each.data)]
        )
        agents = [call for body in bodies for call in body.calls if self._is_claude_agent(call)]
        if agents:
            yield from self._pydantic_ai(agents)

    def _method_calls(self, names: frozenset[str]) -> Iterator[Call]:
        sources = dict.fromkeys(source for name in sorted(names) for source in self.project.holding(name))
        for body in self.project.bodies_matching(rf"\.(?:{'|'.join(sorted(names))})\(", sources):
            yield from (call for call in body.calls if call.spelled in names and isinstance(call.function, Field))

    def _makers(self, call: Call) -> list[Call]:
        """The calls that make the object that a method is called on, through any `bind` in between."""
        found = [call]
        for each in found:
            if isinstance(each.function, Field) and (each is call or each.spelled in _SAME_MODEL) and len(found) < 20:
                origins = (flow.value for flow in self.graph.origins(each.function.base))
                found += [origin for origin in origins if isinstance(origin, Call) and origin not in found]
        return found[1:]

    def _langchain(self, call: Call) -> Request | None:
        makers = [] if self.graph.calls.callees(call) or not call.arguments else self._makers(call)
        models = [each for each in makers if each.spelled in senders.LANGCHAIN_MODELS]
        typed = isinstance(call.function, Field) and any(
            "ChatAnthropic" in name for name in self.graph.targets.externals(call.function)
        )
        if not (typed and call.arguments) and not any(
            "Anthropic" in each.spelled or self.finder.can_reach_claude(_model_of(each)) for each in models
        ):
            return None
        tools = [Source(each.arguments[0]) for each in makers if each.spelled == "bind_tools" and each.arguments]
        parts = {"messages": [Source(call.arguments[0])], "tools": tools}
        return Request(call, Client.LANGCHAIN, [Source(each.keywords) for each in (call, *models)], parts)

    def _is_claude_agent(self, call: Call) -> bool:
        function = call.function.base if isinstance(call.function, Index) else call.function
        names = self.graph.targets.externals(function)
        return any(
            re.fullmatch(r"pydantic_ai(\.agent)?\.Agent", name) for name in names
        ) and self.finder.can_reach_claude(_model_of(call))

    def _pydantic_ai(self, agents: list[Call]) -> Iterator[Request]:
        runs = [
            (call, [each for each in self._makers(call) if each in agents])
            for call in self._method_calls(senders.PYDANTIC_AI_METHODS)
            if not self.graph.calls.callees(call)
        ]
        runs = [(call, makers) for call, makers in runs if makers]
        runs += [(agent, [agent]) for agent in agents if not any(agent in makers for _, makers in runs)]
        for call, makers in runs:
            request = Request(call, Client.PYDANTIC_AI, [], {"messages": [Source(call.keywords, ("message_history",))]})
            request.parts["system"] = [
                Source(each.keywords, ("instructions",)) for each in dict.fromkeys([call, *makers])
            ]
            agent = call if call in agents else call.function.operands()[0]
            request.parts["tools"] = [Source(agent, (name,)) for name in ("tools", "toolsets")]
            for part, function in (hook for agent in makers for hook in self._hooks(agent)):
                request.hooks.append(function)
                result = self.project.body(function).result
                request.parts[part] += [Source(result)] if result else []
            yield request

    def _hooks(self, agent: Call) -> Iterator[tuple[str, Function]]:
        """The project's functions that an agent runs for every request, each with the part that it makes."""
        given = agent.keywords
        for part, name in (("system", "instructions"), ("messages", "history_processors"), ("tools", "prepare_tools")):
            yield from (
                (part, function) for path in ((name,), (name, ELEMENT)) for function in self._functions(given, path)
            )
        for flow in self.graph.origins(given, ("capabilities", ELEMENT)):
            if (
                isinstance(flow.value, Call)
                and flow.value.arguments
                and (part := _CAPABILITIES.get(flow.value.spelled, ""))
            ):
                yield from ((part, function) for function in self._functions(flow.value.arguments[0], ()))
        home = agent.place.function
        nested = self.project.body(home).nested
        for function in (*nested, *(each for each in home.module.functions if home.runs_at_import)):
            for decorator in function.decorator_texts:
                is_dynamic = re.match(r"[\w.]+\.(instructions|system_prompt\(.*dynamic=True)", decorator)
                if (
                    is_dynamic
                    and "append" not in decorator
                    and decorator.removeprefix("self.").startswith(f"{agent.name}." if agent.name else "")
                ):
                    yield "system", function
                elif prepare := re.search(r"\.tool\w*\(.*prepare=(\w+)", decorator):
                    found = self.graph.names.lookup(home.module, prepare[1])
                    yield from [("tools", found)] if isinstance(found, Function) else []

    def _functions(self, value: Value, path: tuple[str, ...]) -> Iterator[Function]:
        for flow in self.graph.trace(value, path):
            for target in self.graph.targets.of(flow.value) if isinstance(flow.value, Value) and not flow.path else ():
                if isinstance(target, Function | Method):
                    yield target.function if isinstance(target, Method) else target


_CAPABILITIES = {"ProcessHistory": "messages", "HistoryProcessor": "messages", "PrepareTools": "tools"}


def _model_of(call: Call) -> list[Source]:
    named = [Source(call.keywords, (name,)) for name in ("model", "model_id") if name in call.keywords.entries]
    return named or [Source(each) for each in call.arguments[:1]]
