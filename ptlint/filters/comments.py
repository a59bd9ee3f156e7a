"""Reads the comments that silence findings: `# ptlint: ignore`, `# ptlint: ignore-file` and `# noqa`."""

import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress

from ptlint.files.source import NotAnalysable, SourceFile
from ptlint.filters.suppressions import Suppression
from ptlint.findings import Span

MARK = "ptlint:"
_IGNORE = re.compile(r"#\s*ptlint:\s*ignore(?P<file>-file)?(?![\w-])(?:\s*\[(?P<rules>[^\]]*)\]?)?")
# As flake8 reads them.
_NOQA = re.compile(r"# noqa(?::\s?(?P<codes>(?:[A-Z]+[0-9]+[,\s]*)+))?", re.IGNORECASE)
_NOQA_FILE = re.compile(r"^[ \t]*# flake8[:=]\s*noqa", re.IGNORECASE | re.MULTILINE)

_NOT_CODE = (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


def suppressions_in(source: SourceFile, has_findings: bool) -> list[Suppression]:
    """A `# noqa` is never reported as unused, so it is looked for only in a file with findings."""
    has_ignore = MARK.encode() in source.data
    if not (has_ignore or has_findings):
        return []
    try:
        text = source.text
    except NotAnalysable:
        return []
    found = []
    if _NOQA_FILE.search(text):
        found.append(Suppression(Span(source.path, 1, 1, 1, 1), 1, len(source.lines), None, is_noqa=True))
    has_noqa = has_findings and any("PTL" in (noqa["codes"] or "PTL") for noqa in _NOQA.finditer(text))
    if has_ignore or has_noqa:
        tokens = _tokens(text)
        found += [*_ignore_comments(source, tokens), *_noqa_comments(source, tokens)]
    return found


def _tokens(text: str) -> list[tokenize.TokenInfo]:
    tokens: list[tokenize.TokenInfo] = []
    with suppress(tokenize.TokenError, SyntaxError):  # the comments before a syntax error still count
        tokens.extend(tokenize.generate_tokens(io.StringIO(text).readline))
    return tokens


def _ignore_comments(source: SourceFile, tokens: list[tokenize.TokenInfo]) -> Iterator[Suppression]:
    """A comment covers the statement that it is in, or else the next one. A block's header is a statement."""
    waiting: list[Suppression] = []
    first_line = 0
    for token in tokens:
        line, column = token.start
        if token.type == tokenize.COMMENT:
            for comment in _IGNORE.finditer(token.string):
                span = Span(source.path, line, column + comment.start() + 1, line, column + comment.end() + 1)
                rules = None if comment["rules"] is None else tuple(comment["rules"].replace(",", " ").split())
                if comment["file"]:
                    yield Suppression(span, 1, len(source.lines), rules)
                else:
                    waiting.append(Suppression(span, line, line, rules))
        elif token.type == tokenize.NEWLINE:
            yield from (comment._replace(first_line=first_line or line, last_line=line) for comment in waiting)
            waiting, first_line = [], 0
        elif token.type not in _NOT_CODE:
            first_line = first_line or line
    yield from waiting


def _noqa_comments(source: SourceFile, tokens: list[tokenize.TokenInfo]) -> Iterator[Suppression]:
    """A `# noqa` covers its line, and the lines that a string or a backslash joins to it."""
    first_line = 1
    for token in tokens:
        if token.type in (tokenize.NL, tokenize.NEWLINE):
            line = token.start[0]
            if noqa := _NOQA.search("\n".join(source.lines[first_line - 1 : line])):
                codes = tuple(noqa["codes"].replace(",", " ").split()) if noqa["codes"] else None
                yield Suppression(Span(source.path, line, 1, line, 1), first_line, line, codes, is_noqa=True)
            first_line = line + 1
