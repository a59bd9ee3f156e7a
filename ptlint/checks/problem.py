"""What a check returns, and the labelled path that goes with it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ptlint.conversations.conversation import Conversation
from ptlint.facts.describe import name_of
from ptlint.facts.records import Fact, Value, Write
from ptlint.flow.calls import Site
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot

# Of a longer path, only these are shown.
_FIRST_STEPS = 2
_LAST_STEPS = 3


class Problem(NamedTuple):
    code: str
    fact: Fact
    message: str
    steps: tuple[tuple[Fact, str], ...] = ()
    subject: object = None  # the answer that the check went by, for a fix to start from
    only_cache: bool = False  # it restarts the prompt cache, and breaks no thinking


def path_to_request(conversation: Conversation, flow: Flow[Any], part: str) -> tuple[tuple[Fact, str], ...]:
    """The places where a value changes hands on its way from a flow to the request."""
    way = list(flow.onward())
    steps = list(filter(None, map(_handover, way)))
    if len(steps) > _FIRST_STEPS + _LAST_STEPS:
        del steps[_FIRST_STEPS:-_LAST_STEPS]
    if not conversation.is_assumed:
        steps.append((_request_at(conversation, way[-1]), f"sent as `{part}`"))
    return tuple(steps)


def _handover(flow: Flow[Any]) -> tuple[Fact, str] | None:
    receiver = flow.parent.value if flow.parent else None
    match flow.via, receiver:
        case Site() as site, _:
            return site.call, f"passed to `{site.function.name}`"
        case Write() as write, Slot(name=name):
            return write, f"kept in `{name}`"
        case _, Value() as call if flow.frame and call is flow.frame.site.call:
            return call, f"returned by `{flow.frame.site.function.name}`"
        case _, Value() as read if isinstance(flow.value, Slot):
            return read, f"read from `{flow.value.name}`"
    return None


def _request_at(conversation: Conversation, end: Flow[Any]) -> Fact:
    calls = [request.call for request in conversation.requests]
    return next((call for call in calls if end.fact and call.place.function is end.fact.place.function), calls[0])


def history_name(flows: Iterable[Flow[Any]]) -> str:
    """What the user calls the list that these flows are about."""
    for flow in flows:
        if isinstance(flow.value, Slot):
            return f"`{flow.value.name}`"
        if flow.value.name and not flow.path:
            return name_of(flow.value)
    return "the history"
