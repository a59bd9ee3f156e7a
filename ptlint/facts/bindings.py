"""Lowers what binds names other than by assignment: parameters, definitions, imports and patterns."""

import ast

from ptlint.facts.annotations import dotted_name, read_annotation
from ptlint.facts.expressions import Expressions
from ptlint.facts.outline import Class, Function
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Defined,
    Imported,
    Index,
    Mapping,
    Opaque,
    Operation,
    Option,
    Param,
    Slice,
    Value,
)
from ptlint.facts.statements import imported_names

_KEEPING_NOTHING = frozenset({"argument", "cache", "dataclass", "lru_cache", "option", "overload", "wraps"})


class Bindings(Expressions):
    def bind_parameters(self, arguments: ast.arguments) -> None:
        def add(argument: ast.arg, position: int | None, stars: int, default: ast.expr | None) -> None:
            parameter = self.emit(Param(position, stars, self.value(default) if default else None), argument)
            parameter.annotation = None if stars else read_annotation(argument.annotation)
            self.body.parameters[argument.arg] = parameter
            is_captured = self.function.outer and isinstance(default, ast.Name) and not self._is_ever_given(position)
            self.bind(argument.arg, (is_captured and parameter.default) or parameter, argument)

        positional = arguments.posonlyargs + arguments.args
        required = len(positional) - len(arguments.defaults)
        for position, argument in enumerate(positional):
            add(argument, position, 0, arguments.defaults[position - required] if position >= required else None)
        for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
            add(argument, None, 0, default)
        if arguments.vararg:
            add(arguments.vararg, len(positional), 1, None)
        if arguments.kwarg:
            add(arguments.kwarg, None, 2, None)

    def _is_ever_given(self, position: int | None) -> bool:
        """False if a closure is never called with an argument, so that the default only binds a variable early."""
        mentions = self.outer.body.mentions.get(self.function.name, []) if self.outer else []
        calls = [use for each in mentions for use in each.uses if isinstance(use, Call) and use.function is each]
        return any(call.keywords.operands() or len(call.arguments) > (position or 0) for call in calls)

    def share_rebound_variables(self, statements: list[ast.stmt]) -> None:
        if self.function.runs_at_import or "nonlocal " not in self.function.text:
            return
        for inner in statements:
            for node in ast.walk(inner):
                if isinstance(node, ast.Nonlocal) and node is not inner:
                    for name in node.names:
                        held = [Option(self.variables[name])] if name in self.variables else []
                        self.shared[name] = self.emit(Choice(held), node)
                        self.shared[name].name = name

    def definition(self, node: ast.stmt) -> None:
        module = self.function.module
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                defined = self.define(Function(module, node.name, node, None, self.function), node)
                self.decorate(defined, node)
                self.bind(node.name, defined, node)
            case ast.ClassDef():
                self.bind(node.name, self.emit(Defined(cls := Class(module, node)), node), node)
                self.body.nested += cls.functions
            case ast.Import() | ast.ImportFrom():
                for name, imported in imported_names(node):
                    value = self.emit(Imported(*imported), node)
                    self.bind(name, self.mention(imported.dotted.rpartition(".")[2], value), node)

    def decorate(self, defined: Value, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        """A decorator may keep what it is given. It is not among the body's calls: `@app.post()` sends nothing."""
        before = len(self.body.calls)
        for decorator in node.decorator_list:
            if (dotted_name(decorator) or "").rpartition(".")[2] not in _KEEPING_NOTHING:
                function, keywords = self.value(decorator), self.emit(Mapping({}, [], []), decorator)
                self.call(function, [defined], keywords, decorator).decorates = True
                self.body.decorated[node] = defined
        del self.body.calls[before:]

    def match_pattern(self, subject: Value, pattern: ast.pattern) -> list[Value]:
        """Bind a pattern's names, and return what must be true for it to match."""
        match pattern:
            case ast.MatchValue():
                return [self.emit(Operation("==", [subject, self.value(pattern.value)]), pattern)]
            case ast.MatchOr():
                ways: list[Value] = [
                    self.emit(Operation("and", self.match_pattern(subject, p)), p) for p in pattern.patterns
                ]
                return [self.emit(Operation("or", ways), pattern)]
            case ast.MatchAs():
                if pattern.name:
                    self.bind(pattern.name, subject, pattern)
                return self.match_pattern(subject, pattern.pattern) if pattern.pattern else []
            case ast.MatchClass():
                tests: list[Value] = [self.emit(Operation("isinstance", [subject, self.value(pattern.cls)]), pattern)]
                for key, inner in zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True):
                    tests += self.match_pattern(self.field(subject, key, True, inner), inner)
                return tests
            case ast.MatchMapping():
                keys = [self.value(key) for key in pattern.keys]
                return [
                    test
                    for key, inner in zip(keys, pattern.patterns, strict=True)
                    if isinstance(key, Const)
                    for test in self.match_pattern(self.field(subject, str(key.value), False, inner), inner)
                ]
            case ast.MatchSequence():
                return self._match_items(subject, pattern)
        return [self.emit(Opaque(), pattern)]

    def _match_items(self, subject: Value, pattern: ast.MatchSequence) -> list[Value]:
        tests: list[Value] = [self.emit(Opaque(), pattern)]  # the length
        shift = 0
        for index, inner in enumerate(pattern.patterns):
            if isinstance(inner, ast.MatchStar):
                shift = len(pattern.patterns)
                lower, upper = (self.const(n, inner) if n else None for n in (index, index + 1 - shift))
                self.bind(inner.name or "_", self.emit(Slice(subject, lower, upper), inner), inner)
            else:
                item = self.emit(Index(subject, self.const(index - shift, inner), unpacks=True), inner)
                tests += self.match_pattern(item, inner)
        return tests
