"""Whether a reply, its content or a block is kept as it is, as opposed to only being read."""

from ptlint.facts.records import Call, Choice, Copy, Fact, Items, Mapping, Operation, Slice, Value, Write
from ptlint.knowledge.effects import LOGGING_CALL

_MOST_ALIASES_IN_A_ROW = 4


def is_kept_whole(value: Value, depth: int = 0) -> bool:
    return any(_keeps(use, value, depth) for use in value.uses if not _is_known_text(value, use))


def _keeps(use: Fact, value: Value, depth: int) -> bool:
    goes_on = depth < _MOST_ALIASES_IN_A_ROW
    match use:
        case Choice(uses=[], name=None):  # the function's result
            return True
        case Choice() | Copy() | Operation(operator="or" | "default" | "+") | Slice():
            return goes_on and is_kept_whole(use, depth + 1)
        case Call() if use.meaning:
            return goes_on and use.meaning is value and is_kept_whole(use, depth + 1)
        case Call():
            return use.spelled != "enumerate" and not LOGGING_CALL.search(use.spelled)
        case Mapping() | Items():
            return True
        case Write():
            return use.value is value
    return False


def _is_known_text(value: Value, use: Fact) -> bool:
    """Whether the use is under `isinstance(value, str)`."""
    for guard in use.place.guards():
        match guard.test:
            case Operation(operator="isinstance", parts=[subject, Value(name="str")]) if (
                guard.truth and subject is value
            ):
                return True
    return False
