"""System messages in a history, and loops that move them into top-level `system`."""

import re
from collections.abc import Iterator
from itertools import islice

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming
from ptlint.conversations.history.lists import Piece, computed_from
from ptlint.conversations.history.loads import reads_storage
from ptlint.conversations.history.roles import Phase, Role, is_open
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Reading, anchor
from ptlint.conversations.timing.expressions import (
    body_of,
    close_operands,
    counts_back,
    is_constant,
    is_last_index,
    is_last_item,
    is_loop_variable,
    is_operation,
    stops_early,
    wider_operands,
)
from ptlint.conversations.timing.guards import certainties, empty_at, known_empty
from ptlint.conversations.timing.purposes import is_handler, restores_session
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Each,
    Fact,
    Field,
    Guard,
    Index,
    Items,
    Param,
    Position,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame, Site
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import TERMINAL_INTERFACES

_STEPS_TO_SUBSCRIPT = 5
_SUMMARY = re.compile(r"summar|compact|compress", re.IGNORECASE)


def late_system_messages(cadence: Cadence) -> Iterator[Value]:
    """The system messages that join the history once the conversation is under way: notes, and summaries."""
    history = cadence.history
    for flow, message in history.built(Role.MESSAGE):
        if "system" not in history.roles_of(message, flow.frame) or _is_copy(history.graph, message):
            continue
        is_note = flow.tag.phase is Phase.NEW and _is_appended(flow) and not _is_opening(history, flow)
        if not (is_note or _joins_kept_turns(history, flow, message)) or restores_session(message.place.function):
            continue
        made, givers = anchor(flow), _giving_system_role(history.graph, message, flow.frame)
        if _is_made_late(cadence, made) and any(_is_made_late(cadence, each) for each in givers or [made]):
            yield message


def _giving_system_role(graph: Graph, message: Value, frame: Frame | None) -> list[Fact]:
    """For a message that takes its role from a parameter, the calls that pass "system"."""
    role = entries_of(graph, message).get("role")
    origins = [each for each in graph.origins(role, (), frame) if is_constant(each.value, "system")] if role else []
    return [each.via.call for each in origins if isinstance(each.via, Site)]


def _is_made_late(cadence: Cadence, made: Fact) -> bool:
    return cadence.is_late(made) and not cadence.set_up.is_on_first_use(made)


def _is_appended(flow: Turn) -> bool:
    writes = [each.via for each in flow.onward() if each.tag.phase is Phase.NEW and isinstance(each.via, Write)]
    return any(write.action in (Action.APPEND, Action.EXTEND) for write in writes)


def _joins_kept_turns(history: History, flow: Turn, message: Value) -> bool:
    """Whether a history is made again with a message after its turns, or with a summary in front of them."""
    lists = [each for each in flow.onward() if each.tag.role is Role.HISTORY and each.frame is flow.frame]
    made = [_put_together(history.pieces(each), message) for each in lists[:2]]
    joined = [pieces for pieces in made if len(pieces) > 1]
    if _SUMMARY.search(f"{message.place.function.name} {text_of(message)}"):
        is_request = flow.tag.phase is Phase.WIRE and not flow.frame  # for a summary, of which this is the prompt
        return not is_request and any(history.has_past(pieces[-1].source) for pieces in joined)
    last = [pieces[-1].fact for pieces in joined if history.has_past(pieces[0].source)]
    return flow.tag.phase is Phase.KEPT and any(message in (each, *each.operands()) for each in last)


def _put_together(pieces: list[Piece], message: Value) -> list[Piece]:
    """The pieces of one expression, or else those that are added in the same block as a message."""
    spelled = [piece for piece in pieces if not isinstance(piece.fact, Write)]
    return spelled or [piece for piece in pieces if piece.fact.place is message.place]


def _is_copy(graph: Graph, message: Value) -> bool:
    role = entries_of(graph, message).get("role")
    return isinstance(role, Field) and role.key == "role"


def takes_callers_history(history: History) -> bool:
    """Whether code outside the project hands in the history, and so may have put a system message anywhere in it."""
    functions = [anchor(flow).place.function for flow in history.flows if _is_given(history, flow)]
    if any(map(is_handler, functions)):
        return True
    # In an interactive program, the caller is the program itself, by a way that was not found.
    is_interactive = any(map(history.graph.project.having, TERMINAL_INTERFACES))
    return not is_interactive and not all(each.outer for each in functions)


def _is_given(history: History, flow: Turn) -> bool:
    """Whether the turns are an argument that nothing in the project gives, or are in the body of a web request."""
    if not _is_whole_history(flow) or not history.is_unknown(flow):
        return False
    value = flow.value
    if not isinstance(value, Call):
        return _is_argument(history, value, flow.frame)
    if reads_storage(value) or "load" in value.spelled:  # the project's own turns
        return False
    is_body = bool(flow.path) and is_handler(value.place.function)
    return is_body or any(_is_argument(history, each, flow.frame) for each in close_operands(value))


def _is_whole_history(flow: Turn) -> bool:
    """False for extra options, in which `messages` is sought only because they are merged into the body."""
    if flow.tag.role is not Role.HISTORY or flow.path[-1:] not in ((), ("messages",)):
        return False
    is_read = any(isinstance(each.value, Field) and each.value.key == "messages" for each in flow.onward())
    return not flow.path or is_read or is_handler(anchor(flow).place.function)


def _is_argument(history: History, value: Value | Slot, frame: Frame | None) -> bool:
    if not isinstance(value, Param) or value.stars or is_receiver(value):
        return False
    return is_open(history.graph, value, frame) and not history.is_text(value)


def _is_opening(history: History, flow: Turn) -> bool:
    results = [each.value for each in flow.onward() if each.tag.role is Role.MESSAGE and not each.path]
    return any(_opens_list(history, each) for each in results if isinstance(each, Value))


def _opens_list(history: History, message: Value) -> bool:
    """Whether a message is the first item of a new list, or is added only to a list that has no other like it."""
    for use in message.uses:
        match use:
            case Items(items=[first, *_]) if first is message:
                return not any(isinstance(each, Write) and each.action is Action.EXTEND for each in use.uses)
            case Write(action=Action.INSERT, key=Const(value=0)):
                return True
            case Write(action=Action.APPEND, target=Items(items=[]) as made) if made.writes()[0] is use:
                return use.place.loops == made.place.loops
    absent = empty_at(message)
    return any("system" in text_of(each) for each in absent) or any(map(history.holds_turns, computed_from(absent)))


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
    takes_first = not all(map(is_last_item, picked))
    if takes_first or stops_early(message.loop, message):
        return None
    steps = [each.via if isinstance(each.via, Write) else each.fact for each in flow.onward()]
    guards = [guard for fact in steps if fact for guard in fact.place.guards(message.loop)]
    guards += [guard for each in flow.onward() for guard in each.guards if message.loop in guard.test.place.loops]
    guards = guards or _guards_before_continue(message)
    if any(map(_holds_only_at_start, guards)):
        return None
    for_user_turn = assuming(graph, message, samples.message("user")._replace(is_a=_is_class_of_user_turn))
    picking = [each for each in guards if asks_for_system(each) or not for_user_turn.allows([each], flow.frame)]
    if not picking or _walks_head(graph, message, flow.frame):
        return None
    return min((guard.test for guard in picking), key=lambda test: test.order)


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
