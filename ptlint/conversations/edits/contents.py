"""What one piece of a list holds: the head of the history, a kept message, a summary or a compaction block."""

import re
from collections.abc import Iterator
from itertools import islice

from ptlint.conversations.edits.selections import is_history, is_page
from ptlint.conversations.history.lists import Piece, Shape
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import is_built
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.positions import Positions
from ptlint.facts.describe import text_of
from ptlint.facts.records import Call, Const, Field, Index, Items, Operation, Param, Slice, Value, Write
from ptlint.flow.calls import ELEMENT, Frame, Path
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot

_COMPACTION_BLOCK = re.compile(r"compaction|\w*compaction_block")
_TEXT_OF_BLOCK = frozenset({"text", "content"})
_STEPS_TO_CALL = 3
_STEPS_TO_SUBSCRIPT = 6
_MOST_LOCAL_LISTS = 8
_MOST_COPIES = 150


class Contents:
    def __init__(self, positions: Positions) -> None:
        self.positions, self.history, self.graph = positions, positions.history, positions.graph

    def unjoined(self, piece: Piece) -> Iterator[Turn]:
        """The lists that a piece is a plain copy or selection of."""
        for start in filter(self._is_unjoined, self.history.at(Role.HISTORY, piece.source)):
            yield from islice(start.upstream(self._is_unjoined), _MOST_COPIES)

    def _is_unjoined(self, flow: Turn) -> bool:
        if not is_history(flow) or isinstance(flow.value, Slot):
            return False
        return bool(flow.path) or sum(each.shape is not Shape.WALK for each in self.history.pieces(flow)) <= 1

    def head_of(self, piece: Piece) -> Slice | None:
        """The slice by which a piece is the history's leading part."""
        for flow in self.unjoined(piece):
            value = flow.value
            if not flow.path and isinstance(value, Slice) and value.upper and _starts_at_head(value):
                return value
        return None

    def is_old_part(self, piece: Piece) -> bool:
        """Whether a function, or its caller, has taken a list from the history without its newer turns."""
        head, frame = self.head_of(piece), piece.source.frame
        near = (piece.fact.place.function, frame.site.call.place.function if frame else None)
        if not head or not head.upper or head.place.function not in near:
            return False
        return not self.positions.is_boundary(head.upper, frame)

    def is_kept_message(self, piece: Piece) -> bool:
        if piece.shape is not Shape.ITEM:
            return False
        source = piece.source
        flows = self.graph.trace(source.value, source.path, source.frame)[:_STEPS_TO_SUBSCRIPT]
        return any(map(self._is_picked, flows))

    def has_kept_message(self, piece: Piece) -> bool:
        """Also if it is picked by a helper, or is in a list, as in `[turns[0]] + ...`."""
        return any(map(self._is_picked, self.graph.trace(*_messages_of(piece))))

    def _is_picked(self, flow: Flow[None]) -> bool:
        return not flow.path and isinstance(flow.value, Index) and self.positions.is_message(flow.value)

    def messages_in(self, piece: Piece, only_new: bool = False) -> list[tuple[Value, Frame | None]]:
        """The messages in a piece that the project builds itself. One that is picked from the history is not new."""
        built = [flow for flow in self.graph.origins(*_messages_of(piece)) if is_built(self.graph, flow.value)]
        built = [flow for flow in built if not (only_new and any(map(self._is_picked, flow.onward())))]
        return [(flow.value, flow.frame) for flow in built if isinstance(flow.value, Value)]

    def is_made_for_request(self, piece: Piece) -> bool:
        """Whether a list that a copy is extended with comes from a call that has nothing from the stored history."""
        source = piece.source
        if piece.shape is not Shape.LIST or not isinstance(piece.fact, Write) or not piece.fact.call:
            return False
        flows = self.history.at(Role.HISTORY, source)
        nearest = self.graph.trace(source.value, source.path, source.frame, _STEPS_TO_CALL)
        if not flows or not any(isinstance(flow.value, Call) for flow in nearest):
            return False
        upstream = (each for flow in flows for each in flow.upstream(is_history))
        given = (
            each.value for each in upstream if each.frame is source.frame and isinstance(each.value, Param | Field)
        )
        return not any(value.place.function is piece.fact.place.function for value in given)

    def is_compaction(self, piece: Piece) -> bool:
        """Whether a piece holds what an on-demand compaction returned."""
        words = [word for message, frame in self.messages_in(piece) for word in self.graph.strings(message, frame)]
        if any(map(_COMPACTION_BLOCK.fullmatch, words)) and self.positions.gets_compaction_blocks:
            return True
        compactions = [each.call for each in self.history.route.requests if each.asks_for_compaction(self.graph)]
        path = (ELEMENT, "content") if piece.shape is Shape.LIST else ("content",)
        flows = self.graph.trace(piece.source.value, path, piece.source.frame) if compactions else []
        return any(flow.value in compactions and not _TEXT_OF_BLOCK & {*flow.path[2:]} for flow in flows)

    def is_summary(self, piece: Piece) -> bool:
        """Whether a piece has a message with computed text that is not the system prompt."""
        return any(
            not self._is_prompt(message, frame) and not self.has_fixed_text(message, frame)
            for message, frame in self.messages_in(piece, only_new=True)
        )

    def _is_prompt(self, message: Value, frame: Frame | None) -> bool:
        return self.history.role_of(message, frame) == "system" and "summar" not in text_of(message).lower()

    def has_fixed_text(self, message: Value, frame: Frame | None) -> bool:
        is_literal = all(isinstance(flow.value, Const) for flow in self.graph.origins(message, ("content",), frame))
        return is_literal and self.graph.is_fully_known(message, ("content",), frame)

    def holds_summary(self, head: Piece) -> bool:
        """Whether the list before a tail is itself some kept messages and a summary."""
        starts = self.history.at(Role.HISTORY, head.source)
        for flow in islice((each for start in starts for each in start.upstream(_is_local_list)), _MOST_LOCAL_LISTS):
            if flow.path or not isinstance(flow.value, Items | Operation) or self.history.is_store(flow):
                continue
            pieces = [piece for piece in self.history.pieces(flow) if piece.shape is not Shape.WALK]
            if any(self.is_summary(piece) for piece in pieces if not self.history.has_past(piece.source)):
                return True
        return False


def _messages_of(piece: Piece) -> tuple[Value | Slot, Path, Frame | None]:
    source = piece.added
    return source.value, (ELEMENT,) if piece.shape is Shape.LIST else (), source.frame


def _is_local_list(flow: Turn) -> bool:
    return is_history(flow) and not isinstance(flow.value, Slot | Slice | Param)


def _starts_at_head(part: Slice) -> bool:
    return not isinstance(part.lower, Operation) and not is_page(part)
