"""Keys of replayed blocks that are left out of a copy, deleted or altered."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, guards_in_loop
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import entries_of, spreads_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.facts.outline import Class
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Copy,
    Each,
    Fact,
    Field,
    Mapping,
    Operation,
    Position,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.sources import copied_entry

# What must survive in a block, each with a value that it can really have.
SIGNED_ENTRIES = {"signature": "signed", "thinking": "", "data": "sealed"}
_SIGNED_KEYS = ("signature", "thinking", "data", "encrypted_content", "tool_changes")
_EDITS_TEXT = re.compile(r"strip|replace|^sub$|shorten|truncat|clip|redact|scrub|mask|lower|normali")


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
        for flow, value in self.history.built(Role.BLOCK):
            if not flow.tag.signed or not isinstance(value, Mapping) or isinstance(value.entries.get("type"), Const):
                continue
            for write in (use for use in value.uses if isinstance(use, Write) and use.target is value):
                if (
                    (original := copied_entry(write))
                    and not (isinstance(original, Field) and original.key != "content_block")
                    and self._may_be_thinking(flow, value, original)
                ):
                    lost = [key for key in SIGNED_ENTRIES if not self._copies(write, key, original, flow.frame)]
                    found.setdefault(write, KeyFilter(flow, write, self._needed(lost, value, original, flow.frame)))
        for flow in self.history.flows:  # a copy that calls itself gets to the blocks from the message down
            if flow.tag.signed and isinstance(copy := flow.via, Write) and (original := self._copied_deeply(copy)):
                found.setdefault(
                    copy,
                    KeyFilter(
                        flow, copy, [key for key in SIGNED_ENTRIES if not self._copies(copy, key, original, None)]
                    ),
                )
        return [each for each in found.values() if each.lost]

    def _copied_deeply(self, write: Write) -> Value | None:
        sites = self.graph.calls.callees(write.value) if isinstance(write.value, Call) else ()
        return copied_entry(write) if any(site.function is write.place.function for site in sites) else None

    def _reaches(self, kind: Kind, copy: Value, original: Value, frame: Frame | None) -> bool:
        evaluator = assuming(self.graph, original, samples.block(kind, True))
        return evaluator.allows(copy.place.guards(), frame)

    def _may_be_thinking(self, flow: Turn, copy: Value, original: Value) -> bool:
        return any(self._reaches(kind, copy, original, flow.frame) for kind in SIGNED)

    def _needed(self, lost: list[str], copy: Value, original: Value, frame: Frame | None) -> list[str]:
        kinds = {"signature": Kind.THINKING, "thinking": Kind.EMPTY_THINKING, "data": Kind.REDACTED}
        return [key for key in lost if self._reaches(kinds[key], copy, original, frame)]

    def _copies(self, write: Write, key: str, original: Value, frame: Frame | None) -> bool:
        kind = Kind.REDACTED if key == "data" else Kind.EMPTY_THINKING
        sample = samples.block(kind, True)
        evaluator = Evaluator(
            self.graph, lambda value: key if value is write.key else sample if value is original else UNKNOWN
        )
        assert write.key
        listed = write.key.operands()[0]
        if not isinstance(write.key, Position) and listed is not original:
            shared = isinstance(listed, Operation) and listed.operator == "&"
            keys = next(
                (
                    each
                    for part in (listed.operands() if shared else [listed])
                    if isinstance(each := evaluator.value(part, frame), list | dict)
                ),
                UNKNOWN,
            )
            named = self._field_names(listed, frame) if keys is UNKNOWN else keys
            if isinstance(named, list | dict) and key not in named:
                return False
        return evaluator.allows(guards_in_loop(write, write.place.loops[-1]), frame)

    def _field_names(self, keys: Value, frame: Frame | None) -> object:
        """For keys taken from `fields(cls)` or `cls.model_fields`, the class's own."""
        for value in computed_from([keys]):
            named = value.arguments[:1] if isinstance(value, Call) and value.spelled == "fields" else []
            named += (
                [value.base]
                if isinstance(value, Field) and value.key.strip("_").endswith(("fields", "annotations"))
                else []
            )
            for cls in (target for each in named for target in self.graph.targets.of(each)):
                if isinstance(cls, Class):
                    return list(self.graph.names.record_fields(cls))
        return UNKNOWN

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
            mutations = self.graph.mutations.of(flow.value, (ELEMENT,)) if flow.tag.signed else ()
            yield from ((flow, each.write) for each in mutations if each.alias.inside)
        for write, [(flow, mutation), *_] in self.history.mutations.items():
            if len(mutation.alias.inside) == 3:
                yield flow, write

    def dropped_keys(self) -> Iterator[tuple[Turn, Fact, str]]:
        for flow, write in self._writes():
            if write.action is Action.DELETE and write.key:
                listed = self.graph.strings(write.key.base if isinstance(write.key, Each) else write.key)
                yield from ((flow, write, key) for key in _SIGNED_KEYS if key in listed)
        for flow, block in self._replayed():
            if isinstance(block, Call) and (fields := self._fields_kept_by(block)):
                yield from ((flow, block, key) for key in SIGNED_ENTRIES if key not in fields)
            if isinstance(block, Copy) and block.settings:
                excluded, included = (block.settings.entries.get(name) for name in ("exclude", "include"))
                if excluded:
                    yield from ((flow, block, key) for key in _SIGNED_KEYS if key in self.graph.strings(excluded))
                if included and (listed := self.graph.strings(included)):
                    yield from ((flow, block, key) for key in SIGNED_ENTRIES if key not in listed)

    def _fields_kept_by(self, call: Call) -> tuple[str, ...]:
        """For a block that is validated into a pydantic model, the model's fields: it ignores other keys."""
        is_validation = call.spelled in ("model_validate", "parse_obj") and isinstance(call.function, Field)
        made = call.function.operands()[0] if is_validation else call.function if call.keywords.spreads else None
        models = [each for each in (self.graph.targets.of(made) if made else ()) if isinstance(each, Class)]
        strict = [each for each in models if "BaseModel" in each.bases and "allow" not in each.statements.text]
        fields = self.graph.names.record_fields(strict[0]) if strict else ()
        return fields if "type" in fields and not re.search(r"Literal", strict[0].statements.text) else ()

    def altered(self) -> Iterator[tuple[Turn, Fact]]:
        """Where the text or signature of a thinking block is cut, tidied or replaced."""
        for flow, write in self._writes():
            if (
                write.constant_key in ("thinking", "signature")
                and write.value
                and not write.call
                and self._alters(write.value, flow)
            ):
                yield flow, write
        for flow, block in self.history.built(Role.BLOCK):
            entries = entries_of(self.graph, block)
            if flow.tag.signed and (spreads_of(block) or "signature" in entries):
                changed = [entries[key] for key in ("thinking", "signature") if key in entries]
                is_blanked = bool(spreads_of(block)) and isinstance(entries.get("thinking"), Const)
                if is_blanked or any(self._alters(each, flow) for each in changed if not isinstance(each, Const)):
                    yield flow, block

    def _alters(self, value: Value, flow: Turn) -> bool:
        if isinstance(value, Const):
            return isinstance(value.value, str)
        values = computed_from([value])[:12]
        if any(isinstance(each, Field) and "delta" in (each.key, each.base.name) for each in values):
            return False
        is_own = any(isinstance(each, Field) and each.key in ("thinking", "signature") for each in values)
        edits = any(
            isinstance(each, Slice) or (isinstance(each, Call) and _EDITS_TEXT.search(each.spelled)) for each in values
        )
        return is_own and edits
