"""Tails of the history that no walk from a request passes: put back after a fresh start, or handed to a caller."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.edits.queries import trims_of
from ptlint.conversations.edits.selections import Cut, Loss, Selections, is_history
from ptlint.conversations.history.lists import Piece, Shape, pieces_of
from ptlint.conversations.history.roles import Phase, Role, is_open
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import body_of, counts_back, is_constant
from ptlint.conversations.timing.guards import exclusive
from ptlint.facts.records import Action, Call, Each, Fact, Index, Items, Operation, Param, Slice, Spread, Value, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source


class PutBack(NamedTuple):
    flow: Turn
    before: list[Piece]  # what the history starts over with
    tail: Slice
    fact: Fact


class Tails:
    def __init__(self, selections: Selections) -> None:
        self.selections, self.history, self.graph = selections, selections.history, selections.graph

    def put_back(self) -> Iterator[PutBack]:
        for start, flow in self._fresh_starts():
            additions = self._additions_after(start)
            for addition in additions:
                if tail := self._tail_in(addition, start):
                    given = start.value if isinstance(start, Write) else None
                    before = list(pieces_of(self.graph, given, None)) if isinstance(given, Items) else []
                    before = [each for each in before if not isinstance(each.fact, Write)]
                    before += [self._piece_added_by(each) for each in additions if each.order < addition.order]
                    is_near = tail.place.function is start.place.function
                    yield PutBack(flow, before, tail, addition if is_near else tail)

    def _piece_added_by(self, addition: Fact) -> Piece:
        sites = self.graph.calls.callees(addition) if isinstance(addition, Call) else ()
        entered = {site.function: self.graph.calls.enter(site, None) for site in sites}
        write = next(each for each in self._additions if each is addition or each.place.function in entered)
        shape = Shape.ITEM if write.action is Action.APPEND else Shape.LIST
        return Piece(shape, Source(write.value or write.target, (), entered.get(write.place.function)), addition)

    @cached_property
    def _additions(self) -> list[Write]:
        return [each for each in self.history.mutations if each.action in (Action.APPEND, Action.EXTEND)]

    def handed_back(self) -> Iterator[Cut]:
        """A window that a function returns to an unseen caller, who has lent it the history."""
        for flow in self.history.of(Role.HISTORY):
            if isinstance(flow.value, Param) and is_open(self.graph, flow.value, flow.frame):
                yield from (Cut(Loss.WINDOW, each, flow) for each in _returned_by(flow.value) if self._is_window(each))

    def picked_one_by_one(self) -> Iterator[Cut]:
        """`[turns[0], turns[-2], turns[-1]]`."""
        for flow in self.history.of(Role.HISTORY):
            if isinstance(flow.value, Items) and flow.tag.phase is not Phase.NEW:
                picks = [each for each in flow.value.items[1:] if isinstance(each, Index) and counts_back(each.index)]
                if any(self._is_from_history(self.graph.trace(each.base, (ELEMENT,), flow.frame)[0]) for each in picks):
                    yield Cut(Loss.MIDDLE, flow.value, flow)

    def left_in_storage(self) -> Iterator[Cut]:
        """What a database is told to keep of the history."""
        for flow in self.history.flows:
            if is_history(flow) and isinstance(flow.value, Call) and self.history.is_unknown(flow):
                yield from (Cut(Loss.WINDOW, each, flow) for each in trims_of(self.graph, flow.value))

    def _is_window(self, value: Value) -> bool:
        """More than the last exchange, taken from the end of the history or of one that it has been joined into."""
        if not isinstance(value, Slice) or value.upper or not value.lower or is_constant(value.lower, -2, -3):
            return False
        is_from_end = counts_back(value.lower)
        parts = value.base.operands() if isinstance(value.base, Operation | Items) else [value.base]
        lists = (each.base if isinstance(each, Spread) else each for each in parts)
        return is_from_end and any(map(self.history.holds_turns, lists)) and self.selections.starts_late(value, None)

    def _fresh_starts(self) -> Iterator[tuple[Fact, Turn]]:
        """The writes that empty or replace the history, and the calls of methods that do nothing but that."""
        for write, flow in dict(self._replacing_writes()).items():
            yield write, flow
            if not write.place.guard and not (write.value and write.value.operands()):
                yield from ((site.call, flow) for site in self.graph.calls.callers(write.place.function))

    def _replacing_writes(self) -> Iterator[tuple[Write, Turn]]:
        for write, [(flow, mutation), *_] in self.history.mutations.items():
            if not mutation.alias.inside and (write.action is Action.CLEAR or _is_all_turns(write.key)):
                yield write, flow
        for flow in self.history.of(Role.HISTORY):
            match flow:
                case Flow(via=Write(action=Action.ASSIGN) as write, parent=Flow(value=Slot()) as store):
                    yield write, store

    def _additions_after(self, start: Fact) -> list[Fact]:
        """What adds to the history later in the same function: a write, or a call of a function with one."""
        adders = {each.place.function for each in self._additions}
        later = [call for call in body_of(start).calls if call.order > start.order and call.arguments]
        calls = [call for call in later if any(site.function in adders for site in self.graph.calls.callees(call))]
        own = [
            each for each in self._additions if each.place.function is start.place.function and each.order > start.order
        ]
        return [each for each in (*own, *calls) if not exclusive(start, each)]

    def _tail_in(self, addition: Fact, start: Fact) -> Slice | None:
        """The end of the old history, if an addition brings it back whole or one message at a time."""
        given = addition.arguments if isinstance(addition, Call) else addition.operands()[1:]
        lists = [each.base for each in given if isinstance(each, Each)]
        if not lists and not (isinstance(addition, Write) and addition.action is Action.APPEND):
            lists = list(given)
        earlier = [each for each in lists if each.order < start.order]
        flows = (flow for each in earlier for flow in self.graph.trace(each, (ELEMENT,)) if flow.path == (ELEMENT,))
        for flow in flows:
            if isinstance(tail := flow.value, Slice) and not tail.upper and self._is_from_history(flow):
                return tail if self.selections.starts_late(tail, flow.frame) else None
        return None

    def _is_from_history(self, flow: Flow[None]) -> bool:
        lists = (each.value for each in flow.upstream(lambda each: each.path == (ELEMENT,)))
        return any(isinstance(each, Value) and self.history.holds_turns(each) for each in lists)


def _returned_by(parameter: Param) -> list[Value]:
    result = body_of(parameter).result
    options = result.operands() if result else ()
    return [each for option in options for each in (option.items if isinstance(option, Items) else [option])]


def _is_all_turns(bounds: Value | None) -> bool:
    return isinstance(bounds, Slice) and not bounds.upper and (not bounds.lower or is_constant(bounds.lower, 1))
