"""How a fix says that its preconditions do not hold."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class NoFix(Exception):
    """The finding keeps its advice and gets no fix."""


def require(condition: T | None, what: str) -> T:
    if not condition:
        raise NoFix(what)
    return condition


def only(items: Iterable[T], what: str) -> T:
    found = list(items)
    require(len(found) == 1, f"exactly one {what}")
    return found[0]


def expect(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise NoFix(f"a {kind.__name__}")
    return value
