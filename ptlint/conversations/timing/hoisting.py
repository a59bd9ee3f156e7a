"""System messages in a history, and loops that move them into top-level `system`."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.timing.cadence import Cadence, conditions, known_empty
from ptlint.conversations.timing.positions import Positions, stops_early
from ptlint.facts.records import Action, Choice, Each, Field, Guard, Index, Items, Position, Slice, Value, Write
from ptlint.flow.graph import Flow


def late_system_messages(cadence: Cadence) -> list[Value]:
    """The system messages that are appended once the conversation is under way."""
    history = cadence.history
    found = []
    for flow, message in history.built(Role.MESSAGE):
        appended = any(isinstance(each.via, Write) and each.via.action is Action.APPEND for each in flow.onward())
        if flow.tag.phase is Phase.NEW and appended and "system" in history.roles_of(message, flow.frame):
            found += [message] if cadence.is_late(flow.frame.outermost if flow.frame else message) else []
    return found


def hoisting_tests(positions: Positions, flows: list[Flow[Any]]) -> Iterator[tuple[Value, Flow[Any]]]:
    """For each loop that takes system messages wherever they stand, the test that picks them."""
    seen = set()
    for flow in flows:
        element = flow.value.base if isinstance(flow.value, Field) else flow.value
        if not isinstance(element, Each) or element in seen or (isinstance(element.base, Slice) and element.base.upper):
            continue
        used = [each.via if isinstance(each.via, Write) else each.fact for each in flow.onward()]
        in_loop = [fact for fact in used if fact and element.loop in fact.place.loops]
        guards = list(dict.fromkeys(guard for fact in in_loop for guard in fact.place.guards(element.loop)))
        evaluator = assuming(positions.graph, element, samples.message("user"))
        picking = [guard for guard in guards if not evaluator.allows([guard], flow.frame)]
        takes_first = any(isinstance(each.value, Index) for each in islice(flow.onward(), 5))
        if (
            picking
            and not takes_first
            and not stops_early(element.loop, element)
            and not any(map(_only_at_start, guards))
        ):
            seen.add(element)
            yield picking[-1].test, flow


def _only_at_start(guard: Guard) -> bool:
    """Whether a guard holds only for the first message, or while nothing else has been seen."""
    values = computed_from([guard.test])[:10]
    is_flag = any(isinstance(test, Choice) and test.loop for test, _ in conditions(guard))
    return (
        is_flag
        or (guard.truth and not guard.early and any(isinstance(each, Position) for each in values))
        or any(isinstance(each, Items) for each in known_empty(guard))
    )
