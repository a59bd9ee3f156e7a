"""Parameters that their callers fill differently from turn to turn, or can be expected to."""

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Reading
from ptlint.conversations.timing.expressions import body_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Const, Param
from ptlint.flow.graph import Flow
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import Changing


def varying_argument(cadence: Cadence, flow: Flow[Reading], parameter: Param) -> Changing | None:
    """Whether a parameter of a function that sends is the user's input, or a switch that differs between turns."""
    function = parameter.place.function
    is_container = parameter.annotation and not parameter.annotation.is_scalar
    if flow.path or is_container or is_receiver(parameter):
        return None
    if function not in cadence.spine or not cadence.is_late(parameter):
        return None
    if cadence.graph.calls.callers(function):
        return Changing.COUNTER if flow.tag.chooses and _is_flipped_by_caller(cadence, parameter) else None
    if not flow.tag.whole and _goes_into_message(cadence, parameter):
        return Changing.INPUT
    keeps_history = any(send.slots for send in cadence.spine[function])
    return Changing.COUNTER if flow.tag.chooses and keeps_history and _is_switch(parameter) else None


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


def _goes_into_message(cadence: Cadence, parameter: Param) -> bool:
    """Whether a parameter is added to the history, in its own function or by a helper."""
    body, calls, history = body_of(parameter), cadence.graph.calls, cadence.history
    added = [write.value for write in body.writes if write.value and write in cadence.additions.writes]
    for call in body.calls:
        if not call.meaning and any(site.function in cadence.additions.adders for site in calls.callees(call)):
            added.append(call)
    for value in added:
        parts = computed_from([value])
        is_reply = any(part in history.route.sends for part in parts)
        if parameter in parts and not is_reply:
            return True
    return False
