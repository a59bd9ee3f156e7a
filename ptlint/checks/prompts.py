"""PTL102 where the prompt travels as message zero, and earlier turns are put behind another one."""

from collections.abc import Iterator

from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.assemblies import Assembly
from ptlint.conversations.history.lists import Shape
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.timing.expressions import wider_operands
from ptlint.conversations.timing.marks import UNKNOWN, marks_of
from ptlint.conversations.timing.purposes import is_side_task, restores_session
from ptlint.conversations.timing.tool_rounds import tool_rounds
from ptlint.facts.describe import name_of
from ptlint.facts.records import Items, Param, Value
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver


def other_prompt(conversation: Conversation) -> Iterator[Problem]:
    for assembly, message, text in _prompts_before_turns(conversation):
        steps = path_to_request(conversation, assembly.flow, "messages")
        if _replaces_stored(conversation, assembly, text):
            only_cache = tool_rounds(conversation.cadence, conversation.thinking).are_outside(message)
            words = f"{name_of(text)} takes the place of the system message after it has been sent"
            yield Problem("PTL102", message, words, steps, only_cache=only_cache)
        elif _is_side_request(assembly) and (usual := _usual_prompt(conversation, text)):
            words = f"This request sends the history behind {name_of(text)}, but it has another system message"
            yield Problem("PTL102", message, words, ((usual, "the conversation's own system message"), *steps))


def _prompts_before_turns(conversation: Conversation) -> Iterator[tuple[Assembly, Value, Value]]:
    """Each system message, with its text, that a function makes and puts first in a list of earlier turns."""
    for assembly in conversation.assemblies.all:
        first = assembly.before[:1] if not assembly.flow.frame else []
        for message, frame in (each for piece in first for each in conversation.assemblies.messages_in(piece)):
            text = entries_of(conversation.graph, message).get("content")
            is_own = message.place.function is assembly.value.place.function
            if text and is_own and conversation.history.role_of(message, frame) == "system":
                yield assembly, message, text


def _replaces_stored(conversation: Conversation, assembly: Assembly, text: Value) -> bool:
    """Whether a setter stores the turns again, behind a prompt that it is given."""
    function = text.place.function
    if assembly.flow.tag.phase is not Phase.KEPT or function in conversation.cadence.spine:
        return False
    if not function.takes_receiver or is_side_task(function) or restores_session(function) or assembly.tail:
        return False
    arguments = [each for each in wider_operands(text) if isinstance(each, Param) and not is_receiver(each)]
    return not all(map(conversation.history.holds_turns, arguments)) and conversation.cadence.is_late(assembly.value)


def _is_side_request(assembly: Assembly) -> bool:
    """Whether the turns go as they are into a request about them, as opposed to being made into text."""
    are_raw = all(piece.shape is Shape.LIST and not isinstance(piece.source.value, Items) for piece in assembly.turns)
    return are_raw and assembly.flow.tag.phase is Phase.WIRE and is_side_task(assembly.value.place.function)


def _usual_prompt(conversation: Conversation, text: Value) -> Value | None:
    """The system message that the conversation is carried on with, unless it can have this text."""
    graph, history = conversation.graph, conversation.history
    marks, parameters = marks_of(graph, [Source(text)])
    if parameters or UNKNOWN in marks:
        return None
    usual = [
        Source(message, ("content",), flow.frame)
        for flow, message in history.built(Role.MESSAGE)
        if not is_side_task(message.place.function) and history.role_of(message, flow.frame) == "system"
    ]
    message = usual[0].value if usual and marks.isdisjoint(marks_of(graph, usual)[0]) else None
    return message if isinstance(message, Value) else None
