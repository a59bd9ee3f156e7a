"""When a problem is reported, how severe it is, and the verdict on each request."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.checks import CONVERSATION_CHECKS, REQUEST_CHECKS
from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.thinking.replay import Replay
from ptlint.facts.describe import quote, span_of
from ptlint.facts.records import Call
from ptlint.findings import Finding, Severity, Span, Step, Verdict

_NEEDS_THINKING = (
    "PTL1",
    "PTL2",
    "PTL301",
    "PTL302",
    "PTL303",
    "PTL304",
    "PTL305",
    "PTL306",
    "PTL307",
    "PTL308",
    "PTL501",
)
_ONLY_LOSES = ("PTL603", "PTL604", "PTL7")


class Judged(NamedTuple):
    problem: Problem
    finding: Finding
    only_cache: bool


def judge(conversation: Conversation) -> Iterator[Judged]:
    checks = REQUEST_CHECKS + (CONVERSATION_CHECKS if conversation.can_continue else ())
    for problem in (problem for check in checks for problem in check(conversation)):
        replay = conversation.thinking.replay
        is_prefix_edit = problem.code.startswith(_NEEDS_THINKING)
        only_cache = problem.only_cache or (is_prefix_edit and replay is Replay.NONE)
        message, severity = problem.message, Severity.ERROR
        if only_cache:
            message += "; this restarts the prompt cache"
        elif conversation.is_assumed:
            message += " (no request is in sight, so this goes by names and shapes)"
        elif is_prefix_edit and replay is Replay.LOST:
            message += "; this draws a 400 once thinking is replayed"
        loses_all = problem.code == "PTL402" and not conversation.thinking.keeps_some(problem.subject)
        if message != problem.message or loses_all or problem.code.startswith(_ONLY_LOSES):
            severity = Severity.WARNING
        span = span_of(problem.fact)
        yield Judged(problem, Finding(span, problem.code, message, severity, _steps(problem, span)), only_cache)


def _steps(problem: Problem, at: Span) -> tuple[Step, ...]:
    by_line: dict[tuple[str, int], Step] = {}
    for fact, label in problem.steps:
        span = span_of(fact)
        if span != at:
            by_line[span.path, span.line] = Step(span, label)
    return tuple(by_line.values())


def verdict(conversation: Conversation) -> tuple[Verdict, str, Span | None]:
    """For a conversation with no finding: why it has none, and where its history could not be followed."""
    if not conversation.can_continue:
        return Verdict.ONE_SHOT, "its history is made anew for each request", None
    if conversation.thinking.replay is Replay.NONE:
        return Verdict.NO_THINKING, "its assistant turns are text only", None
    if not conversation.thinking.raw:
        for flow in conversation.thinking.unknown[:1]:
            assert flow.fact
            origin = "a call outside the project" if isinstance(flow.fact, Call) else "a caller outside the project"
            return Verdict.NOT_FOLLOWED, f"its history comes from {origin}: {quote(flow.fact)}", span_of(flow.fact)
    return Verdict.APPEND_ONLY, "nothing that was sent is changed afterwards", None
