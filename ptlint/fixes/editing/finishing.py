"""From a patch to the edits that a finding carries."""

import ast
import re
import sys
from bisect import bisect_right
from collections.abc import Iterator

from ptlint.findings import Edit
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.leftovers import remove_leftovers
from ptlint.fixes.editing.patch import Patch, Splice
from ptlint.fixes.refusal import require

_STRING_OR_COMMENT = re.compile(r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|(#[^\n]*)""")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def finish(patch: Patch) -> tuple[Edit, ...]:
    """In source order, with no two that overlap or touch."""
    edits = []
    for code in sorted(patch.splices, key=lambda code: code.module.source.path):
        remove_leftovers(patch, code)
        own = patch.splices[code]
        _require_comments_kept(code, own)
        splices = [*_imports(patch, code), *_definitions(patch, code), *own]
        edits += [Edit(code.span(start, end), text) for start, end, text in _merged(splices)]
    return tuple(require(edits, "something to change"))


def _require_comments_kept(code: Code, splices: list[Splice]) -> None:
    old = (comment for start, end, _ in splices for comment in _STRING_OR_COMMENT.findall(code.text[start:end]))
    require(all(any(comment in splice.text for splice in splices) for comment in old), "no comment in the way")


def _merged(splices: list[Splice]) -> list[Splice]:
    merged: list[Splice] = []
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        if merged and splice.start <= merged[-1].end:
            require(splice.start == merged[-1].end, "edits that do not overlap")
            merged[-1] = Splice(merged[-1].start, splice.end, merged[-1].text + splice.text)
        else:
            merged.append(splice)
    return merged


def _definitions(patch: Patch, code: Code) -> Iterator[Splice]:
    """Above the first top-level statement that the fix edits."""
    if texts := patch.definitions.get(code):
        used_at = min(splice.start for splice in patch.splices[code] if any(name in splice.text for name in texts))
        after = bisect_right(code.tree.body, used_at, key=lambda each: code.line_start(code.first_line(each)))
        user = code.tree.body[after - 1]
        line = code.first_line(user)
        above = code.lines[max(line - 3, 0) : line - 1]
        gap = 2 if line > 1 and above[-1].strip() else int(line > 2 and bool(above[0].strip()))
        at = code.line_start(line)
        yield Splice(at, at, "\n" * gap + "".join(f"{text}\n\n\n" for text in texts.values()))


def _imports(patch: Patch, code: Code) -> Iterator[Splice]:
    """Among the standard library's at the top, in the order that isort gives them."""
    leading = _leading_imports(code)
    standard = [each for each in leading if _package(each) in sys.stdlib_module_names - {"__future__"}]
    wanted = sorted(patch.imports.get(code, ()))
    for text in wanted if standard else ():
        earlier = [each for each in standard if isinstance(each, ast.Import) or code.of(each) < text]
        at = code.line_start((earlier[-1].end_lineno or 0) + 1 if earlier else standard[0].lineno)
        yield Splice(at, at, f"{text}\n")
    if wanted and not standard:
        first = next(each for each in code.tree.body if not _is_preamble(each))
        at = code.line_start(code.first_line(first))
        yield Splice(at, at, "\n".join(wanted) + ("\n\n\n" if isinstance(first, _DEFINITIONS) else "\n\n"))


def _leading_imports(code: Code) -> list[ast.Import | ast.ImportFrom]:
    found = []
    for statement in code.tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            found.append(statement)
        elif not _is_preamble(statement):
            break
    return found


def _package(statement: ast.Import | ast.ImportFrom) -> str:
    if isinstance(statement, ast.ImportFrom):
        return "" if statement.level else (statement.module or "").partition(".")[0]
    return statement.names[0].name.partition(".")[0]


def _is_preamble(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()) | ast.ImportFrom(module="__future__"):
            return True
    return False
