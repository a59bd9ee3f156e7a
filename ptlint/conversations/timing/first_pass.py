"""Tests that let code run only the first time that it is reached."""

from ptlint.conversations.timing.expressions import arguments_in, body_of, is_operation, is_same_read
from ptlint.conversations.timing.guards import certainties, known_empty
from ptlint.facts.records import Action, Choice, Const, Fact, Field, Loop, Operation, Position, Value, Write


def is_on_first_pass(fact: Fact, loop: Loop, sends: list[Value]) -> bool:
    """For `if index == 0`, and for a flag that is the only test on the way and is thrown for good."""
    shared = {guard for send in sends if loop in send.place.loops for guard in send.place.guards(loop)}
    guards = [guard for guard in fact.place.guards(loop) if not guard.early and guard not in shared]
    if any(isinstance(each, Position) and each.loop is loop for guard in guards for each in known_empty(guard)):
        return True
    match [each for guard in guards for each in certainties(guard)]:
        case [(Choice(options=[first, *others]) as flag, truth)] if flag.loop is loop:
            later = [each for other in others for each in _settings(other.value, flag)]
            return _is(first.value, truth) and bool(later) and all(_is(each, not truth) for each in later)
    return False


def _settings(value: Value, flag: Choice) -> list[Value]:
    if isinstance(value, Choice) and not value.loop:
        return [each for option in value.operands() for each in _settings(option, flag)]
    return [] if value is flag else [value]


def _is(value: Value, truth: bool) -> bool:
    return isinstance(value, Const) and bool(value.value) == truth


def shuts_own_gate(write: Write) -> bool:
    """Whether a write's branch makes its test fail from then on: it adds what was missing, or sets the attribute."""
    guard = write.place.guard
    match list(certainties(guard)) if guard and not write.place.loops else []:
        case [(Operation(operator="in" | "not in" as operator, parts=[item, whole]), truth)]:
            is_assigned = write.action is Action.ASSIGN and isinstance(whole, Field) and whole.key == write.constant_key
            is_added = is_assigned or is_same_read(whole, write.target)
            return truth == (operator == "not in") and is_added and not arguments_in(item)
        case [(Operation(parts=[_, Const(value=name)]) as test, False)] if is_operation(test, "hasattr"):
            return any(each.constant_key == name for each in body_of(write).writes)
    return False
