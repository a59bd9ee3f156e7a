"""Lowers a function's statements to a `Body`, the first time that it is asked for."""

import ast

from ptlint.facts.annotations import dotted_name, read_annotation
from ptlint.facts.builder import Builder, Variables
from ptlint.facts.expressions import Expressions
from ptlint.facts.outline import Class, Function, imported_names, names_bound_in
from ptlint.facts.records import (
    Action,
    Body,
    Call,
    Choice,
    Const,
    Defined,
    Guard,
    Handler,
    Imported,
    Index,
    Items,
    Jump,
    Loop,
    Mapping,
    Opaque,
    Operation,
    Option,
    Param,
    Place,
    Value,
)

# Whether control reaches the end of a block: always, never, or when a value is true.
Continues = bool | Value

_KEEPING_NOTHING = frozenset({"argument", "cache", "dataclass", "lru_cache", "option", "overload", "wraps"})


def body_of(function: Function) -> Body:
    if function.lowered is None:
        function.lowered = Body()  # what is left if lowering fails
        Lowering(function, None).run()
    return function.lowered


class Lowering(Expressions):
    def __init__(self, function: Function, outer: Builder | None) -> None:
        super().__init__(function, outer)
        self.returned: list[Option] = []
        self.exits: list[dict[str, list[Variables]]] = []  # for each open loop, the variables at break and continue

    def run(self) -> None:
        syntax = self.function.outline if self.function.runs_at_import else self.function.syntax
        if not isinstance(syntax, ast.Module | ast.ClassDef):
            self._parameters(syntax.args)
        if isinstance(syntax, ast.Lambda):
            self.returned.append(Option(self.value(syntax.body)))
        else:
            self._share_rebound_variables(syntax.body)
            self.block(syntax.body)
        self.place = Place(self.function)
        self.body.result = self._result()
        if self.function.runs_at_import:
            self.body.bindings.update({name: [value] for name, value in self.variables.items()})
        self.function.lowered = self.body
        for nested in self.body.nested:
            Lowering(nested, self).run()

    def _result(self) -> Value:
        syntax = self.function.outline
        if self.generated and any("contextmanager" in name for name in self.function.decorators):
            return self.emit(Index(self.generated, self.const(0, syntax)), syntax)
        return self.generated or self.emit(Choice(self.returned), syntax)

    def _parameters(self, arguments: ast.arguments) -> None:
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

    def _share_rebound_variables(self, statements: list[ast.stmt]) -> None:
        if self.function.runs_at_import or "nonlocal " not in self.function.text:
            return
        for inner in statements:
            for node in ast.walk(inner):
                if isinstance(node, ast.Nonlocal) and node is not inner:
                    for name in node.names:
                        held = [Option(self.variables[name])] if name in self.variables else []
                        self.shared[name] = self.emit(Choice(held), node)
                        self.shared[name].name = name

    def block(self, statements: list[ast.stmt]) -> Continues:
        conditions: list[Value] = []
        for statement in statements:
            continues = self._statement(statement)
            if continues is False:
                return False
            if isinstance(continues, Value):
                conditions.append(continues)
                self.assume(Guard(continues, True, early=True))
        if len(conditions) > 1:
            return self.emit(Operation("and", conditions), conditions[0].syntax)
        return conditions[0] if conditions else True

    def _statement(self, node: ast.stmt) -> Continues:
        match node:
            case ast.Expr():
                self.value(node.value)
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target, value, node)
            case ast.If():
                return self._branches(self.test(node.test), node.body, node.orelse, node)
            case ast.Return():
                value = self.value(node.value) if node.value else self.const(None, node)
                self.returned.append(Option(value, tuple(self.place.guards())))
                return self._jump("return", node)
            case ast.AnnAssign(value=ast.expr() as given):
                value = self.value(given)
                value.annotation = value.annotation or read_annotation(node.annotation)
                self.assign(node.target, value, node)
            case ast.AugAssign():
                self._augment(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Try() | ast.TryStar():
                return self._try(node)
            case ast.With() | ast.AsyncWith():
                return self._with(node)
            case ast.Raise():
                if node.exc:
                    self.value(node.exc)
                return self._jump("raise", node)
            case ast.Break() | ast.Continue():
                kind = "break" if isinstance(node, ast.Break) else "continue"
                if self.exits:
                    self.exits[-1][kind].append(self.variables)
                return self._jump(kind, node)
            case ast.Match():
                return self._cases(self.value(node.subject), node.cases)
            case ast.Delete():
                for target in node.targets:
                    self.delete(target, node)
            case ast.Global():
                self.global_names.update(node.names)
            case ast.Nonlocal():
                self.nonlocal_names.update(node.names)
                for name in node.names:
                    self.shared.pop(name, None)
            case _ if not self.function.runs_at_import:  # the outline holds those of a module or class
                self._definition(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if node.decorator_list:
                if not self.function.owner and (definition := self.function.module.definitions.get(node.name)):
                    self._decorate(self.emit(Defined(definition), node), node)
        return True

    def _definition(self, node: ast.stmt) -> None:
        module = self.function.module
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                defined = self.define(Function(module, node.name, node, None, self.function), node)
                self._decorate(defined, node)
                self.bind(node.name, defined, node)
            case ast.ClassDef():
                self.bind(node.name, self.emit(Defined(cls := Class(module, node)), node), node)
                self.body.nested += cls.functions
            case ast.Import() | ast.ImportFrom():
                for name, imported in imported_names(node):
                    value = self.emit(Imported(*imported), node)
                    self.bind(name, self.mention(imported.dotted.rpartition(".")[2], value), node)

    def _decorate(self, defined: Value, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        """A decorator may keep what it is given. It is not among the body's calls: `@app.post()` sends nothing."""
        before = len(self.body.calls)
        for decorator in node.decorator_list:
            if (dotted_name(decorator) or "").rpartition(".")[2] not in _KEEPING_NOTHING:
                function, keywords = self.value(decorator), self.emit(Mapping({}, [], []), decorator)
                self.call(function, [defined], keywords, decorator).decorates = True
                self.body.decorated[node] = defined
        del self.body.calls[before:]

    def _jump(self, kind: str, node: ast.stmt) -> Continues:
        self.body.jumps.append(self.locate(Jump(kind), node))
        return False

    def _augment(self, node: ast.AugAssign) -> None:
        old, added = self.value(node.target), self.value(node.value)
        first = old
        while isinstance(first, Choice) and first.options:
            first = first.options[0].value
        if isinstance(node.op, ast.Add) and (isinstance(added, Items) or isinstance(first, Items)):
            self.write(node, Action.EXTEND, old, None, added)
        elif isinstance(node.op, ast.BitOr):
            self.write(node, Action.UPDATE, old, None, added)
        else:
            self.assign(node.target, self.combine(node.op, old, added, node), node)

    def _with(self, node: ast.With | ast.AsyncWith) -> Continues:
        for item in node.items:
            value = self.value(item.context_expr)
            if item.optional_vars:
                self.assign(item.optional_vars, value, node)
        place = self.place
        continues = self.block(node.body)
        self.place = place
        return continues

    def _branches(self, test: Value, then: list[ast.stmt], otherwise: list[ast.stmt], node: ast.AST) -> Continues:
        place, variables = self.place, self.variables
        outcomes: list[tuple[Guard, Continues, Variables]] = []
        for guard, statements in ((Guard(test, True), then), (Guard(test, False), otherwise)):
            self.variables = dict(variables)
            self.assume(guard)
            outcomes.append((guard, self.block(statements), self.variables))
            self.place = place
        return self._rejoin(outcomes, node)

    def _rejoin(self, outcomes: list[tuple[Guard, Continues, Variables]], node: ast.AST) -> Continues:
        live = [outcome for outcome in outcomes if outcome[1] is not False]
        self.join([(variables, (guard,)) for guard, _, variables in live], node)
        if not live or all(continues is True for _, continues, _ in outcomes):
            return bool(live)
        ways = []
        for (test, truth, _), continues, _ in live:
            way = test if truth else self.emit(Operation("not", [test]), test.syntax)
            ways.append(
                self.emit(Operation("and", [way, continues]), test.syntax) if isinstance(continues, Value) else way
            )
        return ways[0] if len(ways) == 1 else self.emit(Operation("or", ways), outcomes[0][0].test.syntax)

    def _cases(self, subject: Value, cases: list[ast.match_case]) -> Continues:
        if not cases:
            return True
        case, place, variables = cases[0], self.place, self.variables
        self.variables = dict(variables)
        tests = self._tests(subject, case.pattern) + ([self.value(case.guard)] if case.guard else [])
        test = self.emit(Operation("and", tests), case.pattern)
        self.assume(Guard(test, True))
        outcomes = [(Guard(test, True), self.block(case.body), self.variables)]
        self.place, self.variables = place, dict(variables)
        self.assume(Guard(test, False))
        outcomes.append((Guard(test, False), self._cases(subject, cases[1:]) if tests else False, self.variables))
        self.place = place
        return self._rejoin(outcomes, case.pattern)

    def _tests(self, subject: Value, pattern: ast.pattern) -> list[Value]:
        """Bind a pattern's names, and return what must be true for it to match."""
        match pattern:
            case ast.MatchValue():
                return [self.emit(Operation("==", [subject, self.value(pattern.value)]), pattern)]
            case ast.MatchOr():
                ways: list[Value] = [self.emit(Operation("and", self._tests(subject, p)), p) for p in pattern.patterns]
                return [self.emit(Operation("or", ways), pattern)]
            case ast.MatchAs():
                if pattern.name:
                    self.bind(pattern.name, subject, pattern)
                return self._tests(subject, pattern.pattern) if pattern.pattern else []
            case ast.MatchClass():
                tests: list[Value] = [self.emit(Operation("isinstance", [subject, self.value(pattern.cls)]), pattern)]
                for key, inner in zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True):
                    tests += self._tests(self.field(subject, key, True, inner), inner)
                return tests
            case ast.MatchMapping():
                keys = [self.value(key) for key in pattern.keys]
                return [
                    test
                    for key, inner in zip(keys, pattern.patterns, strict=True)
                    if isinstance(key, Const)
                    for test in self._tests(self.field(subject, str(key.value), False, inner), inner)
                ]
        return [self.emit(Opaque(), pattern)]

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        place = self.place
        source = None if isinstance(node, ast.While) else self.value(node.iter)
        carried = {}
        for name in names_bound_in(node.body):
            if name in self.variables:
                self.variables[name] = carried[name] = self.emit(Choice([Option(self.variables[name])]), node)
                carried[name].name = name
        skipped = dict(self.variables)
        if isinstance(node, ast.While):
            self.enter(loop := Loop(node))
            self.assume(Guard(self.test(node.test), True))
        else:
            assert source
            loop = self.iterate(node.target, source, node)
        exits: dict[str, list[Variables]] = {"break": [], "continue": []}
        self.exits.append(exits)
        if self.block(node.body) is not False:
            exits["continue"].append(self.variables)
        self.exits.pop()
        for name, choice in carried.items():
            choice.loop = loop
            for value in dict.fromkeys(variables[name] for variables in exits["continue"] if name in variables):
                if value is not choice:
                    choice.add(Option(value))
        self.place = place
        self.variables = {name: value for variables in exits["continue"] for name, value in variables.items()} | skipped
        self.block(node.orelse)
        self.place = place
        self.join([(variables, ()) for variables in (self.variables, *exits["break"])], node)

    def _try(self, node: ast.Try | ast.TryStar) -> Continues:
        place, before, start = self.place, dict(self.variables), self.order
        continues = self.block(node.body)
        tried, after = range(start, self.order + 1), dict(self.variables)
        if continues is not False and self.block(node.orelse) is False:
            continues = False
        live = [] if continues is False else [self.variables]
        for clause in node.handlers:
            self.place = place
            self.join([(dict(after), ()), (before, ())], clause)
            self.body.handlers.append(
                handler := Handler(clause, self.value(clause.type) if clause.type else None, tried)
            )
            self.place = Place(self.function, place, None, place.loops, handler)
            if clause.name:
                self.bind(clause.name, self.emit(Opaque(), clause), clause)
            if self.block(clause.body) is not False:
                live.append(self.variables)
                continues = continues or True
        self.place = place
        self.join([(variables, ()) for variables in live], node)
        self.block(node.finalbody)
        self.place = place
        return continues
