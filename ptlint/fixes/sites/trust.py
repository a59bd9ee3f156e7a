"""Whether changing text is the operator's own, and so may go into a system message."""

import ast

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.changes import Change
from ptlint.facts.records import Const, Field, Operation, Position, Value, Write
from ptlint.knowledge.effects import Changing

_NO_TEXT = (Changing.CLOCK, Changing.RANDOM, Changing.SET_ORDER)


def is_trusted(conversation: Conversation, changes: list[Change]) -> bool:
    """False wherever a file, a search or a user may have supplied the words."""
    return all(_is_trusted(conversation, change) for change in changes)


def _is_trusted(conversation: Conversation, change: Change) -> bool:
    origin = change.origin
    if change.kind in _NO_TEXT or (change.kind is Changing.COUNTER and change.flow.tag.chooses):
        return True
    if change.kind not in (Changing.COUNTER, Changing.STATE):
        return False
    given = origin.value if isinstance(origin, Write) else origin
    return isinstance(given, Value) and _is_own(conversation, given)


def _is_own(conversation: Conversation, value: Value) -> bool:
    """A number, a member of an enum, or text from the project's own literals."""
    match value:
        case Position() | Operation(operator="len" | "-" | "not"):
            return True
        case Field() if value.key.isupper():
            return True
        case Operation(operator="+", parts=[_, added]) if isinstance(value.syntax, ast.AugAssign):
            return _is_own(conversation, added)
    ends = [flow for flow in conversation.graph.trace(value) if not flow.sources]
    return all(isinstance(flow.value, Const) for flow in ends)
