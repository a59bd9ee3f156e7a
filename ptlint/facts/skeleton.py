"""A file's syntax tree with the parameters and bodies of its functions parsed only on demand.

Functions are found by indentation and blanked out, line for line, so that every position stays exact. Wherever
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

_OPENING = re.compile(r"\n( *)((?:async )?def \w+)")
_END_OF_HEADER = re.compile(r":\n")
_LONG_QUOTES = ('"""', "'''")


class _Gap(NamedTuple):
    """A function that was blanked out."""

    line: int
    indent: int
    start: int  # in the file's text, at the start of that line
    end: int


class Skeleton:
    def __init__(self, source: SourceFile, whole: bool = False) -> None:
        self._source = source
        self._gaps: dict[FunctionSyntax, _Gap] = {}
        self._ending_with: dict[FunctionSyntax, list[_Compound]] = {}
        self.tree = (None if whole else self._without_functions()) or source.parse()

    def fill(self, function: FunctionSyntax) -> None:
        if function in self._gaps:
            self._fill([function])

    def fill_all(self) -> None:
        if self._gaps:
            self._fill(list(self._gaps))

    def header_of(self, function: FunctionSyntax) -> FunctionSyntax:
        """A definition with the function's parameters and return type, though not at their positions."""
        if gap := self._gaps.get(function):
            colon = _END_OF_HEADER.search(self._source.text, gap.start, gap.end)
            match colon and _try_to_parse(f"{self._source.text[gap.start + gap.indent : colon.start()]}: pass"):
                case ast.Module(body=[ast.FunctionDef() | ast.AsyncFunctionDef() as header]):
                    return header
            self.fill(function)
        return function

    def _without_functions(self) -> ast.Module | None:
        if "\0" in self._source.text:
            return None
        text, gaps = _blank_out(self._source.text)
        tree = _try_to_parse(text)
        found = [each for each in _functions(tree, []) if each[0].lineno in gaps] if tree else []
        if len(found) != len(gaps):  # a supposed `def` lay in a string, or in a body that was kept
            return None
        for function, around in found:
            self._gaps[function] = gaps[function.lineno]
            if ending := [each for each in around if each.end_lineno == function.end_lineno]:
                self._ending_with[function] = ending
        return tree

    def _fill(self, functions: list[FunctionSyntax]) -> None:
        tree = _try_to_parse(_at_their_lines(self._source.text, (self._gaps[function] for function in functions)))
        parsed = [function for function, _ in _functions(tree, [])] if tree else []
        if len(parsed) != len(functions):
            parsed = [self._parsed_in_place[function.lineno] for function in functions]
        for function, whole in zip(functions, parsed, strict=True):
            function.args, function.returns, function.body = whole.args, whole.returns, whole.body
            for node in (function, *self._ending_with.pop(function, ())):
                node.end_lineno, node.end_col_offset = whole.end_lineno, whole.end_col_offset
            del self._gaps[function]

    @cached_property
    def _parsed_in_place(self) -> dict[int, FunctionSyntax]:
        return {function.lineno: function for function, _ in _functions(self._source.parse(), [])}


def _blank_out(text: str) -> tuple[str, dict[int, _Gap]]:
    """The text with `def name(): pass` for each function, and the functions by their first lines."""
    text = f"\n{text}"  # so that every line follows a line break, and the count of those is its number
    kept: list[str] = []
    gaps: dict[int, _Gap] = {}
    copied, searched, line = 1, 0, 1
    while opening := _OPENING.search(text, searched):
        indent, start = len(opening[1]), opening.end()
        if quote := _left_open(text, searched, start):
            searched = _after(quote, text, start)
            continue
        searched = _end_of_block(text, start, indent)
        if _left_open(text, start, searched):  # a string with lines further left, so the function is kept
            searched = _end_past_strings(text, start, searched, indent)
            continue
        blanked = _without_trailing_comments(text[start:searched])
        line += text.count("\n", copied, start)
        gaps[line] = _Gap(line, indent, opening.start(), searched - 1)
        height = blanked.count("\n")
        kept += text[copied:start], "():", "\n" * height, " " * indent, " pass"
        copied, line = start + len(blanked), line + height
    return "".join([*kept, text[copied:]]), gaps


def _after(quote: str, text: str, start: int) -> int:
    found = text.find(quote, start)
    return found + len(quote) if found >= 0 else len(text)


def _end_past_strings(text: str, start: int, end: int, indent: int) -> int:
    while end < len(text) and (quote := _left_open(text, start, end)):
        start = _after(quote, text, end)
        end = _end_of_block(text, start, indent)
    return end


def _end_of_block(text: str, start: int, indent: int) -> int:
    found = _statement_indented_at_most(indent).search(text, start)
    return found.start() if found else len(text)


@cache
def _statement_indented_at_most(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n {{0,{indent}}}[^\s#)\]}}]")


def _left_open(text: str, start: int, end: int) -> str | None:
    return next((quote for quote in _LONG_QUOTES if text.count(quote, start, end) % 2), None)


def _without_trailing_comments(body: str) -> str:
    while body := body.rstrip():
        rest, _, last = body.rpartition("\n")
        if not last.lstrip().startswith("#") or any(quote in last for quote in _LONG_QUOTES):
            break
        body = rest
    return body


def _at_their_lines(text: str, gaps: Iterable[_Gap]) -> str:
    """An indented function gets an `if` on the line before it, unless another function ends there."""
    parts: list[str] = []
    line = 1
    for gap in gaps:
        opens_block = gap.indent and gap.line > line + bool(parts)
        parts += "\n" * (gap.line - line - bool(opens_block)), "if 1:\n" if opens_block else ""
        parts.append(function := text[gap.start : gap.end])
        line = gap.line + function.count("\n")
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
