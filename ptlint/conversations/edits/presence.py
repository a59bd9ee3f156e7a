"""Tests in a loop over a history that only ask whether there is something to add."""

from ptlint.conversations.history.lists import Piece
from ptlint.conversations.timing.expressions import is_operation, is_same_read, wider_operands
from ptlint.facts.records import Call, Const, Field, Guard, Operation, Value


def checks_lookup(test: Value) -> bool:
    """`table.get(kind) is not None`, or whether a count or a cursor has run out."""
    match test:
        case Operation(operator=">" | ">=", parts=[_, Const(value=0)]):
            return True
        case Operation(operator="==" | "!=", parts=[Call(spelled="get"), Const(value=None)]):
            return True
    return False


def is_precondition(walk: Piece, test: Value) -> bool:
    """Whether a test only asks that a record is of the wanted owner, or has what is then taken from it."""
    match test:
        case Operation(operator="==", parts=[Field(key=key), _]):
            return key.endswith("_id")
    taken = [loop.source for loop in walk.fact.place.loops if loop.source]
    taken += [walk.item.value] if walk.item and isinstance(walk.item.value, Value) else []
    return isinstance(test, Field) and any(is_same_read(test, each) for each in wider_operands(*taken))


def asks_converter(walk: Piece, guard: Guard) -> bool:
    """Whether a test only checks that a conversion has given something."""
    converted = walk.item.value if walk.item else None
    parts = guard.test.operands()
    parts = parts[0].operands() if is_operation(guard.test, "not") and isinstance(parts[0], Operation) else parts
    return isinstance(converted, Call) and converted in parts
