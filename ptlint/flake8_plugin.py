"""ptlint as the flake8 plugin `PTL`.

flake8 asks about one file at a time, in several processes. The files of a run are linted once, before
those start: a forked worker inherits the findings, and a spawned one finds them in the cache.
"""

import ast
import io
import os
import tokenize
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ptlint.errors import UsageError
from ptlint.files.projects import STDIN, absolute
from ptlint.files.reading import read_content, source_file
from ptlint.files.roots import is_within
from ptlint.files.source import NotAnalysable
from ptlint.findings import Finding
from ptlint.knowledge.catalogue import RULES
from ptlint.linter import Options, lint
from ptlint.report.escaping import printable

_Message = tuple[int, int, str]


class _Run:
    """The messages for some paths. An exception would abort all of flake8, so a failure becomes a message too."""

    def __init__(self, paths: Sequence[str], buffers: Mapping[str, bytes]) -> None:
        self._paths = {absolute(path) for path in paths}
        self._messages: dict[str, list[_Message]] = {}
        self._failure: list[_Message] = []
        try:
            for finding in lint(paths, Options(force_exclude=True, under_flake8=True), buffers).findings:
                self._messages.setdefault(finding.span.path, []).append(_message(finding))
        except Exception as error:
            cause = str(error) if isinstance(error, UsageError) else f"internal error: {error!r}"
            self._failure = [(1, 0, f"PTL001 ptlint could not run: {printable(cause)}")]

    def covers(self, path: str) -> bool:
        return path in self._paths or any(is_within(path, folder) for folder in self._paths)

    def messages(self, path: str) -> list[_Message]:
        return self._failure or self._messages.get(path, [])


class Plugin:
    _shared = _Run((), {})
    _stdin_name: str | None = None

    def __init__(self, tree: ast.AST, lines: list[str], filename: str) -> None:
        self._lines, self._filename = lines, filename

    @classmethod
    def parse_options(cls, options: Namespace) -> None:
        paths = options.filenames or ["."]
        cls._stdin_name = (options.stdin_display_name or "stdin") if STDIN in paths else None
        cls._shared = _Run([path for path in paths if path != STDIN and os.path.exists(path)], {})

    def run(self) -> Iterator[tuple[int, int, str, type["Plugin"]]]:
        path, run = absolute(self._filename), self._shared
        if self._filename == self._stdin_name:
            path = absolute(STDIN) if self._filename == "stdin" else path
            run = _Run([path], _unsaved(path, "".join(self._lines)))
        elif not run.covers(path):  # flake8 was called as a library
            run = _Run([path], {})
        for line, column, text in run.messages(path):
            yield line, column, text, Plugin


def _message(finding: Finding) -> _Message:
    url = RULES[finding.code].url
    text = f"{finding.code} {printable(finding.message)}{f' ({url})' if url else ''}"
    return finding.span.line, finding.span.column - 1, text


def _unsaved(path: str, text: str) -> dict[str, bytes]:
    """The buffer as it would be saved, or nothing if the disk has the same text and so the cached result holds."""
    with suppress(NotAnalysable):
        if os.path.isfile(path) and source_file(path, read_content(path)).text == text:
            return {}
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(text.encode()).readline)
        return {path: text.encode(encoding)}
    except (SyntaxError, UnicodeError, LookupError):  # a bad coding cookie, which the linter reports
        return {path: text.encode(errors="replace")}
