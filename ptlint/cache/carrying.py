"""Carries the outcome of the last analysis over to files that have since been edited where it did not look."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ptlint.cache.decoding import decode_outcome
from ptlint.cache.store import Store
from ptlint.files.reading import Content, source_file
from ptlint.files.sight import Overview, Sight
from ptlint.files.source import NotAnalysable, SourceFile
from ptlint.findings import Span
from ptlint.outcome import Outcome

_LAST = "last"
_SEEN = "seen"
_MOST_EDITED_FILES = 50


class _Stale(Exception):
    """The edits can change the outcome."""


class LastAnalysis:
    """`setting` stands for all that an outcome depends on, other than the files."""

    def __init__(self, store: Store, setting: str, digests: Mapping[str, str], named: frozenset[str]) -> None:
        self.store, self.setting, self.digests, self.named = store, setting, digests, named

    def keep(
        self, outcome: Outcome, overview: Overview, sources: Sequence[SourceFile], contents: Mapping[str, Content]
    ) -> None:
        searched, parts = set(overview.searched), {}
        for source in sources:
            if isinstance(content := contents[source.path], bytes) and (source.was_seen or source.path in searched):
                sight = [[*source.sight.read], [*source.sight.names], [*source.sight.questions]]
                parts[source.path] = json.dumps(sight).encode(), b"\n", content
        last = {
            "setting": self.setting,
            "digests": self.digests,
            "named": [*self.named],
            "outcome": outcome,
            "overview": [[*overview.questions], [*overview.words], overview.slack],
            "seen": self.store.put_parts(_SEEN, parts),
            "sizes": [len(source.data) for source in sources],
        }
        self.store.put(_LAST, last)

    def carried_over(self, read: Callable[[str], Content], with_fixes: bool) -> Outcome | None:
        last = self.store.get(_LAST)
        if not last or last["setting"] != self.setting or last["digests"].keys() != self.digests.keys():
            return None
        try:
            return self._carry(last, read, with_fixes)
        except (_Stale, NotAnalysable):
            return None

    def _carry(self, last: Any, read: Callable[[str], Content], with_fixes: bool) -> Outcome:
        from ptlint.filters.comments import suppressions_in

        edited = {path for path, digest in self.digests.items() if digest != last["digests"][path]}
        analysis, suppressions = decode_outcome(last["outcome"])
        failed = {each.span.path for each in analysis.findings if each.code == "PTL001"}
        _require(len(edited) <= _MOST_EDITED_FILES and not failed & (edited | (self.named ^ set(last["named"]))))
        if not with_fixes:
            analysis = analysis._replace(findings=tuple(each._replace(fix=None) for each in analysis.findings))
        fixed = {edit.span.path for each in analysis.findings if each.fix for edit in each.fix.edits}
        _require(not fixed & edited)  # a fix takes its names and style from the whole file
        sources = [source_file(path, read(path)) for path in sorted(edited)]
        moves = self._moves(last, sources)
        for path in self.named.difference(edited, last["named"]):
            source_file(path, read(path)).parse()
        flagged = {finding.span.path for finding in (*analysis.findings, *analysis.cache_only)}
        comments = [each for each in suppressions if each.span.path not in edited]
        comments += [each for source in sources for each in suppressions_in(source, source.path in flagged)]
        return Outcome(_moved(analysis, moves), tuple(comments))

    def _moves(self, last: Any, sources: list[SourceFile]) -> dict[str, dict[int, int]]:
        from ptlint.cache.unseen import answers_nothing, moved_lines

        questions, words, slack = last["overview"]
        overview = Overview(set(map(tuple, questions)), set(words))
        sizes = dict(zip(last["digests"], last["sizes"], strict=True))
        _require(sum(abs(len(source.data) - sizes[source.path]) for source in sources) < slack)
        moves = {}
        for new in sources:
            if new.path in last["seen"]:
                part = self.store.get_part(_SEEN, last["seen"][new.path])
                if part is None:
                    raise _Stale
                noted, _, content = part.partition(b"\n")
                read, names, asked = json.loads(noted)
                sight = Sight(set(read), set(names), set(map(tuple, asked)))
                moved = moved_lines(source_file(new.path, content), new, sight, overview)
                if moved is None:
                    raise _Stale
                moves[new.path] = moved
            else:
                _require(answers_nothing(new, overview))
                new.parse()
        return moves


def _require(condition: bool) -> None:
    if not condition:
        raise _Stale


def _moved(value: Any, moves: Mapping[str, Mapping[int, int]]) -> Any:
    """A record with each span in it on its new lines."""
    if isinstance(value, Span):
        if (lines := moves.get(value.path)) is None:
            return value
        _require(value.line in lines and value.end_line in lines)
        return value._replace(line=lines[value.line], end_line=lines[value.end_line])
    if not isinstance(value, tuple):
        return value
    return getattr(value, "_make", tuple)(_moved(each, moves) for each in value)
