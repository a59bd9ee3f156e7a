"""What the analysis has seen of the files. An edit to anything else cannot change its result."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

# A word, and a pattern that is looked for on its line or the next few. With no pattern, the word alone.
Question = tuple[str, str]

WHOLE_FILE = "<module>"

# What a word can have in front of it in `words_in`.
AS_MEMBER, ON_SELF, AS_FUNCTION, INDENTED_ONCE = ".", "self:", "def:", "indented:"
LEADS = ("", AS_MEMBER, ON_SELF, AS_FUNCTION, INDENTED_ONCE)


class Spelling(NamedTuple):
    """A word in a context. The word is found as plain text, so no pattern is compiled for each one."""

    word: str
    before: str = ""  # only look-behinds
    after: str = ""


@cache
def question_of(spelling: Spelling) -> Question:
    return spelling.word, f"{spelling.before}{re.escape(spelling.word)}{spelling.after}"


@dataclass(slots=True)
class Sight:
    """Of one file. Its outline is always taken to be seen, but for top-level names that nothing asked for."""

    read: set[str] = field(default_factory=set)  # functions, `Class.method`s and classes whose text was used
    names: set[str] = field(default_factory=set)  # the top-level ones that were looked up
    questions: set[Question] = field(default_factory=set)


@dataclass(slots=True)
class Overview:
    """Of all files at once."""

    questions: set[Question] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # for which the files that have them were listed
    searched: list[str] = field(default_factory=list)  # the paths among which they were
    slack: int = 1 << 62  # bytes by which the project can grow or shrink before it is treated differently


_KEPT = bytes(byte if chr(byte).isalnum() or byte in b"_.\n" or byte > 127 else ord(" ") for byte in range(256))


def words_in(data: bytes) -> set[bytes]:
    """Each with its lead, since most searches want a word only as a member, or only where it is defined."""
    text = b"\n" + data.removeprefix(BOM_UTF8).replace(b"\r", b"\n").translate(_KEPT).replace(b".", b" .")
    text = text.replace(b"\ndef ", b" def:").replace(b" def ", b"  def:").replace(b" self .", b"  self:")
    return set(text.replace(b"\n    ", b" indented:").split())


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


@cache
def compiled_for_bytes(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.MULTILINE)
