"""The edits of one fix, collected by syntax node."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from ptlint.facts.outline import Module
from ptlint.facts.records import Fact
from ptlint.fixes.editing.code import Code
from ptlint.fixes.refusal import require


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Patch:
    def __init__(self, codes: dict[Module, Code]) -> None:
        """`codes` is shared by the patches of one analysis."""
        self._codes = codes
        self.splices: dict[Code, list[Splice]] = {}
        self.imports: dict[Code, set[str]] = {}
        self.definitions: dict[Code, dict[str, str]] = {}  # new top-level code, by name
        self._names: dict[tuple[ast.AST, str], str] = {}

    def code(self, place: Fact | Module) -> Code:
        module = place if isinstance(place, Module) else place.place.function.module
        if module not in self._codes:
            self._codes[module] = Code(module)
        return self._codes[module]

    def splice(self, code: Code, start: int, end: int, text: str) -> None:
        splices = self.splices.setdefault(code, [])
        if Splice(start, end, text) not in splices:
            splices.append(Splice(start, end, text))

    def replace(self, code: Code, node: ast.AST, text: str) -> None:
        if any(isinstance(each, ast.JoinedStr) for each in code.ancestors(node)):
            # Before Python 3.12, places inside an f-string can be wrong, and it takes no quotes of its own kind.
            require(code.of(node) == ast.unparse(node) and text.isidentifier(), "a plain edit of an f-string")
        self.splice(code, code.start(node), code.end(node), text)

    def replace_statement(self, code: Code, statement: ast.stmt, *lines: str) -> None:
        require(len(lines) == 1 or _stands_alone(code, statement), "a statement on a line of its own")
        self.replace(code, statement, f"\n{code.margin(statement.lineno)}".join(lines))

    def before(self, code: Code, statement: ast.stmt, *lines: str) -> None:
        require(code.starts_line(statement), "a statement on a line of its own")
        self._insert(code, code.first_line(statement), code.margin(statement.lineno), lines)

    def after(self, code: Code, statement: ast.stmt, *lines: str) -> None:
        require(_stands_alone(code, statement), "a statement on a line of its own")
        self._insert(code, (statement.end_lineno or 0) + 1, code.margin(statement.lineno), lines)

    def _insert(self, code: Code, line: int, margin: str, lines: Sequence[str]) -> None:
        at = code.line_start(line)
        ends_last_line = "\n" if at and code.text[at - 1] != "\n" else ""
        self.splice(code, at, at, ends_last_line + "".join(f"{margin}{each}\n" for each in lines))

    def remove(self, code: Code, statement: ast.stmt) -> None:
        """A comment at the end of its line stays."""
        require(_stands_alone(code, statement), "a statement on a line of its own")
        rest = code.rest_of_line(statement)
        if len(code.block(statement)) == 1:
            self.replace(code, statement, "pass")
        elif rest.strip():
            self.splice(code, code.start(statement), code.end(statement) + len(rest) - len(rest.lstrip()), "")
        else:
            self.splice(code, code.line_start(statement.lineno), code.line_start((statement.end_lineno or 0) + 1), "")

    def unwrap(self, code: Code, branch: ast.If) -> None:
        """Puts the body of an `if` that has no `else` in its place."""
        first, last = (branch.test.end_lineno or 0) + 1, branch.end_lineno or 0
        require(
            not branch.orelse and code.starts_line(branch.body[0]) and code.of(branch).startswith("if"), "a plain if"
        )
        require(not re.search("\"\"\"|'''", code.of(branch)), "no string of several lines")
        inner, outer = code.margin(branch.body[0].lineno), code.margin(branch.lineno)
        lines = [
            outer + line.removeprefix(inner) if line.startswith(inner) else line
            for line in code.lines[first - 1 : last]
        ]
        self.splice(
            code, code.line_start(branch.lineno), code.line_start(last) + len(code.lines[last - 1]), "\n".join(lines)
        )

    def fresh_name(self, code: Code, scope: ast.AST, *wanted: str) -> str:
        """A name that the scope does not use. The same request gets the same name."""
        if (scope, wanted[0]) not in self._names:
            used = {name for node in ast.walk(scope) for name in _names_of(node)}
            used |= {*code.module.variables, *code.module.definitions, *code.module.imports}
            numbered = (f"{wanted[-1]}{number}" for number in range(2, len(used) + 3))
            self._names[scope, wanted[0]] = next(name for name in (*wanted, *numbered) if name not in used)
        return self._names[scope, wanted[0]]


def _names_of(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name) | ast.arg(arg=name):
            return [name]
        case ast.alias():
            return [node.asname or node.name.partition(".")[0]]
        case ast.Global() | ast.Nonlocal():
            return node.names
    defined = getattr(node, "name", None)
    return [defined] if isinstance(defined, str) else []


def _stands_alone(code: Code, statement: ast.stmt) -> bool:
    return code.starts_line(statement) and code.rest_of_line(statement).strip()[:1] in ("", "#")
