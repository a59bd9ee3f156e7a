"""All the facts of one function, and those that its code only implies."""

from __future__ import annotations

import ast
from dataclasses import field
from typing import TYPE_CHECKING, TypeVar

from ptlint.facts.records.core import Fact, Handler, Jump, Loop, Value, Write, record
from ptlint.facts.records.values import (
    Call,
    Mapping,
    Param,
)

if TYPE_CHECKING:
    from ptlint.facts.outline import Function

V = TypeVar("V", bound=Value)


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
    return value in [use.function for use in value.uses if type(use) is Call]
