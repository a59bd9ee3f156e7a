"""Follows a value back from a call for as long as it has one source, noting where it is written out."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.records import Call, Const, Copy, Copying, Fact, Mapping, Param, Value, Write
from ptlint.fixes.editing.syntax import entry, spreads
from ptlint.flow.calls import Site
from ptlint.flow.graph import Graph
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_LONGEST_TRAIL = 40


class Mention(NamedTuple):
    """An expression in the source that hands a value on."""

    node: ast.expr
    at: Fact  # the call, dict or write of which it is a part
    source: Source


class Trail(NamedTuple):
    mentions: list[Mention]
    sources: list[Source]

    @property
    def parameter(self) -> Source | None:
        """Where it ends, if that is in the hands of the function's callers."""
        last = self.sources[-1]
        return last if isinstance(last.value, Param) and not last.frame else None


def follow(graph: Graph, start: Source, mention: Mention | None = None) -> Trail:
    trail = Trail([mention] if mention else [], [start])
    while len(trail.sources) < _LONGEST_TRAIL and not trail.parameter:
        here = trail.sources[-1]
        if isinstance(here.value, Slot) or len(found := live_sources(graph, here)) != 1:
            break
        trail.mentions.extend(_mentions(here, found[0]))
        trail.sources.append(found[0])
    return trail


def live_sources(graph: Graph, source: Source) -> list[Source]:
    """Without the dicts that are known to lack the key."""
    return [each for each in graph.sources.of(*source[:3]) if not each.path or may_be_given(graph, each)]


def may_be_given(graph: Graph, source: Source) -> bool:
    flows = graph.trace(*source[:3])
    return any(not flow.path or not (flow.sources or _is_closed(graph, flow.value)) for flow in flows)


def _is_closed(graph: Graph, value: Value | Slot) -> bool:
    is_unfilled = isinstance(value, Param) and bool(value.stars and graph.calls.callers(value.place.function))
    return is_unfilled or isinstance(value, Mapping | Const)


def _mentions(here: Source, source: Source) -> Iterator[Mention]:
    value, node = here.value, None
    at: Fact | None = None
    if isinstance(source.via, Write):
        at, statement = source.via, source.via.syntax
        node = statement.value if isinstance(statement, ast.Assign) else None
    elif isinstance(value, Mapping) and here.path:
        at, node = value, entry(value.syntax, here.path[0]) if len(source.path) < len(here.path) else None
        if len(source.path) == len(here.path) and len(written := spreads(value.syntax)) == len(value.spreads):
            node = next(
                (each for each, spread in zip(written, value.spreads, strict=True) if spread is source.value), None
            )
    elif isinstance(value, Param) and here.frame and (frame := here.frame.of(value.place.function)):
        at, node = frame.site.call, argument_node(frame.site.call, source.value)
    if at and node:
        yield Mention(node, at, source)


def argument_node(call: Call, value: Value | Slot) -> ast.expr | None:
    syntax = call.syntax
    if not isinstance(syntax, ast.Call) or len(syntax.args) != len(call.arguments):
        return None
    by_position = [node for node, given in zip(syntax.args, call.arguments, strict=True) if given is value]
    found = by_position + [entry(syntax, name) for name, given in call.keywords.entries.items() if given is value]
    return found[0] if len(found) == 1 and not isinstance(found[0], ast.Starred) else None


def follow_into_caller(graph: Graph, end: Source, site: Site) -> Trail | None:
    """Takes up, at one call, a trail that ended in a parameter."""
    assert isinstance(end.value, Param)
    given = [Source(value, inside + end.path) for value, inside in graph.calls.arguments(site, end.value)]
    given = [each for each in given if may_be_given(graph, each)]
    if len(given) != 1:
        return None
    node = argument_node(site.call, given[0].value)
    return follow(graph, given[0], Mention(node, site.call, given[0]) if node else None)


def is_shallow_copy(value: Value | Slot) -> bool:
    return isinstance(value, Copy) and value.kind in (Copying.SAME, Copying.SHALLOW)
