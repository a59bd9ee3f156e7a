"""One file of the project: its bytes, and its text and syntax tree on demand."""

import ast
from functools import cached_property
from importlib.util import decode_source


class NotAnalysable(Exception):
    def __init__(self, reason: str, line: int = 1, column: int = 1) -> None:
        super().__init__(reason)
        self.reason, self.line, self.column = reason, line, column


class SourceFile:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path  # absolute
        self.data = data  # Python source; searched as bytes, so that most files are never decoded

    @cached_property
    def text(self) -> str:
        """The source with `\\n` line ends."""
        try:
            return decode_source(self.data)
        except (SyntaxError, UnicodeDecodeError) as error:
            raise NotAnalysable(f"cannot be decoded: {error}") from error

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def parse(self) -> ast.Module:
        """A tree whose positions refer to `text`."""
        try:
            return ast.parse(self.text)
        except SyntaxError as error:
            raise NotAnalysable(f"syntax error: {error.msg}", error.lineno or 1, error.offset or 1) from error
