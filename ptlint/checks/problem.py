"""What a check returns, and the labelled path that goes with it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ptlint.conversations.conversation import Conversation
from ptlint.facts.describe import name_of
from ptlint.facts.records import Fact, Value, Write
from ptlint.flow.calls import Site
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot

_MOST_STEPS = 5


class Problem(NamedTuple):
    code: str
    fact: Fact
    message: str
    steps: tuple[tuple[Fact, str], ...] = ()
    subject: object = None  # the answer that the check went by, for a fix to start from
    only_cache: bool = False  # it restarts the prompt cache, and breaks no thinking


def path_to_request(conversation: Conversation, flow: Flow[Any], part: str) -> tuple[tuple[Fact, str], ...]:
    """The places where a value changes hands on its way from a flow to the request."""
    steps: list[tuple[Fact, str]] = []
    last = flow
    for each in flow.onward():
        parent, last = each.parent, each
        if isinstance(each.via, Site):
            steps.append((each.via.call, f"passed to `{each.via.function.name}`"))
        elif isinstance(each.via, Write) and parent and isinstance(parent.value, Slot):
            steps.append((each.via, f"kept in `{parent.value.name}`"))
        elif each.frame and parent and parent.value is each.frame.site.call and isinstance(parent.value, Value):
            steps.append((parent.value, f"returned by `{each.frame.site.function.name}`"))
        elif isinstance(each.value, Slot) and parent and isinstance(parent.value, Value):
            steps.append((parent.value, f"read from `{each.value.name}`"))
    if len(steps) > _MOST_STEPS:
        steps = steps[:2] + steps[2 - _MOST_STEPS :]
    requests = conversation.requests
    sending = next(
        (each for each in requests if last.fact and each.call.place.function is last.fact.place.function), requests[0]
    )
    return (*steps, *([] if conversation.is_assumed else [(sending.call, f"sent as `{part}`")]))


def history_name(flows: Iterable[Flow[Any]]) -> str:
    """What the user calls the list that these flows are about."""
    for flow in flows:
        if isinstance(flow.value, Slot):
            return f"`{flow.value.name}`"
        if flow.value.name and not flow.path:
            return name_of(flow.value)
    return "the history"
