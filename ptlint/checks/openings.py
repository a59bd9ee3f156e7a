"""PTL304, and PTL1xx where the prompt travels as message zero: the head of `messages` must stay as first sent."""

from collections import Counter
from collections.abc import Iterator

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.heads import Opening, openings_of
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.timing.changes import Change, anchor
from ptlint.conversations.timing.expressions import same_bound
from ptlint.conversations.timing.hoisting import asks_for_system
from ptlint.conversations.timing.positions import conditions_at
from ptlint.conversations.timing.resumption import without_settings
from ptlint.conversations.timing.tool_rounds import tool_rounds
from ptlint.facts.describe import quote, text_of
from ptlint.facts.records import Action, Const, Fact, Field, Global, Guard, Mapping, Operation, Text, Value, Write
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import Changing

_MOST_CONTEXTS = 2  # ways to one opening that are looked into


def rerendered_opening(conversation: Conversation) -> Iterator[Problem]:
    """Of what one function puts in front of the turns, the first part that changes."""
    found: dict[object, Problem] = {}
    visits: Counter[Fact] = Counter()
    for opening in openings_of(conversation):
        visits[opening.fact] += 1
        problem = _change_in(conversation, opening) if visits[opening.fact] <= _MOST_CONTEXTS else None
        if problem and not (problem.code == "PTL104" and opening.is_only_for_new):
            found.setdefault((problem.fact.place.function, problem.code, problem.only_cache), problem)
    yield from found.values()


def rewritten_opening(conversation: Conversation) -> Iterator[Problem]:
    for rewrite in _rewrites_of_first(conversation):
        write = rewrite.fact
        if rewrite.is_stored and not _may_replace_sent(conversation, write):
            continue
        sources = [rewrite.value] if rewrite.value else []
        roles = [
            role for role in ("system", "user", "tool") if conversation.positions.names(conditions_at(write), role)
        ]
        if roles == ["tool"] or (not roles and any(map(_matches_by_identity, write.place.guards()))):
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


def _rewrites_of_first(conversation: Conversation) -> Iterator[Rewrite]:
    """Also where an attribute is copied there, which alters nothing unless that attribute changes."""
    found = [rewrite for rewrite in conversation.rewrites.all if rewrite.which is Which.FIRST]
    yield from found
    yield from _rewrites_by_own_name(conversation)
    resuming = {each.place.function for each in conversation.volatility.resumption.places}
    for write, reach in conversation.rewrites.reaches.by_write.items():
        is_copied = isinstance(write.value, Field) and write.value.attribute and write.constant_key == "content"
        may_differ = is_copied or (write.action is Action.STORE and write.place.function in resuming)
        if write.value and may_differ and reach.which is Which.FIRST and all(each.fact is not write for each in found):
            yield Rewrite(Which.FIRST, write, reach.flow, Source(write.value, (), reach.frame), reach.is_stored)


def _rewrites_by_own_name(conversation: Conversation) -> Iterator[Rewrite]:
    """For a message that is there from the start, and is also kept in a variable or attribute."""
    cadence, history = conversation.cadence, conversation.history
    for flow, message in history.built(Role.MESSAGE) if not conversation.route.is_diffuse else ():
        if flow.frame or not isinstance(message, Mapping) or "role" not in message.entries or cadence.is_late(message):
            continue
        for write, alias in conversation.graph.mutations.of(message, ()):
            is_own = not alias.selectors and write not in history.mutations
            if is_own and write.value and write.constant_key == "content":
                yield Rewrite(Which.FIRST, write, flow, Source(write.value), is_stored=True)


def _may_replace_sent(conversation: Conversation, write: Fact) -> bool:
    return conversation.cadence.is_late(write) or bool(conversation.volatility.resumption.places)


def _stores_something_new(conversation: Conversation, rewrite: Rewrite) -> bool:
    write = rewrite.fact
    if not rewrite.is_stored or not isinstance(write, Write):
        return False
    is_new = conversation.volatility.state.is_new(write) or _has_text_of_its_own(conversation, write.value)
    return is_new and conversation.cadence.is_late(write)


def _has_text_of_its_own(conversation: Conversation, message: Value | None) -> bool:
    """Whether a message has a fixed text that no other message of the history has."""
    graph = conversation.graph
    text = entries_of(graph, message).get("content") if message else None
    if not isinstance(text, Const | Global):
        return False
    others = (each for _, each in conversation.history.built(Role.MESSAGE) if each is not message)
    return not any(same_bound(entries_of(graph, each).get("content"), text) for each in others)


def _change_in(conversation: Conversation, opening: Opening) -> Problem | None:
    fact, sources, _, is_system, _ = opening
    made = sources[0].frame.outermost if sources and sources[0].frame else fact
    starts = [source._replace(via=None) for source in sources]
    survey = conversation.volatility.survey(starts, once=not conversation.cadence.is_late(made))
    changes = [each for each in survey.changes if not (_is_beside_content(each) or _signs_url(each))]
    survey = survey._replace(changes=[each for each in changes if not _waits_for_system_message(conversation, each)])
    for line, change in reported_changes(conversation, without_settings(survey), at_join=True):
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
        is_own_state = change.kind is Changing.STATE and isinstance(change.flow.value, Slot)
        if is_own_state and way == {write.place.function} and not _waits_for_system_message(conversation, change):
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


def _signs_url(change: Change) -> bool:
    """Whether the clock goes into the query of an image's or a document's URL, which then serves the same bytes."""
    way = [flow.value for flow in change.flow.onward()]
    is_in_query = any("?" in text_of(each) for each in way if isinstance(each, Text))
    is_source = any(each.entries.get("url") in way for each in way if isinstance(each, Mapping))
    return change.kind is Changing.CLOCK and is_in_query and is_source


def _waits_for_system_message(conversation: Conversation, change: Change) -> bool:
    """Whether a change is in the branch of an `add` method that sets system messages apart, and none comes late."""
    steps = [change.origin, *(flow.via for flow in change.flow.onward())]
    for write in (each for each in steps if isinstance(each, Write) and each.action is Action.ASSIGN):
        if any(map(asks_for_system, write.place.guards())):
            calls = [site.call for site in conversation.graph.calls.callers(write.place.function)]
            return not any("system" in text_of(call).lower() and conversation.cadence.is_late(call) for call in calls)
    return False


def _is_weak(conversation: Conversation, opening: Opening, change: Change) -> bool:
    """Whether the link between a change and an opening is of a kind that is seldom real."""
    is_local_state = isinstance(change.origin, Write) and not isinstance(change.flow.value, Slot)
    is_remote = change.origin.place.function is not opening.fact.place.function
    is_in_turn = isinstance(change.origin, Write) and change.origin.constant_key == "content"
    if is_remote and (is_in_turn or (change.is_direct and (is_local_state or change.flow.path))):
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
