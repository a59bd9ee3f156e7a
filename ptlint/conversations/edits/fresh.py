"""Lists of one round's calls or results, which are joined to the history and hold nothing that was sent."""

import re

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.requests.request import Client
from ptlint.facts.records import Call, Field, Value
from ptlint.flow.slots import Slot

_NAMES_A_ROUND = re.compile(r"(\w+_)?(calls|tool_(results|outputs|uses|responses))")


def is_fresh(history: History, turns: Turn) -> bool:
    """Whether a list only seems to hold earlier turns because its calls or results come from outside."""
    is_of_round = False
    for flow in turns.upstream(lambda each: each.tag.role is Role.HISTORY and each in history.with_past):
        if history.is_unknown(flow):
            is_of_round = _is_of_round(history, flow.value)
            if not is_of_round:
                return False
        elif isinstance(flow.value, Slot) or (not flow.path and history.is_store(flow)):
            return False
    return is_of_round


def _is_of_round(history: History, made: Value | Slot) -> bool:
    if isinstance(made, Slot):
        return False
    if _NAMES_A_ROUND.fullmatch(made.name or ""):
        return True
    if isinstance(made, Call) and any(each.value is made and each.tag.phase is Phase.NEW for each in history.flows):
        return True  # it is sent, and only then stored
    given = made.arguments if isinstance(made, Call) else []
    return any(_is_reply(history, each) for each in given) and not any(map(history.holds_turns, given))


def _is_reply(history: History, given: Value) -> bool:
    """Whether a value is a model's reply, or the tool calls in one."""
    name = given.key if isinstance(given, Field) else given.name
    requests = (each for each in history.route.requests if each.client is not Client.AGENT)
    return bool(_NAMES_A_ROUND.fullmatch(str(name))) or any(each.call is given for each in requests)
