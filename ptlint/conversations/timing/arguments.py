"""Parameters that their callers fill differently from turn to turn, or can be expected to."""

import re

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Reading
from ptlint.conversations.timing.expressions import body_of, close_operands, is_constant, root_of, wider_operands
from ptlint.conversations.timing.purposes import names_prefix
from ptlint.conversations.timing.writes import is_blank
from ptlint.facts.outline import Function
from ptlint.facts.records import Const, Field, Operation, Param, Value
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import REQUEST_OPTION, Changing

_NAMES_SESSION = re.compile(r"(^|_)(id|key|name|path|dir|session|user)$")  # says which history a message goes to


def varying_argument(cadence: Cadence, flow: Flow[Reading], parameter: Param) -> Changing | None:
    """Whether a parameter of a function that sends is the user's input, or a switch that differs between turns."""
    function = parameter.place.function
    is_container = (declared := parameter.annotation) and not (declared.is_scalar or "str" in declared.names)
    if flow.path or is_container or is_receiver(parameter):
        return None
    if function not in cadence.spine or not cadence.is_late(parameter):
        return None
    is_said = not _NAMES_SESSION.search(parameter.name or "") and not names_prefix(parameter.name or "")
    if not flow.tag.whole and is_said and (_goes_into_message(cadence, parameter) or _is_turn(cadence, parameter)):
        return Changing.INPUT
    if cadence.graph.calls.callers(function):
        return Changing.COUNTER if flow.tag.chooses and _is_flipped_by_caller(cadence, parameter) else None
    keeps_history = any(send.slots for send in cadence.spine[function])
    return Changing.COUNTER if flow.tag.chooses and keeps_history and _is_switch(parameter) else None


def tests_request_option(test: Value | Slot) -> bool:
    return isinstance(test, Value) and any(map(_is_named_as_option, close_operands(test)))


def _is_named_as_option(value: Value) -> bool:
    name = value.key if isinstance(value, Field) else value.name if isinstance(value, Param) else None
    return bool(REQUEST_OPTION.fullmatch(name or ""))


def is_request_option(cadence: Cadence, flow: Flow[Reading], value: Param | Field) -> bool:
    """Whether a value is an option, such as the form of the reply, that a caller outside the project gives."""
    given = root_of(value)
    is_named = _is_named_as_option(value) or _is_named_as_option(given)
    return is_named and not flow.tag.once and _is_left_to_callers(cadence, given, flow.frame)


def forbids_tools(cadence: Cadence, test: Operation, frame: Frame | None) -> bool:
    """Whether a test is for a `tool_choice` of none, and some request can have that."""
    if not any(is_constant(each, "none") for each in test.parts):
        return False
    parts = wider_operands(test)
    choices = [each for each in parts if "tool_choice" in (each.name, isinstance(each, Field) and each.key)]
    return any(
        "none" in cadence.graph.constants(each, (), frame) or _is_left_to_callers(cadence, root_of(each), frame)
        for each in choices
    )


def _is_left_to_callers(cadence: Cadence, value: Value, frame: Frame | None) -> bool:
    """Whether a value is passed down, and not kept on the way, from outside the project or by only some callers."""
    for flow in cadence.graph.trace(value, (), frame) if not is_receiver(value) else ():
        is_given = isinstance(given := flow.value, Param) and not flow.frame and not is_receiver(given)
        if is_given and isinstance(given, Param) and not any(isinstance(each.value, Slot) for each in flow.onward()):
            function = given.place.function
            is_open = not cadence.graph.calls.callers(function)
            is_setting = any(isinstance(each.value, Slot) for each in flow.upstream())
            if (is_open or (not is_setting and _is_optional(cadence, given))) and cadence.is_entered_late(function):
                return True
    return False


def _is_optional(cadence: Cadence, option: Param) -> bool:
    """Whether some of the calls that send the history give an option, and others do not."""
    calls = cadence.graph.calls
    sites = calls.callers(option.place.function) if _is_named_as_option(option) else ()
    sending = [site for site in sites if site.call in cadence.calls_that_send(site.call.place.function)]
    given = [[value for value, inside in calls.arguments(site, option) if not inside] for site in sending]
    return len({all(map(is_blank, values)) for values in given}) > 1


def _is_flipped_by_caller(cadence: Cadence, parameter: Param) -> bool:
    """Whether one function sends the history with a switch on, and also with it off."""
    calls = cadence.graph.calls
    given: dict[Function, set[object]] = {}
    for site in calls.callers(parameter.place.function) if _is_switch(parameter) else ():
        caller = site.call.place.function
        if site.call in cadence.calls_that_send(caller):
            values = [value for value, _ in calls.arguments(site, parameter)] or [parameter.default or parameter]
            given.setdefault(caller, set()).update(each.value for each in values if isinstance(each, Const))
    return any(settings >= {True, False} for settings in given.values())


def _is_switch(parameter: Param) -> bool:
    """`stream=` only picks how the same request is sent."""
    is_boolean = isinstance(parameter.default, Const) and isinstance(parameter.default.value, bool)
    return is_boolean and "stream" not in (parameter.name or "")


def _is_turn(cadence: Cadence, text: Param) -> bool:
    """Whether it is the content of a user's turn that is kept, in a history that is made anew with each turn."""
    history = cadence.history
    kept = (made for flow, made in history.built(Role.MESSAGE) if flow.tag.phase is Phase.KEPT and made in text.uses)
    return any(history.role_of(made, None) == "user" for made in kept)


def _goes_into_message(cadence: Cadence, parameter: Param, through_helpers: bool = True) -> bool:
    """Whether a parameter is added to the history, in its own function or by a helper."""
    body, calls = body_of(parameter), cadence.graph.calls
    added = [write.value for write in body.writes if write.value and write in cadence.additions.writes]
    for call in body.calls if through_helpers else ():
        if any(site.function in cadence.additions.adders for site in calls.callees(call)):
            passed = [(given, taken) for given in call.given() for _, taken, _ in calls.receivers(call, given)]
            added += [given for given, taken in passed if _goes_into_message(cadence, taken, False)]
    sends = cadence.calls_that_send(parameter.place.function)
    return any(parameter in computed_from([value], without=sends) for value in added if value not in sends)
