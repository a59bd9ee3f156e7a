"""When a problem is reported, how severe it is, and the verdict on each request."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.checks import ADVICE_CHECKS, CONVERSATION_CHECKS, REQUEST_CHECKS
from ptlint.checks.doubts import is_doubtful
from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite
from ptlint.conversations.edits.selections import Cut
from ptlint.conversations.thinking.replay import Replay
from ptlint.conversations.timing.changes import Change, anchor
from ptlint.conversations.timing.system_messages import late_system_messages
from ptlint.conversations.timing.tool_rounds import tool_rounds
from ptlint.conversations.timing.variants import Variant
from ptlint.facts.describe import quote, span_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Fact, Write
from ptlint.findings import Finding, Severity, Span, Step, Verdict

_ONLY_LOSES_REASONING = ("PTL603", "PTL604", "PTL7")


class Judged(NamedTuple):
    problem: Problem
    finding: Finding
    only_cache: bool


def judge(conversation: Conversation) -> list[Judged]:
    checks = (CONVERSATION_CHECKS if conversation.can_continue else ()) + REQUEST_CHECKS
    problems = (problem for check in checks for problem in check(conversation))
    ours = (
        each for each in problems if not (conversation.other_vendors.have(each.fact) or is_doubtful(conversation, each))
    )
    is_about_another = conversation.cadence.instances.is_about_another
    return [_judged(conversation, each) for each in ours if not is_about_another(each.fact)]


def advise(conversation: Conversation) -> list[Judged]:
    checks = ADVICE_CHECKS if conversation.can_continue else ()
    return [_judged(conversation, problem) for check in checks for problem in check(conversation)]


def _judged(conversation: Conversation, problem: Problem) -> Judged:
    only_cache = problem.only_cache or (_edits_prefix(problem.code) and _has_no_thinking(conversation, problem))
    caveat = "; this restarts the prompt cache" if only_cache else _caveat(conversation, problem)
    severity = Severity.ERROR if not caveat and _draws_error(conversation, problem) else Severity.WARNING
    span = span_of(problem.fact)
    finding = Finding(span, problem.code, problem.message + caveat, severity, _steps(problem, span))
    return Judged(problem, finding, only_cache)


def _has_no_thinking(conversation: Conversation, problem: Problem) -> bool:
    if conversation.thinking.replay is Replay.NONE:
        return True
    if _is_sent_as_text(conversation, problem):
        return True
    rounds = tool_rounds(conversation.cadence, conversation.thinking)
    if isinstance(problem.subject, Change):
        return rounds.spares(problem.subject)
    return rounds.spare_all(_moments(conversation, problem))


def _is_sent_as_text(conversation: Conversation, problem: Problem) -> bool:
    """For one list, in a conversation whose others have thinking."""
    thinking, mutations = conversation.thinking, conversation.history.mutations
    match problem.subject:
        case Cut(fact=Write() as write) | Rewrite(is_stored=True, fact=Write() as write) if write in mutations:
            return all(thinking.is_spared_by(flow) for flow, _ in mutations[write])
        case Cut(flow=flow) | Rewrite(flow=flow):
            return thinking.is_spared_by(flow)
        case Change(origin=origin, flow=read):
            is_kept = isinstance(origin, Write) or any(not each.fact for each in read.onward())
            return not is_kept and _sends_only_text(conversation, anchor(read).place.function)
    if problem.code == "PTL103":
        return thinking.transcripts.are_made_in(problem.fact.place.function)
    return problem.code == "PTL102" and _sends_only_text(conversation, problem.fact.place.function)


def _sends_only_text(conversation: Conversation, function: Function) -> bool:
    """For a function that asks about a flattened copy, and keeps no reply."""
    sends, keeps_reply = conversation.cadence.calls_that_send(function), conversation.variants.exposure.keeps_reply
    is_text = conversation.thinking.transcripts.are_made_for
    return bool(sends) and all(is_text(call) and not keeps_reply(call) for call in sends)


def _moments(conversation: Conversation, problem: Problem) -> Iterator[Fact]:
    """When an edit takes effect."""
    match problem.subject:
        case (Variant(call=call), _):
            yield call
        case _ if problem.code == "PTL103":
            yield from late_system_messages(conversation.cadence)
        case _ if problem.code == "PTL308":  # the URL is fetched for each request
            yield from conversation.route.sends
        case _:
            yield problem.fact


def _edits_prefix(code: str) -> bool:
    """Whether a rule is about what precedes a thinking block, and so matters only where one is replayed."""
    return "PTL101" <= code <= "PTL308" or code == "PTL501"


def _caveat(conversation: Conversation, problem: Problem) -> str:
    if conversation.is_assumed:
        return " (no request is in sight, so this goes by names and shapes)"
    if _edits_prefix(problem.code) and conversation.thinking.replay is Replay.LOST:
        return "; this draws a 400 once thinking is replayed"
    return ""


def _draws_error(conversation: Conversation, problem: Problem) -> bool:
    if problem.code == "PTL402":  # a filter that loses all thinking leaves nothing to reject
        return conversation.thinking.losses.keeps_some(problem.subject)
    return not problem.code.startswith(_ONLY_LOSES_REASONING)


def _steps(problem: Problem, at: Span) -> tuple[Step, ...]:
    """One for each line, without the finding's own place."""
    by_line: dict[tuple[str, int], Step] = {}
    for fact, label in problem.steps:
        span = span_of(fact)
        if span != at:
            by_line[span.path, span.line] = Step(span, label)
    return tuple(by_line.values())


def verdict(conversation: Conversation) -> tuple[Verdict, str, Span | None]:
    """For a conversation with no finding: why it has none, and where its history could not be followed."""
    if step := conversation.history.cut_off_at:
        return Verdict.NOT_FOLLOWED, f"the search for its history came to a limit at {quote(step)}", span_of(step)
    if not conversation.can_continue:
        return Verdict.ONE_SHOT, "its history is made anew for each request", None
    if conversation.thinking.replay is Replay.NONE:
        return Verdict.NO_THINKING, "its assistant turns are text only", None
    unknown = [flow.fact for flow in conversation.thinking.unknown if flow.fact]
    if unknown and not conversation.thinking.raw:
        origin = "a call" if isinstance(unknown[0], Call) else "a caller"
        reason = f"its history comes from {origin} outside the project: {quote(unknown[0])}"
        return Verdict.NOT_FOLLOWED, reason, span_of(unknown[0])
    return Verdict.APPEND_ONLY, "nothing that was sent is changed afterwards", None
