"""Facts and where they run, and the writes that change a value."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, TypeVar, dataclass_transform

if TYPE_CHECKING:
    from ptlint.facts.annotations import Annotation
    from ptlint.facts.outline import Function
    from ptlint.facts.records.values import Call

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    return dataclass(slots=True, eq=False, repr=False)(cls)


class Guard(NamedTuple):
    test: Value
    truth: bool
    early: bool = False  # holds because an earlier statement would have left the block


@record
class Loop:
    syntax: ast.AST
    source: Value | None = None  # None for `while`
    element: Value | None = None


@record
class Handler:
    """An `except` clause, with the range of `order` that its `try` body covers."""

    syntax: ast.AST
    caught: Value | None
    tried: range


@record
class Place:
    """The branch and loops in which a statement runs."""

    function: Function
    outer: Place | None = None
    guard: Guard | None = None
    loops: tuple[Loop, ...] = ()
    handler: Handler | None = None

    def guards(self, within: Loop | None = None) -> Iterator[Guard]:
        """The conditions that hold here, innermost first; only those inside a loop, if one is given."""
        place: Place | None = self
        while place and (within is None or within in place.loops):
            if place.guard:
                yield place.guard
            place = place.outer


class Fact:
    __slots__ = ("order", "place", "syntax")
    order: int  # rises in the order of evaluation within one function
    place: Place
    syntax: ast.AST

    def operands(self) -> Sequence[Value]:
        return ()


class Value(Fact):
    __slots__ = ("annotation", "name", "uses")
    annotation: Annotation | None
    name: str | None  # the variable that first held it
    uses: list[Fact]

    def writes(self) -> list[Write]:
        """The writes that its own function makes to it."""
        return [use for use in self.uses if type(use) is Write and use.target is self]


@record
class Const(Value):
    value: object


class Action(Enum):
    STORE = auto()  # target[key] = value
    ASSIGN = auto()  # target.key = value
    APPEND = auto()
    EXTEND = auto()
    INSERT = auto()
    UPDATE = auto()
    DELETE = auto()  # by key or index
    REMOVE = auto()  # by value
    SPLICE = auto()  # `key` is the Slice; no value for `del`
    CLEAR = auto()
    SORT = auto()
    REVERSE = auto()


@record
class Write(Fact):
    action: Action
    target: Value
    key: Value | None = None
    value: Value | None = None
    call: Call | None = None  # the method call that spells it, which may turn out to be the project's own

    def operands(self) -> Sequence[Value]:
        return (self.target, self.value) if self.value else (self.target,)

    @property
    def constant_key(self) -> object:
        return self.key.value if isinstance(self.key, Const) else None


@record
class Jump(Fact):
    kind: str  # break, continue, raise or return
