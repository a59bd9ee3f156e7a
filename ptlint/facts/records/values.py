"""The kinds of value that an expression can be."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from ptlint.facts.records.core import Guard, Loop, Value, record

if TYPE_CHECKING:
    from ptlint.facts.outline import Class, Function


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
        return [*self.entries.values(), *self.spreads, *map(itemgetter(1), self.computed)]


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
