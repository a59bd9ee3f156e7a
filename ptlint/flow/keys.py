"""Which key of a container a subscript reads, and which keys a loop copies."""

from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Each,
    Index,
    Operation,
    Position,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT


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
