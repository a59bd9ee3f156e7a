"""Removes the imports and local variables that a fix would leave unused."""

import ast
import re

from ptlint.fixes.editing.brackets import remove_item
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import is_pure
from ptlint.fixes.refusal import expect, only, require

_WORD = re.compile(r"[^\W\d]\w*")


def remove_leftovers(patch: Patch, code: Code) -> None:
    done: set[str] = set()
    while dropped := {name: at for name, at in _dropped_words(patch, code).items() if name not in done}:
        done.update(dropped)
        for name, at in dropped.items():
            _remove_if_unused(patch, code, name, at)


def _dropped_words(patch: Patch, code: Code) -> dict[str, int]:
    splices = patch.splices.get(code, [])
    new = [*(splice.text for splice in splices), *patch.definitions.get(code, {}).values()]
    kept = set(_WORD.findall(" ".join(new)))
    old = {word: splice.start for splice in splices for word in _WORD.findall(code.text[splice.start : splice.end])}
    return {word: at for word, at in old.items() if word not in kept}


def _remove_if_unused(patch: Patch, code: Code, name: str, at: int) -> None:
    function = code.module.function_at(code.span(at, at).line)
    names = [each for each in _remaining(patch, code, function.syntax) if each.id == name]
    if names and not function.runs_at_import and all(isinstance(each.ctx, ast.Store) for each in names):
        statement = code.statement(only(names, "assignment"))
        if not isinstance(statement, ast.For) and not isinstance(code.parent(names[0]), ast.Tuple):
            value = expect(getattr(statement, "value", None), ast.expr)
            require(code.parent(names[0]) is statement and is_pure(value), "a variable that can go")
            patch.remove(code, statement)
    elif name in code.module.imports and _count(patch, code, name) <= _count_in_imports(code, name):
        _remove_import(patch, code, name)


def _remaining(patch: Patch, code: Code, scope: ast.AST) -> list[ast.Name]:
    names = (each for each in ast.walk(scope) if isinstance(each, ast.Name))
    return [each for each in names if not _is_edited(patch, code, code.start(each))]


def _is_edited(patch: Patch, code: Code, at: int) -> bool:
    return any(splice.start <= at < splice.end for splice in patch.splices[code])


def _count(patch: Patch, code: Code, name: str) -> int:
    return sum(not _is_edited(patch, code, found.start()) for found in re.finditer(rf"\b{name}\b", code.text))


def _imports(code: Code) -> list[ast.Import | ast.ImportFrom]:
    return [each for each in code.tree.body if isinstance(each, ast.Import | ast.ImportFrom)]


def _count_in_imports(code: Code, name: str) -> int:
    return sum(len(re.findall(rf"\b{name}\b", code.of(each))) for each in _imports(code))


def _remove_import(patch: Patch, code: Code, name: str) -> None:
    for statement in _imports(code):
        for alias in (each for each in statement.names if (each.asname or each.name) == name):
            if len(statement.names) == 1:
                patch.remove(code, statement)
            else:
                remove_item(patch, code, code.start(alias), code.end(alias))
