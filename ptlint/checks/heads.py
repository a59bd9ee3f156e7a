"""What is put in front of the turns, for the checks that ask whether it changes."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.lists import Shape, grows
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.purposes import is_side_task
from ptlint.facts.describe import text_of
from ptlint.facts.records import Action, Fact, Param, Value, Write
from ptlint.flow.calls import Frame, Site
from ptlint.flow.sources import Source


class Opening(NamedTuple):
    """Something that is put in front of the turns."""

    fact: Fact
    sources: list[Source]
    flow: Turn
    is_system: bool
    is_only_for_new: bool = False  # a resumed history does not get it


def openings_of(conversation: Conversation) -> Iterator[Opening]:
    cut = {each.flow for each in conversation.cuts.all} | {each.flow for each in conversation.compaction.seams}
    history = conversation.history
    seen: set[Value] = set()
    for assembly in conversation.assemblies.all:
        appended = [piece for piece in assembly.after if piece.shape is Shape.ITEM]
        seen.update(each for piece in appended for each, _ in conversation.assemblies.messages_in(piece))
        for piece in assembly.before if assembly.flow not in cut else ():
            messages = conversation.assemblies.messages_in(piece)
            is_system = bool(messages) and all("system" in history.roles_of(*message) for message in messages)
            is_stored = assembly.flow.tag.phase is Phase.KEPT or history.is_store(assembly.flow)
            is_turn = not is_system and (is_stored or _is_new_turn(conversation, piece.fact))
            if is_turn or _are_events(conversation, messages) or _grows(conversation, piece.fact):
                continue
            seen.update(each for each, _ in messages)
            sources = [piece.source, piece.item] if piece.item else [piece.source]
            may_be_saved = is_stored and _may_be_saved(conversation, piece.fact)
            is_only_for_new = may_be_saved or (is_stored and not _can_be_resumed(conversation, assembly.flow))
            yield Opening(piece.fact, sources, assembly.flow, is_system, is_only_for_new)
    for flow, message in _unstored_system_messages(conversation):
        if message not in seen:
            seen.add(message)
            yield Opening(message, [Source(message, (), flow.frame)], flow, is_system=True)


def _are_events(conversation: Conversation, made: list[tuple[Value, Frame | None]]) -> bool:
    """Whether objects have neither a role nor a text, so that the walk has only strayed to them."""
    keys = {key for each, _ in made for key in entries_of(conversation.graph, each)}
    has_role = any(conversation.history.roles_of(*each) for each in made)
    return bool(made) and not has_role and keys.isdisjoint(("role", "content", "parts", "text"))


def _is_new_turn(conversation: Conversation, piece: Fact) -> bool:
    """Whether a piece is appended to a caller's list, or after a request, as the turns of a running loop are."""
    if not isinstance(piece, Write) or piece.action is not Action.APPEND:
        return False
    sends = conversation.cadence.calls_that_send(piece.place.function)
    is_callers = any(isinstance(each, Param) for each in (piece.target, *piece.target.operands()))
    return is_callers or any(piece.target.order < call.order < piece.order for call in sends)


def _may_be_saved(conversation: Conversation, opening: Fact) -> bool:
    """Whether a stored system message may be saved and loaded with the turns, and so be rendered only for new ones."""
    resumption = conversation.volatility.resumption
    is_set_on_resume = any(each.place.function is opening.place.function for each in resumption.places)
    tests = [text_of(guard.test) for guard in opening.place.guards()]
    is_only_if_missing = any("system" in test and "role" in test for test in tests)
    return is_only_if_missing or not (is_set_on_resume or resumption.follows_new_opening)


def _can_be_resumed(conversation: Conversation, turns: Turn) -> bool:
    """False for a list that gets all its turns in the run that makes it."""
    places = conversation.volatility.resumption.places
    lists = turns.upstream(lambda each: each.tag.role is Role.HISTORY and each.tag.phase is not Phase.NEW)
    return turns.tag.phase is Phase.KEPT or any(not each.fact or each.fact in places for each in lists)


def _unstored_system_messages(conversation: Conversation) -> Iterator[tuple[Turn, Value]]:
    """Those that are made for each request or each run, by whatever steps they get in front of the turns."""
    history = conversation.history
    for flow, message in history.built(Role.MESSAGE) if not conversation.route.is_diffuse else ():
        if history.role_of(message, flow.frame) != "system" or is_side_task(message.place.function):
            continue
        is_made_late = flow.tag.phase is Phase.WIRE and conversation.cadence.is_late(anchor(flow))
        is_stored = history.is_kept(flow) or any(_adds_to_store(conversation, each) for each in flow.onward())
        is_reopened = flow.tag.phase is not Phase.WIRE and _is_put_before_old_turns(conversation, flow)
        if (is_made_late and not is_stored and _joins_turns(conversation, flow)) or is_reopened:
            yield flow, message


def _joins_turns(conversation: Conversation, message: Turn) -> bool:
    """False for the prompt of a one-shot request, which meets the history only in a sender that they share."""
    for flow in message.onward():
        if conversation.history.has_past(Source(flow.value, (), flow.frame)):
            return True
        is_list = flow.tag.role is Role.HISTORY or bool(flow.path)
        if is_list and isinstance(flow.via, Site) and flow.via.call in conversation.route.sends:
            return flow in conversation.history.with_past
    return True


def _is_put_before_old_turns(conversation: Conversation, message: Turn) -> bool:
    if conversation.cadence.is_late(opening := anchor(message)):
        return message.tag.phase is Phase.KEPT and conversation.cadence.resets.is_followed_by_old_turns(opening)
    return conversation.volatility.resumption.follows_new_opening


def _adds_to_store(conversation: Conversation, flow: Turn) -> bool:
    write = flow.via
    return isinstance(write, Write) and (write in conversation.cadence.additions.writes or _grows(conversation, write))


def _grows(conversation: Conversation, piece: Fact) -> bool:
    """Whether a piece is appended to a list that is in use already, and so does not open it."""
    return isinstance(piece, Write) and piece.action is Action.APPEND and grows(conversation.graph, piece)
