"""The pipeline from a project's files to its findings."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ptlint.checks.gathering import gather
from ptlint.checks.judgement import Judged, judge
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.sends import Sends
from ptlint.conversations.requests.discovery import find_requests
from ptlint.conversations.thinking.replies import Replies
from ptlint.facts.describe import span_of
from ptlint.files.declarations import Declarations
from ptlint.files.source import SourceFile
from ptlint.findings import Analysis, Finding, Severity, Span
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project

FULLY_PARSED_BYTES = 1_000_000  # in a project below this size, a syntax error is reported wherever it is
_RECURSION_LIMIT = 20_000


def analyse(
    sources: Sequence[SourceFile],
    declarations: Declarations,
    progress: Callable[[int, int], None] | None = None,
) -> Analysis:
    """Analyse a whole project. `progress` is told how many of how many conversations are done."""
    with _room_to_work():
        project = Project(sources)
        is_small = project.is_smaller_than(FULLY_PARSED_BYTES)
        for source in project.scope:
            if is_small or source.named:
                project.module(source, whole=True)
        graph = Graph(project)
        requests = find_requests(graph, declarations)
        sends, replies = Sends(graph), Replies(graph, requests)
        routes = sends.routes(requests)
        judged: list[tuple[Conversation, list[Judged]]] = []
        failures: list[Finding] = []
        for done, route in enumerate(routes, 1):
            try:
                conversation = Conversation(route, sends, replies, declarations)
                judged.append((conversation, list(judge(conversation))))
            except Exception as error:  # one conversation's failure must not hide the others' findings
                failures.append(_failed(span_of(route.requests[0].call), error))
            if progress:
                progress(done, len(routes))
        return _with_fixes(gather(judged, [*failures, *_not_analysed(project)]), judged)


def _with_fixes(analysis: Analysis, judged: list[tuple[Conversation, list[Judged]]]) -> Analysis:
    if not analysis.findings:
        return analysis
    from ptlint.fixes.planning import with_fixes  # a clean run does not pay for the import

    return analysis._replace(findings=with_fixes(analysis.findings, judged))


@contextmanager
def _room_to_work() -> Iterator[None]:
    """Long `elif` chains recurse deeply, and collecting garbage among millions of live records is wasted time."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.freeze()
            gc.enable()


def _failed(span: Span, error: Exception) -> Finding:
    return Finding(span, "PTL001", f"The analysis of this request failed: {error!r}", Severity.ERROR)


def _not_analysed(project: Project) -> Iterator[Finding]:
    for path, failure in project.failures.items():
        span = Span(path, failure.line, failure.column, failure.line, failure.column)
        yield Finding(span, "PTL001", f"This file was not analysed: {failure.reason}", Severity.ERROR)
    for function, reason in project.skipped.items():
        line = function.lines.start
        span = Span(function.module.source.path, line, 1, line, 1)
        yield Finding(span, "PTL001", f"`{function.name}` was not fully analysed: {reason}", Severity.ERROR)
