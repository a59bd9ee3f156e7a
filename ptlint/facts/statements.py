"""The names that statements bind."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Import(NamedTuple):
    dotted: str
    level: int


def imported_names(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Import]]:
    for alias in statement.names:
        if isinstance(statement, ast.ImportFrom):
            parts = (statement.module, alias.name if alias.name != "*" else None)
            yield alias.asname or alias.name, Import(".".join(filter(None, parts)), statement.level)
        elif alias.asname:
            yield alias.asname, Import(alias.name, 0)
        else:
            top = alias.name.partition(".")[0]
            yield top, Import(top, 0)


def bound_names(statement: ast.stmt) -> Iterator[str]:
    """The variables that one statement assigns, without those of the statements inside it."""
    match statement:
        case ast.Assign():
            pending = list(statement.targets)
        case ast.AugAssign() | ast.AnnAssign() | ast.For() | ast.AsyncFor():
            pending = [statement.target]
        case ast.With() | ast.AsyncWith():
            pending = [item.optional_vars for item in statement.items if item.optional_vars]
        case _:
            return
    for target in pending:
        match target:
            case ast.Name():
                yield target.id
            case ast.Tuple() | ast.List():
                pending += target.elts
            case ast.Starred():
                pending.append(target.value)


def flatten(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Each statement and those in its branches, in source order, without entering definitions."""
    pending = list(statements)[::-1]
    while pending:
        yield (statement := pending.pop())
        match statement:
            case ast.If() | ast.For() | ast.AsyncFor() | ast.While():
                pending += (statement.body + statement.orelse)[::-1]
            case ast.With() | ast.AsyncWith():
                pending += statement.body[::-1]
            case ast.Try() | ast.TryStar():
                handled = [inner for handler in statement.handlers for inner in handler.body]
                pending += (statement.body + handled + statement.orelse + statement.finalbody)[::-1]
            case ast.Match():
                pending += [inner for case in statement.cases for inner in case.body][::-1]


def names_bound_in(statements: Iterable[ast.stmt]) -> dict[str, None]:
    return dict.fromkeys(name for statement in flatten(statements) for name in bound_names(statement))
