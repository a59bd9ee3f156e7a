"""All that is learned from a project's contents. Options play no part in it, so it can be cached."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ptlint.files.declarations import Declarations
from ptlint.files.source import SourceFile, UnreadableFile
from ptlint.filters.suppressions import Suppression
from ptlint.findings import Analysis, Finding, Severity, Span

Progress = Callable[[int, int], None]


class Outcome(NamedTuple):
    analysis: Analysis
    suppressions: tuple[Suppression, ...]


def examine(sources: Sequence[SourceFile], declarations: Declarations, progress: Progress | None) -> Outcome:
    from ptlint.analysis import analyse
    from ptlint.filters.comments import suppressions_in

    with warnings.catch_warnings(action="ignore"):  # the parser's remarks on the linted code
        analysis = analyse([s for s in sources if not isinstance(s, UnreadableFile)], declarations, progress)
        flagged = {finding.span.path for finding in (*analysis.findings, *analysis.cache_only)}
        suppressions = [found for source in sources for found in suppressions_in(source, source.path in flagged)]
    unreadable = [_unreadable(source) for source in sources if isinstance(source, UnreadableFile)]
    return Outcome(analysis._replace(findings=(*analysis.findings, *unreadable)), tuple(suppressions))


def _unreadable(source: UnreadableFile) -> Finding:
    message = f"This file was not analysed: {source.reason}"
    return Finding(Span(source.path, 1, 1, 1, 1), "PTL001", message, Severity.ERROR)
