"""Source lines with a span underlined."""

from collections.abc import Iterator
from unicodedata import combining, east_asian_width

from click import style

from ptlint.findings import Span
from ptlint.report.escaping import printable
from ptlint.report.places import Places

_MOST_LINES = 4
_MOST_CHARACTERS = 160


def excerpt(span: Span, places: Places, colour: str) -> Iterator[str]:
    lines = places.lines(span.path)[span.line - 1 : min(span.end_line, span.line + _MOST_LINES - 1)]
    if not lines:
        return
    first = places.place(span).line
    digits = len(str(first + len(lines) - 1))

    def gutter(label: object = "") -> str:
        return style(f"{label:>{digits}} |", fg="blue", bold=True)

    yield gutter()
    for index, line in enumerate(lines):
        start = span.column - 1 if index == 0 else len(line) - len(line.lstrip())
        end = span.end_column - 1 if span.line + index == span.end_line else len(line)
        line, start, end = _around(line, start, end)
        yield f"{gutter(first + index)} {_shown(line)}".rstrip()
        if index == 0:
            carets = "^" * max(_width(line[start:end]), 1)
            yield f"{gutter()} {' ' * _width(line[:start])}{style(carets, fg=colour, bold=True)}"
    if span.end_line - span.line >= _MOST_LINES:
        yield f"{gutter()} ..."
    yield gutter()


def _around(line: str, start: int, end: int) -> tuple[str, int, int]:
    """A long line cut down to the part around `start`."""
    if len(line) > _MOST_CHARACTERS and (cut := start - _MOST_CHARACTERS // 2) > 0:
        line, start, end = f"...{line[cut + 3 :]}", start - cut, end - cut
    if len(line) > _MOST_CHARACTERS:
        line = f"{line[: _MOST_CHARACTERS - 3]}..."
    return line, start, end


def _shown(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _width(text: str) -> int:
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in _shown(text))
