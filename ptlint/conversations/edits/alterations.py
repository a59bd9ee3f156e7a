"""Whether a new message, block or text reads differently from the one that it replaces."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.conversations.edits.filtering import SEARCHES, dropping_guards
from ptlint.conversations.edits.parts import READ_KEYS, Parts, own_pieces, reads_content
from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming
from ptlint.conversations.history.lists import Piece, Shape, pieces_of
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.history.shapes import entries_of, is_built, spreads_of
from ptlint.conversations.timing.expressions import close_operands, depth_of, is_constant, is_operation, root_of
from ptlint.conversations.timing.guards import certainties
from ptlint.conversations.timing.positions import Condition, Positions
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
    Guard,
    Index,
    Items,
    Mapping,
    Param,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver

_DEEPEST_HELPER = 3
_MOST_PARTS = 200
_TEXT_EDITORS = frozenset({"sub", "subn", "replace", "shorten", "truncate", "removeprefix", "removesuffix"})
_SAME_TEXT = frozenset({"strip", "lstrip", "rstrip"})
_NO_PAYLOAD = ("thinking", "reasoning", "system")
_PAYLOAD = frozenset({Kind.TEXT, Kind.IMAGE, Kind.TOOL_RESULT, Kind.TOOL_USE})


class Alteration(NamedTuple):
    change: Value
    frame: Frame | None
    copy: Value  # the message or block that it goes into
    conditions: list[Condition]


class Alterations:
    def __init__(self, positions: Positions) -> None:
        self.positions, self.history, self.graph = positions, positions.history, positions.graph
        self.parts = Parts(self.history)

    def first(self, value: Value, frame: Frame | None) -> Value | None:
        """The expression that makes a message, block or text read differently from the one that it replaces."""
        pending = [(value, frame)]
        for each, at in pending:
            if self._alters(each, at):
                return each
            is_whole = isinstance(each, Const | Text | Field) or self.parts.is_item(each)
            if len(pending) < _MOST_PARTS and not is_whole:
                pending += [part for part in self.parts.of(each, at) if part not in pending]
        return None

    def overwrites(self, write: Write, frame: Frame | None) -> bool:
        """Whether a write puts something else in the place of what was there."""
        if not write.value or (write.call and write.call.spelled == "setdefault") or _fills_blank(write):
            return False
        if write.action is Action.UPDATE and isinstance(write.value, Param):  # nothing shows which keys it sets
            return False
        empties = write.constant_key in READ_KEYS and bool(write.place.loops) and _is_blank(write.value)
        return empties or self.first(write.value, frame) is not None or self._is_other_text(write, write.value)

    def _is_other_text(self, write: Write, new: Value) -> bool:
        """Whether a function picks a message itself, and gives it content that owes nothing to any message."""
        text = entries_of(self.graph, new).get("content", new)
        if isinstance(text, Param) and (write.place.loops or not isinstance(root_of(write.target), Param)):
            return self.history.is_text(text)
        is_looked_up = isinstance(text, Each | Index) and write.constant_key in ("content", "text")
        return is_looked_up and not reads_content(close_operands(text))

    def all(self, value: Value, frame: Frame | None, write: Fact) -> Iterator[Alteration]:
        """Each altering expression in a new message, with the conditions under which it is used."""
        loop = next(iter(write.place.loops), None)
        pending = [Alteration(value, frame, value, [(guard, frame) for guard in write.place.guards(loop)])]
        seen: set[tuple[Value, Frame | None]] = set()
        for each, at, copy, conditions in pending:
            depth = depth_of(at) - depth_of(frame)
            if len(seen) > _MOST_PARTS:
                return
            if (each, at) in seen or self.parts.is_item(each) or depth > _DEEPEST_HELPER:
                continue
            seen.add((each, at))
            conditions = [(guard, at) for guard in each.place.guards(loop if at is frame else None)] + conditions
            if isinstance(copy, Choice) or (depth < _DEEPEST_HELPER and self._overrides_keys(each)):
                copy = each
            if self._alters(each, at):
                is_filtered = isinstance(each, Items) and not each.items
                yield Alteration(each, at, copy, (self._filters_of(each, at) if is_filtered else []) + conditions)
            if not isinstance(each, Field | Text | Slice):
                pending += self._inside(Alteration(each, at, copy, conditions))

    def drops_by_age(self, blocks: Source) -> bool:
        """Whether a new list of blocks is filled by a test that counts, as in "all but the last three images"."""
        return self.positions.is_moving(self._filters_of(blocks.value, blocks.frame))

    def _filters_of(self, blocks: Value | Slot, frame: Frame | None) -> list[Condition]:
        pieces = pieces_of(self.graph, blocks, frame) if isinstance(blocks, Items) else []
        return [(guard, frame) for piece in pieces if piece.shape is Shape.WALK for guard in _guards_of(piece)]

    def changes_by_age(self, new: Source, write: Write) -> bool:
        changes = self.all(new.value, new.frame, write) if isinstance(new.value, Value) else ()
        return any(self.positions.is_moving(each.conditions) for each in changes)

    def _inside(self, outer: Alteration) -> Iterator[Alteration]:
        options = outer.change.options if isinstance(outer.change, Choice) else []
        # What one branch leaves as it is and another builds on is used in both.
        built_on = {part for option in options for part in close_operands(option.value)[1:]}
        guards = {option.value: option.guards for option in options if option.value not in built_on}
        for part, frame in self.parts.of(outer.change, outer.frame):
            own = [(guard, frame) for guard in guards.get(part, ())]
            yield Alteration(part, frame, outer.copy, own + outer.conditions)

    def _overrides_keys(self, value: Value) -> bool:
        """As `{**block, "content": ...}` does."""
        return bool(spreads_of(value)) and is_built(self.graph, value) and bool(entries_of(self.graph, value))

    def _alters(self, value: Value, frame: Frame | None) -> bool:
        """Whether this very expression brings in new text, or loses some."""
        match value:
            case Const(value=str(text)):
                return bool(text.strip())
            case Text():
                return len(value.parts) != 1
            case Slice():  # `blocks[:-1]` only makes room for a changed last block
                return not is_constant(value.upper, -1)
            case Copy(kind=Copying.ENCODED, base=Mapping(entries=entries)):
                return bool(entries)
            case Param():
                return frame is None
            case Field():
                is_text = self.history.is_text(value) or _is_setting(value)
                return value.key.isupper() or (value.key not in self.parts.read_keys and is_text)
            case Items():
                return self._drops_payload(value, frame)
            case Call():
                is_known = value.meaning or self.graph.calls.callees(value) or is_built(self.graph, value)
                if is_known or value.spelled in _SAME_TEXT:
                    return False
                return edits_text(value) or "cache_control" not in value.place.function.text
        return False

    def _drops_payload(self, blocks: Items, frame: Frame | None) -> bool:
        """Whether a loop over a turn's blocks can leave out something other than thinking or blank text."""
        walks = [piece for piece in own_pieces(self.graph, blocks, frame) if piece.shape is Shape.WALK]
        if not walks:
            return False
        if len(walks) > 1 or not (block := walks[0].element):
            return not frozenset().union(*map(self.history.kept_by, walks)) >= _PAYLOAD
        if self._swaps_images(walks[0], frame):
            return True
        guards = _guards_of(walks[0])
        if any(map(_searches_text, guards)):
            return True
        if all(assuming(self.graph, block, samples.block(kind, True)).ensures(guards, frame) for kind in _PAYLOAD):
            return False
        words = (word for guard in guards for word in self.positions.words(guard.test, frame))
        return not any(kind in word for word in words for kind in _NO_PAYLOAD)

    def _swaps_images(self, walk: Piece, frame: Frame | None) -> bool:
        """`[stand_in(block) if is_image(block) else block for ...]`."""
        options = walk.item.value.options if walk.item and isinstance(walk.item.value, Choice) else []
        tests = [(guard, frame) for option in options if option.value is walk.element for guard in option.guards]
        return any(self.positions.names(tests, word) for word in ("image", "image_url"))


def _guards_of(walk: Piece) -> list[Guard]:
    """The tests that a block must pass to be kept, those of a nested `continue` included."""
    guards = list(walk.fact.place.guards(walk.loop))
    if guards or not isinstance(walk.fact, Write) or not walk.loop:
        return guards
    return dropping_guards(walk.fact, walk.loop)


def _searches_text(guard: Guard) -> bool:
    """Whether a test looks for certain words in a block's text."""
    parts = close_operands(guard.test)
    sought = [each.operands()[0] for each in parts if is_operation(each, "in", "not in")]
    is_search = any(isinstance(each, Call) and each.spelled in SEARCHES for each in parts)
    reads_text = any(isinstance(each, Field) and each.key == "text" for each in parts)
    return reads_text and (is_search or any(isinstance(each, Const) for each in sought))


def edits_text(value: Value) -> bool:
    return isinstance(value, Call) and value.spelled in _TEXT_EDITORS


def is_wording(value: Value) -> bool:
    """Whether a text has words of its own, and does not just join others."""
    parts = value.parts if isinstance(value, Text) else [value]
    is_named = isinstance(value, Field) and value.key.isupper()
    return is_named or any(isinstance(each, Const) and bool(str(each.value).strip()) for each in parts)


def _is_setting(field: Field) -> bool:
    """`self.notes + text`, or a `self.placeholder` that takes the place of a text."""
    is_put_in = any(isinstance(use, Write) or (isinstance(use, Mapping) and use.spreads) for use in field.uses)
    is_placeholder = is_put_in and is_receiver(field.base) and not field.writes()
    return is_placeholder or (is_receiver(root_of(field)) and any(is_operation(use, "+") for use in field.uses))


def _is_blank(value: Value) -> bool:
    if isinstance(value, Items | Mapping):
        return not value.operands() and not value.name and not value.writes()
    return is_constant(value, "", "{}")


def _fills_blank(write: Write) -> bool:
    """The API refuses empty content, so what gets a stand-in was never sent."""
    tests = [test for guard in write.place.guards() for test, truth in certainties(guard) if not truth]
    return any(isinstance(each, Field) and each.key == write.constant_key for each in tests)
