"""Removals that leave no later message behind, and so only take back the end of the history."""

from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import (
    body_of,
    is_last_index,
    is_last_item,
    is_loop_variable,
    is_operation,
    is_reversed,
    is_same_read,
    same_bound,
    stops_early,
)
from ptlint.conversations.timing.guards import runs_whenever
from ptlint.conversations.timing.picks import stays_in_last_turn
from ptlint.facts.records import Action, Call, Const, Copy, Each, Operation, Position, Slice, Value, Write


def is_rewind(cadence: Cadence, write: Write) -> bool:
    match write.action, write.key or write.value:
        case Action.SPLICE, Slice() as bounds:
            return _runs_to_end(bounds, write.target)
        case Action.REMOVE, Each(base=part, loop=loop):
            part = part.base if isinstance(part, Copy) else part
            is_tail = isinstance(part, Slice) and not part.upper and is_same_read(part.base, write.target)
            return is_tail and not any(write.place.guards(loop))
        case Action.REMOVE, Value() as message:
            return is_last_item(message)
        case Action.DELETE, Position() as index:
            return stays_in_last_turn(index.loop, write) or _unwinds(write, index)
        case Action.DELETE, Value() as index:
            return is_last_index(index) or _drains(write, index) or _rest_follows(cadence, write, index)
    return False


def _runs_to_end(bounds: Slice, turns: Value) -> bool:
    return not bounds.upper or _is_length(bounds.upper, turns)


def _is_length(value: Value, turns: Value) -> bool:
    """False for a variable, which keeps the length of an earlier moment."""
    return is_operation(value, "len") and not value.name and is_same_read(value.operands()[0], turns)


def _messages_after(index: Value | None) -> int | None:
    """For an index that is a fixed way from the end."""
    match index:
        case Const(value=int(number)) if number < 0:
            return -number - 1
        case Operation(operator="-", parts=[Operation(operator="len", name=None), Const(value=int(number))], name=None):
            return number - 1
    return None


def _rest_follows(cadence: Cadence, deletion: Write, index: Value) -> bool:
    """Whether the next writes to the list take out all that came after a message, before anything is sent."""
    later = [each for each in body_of(deletion).writes if each.order > deletion.order]
    left = _messages_after(index)
    for write in (each for each in later if is_same_read(each.target, deletion.target)):
        sends = cadence.calls_that_send(write.place.function)
        if any(deletion.order < each.order < write.order for each in sends) or not runs_whenever(write, deletion):
            return False
        if isinstance(bounds := write.key, Slice):
            return same_bound(bounds.lower, index) and _runs_to_end(bounds, write.target)
        after = _messages_after(write.key) if write.action is Action.DELETE else None
        if left is None or after is None or after > left:
            return False
        left -= after < left
        if not left:
            return True
    return False


def _drains(deletion: Write, index: Value) -> bool:
    """`while len(turns) > mark: del turns[mark]`."""
    match deletion.place.guard if deletion.place.loops else None:
        case (Operation(operator=">", parts=[length, mark]) | Operation(operator="<", parts=[mark, length]), True, _):
            loop = deletion.place.loops[-1]
            is_all = not loop.source and len([*deletion.place.guards(loop)]) == 1 and not stops_early(loop, deletion)
            is_at_mark = same_bound(mark, index) and not is_loop_variable(index)
            return is_all and is_at_mark and _is_length(length, deletion.target)
    return False


def _unwinds(deletion: Write, index: Position) -> bool:
    """Whether a loop deletes from the end backward, and stops at the first message that is to stay."""
    guards = list(deletion.place.guards(index.loop))
    if not is_reversed(index.loop) or not all(guard.early for guard in guards):
        return False
    if not guards:
        return isinstance(index.base, Call) and any(map(is_last_index, index.base.arguments[:1]))
    exits = {guard.test for guard in stops_early(index.loop, deletion)}
    return not exits.isdisjoint(part for guard in guards for part in (guard.test, *guard.test.operands()))
