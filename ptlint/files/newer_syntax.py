"""Parses the syntax of Python 3.12 to 3.15 on an older interpreter.

libcst finds each new construct. It is overwritten with old syntax of the same length, so that `ast` gives
everything its true position, and the stand-in node is then exchanged for the nearest equivalent.
"""

import ast
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

import libcst as cst
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider

MAX_CHARACTERS = 1_000_000
_MOST_STRETCHES = 40  # each costs a look at the rest of the file
_STACK_BYTES = 255 * 2**20  # libcst's native parser recurses without a limit; Windows allows no more than this

_Interpolated = cst.FormattedString | cst.TemplatedString
_Field = cst.FormattedStringExpression | cst.TemplatedStringExpression
_Exchanges = dict[tuple[type[ast.AST], int], Callable[[Any], ast.expr]]  # by the stand-in's type and end
_STATEMENT = re.compile(r"^(?!else|elif|except|finally)[\w@]", re.MULTILINE)


class _Stretch(NamedTuple):
    text: str
    is_new: bool


def parse_newer_syntax(text: str) -> ast.Module | None:
    """None if the text is not valid in any version of Python."""
    if len(text) > MAX_CHARACTERS:
        return None
    usual_stack = threading.stack_size(_STACK_BYTES)
    try:
        with ThreadPoolExecutor(1) as thread:
            attempts = (thread.submit(_parse, each) for each in (_stretches(text), [_Stretch(text, True)]))
            return next(filter(None, (attempt.result() for attempt in attempts)), None)
    finally:
        threading.stack_size(usual_stack)


def _stretches(text: str) -> Iterator[_Stretch]:
    """Sets apart the top-level statements that `ast` refuses, as far as indentation shows them. libcst is slow."""
    for _ in range(_MOST_STRETCHES):
        if (fault := _first_fault(text)) is None:
            break
        start = max((found.start() for found in _STATEMENT.finditer(text, 0, fault + 1)), default=0)
        end = following.start() if (following := _STATEMENT.search(text, fault + 1)) else len(text)
        yield from (_Stretch(text[:start], False), _Stretch(text[start:end], True))
        text = text[end:]
    yield _Stretch(text, fault is not None)


def _first_fault(text: str) -> int | None:
    """Where the first line starts that `ast` refuses."""
    try:
        ast.parse(text)
    except SyntaxError as error:
        return sum(len(line) + 1 for line in text.split("\n")[: (error.lineno or 1) - 1])
    return None


def _parse(stretches: Iterable[_Stretch]) -> ast.Module | None:
    source, exchanges = bytearray(), _Exchanges()
    try:
        for text, is_new in stretches:
            source += _overwritten(text, len(source), exchanges) if is_new else text.encode()
        tree = ast.parse(source.decode())
        _Exchanger(source, exchanges).visit(tree)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, SyntaxError, RecursionError):
        return None
    return tree


def _overwritten(text: str, offset: int, exchanges: _Exchanges) -> bytearray:
    wrapper = MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
    overwriter = _Overwriter(text, wrapper.resolve(PositionProvider))
    wrapper.module.visit(overwriter)
    exchanges.update(((kind, offset + end), exchange) for (kind, end), exchange in overwriter.exchanges.items())
    return overwriter.source


def _line_offsets(source: bytes | bytearray) -> list[int]:
    return list(accumulate((len(line) + 1 for line in source.split(b"\n")), initial=0))


class _Overwriter(cst.CSTVisitor):
    """Works on UTF-8 bytes, in which `ast` counts its columns."""

    def __init__(self, text: str, positions: Mapping[cst.CSTNode, CodeRange]) -> None:
        self.original = text.encode()
        self.source = bytearray(self.original)
        self.lines = text.split("\n")
        self.line_offsets = _line_offsets(self.original)
        self.positions = positions
        self.exchanges = _Exchanges()

    def on_visit(self, node: cst.CSTNode) -> bool:
        match node:
            case cst.FormattedString() | cst.TemplatedString() | cst.ConcatenatedString():
                self._string(node)
                return False
            case cst.TypeAlias():
                self._type_alias(node)
                node.value.visit(self)
                return False
            case cst.TypeParameters():
                return False
            case cst.FunctionDef() | cst.ClassDef() if node.type_parameters:
                self._type_parameters(node.type_parameters)
            case cst.ExceptHandler() | cst.ExceptStarHandler() if isinstance(node.type, cst.Tuple):
                self._exception_types(node.type)
            case cst.LazyImport() | cst.LazyImportFrom():
                self._put(self._start(node), b"pass;")
            case cst.ListComp() | cst.SetComp() | cst.GeneratorExp() if isinstance(node.elt, cst.StarredElement):
                self._put(self._start(node.elt), b"+")
                self.exchanges[ast.UnaryOp, self._outer_end(node.elt.value)] = _starred
            case cst.StarredDictComp():
                self._put(self.original.rindex(b"**", 0, self._start(node.value)), b"0:")
        return True

    def _string(self, node: _Interpolated | cst.ConcatenatedString) -> None:
        """`f"a{b}c{d}"` becomes `[_ (b) (d)]`."""
        pieces = list(_pieces(node))
        if all(isinstance(piece, cst.SimpleString) for piece in pieces):
            return
        fields = [field for piece in pieces if isinstance(piece, _Interpolated) for field in _fields(piece.parts)]
        start, end = self._start(pieces[0]), self._end(pieces[-1])
        self._blank(start, end)
        self._put(start, b"[_")
        self._put(end - 1, b"]")
        for field in fields:
            opening, closing = self._start(field), self._outer_end(field.expression)
            self._put(opening, b"(" + self.original[opening + 1 : closing])
            while self.original[closing] == ord("\n"):
                closing += 1
            self._put(closing, b")")
            field.expression.visit(self)
        self.exchanges[ast.List, end] = lambda stand_in: _joined(pieces, iter(_call_arguments(stand_in.elts[0])))

    def _type_alias(self, node: cst.TypeAlias) -> None:
        """`type X[T] = v` becomes `(_      ) = v`."""
        start, end = self._start(node), self._end(node.type_parameters or node.name)
        self._blank(start, end)
        self._put(start, b"(_")
        self._put(end - 1, b")")
        self.exchanges[ast.Name, start + 2] = lambda _: ast.Name(node.name.value, ast.Store())

    def _type_parameters(self, node: cst.TypeParameters) -> None:
        """`f[T](x)` becomes `f(   x)`, and `class A[T]:` becomes `class A( ):`."""
        start, end = self._start(node.lbracket), self._end(node.rbracket)
        arguments = re.compile(rb"[\s\\]*\(").match(self.original, end)
        self._blank(start, arguments.end() if arguments else end)
        self._put(start, b"(")
        if not arguments:
            self._put(end - 1, b")")

    def _exception_types(self, node: cst.Tuple) -> None:
        """`except A, B` becomes `except A| B`."""
        if node.lpar:
            return
        for element in node.elements:
            if isinstance(element.comma, cst.Comma):
                comma = self.original.index(b",", self._outer_end(element.value))
                self._put(comma, b" " if element is node.elements[-1] else b"|")
        self.exchanges[ast.BinOp, self._outer_end(node.elements[-1].value)] = lambda union: ast.Tuple(
            _operands(union), ast.Load()
        )

    def _put(self, offset: int, replacement: bytes) -> None:
        self.source[offset : offset + len(replacement)] = replacement

    def _blank(self, start: int, end: int) -> None:
        self._put(start, re.sub(rb"[^\n]", b" ", self.original[start:end]))

    def _offset(self, position: CodePosition) -> int:
        return self.line_offsets[position.line - 1] + len(self.lines[position.line - 1][: position.column].encode())

    def _start(self, node: cst.CSTNode) -> int:
        return self._offset(self.positions[node].start)

    def _end(self, node: cst.CSTNode) -> int:
        return self._offset(self.positions[node].end)

    def _outer_end(self, node: cst.BaseExpression) -> int:
        return self._end(node.rpar[-1] if node.rpar else node)


class _Exchanger(ast.NodeTransformer):
    def __init__(self, source: bytearray, exchanges: _Exchanges) -> None:
        self.exchanges, self.line_offsets = exchanges, _line_offsets(source)

    def visit(self, node: ast.AST) -> ast.AST:
        if self.exchanges:
            self.generic_visit(node)
        if isinstance(node, ast.expr) and node.end_lineno and node.end_col_offset:
            end = self.line_offsets[node.end_lineno - 1] + node.end_col_offset
            if exchange := self.exchanges.pop((type(node), end), None):
                return ast.fix_missing_locations(ast.copy_location(exchange(node), node))
        return node


def _pieces(node: cst.BaseString) -> Iterator[cst.BaseString]:
    while isinstance(node, cst.ConcatenatedString):
        yield node.left
        node = node.right
    yield node


def _fields(parts: Sequence[cst.CSTNode]) -> Iterator[_Field]:
    for part in parts:
        if isinstance(part, _Field):
            yield part
            yield from _fields(part.format_spec or ())


def _call_arguments(chain: ast.expr) -> list[ast.expr]:
    values = []
    while isinstance(chain, ast.Call):
        values.append(chain.args[0] if len(chain.args) == 1 else ast.Tuple(chain.args, ast.Load()))
        chain = chain.func
    return values[::-1]


def _joined(pieces: Sequence[cst.BaseString], values: Iterator[ast.expr]) -> ast.JoinedStr:
    parts: list[ast.expr] = []
    for piece in pieces:
        if isinstance(piece, cst.SimpleString):
            parts.append(ast.Constant(piece.evaluated_value))
        elif isinstance(piece, _Interpolated):
            parts += _string_parts(piece.parts, values, raw="r" in piece.prefix)
    return ast.JoinedStr(parts)


def _string_parts(parts: Sequence[cst.CSTNode], values: Iterator[ast.expr], raw: bool) -> Iterator[ast.expr]:
    for part in parts:
        if isinstance(part, _Field):
            value = next(values)
            spec = ast.JoinedStr(list(_string_parts(part.format_spec, values, raw))) if part.format_spec else None
            yield ast.FormattedValue(value, ord(part.conversion) if part.conversion else -1, spec)
        elif isinstance(part, cst.FormattedStringText | cst.TemplatedStringText):
            text = part.value.replace("{{", "{").replace("}}", "}")
            with suppress(UnicodeDecodeError):  # a backslash before a field stands for itself
                text = text if raw else text.encode("latin-1", "backslashreplace").decode("unicode_escape")
            yield ast.Constant(text)


def _operands(union: ast.expr) -> list[ast.expr]:
    return [*_operands(union.left), union.right] if isinstance(union, ast.BinOp) else [union]


def _starred(stand_in: ast.UnaryOp) -> ast.Starred:
    return ast.Starred(stand_in.operand, ast.Load())
