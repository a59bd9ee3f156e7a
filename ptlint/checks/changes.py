"""Which of a value's changing inputs to report, and in what words."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import PurePath

from ptlint.checks.placing import line_to_change, maker_of
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.changes import Change, Reading, Survey, anchor
from ptlint.conversations.timing.expressions import is_operation
from ptlint.conversations.timing.instances import are_apart, attributes_in, owners_read
from ptlint.conversations.timing.tool_rounds import tool_rounds
from ptlint.facts.describe import quote
from ptlint.facts.records import Call, Fact, Mapping, Text, Write
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import Changing

_NEAR_FUNCTIONS = 4
_NEAR_STAMP = 2  # functions between the clock and the request, for a date in a tool's description
_MOST_FUNCTIONS_IN_TEST = 5
_MOST_STORES = 3
_MANY_IMPLEMENTATIONS = 12
_SUB_AGENT = re.compile(r"sub_?agent|spawn|delegat")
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
    Changing.REPLY,
    Changing.INPUT,
    Changing.CALLBACK,
    Changing.OPTION,
    Changing.ENVIRONMENT,
    Changing.SET_ORDER,
)


def reported_changes(conversation: Conversation, survey: Survey, at_join: bool) -> Iterator[tuple[Fact, Change]]:
    """Each write to the value itself, and for each function that builds it again, its most certain changing input."""
    changes = _credible(conversation, survey.changes)
    in_one_run = _without_echoes([change for change in changes if not change.between_runs])
    placed = [_placed(group, at_join) for group in _by_place(_worst(conversation, in_one_run))]
    yield from placed
    if conversation.volatility.resumption.places and not survey.is_saved:
        calls = [fact for fact, change in placed if isinstance(fact, Call) and not change.flow.tag.chooses]
        builders = {call for call in calls if not isinstance(call.meaning, Text)}
        changes = [each for each in changes if builders.isdisjoint(flow.fact for flow in each.flow.onward())]
        # Saving the value with the history mends all of these at once.
        rendered = [each for each in changes if each.between_runs and (_is_plain(each) or _is_in_text(each, at_join))]
        for group in sorted(_by_place(rendered), key=lambda each: _main_prompt_first(conversation, each))[:1]:
            yield _placed(group, at_join)
            yield from ((call, group[0]) for call in conversation.volatility.resumption.rebuilds(group[0]))


def _main_prompt_first(conversation: Conversation, group: list[Change]) -> tuple[bool, bool, bool, int]:
    """Helpers that share the main agent's classes have prompts of their own, but are seldom resumed."""
    maker = maker_of(group[0])
    meets_saved_turns = any(each.place.function is maker for each in conversation.volatility.resumption.places)
    files = {PurePath(flow.fact.place.function.module.source.path).name for flow in group[0].flow.onward() if flow.fact}
    return (
        any(map(_SUB_AGENT.search, (maker.name, *files))),
        not meets_saved_turns,
        not maker.is_constructor,
        -len(group),
    )


def _worst(conversation: Conversation, changes: list[Change]) -> list[Change]:
    """Those that break thinking, or else those that only restart the cache."""
    rounds = tool_rounds(conversation.cadence, conversation.thinking)
    return [change for change in changes if not rounds.spares(change)] or changes


def _is_in_text(change: Change, is_prompt: bool) -> bool:
    """A prompt's builder may lie far from the request. A random value there is an identifier that strayed in."""
    return is_prompt and change.kind not in (Changing.RANDOM, Changing.SET_ORDER)


def _placed(group: list[Change], at_join: bool) -> tuple[Fact, Change]:
    first, *others = group
    if first.is_direct:
        return first.origin, first
    is_alone = all(other.origin is first.origin or other.flow.tag.chooses for other in others)
    is_clock = first.kind is Changing.CLOCK and not first.between_runs
    is_stamp = is_clock and _functions_in(first.flow.onward()) <= _NEAR_STAMP
    return line_to_change(first, (at_join or is_stamp) and is_alone), first


def _credible(conversation: Conversation, changes: list[Change]) -> list[Change]:
    changes = [each for each in changes if not _only_stamps_record(conversation, each)]
    changes = [each for each in changes if not _is_to_another_object(conversation, each)]
    if conversation.route.is_diffuse:
        return list(filter(_is_plain, changes))
    changes = [each for each in changes if not _is_far_fetched(each)]
    return [each for each in changes if _is_plain(each) or not _crosses_wide_dispatch(conversation, each)]


def _is_to_another_object(conversation: Conversation, change: Change) -> bool:
    """Whether an attribute is written between requests only on objects that the value is not read from."""
    graph, slot, write = conversation.graph, change.flow.value, change.origin
    if not isinstance(slot, Slot) or not slot.viewer or len(graph.calls.constructions(slot.viewer)) < 2:
        return False
    written = [owner for owner, each in attributes_in(graph, write) if each.identity == slot.identity]
    if written and is_receiver(written[0]):
        sites = graph.calls.callers(write.place.function)
        written = [site.receiver or site.call for site in sites if conversation.cadence.is_late(site.call)]
    *_, start = change.flow.onward()
    return are_apart(graph, [(each, None) for each in written], owners_read(start.upstream(), slot))


def _only_stamps_record(conversation: Conversation, change: Change) -> bool:
    """Whether the clock or a random value fills a field of a record, and nothing is seen to read that field."""
    if change.kind not in (Changing.CLOCK, Changing.RANDOM):
        return False
    way = takewhile(lambda flow: not isinstance(flow.value, Text), change.flow.onward())
    made = [flow.value for flow in way if isinstance(flow.value, Call) and not flow.path]
    return any(map(conversation.graph.calls.constructed, made))


def _is_near(change: Change) -> bool:
    return _functions_in(change.flow.onward()) <= _NEAR_FUNCTIONS


def _functions_in(way: Iterable[Flow[Reading]]) -> int:
    return len({flow.fact.place.function for flow in way if flow.fact})


def _is_far_fetched(change: Change) -> bool:
    """Whether a distant change only picks the object that the value is read from, or passes through several stores."""
    way = list(change.flow.onward())
    test = [flow for flow in way if flow.tag.chooses]
    is_stored = any(isinstance(flow.via, Write) for flow in test[:-1]) or not all(flow.fact for flow in way)
    if change.kind is Changing.OPTION and is_stored:  # it only helps to fill something else that is read
        return True
    if change.between_runs or _is_near(change):
        return False
    stores = sum(isinstance(flow.value, Slot) for flow in way)
    if _functions_in(test) > _MOST_FUNCTIONS_IN_TEST or stores > _MOST_STORES:
        return True
    chosen = next((flow for flow in way if not flow.tag.chooses), None)
    if change.flow.tag.chooses and chosen and chosen.path and not isinstance(chosen.value, Mapping):
        return True
    return sum(isinstance(flow.value, Slot) and not flow.tag.whole and not flow.tag.chooses for flow in way) > 1


def _is_plain(change: Change) -> bool:
    """Whether the evidence is strong: something that surely changes goes into the value, a few functions away."""
    is_part = not change.flow.tag.chooses and change.kind is not Changing.COUNTER
    return _is_near(change) and (is_part or change.kind is Changing.OPTION)


def _crosses_wide_dispatch(conversation: Conversation, change: Change) -> bool:
    """Whether a change is in one of so many implementations of a method that it may never serve this request."""
    calls = [flow.value for flow in change.flow.onward() if isinstance(flow.value, Call)]
    return any(len(conversation.graph.calls.callees(call)) >= _MANY_IMPLEMENTATIONS for call in calls)


def _without_echoes(changes: list[Change]) -> list[Change]:
    """A write to the value itself stands for the input that it stores, its other uses, and its function's tests."""
    writes = {change.origin for change in changes if change.is_direct}
    containers = {change.flow.fact for change in changes if change.is_direct and change.flow.fact}
    writers = {each.place.function for each in (*writes, *containers)}

    def is_echo(change: Change) -> bool:
        if change.kind is Changing.INPUT and any(flow.via in writes for flow in change.flow.onward()):
            return True
        return change.origin in writes or (change.flow.tag.chooses and anchor(change.flow).place.function in writers)

    return [change for change in changes if change.is_direct or not is_echo(change)]


def _by_place(changes: list[Change]) -> list[list[Change]]:
    """Writes to the value by their branch, and the other changes by the function that makes the value."""
    groups: dict[object, list[Change]] = {}
    for change in sorted(changes, key=lambda each: (each.flow.tag.chooses, _MOST_CERTAIN_FIRST.index(each.kind))):
        place = _branch_of(change.origin) if change.is_direct else maker_of(change)
        groups.setdefault(place, []).append(change)
    return list(groups.values())


def _branch_of(write: Fact) -> object:
    """A function's writes are one edit, unless tests that exclude each other pick them, as they pick commands."""
    guards = [guard for guard in write.place.guards() if not is_operation(guard.test, "isinstance", "hasattr")]
    return write.place.function, next((guard for guard in reversed(guards) if guard.truth and not guard.early), None)


def describe(
    conversation: Conversation, code: str, fact: Fact, change: Change, part: str, subject: str = ""
) -> Problem:
    """`subject` is what to call the value, if not by the name of its part of the request."""
    source, subject = quote(change.origin), subject or f"`{part}`"
    steps = path_to_request(conversation, change.flow, part)
    only_cache = tool_rounds(conversation.cadence, conversation.thinking).spares(change)
    if change.is_direct:
        return Problem(code, fact, f"{source} changes {subject} after it has been sent", steps, change, only_cache)
    cause = f"{change.kind.value} ({source})"
    if change.between_runs:
        message = f"A saved history is resumed with {subject} rendered again from {cause}"
        label = "differs from one run to the next"
    else:
        verb = "chosen by" if change.flow.tag.chooses else "built from"
        message = f"{subject[0].upper()}{subject[1:]} is {verb} {cause}, so it differs between requests"
        is_written = isinstance(change.origin, Write)
        label = "changed during the conversation" if is_written else "evaluated again for later requests"
    return Problem(code, fact, message, ((change.origin, label), *steps), change, only_cache)
