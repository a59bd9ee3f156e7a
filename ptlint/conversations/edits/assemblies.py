"""Lists that put something before, between or after earlier turns."""

from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.edits.contents import Contents
from ptlint.conversations.edits.selections import Cut, Loss, Selections
from ptlint.conversations.history.lists import Piece, Shape, insertion_index
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import (
    close_operands,
    counts_back,
    is_last_index,
    is_loop_variable,
    is_operation,
    same_bound,
)
from ptlint.conversations.timing.guards import exclusive
from ptlint.facts.describe import text_of
from ptlint.facts.records import Action, Call, Choice, Const, Copy, Field, Index, Items, Operation, Slice, Value, Write
from ptlint.flow.calls import Frame
from ptlint.flow.sources import Source


class Assembly(NamedTuple):
    """A list made of earlier turns with something before or after them."""

    flow: Turn
    value: Value
    before: list[Piece]
    turns: list[Piece]
    between: list[Piece]
    after: list[Piece]
    tail: Cut | None  # how the last run of turns was cut from the history


class Assemblies(Contents):
    """Finds the assemblies, and can say what each of their pieces holds."""

    def __init__(self, selections: Selections) -> None:
        super().__init__(selections.positions)
        self.selections, self.cadence = selections, selections.cadence

    @cached_property
    def all(self) -> list[Assembly]:
        flows = [flow for flow in self.history.of(Role.HISTORY) if flow.tag.phase is not Phase.NEW]
        assemblies = (self._assembly(flow, flow.value) for flow in flows if isinstance(flow.value, Value))
        return list(filter(None, assemblies))

    def _assembly(self, flow: Turn, value: Value) -> Assembly | None:
        pieces = self._pieces(flow, value)
        past = [index for index, piece in enumerate(pieces) if self._holds_past(piece, pieces[:index])]
        if not past or len(pieces) == 1:
            return None
        turns = [pieces[index] for index in past]

        def added(part: list[Piece]) -> list[Piece]:
            others = (piece for piece in part if piece not in turns and not _in_loop_of(piece, turns))
            return [piece for piece in others if not all(exclusive(piece.fact, each.fact) for each in turns)]

        first, last = past[0], past[-1]
        before, between, after = added(pieces[:first]), added(pieces[first:last]), added(pieces[last:])
        tail = self._window_in(turns[-1])
        if not tail and before and first == last and flow.tag.phase is Phase.KEPT:
            tail = self._added_meanwhile(turns[-1]) if any(map(self.is_summary, before)) else None
        return Assembly(flow, value, before, turns, between, after, tail)

    def _added_meanwhile(self, piece: Piece) -> Cut | None:
        """The turns from a length that was noted on an earlier pass or call, as when a summary was started."""
        for flow in self.unjoined(piece):
            if isinstance(rest := flow.value, Slice) and isinstance(rest.lower, Choice | Field):
                return Cut(Loss.WINDOW, rest, flow) if self.positions.earlier_lengths(rest.lower, flow.frame) else None
        return None

    def _pieces(self, flow: Turn, value: Value) -> list[Piece]:
        """In order. For a copy of the history that is added to, the copied turns are one of them."""
        pieces = [piece for piece in self.history.pieces(flow) if _is_part(piece, value)]
        if not pieces or not isinstance(value, Copy | Slice | Call | Index) or flow not in self.history.with_past:
            return pieces
        copied = Piece(Shape.LIST, Source(value, (), flow.frame), value)
        return [*filter(_goes_in_front, pieces), copied, *(piece for piece in pieces if not _goes_in_front(piece))]

    def _holds_past(self, piece: Piece, earlier: list[Piece]) -> bool:
        if piece.shape is Shape.ITEM or not self.history.has_past(piece.source):
            return False
        if isinstance(piece.source.value, Items) and self._opens_with_compaction(piece):
            return False
        follows_turns = any(self.history.has_past(each.source) for each in earlier)
        return not (follows_turns and self.is_made_for_request(piece))

    def _opens_with_compaction(self, piece: Piece) -> bool:
        """Whether a list is a compaction block and new messages only, though it is added to after a request."""
        inner = [each for flow in self.history.at(Role.HISTORY, piece.source) for each in self.history.pieces(flow)]
        return bool(inner) and all(each.shape is Shape.ITEM for each in inner) and self.is_compaction(inner[0])

    def rejoined_tail(self, assembly: Assembly, piece: Piece) -> Slice | None:
        """The `turns[n:]` that a piece is made from, if the assembly also has `turns[:n]`."""
        source = piece.source.value
        parts = close_operands(source) if isinstance(source, Value) else []
        tails = [each for each in parts if isinstance(each, Slice) and each.lower and not each.upper]
        tails = [each for each in tails if each.order <= piece.fact.order]
        heads = filter(None, map(self.head_of, assembly.turns)) if tails else ()
        return next((tail for head in heads for tail in tails if meet(head, tail)), None)

    def ends_early(self, assembly: Assembly) -> bool:
        """Whether a list lacks several of the newest turns, so that it can only ask about the older ones."""
        head = self.head_of(assembly.turns[-1])
        if not head or not head.upper or is_last_index(head.upper) or not counts_back(head.upper):
            return False
        return not any(self.rejoined_tail(assembly, each) or self.is_kept_message(each) for each in assembly.after)

    def _window_in(self, piece: Piece) -> Cut | None:
        for flow in self.unjoined(piece):
            cut = self.selections.all.get(flow) if _is_beside(flow.frame, piece.source.frame) else None
            if cut and cut.loss is Loss.WINDOW and not isinstance(flow.value, Copy | Choice):
                return cut
            if isinstance(flow.value, Slice) and flow.value.lower and not flow.value.name:
                break  # the second half of a list that was cut before it was split
        return None


def meet(head: Slice, tail: Slice) -> bool:
    """False for a tail that a loop cuts again and again."""
    is_after_head = is_operation(tail.lower, "len") and tail.lower is not None and head in tail.lower.operands()
    back = _steps_from_end(head.upper)
    is_same = same_bound(head.upper, tail.lower) or (back is not None and back == _steps_from_end(tail.lower))
    return (is_same or is_after_head) and not (is_loop_variable(tail.base) and tail.base is not head.base)


def _steps_from_end(bound: Value | None) -> str | None:
    """The `n` of `-n` and of `len(turns) - n`."""
    match bound:
        case Const(value=int(number)) if number < 0:
            return str(-number)
        case Operation(operator="negative", parts=[n]) | Operation(operator="-", parts=[Operation(operator="len"), n]):
            return text_of(n)
    return None


def _is_part(piece: Piece, made: Value) -> bool:
    """False for a write that replaces the list's start, or reaches it only on a later pass or once it is stored."""
    match piece.fact:
        case Write(action=Action.SPLICE, key=bounds) if not _goes_in_front(piece):
            return isinstance(bounds, Slice) and bounds.lower is not None
        case Write() as write if write.place.function is made.place.function:
            return write.order >= made.order
        case Write(action=Action.APPEND, target=Field(attribute=True)) if not piece.source.frame:
            return not isinstance(made, Items)
    return True


def _goes_in_front(piece: Piece) -> bool:
    """At the start, or just behind an opening system message."""
    return insertion_index(piece.fact) in (0, 1)


def _in_loop_of(piece: Piece, turns: list[Piece]) -> bool:
    """Whether a piece is added by the same loop that walks the history, as a converter's extra messages are."""
    return any(each.loop in piece.fact.place.loops for each in turns)


def _is_beside(frame: Frame | None, here: Frame | None) -> bool:
    """Whether a value is in this call, in its caller, or at most two calls down from it."""
    if here and here.outer is frame:
        return True
    caller = frame.outer if frame else None
    return here in (frame, caller) or (caller is not None and here is caller.outer)
