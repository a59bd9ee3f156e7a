"""Samples, and what operators and string methods give when an operand may be unknown."""

from collections.abc import Callable, Iterable
from operator import ge, gt, le, lt
from typing import Any, NamedTuple

from ptlint.facts.outline import Class


class Unknown:
    """A result that depends on more than the sample."""


UNKNOWN = Unknown()
_STRING_METHODS: dict[str, Callable[[str], object]] = {
    "strip": str.strip,
    "lstrip": str.lstrip,
    "rstrip": str.rstrip,
    "lower": str.lower,
    "isspace": str.isspace,
    "split": str.split,
}
_ORDERINGS = {">": gt, ">=": ge, "<": lt, "<=": le}
_AFFIX_TESTS = {"startswith": str.startswith, "endswith": str.endswith}


class Sample(NamedTuple):
    """A stand-in for a dict or object of some kind."""

    fields: dict[str, object]
    absent: frozenset[str]  # keys that it is known to lack; others are unknown
    is_a: Callable[[str], bool | None]  # given a class name
    is_own: Callable[[Class], bool | None] | None = None  # given a class of the project, if its name is not enough

    def is_instance(self, cls: Class | str) -> bool | None:
        if isinstance(cls, str):
            return self.is_a(cls)
        return self.is_own(cls) if self.is_own else self.is_a(cls.name)

    def read(self, key: str) -> object:
        return self.fields.get(key, None if key in self.absent else UNKNOWN)

    def knows(self, key: str) -> bool:
        return key in self.fields or key in self.absent

    def has(self, key: object) -> object:
        return key in self.fields if isinstance(key, str) and self.knows(key) else UNKNOWN


def combine(truths: list[bool | None], decisive: bool) -> bool | None:
    """Three-valued `or` if True is decisive, and `and` if False is."""
    if decisive in truths:
        return decisive
    return None if None in truths else not decisive


def agreed(results: Iterable[object]) -> object:
    first, *rest = list(results) or [UNKNOWN]
    return first if all(other == first for other in rest) else UNKNOWN


def string_method(text: str, name: str, arguments: list[object]) -> object:
    match arguments:
        case [] if name in _STRING_METHODS:
            return _STRING_METHODS[name](text)
        case [str(affix)] if name in _AFFIX_TESTS:
            return _AFFIX_TESTS[name](text, affix)
        case [list(affixes)] if name in _AFFIX_TESTS and all(isinstance(each, str) for each in affixes):
            return _AFFIX_TESTS[name](text, tuple(affixes))
    return UNKNOWN


def item_of(base: object, key: object, attribute: bool) -> object:
    if isinstance(base, Sample) and isinstance(key, str):
        # An attribute that the SDK's own class lacks belongs to some other class, of which nothing is known.
        return UNKNOWN if attribute and key in base.absent else base.read(key)
    if isinstance(base, dict) and isinstance(key, str):
        return base.get(key, UNKNOWN if attribute else None)
    return UNKNOWN


def apply(operator: str, parts: list[Any]) -> object:
    if any(part is UNKNOWN for part in parts):
        return UNKNOWN
    match operator, parts:
        case "==" | "!=", [left, right]:
            return (left == right) == (operator == "==")
        case "hasattr", [Sample() as sample, key]:
            return sample.has(key)
        case "in" | "not in", [key, Sample() as sample]:
            return UNKNOWN if (has := sample.has(key)) is UNKNOWN else has == (operator == "in")
        case "in" | "not in", [item, list() | dict() as whole]:
            return (item in list(whole)) == (operator == "in")
        case "in" | "not in", [str(item), str(whole)]:
            return (item in whole) == (operator == "in")
        case "len", [str() | list() as sized]:
            return len(sized)
        case _, [int(left), int(right)] if operator in _ORDERINGS:
            return _ORDERINGS[operator](left, right)
        case "-", [list(whole), list(taken)]:
            return [item for item in whole if item not in taken]
        case "+" | "|", [list(), *_] if all(isinstance(part, list) for part in parts):
            return [item for part in parts for item in part]
    return UNKNOWN
