"""Whether a history can come back from storage in a later run, and whether a value comes back with it."""

import re
from functools import cached_property

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Reading
from ptlint.conversations.timing.expressions import is_operation
from ptlint.facts.outline import Function
from ptlint.facts.records import Choice, Copy, Copying, Fact, Field, Index, Items, Write
from ptlint.flow.graph import Flow

# Storage is often beyond the walk: behind a database, an event log or a framework. The way there has such a name.
_RESUMING_NAME = re.compile(r"resume|restore|(^|_)a?(re)?load|replay|hydrate|deseriali|from_(dict|json)")


class Resumption:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    @cached_property
    def places(self) -> list[Fact]:
        """Where saved turns are read, or put in the history's place."""
        loads = [flow.fact for flow in self.history.loads if flow.fact]
        loads += [request.call for request in self.history.route.requests if request.is_resumed]
        kept = (
            flow for flow in self.history.flows if flow.tag.role is Role.HISTORY and flow.tag.phase is not Phase.NEW
        )
        named = [flow.fact for flow in kept if flow.fact and _is_resuming(flow.fact.place.function)]
        return [*loads, *self._restoring_writes(), *(each for each in named if not _is_empty_list(each))]

    def _restoring_writes(self) -> list[Write]:
        slots = dict.fromkeys(slot for send in self.cadence.all_sends for slot in send.slots)
        writes = [write for slot in slots for write in self.graph.slots.assignments(slot)]
        return [each for each in writes if _is_resuming(each.place.function) and not self.cadence.resets.is_reset(each)]

    def brings_back(self, flow: Flow[Reading]) -> bool:
        """Whether a step of a value's way reads it from where the history is read, or sets it as that is restored."""
        if not flow.tag.whole:
            return False
        if isinstance(flow.value, Copy) and flow.value.kind is Copying.DECODED:
            return any(each.place.function.module is flow.value.place.function.module for each in self.places)
        return isinstance(flow.via, Write) and self.restores(flow.via)

    def restores(self, write: Write) -> bool:
        """Whether a write sets a part of what is saved, beside the history."""
        function = write.place.function
        is_read = isinstance(write.value, Field | Index | Choice) or is_operation(write.value, "or", "default")
        return is_read and _is_resuming(function) and any(each.place.function is function for each in self.places)


def _is_resuming(function: Function) -> bool:
    return not function.runs_at_import and bool(_RESUMING_NAME.search(function.name))


def _is_empty_list(fact: Fact) -> bool:
    return isinstance(fact, Items) and not fact.items and not fact.writes()
