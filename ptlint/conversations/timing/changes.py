"""What a walk over the inputs of a value finds."""

from typing import Any, NamedTuple

from ptlint.conversations.timing.purposes import names_prefix
from ptlint.facts.outline import Function
from ptlint.facts.records import Fact
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.knowledge.effects import Changing


class Reading(NamedTuple):
    """How the walk came to a value."""

    once: bool = False  # evaluated once for the conversation, whatever the code around it does
    chooses: bool = False  # it picks the result, and is no part of it
    whole: bool = True  # it is the result itself, or an item in it
    shared: bool = True  # and it is the same object, not a copy

    @property
    def is_sent(self) -> bool:
        return self.whole and not self.chooses


class Change(NamedTuple):
    """Something that a value is made from, and that can differ between two requests."""

    kind: Changing
    origin: Fact  # the volatile call, or the write that changes state
    flow: Flow[Reading]
    between_runs: bool = False  # only from one process to the next
    is_direct: bool = False  # the value that is sent is itself reassigned or mutated


class Survey(NamedTuple):
    """All that the walk found for one value."""

    changes: list[Change]
    hoists: list[Flow[Reading]]  # elements of the history that it is made from
    is_saved: bool  # it can come from storage


def anchor(flow: Flow[Any]) -> Fact:
    """The expression that leads to a flow's value in the outermost function on its way."""
    while isinstance(flow.value, Slot) and flow.parent:
        flow = flow.parent
    assert flow.fact
    return flow.frame.outermost if flow.frame else flow.fact


def names_part(flow: Flow[Any], name: str) -> bool:
    """Whether a variable is called what the part of the request is that a walk began with."""
    if not names_prefix(name):
        return False
    *_, start = flow.onward()
    return ("tool" in name) == any("tool" in str(key) for key in start.path)


def is_entered_on_the_way(flow: Flow[Reading], function: Function) -> bool:
    return any(each.frame and each.frame.site.function is function for each in flow.onward())
