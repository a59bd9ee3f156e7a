"""What a stream reader does with each type of block when its start event comes."""

from collections.abc import Iterable
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import tests_form
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.thinking.keeping import Happens, aliases, is_kept_whole, reads
from ptlint.facts.outline import Function
from ptlint.facts.records import Field, Guard, Operation, Param, Value
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.graph import Graph
from ptlint.flow.memo import remembered_in_graph

_HOLDS_ALL = {Kind.REDACTED: {"data", "raw"}, Kind.OTHER: {"raw", "__dict__"}}


class Starts(NamedTuple):
    fact: Value  # the first test of the type of block, or else the first read of the block
    lost: list[Kind]


@remembered_in_graph
def starts_for(graph: Graph, reader: Function) -> Starts | None:
    """They are handled where the deltas are, or in a function beside that one."""
    callers = [site.call.place.function for site in graph.calls.callers(reader)]
    callees = [callee for each in callers for callee in graph.calls.called_by(each)]
    siblings = reader.owner.functions if reader.owner else []
    nearby = (each for each in (reader, *callers, *callees, *siblings) if each.module is reader.module)
    bodies = (graph.project.body(each) for each in nearby if each.has("content_block"))
    blocks = next(filter(None, (body.mentions.get("content_block") for body in bodies)), None)
    if not blocks or not _sorts_for_replay(graph, blocks):
        return None
    return Starts(
        _first_test_of_type(graph, blocks), [kind for kind in _HOLDS_ALL if not _is_kept(graph, blocks, kind)]
    )


def _first_test_of_type(graph: Graph, blocks: list[Value]) -> Value:
    types = [read for block in blocks for read in reads(graph, block, "type")]
    tests = (use for each in (*blocks, *types) for use in each.uses if isinstance(use, Operation))
    picking = [test for test in tests if test.operator in ("==", "in", "isinstance") and not tests_form(test)]
    own = [test for test in picking if test.place.function is blocks[0].place.function]
    return min(own, key=lambda test: test.order, default=blocks[0])


def _sorts_for_replay(graph: Graph, blocks: list[Value]) -> bool:
    """Whether the type is looked at. A tool call that is announced by name, with no id, is only shown."""
    keys = {key for key in ("type", "name", "id") for block in blocks if reads(graph, block, key)}
    uses = (use for block in blocks for use in block.uses if isinstance(use, Operation))
    is_sorted = "type" in keys or any(use.operator == "isinstance" and not tests_form(use) for use in uses)
    return is_sorted and ("id" in keys or "name" not in keys)


def _is_kept(graph: Graph, blocks: list[Value], kind: Kind) -> bool:
    """Whether a block of this kind is kept whole, or a key is read that holds all of it."""
    in_helpers = _read_by_helpers(graph, blocks)
    given = (each for block in (*blocks, *in_helpers) for each in aliases(graph, block) if isinstance(each, Param))
    same = {*blocks, *in_helpers, *given}

    def assuming(sample: object) -> Evaluator:
        return Evaluator(graph, lambda value: sample if value in same else UNKNOWN)

    forms = [assuming(samples.block(kind, as_dict)) for as_dict in (True, False)]

    def happens(guards: Iterable[Guard]) -> bool:
        listed = list(guards)
        return any(each.allows(listed, None) for each in forms)

    reached = [block for block in (*blocks, *_read_by_helpers(graph, blocks, happens)) if happens(block.place.guards())]
    uses = (use for block in reached for each in aliases(graph, block) for use in each.uses)
    keys = {use.key for use in uses if isinstance(use, Field) and happens(use.place.guards())}
    return bool(keys & _HOLDS_ALL[kind]) or any(is_kept_whole(graph, block, happens) for block in reached)


def _read_by_helpers(graph: Graph, blocks: list[Value], happens: Happens | None = None) -> list[Value]:
    """The same blocks, as read in the functions that are given their event."""
    events = dict.fromkeys(block.base for block in blocks if isinstance(block, Field))
    given = (each for event in events for each in aliases(graph, event, happens) if isinstance(each, Param))
    return [use for each in given for use in each.uses if isinstance(use, Field) and use.key == "content_block"]
