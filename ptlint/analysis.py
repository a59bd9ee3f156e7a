"""The pipeline from a project's files to its findings."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ptlint.checks.gathering import by_place, gather, in_order
from ptlint.checks.judgement import Judged, advise, judge
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.sends import Route, Sends
from ptlint.conversations.requests.discovery import find_requests
from ptlint.conversations.thinking.replies import Replies
from ptlint.facts.describe import span_of
from ptlint.files.declarations import Declarations
from ptlint.files.sight import Overview
from ptlint.files.source import SourceFile
from ptlint.findings import Analysis, Finding, Severity, Span
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project

FULLY_PARSED_BYTES = 1_000_000  # in a project below this size, a syntax error is reported wherever it is
_RECURSION_LIMIT = 20_000
_RECORDS_WORTH_COLLECTING = 500_000  # a collection walks all that the host program holds, too

_frozen_records = 0  # left by earlier analyses, as in the rounds of `--fix`


def analyse(
    sources: Sequence[SourceFile],
    declarations: Declarations,
    advice: bool = True,
    overview: Overview | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Analysis:
    """Analyse a whole project. `progress` is told how many of how many conversations are done."""
    with _room_to_work():
        project = Project(sources, overview or Overview())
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
            with _isolated(route, failures):
                conversation = Conversation(route, sends, replies, declarations)
                judged.append((conversation, judge(conversation)))
            progress(done, len(routes))
        analysis = _with_fixes(gather(judged, [*failures, *_not_analysed(project)]), judged)
        return _with_advice(analysis, [conversation for conversation, _ in judged]) if advice else analysis


def _with_fixes(analysis: Analysis, judged: list[tuple[Conversation, list[Judged]]]) -> Analysis:
    if not analysis.findings:
        return analysis
    from ptlint.fixes.planning import with_fixes  # a clean run does not pay for the import

    return analysis._replace(findings=with_fixes(analysis.findings, judged))


def _with_advice(analysis: Analysis, conversations: list[Conversation]) -> Analysis:
    """It comes last, so that asking for it changes nothing else."""
    advice: list[Finding] = []
    for conversation in conversations:
        with _isolated(conversation.route, advice):
            advice += [each.finding for each in advise(conversation)]
    return analysis._replace(findings=in_order([*analysis.findings, *by_place(advice).values()]))


@contextmanager
def _isolated(route: Route, failures: list[Finding]) -> Iterator[None]:
    """One conversation's failure must not hide the others' findings."""
    try:
        yield
    except Exception as error:
        message = f"The analysis of this request failed: {error!r}"
        failures.append(Finding(span_of(route.requests[0].call), "PTL001", message, Severity.ERROR))


@contextmanager
def _room_to_work() -> Iterator[None]:
    """Long `elif` chains recurse deeply, and collecting garbage among millions of live records is wasted time."""
    global _frozen_records
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    if _frozen_records > _RECORDS_WORTH_COLLECTING:
        gc.unfreeze()
        gc.collect()
        _frozen_records = 0
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            _frozen_records += gc.get_count()[0]
            gc.freeze()
            gc.enable()


def _not_analysed(project: Project) -> Iterator[Finding]:
    for path, failure in project.failures.items():
        span = Span(path, failure.line, failure.column, failure.line, failure.column)
        yield Finding(span, "PTL001", f"This file was not analysed: {failure.reason}", Severity.ERROR)
    for function, reason in project.skipped.items():
        line = function.lines.start
        span = Span(function.module.source.path, line, 1, line, 1)
        yield Finding(span, "PTL001", f"`{function.name}` was not fully analysed: {reason}", Severity.ERROR)
