"""Which messages a write gets at, and whether they are the stored ones or copies."""

from enum import Enum, auto
from functools import cached_property
from itertools import starmap
from typing import NamedTuple

from ptlint.conversations.edits.occasions import Occasions
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import (
    close_operands,
    counts_back,
    is_last_index,
    is_operation,
    is_range,
    is_reversed,
    stops_early,
    wider_operands,
)
from ptlint.conversations.timing.picks import picks_by_age, stays_in_last_turn
from ptlint.conversations.timing.positions import Condition, Timing, conditions_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Index,
    Loop,
    Mapping,
    Operation,
    Param,
    Position,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.mutations import Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source


class Which(Enum):
    FIRST = auto()
    NEWEST = auto()
    EARLIER = auto()
    EVERY = auto()


class Rewrite(NamedTuple):
    """A change inside messages."""

    which: Which
    fact: Fact
    flow: Turn
    value: Source | None = None  # what is put there
    is_stored: bool = False


class Reach(NamedTuple):
    """How a write gets at a message."""

    flow: Turn
    mutation: Mutation
    frame: Frame | None
    which: Which
    is_stored: bool
    conditions: list[Condition]


class Reaches:
    def __init__(self, occasions: Occasions) -> None:
        self.positions, self.routines = occasions.positions, occasions.routines
        self.history, self.graph = occasions.history, occasions.graph

    @cached_property
    def by_write(self) -> dict[Write, Reach]:
        return {reach.mutation.write: reach for reach in self.all}

    @cached_property
    def all(self) -> list[Reach]:
        """Each write that replaces a message or changes something in one. A setter's counts once for each call."""
        found: dict[tuple[Write, Fact], list[tuple[Turn, Mutation]]] = {}
        for write, reached in self.history.mutations.items():
            for flow, each in reached:
                if each.alias.inside or write.action is Action.STORE:
                    found.setdefault((write, statement_of(each)), []).append((flow, each))
        return [self._reach(ways) for ways in found.values() if any(way[0].tag.phase is not Phase.NEW for way in ways)]

    def _reach(self, ways: list[tuple[Turn, Mutation]]) -> Reach:
        stored = [(flow, mutation) for flow, mutation in ways if self.history.is_store(flow)]
        flow, mutation = (stored or ways)[0]
        frame = self.graph.mutations.frame(mutation, flow.frame)
        conditions = conditions_of(mutation.write, mutation.alias.sites, frame)
        conditions = [each for each in conditions if not self.routines.precedes_request(each[0])]
        is_stored = bool(stored) or (bool(mutation.alias.inside) and not self.is_copied(flow))
        return Reach(flow, mutation, frame, self._which(mutation, frame, conditions, is_stored), is_stored, conditions)

    def is_copied(self, flow: Turn) -> bool:
        """Whether the messages in a list are copies made for this request."""
        for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY and self._is_for_one_request(each)):
            if isinstance(each.value, Copy) and each.value.kind in (Copying.DEEP, Copying.DECODED):
                return True
            pieces = [] if each.path else self.history.pieces(each)
            if any(piece.item and not isinstance(piece.item.value, Each | Index) for piece in pieces):
                return True
        return False

    def _is_for_one_request(self, flow: Turn) -> bool:
        """Also for a list that comes round a loop over the stages of a pipeline, in which nothing is sent."""
        if flow.tag.phase is not Phase.KEPT:
            return flow.tag.phase is Phase.WIRE
        way = [each.value for each in flow.onward()]
        rounds = [(each.loop, each.place.function) for each in way if isinstance(each, Choice) and each.loop]
        is_stored = any(isinstance(each, Slot) for each in way)
        return bool(rounds) and not is_stored and not any(starmap(self.routines.cadence.is_turn_loop, rounds))

    def _which(self, mutation: Mutation, frame: Frame | None, conditions: list[Condition], is_stored: bool) -> Which:
        if any(map(_is_old_part, mutation.alias.selectors)):
            return Which.EARLIER
        is_of_end = any(map(_is_new_part, mutation.alias.selectors[:1]))
        if is_stored and is_of_end and not self.positions.is_moving(conditions):
            return Which.NEWEST
        index = _index_of(mutation)
        match index:
            case Const(value=0):
                return Which.FIRST
            case Value() if is_last_index(index) or self._was_the_end(index, frame):
                return Which.NEWEST
            case Field(key=name) if "last" in name or "current" in name:
                return Which.NEWEST
            case Const():
                return Which.EARLIER
        timing = self.positions.timing(conditions)
        loops = _loops_that_pick(mutation, index)
        is_found_last = self._is_found_last(mutation, index, frame)
        is_once = is_found_last and not mutation.write.place.loops
        if is_once or any(stays_in_last_turn(loop, mutation.write) for loop in loops[:1]):
            return Which.NEWEST
        if timing is Timing.MOVING or self.positions.spares_newest(conditions):
            return Which.EARLIER
        if any(stops_early(loop, mutation.write) for loop in loops):
            return Which.NEWEST if is_reversed(loops[0]) else Which.FIRST
        if timing is Timing.NEWEST or is_found_last:
            return Which.NEWEST
        if self._looks_back(mutation, index):
            return Which.EARLIER
        return Which.EVERY if index is None or _treats_all_alike(index, is_stored) else Which.EARLIER

    def _was_the_end(self, index: Value, frame: Frame | None) -> bool:
        """Whether an index was noted as a message was added, or runs from there, and nothing is sent in between."""
        match index:
            case Position(base=Call(spelled="range", arguments=[start, _])):
                noted = self.positions.earlier_lengths(start, frame)
            case _:
                noted = self.positions.earlier_lengths(index, frame)
        function = index.place.function
        sends = self.routines.cadence.calls_that_send(function)
        is_here = bool(noted) and all(each.place.function is function for each in noted)
        return is_here and not any(each.order < send.order < index.order for each in noted for send in sends)

    def _is_found_last(self, mutation: Mutation, index: Value | None, frame: Frame | None) -> bool:
        """Whether a search that is over by the time of the write has picked the latest message of some kind."""
        picks = [index] if index else [each for each in mutation.alias.selectors if _is_next(each)]
        values = [value for each in picks for value in close_operands(each)]
        if any(isinstance(each, Each | Position) and each.loop in mutation.write.place.loops for each in values):
            return False
        return any(self.positions.finds_newest(each, frame) for each in picks)

    def _looks_back(self, mutation: Mutation, index: Value | None) -> bool:
        """Whether a loop over the history, on coming to one message, changes another that it has noted earlier."""
        walked = [loop.source for loop in mutation.write.place.loops if loop.source]
        if not any(map(self.positions.growth.holds_turns, walked)):
            return False
        is_noted = isinstance(index, Each | Index | Field | Call) or is_operation(index, "default")
        lookups = [each.base for each in mutation.alias.selectors if isinstance(each, Index)]
        return is_noted or any(isinstance(each, Mapping) and not each.place.loops for each in lookups)


def statement_of(mutation: Mutation) -> Fact:
    """The write, or the call of a helper that only stores one argument in another."""
    write, sites = mutation.write, mutation.alias.sites
    is_setter = isinstance(write.target, Param) and isinstance(write.value, Param) and not write.place.loops
    return sites[-1].call if is_setter and sites and mutation.alias.inside else write


def _pick(mutation: Mutation) -> Value | None:
    """The subscript or loop element by which a write gets from the list to a message."""
    return next((each for each in mutation.alias.selectors if isinstance(each, Each | Index)), None)


def _is_next(selector: Value) -> bool:
    return isinstance(selector, Index) and selector.advances


def _index_of(mutation: Mutation) -> Value | None:
    if not mutation.alias.inside:
        return mutation.write.key
    pick = _pick(mutation)
    return pick.index if isinstance(pick, Index) else None


def _loops_that_pick(mutation: Mutation, index: Value | None) -> list[Loop]:
    values = [*(close_operands(index) if index else ()), _pick(mutation)]
    return [each.loop for each in values if isinstance(each, Position | Each)]


def _is_old_part(selector: Value) -> bool:
    if not isinstance(selector, Slice) or selector.upper is None:
        return False
    shortens_text = any(isinstance(use, Operation | Text) for use in selector.uses)
    return not shortens_text


def _is_new_part(selector: Value) -> bool:
    """Whether a slice has the last few messages, or those added since the length was taken."""
    start = selector.lower if isinstance(selector, Slice) and not selector.upper else None
    return start is not None and (counts_back(start) or is_last_index(start))


def _treats_all_alike(index: Value, is_stored: bool) -> bool:
    """Whether an index runs over the whole list, or finds messages in a copy by what they hold."""
    if isinstance(index, Position) and _counts_to_end(index):
        return True
    return not is_stored and not any(map(picks_by_age, wider_operands(index)))


def _counts_to_end(position: Position) -> bool:
    bounds = close_operands(position.base)
    if any(isinstance(each, Slice) or is_operation(each, "-") for each in bounds):
        return False
    return not is_range(position.base) or any(is_operation(each, "len") for each in bounds)
