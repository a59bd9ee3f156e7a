"""What one step in the making of an index, or of a set of messages, says about where it points."""

from ptlint.conversations.timing.expressions import (
    close_operands,
    counts_back,
    is_constant,
    is_last_index,
    is_last_item,
    is_loop_variable,
    is_operation,
    is_range,
    is_reversed,
    stops_early,
    wider_operands,
)
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Call,
    Choice,
    Copy,
    Copying,
    Each,
    Field,
    Index,
    Loop,
    Mapping,
    Operation,
    Position,
    Slice,
    Text,
    Value,
    Write,
)


def picks_by_age(value: Value) -> bool:
    """Whether a value in the making of a set of messages, or of their indices, takes the oldest or newest."""
    match value:
        case Slice(lower=Operation(operator="len")):  # what one list has more than another
            return False
        case Slice() | Each(base=Slice()) | Position(base=Slice()):
            return True
        case Call(spelled="range", arguments=[start, _]):
            return counts_back(start)
        case Each(base=base) | Position(base=base):
            if is_range(base) and not any(map(is_last_index, base.operands())):
                return True
            walks = [value, *(each for each in wider_operands(base) if isinstance(each, Each))]
            return any(is_reversed(each.loop) and stops_early(each.loop, each) for each in walks)
    return False


def is_by_key(write: Write) -> bool:
    """Whether a write's key is a string, so that what it changes is no list."""
    key = write.key
    return isinstance(key, Text) or bool(key and key.annotation and key.annotation.names == ("str",))


def counts_system_messages(value: Value) -> bool:
    counted = close_operands(*value.operands()) if is_operation(value, "len") else []
    return any("system" in text_of(each).lower() for each in counted)


def moves_with_end(value: Value) -> bool:
    """Whether a part of an index counts from the end, or takes a share of the length."""
    is_share = is_operation(value, "?", "/") and any(map(is_count, close_operands(value)))
    return is_share or counts_back(value) or is_last_found(value)


def is_last_found(value: Value) -> bool:
    match value:
        case Each(loop=loop) | Position(loop=loop):
            return is_reversed(loop)
        case Choice(loop=Loop() as loop, options=[_, *later]) if not stops_early(
            loop, value
        ):  # each match overwrites it
            found = [each for option in later for each in (option.value, *option.value.operands())]
            is_match = any(isinstance(each.value, Choice) for each in later)
            return is_match and any(isinstance(each, Position) and each.loop is loop for each in found)
        case Call(spelled="max", arguments=[_], keywords=keywords):
            return "key" not in keywords.entries
    return is_last_item(value)


def stays_in_last_turn(loop: Loop, write: Write) -> bool:
    """Whether a backward walk ends at the first user or assistant message that it comes to."""
    exits = stops_early(loop, write) if is_reversed(loop) else []
    parts = [part for guard in exits for part in close_operands(guard.test)]
    keys = {each.key for each in parts if isinstance(each, Field) and isinstance(each.base, Each | Index)}
    return keys == {"role"} and not any(is_loop_variable(each) or is_constant(each, "system") for each in parts)


def loop_that_fills_and_asks(members: Value) -> Loop | None:
    """For a set of what a loop has seen so far, that loop."""
    loops = [loop for write in members.writes() for loop in write.place.loops if loop not in members.place.loops]
    tests = [use for use in members.uses if is_operation(use, "in", "not in")]
    return next((loop for loop in loops if tests and all(loop in test.place.loops for test in tests)), None)


def is_walked_so_far(members: Value) -> bool:
    """`turns[:i]` in a forward loop over the turns, which is the same for one turn however many follow it."""
    match members:
        case Slice(lower=None, upper=Position(loop=loop)):
            return loop in members.place.loops and not is_reversed(loop)
    return False


def is_filled_in_part(members: Value) -> bool:
    """Whether the loop that fills a set gives up on the way, or passes over the rest once it has enough."""
    for write in members.writes():
        for loop in (each for each in write.place.loops[-1:] if each not in members.place.loops):
            tested = [part for guard in write.place.guards(loop) for part in close_operands(guard.test)]
            if any(is_operation(each, "len") and members in each.operands() for each in tested):
                return is_reversed(loop)
            exits = [part for guard in stops_early(loop, write) for part in close_operands(guard.test)]
            if any(is_operation(each, "<", "<=", ">", ">=") for each in exits) and loop.source:
                return True
    return False


def is_count(value: Value) -> bool:
    return is_operation(value, "len") or (isinstance(value, Call) and value.spelled == "sum")


def counts_down(position: Position) -> bool:
    match position.base:
        case Call(spelled="range", arguments=[_, _, _]) | Copy(base=Call(spelled="range"), kind=Copying.REVERSED):
            return True
    return False


def looks_up_later_turns(test: Value) -> bool:
    """Whether a test reads a dict that the backward walk which it is in has been filling."""
    backward = {loop for loop in test.place.loops if is_reversed(loop)}
    tables = [each for each in close_operands(test) if isinstance(each, Mapping)] if backward else []
    loops = (set(write.place.loops) - set(table.place.loops) for table in tables for write in table.writes())
    return any(backward & each for each in loops)
