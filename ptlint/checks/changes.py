"""Which of a value's changing inputs to report, and in what words."""

from collections.abc import Iterator

from ptlint.checks.placing import line_to_change
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.changes import Change, Survey, anchor
from ptlint.facts.describe import quote
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Fact, Write
from ptlint.knowledge.effects import Changing

_NEAR_FUNCTIONS = 4
_MANY_IMPLEMENTATIONS = 12
_MOST_CERTAIN_FIRST = (
    Changing.DECLARED,
    Changing.CLOCK,
    Changing.RANDOM,
    Changing.LISTING,
    Changing.RETRIEVAL,
    Changing.PROCESS,
    Changing.FOLDER,
    Changing.FILE,
    Changing.STATE,
    Changing.COUNTER,
    Changing.INPUT,
    Changing.ENVIRONMENT,
    Changing.SET_ORDER,
)


def reported_changes(conversation: Conversation, survey: Survey, at_join: bool) -> Iterator[tuple[Fact, Change]]:
    """Each write to the value itself, and for each function that builds it again, its most certain changing input."""
    for first, *others in _by_function(_without_echoes(_that_matter(conversation, survey))):
        if first.is_direct:
            yield first.origin, first
        else:
            is_alone = all(other.origin is first.origin or other.flow.tag.chooses for other in others)
            yield line_to_change(first, at_join and is_alone), first
        if first.between_runs:  # saving the value with the history mends all of these at once
            return


def _that_matter(conversation: Conversation, survey: Survey) -> list[Change]:
    changes = [change for change in survey.changes if not change.between_runs]
    if not changes and conversation.history.loads and not survey.is_saved:
        changes = survey.changes
    if conversation.route.is_diffuse:
        return list(filter(_is_plain, changes))
    return [each for each in changes if _is_plain(each) or not _crosses_wide_dispatch(conversation, each)]


def _is_plain(change: Change) -> bool:
    """Whether the evidence is strong: something that surely changes goes into the value, a few functions away."""
    functions = {flow.fact.place.function for flow in change.flow.onward() if flow.fact}
    is_near = len(functions) <= _NEAR_FUNCTIONS
    return is_near and not change.flow.tag.chooses and change.kind is not Changing.COUNTER


def _crosses_wide_dispatch(conversation: Conversation, change: Change) -> bool:
    """Whether a change is in one of so many implementations of a method that it may never serve this request."""
    calls = [flow.value for flow in change.flow.onward() if isinstance(flow.value, Call)]
    return any(len(conversation.graph.calls.callees(call)) >= _MANY_IMPLEMENTATIONS for call in calls)


def _without_echoes(changes: list[Change]) -> list[Change]:
    """A write to the value itself stands for its other uses, and for the tests that its function makes."""
    writes = {change.origin for change in changes if change.is_direct}
    writers = {write.place.function for write in writes}

    def is_echo(change: Change) -> bool:
        return change.origin in writes or (change.flow.tag.chooses and anchor(change.flow).place.function in writers)

    return [change for change in changes if change.is_direct or not is_echo(change)]


def _by_function(changes: list[Change]) -> list[list[Change]]:
    groups: dict[tuple[Function, bool], list[Change]] = {}
    for change in sorted(changes, key=lambda each: (each.flow.tag.chooses, _MOST_CERTAIN_FIRST.index(each.kind))):
        fact = change.origin if change.is_direct else anchor(change.flow)
        groups.setdefault((fact.place.function, change.is_direct), []).append(change)
    return list(groups.values())


def describe(
    conversation: Conversation, code: str, fact: Fact, change: Change, part: str, subject: str = ""
) -> Problem:
    """`subject` is what to call the value, if not by the name of its part of the request."""
    source, subject = quote(change.origin), subject or f"`{part}`"
    steps = path_to_request(conversation, change.flow, part)
    if change.is_direct:
        return Problem(code, fact, f"{source} changes {subject} after it has been sent", steps, change)
    cause = f"{change.kind.value} ({source})"
    if change.between_runs:
        message = f"A saved history is resumed with {subject} rendered again from {cause}"
        label = "differs from one run to the next"
    else:
        verb = "chosen by" if change.flow.tag.chooses else "built from"
        message = f"{subject[0].upper()}{subject[1:]} is {verb} {cause}, so it differs between requests"
        is_written = isinstance(change.origin, Write)
        label = "changed during the conversation" if is_written else "evaluated again for later requests"
    return Problem(code, fact, message, ((change.origin, label), *steps), change)
