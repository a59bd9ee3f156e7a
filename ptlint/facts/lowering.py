"""Lowers a function's statements to a `Body`, the first time that it is asked for."""

import ast

from ptlint.facts.annotations import read_annotation
from ptlint.facts.bindings import Bindings
from ptlint.facts.builder import Builder, Variables
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Body,
    Choice,
    Defined,
    Guard,
    Handler,
    Index,
    Items,
    Jump,
    Loop,
    Opaque,
    Operation,
    Option,
    Place,
    Value,
)
from ptlint.facts.statements import names_bound_in

# Whether control reaches the end of a block: always, never, or when a value is true.
Continues = bool | Value


def body_of(function: Function) -> Body:
    if function.lowered is None:
        function.lowered = Body()  # what is left if lowering fails
        Lowering(function, None).run()
    return function.lowered


class Lowering(Bindings):
    def __init__(self, function: Function, outer: Builder | None) -> None:
        super().__init__(function, outer)
        self.returned: list[Option] = []
        self.exits: list[dict[str, list[Variables]]] = []  # for each open loop, the variables at break and continue

    def run(self) -> None:
        syntax = self.function.outline if self.function.runs_at_import else self.function.syntax
        if not isinstance(syntax, ast.Module | ast.ClassDef):
            self.bind_parameters(syntax.args)
        if isinstance(syntax, ast.Lambda):
            self.returned.append(Option(self.value(syntax.body)))
        else:
            self.share_rebound_variables(syntax.body)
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
            case ast.Assert(test=ast.Call(ast.Name("isinstance"), [ast.Name() as subject, cls])):
                value = self.value(subject)
                value.annotation = value.annotation or read_annotation(cls)
            case ast.Assert(test=ast.UnaryOp() | ast.Compare(ops=[ast.Eq() | ast.Lt() | ast.LtE() | ast.Is()])):
                return self.test(node.test)
            case ast.Global():
                self.global_names.update(node.names)
            case ast.Nonlocal():
                self.nonlocal_names.update(node.names)
                for name in node.names:
                    self.shared.pop(name, None)
            case _ if not self.function.runs_at_import:  # the outline holds those of a module or class
                self.definition(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if node.decorator_list:
                if not self.function.owner and (definition := self.function.module.definitions.get(node.name)):
                    self.decorate(self.emit(Defined(definition), node), node)
        return True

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
        tests = self.match_pattern(subject, case.pattern) + ([self.value(case.guard)] if case.guard else [])
        test = self.emit(Operation("and", tests), case.pattern)
        self.assume(Guard(test, True))
        outcomes = [(Guard(test, True), self.block(case.body), self.variables)]
        self.place, self.variables = place, dict(variables)
        self.assume(Guard(test, False))
        outcomes.append((Guard(test, False), self._cases(subject, cases[1:]) if tests else False, self.variables))
        self.place = place
        return self._rejoin(outcomes, case.pattern)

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
