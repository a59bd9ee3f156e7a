"""PTL304, and PTL1xx where the prompt travels as message zero: the head of `messages` must stay as first sent."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.lists import Shape, grows
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.changes import Change, anchor
from ptlint.conversations.timing.positions import conditions_at
from ptlint.conversations.timing.purposes import is_side_task
from ptlint.conversations.timing.tool_rounds import tool_rounds
from ptlint.facts.describe import quote
from ptlint.facts.records import Action, Fact, Field, Guard, Mapping, Operation, Param, Value, Write
from ptlint.flow.calls import Site
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import Changing

_MOST_CONTEXTS = 2  # ways to one opening that are looked into


class Opening(NamedTuple):
    """Something that is put in front of the turns."""

    fact: Fact
    sources: list[Source]
    flow: Turn
    is_system: bool
    may_be_saved: bool = False  # along with the turns, and so be rendered only for a new history


def rerendered_opening(conversation: Conversation) -> Iterator[Problem]:
    """Of what one function puts in front of the turns, the first part that changes."""
    found: dict[object, Problem] = {}
    visits: Counter[Fact] = Counter()
    for opening in _openings(conversation):
        visits[opening.fact] += 1
        problem = _change_in(conversation, opening) if visits[opening.fact] <= _MOST_CONTEXTS else None
        if problem and not (problem.code == "PTL104" and opening.may_be_saved):
            found.setdefault((problem.fact.place.function, problem.code, problem.only_cache), problem)
    yield from found.values()


def _openings(conversation: Conversation) -> Iterator[Opening]:
    cut = {each.flow for each in conversation.cuts.all}
    history = conversation.history
    seen: set[Value] = set()
    for assembly in conversation.assemblies.all:
        is_passed_over = assembly.flow in cut or assembly in conversation.compaction.seams
        appended = [piece for piece in assembly.after if piece.shape is Shape.ITEM]
        seen.update(each for piece in appended for each, _ in conversation.assemblies.messages_in(piece))
        for piece in assembly.before if not is_passed_over else ():
            messages = conversation.assemblies.messages_in(piece)
            is_system = {history.role_of(*message) for message in messages} == {"system"}
            is_stored = assembly.flow.tag.phase is Phase.KEPT or history.is_store(assembly.flow)
            is_turn = not is_system and (is_stored or _is_new_turn(conversation, piece.fact))
            if is_turn or _grows(conversation, piece.fact):
                continue
            seen.update(each for each, _ in messages)
            sources = [piece.source, piece.item] if piece.item else [piece.source]
            may_be_saved = is_stored and _may_be_saved(conversation, piece.fact)
            yield Opening(piece.fact, sources, assembly.flow, is_system, may_be_saved)
    for flow, message in _unstored_system_messages(conversation):
        if message not in seen:
            seen.add(message)
            yield Opening(message, [Source(message, (), flow.frame)], flow, is_system=True)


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
    return not (is_set_on_resume or resumption.follows_new_opening)


def _unstored_system_messages(conversation: Conversation) -> Iterator[tuple[Turn, Value]]:
    """Those that are made for each request or each run, by whatever steps they get in front of the turns."""
    history = conversation.history
    for flow, message in history.built(Role.MESSAGE) if not conversation.route.is_diffuse else ():
        if history.role_of(message, flow.frame) != "system" or is_side_task(message.place.function):
            continue
        is_made_late = flow.tag.phase is Phase.WIRE and conversation.cadence.is_late(anchor(flow))
        is_stored = history.is_kept(flow) or any(_adds_to_store(conversation, each) for each in flow.onward())
        is_reopened = flow.tag.phase is Phase.KEPT and _is_put_before_old_turns(conversation, anchor(flow))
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
        if not roles and any(map(_matches_by_identity, write.place.guards())):
            continue
        is_system = roles == ["system"] or (not roles and conversation.opens_with_system_message)
        if problem := _change_in(conversation, Opening(write, sources, rewrite.flow, is_system)):
            yield problem._replace(fact=write)
        elif _stores_something_new(conversation, rewrite):
            message = f"{quote(write)} changes {_subject(is_system)} after it has been sent"
            steps = path_to_request(conversation, rewrite.flow, "messages")
            only_cache = tool_rounds(conversation.cadence, conversation.thinking).are_outside(write)
            yield Problem("PTL102" if is_system else "PTL304", write, message, steps, rewrite, only_cache)


def _matches_by_identity(guard: Guard) -> bool:
    """As in `if old.id == new.id`, where the first match may be any record."""
    match guard.test:
        case Operation(operator="==", parts=[Field(key=one), Field(key=other)]):
            return one == other
    return False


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


def _change_in(conversation: Conversation, opening: Opening) -> Problem | None:
    fact, sources, _, is_system, _ = opening
    made = sources[0].frame.outermost if sources and sources[0].frame else fact
    starts = [source._replace(via=None) for source in sources]
    survey = conversation.volatility.survey(starts, once=not conversation.cadence.is_late(made))
    survey = survey._replace(changes=[each for each in survey.changes if not _is_beside_content(each)])
    for line, change in reported_changes(conversation, survey, at_join=True):
        if _is_weak(conversation, opening, change):
            continue
        code, at = ("PTL101", line) if is_system else ("PTL304", fact)
        return _described(conversation, opening, "PTL104" if change.between_runs else code, at, change)
    return _switched(conversation, opening)


def _switched(conversation: Conversation, opening: Opening) -> Problem | None:
    """An opening that is added to the request only while some attribute is set."""
    write = opening.fact
    if not isinstance(write, Write) or conversation.history.is_kept(opening.flow):
        return None
    shared = set(write.target.place.guards())
    tests = [Source(guard.test) for guard in write.place.guards() if guard not in shared and not guard.early]
    survey = conversation.volatility.survey(tests, as_test=True, deepest=0)
    for change in survey.changes if conversation.cadence.is_late(write) else ():
        way = {flow.fact.place.function for flow in change.flow.onward() if flow.fact}
        if change.kind is Changing.STATE and isinstance(change.flow.value, Slot) and way == {write.place.function}:
            code = "PTL102" if opening.is_system else "PTL304"
            return _described(conversation, opening, code, write, change)
    return None


def _described(conversation: Conversation, opening: Opening, code: str, at: Fact, change: Change) -> Problem:
    problem = describe(conversation, code, at, change, "messages", _subject(opening.is_system))
    return problem._replace(steps=(*problem.steps[:-1], *path_to_request(conversation, opening.flow, "messages")))


def _is_beside_content(change: Change) -> bool:
    """Whether a change goes into a message's id, time or other bookkeeping, which is not sent."""
    for flow in change.flow.onward():
        match flow.parent:
            case Flow(value=Mapping(entries={"content": content} as entries), path=()) if flow.value is not content:
                if flow.value in entries.values():
                    return True
    return False


def _is_weak(conversation: Conversation, opening: Opening, change: Change) -> bool:
    """Whether the link between a change and an opening is of a kind that is seldom real."""
    is_local_state = isinstance(change.origin, Write) and not isinstance(change.flow.value, Slot)
    is_remote = change.origin.place.function is not opening.fact.place.function
    if is_remote and change.is_direct and (is_local_state or change.flow.path):
        return True  # a write to some message, or to an object that holds much else
    if is_remote and change.kind is Changing.RANDOM and not opening.is_system:
        return True  # the name of a file or a record
    if anchor(change.flow).place.function is opening.fact.place.function:
        return False
    if is_local_state and not opening.is_system:
        return True  # a list that another function fills as it goes, and then hands over as a new turn
    is_indirect = change.flow.tag.chooses or change.is_direct or change.between_runs
    return is_indirect and (not opening.is_system or conversation.route.is_diffuse)


def _subject(is_system: bool) -> str:
    return "the system message" if is_system else "the first message"
