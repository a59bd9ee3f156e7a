"""Expressions that take some turns of a history and leave others: slices, filters, bounded queues and queries."""

import re
from enum import IntEnum
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, guards_in_loop
from ptlint.conversations.history.lists import Piece, Shape, computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.cadence import root_of
from ptlint.conversations.timing.positions import (
    Positions,
    Timing,
    conditions_along,
    is_reversed,
    stops_early,
)
from ptlint.conversations.timing.volatility import Volatility
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Copy,
    Copying,
    Fact,
    Field,
    Guard,
    Operation,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import Changing
from ptlint.knowledge.senders import HISTORY_FILTERS, HISTORY_WINDOWS

_NEWEST_ROWS = re.compile(r"\bdesc\s+limit\b", re.IGNORECASE)
_STORED_ORDER = re.compile(r"id|time|date|creat|index|seq|order|\bts\b|pos")


class Loss(IntEnum):
    """In the order in which one function's cuts stand for each other."""

    SUMMARY = 1
    MIDDLE = 2
    WINDOW = 3
    ORDER = 4
    REPLACED = 5


class Cut(NamedTuple):
    loss: Loss
    fact: Fact
    flow: Turn
    tail: Fact | None = None  # where the kept turns are picked, if that is elsewhere


class Selections:
    def __init__(self, volatility: Volatility, positions: Positions) -> None:
        self.volatility, self.positions, self.cadence = volatility, positions, volatility.cadence
        self.history, self.graph = positions.history, positions.graph

    @cached_property
    def all(self) -> dict[Turn, Cut]:
        flows = [flow for flow in self.history.of(Role.HISTORY) if flow.tag.phase is not Phase.NEW]
        return {flow: cut for flow in flows if self._may_select(flow) and (cut := self._selection(flow))}

    def _may_select(self, flow: Turn) -> bool:
        return flow in self.history.with_past or (flow.tag.phase is Phase.KEPT and isinstance(flow.value, Copy))

    def _selection(self, flow: Turn) -> Cut | None:
        match value := flow.value:
            case Slice() if self._is_window(value, flow):
                return Cut(Loss.WINDOW, value, flow)
            case Copy(kind=Copying.BOUNDED):
                return Cut(Loss.WINDOW, value, flow)
            case Copy(kind=Copying.SORTED) if self.reorders(value.settings):
                return Cut(Loss.ORDER, value, flow)
            case Call() if not self.graph.calls.callees(value):
                if value.spelled in HISTORY_FILTERS:
                    return Cut(Loss.MIDDLE, value, flow)
                return Cut(Loss.WINDOW, value, flow) if self._takes_newest(value, flow.frame) else None
        walks: dict[object, list[Piece]] = {}
        for piece in self.history.pieces(flow):
            if piece.shape is Shape.WALK and self.history.has_past(piece.source):
                walks.setdefault(piece.loop, []).append(piece)
        return next(filter(None, (self._walk(flow, each) for each in walks.values())), None)

    def _takes_newest(self, call: Call, frame: Frame | None) -> bool:
        if call.spelled in HISTORY_WINDOWS:
            return "first" not in self.graph.strings(call.keywords, frame)
        chain = [call]
        while isinstance(chain[-1].function, Field) and isinstance(inner := chain[-1].function.base, Call):
            chain.append(inner)
        words = [word for each in chain for part in each.arguments for word in self.graph.strings(part, frame)]
        is_range = call.spelled == "lrange" and len(call.arguments) == 3 and text_of(call.arguments[1]).startswith("-")
        is_limited = any(each.spelled == "limit" for each in chain) and bool(
            re.search(r"desc|, -1|\(\W-", text_of(call))
        )
        return is_range or is_limited or any(map(_NEWEST_ROWS.search, words))

    @staticmethod
    def reorders(settings: Value | None) -> bool:
        key = getattr(settings, "entries", {}).get("key")
        return key is not None and not _STORED_ORDER.search(text_of(key))

    def _is_window(self, cut: Slice, flow: Turn) -> bool:
        lower = cut.lower
        if lower is None or not self.history.has_past(Source(cut.base, (), flow.frame)):
            return False
        if isinstance(lower, Const) and isinstance(lower.value, int):
            if lower.value < 0:
                return lower.value < -1 and cut.upper is None
            guards = [(guard, flow.frame) for guard in cut.place.guards()]
            return (
                cut.upper is None
                and self.positions.timing(guards) is Timing.MOVING
                and not self.positions.names(guards, "system")
            )
        if isinstance(lower, Operation) and lower.operator == "len" and self.history.holds_turns(lower.parts[0]):
            return False
        return not self.positions.is_boundary(lower, flow.frame)

    def _walk(self, flow: Turn, walks: list[Piece]) -> Cut | None:
        first = walks[0]
        write, loop, frame = first.fact, first.loop, first.item.frame if first.item else None
        if not isinstance(write, Write) or not loop:
            return None
        if exits := stops_early(loop, write):  # walking forward, that only leaves out the end
            if not is_reversed(loop) or self.positions.names([(guard, frame) for guard in exits], "compaction"):
                return None
            return Cut(Loss.WINDOW, min((guard.test for guard in exits), key=lambda test: test.order), flow)
        guards = [guard for guard in _dropping_guards(first, write) if not self.admits_turns(first, guard, frame)]
        turns = [samples.message(role) for role in ("user", "assistant")]
        if first.element and not any(assuming(self.graph, first.element, turn).allows(guards, frame) for turn in turns):
            return None  # only system messages are kept, so the conversation starts over
        moving = [guard for guard in guards if self.positions.timing([(guard, frame)]) is Timing.MOVING]
        if moving:
            return Cut(Loss.WINDOW if is_reversed(loop) else Loss.MIDDLE, moving[-1].test, flow)
        selective = [guard for guard in guards if self._can_drop(first, guard, frame)]
        if selective and (
            self.replaces_store(flow) or self.is_occasional(flow) or self._tests_what_changes(selective, frame)
        ):
            return Cut(Loss.MIDDLE, selective[-1].test, flow)
        return None

    def is_occasional(self, flow: Turn) -> bool:
        """Whether a list is made only once the history has grown, by a test in its function or that one's caller."""
        frames = (flow.frame, flow.frame.outer) if flow.frame else (None,)
        nearby = takewhile(lambda each: each.frame in frames and not isinstance(each.value, Slot), flow.onward())
        return self.positions.timing(conditions_along(nearby)) is Timing.MOVING

    def replaces_store(self, flow: Turn) -> bool:
        """Whether the list is made from the stored history and then takes its place, while the conversation lives."""
        writes = [
            each.via
            for each in flow.onward()
            if isinstance(each.via, Write) and each.via.action in (Action.ASSIGN, Action.SPLICE)
        ]
        if flow.value in self.on_the_wire:  # it is done for every request anyway
            return False
        stores = any(isinstance(each.value, Slot) for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY))
        if writes:
            return (stores or writes[0].action is Action.SPLICE) and self.cadence.is_late(writes[0])
        return flow.tag.phase is Phase.KEPT and not any(isinstance(each.value, Slot) for each in flow.onward())

    @cached_property
    def on_the_wire(self) -> set[Value | Slot]:
        return {flow.value for flow in self.history.of(Role.HISTORY) if flow.frame and not self.history.is_kept(flow)}

    def admits_turns(self, walk: Piece, guard: Guard, frame: Frame | None) -> bool:
        """Whether a guard holds for every user and assistant turn, and so is only about other messages."""
        element, turns = walk.element, [samples.message(role) for role in ("user", "assistant")]
        return element is not None and all(
            assuming(self.graph, element, turn).ensures([guard], frame) for turn in turns
        )

    def _can_drop(self, walk: Piece, guard: Guard, frame: Frame | None) -> bool:
        """False for a test that only leaves out messages with no content."""
        assert walk.element
        tested = list(self.positions.inputs(guard.test, frame))
        is_about_type = any(isinstance(each, Operation) and each.operator == "isinstance" for each in tested)
        if walk.element not in computed_from([guard.test]) or (
            is_about_type and not self.positions.names([(guard, frame)], "tool")
        ):
            return False
        is_presence = all(not isinstance(each, Const) or not each.value for each in tested)
        keys = {each.key for each in tested if isinstance(each, Field)} - {"strip", "get"}
        return not (
            is_presence
            and keys <= {"content", "role", "tool_calls"}
            and not any(isinstance(each, Operation) and each.operator in ("in", "not in", "!=") for each in tested)
        )

    def _tests_what_changes(self, guards: list[Guard], frame: Frame | None) -> bool:
        """Whether a filter goes by the latest input, the clock, or a mark that is set on a message later."""
        changes = self.volatility.survey([Source(guard.test, (), frame) for guard in guards], as_test=True).changes
        if any(change.kind in (Changing.INPUT, Changing.CLOCK, Changing.RETRIEVAL) for change in changes):
            return True
        keys = {each.key for guard in guards for each in computed_from([guard.test])[:20] if isinstance(each, Field)}
        flags = [
            (write, reached[0][1])
            for write, reached in self.history.mutations.items()
            if write.constant_key in keys - {"content", "role"}
        ]
        return any(len(mutation.alias.inside) == 1 and self.cadence.is_late(write) for write, mutation in flags)


def _dropping_guards(walk: Piece, write: Write) -> list[Guard]:
    """The tests that a message must pass to get into the list in any form, merged into another included."""
    body, loop = write.place.function.lowered, walk.loop
    assert body
    additions = [each for each in body.writes if loop in each.place.loops and each.value and _same_list(each, write)]
    guards = [guards_in_loop(each, loop) for each in additions] or [guards_in_loop(write, loop)]
    common = [guard for guard in guards[0] if all(guard in others for others in guards)]
    skips = [jump for jump in body.jumps if jump.kind == "continue" and jump.place.loops[-1:] == (loop,)]
    bare = [jump for jump in skips if not any(set(each) <= set(jump.place.guards(loop)) for each in guards)]
    passed = [guard._replace(truth=not guard.truth) for jump in bare for guard in list(jump.place.guards(loop))[:1]]
    is_merging = len(bare) < len(skips)
    return [guard for guard in common if not (guard.early and is_merging)] or passed


def _same_list(first: Write, second: Write) -> bool:
    one, other = root_of(first.target), root_of(second.target)
    return one is other or (one.name is not None and one.name == other.name)
