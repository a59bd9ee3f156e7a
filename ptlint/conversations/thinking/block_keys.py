"""Keys of replayed blocks that are left out of a copy, deleted or altered."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of, is_built, spreads_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.thinking.keeping import same_reads
from ptlint.conversations.thinking.key_copies import copies_key, deletes_key
from ptlint.conversations.thinking.streams import is_on_event
from ptlint.conversations.timing.expressions import is_operation
from ptlint.conversations.timing.guards import certainties
from ptlint.facts.outline import Class
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Copy,
    Each,
    Fact,
    Field,
    Guard,
    Mapping,
    Operation,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.evaluation import UNKNOWN
from ptlint.flow.keys import copied_entry

# What must survive in a thinking block, each with a kind of block that is spoilt without it.
_THINKING_KEYS = {"signature": Kind.THINKING, "thinking": Kind.EMPTY_THINKING, "data": Kind.REDACTED}
COMPACTION_KEY = "encrypted_content"
_SIGNED_KEYS = (*_THINKING_KEYS, COMPACTION_KEY, "tool_changes")
_WITH_TEXT = (Kind.THINKING, Kind.EMPTY_THINKING)
_SIGNED_TEXTS = ("thinking", "signature")
_EDITS_TEXT = re.compile(r"strip|replace|^sub$|shorten|truncat|clip|redact|scrub|mask|lower|normali|^fill$|escape")
_BLOCK_DEPTH = 3  # history, message, content, block
_MOST_TEXT_PARTS = 12


class KeyFilter(NamedTuple):
    flow: Turn
    write: Write
    lost: list[str]


class BlockKeys:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    @cached_property
    def key_filters(self) -> list[KeyFilter]:
        """Copies of a block that go key by key, with the signed keys that they leave out."""
        found: dict[Write, KeyFilter] = {}
        for each in (*self._block_copies(), *self._recursive_copies()):
            found.setdefault(each.write, each)
        return [each for each in found.values() if each.lost]

    def _block_copies(self) -> Iterator[KeyFilter]:
        for flow, block in self.history.built(Role.BLOCK):
            if not flow.tag.signed or not isinstance(block, Mapping) or "role" in block.entries:
                continue
            if isinstance(block.entries.get("type"), Const):
                continue
            for write in block.writes():
                if (original := copied_entry(write)) and not _is_part_of_block(original):
                    keys = [key for key, kind in _THINKING_KEYS.items() if self._is_copied(kind, block, original, flow)]
                    keys += [COMPACTION_KEY] if keys and self._has_compaction_blocks else []
                    yield KeyFilter(flow, write, self._lost(keys, write, flow.frame))

    def _recursive_copies(self) -> Iterator[KeyFilter]:
        """A copy that calls itself gets to the blocks from the history or the message down."""
        functions = {
            flow.frame.site.function: flow for flow in self.history.flows[::-1] if flow.frame and flow.tag.signed
        }
        for function, flow in functions.items():
            for write in self.graph.project.body(function).writes:
                is_recursive = isinstance(write.value, Call) and write.value.spelled == function.name
                if is_recursive and isinstance(write.target, Mapping) and copied_entry(write):
                    yield KeyFilter(flow, write, self._lost(list(_THINKING_KEYS), write, None))

    def _is_copied(self, kind: Kind, copy: Value, original: Value, flow: Turn) -> bool:
        return assuming(self.graph, original, samples.block(kind, True)).allows(copy.place.guards(), flow.frame)

    def _lost(self, keys: list[str], write: Write, frame: Frame | None) -> list[str]:
        """The keys that neither this write copies, nor one in another branch of its loop."""
        copies = [each for each in write.target.writes() if each.key is write.key and each.place.loops] or [write]
        return [
            key
            for key in keys
            if not any(copies_key(self.graph, each, key, frame, samples.block_with(key)) for each in copies)
        ]

    @cached_property
    def _has_compaction_blocks(self) -> bool:
        requests = self.history.route.requests
        edits = [
            flow.value
            for each in requests
            for flow in each.sets(self.graph, "context_management", "edits", ELEMENT, "type")
        ]
        is_automatic = any(isinstance(edit, Const) and str(edit.value).startswith("compact") for edit in edits)
        return is_automatic or any(request.asks_for_compaction(self.graph) for request in requests)

    def _replayed(self) -> Iterator[tuple[Turn, Value]]:
        """The blocks, and copies of blocks, that can be a reply's thinking."""
        for flow in self.history.of(Role.BLOCK):
            if flow.tag.signed and isinstance(flow.value, Value):
                yield flow, flow.value

    def _writes(self) -> Iterator[tuple[Turn, Write]]:
        """Writes into blocks, in the history or on their way there."""
        for flow, block in self._replayed():
            yield from ((flow, each.write) for each in self.graph.mutations.of(block, ()))
        for flow in self.history.of(Role.CONTENT):
            content = flow.value
            same = same_reads(content) if isinstance(content, Field) and isinstance(content.base, Call) else [content]
            mutations = (it for each in same if flow.tag.signed for it in self.graph.mutations.of(each, (ELEMENT,)))
            yield from ((flow, each.write) for each in mutations if each.alias.inside)
        for write, [(flow, mutation), *_] in self.history.mutations.items():
            if len(mutation.alias.inside) == _BLOCK_DEPTH:
                yield flow, write

    def dropped_keys(self) -> Iterator[tuple[Turn, Fact, str]]:
        for flow, write in self._writes():
            if write.action is Action.DELETE and write.key:
                lost = (key for key in _SIGNED_KEYS if self._deletes(write, key))
                yield from ((flow, write, key) for key in lost)
        for flow, block in self._replayed():
            yield from ((flow, block, key) for key in self._left_out_by(block))
        for flow in self.history.flows if self.graph.project.holding("BaseModel") else ():
            if flow.tag.signed and flow.path == ("content",) and isinstance(turn := flow.value, Call):
                kept = self._fields_of_blocks_in(turn)
                yield from ((flow, turn, key) for key in _THINKING_KEYS if kept and key not in kept)

    def _deletes(self, write: Write, key: str) -> bool:
        if key in _THINKING_KEYS:
            return deletes_key(self.graph, write, key, samples.block_with(key))
        is_possible = isinstance(write.key, Const) or self._has_compaction_blocks
        return is_possible and deletes_key(self.graph, write, key, UNKNOWN)

    def _signed_keys_in(self, keys: Value) -> list[str]:
        return [key for key in _SIGNED_KEYS if key in self.graph.strings(keys)]

    def _left_out_by(self, block: Value) -> Iterator[str]:
        """What a pydantic model has no field for, or `model_dump` is told to leave out."""
        kept: list[str] = []
        match block:
            case Call():
                kept = self._fields_of_model(block)
            case Copy(settings=Mapping(entries=settings)) if self._may_be_signed(block):
                yield from self._signed_keys_in(settings["exclude"]) if "exclude" in settings else ()
                kept = self.graph.strings(settings["include"]) if "include" in settings else []
        yield from (key for key in _THINKING_KEYS if kept and key not in kept)

    def _may_be_signed(self, copy: Copy) -> bool:
        evaluators = (assuming(self.graph, copy.base, samples.block(kind, False)) for kind in SIGNED)
        return any(each.allows(copy.place.guards(), None) for each in evaluators)

    def _fields_of_model(self, call: Call) -> list[str]:
        """For a block of any type that is validated into a model which ignores other keys, the model's fields."""
        match call:
            case Call(spelled="model_validate" | "parse_obj", function=Field(base=made)):
                targets = self.graph.targets.of(made)
            case Call(keywords=Mapping(spreads=[_, *_])):
                targets = self.graph.targets.of(call.function)
            case _:
                return []
        return self._closed_fields(targets)

    def _fields_of_blocks_in(self, turn: Call) -> list[str]:
        """For a turn whose model declares one class for all blocks, and is given them as they are."""
        for cls in self.graph.calls.constructed(turn):
            declared = cls.annotation_of("content") if "BaseModel" in cls.bases else None
            if declared and len(declared.elements) == 1:
                kept = self._closed_fields([self.graph.names.dotted(cls.module, declared.elements[0])])
                blocks = self.graph.origins(turn, ("content", ELEMENT)) if kept else []
                return [] if any(is_built(self.graph, each.value) for each in blocks) else kept
        return []

    def _closed_fields(self, classes: Iterable[object]) -> list[str]:
        model = next((each for each in classes if isinstance(each, Class) and _ignores_other_keys(each)), None)
        if not model or "Literal" in model.statements.text:  # that one is for a single type of block
            return []
        fields = self.graph.names.record_fields(model)
        return list(fields) if "type" in fields else []

    def altered(self) -> Iterator[tuple[Turn, Fact]]:
        """Where the text or signature of a thinking block is cut, tidied, merged or replaced."""
        for flow, write in self._writes():
            if self._replaces_signed_text(write) and not self._fills_gap(write):
                yield flow, write
        for flow, block in self.history.built(Role.BLOCK):
            if flow.tag.signed and self._is_built_altered(block):
                yield flow, block

    def _replaces_signed_text(self, write: Write) -> bool:
        match write:
            case Write(action=Action.UPDATE, value=Mapping(entries=entries)):
                return any(_replaces_text(entries.get(key)) for key in _SIGNED_TEXTS)
            case Write(key=Each(base=keys), value=Value() as value) if write.target in computed_from([value]):
                return "thinking" in self.graph.strings(keys) and _edits_text(value)
        return write.constant_key in _SIGNED_TEXTS and not write.call and _replaces_text(write.value)

    def _fills_gap(self, write: Write) -> bool:
        """Whether it is made only to a block that is just starting, or that lacks the key."""
        if is_on_event(self.graph, write, "content_block_start"):
            return True
        evaluators = (assuming(self.graph, write.target, samples.block(kind, True)) for kind in _WITH_TEXT)
        known = [Guard(*each) for guard in write.place.guards() for each in certainties(guard)]
        of_any_length = [each for each in known if not (each.truth and is_operation(each.test, ">", ">="))]
        return not any(each.allows(of_any_length, None) for each in evaluators)

    def _is_built_altered(self, block: Value) -> bool:
        entries, is_copy = entries_of(self.graph, block), bool(spreads_of(block))
        if is_copy and isinstance(entries.get("thinking"), Const):
            return True
        texts = [entries[key] for key in _SIGNED_TEXTS if key in entries]
        return (is_copy or "signature" in entries) and any(map(_is_edited_text, texts))


def _is_part_of_block(original: Value) -> bool:
    return isinstance(original, Field) and original.key != "content_block"


def _ignores_other_keys(cls: Class) -> bool:
    return "BaseModel" in cls.bases and "allow" not in cls.statements.text


def _replaces_text(value: Value | None) -> bool:
    match value:
        case Const(value=str() | None):
            return True
        case Operation(operator="+", parts=[Field(key="thinking"), *_, Field(key="thinking", base=Each() as other)]):
            return "delta" not in (other.name or "")  # two blocks merged, and not a block and its stream
        case Operation(operator="+", parts=parts) | Text(parts=parts):
            is_framed = any(isinstance(each, Const) and each.value for each in parts)
            if is_framed and all(isinstance(each, Const) or _is_signed_text(each) for each in parts):
                return True
    return value is not None and _is_edited_text(value)


def _is_edited_text(value: Value) -> bool:
    parts = computed_from([value], _MOST_TEXT_PARTS)
    if any("delta" in (each.key, each.base.name) for each in parts if isinstance(each, Field)):
        return False
    edited = computed_from(filter(_edits_text, parts), _MOST_TEXT_PARTS)
    return any(map(_is_signed_text, edited))


def _is_signed_text(value: Value) -> bool:
    return isinstance(value, Field) and value.key in _SIGNED_TEXTS


def _edits_text(value: Value) -> bool:
    return isinstance(value, Slice) or (isinstance(value, Call) and bool(_EDITS_TEXT.search(value.spelled)))
