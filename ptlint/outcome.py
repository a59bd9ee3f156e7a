"""All that is learned from a project's contents. Options play next to no part in it, so it can be cached."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ptlint.files.declarations import Declarations
from ptlint.files.sight import Overview
from ptlint.files.source import SourceFile, UnreadableFile
from ptlint.filters.suppressions import Suppression
from ptlint.findings import Analysis, Finding, Severity, Span

Progress = Callable[[int, int], None]


class Wants(NamedTuple):
    advice: bool  # the rules that are off by default
    fixes: bool


class Outcome(NamedTuple):
    analysis: Analysis
    suppressions: tuple[Suppression, ...]


def examine(
    sources: Sequence[SourceFile], declarations: Declarations, advice: bool, progress: Progress
) -> tuple[Outcome, Overview]:
    from ptlint.analysis import analyse
    from ptlint.files.scanning import containing
    from ptlint.filters.comments import MARK, suppressions_in

    overview = Overview()
    readable = [source for source in sources if not isinstance(source, UnreadableFile)]
    with warnings.catch_warnings(action="ignore"):  # the parser's remarks on the linted code
        analysis = analyse(readable, declarations, advice, overview, progress)
        flagged = {finding.span.path for finding in (*analysis.findings, *analysis.cache_only)}
        marked = {*containing([MARK], readable)[MARK], *(source for source in readable if source.path in flagged)}
        suppressions = [
            found for each in readable if each in marked for found in suppressions_in(each, each.path in flagged)
        ]
    unreadable = [_unreadable(source) for source in sources if isinstance(source, UnreadableFile)]
    return Outcome(analysis._replace(findings=(*analysis.findings, *unreadable)), tuple(suppressions)), overview


def _unreadable(source: UnreadableFile) -> Finding:
    message = f"This file was not analysed: {source.reason}"
    return Finding(Span(source.path, 1, 1, 1, 1), "PTL001", message, Severity.ERROR)
