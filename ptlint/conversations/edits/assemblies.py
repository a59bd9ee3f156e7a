"""Lists that put something before, between or after earlier turns."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ptlint.conversations.edits.selections import Cut, Loss, Selections
from ptlint.conversations.history.lists import Piece, Shape
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import is_built
from ptlint.conversations.history.walk import Turn
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Field,
    Index,
    Items,
    Operation,
    Param,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source


class Assembly(NamedTuple):
    """A list made of earlier turns with something before or after them."""

    flow: Turn
    before: list[Piece]
    turns: list[Piece]
    between: list[Piece]
    after: list[Piece]
    tail: Cut | None  # how the last run of turns was cut from the history


class Assemblies:
    def __init__(self, selections: Selections) -> None:
        self.selections, self.positions = selections, selections.positions
        self.history, self.graph = selections.history, selections.graph

    @cached_property
    def all(self) -> list[Assembly]:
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

    def unjoined(self, piece: Piece) -> Iterator[Turn]:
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
        nearby = (flow for flow in self.unjoined(piece) if _is_beside(flow.frame, here))
        cuts = (self.selections.all.get(flow) for flow in nearby)
        return next((cut for cut in cuts if cut and cut.loss is Loss.WINDOW and not isinstance(cut.fact, Copy)), None)

    def head_of(self, piece: Piece) -> Slice | None:
        slices = (flow.value for flow in self.unjoined(piece) if not flow.path)
        return next(
            (
                each
                for each in slices
                if isinstance(each, Slice) and each.upper and not isinstance(each.lower, Operation)
            ),
            None,
        )

    def is_kept_message(self, piece: Piece) -> bool:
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

    def holds_summary(self, head: Piece) -> bool:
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
            self.is_summary(piece)
            for piece in pieces
            if piece.shape is not Shape.WALK and not self.history.has_past(piece.source)
        )

    def is_summary(self, piece: Piece) -> bool:
        for message, frame in self.messages_in(piece):
            is_fixed = all(isinstance(flow.value, Const) for flow in self.graph.origins(message, ("content",), frame))
            is_prompt = self.history.role_of(message, frame) == "system" and "summar" not in text_of(message).lower()
            if not is_prompt and not (is_fixed and self.graph.is_fully_known(message, ("content",), frame)):
                return True
        return False


def same_bound(first: Value | None, second: Value | None) -> bool:
    if first is None or second is None:
        return False
    return first is second or (not isinstance(first, Choice) and spelling_of(first) == spelling_of(second))


def _in_loop_of(piece: Piece, turns: list[Piece]) -> bool:
    """Whether a piece is added by the same loop that walks the history, as a converter's extra messages are."""
    return any(each.loop and each.loop in piece.fact.place.loops for each in turns)


def _is_local_list(flow: Turn) -> bool:
    return flow.tag.role is Role.HISTORY and not isinstance(flow.value, Slot | Slice | Param)


def _is_beside(frame: Frame | None, here: Frame | None) -> bool:
    """Whether a value is in this call, in its caller, or in a helper that it calls."""
    inner = frame.outer if frame else None
    return here in (frame, inner, inner.outer if inner else frame) or (here is not None and here.outer is frame)
