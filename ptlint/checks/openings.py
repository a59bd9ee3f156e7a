"""PTL304, and PTL1xx where the prompt travels as message zero: the head of `messages` must stay as first sent."""

from collections.abc import Iterator

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.lists import Shape, grows
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.positions import conditions_at
from ptlint.conversations.timing.purposes import is_side_task
from ptlint.conversations.timing.tool_rounds import tool_rounds
from ptlint.facts.describe import quote
from ptlint.facts.records import Action, Fact, Field, Value, Write
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source


def rerendered_opening(conversation: Conversation) -> Iterator[Problem]:
    """Of what one function puts in front of the turns, the first part that changes."""
    found: dict[object, Problem] = {}
    for problem in _changing_openings(conversation):
        found.setdefault((problem.fact.place.function, problem.code, problem.only_cache), problem)
    yield from found.values()


def _changing_openings(conversation: Conversation) -> Iterator[Problem]:
    cut = {each.flow for each in conversation.cuts.all}
    history = conversation.history
    seen: set[Value] = set()
    for assembly in conversation.assemblies.all:
        is_passed_over = assembly.flow in cut or assembly in conversation.compaction.seams
        appended = [piece for piece in assembly.after if piece.shape is Shape.ITEM]
        seen.update(each for piece in appended for each, _ in conversation.assemblies.messages_in(piece))
        for piece in assembly.before:
            messages = conversation.assemblies.messages_in(piece)
            is_system = {history.role_of(*message) for message in messages} == {"system"}
            is_stored = assembly.flow.tag.phase is Phase.KEPT or history.is_store(assembly.flow)
            if is_passed_over or _grows(conversation, piece.fact) or (is_stored and not is_system):
                continue
            seen.update(each for each, _ in messages)
            sources = [piece.source, piece.item] if piece.item else [piece.source]
            problem = _changing_opening(conversation, piece.fact, sources, assembly.flow, is_system)
            if problem and not (is_stored and problem.code == "PTL104" and _may_be_saved(conversation, piece.fact)):
                yield problem
    for flow, message in _unstored_system_messages(conversation):
        if message not in seen:
            seen.add(message)
            sources = [Source(message, (), flow.frame)]
            if problem := _changing_opening(conversation, message, sources, flow, is_system=True):
                yield problem


def _may_be_saved(conversation: Conversation, opening: Fact) -> bool:
    """Whether a stored system message may be saved and loaded with the turns, and so be rendered only for new ones."""
    resumption = conversation.volatility.resumption
    is_set_on_resume = any(each.place.function is opening.place.function for each in resumption.places)
    return not (is_set_on_resume or resumption.follows_new_opening)


def _unstored_system_messages(conversation: Conversation) -> Iterator[tuple[Turn, Value]]:
    """Those that are made for each request or each run, by whatever steps they get in front of the turns."""
    history = conversation.history
    for flow, message in history.built(Role.MESSAGE) if not conversation.route.is_diffuse else ():
        is_made_late = flow.tag.phase is Phase.WIRE and conversation.cadence.is_late(anchor(flow))
        is_stored = history.is_kept(flow) or any(_adds_to_store(conversation, each) for each in flow.onward())
        is_reopened = flow.tag.phase is Phase.KEPT and _is_put_before_old_turns(conversation, anchor(flow))
        is_prompt = ((is_made_late and not is_stored) or is_reopened) and not is_side_task(message.place.function)
        if is_prompt and history.role_of(message, flow.frame) == "system":
            yield flow, message


def _is_put_before_old_turns(conversation: Conversation, opening: Fact) -> bool:
    if conversation.cadence.is_late(opening):
        return conversation.cadence.resets.is_followed_by_old_turns(opening)
    return conversation.volatility.resumption.follows_new_opening


def _adds_to_store(conversation: Conversation, flow: Turn) -> bool:
    write = flow.via
    return isinstance(write, Write) and (write in conversation.cadence.additions.writes or _grows(conversation, write))


def rewritten_opening(conversation: Conversation) -> Iterator[Problem]:
    for rewrite in _rewrites_of_first(conversation):
        write = rewrite.fact
        if rewrite.is_stored and not _may_replace_sent(conversation, write):
            continue
        sources = [rewrite.value] if rewrite.value else []
        roles = [
            role for role in ("system", "user", "tool") if conversation.positions.names(conditions_at(write), role)
        ]
        is_system = roles == ["system"] or (not roles and conversation.opens_with_system_message)
        if problem := _changing_opening(conversation, write, sources, rewrite.flow, is_system):
            yield problem._replace(fact=write)
        elif _stores_something_new(conversation, rewrite):
            message = f"{quote(write)} changes {_subject(is_system)} after it has been sent"
            steps = path_to_request(conversation, rewrite.flow, "messages")
            only_cache = tool_rounds(conversation.cadence, conversation.thinking).are_outside(write)
            yield Problem("PTL102" if is_system else "PTL304", write, message, steps, rewrite, only_cache)


def _grows(conversation: Conversation, piece: Fact) -> bool:
    """Whether a piece is appended to a list that is in use already, and so does not open it."""
    return isinstance(piece, Write) and piece.action is Action.APPEND and grows(conversation.graph, piece)


def _rewrites_of_first(conversation: Conversation) -> Iterator[Rewrite]:
    """Also where an attribute is copied there, which alters nothing unless that attribute changes."""
    found = [rewrite for rewrite in conversation.rewrites.all if rewrite.which is Which.FIRST]
    yield from found
    for write, reach in conversation.rewrites.reaches.by_write.items():
        is_copied = isinstance(write.value, Field) and write.value.attribute and write.constant_key == "content"
        if write.value and is_copied and reach.which is Which.FIRST and all(each.fact is not write for each in found):
            yield Rewrite(Which.FIRST, write, reach.flow, Source(write.value, (), reach.frame), reach.is_stored)


def _may_replace_sent(conversation: Conversation, write: Fact) -> bool:
    return conversation.cadence.is_late(write) or bool(conversation.volatility.resumption.places)


def _stores_something_new(conversation: Conversation, rewrite: Rewrite) -> bool:
    write = rewrite.fact
    if not rewrite.is_stored or not isinstance(write, Write):
        return False
    return conversation.cadence.is_late(write) and conversation.volatility.state.is_new(write)


def _changing_opening(
    conversation: Conversation, fact: Fact, sources: list[Source], flow: Turn, is_system: bool
) -> Problem | None:
    made = sources[0].frame.outermost if sources and sources[0].frame else fact
    starts = [source._replace(via=None) for source in sources]
    survey = conversation.volatility.survey(starts, once=not conversation.cadence.is_late(made))
    for line, change in reported_changes(conversation, survey, at_join=True):
        is_elsewhere = anchor(change.flow).place.function is not fact.place.function
        is_weak_link = is_elsewhere and (change.flow.tag.chooses or change.is_direct or change.between_runs)
        is_local_state = isinstance(change.origin, Write) and not isinstance(change.flow.value, Slot)
        if is_local_state and is_elsewhere and not is_system:
            continue  # a list that another function fills as it goes, and then hands over as a new turn
        if is_weak_link and (not is_system or conversation.route.is_diffuse):
            continue
        code, at = ("PTL101", line) if is_system else ("PTL304", fact)
        problem = describe(
            conversation, "PTL104" if change.between_runs else code, at, change, "messages", _subject(is_system)
        )
        return problem._replace(steps=(*problem.steps[:-1], *path_to_request(conversation, flow, "messages")))
    return None


def _subject(is_system: bool) -> str:
    return "the system message" if is_system else "the first message"
