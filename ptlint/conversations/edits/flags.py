"""Marks that are seen to be put on a message once it has aged, or say so by their name."""

import re
from collections.abc import Container

from ptlint.conversations.edits.parts import reads_content
from ptlint.conversations.timing.expressions import close_operands, is_constant
from ptlint.conversations.timing.guards import certainties
from ptlint.conversations.timing.positions import Condition
from ptlint.facts.records import Each, Field, Operation, Param, Value
from ptlint.flow.graph import Graph
from ptlint.flow.targets import is_receiver

_AGED = re.compile(r"compacted|pruned|evicted|elided|masked|stubbed|stale|superseded|summari[sz]ed|condensed|expired")


def reads_late_mark(conditions: list[Condition], known: Container[object] = ()) -> bool:
    parts = (part for guard, _ in conditions for part in close_operands(guard.test))
    return any(isinstance(part, Field) and (part.key in known or _AGED.search(part.key)) for part in parts)


def late_test(graph: Graph, text: Value, conditions: list[Condition], known: Container[object]) -> Value | None:
    """The test by which a text goes out, if it asks for a mark or a list of ids that is set later."""
    for guard, frame in conditions:
        held = (test for test, truth in certainties(guard) if truth and stands_in(text))
        if reads_late_mark([(guard, frame)], known) or any(_is_set_later(graph, test) for test in held):
            return guard.test
    return None


def stands_in(text: Value) -> bool:
    return not reads_content(close_operands(text, *(use for use in text.uses if isinstance(use, Operation))))


def _is_set_later(graph: Graph, test: Value) -> bool:
    match test:
        case Operation(operator="in", parts=[Field(key=key), Param() | Field(attribute=True) as ids]):
            return key.endswith("id") and not (isinstance(ids, Field) and ids.key.isupper())
        case Field(attribute=True) if not is_receiver(test.base):
            slots = graph.slots.read_by(test) or graph.slots.by_name(test.key)
            writes = [write for slot in slots for write in graph.slots.assignments(slot)]
            return any(is_constant(each.value, True) and isinstance(each.target, Each) for each in writes)
    return False
