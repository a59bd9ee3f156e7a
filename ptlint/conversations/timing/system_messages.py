"""System messages that can stand anywhere in a history: added late, or handed in by a caller."""

import re
from collections.abc import Iterator

from ptlint.conversations.history.lists import Piece, computed_from
from ptlint.conversations.history.loads import is_read_by_name, reads_storage
from ptlint.conversations.history.roles import Phase, Role, is_open
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.expressions import (
    close_operands,
    is_constant,
)
from ptlint.conversations.timing.guards import empty_at
from ptlint.conversations.timing.purposes import is_handler, restores_session
from ptlint.conversations.timing.resumption import is_resuming
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Fact,
    Field,
    Items,
    Param,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, Site
from ptlint.flow.graph import Graph
from ptlint.flow.slots import Slot
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import TERMINAL_INTERFACES

_SUMMARY = re.compile(r"summar|compact|compress", re.IGNORECASE)


def late_system_messages(cadence: Cadence) -> Iterator[Value]:
    """The system messages that join the history once the conversation is under way: notes, and summaries."""
    history = cadence.history
    for flow, message in history.built(Role.MESSAGE):
        if not _may_be_system(history, message, flow.frame):
            continue
        is_note = _is_appended(cadence, flow) and not _is_opening(history, flow)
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


def _is_appended(cadence: Cadence, flow: Turn) -> bool:
    if flow.tag.phase is not Phase.NEW:  # a local list that is only ever walked
        return flow.via in cadence.additions.writes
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


def _may_be_system(history: History, message: Value, frame: Frame | None) -> bool:
    """False for a copy of another message."""
    role = entries_of(history.graph, message).get("role")
    return not (isinstance(role, Field) and role.key == "role") and "system" in history.roles_of(message, frame)


def takes_callers_history(history: History, has_own_prompt: bool) -> bool:
    """Whether code outside the project hands in the history, and so may have put a system message anywhere in it."""
    functions = [anchor(flow).place.function for flow in history.flows if _is_given(history, flow)]
    functions = [each for each in functions if each.decorators or not each.outer]  # a closure is for the project's use
    if any(map(is_handler, functions)):
        return True
    # An interactive program is itself the caller, by a way that was not found, unless it only ships with an adapter.
    if has_own_prompt and any(map(history.graph.project.having, TERMINAL_INTERFACES)):
        return False
    return not all(any(map(each.module.source.has, TERMINAL_INTERFACES)) for each in functions)


def _is_given(history: History, flow: Turn) -> bool:
    """Whether the turns are an argument that nothing in the project gives, or are in the body of a web request."""
    if not _is_whole_history(flow) or not history.is_unknown(flow):
        return False
    value, function = flow.value, anchor(flow).place.function
    if flow.path and (is_resuming(function) or "save" in function.name):  # a record of the project's own turns
        return False
    if not isinstance(value, Call):
        is_keyword = isinstance(value, Param) and value.stars == 2 and is_read_by_name(flow)
        return is_keyword or _is_argument(history, value, flow.frame)
    if reads_storage(value) or "load" in value.spelled:  # the project's own turns
        return False
    is_body = bool(flow.path) and is_handler(value.place.function)
    return is_body or any(_is_argument(history, each, flow.frame) for each in close_operands(value))


def _is_whole_history(flow: Turn) -> bool:
    """False for extra options, in which `messages` is sought only because they are merged into the body."""
    if flow.tag.role is not Role.HISTORY or flow.path[-1:] not in ((), ("messages",)):
        return False
    return not flow.path or is_read_by_name(flow) or is_handler(anchor(flow).place.function)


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
