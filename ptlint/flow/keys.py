"""Which key of a container is read, written or copied, and what lies under a key of a literal."""

from collections.abc import Iterator

from ptlint.facts.outline import Class
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Each,
    Field,
    Global,
    Index,
    Items,
    Mapping,
    Operation,
    Position,
    Slice,
    Spread,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT
from ptlint.flow.kinds import Instance
from ptlint.flow.mutations import key_matches
from ptlint.flow.names import Meaning, Package, Variable
from ptlint.flow.paths import Path
from ptlint.flow.targets import Targets


def copied_entry(write: Write) -> Value | None:
    """For `copy[key] = original[key]` with a key that a loop supplies, the original."""
    if write.action is Action.STORE and isinstance(write.key, Position | Each) and write.value:
        reads = [use for use in write.key.uses if isinstance(use, Index) and use.index is write.key]
        for read in reads:
            if write.value is read or write.value in read.uses:
                return read.base
    return None


def key_of(item: Each | Index) -> str | int:
    """A position is kept apart from the others only where it may pick a member of a tuple."""
    match item:
        case Index(index=Const(value=int(index))) if (
            item.unpacks or index not in (0, -1) or isinstance(item.base, Call)
        ):
            return index
    return ELEMENT


def leaves_out(copy: Write, key: str | int) -> bool:
    """Whether a key-by-key copy names this key as one to skip."""
    for test, truth, _ in copy.place.guards():
        match test:
            case Operation(operator="!=" | "not in", parts=[subject, skipped]) if truth and subject is copy.key:
                if any(isinstance(each, Const) and each.value == key for each in (skipped, *skipped.operands())):
                    return True
    return False


def string_in(targets: Targets, value: Value) -> str | None:
    """The text that a constant of another module, a class or an enum stands for."""
    match value:
        case Field(attribute=True, key="value"):
            return string_in(targets, value.base)
        case Global() if value.identifier.isupper():
            return _text_of(targets.names.lookup(value.place.function.module, value.identifier))
        case Field(attribute=True) if value.key.isupper():
            match targets.of(value.base):
                case [Package() as package]:
                    return _text_of(targets.names.member(package, value.key))
                case [Class() as cls] | [Instance(cls)]:
                    bound = targets.project.body(cls.statements).bindings.get(value.key, [])
                    return next((str(each.value) for each in bound if isinstance(each, Const)), None)
    return None


def _text_of(meaning: Meaning | None) -> str | None:
    return meaning.module.strings.get(meaning.name) if isinstance(meaning, Variable) else None


def is_written_at(targets: Targets, write: Write, key: str | int) -> bool:
    if key_matches(ELEMENT, key):
        return write.action is not Action.ASSIGN
    return key == write.constant_key or (write.key is not None and key == string_in(targets, write.key))


def parts_at(targets: Targets, value: Value, path: Path) -> Iterator[tuple[Value, Path]]:
    """For a path into a literal, a slice or a sum: the operands that it leads to, each with the rest of it."""
    key, rest = path[0], path[1:]
    match value:
        case Mapping() if key in value.entries:
            yield (value.entries[str(key)], rest)
        case Mapping():
            yield from ((spread, path) for spread in value.spreads)
            if key == ELEMENT:
                yield from ((item, rest) for item in value.entries.values())
            if key_matches(ELEMENT, key):
                yield from ((item, rest) for _, item in value.computed)
            else:
                named = [item for name, item in value.computed if string_in(targets, name) == key]
                yield from ((item, rest) for item in named)
        case Items(kind=kind) if kind is tuple and isinstance(key, int) and -len(value.items) <= key < len(value.items):
            yield (value.items[key], rest)
        case Items() if key_matches(ELEMENT, key):
            yield from ((item, path if isinstance(item, Spread) else rest) for item in value.items)
        case Slice():
            yield (value.base, path)
        case Operation(operator="+" | "|"):
            yield from ((part, path) for part in value.parts)
