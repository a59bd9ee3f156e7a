"""Copies a helper into a module, with the helpers and imports that it needs, in that module's style."""

import ast
import builtins
import inspect
import re
from functools import cache
from importlib import import_module
from typing import NamedTuple

from ptlint.facts.statements import Import
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import names_in
from ptlint.fixes.refusal import require

_MODULES = ("prefix", "trimming")
_IMPORTS = {"Any": "typing.Any", "deepcopy": "copy.deepcopy"}
_PARAMETER_TYPE = re.compile(r"(?<=\w): (?:list\[Any\]|Any|int)( =)? ?(?=[,)\w])")


class Helper(NamedTuple):
    text: str
    uses: frozenset[str]


@cache
def _helpers() -> dict[str, Helper]:
    found = {}
    for module in _MODULES:
        text = inspect.getsource(import_module(f"ptlint.fixes.helpers.{module}"))
        lines = text.split("\n")
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                source = "\n".join(lines[node.lineno - 1 : node.end_lineno])
                found[node.name] = Helper(source, frozenset(names_in(node) - {node.name}))
    return found


def borrow(patch: Patch, code: Code, helper: str, changes: dict[str, str] | None = None) -> str:
    """The name under which the module can use a helper. `changes` are replacements in the helper's text."""
    text, uses = _helpers()[helper]
    require(not any(_is_shadowed(code, name) for name in uses), "builtins that mean what they say")
    for old, new in (changes or {}).items():
        text = text.replace(old, new)
    for other in sorted(uses & _helpers().keys()):
        text = _renamed(text, other, borrow(patch, code, other))
    text = _styled(code, text)
    name = _name_for(code, helper, text)
    if name not in code.module.definitions:
        for imported in (each for each in _IMPORTS if each in uses and re.search(rf"\b{each}\b", text)):
            need_import(patch, code, _IMPORTS[imported])
        patch.definitions.setdefault(code, {})[name] = _renamed(text, helper, name)
    return name


def need_import(patch: Patch, code: Code, dotted: str) -> str:
    package, _, name = dotted.rpartition(".")
    if code.module.imports.get(name) != Import(dotted, 0):
        require(not _is_bound(code, name), f"the name {name}")
        patch.imports.setdefault(code, set()).add(f"from {package} import {name}")
    return name


def _name_for(code: Code, helper: str, text: str) -> str:
    """That of an earlier copy, or else one that the module does not use."""
    name, number = helper, 1
    while code.has_word(name):
        wanted = ast.dump(ast.parse(_renamed(text, helper, name)).body[0])
        if any(getattr(each, "name", None) == name and ast.dump(each) == wanted for each in code.tree.body):
            break
        number += 1
        name = f"{helper}{number}"
    return name


def _renamed(text: str, old: str, new: str) -> str:
    return re.sub(rf"\b{old}(?=[(:])", new, text)


def _is_bound(code: Code, name: str) -> bool:
    module = code.module
    module.source.sight.names.add(name)
    return name in module.variables or name in module.definitions or name in module.imports


def _is_shadowed(code: Code, name: str) -> bool:
    return hasattr(builtins, name) and _is_bound(code, name)


def _styled(code: Code, text: str) -> str:
    lines = []
    for line in text.split("\n"):
        depth = (len(line) - len(line.lstrip())) // 4
        line = line.lstrip() if code.is_annotated else _without_types(line.lstrip())
        lines.append(code.indent * depth + (line if '"""' in line else code.quoted(line)))
    return "\n".join(lines)


def _without_types(line: str) -> str:
    if line.startswith("def "):
        return _PARAMETER_TYPE.sub(lambda found: "=" if found[1] else "", re.sub(r" -> .*:$", ":", line))
    return re.sub(r"^([\w.]+): \S+ =", r"\1 =", line)
