"""Expressions that take some turns of a history and leave others: slices, filters, bounded queues and queries."""

from enum import Enum, auto
from functools import cached_property
from itertools import chain, takewhile
from typing import NamedTuple

from ptlint.conversations.edits.filtering import Filters, dropping_guards
from ptlint.conversations.edits.pairing import is_repair
from ptlint.conversations.edits.queries import reorders, takes_newest
from ptlint.conversations.edits.routines import Routines, way_to
from ptlint.conversations.history.lists import Piece, Shape, pieces_of
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import is_loop_variable, is_operation, is_range, is_reversed, stops_early
from ptlint.conversations.timing.positions import Positions, conditions_along, conditions_at
from ptlint.conversations.timing.volatility import Volatility
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Guard,
    Index,
    Items,
    Loop,
    Operation,
    Position,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import HISTORY_FILTERS

_MANY_CALLERS = 5


class Loss(Enum):
    SUMMARY = auto()  # old turns give way to a summary, and later ones stay
    MIDDLE = auto()
    WINDOW = auto()
    ORDER = auto()
    REPLACED = auto()  # one message gives way to another
    TAKEN_BACK = auto()  # a message is added for one request, and then removed


class Cut(NamedTuple):
    loss: Loss
    fact: Fact
    flow: Turn
    tail: Fact | None = None  # where the kept turns are picked, if that is elsewhere


def is_history(flow: Turn) -> bool:
    return flow.tag.role is Role.HISTORY


class Selections:
    def __init__(self, volatility: Volatility, positions: Positions) -> None:
        self.positions, self.cadence = positions, volatility.cadence
        self.history, self.graph = positions.history, positions.graph
        self.filters = Filters(volatility, positions)
        self.routines = Routines(self.cadence)

    @cached_property
    def all(self) -> dict[Turn, Cut]:
        flows = filter(self._may_select, self.history.of(Role.HISTORY))
        return {flow: cut for flow in flows if (cut := self._selection(flow))}

    def _may_select(self, flow: Turn) -> bool:
        is_new_store = flow.tag.phase is Phase.KEPT and isinstance(flow.value, Copy)  # such as an empty deque
        return is_new_store or (flow.tag.phase is not Phase.NEW and flow in self.history.with_past)

    def _selection(self, flow: Turn) -> Cut | None:
        match value := flow.value:
            case Slice() if self._is_window(value, flow.frame):
                return Cut(Loss.WINDOW, value, flow)
            case Copy(kind=Copying.BOUNDED):
                return Cut(Loss.WINDOW, value, flow)
            case Copy(kind=Copying.SORTED) if reorders(value.settings):
                return Cut(Loss.ORDER, value, flow)
            case Choice(loop=Loop() as loop) if is_loop_variable(value) and is_reversed(loop):  # `kept = [m] + kept`
                exits = stops_early(loop, value)
                return self._budget_window(flow, exits, flow.frame) if exits else None
            case Call() if not self.graph.calls.callees(value):
                if value.spelled in HISTORY_FILTERS:
                    return Cut(Loss.MIDDLE, value, flow)
                return Cut(Loss.WINDOW, value, flow) if takes_newest(self.graph, value, flow.frame) else None
        walks: dict[Loop | None, Piece] = {}
        for piece in self.history.pieces(flow):
            if piece.shape is Shape.WALK and self.history.has_past(piece.source):
                walks.setdefault(piece.loop, piece)
        return next(filter(None, (self._cut_by_loop(flow, walk) for walk in walks.values())), None)

    def _is_window(self, part: Slice, frame: Frame | None) -> bool:
        if part.lower is None or not self.history.has_past(Source(part.base, (), frame)):
            return False
        return not _is_page(part) and not self._is_of_one_role(part.base, frame) and self.starts_late(part, frame)

    def starts_late(self, part: Slice, frame: Frame | None) -> bool:
        """Whether a slice of the history leaves out its oldest turns, and keeps more than the newest message."""
        match part.lower:
            case None:
                return False
            case Const(value=int()) if part.upper:
                return False
            case Const(value=int(start)) if start < 0:
                return start < -1
            case Const(value=int()):  # a fixed start cuts only if it is taken once the history has grown
                conditions = conditions_at(part, frame)
                return self.positions.is_moving(conditions) and not self.positions.names(conditions, "system")
            case Operation(operator="len", parts=[earlier]) if self.history.holds_turns(earlier):
                return False  # what has been added since
        return not self.positions.is_boundary(part.lower, frame)

    def _is_of_one_role(self, turns: Value, frame: Frame | None) -> bool:
        walks = pieces_of(self.graph, turns, frame) if isinstance(turns, Items) else []
        return len(walks) == 1 and self.filters.drops_a_role(
            walks[0], list(walks[0].fact.place.guards(walks[0].loop)), frame
        )

    def _cut_by_loop(self, flow: Turn, walk: Piece) -> Cut | None:
        write, loop = walk.fact, walk.loop
        if not isinstance(write, Write) or not loop or not walk.item:
            return None
        frame = walk.item.frame
        if isinstance(walk.element, Index) and (index := self._picked_index(walk.element.index, frame)):
            return Cut(Loss.WINDOW if is_range(index) else Loss.MIDDLE, walk.element, flow)
        if exits := stops_early(loop, write):  # walking forward, that only leaves out the end
            return self._budget_window(flow, exits, frame) if is_reversed(loop) else None
        guards = [guard for guard in dropping_guards(write, loop) if not self.filters.admits_turns(walk, guard, frame)]
        guards = [guard for guard in guards if not self.filters.drops_only_the_end(guard, frame)]
        if self.filters.drops_a_role(walk, guards, frame):
            return None
        if moving := [guard for guard in guards if self.positions.is_moving([(guard, frame)])]:
            return Cut(Loss.WINDOW if is_reversed(loop) else Loss.MIDDLE, moving[-1].test, flow)
        selective = [guard for guard in guards if self.filters.is_selective(walk, guard, frame)]
        if not selective or is_repair(self.positions, write, [(guard, frame) for guard in selective], frame):
            return None
        if self.is_made_afterwards(flow, write) or self.filters.can_change_its_mind(selective, frame):
            return Cut(Loss.MIDDLE, selective[-1].test, flow)
        return None

    def _picked_index(self, index: Value, frame: Frame | None) -> Value | None:
        """What a loop takes its indices from, if that leaves out some turns by their age."""
        match index:
            case Position(base=Call(spelled="range", arguments=[start, _]) as indices):
                return (
                    None
                    if isinstance(start, Const)
                    or is_loop_variable(start)
                    or self.positions.is_boundary(start, frame)
                    or not self.positions.growth.is_measured_by(start, index, frame)
                    else indices
                )
            case Each(base=indices) if self.positions.is_picked_by_age(indices, frame):
                return indices
        return None

    def _budget_window(self, flow: Turn, exits: list[Guard], frame: Frame | None) -> Cut | None:
        if self.positions.asks_for_compaction_block((guard, frame) for guard in exits):
            return None
        return Cut(Loss.WINDOW, min((guard.test for guard in exits), key=lambda test: test.order), flow)

    def is_made_afterwards(self, flow: Turn, step: Fact) -> bool:
        """Whether the turns of a list were sent before without passing through the step that fills it."""
        way = way_to(step, flow)
        if self.is_occasional(flow) or self._is_only_for_retries(flow, step):
            return True
        return self.replaces_store(flow) and not self.routines.is_routine(way) and not self._is_shared(flow)

    def _is_shared(self, flow: Turn) -> bool:
        """Whether a list is made by a helper with so many callers that every request can be taken to pass it."""
        sites = self.graph.calls.callees(flow.frame.outermost) if flow.frame else ()
        return any(len(self.graph.calls.callers(site.function)) >= _MANY_CALLERS for site in sites)

    def _is_only_for_retries(self, flow: Turn, step: Fact) -> bool:
        same = (each for each in self.history.of(Role.HISTORY) if each.value is flow.value)
        return all(self.routines.is_second_try(way_to(step, each)) for each in chain([flow], same))

    def is_occasional(self, flow: Turn) -> bool:
        """Whether a list is made only once the history has grown, by a test in its function or that one's caller."""
        frames = (flow.frame, flow.frame.outer) if flow.frame else (None,)
        nearby = takewhile(lambda each: each.frame in frames and not isinstance(each.value, Slot), flow.onward())
        return self.positions.is_moving(conditions_along(nearby))

    def replaces_store(self, flow: Turn) -> bool:
        """Whether the list is made from the stored history and then takes its place, while the conversation lives."""
        if flow.value in self.on_the_wire:  # it is done for every request anyway
            return False
        if isinstance(flow.value, Value) and self._is_only_inspected(flow.value):
            return False
        for step in flow.onward():
            match step.via:
                case Write(action=Action.SPLICE) as write:
                    return self.cadence.is_late(write)
                case Write(action=Action.ASSIGN) as write:
                    is_from_store = any(isinstance(each.value, Slot) for each in flow.upstream(is_history))
                    return is_from_store and self.cadence.is_late(write)
        return flow.tag.phase is Phase.KEPT and not any(isinstance(each.value, Slot) for each in flow.onward())

    def _is_only_inspected(self, turns: Value) -> bool:
        """Whether a list is wrapped in an object of the history's class just to be shown to a query."""
        wrappers = [use for use in turns.uses if isinstance(use, Call) and self.graph.calls.constructed(use)]
        uses = [use for wrapper in wrappers for use in wrapper.uses]
        return bool(uses) and all(map(self._is_query, uses))

    def _is_query(self, use: Fact) -> bool:
        """Whether a use is a call of a function that returns a plain value, and stores and sends nothing."""
        functions = [site.function for site in self.graph.calls.callees(use)] if isinstance(use, Call) else []
        writes = [write for function in functions for write in self.graph.project.body(function).writes]
        if not functions or any(write.action is Action.ASSIGN for write in writes):
            return False
        return all(each.returns and each.returns.is_scalar and each not in self.cadence.spine for each in functions)

    @cached_property
    def on_the_wire(self) -> set[Value | Slot]:
        """The lists that helpers make between the stored history and a request."""
        return {flow.value for flow in self.history.of(Role.HISTORY) if flow.frame and not self.history.is_kept(flow)}


def _is_page(part: Slice) -> bool:
    """`rows[offset : offset + limit]`."""
    return is_operation(part.upper, "+") and part.upper is not None and part.lower in part.upper.operands()
