"""Lowers expressions and assignment targets."""

import ast
from collections.abc import Callable

from ptlint.facts import idioms
from ptlint.facts.annotations import read_annotation
from ptlint.facts.builder import Builder
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Defined,
    Each,
    Field,
    Global,
    Guard,
    Index,
    Items,
    Loop,
    Mapping,
    Opaque,
    Operation,
    Option,
    Position,
    Slice,
    Spread,
    Text,
    Value,
)

OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mod: "%", ast.BitOr: "|", ast.BitAnd: "&", ast.Div: "/",
    ast.Not: "not", ast.USub: "negative",
    ast.Eq: "==", ast.NotEq: "!=", ast.Is: "==", ast.IsNot: "!=", ast.In: "in", ast.NotIn: "not in",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip


class Expressions(Builder):
    generated: Items | None = None  # what a generator yields

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                return self.read(node.id, node)
            case ast.Constant():
                return self.const(node.value, node)
            case ast.Attribute(attr="__dict__"):
                return self.emit(Copy(self.value(node.value), Copying.SAME), node)
            case ast.Attribute():
                return self.field(self.value(node.value), node.attr, True, node)
            case ast.Call():
                return self._call(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Compare():
                parts = [self.value(part) for part in (node.left, *node.comparators)]
                return self.emit(Operation(OPERATORS[type(node.ops[0])] if len(parts) == 2 else "<", parts), node)
            case ast.Dict():
                return self._dict(node)
            case ast.List() | ast.Tuple() | ast.Set():
                kind = {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)]
                return self.emit(Items([self.value(item) for item in node.elts], kind), node)
            case ast.JoinedStr():
                return self.emit(Text([self.value(part) for part in node.values]), node)
            case ast.FormattedValue() | ast.Await():
                return self.value(node.value)
            case ast.BoolOp():
                return self._either(node)
            case ast.BinOp():
                return self.combine(node.op, self.value(node.left), self.value(node.right), node)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                return self.const(-number, node)
            case ast.UnaryOp():
                return self.emit(Operation(OPERATORS.get(type(node.op), "?"), [self.value(node.operand)]), node)
            case ast.IfExp():
                test = self.test(node.test)
                options = [self._option(node.body, Guard(test, True)), self._option(node.orelse, Guard(test, False))]
                return self.emit(Choice(options), node)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Starred():
                return self.emit(Spread(self.value(node.value)), node)
            case ast.NamedExpr():
                self.bind(node.target.id, value := self.value(node.value), node)
                return value
            case ast.Lambda():
                return self.define(Function(self.function.module, "<lambda>", node, None, self.function), node)
            case ast.Yield() | ast.YieldFrom():
                self.generated = self.generated or self._new_generator()
                action = Action.APPEND if isinstance(node, ast.Yield) else Action.EXTEND
                self.write(node, action, self.generated, None, self.value(node.value) if node.value else None)
        return self.emit(Opaque(), node)

    def test(self, node: ast.expr) -> Value:
        """A condition. A bare variable gets a record of its own, so that the test has a place."""
        value = self.value(node)
        return self.emit(Operation("bool", [value]), node) if isinstance(node, ast.Name) else value

    def _new_generator(self) -> Items:
        generated = self.emit(Items([]), self.function.outline)
        while generated.place.outer:
            generated.place = generated.place.outer
        return generated

    def define(self, function: Function, node: ast.AST) -> Value:
        self.body.nested.append(function)
        return self.mention(function.name, self.emit(Defined(function), node))

    def combine(self, operator: ast.operator, left: Value, right: Value, node: ast.AST) -> Value:
        if isinstance(operator, ast.BitOr) and isinstance(right, Mapping):
            return self.emit(Mapping(dict(right.entries), [left, *right.spreads], []), node)
        if isinstance(operator, ast.Mod) and isinstance(left, Const) and isinstance(left.value, str):
            return self.emit(Text([left, right]), node)
        symbol = OPERATORS.get(type(operator), "?")
        if symbol == "+" and isinstance(left, Operation) and left.operator == "+" and not left.name:
            left.parts.append(right)  # one record for `a + b + c`
            right.uses.append(left)
            left.syntax, left.order = node, self.order
            return left
        return self.emit(Operation(symbol, [left, right]), node)

    def _option(self, node: ast.expr, guard: Guard) -> Option:
        place = self.place
        self.assume(guard)
        option = Option(self.value(node), (guard,))
        self.place = place
        return option

    def _either(self, node: ast.BoolOp) -> Value:
        parts = [self.value(part) for part in node.values]
        return self.emit(Operation("or" if isinstance(node.op, ast.Or) else "and", parts), node)

    def _subscript(self, node: ast.Subscript) -> Value:
        base = self.value(node.value)
        match node.slice:
            case ast.Constant(value=str(key)):
                return self.field(base, key, False, node)
            case ast.Slice(step=ast.UnaryOp(op=ast.USub())):
                return self.emit(Copy(base, Copying.REVERSED), node)
            case ast.Slice(lower=None, upper=None):
                return self.emit(Copy(base, Copying.SHALLOW), node)
            case ast.Slice():
                return self._slice(base, node.slice, node)
        index = self.as_key(self.value(node.slice))
        if isinstance(index, Const) and isinstance(index.value, str):
            return self.field(base, index.value, False, node)
        return self.emit(Index(base, index), node)

    def _slice(self, base: Value, bounds: ast.Slice, node: ast.AST) -> Slice:
        lower, upper = (self.value(bound) if bound else None for bound in (bounds.lower, bounds.upper))
        return self.emit(Slice(base, None if isinstance(lower, Const) and not lower.value else lower, upper), node)

    def _dict(self, node: ast.Dict) -> Mapping:
        mapping = Mapping({}, [], [])
        for key, item in zip(node.keys, node.values, strict=True):
            match key and self.as_key(self.value(key)):
                case Const(value=str(name)):
                    mapping.entries[name] = self.value(item)
                case Value() as computed:
                    mapping.computed.append((computed, self.value(item)))
                case _:
                    mapping.spreads.append(self.value(item))
        return self.emit(mapping, node)

    def _call(self, node: ast.Call) -> Value:
        match node:
            case ast.Call(ast.Name("cast") | ast.Attribute(attr="cast"), [kind, given]):
                value = self.value(given)
                value.annotation = value.annotation or (None if value.name else read_annotation(kind))
                return value
            case ast.Call(ast.Name("dict"), [ast.GeneratorExp(pair, loops) | ast.ListComp(pair, loops)], []):
                if isinstance(pair, ast.Tuple) and len(pair.elts) == 2:
                    as_dict = ast.DictComp(pair.elts[0], pair.elts[1], loops)
                    return self._comprehension(ast.copy_location(as_dict, node))
        function = self.value(node.func)
        arguments = [self.value(argument) for argument in node.args]
        keywords = Mapping({}, [], [])
        for keyword in node.keywords:
            if keyword.arg:
                keywords.entries[keyword.arg] = self.value(keyword.value)
            else:
                keywords.spreads.append(self.value(keyword.value))
        self.emit(keywords, node)
        builtin = function.identifier if isinstance(function, Global) and self.is_builtin(function.identifier) else ""
        return idioms.lower_call(self, builtin, function, arguments, keywords, node)

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> Value:
        place, variables = self.place, self.variables
        self.variables = dict(variables)
        result: Value
        if isinstance(node, ast.DictComp):
            result = self.emit(Mapping({}, [], []), node)
        else:
            result = self.emit(Items([], set if isinstance(node, ast.SetComp) else list), node)
        for generator in node.generators:
            self.iterate(generator.target, self.value(generator.iter), node)
            for test in generator.ifs:
                self.assume(Guard(self.test(test), True))
        if isinstance(node, ast.DictComp):
            self.write(node, Action.STORE, result, self.value(node.key), self.value(node.value))
        else:
            self.write(node, Action.APPEND, result, None, self.value(node.elt))
        self.place, self.variables = place, variables
        return result

    def iterate(self, target: ast.expr, source: Value, node: ast.AST) -> Loop:
        """Enter a loop over `source`, and bind its target."""
        self.enter(loop := Loop(node, source))
        self.assign(target, self._element(source, loop, target), target)
        return loop

    def _element(self, source: Value, loop: Loop, node: ast.AST) -> Value:
        def pair(base: Value, second: Callable[[Position], Value]) -> Value:
            position = self.emit(Position(base, loop), node)
            return self.emit(Items([position, second(position)], tuple), node)

        match source:
            case Call(spelled="enumerate", arguments=[base, *_]):
                return pair(base, lambda _: self._element(base, loop, node))
            case Call(spelled="items", function=Field(base=base), arguments=[]):
                loop.source = base
                return pair(base, lambda key: self.emit(Index(base, key), node))
            case Call(spelled="zip", arguments=[_, *_]):
                return self.emit(
                    Items([self._element(base, loop, node) for base in source.arguments[::-1]][::-1], tuple), node
                )
            case Call(spelled="groupby", arguments=[base, *_]):
                group = self.emit(Items([self._element(base, loop, node)]), node)
                return self.emit(Items([self.emit(Opaque(), node), group], tuple), node)
            case Call(spelled="range") | Copy(base=Call(spelled="range")):
                return self.emit(Position(source, loop), node)
        loop.source, loop.element = source, self.emit(Each(source, loop), node)
        return loop.element

    def assign(self, target: ast.expr, value: Value, node: ast.AST) -> None:
        match target:
            case ast.Name():
                self.bind(target.id, value, node)
            case ast.Attribute():
                self.write(node, Action.ASSIGN, self.value(target.value), self.const(target.attr, target), value)
            case ast.Subscript(slice=ast.Slice() as bounds):
                base = self.value(target.value)
                self.write(node, Action.SPLICE, base, self._slice(base, bounds, target), value)
            case ast.Subscript():
                self.write(node, Action.STORE, self.value(target.value), self.as_key(self.value(target.slice)), value)
            case ast.Tuple() | ast.List():
                self._unpack(target.elts, value, node)

    def _unpack(self, targets: list[ast.expr], value: Value, node: ast.AST) -> None:
        star = next((i for i, target in enumerate(targets) if isinstance(target, ast.Starred)), len(targets))
        literal = value.items if isinstance(value, Items) and not value.name and star == len(targets) else []
        for index, target in enumerate(targets):
            if len(literal) == len(targets):
                self.assign(target, literal[index], node)
            elif isinstance(target, ast.Starred):
                lower, upper = (self.const(n, target) if n else None for n in (index, index + 1 - len(targets)))
                self.assign(target.value, self.emit(Slice(value, lower, upper), target), node)
            else:
                position = self.const(index if index < star else index - len(targets), target)
                self.assign(target, self.emit(Index(value, position, unpacks=True), target), node)

    def delete(self, target: ast.expr, node: ast.AST) -> None:
        match target:
            case ast.Subscript(slice=ast.Slice() as bounds):
                base = self.value(target.value)
                self.write(node, Action.SPLICE, base, self._slice(base, bounds, target))
            case ast.Subscript():
                self.write(node, Action.DELETE, self.value(target.value), self.value(target.slice))
