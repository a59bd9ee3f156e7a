"""Which of an assistant turn's blocks get from the reply to the next request, and which the project makes itself."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, deciding_test, kinds_kept
from ptlint.conversations.history.lists import Piece, Shape, computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.requests.vendors import is_other_adapter
from ptlint.conversations.thinking.streams import is_on_event
from ptlint.conversations.thinking.textless import guard_needing_text, tests_of_text
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Const, Copy, Each, Fact, Field, Text, Value, Write
from ptlint.flow.graph import Graph
from ptlint.knowledge.api import THINKING_TYPES

_ANYTHING = frozenset(Kind)
_KEEPS_SIGNATURE = re.compile(r"_sig|Sig|raw")
_RANDOM_SOURCES = ("uuid.", "secrets.", "hashlib.")
_MOST_SIGNATURE_PARTS = 6

_Pieces = Iterator[tuple[Piece, frozenset[Kind]]]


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
    def keeps_only_known(self) -> bool:
        """Tool calls are kept, and neither thinking nor unknown types."""
        return Kind.TOOL_USE in self.kept and self.kept.isdisjoint({*SIGNED, Kind.OTHER})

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
        """Each list of blocks that the project fills, together with the lists that it is joined to."""
        found: dict[object, Content] = {}
        joined: set[Turn] = set()
        for flow in self.history.of(Role.CONTENT):
            if flow not in joined and self.history.pieces(flow):
                pieces = list(self._flattened(flow, joined, {flow}))
                found.setdefault((flow.value, flow.tag), self._content(flow, pieces))
        return list(found.values())

    @cached_property
    def filtered(self) -> list[Content]:
        """The contents that a loop fills, and whose thinking would be sent."""
        return [each for each in self.contents if each.flow.tag.signed and each.walks]

    def _content(self, flow: Turn, pieces: list[tuple[Piece, frozenset[Kind]]]) -> Content:
        walks = [piece for piece, _ in pieces if piece.shape is Shape.WALK]
        walked = kinds_kept(self.graph, *walks) if walks else frozenset()
        kept = walked.union(*(kinds for piece, kinds in pieces if piece.shape is not Shape.WALK))
        signing = [piece for piece, kinds in pieces if piece.shape is Shape.WALK and kinds & SIGNED]
        picking = [walk for walk in walks if not signing or any(walk.loop is each.loop for each in signing)]
        tests = [test for walk in picking if (test := deciding_test(self.graph, walk))]
        first = (walks or self.history.pieces(flow))[0]
        return Content(flow, pieces, kept, min(tests, key=lambda test: test.order, default=first.fact))

    def _is_added_later(self, piece: Piece) -> bool:
        """Whether some other code adds it to the finished list, by way of the turn that holds it."""
        return isinstance(write := piece.fact, Write) and isinstance(write.target, Field) and write.target.attribute

    def test_of_text(self, content: Content) -> Fact:
        """The test that asks whether a thinking block has text, or else the first that picks blocks."""
        tests = [test for walk in content.walks for test in tests_of_text(self.graph, walk)]
        is_first = not tests or any(content.fact in computed_from([test]) for test in tests)
        return content.fact if is_first else tests[0]

    def _flattened(self, flow: Turn, joined: set[Turn], seen: set[Turn]) -> _Pieces:
        """A list's pieces, with each list among them replaced by its own. Those lists are added to `joined`."""
        pieces = list(map(_as_walk, self.history.pieces(flow)))
        own = [piece for piece in pieces if not self._is_added_later(piece)]
        for piece in own if any(piece.item for piece in own) else pieces:
            if piece.shape is Shape.WALK:
                yield piece, self.history.kept_by(piece)
            elif piece.shape is Shape.ITEM:
                yield piece, self._kinds_of_item(piece)
            else:
                for start in self.history.at(Role.CONTENT, piece.source):
                    if start.tag == flow.tag:
                        yield from self._pieces_of_inner(piece, start, joined, seen)

    def _pieces_of_inner(self, piece: Piece, start: Turn, joined: set[Turn], seen: set[Turn]) -> _Pieces:
        pending = [start]
        for flow in pending:
            if flow in seen:
                continue
            seen.add(flow)
            if not flow.path and self.history.pieces(flow):
                joined.add(flow)
                yield from self._flattened(flow, joined, seen)
            elif self.history.is_unknown(flow):
                yield piece, SIGNED if any("thinking" in str(key) for key in flow.path) else _ANYTHING
            else:
                pending += [each for each in flow.sources if each.tag.role is Role.CONTENT]

    def _kinds_of_item(self, piece: Piece) -> frozenset[Kind]:
        kinds: set[Kind] = set()
        for origin in self.graph.origins(*piece.source[:3]):
            assert isinstance(origin.value, Value)
            label = label_of(self.graph, origin.value, "type", origin.frame)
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
        return self.is_in_other_adapter(block) and "signature" not in entries_of(self.graph, block)

    def is_in_other_adapter(self, fact: Fact) -> bool:
        senders = [send.function for send in self.history.route.sends.values()]
        return is_other_adapter(self.graph, fact.place.function, senders)

    def _is_neutral(self, call: Call) -> bool:
        """A project's own class may keep a signature under any name."""
        classes, entries = self.graph.calls.constructed(call), entries_of(self.graph, call)
        if any(not {"type", "thinking"} <= {*self.graph.names.record_fields(cls)} for cls in classes):
            return True
        is_unfilled = isinstance(entries.get("thinking"), Const) and "signature" not in entries
        return bool(classes) and (is_unfilled or any(map(_KEEPS_SIGNATURE.search, entries)))

    def _type_from_loop(self, flow: Turn, block: Value) -> str | None:
        """For `{"type": b.type, ...}`, whether a thinking block can be the `b`."""
        given = entries_of(self.graph, block).get("type")
        if not isinstance(given, Field) or given.key != "type" or _fails_for_thinking(self.graph, block):
            return None
        evaluator = assuming(self.graph, given.base, samples.block(Kind.THINKING, not given.attribute))
        guards = [
            *block.place.guards(),
            *(guard for each in flow.onward() if each.frame is flow.frame for guard in each.guards),
        ]
        return "thinking" if evaluator.allows(guards, flow.frame) else None

    def lacks(self, block: Rebuilt, key: str) -> bool:
        value = block.value
        if key in entries_of(self.graph, value) or spreads_of(value) or self._later_writes(block, key):
            return False
        return all(write.constant_key is not None for write in value.writes())

    def missing_keys(self, block: Rebuilt) -> list[str]:
        needed = ("signature", "thinking") if block.type == "thinking" else ("data",)
        keys = entries_of(self.graph, block.value)
        has_bedrocks_data = any(key.startswith("redactedContent") for key in keys)
        is_saved_form = has_bedrocks_data or ("text" in keys and not self.lacks(block, "signature"))
        is_neutral = is_saved_form or (isinstance(block.value, Call) and self._is_neutral(block.value))
        return [] if is_neutral else [key for key in needed if self.lacks(block, key)]

    def _later_writes(self, block: Rebuilt, key: str) -> list[Write]:
        """Writes of a key in the function or class that makes the block, which may fill it in."""
        function = block.value.place.function
        siblings = function.owner.functions if function.owner else []
        bodies = [self.graph.project.body(each) for each in (function, *siblings) if each.has(key)]
        writes = (write for body in bodies for write in body.writes)
        return [write for write in writes if write.constant_key == key or self._may_have_key(write, key)]

    def _may_have_key(self, write: Write, key: str) -> bool:
        return write.key is not None and write.constant_key is None and key in self.graph.strings(write.key)

    def needs_text(self, block: Rebuilt) -> Value | None:
        """The test that keeps a signed block from being made when its text is empty."""
        entries = entries_of(self.graph, block.value)
        text = entries.get("thinking") or entries.get("text")
        if text is None or isinstance(text, Const) or not self._is_signed_on_the_spot(block):
            return None
        return guard_needing_text(self.graph, block.value, text, block.flow.frame)

    def _is_signed_on_the_spot(self, block: Rebuilt) -> bool:
        if signature := entries_of(self.graph, block.value).get("signature"):
            return not isinstance(signature, Const)
        return any(each.place.function is block.value.place.function for each in self._later_writes(block, "signature"))

    def made_up_signature(self, block: Rebuilt) -> Value | None:
        """A thinking block's signature, if it is a literal, a hash or a random value."""
        signature, frame = entries_of(self.graph, block.value).get("signature"), block.flow.frame
        if block.type != "thinking" or signature is None or self._later_writes(block, "signature"):
            return None
        origins = self.graph.origins(signature, (), frame)
        is_literal = bool(origins) and all(isinstance(flow.value, Const | Text) for flow in origins)
        is_copied = any(isinstance(each, Field) and "sig" in each.key for each in computed_from([signature]))
        if is_literal and not is_copied and self.graph.is_fully_known(signature, (), frame):
            return signature
        calls = [each for each in computed_from([signature], _MOST_SIGNATURE_PARTS) if isinstance(each, Call)]
        is_random = any(name.startswith(_RANDOM_SOURCES) for call in calls for name in self.graph.calls.externals(call))
        return signature if is_random else None

    @cached_property
    def has_unsigned_thinking(self) -> bool:
        thinking = [each for each in self.rebuilt if each.type == "thinking"]
        return any(self.lacks(each, "signature") or self.made_up_signature(each) for each in thinking)

    def opened_by_text(self, reader: Function) -> Value | None:
        """A thinking block that a stream reader makes, if it makes them only on a `thinking_delta`."""
        own = {reader, *self.graph.calls.called_by(reader)}
        made = [each.value for each in self.rebuilt if each.type == "thinking" and each.value.place.function in own]
        return made[0] if made and all(is_on_event(self.graph, each, "thinking_delta") for each in made) else None


def _fails_for_thinking(graph: Graph, block: Value) -> bool:
    """Whether it reads an id, which only a tool's blocks have, with no default."""
    ids = (given for key, given in entries_of(graph, block).items() if key in ("id", "tool_use_id"))
    return any(isinstance(given, Field) and given.attribute for given in ids)


def _as_walk(piece: Piece) -> Piece:
    """A loop over a reply's blocks also filters them when it sends the list before it is through."""
    added = piece.source.value
    copy = added.meaning if isinstance(added, Call) else added
    match copy.base if isinstance(copy, Copy) else added, piece.fact:
        case Each(base=Field(key="content") as walked) as block, Write() if piece.shape is Shape.ITEM:
            return Piece(Shape.WALK, piece.source._replace(value=walked), piece.fact, piece.source, block)
    return piece
