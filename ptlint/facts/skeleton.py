"""A file's syntax tree with the bodies of its functions parsed only on demand.

Bodies are found by indentation and blanked out, line for line, so that every position stays exact. Wherever
that guess proves wrong, the whole file is parsed.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ptlint.files.source import SourceFile, parse

FunctionSyntax = ast.FunctionDef | ast.AsyncFunctionDef
_Compound = ast.stmt | ast.ExceptHandler

# A `def` on one line, or with its parameters on deeper lines and its parenthesis closed at the start of a line.
_HEADER = re.compile(r"\n( *)(?:async )?def .*(?:(?<=\()(?:\n\1 .*)+\n\1\).*)?:(?=\n)")
_LONG_QUOTES = ('"""', "'''")


class _Gap(NamedTuple):
    """A body that was blanked out."""

    header_end: int  # the line of the colon
    text: str  # from the line break after the colon


class Skeleton:
    def __init__(self, source: SourceFile, whole: bool = False) -> None:
        self._source = source
        self._gaps: dict[FunctionSyntax, _Gap] = {}
        self._ending_with: dict[FunctionSyntax, list[_Compound]] = {}
        self.tree = (None if whole else self._without_bodies()) or source.parse()

    def fill(self, function: FunctionSyntax) -> None:
        if function in self._gaps:
            self._fill([function])

    def fill_all(self) -> None:
        if self._gaps:
            self._fill(list(self._gaps))

    def _without_bodies(self) -> ast.Module | None:
        if "\0" in self._source.text:
            return None
        text, gaps = _blank_out(self._source.text)
        tree = _try_to_parse(text)
        found = [each for each in _functions(tree, []) if each[0].lineno in gaps] if tree else []
        if len(found) != len(gaps):  # a supposed `def` lay in a string, or in a body that was kept
            return None
        for function, around in found:
            self._gaps[function] = gaps[function.lineno]
            self._ending_with[function] = [each for each in around if each.end_lineno == function.end_lineno]
        return tree

    def _fill(self, functions: list[FunctionSyntax]) -> None:
        tree = _try_to_parse(_as_blocks(self._gaps[function] for function in functions))
        blocks: list[ast.If | FunctionSyntax] = [each for each in tree.body if isinstance(each, ast.If)] if tree else []
        if len(blocks) != len(functions):
            blocks = [self._parsed_in_place[function.lineno] for function in functions]
        for function, block in zip(functions, blocks, strict=True):
            function.body = block.body
            for node in (function, *self._ending_with[function]):
                node.end_lineno, node.end_col_offset = block.end_lineno, block.end_col_offset
            del self._gaps[function]

    @cached_property
    def _parsed_in_place(self) -> dict[int, FunctionSyntax]:
        return {function.lineno: function for function, _ in _functions(self._source.parse(), [])}


def _blank_out(text: str) -> tuple[str, dict[int, _Gap]]:
    """The text with `pass` for each body, and the bodies by the line of their `def`."""
    text = f"\n{text}"  # so that every line follows a line break, and the count of those is its number
    kept: list[str] = []
    gaps: dict[int, _Gap] = {}
    copied, searched, line = 1, 0, 1
    while header := _HEADER.search(text, searched):
        indent, start = len(header[1]), header.end()
        searched = end = _end_of_block(text, start, indent)
        if quote := _left_open(text, start, end):  # a string with lines further left than the body's
            searched = _end_of_block(text, max(text.find(quote, end), end), indent)
        elif body := _without_trailing_comments(text[start:end]):
            line += text.count("\n", copied, start)
            gaps[line - header[0].count("\n") + 1] = _Gap(line, text[start:end])
            height = body.count("\n")
            kept += text[copied:start], "\n" * height, " " * indent, " pass"
            copied, line = start + len(body), line + height
    return "".join([*kept, text[copied:]]), gaps


def _end_of_block(text: str, start: int, indent: int) -> int:
    found = _line_indented_at_most(indent).search(text, start)
    return found.start() if found else len(text)


@cache
def _line_indented_at_most(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n {{0,{indent}}}[^\s#]")


def _left_open(text: str, start: int, end: int) -> str | None:
    return next((quote for quote in _LONG_QUOTES if text.count(quote, start, end) % 2), None)


def _without_trailing_comments(body: str) -> str:
    while body := body.rstrip():
        rest, _, last = body.rpartition("\n")
        if not last.lstrip().startswith("#") or any(quote in last for quote in _LONG_QUOTES):
            break
        body = rest
    return body


def _as_blocks(gaps: Iterable[_Gap]) -> str:
    """Each body on its own lines, under an `if` that stands in for its header."""
    parts: list[str] = []
    line = 1
    for gap in gaps:
        parts += "\n" * (gap.header_end - line), "if 1:", gap.text
        line = gap.header_end + gap.text.count("\n")
    return "".join(parts)


def _try_to_parse(text: str) -> ast.Module | None:
    try:
        return parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _functions(node: ast.AST, around: list[_Compound]) -> Iterator[tuple[FunctionSyntax, list[_Compound]]]:
    """Each function that is inside no other, with the statements around it."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield child, around
            case ast.Assign() | ast.AnnAssign() | ast.Expr() | ast.Import() | ast.ImportFrom():
                continue
            case ast.stmt() | ast.ExceptHandler():
                yield from _functions(child, [*around, child])
            case ast.match_case():
                yield from _functions(child, around)
