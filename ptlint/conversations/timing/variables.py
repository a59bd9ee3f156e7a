"""Local variables that get a value after the first request, and those that get one only on first use."""

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.loads import reads_storage
from ptlint.conversations.history.roles import set_by_closures
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import (
    body_of,
    close_operands,
    is_loop_variable,
    is_operation,
    is_own_attribute,
)
from ptlint.conversations.timing.guards import empty_at
from ptlint.conversations.timing.purposes import names_turns
from ptlint.conversations.timing.writes import is_blank
from ptlint.facts.records import Call, Choice, Const, Copy, Fact, Field, Global, Index, Items, Mapping, Option, Value
from ptlint.flow.calls import call_given
from ptlint.knowledge.effects import LOGGING_CALL


def rebound_in_loop(cadence: Cadence, variable: Choice) -> Value | None:
    """A value that a variable is given between two passes of its loop."""
    pending = [option.value for option in variable.options[1:]]
    for value in pending:
        if isinstance(value, Choice) and value.name == variable.name:
            options = [each for each in value.options if not _goes_with_reset(cadence, each)]
            options.sort(key=lambda each: isinstance(each.value, Const))  # the telling ones first
            pending += [each.value for each in options if each.value not in pending]
        elif variable.loop in value.place.loops and cadence.is_late(value) and variable not in _missing_at(value):
            return value
    return None


def _goes_with_reset(cadence: Cadence, option: Option) -> bool:
    resets = cadence.resets.within(option.value.place.function)
    return any(reset.place.guard in option.guards for reset in resets)


def rebound_by_closure(cadence: Cadence, variable: Choice) -> Value | None:
    """A value that a nested function gives to a `nonlocal` variable between two requests."""
    new = (each for each in set_by_closures(variable) if variable not in _missing_at(each) and not is_blank(each))
    return next((each for each in new if not cadence.is_late(variable) and cadence.is_between_requests(each)), None)


def fills_closure(value: Value) -> bool:
    """Whether a nested function gives a value to a `nonlocal` variable only while that is empty."""
    outer = value.place.function.outer
    shared = [use for use in value.uses if isinstance(use, Choice) and use.place.function is outer]
    return any(each in _missing_at(value) and sum(map(is_blank, each.operands())) == 1 for each in shared)


def fills_store(value: Value) -> bool:
    """Whether a value is made only if a look-up found none, and is then handed to a call that keeps it."""
    found = [each for use in value.uses if isinstance(use, Choice) for each in use.operands() if each is not value]
    is_for_want_of_one = any(isinstance(each, Call | Field | Index) and each in empty_at(value) for each in found)
    holders = [value] if is_for_want_of_one or any(map(reads_storage, empty_at(value))) else []
    for each in holders:
        holders += [use for use in each.uses if isinstance(use, Items | Copy) and use not in holders]
        holders += [use for use in each.uses if isinstance(use, Call) and isinstance(use.meaning, Copy)]
    calls = (call for each in holders for use in each.uses if (call := call_given(each, use)))
    return any(call.place is value.place and not call.uses and not LOGGING_CALL.match(call.spelled) for call in calls)


def is_lazy(cadence: Cadence, fact: Fact) -> bool:
    """Whether a fact fills a variable that starts out empty, or an entry of a dict, only on the first pass."""
    for variable in filter(is_loop_variable, _missing_at(fact)):
        first, *later = variable.operands()
        fills = computed_from(later)
        is_emptied = any(is_blank(each) and each.name == variable.name and each is not first for each in fills)
        if fact in fills and not is_emptied and not cadence.is_late(first):
            return True
    stores = [each for each in body_of(fact).writes if each.call and each.call.spelled == "setdefault"]
    kept = [each for each in stores if each.constant_key and _lasts(cadence, each.target)]
    return any(fact in close_operands(each.value) for each in kept if each.value)


def _lasts(cadence: Cadence, container: Value) -> bool:
    if isinstance(container, Mapping):
        return len(container.writes()) == 1 and not cadence.is_late(container)
    return isinstance(container, Global) or is_own_attribute(container)


def _missing_at(fact: Fact) -> list[Value]:
    """Also the `x` of `x or make()`."""
    fallbacks = [each for each in (fact, *(fact.uses if isinstance(fact, Value) else ())) if is_operation(each, "or")]
    return [*empty_at(fact), *(each.operands()[0] for each in fallbacks)]


def starts_record(value: Value) -> bool:
    """Whether a value is put beside an empty list of turns for want of a saved record, and so is saved with them."""
    records = (use for use in value.uses if isinstance(use, Mapping) and not call_given(value, use))
    lists = (each for record in records for key, each in record.entries.items() if names_turns(key))
    is_fallback = bool(value.place.handler or value.place.guard)
    return is_fallback and any(isinstance(each, Items) and not each.items and not each.writes() for each in lists)
