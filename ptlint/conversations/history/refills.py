"""Writes that replace a list's contents by emptying it and filling it again."""

from ptlint.facts.describe import spelling_of
from ptlint.facts.records import (
    Action,
    Call,
    Each,
    Field,
    Items,
    Write,
)


def refills(write: Write) -> bool:
    """Whether a write extends a list that was cleared just before, so that the two replace its contents."""
    body = write.place.function.lowered
    if write.action is not Action.EXTEND or not body:
        return False
    before = [each for each in body.writes if each.place is write.place and each.order < write.order]
    return any(each.action is Action.CLEAR and spelling_of(each.target) == spelling_of(write.target) for each in before)


def fills_again(element: Each) -> bool:
    """Whether a loop hands its elements to an object or list that was made or emptied just before."""
    body = element.place.function.lowered
    writes = body.writes if body else []
    before = [each for each in writes if each.order < element.order and each.place is element.base.place]
    emptied = tuple(f"{spelling_of(each.target)}." for each in before if _empties(each))
    calls = [use for use in element.uses if isinstance(use, Call) and element in use.arguments]
    return any(_is_on_new_object(call) or spelling_of(call.function).startswith(emptied) for call in calls)


def _is_on_new_object(call: Call) -> bool:
    receiver = call.function.base if isinstance(call.function, Field) else None
    return isinstance(receiver, Call) and receiver.spelled[:1].isupper()


def _empties(write: Write) -> bool:
    is_new_list = isinstance(write.value, Items) and not write.value.items and not write.value.name
    return write.action is Action.CLEAR or (write.action is Action.ASSIGN and is_new_list)
