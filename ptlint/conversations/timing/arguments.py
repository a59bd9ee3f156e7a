"""Parameters of an entry point that its callers can be expected to fill differently from turn to turn."""

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Reading
from ptlint.conversations.timing.expressions import body_of
from ptlint.facts.records import Action, Const, Param
from ptlint.flow.graph import Flow
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import Changing


def varying_argument(cadence: Cadence, flow: Flow[Reading], parameter: Param) -> Changing | None:
    """For a parameter that no caller in the project fills: whether it is the user's input or a per-turn switch."""
    function = parameter.place.function
    is_container = parameter.annotation and not parameter.annotation.is_scalar
    if flow.path or is_container or is_receiver(parameter) or cadence.graph.calls.callers(function):
        return None
    if function not in cadence.spine or not cadence.is_late(parameter):
        return None
    if _goes_into_message(cadence.history, parameter):
        return Changing.INPUT
    keeps_history = any(send.slots for send in cadence.spine[function])
    return Changing.COUNTER if flow.tag.chooses and keeps_history and _is_switch(parameter) else None


def _is_switch(parameter: Param) -> bool:
    """`stream=` only picks how the same request is sent."""
    is_boolean = isinstance(parameter.default, Const) and isinstance(parameter.default.value, bool)
    return is_boolean and "stream" not in (parameter.name or "")


def _goes_into_message(history: History, parameter: Param) -> bool:
    """Whether a parameter is added to the history, in its own function or by a helper."""
    body, calls = body_of(parameter), history.graph.calls
    writes = [write for write in body.writes if write in history.mutations]
    added = [write.value for write in writes if write.value and write.action in (Action.APPEND, Action.EXTEND)]
    appenders = {write.place.function for write in history.mutations if write.action is Action.APPEND}
    for call in body.calls:
        if not call.meaning and any(site.function in appenders for site in calls.callees(call)):
            added.append(call)
    for value in added:
        parts = computed_from([value])
        is_reply = any(part in history.route.sends for part in parts)
        if parameter in parts and not is_reply:
            return True
    return False
