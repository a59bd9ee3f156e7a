"""Facts in the user's own words, and their place in the file."""

import ast

from ptlint.facts.records import Fact, Value
from ptlint.findings import Span

_LONGEST_QUOTE = 48


def span_of(fact: Fact) -> Span:
    """Where a fact is written. For a compound statement, its first line."""
    source, node = fact.place.function.module.source, fact.syntax
    if not isinstance(node, ast.stmt | ast.expr | ast.arg | ast.pattern | ast.excepthandler):
        return Span(source.path, 1, 1, 1, 1)

    def column(line: int, offset: int) -> int:
        return len(source.excerpt(line, line).encode(errors="replace")[:offset].decode(errors="ignore")) + 1

    start = node.lineno, column(node.lineno, node.col_offset)
    if isinstance(getattr(node, "body", None), list) or node.end_lineno is None or node.end_col_offset is None:
        return Span(source.path, *start, node.lineno, len(source.excerpt(node.lineno, node.lineno).rstrip()) + 1)
    return Span(source.path, *start, node.end_lineno, column(node.end_lineno, node.end_col_offset))


def text_of(fact: Fact) -> str:
    """A fact's source, on one line."""
    span = span_of(fact)
    lines = fact.place.function.module.source.excerpt(span.line, span.end_line).split("\n")
    lines[-1] = lines[-1][: span.end_column - 1]
    lines[0] = lines[0][span.column - 1 :]
    return " ".join(line.strip() for line in lines)


def spelling_of(fact: Fact) -> str:
    """A fact's source in a form that does not depend on how it is laid out."""
    return ast.unparse(fact.syntax) if isinstance(fact.syntax, ast.expr) else text_of(fact)


def quote(fact: Fact) -> str:
    text = text_of(fact)
    return f"`{text}`" if len(text) <= _LONGEST_QUOTE else f"`{text[: _LONGEST_QUOTE - 3]}...`"


def name_of(value: Value) -> str:
    """A value's variable if it has one, or else its expression."""
    return f"`{value.name}`" if value.name else quote(value)
