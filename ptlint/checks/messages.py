"""PTL3xx: what was sent in `messages` must stay as it was."""

from collections.abc import Iterator

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.problem import Problem, history_name, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.edits.selections import Loss
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, label_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.changes import anchor
from ptlint.facts.describe import quote
from ptlint.facts.records import Const, Fact, Value, Write
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import MUTABLE_URL, Changing

_CUTS = {
    Loss.MIDDLE: ("PTL301", "{edit} removes turns from the middle of {history}"),
    Loss.WINDOW: ("PTL302", "{edit} drops the oldest turns of {history} and keeps the rest"),
    Loss.SUMMARY: ("PTL303", "{edit} puts a summary before turns of {history} that still hold their thinking"),
    Loss.REPLACED: ("PTL305", "{edit} replaces a message of {history} that was already sent"),
    Loss.ORDER: ("PTL307", "{edit} changes the order of what was already sent in {history}"),
}


def _name(flow: Turn) -> str:
    return history_name(
        each
        for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY)
        if each.fact is not flow.fact or not each.sources
    )


def _is_without_thinking(conversation: Conversation, edit: Fact, flow: Turn) -> bool:
    """Whether thinking is removed along with the edit, in its function or on the way back to the stored history."""
    onward = [each.fact for each in flow.onward() if each.fact and each.tag.phase is Phase.KEPT]
    callers = [flow.frame.outermost] if flow.frame and flow.tag.phase is Phase.KEPT else []
    return conversation.thinking.is_removed_with([edit, *onward, *callers])


def cut_history(conversation: Conversation) -> Iterator[Problem]:
    for cut in conversation.cuts.all:
        if cut.loss is Loss.SUMMARY and conversation.controls.always_drops_blocks:
            continue
        code, message = _CUTS[cut.loss]
        picked = [(cut.tail, "the kept turns are picked here")] if cut.tail else []
        steps = (*picked, *path_to_request(conversation, cut.flow, "messages"))
        is_safe = _is_without_thinking(conversation, cut.fact, cut.flow)
        yield Problem(
            code, cut.fact, message.format(edit=quote(cut.fact), history=_name(cut.flow)), steps, cut, is_safe
        )


def rerendered_opening(conversation: Conversation) -> Iterator[Problem]:
    for assembly in conversation.assemblies.all:
        if any(cut.flow is assembly.flow for cut in conversation.cuts.all) or assembly in conversation.compaction.seams:
            continue
        for piece in assembly.before:
            roles = {conversation.history.role_of(*message) for message in conversation.assemblies.messages_in(piece)}
            if assembly.flow.tag.phase is Phase.KEPT and roles != {"system"}:
                continue
            sources = [piece.source, *([piece.item] if piece.item else [])]
            yield from _changing_opening(conversation, piece.fact, sources, assembly.flow, roles == {"system"})


def _changing_opening(
    conversation: Conversation, fact: Fact, sources: list[Source], flow: Turn, is_system: bool
) -> Iterator[Problem]:
    survey = conversation.volatility.survey([source._replace(via=None) for source in sources])
    for line, change in reported_changes(conversation, survey, at_join=True):
        if (
            (change.flow.tag.chooses or change.is_direct)
            and not is_system
            and anchor(change.flow).place.function is not fact.place.function
        ):
            continue
        code = "PTL104" if change.between_runs else "PTL101" if is_system else "PTL304"
        subject = "the system message" if is_system else "the first message"
        problem = describe(conversation, code, line if is_system else fact, change._replace(), "messages", subject)
        yield problem._replace(steps=(*problem.steps[:-1], *path_to_request(conversation, flow, "messages")))
        return


def rewritten_messages(conversation: Conversation) -> Iterator[Problem]:
    for rewrite in conversation.rewrites.all:
        edit, steps = quote(rewrite.fact), path_to_request(conversation, rewrite.flow, "messages")
        if rewrite.which is Which.FIRST:
            yield from _rewritten_opening(conversation, rewrite)
        elif rewrite.which is Which.NEWEST:
            yield Problem("PTL306", rewrite.fact, f"{edit} is in one request and missing from the next", steps, rewrite)
        elif rewrite.which is Which.EARLIER or rewrite.is_stored:
            is_safe = _is_without_thinking(conversation, rewrite.fact, rewrite.flow)
            message = f"{edit} changes a message of {_name(rewrite.flow)} that was already sent"
            yield Problem("PTL305", rewrite.fact, message, steps, rewrite, is_safe)
        elif rewrite.value:
            changes = conversation.volatility.survey([rewrite.value]).changes
            for change in changes:
                if (
                    change.kind in (Changing.FILE, Changing.CLOCK, Changing.RANDOM)
                    and not change.between_runs
                    and not change.flow.tag.chooses
                ):
                    problem = describe(conversation, "PTL305", rewrite.fact, change, "messages", "each earlier message")
                    yield problem._replace(steps=(*problem.steps[:1], *steps))
                    break


def _rewritten_opening(conversation: Conversation, rewrite: Rewrite) -> Iterator[Problem]:
    write, value = rewrite.fact, rewrite.value
    guards = [(guard, None) for guard in write.place.guards()]
    is_system = conversation.positions.names(guards, "system") or conversation.opens_with_system_message
    rebuilt = list(_changing_opening(conversation, write, [value], rewrite.flow, is_system)) if value else []
    if rebuilt:
        yield rebuilt[0]._replace(fact=write)
    elif (
        rewrite.is_stored
        and isinstance(write, Write)
        and conversation.cadence.is_late(write)
        and conversation.volatility.state.is_new(write)
    ):
        subject = "the system message" if is_system else "the first message"
        message = f"{quote(write)} changes {subject} after it has been sent"
        yield Problem(
            "PTL102" if is_system else "PTL304",
            write,
            message,
            path_to_request(conversation, rewrite.flow, "messages"),
            rewrite,
        )


def mutable_urls(conversation: Conversation) -> Iterator[Problem]:
    graph = conversation.graph
    for flow, block in conversation.history.built(Role.BLOCK):
        if "source" not in entries_of(graph, block) or label_of(graph, block, "type", flow.frame) not in (
            "image",
            "document",
        ):
            continue
        for url in graph.origins(block, ("source", "url"), flow.frame):
            assert isinstance(url.value, Value)
            is_latest = any(
                map(MUTABLE_URL.search, (each for each in graph.strings(url.value, url.frame) if "/" in each))
            )
            sent_at = flow.frame.outermost if flow.frame else block
            is_resent = (
                isinstance(url.value, Const) and flow.tag.phase is Phase.NEW and conversation.cadence.is_late(sent_at)
            )
            if is_latest or is_resent:
                message = f"The content behind {quote(url.value)} changes, and every request fetches it again"
                yield Problem(
                    "PTL308", block, message, ((url.value, "the URL"), *path_to_request(conversation, flow, "messages"))
                )
                break
