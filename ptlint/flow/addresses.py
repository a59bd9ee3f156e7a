"""Where something is stored, going by the words in its table, key or file name."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ptlint.facts.records import Const, Field, Global, Mapping, Param, Value, is_called
from ptlint.flow.calls import Calls, Frame
from ptlint.flow.names import External
from ptlint.flow.targets import is_receiver

_MOST_PARTS = 60
_TABLE = re.compile(r"(?i)\b(?:from|into|update)\s+(\w+)")
_WORD = re.compile(r"\b(?!json)[A-Za-z_]{4,}")


class Address(NamedTuple):
    words: frozenset[str]  # of its literals, and the names of the variables and helpers that go into it
    has_literal: bool

    def may_be(self, other: "Address", rivals: Iterable["Address"]) -> bool:
        """False if the two are spelled out differently, or the other has words of its own and a rival fits better."""
        shared = self.words & other.words
        if self.has_literal and other.has_literal and not shared:
            return False
        return other.words == shared or not any(shared < self.words & each.words for each in rivals)


def address_of(parts: list[Value]) -> Address:
    texts = [each.value for each in parts if isinstance(each, Const) and isinstance(each.value, str)]
    literals = [word for text in texts for word in _TABLE.findall(text) or _WORD.findall(text)]
    return Address(frozenset([*literals, *filter(None, map(_name_of, parts))]), bool(literals))


def _name_of(part: Value) -> str | None:
    match part:
        case Field() if is_receiver(part.base) or not is_called(part):
            return part.key
        case Global():
            return part.identifier
    return part.name if isinstance(part, Param) and not is_receiver(part) else None


def parts_of(calls: Calls, values: list[Value], frame: Frame | None, saved: Value | None = None) -> list[Value]:
    """What some values are computed from, apart from what is saved. A parameter gives way to its argument."""
    pending = list(values)
    found: list[Value] = []
    for value in pending:
        if value is saved or _is_library_name(calls, value) or len(found) >= _MOST_PARTS:
            continue
        if isinstance(value, Param) and frame and (own := frame.of(value.place.function)):
            parts = [given for given, _ in calls.arguments(own.site, value)]
        else:
            found.append(value)
            parts = [] if isinstance(value, Mapping) else list(value.operands())
        pending += [part for part in parts if part not in pending]
    return found


def _is_library_name(calls: Calls, value: Value) -> bool:
    module = value.place.function.module
    return isinstance(value, Global) and isinstance(calls.names.lookup(module, value.identifier), External | None)
