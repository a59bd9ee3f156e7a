"""The records that a function is lowered to: values, the writes made to them, and where each runs.

Local variables are gone: a name stands for the value last bound to it, and a `Choice` joins branches.
Records compare by identity.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, TypeVar, dataclass_transform

if TYPE_CHECKING:
    from ptlint.facts.annotations import Annotation
    from ptlint.facts.outline import Class, Function

T = TypeVar("T")
V = TypeVar("V", bound="Value")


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
        return [use for use in self.uses if isinstance(use, Write) and use.target is self]


@record
class Const(Value):
    value: object


@record
class Opaque(Value):
    """A value of which nothing is known, such as a caught exception."""


@record
class Param(Value):
    position: int | None
    stars: int = 0  # 1 for *args, 2 for **kwargs
    default: Value | None = None


@record
class Global(Value):
    identifier: str


@record
class Imported(Value):
    dotted: str
    level: int


@record
class Defined(Value):
    definition: Function | Class


@record
class Field(Value):
    """`base.key`, `base["key"]`, `base.get("key")` or `getattr(base, "key")`."""

    base: Value
    key: str
    attribute: bool

    def operands(self) -> Sequence[Value]:
        return (self.base,)


@record
class Index(Value):
    base: Value
    index: Value
    unpacks: bool = False  # `first, second = base`
    advances: bool = False  # `next(base)`
    is_attribute: bool = False  # `getattr(base, index)`

    def operands(self) -> Sequence[Value]:
        return (self.base, self.index)


@record
class Slice(Value):
    base: Value
    lower: Value | None
    upper: Value | None

    def operands(self) -> Sequence[Value]:
        return [part for part in (self.base, self.lower, self.upper) if part]


@record
class Each(Value):
    """A loop's current element."""

    base: Value
    loop: Loop

    def operands(self) -> Sequence[Value]:
        return (self.base,)


@record
class Position(Value):
    """A loop's counter or current key."""

    base: Value
    loop: Loop

    def operands(self) -> Sequence[Value]:
        return (self.base,)


@record
class Spread(Value):
    base: Value

    def operands(self) -> Sequence[Value]:
        return (self.base,)


@record
class Items(Value):
    """A new list, tuple or set. A comprehension or generator is an empty one that a loop appends to."""

    items: list[Value]
    kind: type = list

    def operands(self) -> Sequence[Value]:
        return self.items


@record
class Mapping(Value):
    """A new dict, or the keyword arguments of a call."""

    entries: dict[str, Value]
    spreads: list[Value]
    computed: list[tuple[Value, Value]]  # entries whose key is no string literal

    def operands(self) -> Sequence[Value]:
        return [*self.entries.values(), *self.spreads, *(value for _, value in self.computed)]


@record
class Text(Value):
    """A string put together from parts: an f-string, `format` or `join`."""

    parts: list[Value]

    def operands(self) -> Sequence[Value]:
        return self.parts


@record
class Operation(Value):
    operator: str
    parts: list[Value]

    def operands(self) -> Sequence[Value]:
        return self.parts


class Option(NamedTuple):
    value: Value
    guards: tuple[Guard, ...] = ()


@record
class Choice(Value):
    """One of several values. With a loop, the first option enters it and the others come round it."""

    options: list[Option]
    loop: Loop | None = None

    def operands(self) -> Sequence[Value]:
        return [option.value for option in self.options]

    def add(self, option: Option) -> None:
        self.options.append(option)
        option.value.uses.append(self)


class Copying(Enum):
    SAME = auto()  # a view of, or a handle on, the same data
    SHALLOW = auto()
    DEEP = auto()
    REVERSED = auto()
    SORTED = auto()
    UNORDERED = auto()
    BOUNDED = auto()  # a deque with `maxlen`
    ENCODED = auto()
    DECODED = auto()


@record
class Copy(Value):
    base: Value
    kind: Copying
    settings: Mapping | None = None  # such as `key=` or `exclude=`

    def operands(self) -> Sequence[Value]:
        return (self.base,)


@record
class Call(Value):
    function: Value
    arguments: list[Value]
    keywords: Mapping
    spelled: str  # the last name before the parenthesis
    meaning: Value | None = None  # what it gives if it is the library function that it looks like
    deferred: bool = False  # `partial(function, ...)`
    decorates: bool = False  # `@function`; the name stays bound to what is decorated

    def operands(self) -> Sequence[Value]:
        return [self.function, *self.arguments, self.keywords, *([self.meaning] if self.meaning else ())]

    def given(self) -> list[Value]:
        """The arguments, by position and then by keyword."""
        return [*self.arguments, *self.keywords.entries.values()]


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


@record
class Body:
    """Everything that one function does."""

    parameters: dict[str, Param] = field(default_factory=dict)
    result: Value | None = None
    calls: list[Call] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    jumps: list[Jump] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    handlers: list[Handler] = field(default_factory=list)
    mentions: dict[str, list[Value]] = field(default_factory=dict)  # each Field, Global and import, by name
    bindings: dict[str, list[Value]] = field(default_factory=dict)  # all that each variable ever holds
    nested: list[Function] = field(default_factory=list)
    decorated: dict[ast.AST, Value] = field(default_factory=dict)  # what each definition's decorators are given

    def bound_values(self) -> list[Value]:
        return [value for values in self.bindings.values() for value in values]


def implied_by(fact: Fact, value: V) -> V:
    """A value that no expression spells, such as the call of a property, put in the place of what implies it."""
    value.syntax, value.place, value.order = fact.syntax, fact.place, fact.order
    value.uses, value.name, value.annotation = [], None, None
    return value


def implied_call(fact: Fact, function: Value, arguments: list[Value], spelled: str) -> Call:
    return implied_by(fact, Call(function, arguments, implied_by(fact, Mapping({}, [], [])), spelled))


def is_called(value: Value) -> bool:
    return any(isinstance(use, Call) and use.function is value for use in value.uses)
