"""The state kept while one function is lowered: its variables, and the place of the current statement."""

from __future__ import annotations

import ast
from typing import TypeVar

from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Body,
    Call,
    Choice,
    Const,
    Fact,
    Field,
    Global,
    Guard,
    Loop,
    Mapping,
    Option,
    Place,
    Value,
    Write,
)

F = TypeVar("F", bound=Fact)
V = TypeVar("V", bound=Value)
Variables = dict[str, Value]


class Builder:
    def __init__(self, function: Function, outer: Builder | None) -> None:
        self.function, self.outer = function, outer
        self.body = Body()
        self.place = Place(function)
        self.variables: Variables = {}
        self.shared: dict[str, Choice] = {}  # variables that nested functions read or rebind
        self.global_names: set[str] = set()
        self.nonlocal_names: set[str] = set()
        self.order = 0

    def locate(self, fact: F, syntax: ast.AST) -> F:
        self.order += 1
        fact.order, fact.place, fact.syntax = self.order, self.place, syntax
        for operand in fact.operands():
            operand.uses.append(fact)
        return fact

    def emit(self, value: V, syntax: ast.AST) -> V:
        value.uses, value.name, value.annotation = [], None, None
        return self.locate(value, syntax)

    def mention(self, name: str, value: V) -> V:
        self.body.mentions.setdefault(name, []).append(value)
        return value

    def const(self, value: object, syntax: ast.AST) -> Const:
        return self.emit(Const(value), syntax)

    def field(self, base: Value, key: str, attribute: bool, syntax: ast.AST) -> Field:
        return self.mention(key, self.emit(Field(base, key, attribute), syntax))

    def call(self, function: Value, arguments: list[Value], keywords: Mapping, syntax: ast.AST) -> Call:
        spelled = function.key if isinstance(function, Field) else function.name or ""
        call = self.emit(Call(function, arguments, keywords, spelled), syntax)
        self.body.calls.append(call)
        return call

    def write(
        self,
        syntax: ast.AST,
        action: Action,
        target: Value,
        key: Value | None = None,
        value: Value | None = None,
        call: Call | None = None,
    ) -> None:
        self.body.writes.append(self.locate(Write(action, target, key, value, call), syntax))

    def assume(self, guard: Guard) -> None:
        self.place = Place(self.function, self.place, guard, self.place.loops, self.place.handler)

    def enter(self, loop: Loop) -> None:
        self.body.loops.append(loop)
        self.place = Place(self.function, self.place, None, (*self.place.loops, loop), self.place.handler)

    def read(self, name: str, syntax: ast.AST) -> Value:
        if name in self.shared:
            return self.shared[name]
        if name in self.variables:
            return self.variables[name]
        if self.outer and name not in self.global_names and (shared := self.outer.share(name)):
            return shared
        value = self.mention(name, self.emit(Global(name), syntax))
        value.name = name
        return value

    def as_key(self, value: Value) -> Value:
        """A key that is a named constant of the module, such as `ROLE = "role"`, as the literal that it stands for."""
        text = self.function.module.strings.get(value.identifier) if isinstance(value, Global) else None
        return value if text is None else self.const(text, value.syntax)

    def is_builtin(self, name: str) -> bool:
        module = self.function.module
        return not (name in self.variables or name in module.definitions or name in module.imports)

    def bind(self, name: str, value: Value, syntax: ast.AST) -> None:
        value.name = value.name or name
        if name in self.global_names:
            self.write(syntax, Action.ASSIGN, self.read(name, syntax), None, value)
        elif name in self.nonlocal_names and self.outer and isinstance(shared := self.outer.share(name), Choice):
            shared.add(Option(value))
        else:
            self.variables[name] = value
            self.body.bindings.setdefault(name, []).append(value)
            if name in self.shared:
                self.shared[name].add(Option(value))

    def share(self, name: str) -> Value | None:
        """A variable as a nested function sees it: anything that it holds at any time."""
        if self.function.runs_at_import:
            return None
        if name not in self.shared:
            if not (values := self.body.bindings.get(name)):
                return self.outer.share(name) if self.outer else None
            if len(values) == 1:
                return values[0]
            self.shared[name] = self.emit(Choice([Option(value) for value in values]), values[0].syntax)
            self.shared[name].name = name
        return self.shared[name]

    def join(self, branches: list[tuple[Variables, tuple[Guard, ...]]], syntax: ast.AST) -> None:
        """Continue with the variables of whichever branch ran."""
        if not branches:
            return
        self.variables = joined = branches[0][0]
        differing = {
            name: None
            for variables, _ in branches[1:]
            for name, value in variables.items()
            if joined.get(name) is not value
        }
        for name in differing:
            options = {variables[name]: guards for variables, guards in branches if name in variables}
            if len(options) == 1:
                joined[name] = next(iter(options))
            else:
                joined[name] = self.emit(Choice([Option(*option) for option in options.items()]), syntax)
                joined[name].name = name
