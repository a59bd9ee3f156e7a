"""Loops that move the system messages of a history into top-level `system`."""

from collections.abc import Iterator
from itertools import islice

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming
from ptlint.conversations.timing.changes import Reading
from ptlint.conversations.timing.expressions import (
    body_of,
    close_operands,
    counts_back,
    is_constant,
    is_last_index,
    is_last_item,
    is_loop_variable,
    is_operation,
    is_reversed,
    stops_early,
    wider_operands,
)
from ptlint.conversations.timing.guards import certainties, known_empty
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Choice,
    Const,
    Each,
    Fact,
    Field,
    Guard,
    Index,
    Items,
    Position,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.sources import Source

_STEPS_TO_SUBSCRIPT = 5


def hoisting_tests(graph: Graph, flows: list[Flow[Reading]]) -> Iterator[tuple[Value, Flow[Reading]]]:
    """For each loop that takes system messages wherever they stand, the test that picks them."""
    seen = set()
    for flow in flows:
        message = flow.value.base if isinstance(flow.value, Field) else flow.value
        if isinstance(message, Each) and message not in seen and (test := _hoisting_test(graph, message, flow)):
            seen.add(message)
            yield test, flow


def _hoisting_test(graph: Graph, message: Each, flow: Flow[Reading]) -> Value | None:
    picked = [each.value for each in islice(flow.onward(), _STEPS_TO_SUBSCRIPT) if isinstance(each.value, Index)]
    takes_first = not all(map(is_last_item, picked)) or bool(stops_early(message.loop, message))
    if takes_first and not is_reversed(message.loop):
        return None
    steps = [each.via if isinstance(each.via, Write) else each.fact for each in flow.onward()]
    guards = [guard for fact in steps if fact for guard in fact.place.guards(message.loop)]
    guards += [guard for each in flow.onward() for guard in each.guards if message.loop in guard.test.place.loops]
    guards = guards or _guards_of_targets(steps) or _guards_before_continue(message)
    if any(map(_holds_only_at_start, guards)):
        return None
    for_user_turn = assuming(graph, message, samples.message("user")._replace(is_a=_is_class_of_user_turn))
    others = guards if not takes_first else []
    picking = [each for each in others if _asks_for_class(each) or not for_user_turn.allows([each], flow.frame)]
    picking += filter(asks_for_system, guards)
    if not picking or not assuming(graph, message, samples.message("system")).allows(guards, flow.frame):
        return None
    if _walks_head(graph, message, flow.frame):
        return None
    return min((guard.test for guard in picking), key=lambda test: test.order)


def _guards_of_targets(steps: list[Fact | None]) -> list[Guard]:
    """As in `(prompts if is_system else turns).append(message)`."""
    targets = [each.target for each in steps if isinstance(each, Write) and isinstance(each.target, Choice)]
    return [
        guard for target in targets for option in target.options if option.value in steps for guard in option.guards
    ]


def _guards_before_continue(message: Each) -> list[Guard]:
    """A variable that is set just before `continue` comes round the loop with no record of its branch."""
    skips = [jump for jump in body_of(message).jumps if jump.kind == "continue" and message.loop in jump.place.loops]
    branches = [[guard for guard in jump.place.guards(message.loop) if not guard.early] for jump in skips]
    return next((each for each in branches if any("system" in text_of(guard.test).lower() for guard in each)), [])


def asks_for_system(guard: Guard) -> bool:
    """Also for a role that is a member of a library's enum, as in `message.is_from(Role.SYSTEM)`."""
    held = [test for test, truth in certainties(guard) if truth != is_operation(test, "!=", "not in")]
    parts = [each for test in held if not is_operation(test, "in", "not in") for each in test.operands()]
    return any(is_constant(each, "system") or (isinstance(each, Field) and each.key == "SYSTEM") for each in parts)


def _asks_for_class(guard: Guard) -> bool:
    """The other classes in such a test are the project's own kinds of system message."""
    return (
        guard.truth
        and not guard.early
        and "SystemMessage" in text_of(guard.test)
        and not is_operation(guard.test, "not")
    )


def _walks_head(graph: Graph, message: Each, frame: Frame | None) -> bool:
    """Whether a loop is over the start of a list, cut off there or by whatever hands it over."""

    def step(flow: Flow[None]) -> list[tuple[Source, None]]:
        if _is_head(flow.value):
            return []
        return [(source, None) for source in graph.sources.direct(flow.value, flow.path, flow.frame)]

    flows = graph.walk([(Source(message.base, (ELEMENT,), frame), None)], step, NEARBY_STEPS)
    return all(flow.sources or _is_head(flow.value) for flow in flows)


def _is_head(value: object) -> bool:
    """`[:-1]` is all but the newest."""
    if not isinstance(value, Slice) or value.upper is None:
        return False
    return not is_last_index(value.upper) and not counts_back(value.upper)


def _is_class_of_user_turn(name: str) -> bool | None:
    return False if "System" in name or "Developer" in name else None


def _is_flag(variable: Value) -> bool:
    return is_loop_variable(variable) and all(isinstance(each, Const | Choice) for each in wider_operands(variable))


def _is_set_once(variable: Value) -> bool:
    """False for a text that later passes of the loop add to."""
    is_extended = any(isinstance(use, Text) or is_operation(use, "+") for use in variable.uses)
    return is_loop_variable(variable) and not is_extended


def _holds_only_at_start(guard: Guard) -> bool:
    """Whether a guard holds only for the first message, or while nothing else has been seen."""
    tests_flag = any(_is_flag(test) for test, _ in certainties(guard))
    tests_position = any(isinstance(each, Position) for each in close_operands(guard.test))
    empty = list(known_empty(guard))
    has_seen_nothing = any(isinstance(each, Items) or (_is_set_once(each) and not guard.early) for each in empty)
    return tests_flag or has_seen_nothing or (tests_position and guard.truth and not guard.early)
