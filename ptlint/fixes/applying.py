"""Puts edits into a file's bytes, leaving its encoding and its line ends as they are."""

import io
import re
import tokenize
import warnings
from collections.abc import Iterable

from ptlint.files.source import NotAnalysable, SourceFile
from ptlint.findings import Edit

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_LINE_END = re.compile(r"\r\n|\r|\n")


class CannotApply(Exception):
    pass


def edited(source: SourceFile, edits: Iterable[Edit]) -> bytes:
    """The new content, which has been checked to be Python."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source.data).readline)
        text = source.data.decode(encoding)
        if text.encode(encoding) != source.data:
            raise CannotApply("its encoding would not survive")
        data = _spliced(text, edits).encode(encoding)
        _check(source, SourceFile(source.path, data))
    except (UnicodeError, SyntaxError, NotAnalysable) as error:
        raise CannotApply(f"the result would not be valid ({error})") from error
    return data


def _spliced(text: str, edits: Iterable[Edit]) -> str:
    starts = [line.start() for line in _LINE.finditer(text)]
    for span, new in sorted(edits, reverse=True):
        start, end = starts[span.line - 1] + span.column - 1, starts[span.end_line - 1] + span.end_column - 1
        line_end = _LINE_END.search(text, start) or _LINE_END.search(text)
        text = text[:start] + new.replace("\n", line_end[0] if line_end else "\n") + text[end:]
    return text


def _check(old: SourceFile, new: SourceFile) -> None:
    """The parser lets through what only the compiler refuses, such as a repeated keyword. Nothing is run."""
    new.parse()
    if (error := _compile_error(new)) and not _compile_error(old):
        raise error


def _compile_error(source: SourceFile) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source.text, source.path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (RecursionError, MemoryError):
        pass
    return None
