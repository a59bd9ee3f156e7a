"""What the model reads of a message or block that the project makes."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from ptlint.conversations.history.lists import Piece, pieces_of
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, is_built, spreads_of
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.expressions import is_operation
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Copy,
    Copying,
    Each,
    Field,
    Global,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Position,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.keys import copied_entry
from ptlint.flow.mutations import ANY
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver

# The keys of a message or block that the model reads.
READ_KEYS = frozenset(
    {"content", "text", "body", "input", "source", "data", "parts", "output", "result", "arguments", "args", "blocks"}
    | {"toolResult", "tool_result", "tool_results", "tool_calls", "function", "images"}
)
_UNREAD_KEY = re.compile(r"meta|cache|usage|extra|kwargs|attr")
_FILLS_LIST = (Action.STORE, Action.APPEND, Action.INSERT, Action.EXTEND)


class Parts:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    @cached_property
    def read_keys(self) -> frozenset[str]:
        """Also the fields of the project's own messages that its converter puts where the model reads."""
        built = [*self.history.built(Role.MESSAGE), *self.history.built(Role.BLOCK)]
        entries = [entries_of(self.graph, made) for flow, made in built if flow.tag.phase is Phase.WIRE]
        texts = [each[key] for each in entries for key in ("content", "text") if key in each]
        for text in texts:
            if isinstance(text, Choice) or is_operation(text, "or", "default"):
                texts += [each for each in text.operands() if each not in texts]
        return READ_KEYS.union(key for text in texts for key in _keys_on_way_to(text))

    def is_read(self, keys: list[str]) -> bool:
        """Whether the model reads what lies in a message under these keys, each inside the one before."""
        is_argument = keys[:2] == ["content", "input"]
        return (is_argument or self.read_keys.issuperset(keys[-1:])) and not any(map(_UNREAD_KEY.search, keys))

    def is_item(self, value: Value) -> bool:
        """Whether a value is a message or block as it was, and not a helper's result or a stand-in from a table."""
        if not isinstance(value, Index):
            return isinstance(value, Each)
        base = value.base
        if value.unpacks or self.history.holds_turns(base):
            return not (value.unpacks and isinstance(base, Call | Choice))
        is_table = isinstance(base, Mapping) or (isinstance(base, Field) and is_receiver(base.base))
        return not (is_table and isinstance(value.index, Field | Position))

    def of(self, value: Value, frame: Frame | None) -> list[tuple[Value, Frame | None]]:
        """What a value is, or holds where the model reads it."""
        sources = [*self._made_from(value, frame), *self._written_into(value, frame)]
        return [(each.value, each.frame) for each in sources if isinstance(each.value, Value) and not each.path]

    def _made_from(self, value: Value, frame: Frame | None) -> Iterator[Source]:
        if isinstance(value, Global):
            yield from (Source(flow.value) for flow in self.graph.origins(value))
            return
        if isinstance(value, Index):  # one of a helper's results, or an entry of a table
            yield from (Source(each.value, (), each.frame, None, each.guards) for each in self._unpacked(value, frame))
            return
        if is_operation(value, "or", "default"):  # the others stand in for what is empty
            yield Source(value.operands()[0], (), frame)
            return
        yield from self.graph.sources.direct(value, (), frame)
        if isinstance(value, Items | Operation):
            yield from (piece.added for piece in own_pieces(self.graph, value, frame))
        elif is_built(self.graph, value):
            entries = entries_of(self.graph, value)
            yield from (Source(entries[key], (), frame) for key in entries if self._holds_text(key, entries[key]))
        if frame:  # a helper's `**changes`
            yield from (Source(each, (), frame) for each in spreads_of(value) if isinstance(each, Param) and each.stars)

    def _holds_text(self, key: str, entry: Value) -> bool:
        """A list that is filled anew counts under any name."""
        is_refilled = isinstance(entry, Items) and bool(entry.writes()) and not _UNREAD_KEY.search(key)
        return key in self.read_keys or is_refilled

    def _unpacked(self, member: Index, frame: Frame | None) -> list[Flow[None]]:
        flows = self.graph.trace(member, (), frame, NEARBY_STEPS)
        inside = set(flows[0].upstream(lambda each: bool(each.path)))
        return [each for each in flows[1:] if not each.path and each.parent in inside]

    def _written_into(self, value: Value, frame: Frame | None) -> Iterator[Source]:
        if not isinstance(value, Copy) and not is_built(self.graph, value):
            return
        for mutation in self.graph.mutations.within(value, (ANY, ANY, ANY) if _is_deep(value) else (), frame):
            write = mutation.write
            is_block = write.action in _FILLS_LIST and not isinstance(write.constant_key, str)
            if write.value and (write.constant_key in self.read_keys or (is_block and _takes_any_key(value, write))):
                yield Source(write.value, (), self.graph.mutations.frame(mutation, frame))


def _keys_on_way_to(text: Value) -> list[str]:
    """The `b` and `d` of `c.d for c in a.b`, where `a` is a message."""
    keys, is_in_loop = [], False
    while isinstance(text, Field | Each):
        if isinstance(text, Field):
            keys.append(text.key)
        is_in_loop |= isinstance(text, Each)
        text = text.base
    return keys if is_in_loop else []


def reads_content(values: Iterable[Value]) -> bool:
    return any(isinstance(each, Field) and each.key in READ_KEYS for each in values)


def own_pieces(graph: Graph, value: Value | Slot, frame: Frame | None) -> list[Piece]:
    """Without what is added once a list has been put in an attribute."""
    pieces = pieces_of(graph, value, frame)
    return [each for each in pieces if not (isinstance(each.fact, Write) and isinstance(each.fact.target, Field))]


def _takes_any_key(value: Value, write: Write) -> bool:
    """For a copy of a turn's blocks, and for a dict that is filled key by key with changed entries."""
    if isinstance(value, Mapping):
        return not value.operands() and not (isinstance(write.value, Each | Index) and copied_entry(write))
    originals = (value.base, *value.base.operands()) if isinstance(value, Copy) else ()
    return any(isinstance(each, Field) and each.key in ("content", "parts", "blocks") for each in originals)


def _is_deep(value: Value) -> bool:
    return isinstance(value, Copy) and value.kind is Copying.DEEP
