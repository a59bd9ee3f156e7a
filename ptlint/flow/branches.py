"""The branches that a call cannot take, because of a constant that it passes or a default that it leaves."""

from collections.abc import Iterable

from ptlint.facts.records import Const, Guard, Operation, Param, Value
from ptlint.flow.arithmetic import UNKNOWN, apply, combine
from ptlint.flow.calls import Calls, Frame


def can_take(calls: Calls, guards: Iterable[Guard], frame: Frame | None) -> bool:
    return not frame or all(_truth(calls, guard.test, frame) in (None, guard.truth) for guard in guards)


def _constant(calls: Calls, value: Value, frame: Frame | None) -> object:
    """What a literal is, or a parameter that the calls entered so far give one. Otherwise `UNKNOWN`."""
    if isinstance(value, Const):
        return value.value
    if isinstance(value, Param) and not value.stars and frame and (own := frame.of(value.place.function)):
        match calls.arguments(own.site, value):
            case [(given, ())]:
                return _constant(calls, given, own.outer)
            case [] if isinstance(value.default, Const) and not own.site.call.deferred:
                return value.default.value
    return UNKNOWN


def _truth(calls: Calls, test: Value, frame: Frame) -> bool | None:
    match test:
        case Operation(operator="and" | "or"):
            return combine([_truth(calls, part, frame) for part in test.parts], decisive=test.operator == "or")
        case Operation(operator="not" | "bool", parts=[inner]):
            return None if (truth := _truth(calls, inner, frame)) is None else truth == (test.operator == "bool")
        case Operation(operator="==" | "!=" | ">"):
            result = apply(test.operator, [_constant(calls, part, frame) for part in test.parts])
        case _:
            result = _constant(calls, test, frame)
    return None if result is UNKNOWN else bool(result)
