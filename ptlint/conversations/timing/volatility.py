"""What a value reads that can change between two requests of one conversation."""

from collections.abc import Iterator
from itertools import islice

from ptlint.conversations.history.shapes import is_built
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Change, Reading, Survey
from ptlint.conversations.timing.reads import VolatileReads
from ptlint.conversations.timing.state import State
from ptlint.facts.records import (
    Call,
    Const,
    Copy,
    Copying,
    Each,
    Index,
    Operation,
    Text,
    Value,
    Write,
)
from ptlint.files.declarations import Declarations
from ptlint.flow.calls import Site
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS, inputs
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import CACHING_DECORATORS, Changing

_MOST_STEPS = 3000
_LONGEST_CHOICE = 14  # steps from a test to what it reads; further away, a link is seldom real


class Volatility:
    def __init__(self, cadence: Cadence, declarations: Declarations) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph
        self.reads = VolatileReads(cadence, declarations)
        self.state = State(self.reads)

    def survey(self, starts: list[Source], as_test: bool = False, of_client: bool = False) -> Survey:
        changes: list[Change] = []
        hoists: list[Flow[Reading]] = []

        def step(flow: Flow[Reading]) -> Iterator[tuple[Source, Reading]]:
            if self.reads.reads_history(flow, changes, hoists) or (not of_client and self.reads.is_fixed(flow)):
                return
            if flow.tag.chooses and _is_far_from_choice(flow):
                return
            if isinstance(flow.value, Slot):
                yield from self.state.through_slot(flow, flow.value, changes)
            elif (isinstance(flow.value, Call) or not BODY_PARTS.intersection(flow.path[:1])) and (
                found := self.reads.change_in(flow, flow.value)
            ):
                changes.append(found)
            else:
                yield from self._inputs(flow, flow.value, changes)

        flows = self.graph.walk(
            [(start, Reading(chooses=as_test, whole=not as_test)) for start in starts],
            step,
            _MOST_STEPS // (10 if as_test or of_client else 1),
        )
        saved = any(
            flow.tag.whole and isinstance(flow.value, Copy) and flow.value.kind is Copying.DECODED for flow in flows
        )
        return Survey(changes, hoists, saved)

    def _inputs(self, flow: Flow[Reading], value: Value, changes: list[Change]) -> Iterator[tuple[Source, Reading]]:
        tag = flow.tag
        if isinstance(value, Text | Index | Operation) and not flow.path and not _passes_on(value):
            tag = tag._replace(whole=False, shared=False)
        elif isinstance(value, Copy) and value.kind is not Copying.SAME:
            tag = tag._replace(shared=False, whole=tag.whole and (bool(flow.path) or value.kind is not Copying.ENCODED))
        elif isinstance(value, Call) and not self.graph.calls.callees(value) and not value.meaning:
            tag = tag._replace(whole=tag.whole and is_built(self.graph, value), shared=False)
        elif isinstance(value, Each) or (isinstance(value, Operation) and value.operator == "+"):
            tag = tag._replace(shared=False)
        for source, chooses in inputs(self.graph, flow):
            onward = tag._replace(chooses=True, whole=False, shared=False) if chooses else tag
            if isinstance(source.via, Write) and self.state.is_harmless(source.via):
                continue
            if chooses and isinstance(source.value, Value) and self.cadence.leads_to_reset(source.value):
                continue
            if isinstance(source.via, Write) and not chooses and self.state.alters(flow, value, source):
                changes.append(Change(Changing.STATE, source.via, flow))
            elif not self.history.follows(flow, source):
                continue
            elif isinstance(source.via, Site):
                yield source, onward._replace(once=tag.once or self._is_given_once(value))
            else:
                entered = source.frame.site.function if source.frame and source.frame is not flow.frame else None
                cached = entered and CACHING_DECORATORS.intersection(entered.decorators)
                yield source, onward._replace(once=True) if cached else onward

    def _is_given_once(self, parameter: Value) -> bool:
        return not self.cadence.is_late(parameter)


def _passes_on(value: Value) -> bool:
    return isinstance(value, Operation) and value.operator in ("or", "default", "+") and not _is_textual(value)


def _is_textual(value: Operation) -> bool:
    return value.operator == "+" and any(isinstance(part, Const | Text) for part in value.parts)


def _is_far_from_choice(flow: Flow[Reading]) -> bool:
    beyond = next(islice(flow.onward(), _LONGEST_CHOICE, None), None)
    return beyond is not None and beyond.tag.chooses
