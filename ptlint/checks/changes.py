"""Which of a value's changing inputs to report, on which line, and in what words."""

from collections.abc import Iterator

from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.volatility import Change, Survey, anchor
from ptlint.facts.describe import quote
from ptlint.facts.records import Each, Fact, Operation, Text, Write
from ptlint.knowledge.effects import Changing

_NEAR_CALLS = 2
_CERTAINTY = [
    *(Changing.DECLARED, Changing.CLOCK, Changing.RANDOM, Changing.LISTING, Changing.RETRIEVAL, Changing.PROCESS),
    *(Changing.FOLDER, Changing.FILE, Changing.STATE, Changing.COUNTER, Changing.INPUT, Changing.ENVIRONMENT),
    Changing.SET_ORDER,
]


def reported_changes(conversation: Conversation, survey: Survey, at_join: bool) -> Iterator[tuple[Fact, Change]]:
    """Each write to the value itself, and for each function that builds it again, its most certain changing input."""
    is_resumed = bool(conversation.history.loads) and not survey.is_saved
    changes = [change for change in survey.changes if not change.between_runs] or (survey.changes if is_resumed else [])
    groups: dict[object, list[Change]] = {}
    for change in sorted(changes, key=lambda change: (change.flow.tag.chooses, _CERTAINTY.index(change.kind))):
        place = change.origin if change.is_direct else anchor(change.flow)
        groups.setdefault((place.place.function, change.is_direct), []).append(change)
    for (_, is_direct), (first, *others) in groups.items():  # type: ignore[misc]
        is_alone = all(other.origin is first.origin or other.flow.tag.chooses for other in others)
        yield first.origin if is_direct else _line_to_change(first, at_join and is_alone), first
        if first.between_runs:
            return


def _line_to_change(change: Change, at_join: bool) -> Fact:
    """Where a lone, nearby input joins the text. Otherwise the call that builds the value for each request."""
    flows = list(change.flow.onward())
    if change.kind is Changing.SET_ORDER:
        return next((flow.value for flow in flows if isinstance(flow.value, Each)), change.origin)
    depth = change.flow.frame.depth if change.flow.frame else 0
    if change.flow.tag.chooses:
        chosen = next(flow for flow in flows if not flow.tag.chooses)
        decided = flows[flows.index(chosen) - 1]
        return anchor(decided) if depth > _NEAR_CALLS or not decided.fact else decided.fact
    if at_join and depth <= _NEAR_CALLS:
        for flow in flows:
            if isinstance(flow.value, Text) or (isinstance(flow.value, Operation) and flow.value.operator == "+"):
                return flow.value
    return anchor(change.flow)


def describe(conversation: Conversation, code: str, fact: Fact, change: Change, part: str, subject: str = "") -> Problem:
    source, subject = quote(change.origin), subject or f"`{part}`"
    if change.is_direct:
        message, label = f"{source} changes {subject} after it has been sent", ""
    elif change.between_runs:
        message = f"A saved history is resumed with {subject} rendered again from {change.kind.value} ({source})"
        label = "differs from one run to the next"
    else:
        verb = "chosen by" if change.flow.tag.chooses else "built from"
        message = f"{subject[0].upper()}{subject[1:]} is {verb} {change.kind.value} ({source}), so it differs between requests"
        label = "changed during the conversation" if isinstance(change.origin, Write) else "evaluated again for later requests"
    first = [(change.origin, label)] if label else []
    return Problem(code, fact, message, (*first, *path_to_request(conversation, change.flow, part)), change)
