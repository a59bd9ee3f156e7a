"""One file of the project: its bytes, and its text and syntax tree on demand."""

import ast
import warnings
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from importlib.util import decode_source
from itertools import accumulate, repeat
from operator import add

from ptlint.files.sight import Question, Sight, Spelling, compiled, compiled_for_bytes, question_of

MAX_SOURCE_BYTES = 10_000_000


class NotAnalysable(Exception):
    def __init__(self, reason: str, line: int = 1, column: int = 1) -> None:
        super().__init__(reason)
        self.reason, self.line, self.column = reason, line, column


class SourceFile:
    """The analysis asks about a file through `has`, `findall` and its functions, which note what it has seen."""

    def __init__(self, path: str, data: bytes, named: bool = False) -> None:
        self.path = path  # absolute
        self.data = data  # Python source; searched as bytes, so that most files are never decoded
        self.named = named  # on the command line, so the user is told if it does not parse
        self._had: dict[Question, bool] = {}
        self._found: dict[Question, list[str]] = {}
        self._words: dict[str, list[int]] = {}
        self._spelled: dict[Spelling, list[int]] = {}

    @cached_property
    def text(self) -> str:
        """The source with `\\n` line ends."""
        if len(self.data) > MAX_SOURCE_BYTES:
            raise NotAnalysable(f"larger than the limit of {MAX_SOURCE_BYTES // 1_000_000} MB")
        try:
            return decode_source(self.data)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise NotAnalysable(f"cannot be decoded: {error}") from error

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> Sequence[int]:
        """Where each line starts in `text`, and then where one more would. Far smaller than `lines`."""
        return array("I", accumulate(map(add, map(len, self.text.split("\n")), repeat(1)), initial=0))

    def bounds(self, first_line: int, last_line: int) -> tuple[int, int]:
        """Where some lines start and end in `text`, without the last line break."""
        return self.line_starts[first_line - 1], self.line_starts[last_line] - 1

    def excerpt(self, first_line: int, last_line: int) -> str:
        start, end = self.bounds(first_line, last_line)
        return self.text[start:end]

    @cached_property
    def sight(self) -> Sight:
        return Sight()

    @property
    def was_seen(self) -> bool:
        return "sight" in vars(self) or "text" in vars(self)

    def has(self, word: str, pattern: str = "") -> bool:
        """Whether the word is in the file, and the pattern matches. Looking for a word is many times faster."""
        if (found := self._had.get(question := (word, pattern))) is None:
            self.sight.questions.add(question)
            found = word.encode() in self.data and (not pattern or bool(compiled_for_bytes(pattern).search(self.data)))
            self._had[question] = found
        return found

    def findall(self, word: str, pattern: str) -> list[str]:
        if (question := (word, pattern)) not in self._found:
            self.sight.questions.add(question)
            matches = compiled_for_bytes(pattern).findall(self.data)
            self._found[question] = [each.decode(errors="replace") for each in matches]
        return self._found[question]

    def offsets_of(self, spelling: Spelling) -> list[int]:
        """Where in `text` a word is spelled so."""
        if (found := self._spelled.get(spelling)) is None:
            self.sight.questions.add(question_of(spelling))
            word, text = spelling.word, self.text
            precedes, follows = compiled(spelling.before).match, compiled(spelling.after).match
            found = [at for at in self._offsets_of_word(word) if precedes(text, at) and follows(text, at + len(word))]
            self._spelled[spelling] = found
        return found

    def _offsets_of_word(self, word: str) -> list[int]:
        if (found := self._words.get(word)) is None:
            found = self._words[word] = []
            at = -1
            while (at := self.text.find(word, at + 1)) >= 0:
                found.append(at)
        return found

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def parse(self) -> ast.Module:
        """A tree whose positions refer to `text`, even for syntax that is newer than the running Python."""
        if (nul := self.text.find("\0")) >= 0:
            raise NotAnalysable("contains a NUL byte", self.text.count("\n", 0, nul) + 1)
        try:
            return parse(self.text)
        except SyntaxError as error:
            raise NotAnalysable(f"syntax error: {error.msg}", error.lineno or 1, max(error.offset or 1, 1)) from error
        except UnicodeError as error:
            raise NotAnalysable(f"cannot be decoded: {error}") from error
        except (RecursionError, MemoryError) as error:
            raise NotAnalysable("nested too deeply for Python's parser") from error


class UnreadableFile(SourceFile):
    """A file with no source to search, which says why to whoever asks for its text."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, b"")
        self.reason = reason

    @cached_property
    def text(self) -> str:
        raise NotAnalysable(self.reason)


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except SyntaxError:
            from ptlint.files.newer_syntax import parse_newer_syntax

            if tree := parse_newer_syntax(text):
                return tree
            raise
