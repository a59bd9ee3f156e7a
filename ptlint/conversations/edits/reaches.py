"""Which messages a write gets at, and whether they are the stored ones or copies."""

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.positions import (
    Condition,
    Positions,
    Timing,
    conditions_of,
    is_last_index,
    is_reversed,
    stops_early,
)
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Index,
    Operation,
    Position,
    Slice,
    Text,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.mutations import Mutation
from ptlint.flow.sources import Source


class Which(Enum):
    FIRST = auto()
    NEWEST = auto()
    EARLIER = auto()
    EVERY = auto()


class Rewrite(NamedTuple):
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
    def __init__(self, positions: Positions) -> None:
        self.positions, self.history, self.graph = positions, positions.history, positions.graph

    @cached_property
    def by_write(self) -> dict[Write, Reach]:
        found = {}
        for write, reached in self.history.mutations.items():
            inner = [each for each in reached if each[1].alias.inside or write.action is Action.STORE]
            stored = [each for each in inner if self.history.is_store(each[0])]
            if inner and any(flow.tag.phase is not Phase.NEW for flow, _ in inner):
                flow, mutation = (stored or inner)[0]
                frame = self.graph.mutations.frame(mutation, flow.frame)
                conditions = conditions_of(write, mutation.alias.sites, frame)
                is_stored = bool(stored) or (bool(mutation.alias.inside) and not self.is_copied(flow))
                found[write] = Reach(
                    flow,
                    mutation,
                    frame,
                    self._which(write, mutation, frame, conditions, is_stored),
                    is_stored,
                    conditions,
                )
        return found

    def is_copied(self, flow: Turn) -> bool:
        """Whether the messages in a list are copies made for this request."""
        for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY and each.tag.phase is Phase.WIRE):
            if isinstance(each.value, Copy) and each.value.kind in (Copying.DEEP, Copying.DECODED):
                return True
            items = [piece.item for piece in self.history.pieces(each) if piece.item] if not each.path else []
            if any(not isinstance(item.value, Each | Index) for item in items):
                return True
        return False

    def _which(
        self, write: Write, mutation: Mutation, frame: Frame | None, conditions: list[Condition], is_stored: bool
    ) -> Which:
        selectors = mutation.alias.selectors
        picks = [each for each in selectors if isinstance(each, Each | Index)]
        index = (
            write.key
            if not mutation.alias.inside
            else picks[0].index
            if picks and isinstance(picks[0], Index)
            else None
        )
        if any(isinstance(each, Slice) and self._is_old_part(each) for each in selectors):
            return Which.EARLIER
        if isinstance(index, Const):
            return Which.FIRST if index.value == 0 else Which.NEWEST if index.value == -1 else Which.EARLIER
        if index and is_last_index(index):
            return Which.NEWEST
        timing = self.positions.timing(conditions)
        loops = (
            [each.loop for each in computed_from([index])[:12] if isinstance(each, Position | Each)] if index else []
        )
        loops += [picks[0].loop] if picks and isinstance(picks[0], Each) else []
        if timing is not Timing.MOVING and any(stops_early(loop, write) for loop in loops):
            return Which.NEWEST if is_reversed(loops[0]) else Which.FIRST
        if timing is Timing.NEWEST:
            return Which.NEWEST
        is_counted = isinstance(index, Position) and not self._is_short_range(index)
        is_by_content = (
            index is not None
            and not is_stored
            and not any(map(self.positions.picks_by_age, computed_from([index])[:30]))
        )
        return (
            Which.EVERY if timing is Timing.FIXED and (index is None or is_counted or is_by_content) else Which.EARLIER
        )

    @staticmethod
    def _is_old_part(part: Slice) -> bool:
        is_text = any(isinstance(use, Operation | Text) for use in part.uses)
        return part.upper is not None and not is_text

    @staticmethod
    def _is_short_range(position: Position) -> bool:
        values = computed_from([position.base])[:10]
        whole = any(isinstance(each, Operation) and each.operator == "len" for each in values)
        is_range = isinstance(position.base, Call) and position.base.spelled == "range"
        shortened = any(
            isinstance(each, Slice) or (isinstance(each, Operation) and each.operator == "-") for each in values
        )
        return shortened or (is_range and not whole)
