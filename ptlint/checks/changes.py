"""Which of a value's changing inputs to report, on which line, and in what words."""

from collections.abc import Iterator
from itertools import takewhile

from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.changes import Change, Reading, Survey, anchor
from ptlint.facts.describe import quote
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Call,
    Choice,
    Copy,
    Each,
    Fact,
    Field,
    Items,
    Mapping,
    Operation,
    Param,
    Position,
    Text,
    Write,
)
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS
from ptlint.flow.slots import Slot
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
    if conversation.route.is_diffuse:
        changes = [each for each in changes if not each.flow.tag.chooses and each.kind is not Changing.COUNTER]
    decided = {change.origin.place.function for change in changes if change.is_direct}
    written = {change.origin for change in changes if change.is_direct}
    changes = [
        each
        for each in changes
        if each.is_direct
        or not (each.origin in written or (each.flow.tag.chooses and anchor(each.flow).place.function in decided))
    ]
    groups: dict[tuple[Function, bool], list[Change]] = {}
    for change in sorted(changes, key=lambda change: (change.flow.tag.chooses, _CERTAINTY.index(change.kind))):
        place = change.origin if change.is_direct else anchor(change.flow)
        groups.setdefault((place.place.function, change.is_direct), []).append(change)
    for (_, is_direct), (first, *others) in groups.items():
        is_alone = all(other.origin is first.origin or other.flow.tag.chooses for other in others)
        yield first.origin if is_direct else _line_to_change(first, at_join and is_alone), first
        if first.between_runs:
            return


def _line_to_change(change: Change, at_join: bool) -> Fact:
    """Where a lone, nearby input joins the text. Otherwise the call that builds the value for each request."""
    flows = [flow for flow in change.flow.onward() if flow.fact]
    if change.kind is Changing.SET_ORDER:
        return next(
            (flow.fact for flow in flows if isinstance(flow.fact, Each | Copy) and flow is not flows[0]), change.origin
        )
    if change.between_runs:
        stored = [index for index, flow in enumerate(flows) if flow.parent and isinstance(flow.parent.value, Slot)]
        crossed = [
            flow
            for flow in flows[: stored[-1] + 1 if stored else 0]
            if not flow.frame and not isinstance(flow.value, Param)
        ]
        if crossed and (len({flow.fact.place.function for flow in crossed if flow.fact}) > 1 or _depth(flows[0]) > 1):
            return crossed[-1].fact or change.origin
    inside = list(takewhile(lambda flow: flow.frame, flows))
    inside += flows[len(inside) : len(inside) + 1]
    built = next((flow for flow in inside[::-1] if _is_part(flow) and isinstance(flow.value, Call | Field)), inside[0])
    if at_join and _depth(inside[0]) - _depth(built) <= _NEAR_CALLS and (join := _join(flows, built)):
        return join
    is_state = isinstance(built.value, Items | Mapping | Choice | Each | Position | Param) and not built.frame
    if change.flow.tag.chooses and is_state:  # made far from where it is tested
        built = [flow for flow in flows if flow.tag.chooses and not flow.frame][-1]
    elif isinstance(built.value, Param | Each | Position):  # declared far from where it is used
        built = next((flow for flow in flows[1:] if not flow.frame), built)
    return built.fact or change.origin


def _join(flows: list[Flow[Reading]], built: Flow[Reading]) -> Fact | None:
    """The first text that the input goes into. For an input that chooses, only in the function that it is read in."""
    for flow in flows:
        is_text = isinstance(flow.value, Text) or (isinstance(flow.value, Operation) and flow.value.operator == "+")
        is_near = not flows[0].tag.chooses or (
            flow.fact and built.fact and flow.fact.place.function is built.fact.place.function
        )
        if is_text and is_near and not flow.tag.chooses:
            return flow.fact
    return None


def _is_part(flow: Flow[Reading]) -> bool:
    """False for a whole request body, of which the walk wants one key."""
    return not BODY_PARTS.intersection(flow.path[:1])


def _depth(flow: Flow[Reading]) -> int:
    return flow.frame.depth if flow.frame else 0


def describe(
    conversation: Conversation, code: str, fact: Fact, change: Change, part: str, subject: str = ""
) -> Problem:
    source, subject = quote(change.origin), subject or f"`{part}`"
    if change.is_direct:
        message, label = f"{source} changes {subject} after it has been sent", ""
    elif change.between_runs:
        message = f"A saved history is resumed with {subject} rendered again from {change.kind.value} ({source})"
        label = "differs from one run to the next"
    else:
        verb = "chosen by" if change.flow.tag.chooses else "built from"
        subject = subject[0].upper() + subject[1:]
        message = f"{subject} is {verb} {change.kind.value} ({source}), so it differs between requests"
        label = (
            "changed during the conversation"
            if isinstance(change.origin, Write)
            else "evaluated again for later requests"
        )
    first = [(change.origin, label)] if label else []
    return Problem(code, fact, message, (*first, *path_to_request(conversation, change.flow, part)), change)
