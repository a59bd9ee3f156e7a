"""Attributes, globals and containers that are written to between two requests."""

from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import entries_of, is_built
from ptlint.conversations.requests.request import Client
from ptlint.conversations.timing.cadence import conditions, known_empty
from ptlint.conversations.timing.changes import Change, Reading, anchor
from ptlint.conversations.timing.reads import VolatileReads
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Field,
    Global,
    Items,
    Mapping,
    Operation,
    Param,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Path
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS, is_cache_marker
from ptlint.flow.mutations import ANY, Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.api import refuses_system_messages
from ptlint.knowledge.effects import Changing


class State:
    def __init__(self, reads: VolatileReads) -> None:
        self.reads, self.cadence, self.history, self.graph = reads, reads.cadence, reads.history, reads.graph

    def is_new(self, write: Write) -> bool:
        """Whether a write gives something other than what was there: an argument, or the old value extended."""
        values = computed_from([write.value])[:30] if write.value else []
        extends = any(isinstance(each, Field) and each.key == write.constant_key for each in values)
        is_given = any(
            isinstance(each, Param) and not is_receiver(each) and not self.history.holds_turns(each) for each in values
        )
        is_literal = isinstance(write.value, Const | Global) or write.action not in (Action.STORE, Action.ASSIGN)
        return extends or is_literal or (is_given and write.place.function not in self.cadence.spine)

    def alters(self, flow: Flow[Reading], container: Value, source: Source) -> bool:
        """Whether a write changes a container between requests, as opposed to helping to build it."""
        write = source.via
        assert isinstance(write, Write)
        if write.action is Action.UPDATE and flow.path and not isinstance(write.value, Mapping):
            return False
        made, written = anchor(flow), source.frame.outermost if source.frame else write
        if (flow.tag.once and not flow.tag.shared) or isinstance(container, Field):
            return False
        if isinstance(container, Param):  # in a snippet, the caller's own `tools`
            return all(each.client is Client.ASSUMED for each in self.history.route.requests) and self.cadence.is_late(
                written
            )
        if made.place.function is written.place.function:
            function = made.place.function
            loops = [loop for loop in written.place.loops if loop not in made.place.loops]
            sent = [send.call.order for send in self.cadence.spine.get(function, [])]
            between = any(made.order < order < written.order for order in sent) and max(sent) > written.order
            if not between and not any(self.cadence.is_turn_loop(loop, function) for loop in loops):
                return False
            return self.cadence.is_late(written) and not (flow.path and _is_set_for_every_request(write))
        return made.place.function.runs_at_import and self.cadence.is_late(written)

    def is_harmless(self, write: Write) -> bool:
        if write.action in (Action.SORT, Action.REVERSE):
            return True
        origins = (
            self.graph.origins(write.value) if write.value and write.action in (Action.APPEND, Action.INSERT) else []
        )
        return bool(origins) and all(
            "defer_loading" in entries_of(self.graph, each.value) for each in origins if isinstance(each.value, Value)
        )

    def _is_for_older_models(self, write: Write) -> bool:
        """Whether a write is in a branch for the models that refuse system messages, which run no check."""
        tests = [test for guard in write.place.guards() for test, truth in conditions(guard) if truth]
        models = [word for test in tests for word in self.graph.strings(test) if word.startswith("claude-")]
        return bool(models) and all(map(refuses_system_messages, models))

    def through_slot(self, flow: Flow[Reading], slot: Slot, changes: list[Change]) -> Iterator[tuple[Source, Reading]]:
        is_read_late = self.reads.is_late(flow)
        yield from self._assigned(flow, slot, changes, is_read_late)
        if is_read_late or flow.tag.shared:
            yield from self._mutated(flow, slot, changes)

    def _assigned(
        self, flow: Flow[Reading], slot: Slot, changes: list[Change], is_read_late: bool
    ) -> Iterator[tuple[Source, Reading]]:
        once, again = flow.tag._replace(once=True), flow.tag._replace(shared=False)
        assignments = self.graph.slots.assignments(slot)
        late = [write for write in assignments if is_read_late and self.cadence.is_late_write(write)]
        late = [] if late and self.cadence.is_made_for_each_request(slot) else late
        is_cache = any(_fills_in(write, slot.name) for write in assignments)
        sources = list(self.graph.sources.direct(slot, flow.path, None))
        for source in sources:
            write = source.via
            if write not in late or not isinstance(write, Write):
                yield source, once
            elif _fills_in(write, slot.name):
                yield source, again if any(_is_blank(each.value) for each in late) else once
            elif _repeats_another(write, [each.value for each in sources if each is not source]) or self._only_holds(
                write, flow.path
            ):
                yield source, again
            elif not (self._is_for_older_models(write) or (is_cache and _is_blank(write.value))):
                changes.append(Change(Changing.STATE, write, flow))

    def _only_holds(self, write: Write, path: Path) -> bool:
        """Whether what is assigned is a computed object around the wanted part, which may be the same as before."""
        value = write.value
        if not path or path[0] == ELEMENT or value is None:
            return False
        if is_built(self.graph, value):
            return str(path[0]) not in entries_of(self.graph, value)
        return isinstance(value, Call | Copy | Field) or path[0] in BODY_PARTS

    def _mutated(self, flow: Flow[Reading], slot: Slot, changes: list[Change]) -> Iterator[tuple[Source, Reading]]:
        tag, slots = flow.tag, self.graph.slots
        reads = slots.reads(slot) if tag.whole and not flow.path[1:] else slots.mutating_reads(slot)
        wanted = flow.path + (ANY,) * (3 if tag.whole else 1)
        for mutation in (each for read in reads for each in self.graph.mutations.of(read, wanted)):
            write, sites = mutation.write, mutation.alias.sites
            if _is_beside(mutation, flow.path) or is_cache_marker(mutation) or self.is_harmless(write):
                continue
            is_late = self.cadence.is_late(sites[0].call) if sites else self.cadence.is_late_write(write)
            is_state = not (is_late and self.cadence.is_made_for_each_request(slot))
            if is_state and is_late and not _fills_in(write, slot.name):
                changes.append(Change(Changing.STATE, write, flow))
            elif write.value:
                source = Source(write.value, (), self.graph.mutations.frame(mutation, None), write)
                yield source, tag._replace(once=tag.once or is_state)


def _is_set_for_every_request(write: Write) -> bool:
    """A key of a reused request dict that is stored on every pass is as stable as what is stored."""
    return write.action is Action.STORE and all(
        guard.early or isinstance(guard.test, Const) for guard in write.place.guards()
    )


def _is_blank(value: Value | None) -> bool:
    return isinstance(value, Const) and not value.value


def _fills_in(write: Write, name: str) -> bool:
    """Whether a write happens only while its slot is still empty, as in a cache filled on first use."""
    if write.action not in (Action.ASSIGN, Action.STORE):
        return False
    if (write.call and write.call.uses) or (
        isinstance(write.value, Operation) and write.value.operator == "or" and name in text_of(write.value.parts[0])
    ):
        return True
    tested = computed_from([value for guard in write.place.guards() for value in known_empty(guard)])
    names = {each.key if isinstance(each, Field) else each.name for each in tested}
    flags = (
        {each.constant_key for each in write.place.function.lowered.writes if _is_flag(each)}
        if write.place.function.lowered
        else set()
    )
    return (
        name in names
        or bool(names & flags - {None})
        or any(isinstance(each, Const) and each.value == name for each in tested)
    )


def _is_flag(write: Write) -> bool:
    return write.action is Action.ASSIGN and isinstance(write.value, Const) and write.value.value is True


def _repeats_another(write: Write, values: list[Value | Slot]) -> bool:
    """Whether an assignment builds the value in the usual way, so that only its inputs can make it differ."""
    value = write.value
    if not isinstance(value, Call | Text | Items | Choice) or any(
        isinstance(each, Field) and each.key == write.constant_key for each in computed_from([value])
    ):
        return False
    others = [each for each in values if isinstance(each, Value) and not _is_blank(each)]
    others = [each for each in others if not (isinstance(each, Items | Mapping) and not each.operands())]
    if isinstance(value, Call) and any(isinstance(argument, Const | Param) for argument in value.arguments):
        return not others
    return not others or any(spelling_of(other) == spelling_of(value) for other in others)


def _is_beside(mutation: Mutation, path: Path) -> bool:
    """Whether a write is to another part of a value than the one at the path."""
    write, depth = mutation.write, len(mutation.alias.inside)
    if depth >= len(path):
        return write.action is Action.ASSIGN and not depth
    if write.action is Action.UPDATE:
        return not (isinstance(write.value, Mapping) and path[depth] in (*write.value.entries, ELEMENT))
    return isinstance(write.constant_key, str) and path[depth] not in (write.constant_key, ELEMENT)
