"""Small questions about syntax nodes."""

import ast

from ptlint.fixes.editing.code import Code
from ptlint.fixes.refusal import expect, only

_LOOSE = (ast.BoolOp, ast.IfExp, ast.Lambda, ast.NamedExpr)
_DEFERRING = (ast.BoolOp, ast.IfExp, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_READING_CALLS = ("len", "min", "max", "set", "frozenset", "list", "get", "getattr", "hasattr", "isinstance", "strip")
_RUNS_ONCE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return, ast.With, ast.AsyncWith, ast.For)


def is_reference(node: ast.AST) -> bool:
    """A name, or attributes and plain subscripts of one: writing it a second time has no effect."""
    match node:
        case ast.Attribute():
            return is_reference(node.value)
        case ast.Subscript():
            return is_reference(node.value) and (_is_constant(node.slice) or is_reference(node.slice))
    return isinstance(node, ast.Name)


def _is_constant(node: ast.AST) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def is_pure(node: ast.AST) -> bool:
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call | ast.Await | ast.NamedExpr | ast.Yield)]
    return all(called_name(each) in _READING_CALLS for each in calls)


def called_name(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def same(first: ast.AST, second: ast.AST) -> bool:
    return ast.unparse(first) == ast.unparse(second)


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def strings_in(node: ast.AST) -> set[str]:
    return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def entry(node: ast.AST, key: object) -> ast.expr | None:
    """The value under a key in a dict display, or of a keyword in a call."""
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return next((value for name, value in pairs if isinstance(name, ast.Constant) and name.value == key), None)
    keywords = node.keywords if isinstance(node, ast.Call) else []
    return next((keyword.value for keyword in keywords if keyword.arg == key), None)


def spreads(node: ast.AST) -> list[ast.expr]:
    """What follows each `**` in a dict display or a call."""
    if isinstance(node, ast.Dict):
        return [value for key, value in zip(node.keys, node.values, strict=True) if key is None]
    return [keyword.value for keyword in node.keywords if not keyword.arg] if isinstance(node, ast.Call) else []


def read_of(node: ast.AST, key: str) -> ast.expr | None:
    """The `x` of `x.key`, `x["key"]`, `x.get("key")` or `getattr(x, "key")`."""
    match node:
        case ast.Attribute(value=base, attr=name) if name == key:
            return base
        case (
            ast.Subscript(value=base, slice=ast.Constant(value=found))
            | ast.Call(func=ast.Attribute(value=base, attr="get"), args=[ast.Constant(value=found), *_])
            | ast.Call(func=ast.Name(id="getattr"), args=[base, ast.Constant(value=found), *_])
        ) if found == key:
            return base
    return None


def operand(code: Code, node: ast.expr, operator: str) -> str:
    """A node's text, fit to stand beside `and` or `or`."""
    binds = isinstance(node, ast.BoolOp) and operator == "or" and isinstance(node.op, ast.Or)
    is_loose = isinstance(node, _LOOSE) and not (binds or (operator == "and" and _is_conjunction(node)))
    return f"({code.of(node)})" if is_loose else code.of(node)


def _is_conjunction(node: ast.expr) -> bool:
    return isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And)


def negation(code: Code, test: ast.expr) -> str:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return code.of(test.operand)
    return f"not {code.of(test)}" if is_reference(test) or isinstance(test, ast.Call) else f"not ({code.of(test)})"


def iterated(loop: ast.AST) -> ast.expr:
    """What a `for` statement, or a comprehension with one loop, walks."""
    return expect(getattr(only(getattr(loop, "generators", [loop]), "loop"), "iter", None), ast.expr)


def idle_without(code: Code, statement: ast.stmt) -> ast.stmt:
    """The outermost loop or branch that does nothing but this statement, or else the statement."""
    while isinstance(outer := code.parent(statement), ast.For | ast.If) and outer.body == [statement]:
        heading = outer.iter if isinstance(outer, ast.For) else outer.test
        if outer.orelse or code.of(outer).startswith("elif") or not is_pure(heading):
            break
        statement = outer
    return statement


def can_run_before(code: Code, node: ast.expr) -> bool:
    """Whether a node is evaluated exactly once by its statement, so that it can move to a line above."""
    ancestors = code.ancestors(node)
    statement = code.statement(node)
    between = ancestors[: ancestors.index(statement)]
    is_plain = isinstance(statement, (*_RUNS_ONCE, ast.AsyncFor)) and code.starts_line(statement)
    return is_plain and not any(isinstance(each, (*_DEFERRING, ast.JoinedStr)) for each in between)
