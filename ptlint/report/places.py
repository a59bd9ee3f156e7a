"""Spans as users know them: by a short path and, in a notebook, by cell."""

import os
from typing import NamedTuple

from ptlint.files.notebook import Notebook
from ptlint.files.reading import Sources
from ptlint.files.roots import is_within, repository_root
from ptlint.files.source import NotAnalysable
from ptlint.findings import Span
from ptlint.report.escaping import printable


class Place(NamedTuple):
    cell: int | None
    line: int
    column: int
    end_line: int
    end_column: int


class Places:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._folder = os.getcwd()
        self._repository = repository_root(self._folder) or self._folder

    def place(self, span: Span) -> Place:
        if not (notebook := self._notebook(span.path)):
            return Place(None, *span[1:])
        cell, line = notebook.cell_and_line(span.line)
        return Place(cell, line, span.column, line + span.end_line - span.line, span.end_column)

    def place_in_file(self, span: Span) -> tuple[Place, str]:
        """For tools that know nothing of cells: a place that they can show, and the words that complete it."""
        place = self.place(span)
        if place.cell is None:
            return place, ""
        return Place(None, 1, 1, 1, 1), f"Cell {place.cell}, line {place.line}: "

    def label(self, span: Span) -> str:
        """`path:line:column`, fit to print."""
        place, path = self.place(span), _relative(span.path, self._folder)
        if path.lstrip().startswith("::"):  # would be a workflow command
            path = os.path.join(".", path)
        cell = "" if place.cell is None else f"cell {place.cell}:"
        return f"{printable(path)}:{cell}{place.line}:{place.column}"

    def repository_path(self, path: str) -> str:
        return _relative(path, self._repository).replace(os.sep, "/")

    def lines(self, path: str) -> list[str]:
        try:
            return notebook.written_lines if (notebook := self._notebook(path)) else self._sources[path].lines
        except NotAnalysable:
            return []

    def _notebook(self, path: str) -> Notebook | None:
        source = self._sources[path] if path.endswith(".ipynb") else None
        return source if isinstance(source, Notebook) else None


def _relative(path: str, folder: str) -> str:
    return os.path.relpath(path, folder) if is_within(path, folder) else path
