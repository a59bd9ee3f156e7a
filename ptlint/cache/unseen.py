"""Whether an edit to a file lies wholly in what the analysis did not see, and where the rest has moved to."""

import ast
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from ptlint.files.sight import WHOLE_FILE, Overview, Question, Sight, compiled, words_in
from ptlint.files.source import SourceFile

_LINES_OF_CONTEXT = 3


class _Part(NamedTuple):
    lines: range
    binds: frozenset[str] | None = None  # for a statement that matters only through these names


def moved_lines(old: SourceFile, new: SourceFile, sight: Sight, overview: Overview) -> dict[int, int] | None:
    """The new number of each line that was seen, or `None` if the edit can change the result."""
    before, after = _seen_lines(old, sight), _seen_lines(new, sight)
    if [old.lines[line - 1] for line in before] != [new.lines[line - 1] for line in after]:
        return None
    if any(word.decode(errors="replace") in overview.words for word in words_in(old.data) ^ words_in(new.data)):
        return None
    questions = sight.questions | overview.questions
    for gaps in zip(_gaps(before, old), _gaps(after, new), strict=True):
        for source, changed in zip((old, new), _differing(old, new, *gaps), strict=False):
            if _answers_any(questions, source.lines, changed):
                return None
    return dict(zip(before, after, strict=True))


def answers_nothing(source: SourceFile, overview: Overview) -> bool:
    """For a file that no search of the project had led to."""
    return not _answers_any(overview.questions, source.lines, range(len(source.lines)))


def _seen_lines(source: SourceFile, sight: Sight) -> list[int]:
    tree = source.parse()
    if WHOLE_FILE in sight.read:
        return list(range(1, len(source.lines) + 1))
    parts = list(_parts(tree.body, sight, ""))
    certain = {line for part in parts if part.binds is None for line in part.lines}
    used = words_in("\n".join(source.lines[line - 1] for line in certain).encode())
    names = sight.names.union(word.decode().rpartition(":")[2] for word in used)
    wanted = [part for part in parts if not names.isdisjoint(part.binds or ())]
    return sorted(certain.union(*(part.lines for part in wanted)))


def _parts(statements: list[ast.stmt], sight: Sight, prefix: str) -> Iterator[_Part]:
    """All but comments, blank lines and the bodies of the functions that were not read."""
    for statement in statements:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        whole = range(first, (statement.end_lineno or first) + 1)
        match statement:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) if prefix + name not in sight.read:
                is_plain = not (prefix or statement.decorator_list or name.startswith("__"))
                yield _Part(_header(statement, first), frozenset([name]) if is_plain else None)
            case ast.ClassDef(name=name) if not prefix and name not in sight.read:
                yield _Part(_header(statement, first))
                yield from _parts(statement.body, sight, f"{name}.")
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant()) if not prefix:
                yield _Part(whole, frozenset([name]))
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases) if not prefix and aliases[0].name != "*":
                yield _Part(whole, frozenset(each.asname or each.name.partition(".")[0] for each in aliases))
            case _:
                yield _Part(whole)


def _header(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, first: int) -> range:
    """Up to the last of its expressions. What follows that is only punctuation."""
    fields = [value for name, value in ast.iter_fields(definition) if name != "body"]
    nodes = [each for value in fields for each in (value if isinstance(value, list) else [value])]
    inner = (each for node in nodes if isinstance(node, ast.AST) for each in ast.walk(node))
    return range(first, max([definition.lineno, *(getattr(each, "end_lineno", 0) for each in inner)]) + 1)


def _gaps(seen: list[int], source: SourceFile) -> list[range]:
    """The indexes of the lines before, between and after those that were seen."""
    return [range(above, below - 1) for above, below in pairwise([0, *seen, len(source.lines) + 1])]


def _differing(old: SourceFile, new: SourceFile, before: range, after: range) -> list[range]:
    """Both gaps without the lines that they start and end with alike. Nothing if they are the same."""
    first, second = old.lines[before.start : before.stop], new.lines[after.start : after.stop]
    if first == second:
        return []
    head = _count_alike(first, second)
    tail = _count_alike(first[head:][::-1], second[head:][::-1])
    return [range(gap.start + head, gap.stop - tail) for gap in (before, after)]


def _count_alike(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def _answers_any(questions: Iterable[Question], lines: list[str], changed: range) -> bool:
    """Whether a match touches the changed lines, or spans the place where some were taken out."""
    above = "".join(f"\n{line}" for line in lines[max(changed.start - _LINES_OF_CONTEXT, 0) : changed.start])
    middle = "".join(f"\n{line}" for line in lines[changed.start : changed.stop])
    text = above + middle + "".join(f"\n{line}" for line in lines[changed.stop : changed.stop + _LINES_OF_CONTEXT])
    start, end = len(above), len(above) + len(middle)
    for word, pattern in questions:
        if word in text:
            matches = compiled(pattern).finditer(text) if pattern else ()
            if any(each.start() < end and each.end() > start for each in matches) or (not pattern and word in middle):
                return True
    return False
