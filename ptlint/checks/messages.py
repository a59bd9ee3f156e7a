"""PTL3xx: what was sent in `messages` must stay as it was."""

from collections.abc import Iterator

from ptlint.checks.changes import describe
from ptlint.checks.problem import Problem, history_name, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.edits.selections import Loss
from ptlint.conversations.edits.urls import changing_urls
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import depth_of
from ptlint.facts.describe import quote
from ptlint.facts.records import Fact, Value
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import Changing

_CUTS = {
    Loss.MIDDLE: ("PTL301", "{edit} removes turns from the middle of {history}"),
    Loss.WINDOW: ("PTL302", "{edit} drops the oldest turns of {history} and keeps the rest"),
    Loss.SUMMARY: ("PTL303", "{edit} puts a summary before turns of {history} that still hold their thinking"),
    Loss.REPLACED: ("PTL305", "{edit} replaces a message of {history} that was already sent"),
    Loss.TAKEN_BACK: ("PTL306", "{edit} takes out of {history} what was added for one request"),
    Loss.ORDER: ("PTL307", "{edit} changes the order of what was already sent in {history}"),
}
_NEAR_CALLS = 2
_DIFFERS_WHEN_CONVERTED_AGAIN = (Changing.FILE, Changing.CLOCK, Changing.RETRIEVAL)


def cut_history(conversation: Conversation) -> Iterator[Problem]:
    for cut in conversation.cuts.all:
        if cut.loss is Loss.SUMMARY and conversation.controls.always_drops_blocks:
            continue
        code, template = _CUTS[cut.loss]
        message = template.format(edit=quote(cut.fact), history=_name(conversation, cut.flow))
        steps = path_to_request(conversation, cut.flow, "messages")
        if cut.tail:
            steps = ((cut.tail, "the kept turns are picked here"), *steps)
        yield Problem(code, cut.fact, message, steps, cut, only_cache=_loses_thinking(conversation, cut.fact, cut.flow))


def rewritten_messages(conversation: Conversation) -> Iterator[Problem]:
    for rewrite in conversation.rewrites.all:
        fact, flow = rewrite.fact, rewrite.flow
        steps = path_to_request(conversation, flow, "messages")
        match rewrite:
            case Rewrite(which=Which.NEWEST):
                message = f"{quote(fact)} is in one request and missing from the next"
                yield Problem("PTL306", fact, message, steps, rewrite)
            case Rewrite(which=Which.EARLIER) | Rewrite(which=Which.EVERY, is_stored=True):
                message = f"{quote(fact)} changes a message of {_name(conversation, flow)} that was already sent"
                yield Problem("PTL305", fact, message, steps, rewrite, _loses_thinking(conversation, fact, flow))
            case Rewrite(which=Which.EVERY, value=Source() as converted):
                if problem := _unsteady_conversion(conversation, fact, converted):
                    yield problem._replace(steps=(*problem.steps[:1], *steps))


def _unsteady_conversion(conversation: Conversation, fact: Fact, converted: Source) -> Problem | None:
    """What is done to every message on every request is an edit only if it can come out differently."""
    if isinstance(converted.value, Value) and converted.value.place.function is not fact.place.function:
        fact = converted.value
    deepest = depth_of(converted.frame) + _NEAR_CALLS
    for change in conversation.volatility.survey([converted], deepest=deepest, only_reads=True).changes:
        if change.kind in _DIFFERS_WHEN_CONVERTED_AGAIN and not change.between_runs and not change.flow.tag.chooses:
            return describe(conversation, "PTL305", fact, change, "messages", "each earlier message")
    return None


def mutable_urls(conversation: Conversation) -> Iterator[Problem]:
    for flow, block, url in changing_urls(conversation.cadence):
        message = f"The content behind {quote(url)} changes, and every request fetches it again"
        yield Problem("PTL308", block, message, ((url, "the URL"), *path_to_request(conversation, flow, "messages")))


def _name(conversation: Conversation, edited: Turn) -> str:
    """The name of the list that an edit starts from, not of its result or of what it adds."""
    lists = edited.upstream(lambda each: each in conversation.history.with_past)
    return history_name(each for each in lists if each.fact is not edited.fact or not each.sources)


def _loses_thinking(conversation: Conversation, edit: Fact, flow: Turn) -> bool:
    """Whether thinking is removed along with the edit, in its function or on the way back to the stored history."""
    facts = [edit, *(each.fact for each in flow.onward() if each.fact and each.tag.phase is Phase.KEPT)]
    if flow.frame and flow.tag.phase is Phase.KEPT:
        facts.append(flow.frame.outermost)
    return conversation.thinking.is_removed_with(facts)
