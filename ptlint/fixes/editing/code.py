"""One module's text, with the place of each syntax node in it and the style that it is written in."""

import ast
import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate

from ptlint.facts.outline import Module
from ptlint.findings import Span
from ptlint.fixes.refusal import NoFix, require

_NARROWEST, _WIDEST = 88, 120


class Code:
    """Whether a fix is possible may rest only on the functions that were read, and on `has_word` and `count`."""

    def __init__(self, module: Module) -> None:
        require(not module.source.path.endswith(".ipynb"), "a plain source file")
        self.module, self.text, self.lines = module, module.source.text, module.source.lines
        module.skeleton.fill_all()
        self.tree = module.skeleton.tree
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def start(self, node: ast.AST) -> int:
        return self._offset(node.lineno, node.col_offset)  # type: ignore[attr-defined]

    def end(self, node: ast.AST) -> int:
        return self._offset(node.end_lineno, node.end_col_offset)  # type: ignore[attr-defined]

    def _offset(self, line: int, byte: int) -> int:
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:byte].decode())

    def line_start(self, line: int) -> int:
        return min(self._starts[line - 1], len(self.text))

    def span(self, start: int, end: int) -> Span:
        first, last = (bisect_right(self._starts, offset) for offset in (start, end))
        columns = start - self._starts[first - 1] + 1, end - self._starts[last - 1] + 1
        return Span(self.module.source.path, first, columns[0], last, columns[1])

    def of(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def ancestors(self, node: ast.AST) -> list[ast.AST]:
        """Innermost first. Only the nodes on the way down to it are visited."""
        line = getattr(node, "lineno", 0)
        pending: list[list[ast.AST]] = [[self.tree]]
        while pending:
            path = pending.pop()
            for child in self._top_level_at(line) if path[0] is self.tree and line else ast.iter_child_nodes(path[0]):
                if child is node:
                    return path
                if getattr(child, "lineno", line) <= line <= getattr(child, "end_lineno", line):
                    pending.append([child, *path])
        raise NoFix("a node that is written out in the source")

    def _top_level_at(self, line: int) -> list[ast.stmt]:
        body = self.tree.body
        first = bisect_left(body, line, key=lambda each: each.end_lineno or 0)
        return body[first : bisect_right(body, line, key=lambda each: each.lineno)]

    def parent(self, node: ast.AST) -> ast.AST:
        return self.ancestors(node)[0]

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.ancestors(node)) if isinstance(each, ast.stmt))

    def scope(self, node: ast.AST) -> ast.AST:
        """The outermost function around a node, or else the module."""
        functions = [each for each in self.ancestors(node) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
        return functions[-1] if functions else self.tree

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        fields = (value for _, value in ast.iter_fields(self.parent(statement)))
        return next(value for value in fields if isinstance(value, list) and statement in value)

    def margin(self, line: int) -> str:
        text = self.lines[line - 1]
        return text[: len(text) - len(text.lstrip())]

    def starts_line(self, node: ast.AST) -> bool:
        line: int = node.lineno  # type: ignore[attr-defined]
        return not self.text[self._starts[line - 1] : self.start(node)].strip()

    def rest_of_line(self, node: ast.AST) -> str:
        return self.text[self.end(node) : self._starts[node.end_lineno] - 1]  # type: ignore[attr-defined]

    def first_line(self, statement: ast.stmt) -> int:
        """Where a statement starts, with its decorators and the comments right above it."""
        line: int = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
        block = self.block(statement)
        index = block.index(statement)
        floor = (block[index - 1].end_lineno or 0) if index else 2  # a shebang and a coding line stay on top
        while line - 1 > floor and self.lines[line - 2].lstrip().startswith("#"):
            line -= 1
        return line

    def has_word(self, word: str) -> bool:
        return bool(self.count(word))

    def count(self, word: str) -> int:
        return len(self.module.source.findall(word, rf"{word}\b(?<!\w{word})"))

    @cached_property
    def indent(self) -> str:
        blocks = (getattr(each, "body", None) for each in self.tree.body)
        return next((self.margin(body[0].lineno) for body in blocks if body and self.starts_line(body[0])), "    ")

    @cached_property
    def width(self) -> int:
        return min(max(_NARROWEST, *map(len, self.lines)), _WIDEST)

    @cached_property
    def quote(self) -> str:
        singles, doubles = (len(re.findall(rf"{mark}\w+{mark}", self.text)) for mark in "'\"")
        return "'" if singles > doubles else '"'

    def quoted(self, text: str) -> str:
        """Text of ours, whose strings are in double quotes, in the module's own quotes."""
        return text.replace('"', self.quote)

    @cached_property
    def is_annotated(self) -> bool:
        return self.module.source.has("->", r"\) *->.*:")
