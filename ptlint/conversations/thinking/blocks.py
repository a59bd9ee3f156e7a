"""Which of an assistant turn's blocks get from the reply to the next request, and which the project makes itself."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, deciding_test, kinds_kept, kinds_where
from ptlint.conversations.history.lists import Piece, Shape, computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Fact,
    Field,
    Guard,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.knowledge.api import THINKING_TYPES
from ptlint.knowledge.senders import OTHER_VENDOR_CALL

_ANYTHING = frozenset(Kind)


class Content(NamedTuple):
    """A turn's content that the project puts together, with what each of its pieces can hold."""

    flow: Turn
    pieces: list[tuple[Piece, frozenset[Kind]]]
    kept: frozenset[Kind]
    fact: Fact  # the first test that picks its blocks

    @property
    def walks(self) -> list[Piece]:
        return [piece for piece, _ in self.pieces if piece.shape is Shape.WALK]

    @property
    def strips_thinking(self) -> bool:
        """Both thinking types are left out by name, so on purpose."""
        return not SIGNED & self.kept and {Kind.OTHER, Kind.TEXT} <= self.kept


class Rebuilt(NamedTuple):
    """A thinking block that the project makes."""

    flow: Turn
    value: Value
    type: str


class Blocks:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    @cached_property
    def contents(self) -> list[Content]:
        """Each list of blocks that a loop fills, together with the lists that it is joined to."""
        found: dict[object, Content] = {}
        joined: set[Turn] = set()
        for flow in self.history.of(Role.CONTENT):
            if flow in joined or not self.history.pieces(flow):
                continue
            pieces = list(self._flattened(flow, joined, {flow}))
            walks = [piece for piece, _ in pieces if piece.shape is Shape.WALK]
            others = [kinds for piece, kinds in pieces if piece.shape is not Shape.WALK]
            kept = kinds_kept(self.graph, *walks).union(*others) if walks else frozenset().union(*others)
            tests = [test for walk in walks if (test := deciding_test(self.graph, walk))]
            fact = min(tests, key=lambda test: test.order, default=(walks or self.history.pieces(flow))[0].fact)
            content = Content(flow, pieces, kept, fact)
            found.setdefault((flow.value, flow.tag), content)
        return list(found.values())

    def _flattened(self, flow: Turn, joined: set[Turn], seen: set[Turn]) -> Iterator[tuple[Piece, frozenset[Kind]]]:
        for piece in self.history.pieces(flow):
            if piece.shape is Shape.WALK:
                yield piece, self.history.kept_by(piece)
            elif piece.shape is Shape.ITEM:
                yield piece, self._kinds_of_item(piece)
            else:
                for start in self.history.at(Role.CONTENT, piece.source):
                    yield from self._parts(piece, start, joined, seen) if start.tag == flow.tag else ()

    def _parts(
        self, piece: Piece, start: Turn, joined: set[Turn], seen: set[Turn]
    ) -> Iterator[tuple[Piece, frozenset[Kind]]]:
        pending = [start]
        for flow in pending:
            if flow in seen:
                continue
            seen.add(flow)
            if not flow.path and self.history.pieces(flow):
                joined.add(flow)
                yield from ((inner._replace(), kinds) for inner, kinds in self._flattened(flow, joined, seen))
            elif self.history.is_unknown(flow):
                yield piece, SIGNED if any("thinking" in str(key) for key in flow.path) else _ANYTHING
            else:
                pending += [each for each in flow.sources if each.tag.role is Role.CONTENT]

    def _kinds_of_item(self, piece: Piece) -> frozenset[Kind]:
        kinds: set[Kind] = set()
        for origin in self.graph.origins(*piece.source[:3]):
            label = (
                label_of(self.graph, origin.value, "type", origin.frame) if isinstance(origin.value, Value) else None
            )
            if label == "thinking":
                kinds |= SIGNED
            else:
                kinds.add(next((kind for kind in Kind if kind.value == label), Kind.OTHER))
        return frozenset(kinds or _ANYTHING)

    @cached_property
    def rebuilt(self) -> list[Rebuilt]:
        found: dict[Value, Rebuilt] = {}
        for flow, value in self.history.built(Role.BLOCK):
            if flow.tag.signed and not (isinstance(value, Call) and self._is_neutral(value)):
                label = label_of(self.graph, value, "type", flow.frame) or self._type_from_loop(flow, value)
                if label in THINKING_TYPES and not self._is_other_vendors_own(value):
                    found.setdefault(value, Rebuilt(flow, value, label))
        return list(found.values())

    def _is_other_vendors_own(self, block: Value) -> bool:
        """Whether a block is how another vendor's adapter shows its reasoning, with no claim to a signature."""
        module = block.place.function.module
        is_claudes = any(each.call.place.function.module is module for each in self.history.route.requests)
        is_foreign = not is_claudes and OTHER_VENDOR_CALL.search(module.source.data)
        return bool(is_foreign) and "signature" not in entries_of(self.graph, block)

    def _is_neutral(self, call: Call) -> bool:
        """A project's own class may keep a signature under any name."""
        return any(
            not self.graph.names.record_fields(cls) or "type" not in cls.attributes
            for cls in self.graph.calls.constructed(call)
        )

    def _type_from_loop(self, flow: Turn, block: Value) -> str | None:
        """For `{"type": b.type, ...}`, whether a thinking block can be the `b`."""
        given = entries_of(self.graph, block).get("type")
        if not isinstance(given, Field) or given.key != "type":
            return None
        evaluator = assuming(self.graph, given.base, samples.block(Kind.THINKING, not given.attribute))
        guards = [
            *block.place.guards(),
            *(guard for each in flow.onward() if each.frame is flow.frame for guard in each.guards),
        ]
        return "thinking" if evaluator.allows(guards, flow.frame) else None

    def lacks(self, block: Rebuilt, key: str) -> bool:
        value = block.value
        if key in entries_of(self.graph, value) or spreads_of(value) or self.writes_of(block, key):
            return False
        return not any(
            isinstance(use, Write) and use.target is value and use.constant_key is None for use in value.uses
        )

    def writes_of(self, block: Rebuilt, key: str) -> list[Write]:
        """Writes of a key in the function or class that makes the block, which fill it in later."""
        function = block.value.place.function
        functions = function.owner.functions if function.owner else [function]
        bodies = [self.graph.project.body(each) for each in (function, *functions) if key in each.text]
        return [write for body in bodies for write in body.writes if write.constant_key == key]

    def needs_text(self, block: Rebuilt) -> Value | None:
        """The test that keeps a thinking block from being made when its text is empty."""
        text = entries_of(self.graph, block.value).get("thinking")
        function = block.value.place.function
        is_signed = "signature" in entries_of(self.graph, block.value) or any(
            each.place.function is function for each in self.writes_of(block, "signature")
        )
        is_made_up = isinstance(entries_of(self.graph, block.value).get("signature"), Const)
        if text is None or isinstance(text, Const) or is_made_up or not is_signed:
            return None
        spellings = {
            text_of(each) for each in computed_from([text])[:4] if isinstance(each, Field) and each.key != "join"
        }
        variables = [text, *(part for part in text.operands() if part.name and not isinstance(text, Field))]

        def allows(assumed: object, test: Value, truth: bool) -> bool:
            def given(value: Value) -> object:
                is_text = value in variables or (isinstance(value, Field) and text_of(value) in spellings)
                same_field = (
                    isinstance(value, Field)
                    and isinstance(text, Field)
                    and (value.base, value.key) == (text.base, text.key)
                )
                return assumed if is_text or same_field else UNKNOWN

            return Evaluator(self.graph, given).truth(test, block.flow.frame) in (None, truth)

        emptied = ["", *([None] if self._turns_empty_into_none(text) else [])]
        for test, truth, _ in block.value.place.guards():
            if allows("words", test, truth) and not all(allows(empty, test, truth) for empty in emptied):
                return test
        return None

    def _turns_empty_into_none(self, text: Value) -> bool:
        slots = self.graph.slots.read_by(text) or (
            self.graph.slots.by_name(text.key) if isinstance(text, Field) else []
        )
        values = [write.value for slot in slots for write in self.graph.slots.assignments(slot) if write.value]
        return any(text_of(value).endswith("or None") for value in values)

    def removed_in_place(self) -> Iterator[tuple[Turn, Value, frozenset[Kind]]]:
        """Each test under which blocks are taken out of a content list, with the kinds that stay."""
        for flow in self.history.of(Role.CONTENT):
            siblings = flow.value.base.uses if isinstance(flow.value, Field) else [flow.value]
            reads = [
                each
                for each in siblings
                if isinstance(each, Value) and getattr(each, "key", None) == getattr(flow.value, "key", None)
            ]
            for write in (use for read in reads for use in read.uses if flow.tag.signed and isinstance(use, Write)):
                loop, guards = write.place.loops[-1] if write.place.loops else None, list(write.place.guards())
                if write.action in (Action.REMOVE, Action.DELETE) and loop and (element := loop.element) and guards:
                    yield flow, guards[0].test, self._spared(element, list(write.place.guards(loop)), flow.frame)

    def _spared(self, element: Value, guards: list[Guard], frame: Frame | None) -> frozenset[Kind]:
        return kinds_where(
            lambda kind, as_dict: not assuming(self.graph, element, samples.block(kind, as_dict)).ensures(guards, frame)
        )
