"""Edits to the list of messages: turns dropped from its start or middle, replaced by a summary, or moved."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from ptlint.conversations import samples
from ptlint.conversations.cadence import root_of
from ptlint.conversations.filters import assuming, guards_in_loop
from ptlint.conversations.history import Turn
from ptlint.conversations.lists import Piece, Shape, computed_from
from ptlint.conversations.positions import (
    Condition,
    Positions,
    Timing,
    conditions_along,
    conditions_of,
    is_last_index,
    is_reversed,
    stops_early,
)
from ptlint.conversations.roles import Phase, Role
from ptlint.conversations.shapes import is_built
from ptlint.conversations.volatility import Volatility
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Fact,
    Field,
    Global,
    Guard,
    Index,
    Items,
    Operation,
    Param,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.memo import remembered
from ptlint.flow.mutations import Mutation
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


class Assembly(NamedTuple):
    """A list made of earlier turns with something before or after them."""

    flow: Turn
    before: list[Piece]
    turns: list[Piece]
    between: list[Piece]
    after: list[Piece]
    tail: Cut | None  # how the last run of turns was cut from the history


class Cuts:
    def __init__(self, volatility: Volatility, positions: Positions) -> None:
        self.volatility, cadence = volatility, volatility.cadence
        self.cadence, self.positions, self.history, self.graph = cadence, positions, cadence.history, cadence.graph

    @cached_property
    def all(self) -> list[Cut]:
        """At most one for each function: its other cuts tidy up after that one."""
        explained: set[Turn] = set()
        found: list[Cut] = []
        for assembly in self.assemblies:
            if assembly.tail and (cut := self._joined(assembly, assembly.tail)) is not assembly.tail:
                explained.update(self._selected_with(assembly.tail))
                found += [cut] if cut else []
        found += filter(None, map(self._splice, self.assemblies))
        found += [cut for cut in self._selections.values() if cut.flow not in explained]
        found += [cut for write, reached in self.history.mutations.items() if (cut := self._mutation(write, reached))]
        found = [cut for cut in found if not self._follows_compaction(cut.fact)]
        by_function: dict[object, Cut] = {}
        for cut in sorted(
            found, key=lambda cut: (cut.loss is Loss.ORDER, cut.loss is not Loss.SUMMARY, cut.fact.order)
        ):
            by_function.setdefault(cut.fact.place.function, cut)
        return list(by_function.values())

    def _selected_with(self, tail: Cut) -> list[Turn]:
        """The flows of a tail that an assembly accounts for: none, if it also goes to requests by itself."""
        if tail.flow.tag.phase is Phase.KEPT and tail.flow.value in self._on_the_wire:
            return []
        return [flow for flow, cut in self._selections.items() if cut.fact is tail.fact]

    def _follows_compaction(self, fact: Fact) -> bool:
        """Whether the turns that go are those which a compaction block now stands for."""
        requests = self.history.route.requests
        here = [each for each in requests if each.call.place.function is fact.place.function]
        guards = [(guard, None) for guard in fact.place.guards() if guard.truth and not guard.early]
        return any(each.asks_for_compaction(self.graph) for each in here) or self.names(guards, "compaction")

    @cached_property
    def _selections(self) -> dict[Turn, Cut]:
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
            case Copy(kind=Copying.SORTED) if self._reorders(value.settings):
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
    def _reorders(settings: Value | None) -> bool:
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
                and not self.names(guards, "system")
            )
        if isinstance(lower, Operation) and lower.operator == "len" and self.history.holds_turns(lower.parts[0]):
            return False
        return not self.is_boundary(lower, flow.frame)

    def is_boundary(self, index: Value, frame: Frame | None) -> bool:
        """Whether an index only passes the leading system messages, or finds the last compaction block."""
        values = self.positions.inputs(index, frame)
        guards: list[Condition] = [(guard, None) for value in values for guard in value.place.guards()]
        guards += [(guard, frame) for use in index.uses for guard in use.place.guards()]
        guards += [(Guard(value, True), None) for value in values if isinstance(value, Operation)]
        if self.names(guards, "compaction"):
            return True
        subtracts = any(map(_subtracts, values))
        by_size = any(
            isinstance(each, Operation) and each.operator == ">"
            for guard, _ in guards
            for each in computed_from([guard.test])
        )
        counts_system = any(
            isinstance(value, Operation)
            and value.operator == "len"
            and any("system" in text_of(each) for each in computed_from(value.parts)[:6])
            for value in values
        )
        return not subtracts and (counts_system or (self.names(guards, "system") and not by_size))

    def names(self, conditions: Iterable[Condition], word: str) -> bool:
        """Whether a test compares with this word, or with an enum member or class named after it."""
        return any(word in self._words(guard.test, frame) for guard, frame in conditions)

    @remembered(frozenset())
    def _words(self, test: Value, frame: Frame | None) -> frozenset[str]:
        values = (*computed_from([test])[:40], *self.positions.inputs(test, frame))
        words = [
            each.value if isinstance(each, Const) else each.key if isinstance(each, Field) else each.name
            for each in values
            if isinstance(each, Const | Field | Global)
        ]
        return frozenset(str(word).lower().removesuffix("message") for word in words)

    def _walk(self, flow: Turn, walks: list[Piece]) -> Cut | None:
        first = walks[0]
        write, loop, frame = first.fact, first.loop, first.item.frame if first.item else None
        if not isinstance(write, Write) or not loop:
            return None
        if exits := stops_early(loop, write):  # walking forward, that only leaves out the end
            if not is_reversed(loop) or self.names([(guard, frame) for guard in exits], "compaction"):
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
        if flow.value in self._on_the_wire:  # it is done for every request anyway
            return False
        stores = any(isinstance(each.value, Slot) for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY))
        if writes:
            return (stores or writes[0].action is Action.SPLICE) and self.cadence.is_late(writes[0])
        return flow.tag.phase is Phase.KEPT and not any(isinstance(each.value, Slot) for each in flow.onward())

    @cached_property
    def _on_the_wire(self) -> set[Value | Slot]:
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
        tested = [each for each in self.positions.inputs(guard.test, frame)]
        is_about_type = any(isinstance(each, Operation) and each.operator == "isinstance" for each in tested)
        if walk.element not in computed_from([guard.test]) or (
            is_about_type and not self.names([(guard, frame)], "tool")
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

    @cached_property
    def assemblies(self) -> list[Assembly]:
        found = []
        for flow in self.history.of(Role.HISTORY):
            if isinstance(flow.value, Slot) or flow.tag.phase is Phase.NEW:
                continue
            pieces = [each for each in self.history.pieces(flow) if self._is_part(each, flow)]
            if isinstance(flow.value, Copy | Slice | Call | Index) and pieces and flow in self.history.with_past:
                front = sum(
                    isinstance(each.fact, Write)
                    and each.fact.action is Action.INSERT
                    and each.fact.constant_key in (0, 1)
                    for each in pieces
                )
                pieces = sorted(pieces, key=lambda each: getattr(each.fact, "constant_key", None) not in (0, 1))
                pieces.insert(front, Piece(Shape.LIST, Source(flow.value, (), flow.frame), flow.value))
            past = [index for index, piece in enumerate(pieces) if self._holds_past(piece, pieces[:index])]
            if past and len(pieces) > 1:
                inner = pieces[past[0] : past[-1] + 1]
                turns = [pieces[index] for index in past]
                between = [piece for piece in inner if piece not in turns and not _in_loop_of(piece, turns)]
                before, after = (
                    [each for each in part if not _in_loop_of(each, turns)]
                    for part in (pieces[: past[0]], pieces[past[-1] + 1 :])
                )
                found.append(Assembly(flow, before, turns, between, after, self._cut_in(turns[-1])))
        return found

    def _holds_past(self, piece: Piece, earlier: list[Piece]) -> bool:
        if piece.shape is Shape.ITEM or not self.history.has_past(piece.source):
            return False
        return not (self.is_made_for_request(piece) and any(self.history.has_past(each.source) for each in earlier))

    def is_made_for_request(self, piece: Piece) -> bool:
        """Whether a list that a copy is extended with comes from a call that has nothing from the stored history."""
        flows = (
            self.history.at(Role.HISTORY, piece.source)
            if isinstance(piece.fact, Write) and piece.shape is Shape.LIST
            else []
        )
        is_yielded = isinstance(piece.fact, Write) and piece.fact.call is None
        is_call = not is_yielded and any(
            isinstance(flow.value, Call) for flow in self.graph.trace(*piece.source[:3], 3)
        )
        upstream = (each for flow in flows for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY))
        return (
            bool(flows)
            and is_call
            and not any(each.frame is piece.source.frame and isinstance(each.value, Param | Field) for each in upstream)
        )

    @staticmethod
    def _is_part(piece: Piece, flow: Turn) -> bool:
        """False for a write that replaces the list's start, or that reaches it only on a later pass of a loop."""
        write, made = piece.fact, flow.fact
        if not isinstance(write, Write):
            return True
        if write.action is Action.SPLICE:
            return getattr(write.key, "lower", None) is not None
        return not (made and made.place.function is write.place.function and write.order < made.order)

    def _unjoined(self, piece: Piece) -> Iterator[Turn]:
        """The lists that a piece is a plain copy or selection of."""

        def is_plain(flow: Turn) -> bool:
            is_joined = (
                sum(each.shape is not Shape.WALK for each in self.history.pieces(flow)) > 1 if not flow.path else False
            )
            return flow.tag.role is Role.HISTORY and not isinstance(flow.value, Slot) and not is_joined

        for start in self.history.at(Role.HISTORY, piece.source):
            yield from start.upstream(is_plain) if is_plain(start) else ()

    def _cut_in(self, piece: Piece) -> Cut | None:
        here = piece.source.frame
        nearby = (flow for flow in self._unjoined(piece) if _is_beside(flow.frame, here))
        cuts = (self._selections.get(flow) for flow in nearby)
        return next((cut for cut in cuts if cut and cut.loss is Loss.WINDOW and not isinstance(cut.fact, Copy)), None)

    def head_of(self, piece: Piece) -> Slice | None:
        slices = (flow.value for flow in self._unjoined(piece) if not flow.path)
        return next(
            (
                each
                for each in slices
                if isinstance(each, Slice) and each.upper and not isinstance(each.lower, Operation)
            ),
            None,
        )

    def _joined(self, assembly: Assembly, tail: Cut) -> Cut | None:
        """What a tail of the history amounts to, given what is put before it."""
        flow, fact = assembly.flow, assembly.flow.fact
        assert fact
        heads = [head for piece in assembly.turns[:-1] if (head := self.head_of(piece))]
        if isinstance(tail.fact, Slice) and any(same_bound(head.upper, tail.fact.lower) for head in heads):
            return None
        next_one = tail.fact.lower if isinstance(tail.fact, Slice) else None
        if isinstance(next_one, Operation) and any(same_bound(head.upper, next_one.parts[0]) for head in heads):
            is_lasting = flow.tag.phase is Phase.KEPT or not flow.frame or self.is_occasional(flow)
            return Cut(Loss.REPLACED if assembly.between else Loss.MIDDLE, fact, flow) if is_lasting else None
        added = [piece for piece in assembly.before + assembly.between if not self._is_kept_message(piece)]
        if any(map(self.is_compaction, added)):
            return None
        if isinstance(assembly.turns[-1].fact, Write) and assembly.turns[-1].shape is Shape.LIST:
            fact = assembly.turns[-1].fact
        if any(map(self._is_summary, added)) or any(map(self._holds_summary, assembly.turns[:-1])):
            return Cut(Loss.SUMMARY, fact, flow, tail.fact)
        if heads or any(self._is_kept_message(piece) for piece in assembly.before):
            return Cut(Loss.MIDDLE, fact, flow, tail.fact)
        return tail

    def _splice(self, assembly: Assembly) -> Cut | None:
        """Something put between the two halves of the history."""
        head = self.head_of(assembly.turns[0])
        rest = [flow.value for flow in islice(self._unjoined(assembly.turns[-1]), 4) if isinstance(flow.value, Slice)]
        if not head or not head.upper or not any(same_bound(head.upper, each.lower) for each in rest):
            return None
        inserted = [each for each in assembly.turns[1:-1] if not self.head_of(each)]
        is_at_start = isinstance(head.upper, Const) and head.upper.value == 1
        inserted += [] if is_at_start or self.is_boundary(head.upper, assembly.flow.frame) else assembly.between
        return Cut(Loss.ORDER, inserted[0].fact, assembly.flow) if inserted else None

    def _is_kept_message(self, piece: Piece) -> bool:
        flows = self.graph.trace(*piece.source[:3])[:6] if piece.shape is Shape.ITEM else []
        return any(isinstance(flow.value, Index) and self.positions.is_message(flow.value) for flow in flows)

    def messages_in(self, piece: Piece) -> list[tuple[Value, Frame | None]]:
        source = piece.item or piece.source
        origins = self.graph.origins(source.value, ("[]",) if piece.shape is Shape.LIST else (), source.frame)
        return [
            (flow.value, flow.frame)
            for flow in origins
            if isinstance(flow.value, Value) and is_built(self.graph, flow.value)
        ]

    def is_compaction(self, piece: Piece) -> bool:
        """Whether a piece holds what an on-demand compaction returned."""
        compactions = [each.call for each in self.history.route.requests if each.asks_for_compaction(self.graph)]
        source = piece.source
        path = ("[]", "content") if piece.shape is Shape.LIST else ("content",)
        flows = self.graph.trace(source.value, path, source.frame)
        named = any("compaction" in self.graph.strings(message, frame) for message, frame in self.messages_in(piece))
        return named or any(flow.value in compactions and flow.path[-1:] != ("text",) for flow in flows)

    def _holds_summary(self, head: Piece) -> bool:
        """Whether the list before a tail is itself some kept messages and a summary."""
        flows = islice(
            (each for flow in self.history.at(Role.HISTORY, head.source) for each in flow.upstream(_is_local_list)), 8
        )
        lists = [
            flow
            for flow in flows
            if not flow.path and isinstance(flow.value, Items | Operation) and not self.history.is_store(flow)
        ]
        pieces = [piece for flow in lists for piece in self.history.pieces(flow)]
        return any(
            self._is_summary(piece)
            for piece in pieces
            if piece.shape is not Shape.WALK and not self.history.has_past(piece.source)
        )

    def _is_summary(self, piece: Piece) -> bool:
        for message, frame in self.messages_in(piece):
            is_fixed = all(isinstance(flow.value, Const) for flow in self.graph.origins(message, ("content",), frame))
            is_prompt = self.history.role_of(message, frame) == "system" and "summar" not in text_of(message).lower()
            if not is_prompt and not (is_fixed and self.graph.is_fully_known(message, ("content",), frame)):
                return True
        return False

    def _mutation(self, write: Write, reached: list[tuple[Turn, Mutation]]) -> Cut | None:
        whole = [
            (flow, mutation)
            for flow, mutation in reached
            if not mutation.alias.inside and flow.tag.phase is not Phase.NEW
        ]
        if not whole:
            return None
        stored = [each for each in whole if self.history.is_store(each[0])]
        flow, mutation = (stored or whole)[0]
        frame = self.graph.mutations.frame(mutation, flow.frame)
        conditions = conditions_of(write, mutation.alias.sites, frame)
        is_moving = self.positions.timing(conditions) is Timing.MOVING
        if (
            not is_moving
            and self.names([each for each in conditions if not each[0].early][:2], "system")
            and write.constant_key == 0
        ):
            return None
        loss = self._loss(write, frame, bool(stored), is_moving)
        return Cut(loss, write, flow) if loss else None

    def _loss(self, write: Write, frame: Frame | None, is_stored: bool, is_moving: bool) -> Loss | None:
        key = write.key
        match write.action:
            case Action.DELETE if key and not is_last_index(key) and not isinstance(write.constant_key, str):
                if (write.constant_key == 0 and self._drains(write)) or not (is_stored or is_moving):
                    return None
                return Loss.WINDOW if write.constant_key == 0 else Loss.MIDDLE
            case Action.REMOVE if not write.place.handler and (is_stored or is_moving):
                return Loss.MIDDLE
            case Action.SPLICE if isinstance(key, Slice) and key.upper and not _is_empty_range(key):
                if write.value and not (isinstance(write.value, Const) or not write.value.operands()):
                    piece = Piece(Shape.LIST, Source(write.value, (), frame), write)
                    return None if self.is_compaction(piece) or self.history.has_past(piece.source) else Loss.SUMMARY
                return Loss.MIDDLE if key.lower else Loss.WINDOW
            case Action.INSERT | Action.SPLICE if key and write.value and not self._refills(write):
                if (isinstance(key, Slice) and not key.upper) or self._answers_tool_call(write, frame):
                    return None
                if is_last_index(key):
                    return None
                if is_stored:
                    return Loss.ORDER if self.cadence.is_late(write) and self._outlives(write) else None
                from_end = any(map(_subtracts, computed_from([key])[:8]))
                return Loss.ORDER if from_end and not self.is_boundary(key, frame) else None
            case Action.SORT if write.call and self._reorders(write.call.keywords):
                return Loss.ORDER
        return None

    def _answers_tool_call(self, insert: Write, frame: Frame | None) -> bool:
        """Whether an insert supplies a missing tool result, without which nothing after it was ever accepted."""
        words = self.graph.strings(insert.value, frame) if insert.value else []
        return not {"tool_result", "toolResult", "tool", "function"}.isdisjoint(words)

    def _outlives(self, write: Write) -> bool:
        """False for an insert into a working copy that is made anew for each turn."""
        target = write.target
        return not isinstance(target, Copy | Operation) or target.place.loops != write.place.loops

    def _refills(self, write: Write) -> bool:
        flows = self.history.of(Role.HISTORY)
        return any(
            piece.fact is write and piece.shape is Shape.WALK for flow in flows for piece in self.history.pieces(flow)
        )

    def _drains(self, write: Write) -> bool:
        """Whether each message that is popped goes on into the next list."""
        popped = write.call
        return popped is not None and any(flow.value is popped for flow in self.history.of(Role.MESSAGE))


def same_bound(first: Value | None, second: Value | None) -> bool:
    if first is None or second is None:
        return False
    return first is second or (not isinstance(first, Choice) and spelling_of(first) == spelling_of(second))


def _in_loop_of(piece: Piece, turns: list[Piece]) -> bool:
    """Whether a piece is added by the same loop that walks the history, as a converter's extra messages are."""
    return any(each.loop and each.loop in piece.fact.place.loops for each in turns)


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


def _is_empty_range(bounds: Slice) -> bool:
    return same_bound(bounds.lower, bounds.upper) or (isinstance(bounds.upper, Const) and bounds.upper.value == 0)


def _subtracts(value: Value) -> bool:
    is_negative = isinstance(value, Const) and isinstance(value.value, int) and value.value < -1
    return is_negative or (isinstance(value, Operation) and value.operator in ("-", "negative"))


def _is_local_list(flow: Turn) -> bool:
    return flow.tag.role is Role.HISTORY and not isinstance(flow.value, Slot | Slice | Param)


def _is_beside(frame: Frame | None, here: Frame | None) -> bool:
    """Whether a value is in this call, in its caller, or in a helper that it calls."""
    inner = frame.outer if frame else None
    return here in (frame, inner, inner.outer if inner else frame) or (here is not None and here.outer is frame)
