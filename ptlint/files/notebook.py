"""A Jupyter notebook as one Python module: its code cells in order, with IPython's own syntax blanked."""

import ast
import json
import re
import warnings
from bisect import bisect_right

from ptlint.files.source import SourceFile, UnreadableFile

_PYTHON_CELL_MAGICS = {"capture", "debug", "prun", "python", "python3", "time", "timeit"}
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_LINE_MAGIC = re.compile(
    r"""(?P<indent>\s*)(?:
        %time\ (?P<timed>.+)
      | (?P<assigned>[\w.,\ \[\]()*]+=\s*)[%!].*
      | [%!?].*
      | [\w.*]+\?\??\s*
      | (?:cat|cd|conda|cp|env|load_ext|ls|matplotlib|mkdir|mv|pip|rm|run|uv)\ +[^\s=(].*
    )""",
    re.VERBOSE,
)


class Notebook(SourceFile):
    def __init__(self, path: str, cells: dict[int, list[str]], named: bool = False) -> None:
        """`cells` has the lines of each code cell, by its number among all cells."""
        self.written_lines: list[str] = []  # as in `lines`, but with the magics
        self._numbers = list(cells)
        self._first_lines = []
        python: list[str] = []
        for lines in cells.values():
            self._first_lines.append(len(python) + 1)
            self.written_lines += lines
            python += _without_magics(lines)
        super().__init__(path, "\n".join([*python, ""]).encode(errors="replace"), named)
        self.text = self.data.decode()  # a coding cookie in a cell means nothing

    def cell_and_line(self, line: int) -> tuple[int, int]:
        """Where a line of `text` is in the notebook. Both count from 1."""
        index = bisect_right(self._first_lines, line) - 1
        return (self._numbers[index], line - self._first_lines[index] + 1) if index >= 0 else (1, line)


def read_notebook(path: str, content: bytes, named: bool) -> SourceFile:
    try:
        document = json.loads(content) if content.strip() else {"cells": []}
        metadata = document.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language") or metadata.get("language_info", {}).get("name")
        cells = {
            number: re.split(r"\r\n?|\n", "".join(cell["source"]))
            for number, cell in enumerate(document["cells"], 1)
            if cell["cell_type"] == "code"
        }
        is_python = (language or "python").lower().startswith("python")
    except (ValueError, RecursionError) as error:
        return UnreadableFile(path, f"not a notebook: {error}")
    except (AttributeError, KeyError, TypeError):
        return UnreadableFile(path, "not a notebook in format 4")
    return Notebook(path, cells if is_python else {}, named)


def _without_magics(cell: list[str]) -> list[str]:
    """A line is a magic only where Python refuses it, since `% n` can also continue an expression."""
    if (magic := _CELL_MAGIC.match("\n".join(cell))) and magic[1] not in _PYTHON_CELL_MAGICS:
        return [""] * len(cell)
    lines = cell.copy()
    suspects = {index for index, line in enumerate(lines) if _LINE_MAGIC.fullmatch(line)}
    while suspects and (refused := _first_refused_line(lines)) is not None:
        # Past syntax that is newer than this Python, the look of a line is all there is to go by.
        for index in [refused] if refused in suspects else sorted(suspects):
            suspects.remove(index)
            _blank_magic(lines, index)
    return lines


def _first_refused_line(lines: list[str]) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse("\n".join(lines))
    except SyntaxError as error:
        return (error.lineno or 1) - 1
    except (ValueError, RecursionError, MemoryError):
        pass  # reported when the notebook is parsed
    return None


def _blank_magic(lines: list[str], index: int) -> None:
    if not (magic := _LINE_MAGIC.fullmatch(lines[index])):
        return
    if magic["timed"] and _first_refused_line([magic["timed"]]) is None:
        lines[index] = f"{magic['indent']}pass; {magic['timed']}"  # as wide as `%time `
        return
    continued = lines[index].endswith("\\")
    lines[index] = f"{magic['indent']}{magic['assigned'] or ''}..."
    while continued and (index := index + 1) < len(lines):
        continued = lines[index].endswith("\\")
        lines[index] = ""
