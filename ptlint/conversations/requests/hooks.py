"""The project's functions that a framework runs for each request. Each stands for the request that it shapes.

A hook is known by its own definition, since the way from there to an agent often goes through a registry.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Class, Function
from ptlint.facts.records import Call, Field, Param, Value, Write
from ptlint.files.source import SourceFile
from ptlint.flow.calls import ELEMENT, Path
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.kinds import Instance, Method, Partial
from ptlint.flow.mutations import ANY
from ptlint.flow.names import External
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.frameworks import Hook


def defined_hooks(
    graph: Graph, files: list[SourceFile], hooks: Mapping[str, Hook], packages: Sequence[str]
) -> list[Request]:
    """The methods that override a framework's hook, and the functions that its decorators mark as one."""
    pattern = rf"(?:def |@[\w.]*)(?:{'|'.join(hooks)})\b"
    modules = (graph.project.module(source) for source in files if source.has("", pattern))
    requests: list[Request] = []
    for outer in (function for module in filter(None, modules) for function in module.every_function()):
        with graph.project.isolated(outer):
            for function in _with_nested(graph, outer, pattern):
                names = [*function.decorators, *([function.name] if _extends(graph, function, packages) else [])]
                if hook := next(filter(None, map(hooks.get, names)), None):
                    requests += _requests_of(graph, function, hook)
    return requests


def _with_nested(graph: Graph, function: Function, pattern: str) -> list[Function]:
    if not function.has("", pattern):
        return [function]
    return [function, *(each for body in graph.project.bodies(function) for each in body.nested)]


def _extends(graph: Graph, method: Function, packages: Sequence[str]) -> bool:
    """Whether a method's class derives from one of the framework's."""
    lineage = graph.names.ancestors(method.owner) if method.owner else ()
    return any(_is_frameworks(graph, cls, base, packages) for cls in lineage for base in cls.bases)


def _is_frameworks(graph: Graph, cls: Class, base: str, packages: Sequence[str]) -> bool:
    meaning = graph.names.dotted(cls.module, base)
    if isinstance(meaning, External):
        return meaning.dotted.startswith(tuple(packages))
    return not isinstance(meaning, Class) and base.endswith(("Middleware", "Capability", "Toolset"))  # a late import


def _requests_of(graph: Graph, function: Function, hook: Hook) -> Iterator[Request]:
    """A method that is given nothing runs once, and may return the functions that run for each request."""
    result = graph.project.body(function).result
    if not function.takes_receiver or len(function.signature.names) > 1 or function.signature.open:
        yield from hook_requests(graph, [function], hook)
    elif result:
        yield from hook_requests(graph, functions_in(graph, result), hook)


def hook_requests(graph: Graph, functions: Sequence[Function], hook: Hook) -> Iterator[Request]:
    """None for a hook that only watches."""
    for function in functions:
        outputs = _outputs(graph, function, hook)
        parts = {
            part: [Source(value, path) for _, value in outputs for path in paths] for part, paths in hook.parts.items()
        }
        messages = [each for each in parts.pop("messages", []) if _settings(graph, each)]
        messages += _changed_in_place(graph, function) if "messages" in hook.parts else []
        hooked = {part: found for part, sources in parts.items() if (found := _with_conditions(graph, sources))}
        if outputs and (messages or hooked):
            call, history = outputs[-1][0], {"messages": messages}
            yield Request(call, Client.AGENT, [], history, hooks=[function], hooked=hooked, is_kept=hook.is_kept)


def _settings(graph: Graph, part: Source) -> list[Flow[None]]:
    """The values that a hook gives a part. None if it only passes the part on."""
    flows = graph.trace(part.value, part.path)
    return [flow for flow in flows if not flow.path and all(each.path for each in islice(flow.onward(), 1, None))]


def _with_conditions(graph: Graph, sources: list[Source]) -> list[Source]:
    """What a part is set to, and the tests that decide whether it is."""
    settings = [flow for source in sources for flow in _settings(graph, source)]
    tests = [test for setting in settings for test in _tests_before(setting)]
    return list(dict.fromkeys([*(Source(flow.value, (), flow.frame) for flow in settings), *tests]))


def _tests_before(setting: Flow[None]) -> Iterator[Source]:
    fact = setting.via if isinstance(setting.via, Write) else setting.parent and setting.parent.fact
    frame = setting.frame
    if fact and _marks_cache(fact.place.function):
        return
    while fact:
        yield from (Source(guard.test, (), frame) for guard in fact.place.guards())
        fact, frame = (frame.site.call, frame.outer) if frame else (None, None)


def _marks_cache(setter: Function) -> bool:
    """Such a hook may set a part on some requests only, and leave its content as it is."""
    return (setter.owner.statements if setter.owner else setter).has("cache_control")


def _changed_in_place(graph: Graph, hook: Function) -> list[Source]:
    """The reads of the history that a hook is given, if it goes on to write into it."""
    reads = [each for each in graph.project.body(hook).mentions.get("messages", []) if _is_of_argument(each)]
    return [Source(each) for each in reads if graph.mutations.of(each, (ELEMENT, ANY, ANY))]


def _is_of_argument(read: Value) -> bool:
    while isinstance(read, Field):
        read = read.base
    return isinstance(read, Param) and not is_receiver(read)


def _outputs(graph: Graph, function: Function, hook: Hook) -> list[tuple[Value, Value]]:
    """Each place at which a hook hands over its work, with what it hands over."""
    body = graph.project.body(function)
    if not hook.wraps:
        return [(body.result, body.result)] if body.result else []
    handlers = list(body.parameters.values())[-1:]
    calls: list[Call] = [call for handler in handlers for call in graph.calls.invocations(handler)]
    return [(call, given) for call in calls for given in call.given()[:1]]


def functions_in(graph: Graph, value: Value, path: Path = ()) -> list[Function]:
    """The project's functions that a value, or a list of values, can be."""
    flows = (flow for inside in (path, (*path, ELEMENT)) for flow in graph.trace(value, inside))
    values = [flow.value for flow in flows if not flow.path and isinstance(flow.value, Value)]
    found: list[Function] = []
    for target in (target for each in values for target in graph.targets.of(each)):
        match target:
            case Method(function) | (Function() as function):
                found.append(function)
            case Partial(call):
                found += [site.function for site in graph.calls.callees(call)]
            case Instance(cls):
                found += graph.names.implementations(cls, "__call__")
    return list(dict.fromkeys(found))
