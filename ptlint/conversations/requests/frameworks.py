"""What the frameworks have in common: a model object is made in one place, and its methods send the requests."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ptlint.facts.records import Call, Field, Operation, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.sources import Source

T = TypeVar("T")

_KEEPS_MODEL = frozenset({"bind", "bind_tools", "with_config", "with_retry", "with_fallbacks"})
_MODEL_KEYWORDS = ("model", "model_id", "model_name")
_MOST_MAKERS = 20


def read_calls(graph: Graph, pattern: str, sources: Iterable[SourceFile], read: Callable[[Call], T | None]) -> list[T]:
    """What `read` makes of the calls in each function that has a matching line."""
    project = graph.project
    found: list[T] = []
    for function in project.functions_at(project.matches(pattern, sources)):
        with project.isolated(function):
            found += filter(None, (read(call) for body in project.bodies(function) for call in body.calls))
    return found


def read_method_calls(
    graph: Graph, names: frozenset[str], sources: Iterable[SourceFile], read: Callable[[Call], T | None]
) -> list[T]:
    """What `read` makes of each call of a library's method with one of these names."""

    def read_if_named(call: Call) -> T | None:
        is_named = call.spelled in names and isinstance(call.function, Field)
        return read(call) if is_named and not graph.calls.callees(call) else None

    return read_calls(graph, rf"\.(?:{'|'.join(sorted(names))})\(", dict.fromkeys(sources), read_if_named)


def makers_of(graph: Graph, call: Call) -> list[Call]:
    """The calls that make the object that a method is called on, through any `bind` in between."""
    found = [call]
    for each in found:
        is_followed = each is call or each.spelled in _KEEPS_MODEL
        if is_followed and isinstance(each.function, Field) and len(found) < _MOST_MAKERS:
            found += [origin for origin in _calls_making(graph, each.function.base) if origin not in found]
    return found[1:]


def _calls_making(graph: Graph, value: Value) -> list[Call]:
    """For a chain, `prompt | model`, those of its last link."""
    origins = [flow.value for flow in graph.origins(value)]
    links = [each.parts[-1] for each in origins if isinstance(each, Operation) and each.operator == "|"]
    origins += [flow.value for link in links for flow in graph.origins(link)]
    return [each for each in origins if isinstance(each, Call)]


def model_of(maker: Call) -> list[Source]:
    named = [Source(maker.keywords, (name,)) for name in _MODEL_KEYWORDS if name in maker.keywords.entries]
    spread = [Source(each, ("model",)) for each in maker.keywords.spreads]
    return named or [Source(each) for each in maker.arguments[:1]] or spread
