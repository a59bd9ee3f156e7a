"""Whether a history can come back from storage in a later run, and whether a value comes back with it."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from ptlint.conversations.history.loads import reads_shelf, reads_storage
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Change, Reading, Survey
from ptlint.conversations.timing.expressions import body_of, is_operation
from ptlint.conversations.timing.guards import runs_whenever
from ptlint.conversations.timing.purposes import names_turns
from ptlint.facts.describe import text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Global,
    Imported,
    Index,
    Items,
    Mapping,
    Operation,
    Slice,
    Spread,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Path
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.knowledge.effects import Changing

# Storage is often beyond the walk: behind a database, an event log or a framework. The way there has such a name.
_RESUMING_NAME = re.compile(r"resume|restore|(^|_)a?(re)?load|replay|hydrate|deseriali|from_(dict|json)")
_STEPS_TO_PARSER = 5


class Resumption:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    @cached_property
    def places(self) -> list[Fact]:
        """Where saved turns are read, or put in the history's place."""
        loads = [flow.fact for flow in self.history.loads if flow.fact]
        loads += [request.call for request in self.history.route.requests if request.is_resumed]
        lists = (flow for flow in self.history.flows if flow.tag.role is Role.HISTORY)
        kept = (flow for flow in lists if flow.tag.phase is not Phase.NEW)
        named = [flow.fact for flow in kept if flow.fact and _is_on_way_from_storage(flow.fact, flow.path)]
        return [*loads, *self._restoring_writes(), *(each for each in named if not _is_empty(each))]

    def _restoring_writes(self) -> list[Write]:
        slots = dict.fromkeys(slot for send in self.cadence.all_sends for slot in send.slots)
        writes = [write for slot in slots for write in self.graph.slots.assignments(slot)]
        return [each for each in writes if is_resuming(each.place.function) and not _is_empty(each.value)]

    @cached_property
    def follows_new_opening(self) -> bool:
        """Whether saved turns are added to what a new history opens with, and do not take its place."""
        ways = [each for flow in self.history.loads for each in flow.onward()]
        writes, values = {each.via for each in ways}, {each.value for each in ways}
        extensions = [write for write in self.cadence.additions.writes if _adds_many(write, values)]
        is_joined = any(_keeps_own_head(each, values) for each in ways)
        kept = [each.value for each in ways if each.tag and each.tag.phase is not Phase.WIRE]
        is_joined |= bool(self.places) and any(map(_leaves_out_system, [*kept, *(each.value for each in extensions)]))
        return is_joined or not all(self._follows_emptying(each) for each in extensions if each in writes)

    def _follows_emptying(self, addition: Write) -> bool:
        if isinstance(addition.target, Items) and not addition.target.items and addition.target.writes()[0] is addition:
            return True
        resets = self.cadence.resets.along_with(addition)
        made = [each.value if isinstance(each, Write) else each for each in resets]
        return bool(resets) and not any(isinstance(each, Items) and each.items for each in made)

    def rebuilds(self, change: Change) -> Iterator[Call]:
        """Where an object that renders a value as it is made is made again, and given the turns of the old one."""
        functions = (flow.fact.place.function for flow in change.flow.onward() if flow.fact)
        for cls in dict.fromkeys(function.owner for function in functions if function.is_constructor):
            for call in self.graph.calls.constructions(cls) if cls else ():
                if self._is_given_turns(call) and self.cadence.is_entered_late(call.place.function):
                    yield call

    def _is_given_turns(self, made: Call) -> bool:
        resuming = {each.place.function for each in self.places}
        calls = [each for each in body_of(made).calls if each.order > made.order and runs_whenever(made, each)]
        return any(
            names_turns(call.spelled) or any(site.function in resuming for site in self.graph.calls.callees(call))
            for call in calls
            if _RESUMING_NAME.search(call.spelled)
        )

    def brings_back(self, flow: Flow[Reading]) -> bool:
        """Whether a step of a value's way reads it from where the history is read, or sets it as that is restored."""
        is_in_record = isinstance(flow.value, Field | Index) and flow.value.base in self.history.rows
        if is_in_record or (self.history.loads and reads_shelf(self.graph, flow.value)):
            return not any(each.tag.chooses or isinstance(each.value, Text) for each in flow.onward())
        if is_saved_beside_turns(self.history, flow):
            return True
        if not flow.tag.whole:
            return False
        if isinstance(flow.value, Copy) and flow.value.kind is Copying.DECODED and flow.path:
            return any(each.place.function.module is flow.value.place.function.module for each in self.places)
        is_copied = isinstance(flow.value, Field) and flow.value.attribute and bool(flow.path)  # a whole set-up
        return isinstance(flow.via, Write) and self.restores(flow.via) and not is_copied

    def restores(self, write: Write) -> bool:
        """Whether a write sets a part of what is saved, beside the history."""
        function = write.place.function
        is_read = isinstance(write.value, Field | Index | Choice) or is_operation(write.value, "or", "default")
        is_read |= reads_storage(write.value)
        return is_read and is_resuming(function) and any(each.place.function is function for each in self.places)


def is_saved_beside_turns(history: History, read: Flow[Reading]) -> bool:
    """Whether the store that has the turns gives a single row, which is sent as it is."""
    if not read.fact or read.tag.chooses or not reads_storage(read.fact):
        return False
    way, store = [each.value for each in read.onward()], read.fact.place.function
    if any(isinstance(each, Text | Each) or is_operation(each, "+") for each in way):
        return False
    if not read.frame:
        return not history.rows.isdisjoint(way)
    loaders = (each.fact.place.function for each in history.loads if each.fact)
    return any(each.module is store.module and each.owner is store.owner for each in loaders)


def without_settings(survey: Survey) -> Survey:
    """A file that is parsed at the start defines the agent, and changes no more between runs than its code does."""
    return survey._replace(changes=[each for each in survey.changes if not (each.between_runs and _is_parsed(each))])


def _is_parsed(change: Change) -> bool:
    copies = (flow.value for flow in islice(change.flow.onward(), _STEPS_TO_PARSER) if isinstance(flow.value, Copy))
    return change.kind is Changing.FILE and any(each.kind is Copying.DECODED for each in copies)


def is_resuming(function: Function) -> bool:
    return not function.runs_at_import and bool(_RESUMING_NAME.search(function.name))


def _is_on_way_from_storage(fact: Fact, path: Path) -> bool:
    is_fetched = isinstance(fact, Call) and not (path or fact.meaning) and bool(_RESUMING_NAME.search(fact.spelled))
    return is_fetched or is_resuming(fact.place.function)


def _adds_many(write: Write, loaded: set[Value | Slot]) -> bool:
    return write.action is Action.EXTEND or any(loop.source in loaded for loop in write.place.loops[-1:])


def _keeps_own_head(joined: Flow[Any], loaded: set[Value | Slot]) -> bool:
    """As in `self.turns = self.turns[:1] + saved`."""
    match joined.value:
        case Operation(operator="+", parts=[first, _]) | Items(items=[first, Spread()]) if first not in loaded:
            return any(isinstance(each, Index | Slice) for each in (first, *first.operands()))
    return False


def _is_empty(fact: Fact | None) -> bool:
    match fact:
        case Items(items=[]):
            return not fact.writes()
        case Const() | Call(arguments=[], keywords=Mapping(entries={}, spreads=[]), function=Global() | Imported()):
            return not isinstance(fact, Call) or not fact.keywords.entries
    return False


def _leaves_out_system(turns: object) -> bool:
    kept = turns.writes() if isinstance(turns, Items) else []
    tests = [guard.test for write in kept for loop in write.place.loops[-1:] for guard in write.place.guards(loop)]
    return any("system" in text_of(test) for test in tests)
