"""Tells objects of one class apart by where they are made. The walks take their attributes for the same."""

from collections.abc import Iterable, Sequence
from typing import Any

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.expressions import close_operands
from ptlint.facts.records import Action, Call, Const, Fact, Field, Value, Write
from ptlint.flow.calls import Frame
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.targets import is_receiver

Seen = tuple[Value, Frame | None]


def are_apart(graph: Graph, some: Sequence[Seen], others: Sequence[Seen]) -> bool:
    """Whether all the objects are seen to be made, and no construction makes one of each group."""
    mine = _constructions(graph, some)
    theirs = _constructions(graph, others) if mine else set()
    return bool(theirs) and mine.isdisjoint(theirs)


def owners_read(flows: Iterable[Flow[Any]], slot: Slot) -> list[Seen]:
    """The objects from which a walk reads an attribute, other than to give that attribute a new value."""
    reads = [flow for flow in flows if any(each.value is slot for each in flow.sources)]
    reads = [flow for flow in reads if not any(each.value is slot for each in flow.onward())]
    owners = [(flow.value.base, flow.frame) for flow in reads if isinstance(flow.value, Field)]
    return owners if len(owners) == len(reads) else []


def attributes_in(graph: Graph, fact: Fact) -> list[tuple[Value, Slot]]:
    """The attributes that a write or an expression acts on, each with its object."""
    if isinstance(fact, Write) and fact.action is Action.ASSIGN:
        return [(fact.target, slot) for slot in graph.slots.written_by(fact)]
    reads = [each for each in close_operands(*fact.operands()[:1]) if isinstance(each, Field)]
    return [(each.base, slot) for each in reads for slot in graph.slots.read_by(each)]


def _constructions(graph: Graph, objects: Sequence[Seen]) -> set[Value]:
    """Empty if any of the objects may come from elsewhere."""
    found: set[Value] = set()
    for value, frame in objects:
        for end in (flow for flow in graph.trace(value, (), frame, NEARBY_STEPS) if not flow.sources):
            if isinstance(end.value, Call) and not end.path and graph.calls.constructed(end.value):
                found.add(end.value)
            elif not isinstance(end.value, Const):
                return set()
    return found


class Instances:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    def is_about_another(self, fact: Fact, receiver: Value | None = None) -> bool:
        """Whether a fact has the history's attribute only from an object that no request reads it from."""
        kept = [(owner, slot) for owner, slot in attributes_in(self.graph, fact) if slot in self.history.lists]
        kept = [(receiver if receiver and is_receiver(owner) else owner, slot) for owner, slot in kept]
        return bool(kept) and all(are_apart(self.graph, [(owner, None)], self._owners(slot)) for owner, slot in kept)

    @remembered()
    def _owners(self, slot: Slot) -> list[Seen]:
        return owners_read(self.history.of(Role.HISTORY), slot)
