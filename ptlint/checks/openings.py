"""PTL304, and PTL1xx where the prompt travels as message zero: the head of `messages` must stay as first sent."""

from collections.abc import Iterator

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.alterations import READ_KEYS
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.positions import conditions_at
from ptlint.facts.describe import quote
from ptlint.facts.records import Call, Fact, Write
from ptlint.flow.graph import Graph
from ptlint.flow.sources import Source


def rerendered_opening(conversation: Conversation) -> Iterator[Problem]:
    cut = {each.flow for each in conversation.cuts.all}
    for assembly in conversation.assemblies.all:
        if assembly.flow in cut or assembly in conversation.compaction.seams:
            continue
        for piece in assembly.before:
            roles = {conversation.history.role_of(*message) for message in conversation.assemblies.messages_in(piece)}
            is_system = roles == {"system"}
            if assembly.flow.tag.phase is Phase.KEPT and not is_system:
                continue
            sources = [piece.source, piece.item] if piece.item else [piece.source]
            if problem := _changing_opening(conversation, piece.fact, sources, assembly.flow, is_system):
                yield problem


def rewritten_opening(conversation: Conversation) -> Iterator[Problem]:
    for rewrite in conversation.rewrites.all:
        if rewrite.which is not Which.FIRST:
            continue
        write = rewrite.fact
        sources = list(_with_fields(conversation.graph, rewrite.value)) if rewrite.value else []
        is_system = (
            conversation.positions.names(conditions_at(write), "system") or conversation.opens_with_system_message
        )
        if problem := _changing_opening(conversation, write, sources, rewrite.flow, is_system):
            yield problem._replace(fact=write)
        elif _stores_something_new(conversation, rewrite):
            message = f"{quote(write)} changes {_subject(is_system)} after it has been sent"
            steps = path_to_request(conversation, rewrite.flow, "messages")
            yield Problem("PTL102" if is_system else "PTL304", write, message, steps, rewrite)


def _stores_something_new(conversation: Conversation, rewrite: Rewrite) -> bool:
    write = rewrite.fact
    if not rewrite.is_stored or not isinstance(write, Write):
        return False
    return conversation.cadence.is_late(write) and conversation.volatility.state.is_new(write)


def _changing_opening(
    conversation: Conversation, fact: Fact, sources: list[Source], flow: Turn, is_system: bool
) -> Problem | None:
    survey = conversation.volatility.survey([source._replace(via=None) for source in sources])
    for line, change in reported_changes(conversation, survey, at_join=True):
        is_elsewhere = anchor(change.flow).place.function is not fact.place.function
        is_weak_link = is_elsewhere and (change.flow.tag.chooses or change.is_direct)
        if is_weak_link and (not is_system or conversation.route.is_diffuse):
            continue
        code, at = ("PTL101", line) if is_system else ("PTL304", fact)
        problem = describe(
            conversation, "PTL104" if change.between_runs else code, at, change, "messages", _subject(is_system)
        )
        return problem._replace(steps=(*problem.steps[:-1], *path_to_request(conversation, flow, "messages")))
    return None


def _with_fields(graph: Graph, message: Source) -> Iterator[Source]:
    """A message, and what it is given if it is an object of one of the project's classes."""
    yield message
    if isinstance(message.value, Call) and graph.calls.constructed(message.value):
        fields = entries_of(graph, message.value)
        yield from (Source(fields[key], (), message.frame) for key in fields if key in READ_KEYS)


def _subject(is_system: bool) -> str:
    return "the system message" if is_system else "the first message"
