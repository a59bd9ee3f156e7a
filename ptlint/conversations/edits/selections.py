"""Expressions that take some turns of a history and leave others: slices, filters, bounded queues and queries."""

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.edits.filtering import Filters, adds_to_given_list, dropping_guards, walks_messages
from ptlint.conversations.edits.flags import reads_late_mark
from ptlint.conversations.edits.fresh import is_fresh
from ptlint.conversations.edits.occasions import Occasions
from ptlint.conversations.edits.pairing import is_repair
from ptlint.conversations.edits.queries import reorders, takes_newest
from ptlint.conversations.edits.shrinking import shrinks_to_fit
from ptlint.conversations.history.lists import Piece, Shape, pieces_of
from ptlint.conversations.history.roles import Phase, Role, is_group
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import (
    body_of,
    close_operands,
    counts_back,
    is_constant,
    is_loop_variable,
    is_operation,
    is_range,
    is_reversed,
    is_same_read,
    stops_early,
)
from ptlint.conversations.timing.positions import Positions, conditions_at, explicit
from ptlint.conversations.timing.volatility import Volatility
from ptlint.facts.records import (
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
from ptlint.flow.graph import NEARBY_STEPS
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import HISTORY_FILTERS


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
        self.occasions = Occasions(self.cadence, positions)

    @cached_property
    def all(self) -> dict[Turn, Cut]:
        flows = filter(self._may_select, self.history.of(Role.HISTORY))
        cuts = (cut for cut in map(self._selection, flows) if cut and not is_fresh(self.history, cut.flow))
        return {cut.flow: cut for cut in cuts if not any(adds_to_given_list(each.via) for each in cut.flow.onward())}

    def _may_select(self, flow: Turn) -> bool:
        is_new_store = flow.tag.phase is Phase.KEPT and isinstance(flow.value, Copy)  # such as an empty deque
        return is_new_store or (flow.tag.phase is not Phase.NEW and flow in self.history.with_past)

    def _selection(self, flow: Turn) -> Cut | None:
        match value := flow.value:
            case Slice() if self._is_window(value, flow):
                return Cut(Loss.WINDOW, value, flow)
            case Copy(kind=Copying.BOUNDED):
                return Cut(Loss.WINDOW, value, flow)
            case Copy(kind=Copying.SORTED) if reorders(value.settings):
                has_past = self.history.has_past(Source(value.base, (), flow.frame))
                return Cut(Loss.ORDER, value, flow) if has_past else None
            case Choice(loop=Loop() as loop) if is_loop_variable(value) and is_reversed(loop):  # `kept = [m] + kept`
                exits = stops_early(loop, value)
                return self._budget_window(flow, exits, flow.frame) if exits else None
            case Call() if not self.graph.calls.callees(value):
                if value.spelled in HISTORY_FILTERS:
                    return Cut(Loss.MIDDLE, value, flow)
                return Cut(Loss.WINDOW, value, flow) if takes_newest(self.graph, value, flow.frame) else None
        walks: dict[Loop | None, Piece] = {}
        for piece in self.history.pieces(flow):
            if piece.shape is Shape.WALK and self.history.has_past(piece.source) and walks_messages(piece):
                walks.setdefault(piece.loop, piece)
        return next(filter(None, (self._cut_by_loop(flow, walk) for walk in walks.values())), None)

    def _is_window(self, part: Slice, flow: Turn) -> bool:
        frame = flow.frame
        if not self.history.has_past(Source(part.base, (), frame)):
            return False
        if part.lower is None:
            return part.upper is not None and not counts_back(part.upper) and _is_newest_first(part.base)
        lists = [part.base, *([flow.parent.value] if flow.parent and not part.name else ())]
        if is_page(part) or any(self._is_of_one_role(each, frame) for each in lists):
            return False
        return self.starts_late(part, frame) or self._shortens_store(part, flow)

    def _shortens_store(self, part: Slice, flow: Turn) -> bool:
        """`self.turns = self.turns[2:]`, which needs no test of size to be a cut."""
        match part:
            case Slice(lower=Const(value=int(start)), upper=None, name=None) if start > 1:
                return flow.tag.phase is Phase.KEPT and self.occasions.replaces_store(flow)
        return False

    def starts_late(self, part: Slice, frame: Frame | None) -> bool:
        """Whether a slice of the history leaves out its oldest turns, and keeps more than the newest message."""
        match part.lower:
            case None:
                return False
            case Const(value=int()) if part.upper:
                return False
            case (
                Operation(operator="-", parts=[Operation(operator="len", parts=[whole]) as length, Const(value=1)])
                | Operation(operator="negative", parts=[Operation(operator="len", parts=[whole]) as length])
            ) if _follows_directly(part, length):
                return not is_same_read(whole, part.base)
            case Const(value=int(start)) if start < 0:
                return start < -1
            case Const(value=int(start)):  # a fixed start cuts only if it is taken once the history has grown
                conditions = conditions_at(part, frame)
                is_occasional = bool(part.place.handler) or self.positions.is_moving(conditions)
                if is_loop_variable(part.base) and part in part.base.operands():
                    is_occasional = is_occasional or shrinks_to_fit(self.positions, part, part.base, frame)
                return is_occasional and not (start == 1 and self.positions.names(explicit(conditions)[:1], "system"))
            case Choice(loop=None) if all(is_constant(each, 0, 1) for each in part.lower.operands()):  # past the prompt
                return False
            case Index(base=Items(items=[]), index=Const(value=int(nth)), unpacks=False) if nth > 0:  # of many starts
                return True
            case Operation(operator="len", parts=[Slice(lower=None) as head]):
                return not head.upper or not self.positions.is_boundary(head.upper, frame)
        if part.upper and isinstance(part.lower, Choice) and part.lower.loop in part.place.loops:  # one of many groups
            return False
        return not (self.positions.earlier_lengths(part.lower, frame) or self.positions.is_boundary(part.lower, frame))

    def _is_of_one_role(self, turns: object, frame: Frame | None) -> bool:
        walks = pieces_of(self.graph, turns, frame) if isinstance(turns, Items) else []
        guards = [guard for walk in walks for guard in walk.fact.place.guards(walk.loop)]
        is_of_groups = any(is_group(walk.added.value) for walk in walks)
        return len(walks) == 1 and not is_of_groups and self.filters.drops_a_role(walks[0], guards, frame)

    def _cut_by_loop(self, flow: Turn, walk: Piece) -> Cut | None:
        write, loop = walk.fact, walk.loop
        if not isinstance(write, Write) or not loop or not walk.item:
            return None
        frame = walk.item.frame
        if isinstance(walk.element, Index) and (index := self._picked_index(walk.element.index, frame)):
            return Cut(Loss.WINDOW if is_range(index) else Loss.MIDDLE, walk.element, flow)
        if exits := stops_early(loop, write):  # walking forward, that only leaves out the end
            return self._budget_window(flow, exits, frame) if is_reversed(loop) else None
        guards = dropping_guards(write, loop) + self.filters.open_ended_tests(walk, write, frame)
        guards = [guard for guard in guards if not self.filters.admits_turns(walk, guard, frame)]
        guards = [guard for guard in guards if not self.filters.drops_only_the_end(guard, frame)]
        if self.filters.drops_a_role(walk, guards, frame):
            return None
        if moving := [guard for guard in guards if self.positions.is_moving([(guard, frame)])]:
            return Cut(Loss.WINDOW if is_reversed(loop) else Loss.MIDDLE, moving[-1].test, flow)
        deciding = [guard for guard in guards if reads_late_mark([(guard, frame)])]
        deciding = deciding or self._late_filters(flow, walk, guards, frame)
        return Cut(Loss.MIDDLE, deciding[-1].test, flow) if deciding else None

    def _late_filters(self, flow: Turn, walk: Piece, guards: list[Guard], frame: Frame | None) -> list[Guard]:
        """The tests that go by the message alone, if they can leave out one that has been sent."""
        is_old = bool(guards) and self._is_old_part(walk.source)
        selective = [guard for guard in guards if is_old or self.filters.is_selective(walk, guard, frame)]
        in_loop = [write for write in body_of(walk.fact).writes if walk.loop in write.place.loops]
        tests = dict.fromkeys((guard, frame) for write in in_loop for guard in write.place.guards(walk.loop))
        if not selective or is_repair(self.positions, walk.fact, list(tests), frame):
            return []
        is_late = is_old or self.occasions.is_made_afterwards(flow, walk.fact)
        is_late = is_late or (flow.tag.phase is Phase.KEPT and self.filters.finds_own_mark(selective, frame))
        return selective if is_late or self.filters.can_change_its_mind(selective, frame) else []

    def _is_old_part(self, turns: Source) -> bool:
        """Whether a list, or what is passed for it, ends some way before the newest turn."""
        flows = self.graph.trace(*turns[:3], NEARBY_STEPS)[:2]
        ends = [flow.value.upper for flow in flows if isinstance(flow.value, Slice) and flow.value.upper]
        return any(map(counts_back, close_operands(*ends)))

    def _picked_index(self, index: Value, frame: Frame | None) -> Value | None:
        """What a loop takes its indices from, if that leaves out some turns by their age."""
        match index:
            case Position(base=Call(spelled="range", arguments=[start, _]) as indices):
                is_fixed = is_loop_variable(start) or self.positions.is_boundary(start, frame)
                return indices if not is_fixed and self.positions.growth.is_measured_by(start, index, frame) else None
            case Each(base=indices) if self.positions.is_picked_by_age(indices, frame):
                return indices
        return None

    def _budget_window(self, flow: Turn, exits: list[Guard], frame: Frame | None) -> Cut | None:
        if self.positions.asks_for_compaction_block((guard, frame) for guard in exits):
            return None
        return Cut(Loss.WINDOW, min((guard.test for guard in exits), key=lambda test: test.order), flow)


def _follows_directly(fact: Fact, earlier: Fact) -> bool:
    """Whether nothing can have been added to a list between two expressions."""
    body = body_of(fact)
    between = (each for each in (*body.calls, *body.writes) if earlier.order < each.order < fact.order)
    return fact.place is earlier.place and all(isinstance(each, Call) and each.meaning is earlier for each in between)


def _is_newest_first(turns: Value) -> bool:
    while isinstance(turns, Copy) and turns.kind is Copying.SHALLOW:
        turns = turns.base
    return isinstance(turns, Copy) and turns.kind is Copying.REVERSED


def is_page(part: Slice) -> bool:
    """`rows[offset : offset + limit]`."""
    is_capped = isinstance(part.upper, Call) and part.upper.spelled == "min"
    ends = part.upper.operands() if part.upper and is_capped else [part.upper]
    return any(end and is_operation(end, "+") and part.lower in end.operands() for end in ends)
