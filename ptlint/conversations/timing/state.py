"""Attributes, globals and containers that are written to between two requests."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ptlint.conversations.timing import writes
from ptlint.conversations.timing.changes import Change, Reading, anchor, is_entered_on_the_way, names_part
from ptlint.conversations.timing.expressions import (
    arguments_in,
    body_of,
    close_operands,
    is_constant,
    is_operation,
    is_own_attribute,
    wider_operands,
)
from ptlint.conversations.timing.guards import empty_at
from ptlint.conversations.timing.lifetimes import Lifetimes
from ptlint.conversations.timing.purposes import names_prefix
from ptlint.conversations.timing.reads import VolatileReads
from ptlint.conversations.timing.resumption import Resumption
from ptlint.conversations.timing.slot_mutations import SlotMutations
from ptlint.conversations.timing.variables import fills_closure, fills_store, starts_record
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Fact,
    Field,
    Global,
    Mapping,
    Param,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS
from ptlint.flow.slots import SessionEntry, Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import CACHING_DECORATORS, Changing

# What one step of the walk finds: a change, or a value to look into.
Found = Change | tuple[Source, Reading]


class State:
    def __init__(self, reads: VolatileReads, resumption: Resumption) -> None:
        self.resumption, self.lifetimes = resumption, Lifetimes(reads.cadence)
        self.mutations = SlotMutations(reads.cadence, self.lifetimes)
        self.reads, self.cadence, self.history, self.graph = reads, reads.cadence, reads.history, reads.graph

    def is_new(self, write: Write) -> bool:
        """Whether a write gives something other than what was there: an argument, or the old value extended."""
        if isinstance(write.value, Const | Global) or write.action not in (Action.STORE, Action.ASSIGN):
            return True
        given = [write.value] if write.value else []
        is_told = not all(map(self.history.holds_turns, arguments_in(*given)))
        is_extended = writes.reads_old_value(write, wider_operands(*given))
        return is_extended or (is_told and write.place.function not in self.cadence.spine)

    def alters(self, container: Flow[Reading], write: Write, frame: Frame | None) -> bool:
        """Whether a write changes a container between requests, as opposed to helping to build it."""
        if container.path and writes.updates_other_keys(write, container.path[0]):
            return False
        if (container.tag.once and (container.path or not container.tag.shared)) or isinstance(container.value, Field):
            return False
        made, written = anchor(container), frame.outermost if frame else write
        if isinstance(container.value, Param):  # in a snippet, the caller's own `tools`
            is_in_use = self.history.route.is_assumed
        elif made.place.function is written.place.function:
            is_routine = bool(container.path) and writes.is_set_for_every_request(write)
            is_in_use = not is_routine and self._is_sent_between(made, written)
        else:
            is_in_use = made.place.function.runs_at_import
        is_repeatable = write.action is Action.STORE and write.constant_key and not writes.accumulates(write)
        is_conversion = is_repeatable and is_entered_on_the_way(container, write.place.function)
        return is_in_use and not is_conversion and self.cadence.is_late(written)

    def _is_sent_between(self, made: Fact, written: Fact) -> bool:
        """Whether a local container is sent both before and after a write."""
        function = made.place.function
        sent = [call.order for call in self.cadence.calls_that_send(function)]
        if any(made.order < order < written.order for order in sent) and written.order < max(sent):
            return True
        loops = [loop for loop in written.place.loops if loop not in made.place.loops]
        return any(self.cadence.is_turn_loop(loop, function) for loop in loops)

    def through_slot(self, flow: Flow[Reading], slot: Slot) -> Iterator[Found]:
        is_read_late = self.reads.is_late(flow)
        if is_read_late and isinstance(slot, SessionEntry) and (widget := self._widget_for(slot)):
            yield Change(Changing.INPUT, widget, flow)
        yield from self._assigned(flow, slot, self._late_assignments(slot) if is_read_late else [])
        if is_read_late or flow.tag.shared:
            for found in self.mutations.of(flow, slot):
                yield self._change(found, flow, slot) if isinstance(found, Write) else found

    def is_cached(self, value: Value) -> bool:
        """Whether a value is computed on first use or as the history starts over, and kept from then on."""
        is_rebound = not isinstance(value, Choice) and any(isinstance(use, Choice) for use in value.uses)
        is_in_turns = bool(value.place.loops) and value.place.function in self.cadence.spine
        if is_rebound and is_in_turns and not self.cadence.is_late(value):
            return True
        if isinstance(value, Call | Text) and not self.history.rows.isdisjoint(empty_at(value)):  # nothing is saved yet
            return True
        if starts_record(value):
            return True
        slots = list(writes.caches_of(self.graph, value))
        return not any(map(self._is_invalidated, slots)) if slots else fills_closure(value) or fills_store(value)

    def keeps_result(self, function: Function) -> bool:
        """Whether a function has a cache that neither expires nor is cleared between requests."""
        if CACHING_DECORATORS.isdisjoint(function.decorators) or function.module.source.has("TTLCache"):
            return False
        uses = [use for each in self.graph.calls.references(function) for use in each.uses]
        clears = [use for use in uses if isinstance(use, Field) and use.key == "cache_clear"]
        return not any(map(self.cadence.is_between_requests, clears))

    def _is_invalidated(self, slot: Slot) -> bool:
        emptied = [each.write for each in self.graph.mutations.of(slot, ()) if each.write.value is None]
        resets = [each for each in self.graph.slots.assignments(slot) if not writes.fills_in(each, slot.name)]
        return any(map(self.cadence.is_late_write, (*emptied, *resets))) or self.lifetimes.is_remade(slot)

    def _widget_for(self, entry: SessionEntry) -> Call | None:
        """A control that writes what the user sets to the session, under its `key`."""
        bodies = self.graph.project.bodies_matching(rf"key=[\"']{re.escape(entry.name)}[\"']", [entry.module.source])
        calls = (call for body in bodies for call in body.calls)
        return next((call for call in calls if is_constant(call.keywords.entries.get("key"), entry.name)), None)

    def _change(self, write: Write, flow: Flow[Reading], slot: Slot) -> Change:
        """A write to the conversation's own prompt or tools is the edit. One to a registry is so only by being read."""
        if not slot.viewer or slot.viewer in self.cadence.conversing_classes:
            is_only_test = flow.tag.chooses and slot.name.lstrip("_") != "tools"
            is_direct = flow.tag.is_sent or (names_part(flow, slot.name) and not is_only_test)
        else:
            is_direct = flow.tag.is_sent and (not _is_read_by_owner(flow.parent) or _adds_to_sent_list(write, flow))
        return Change(Changing.STATE, write, flow, is_direct=is_direct)

    def _late_assignments(self, slot: Slot) -> list[Write]:
        late = list(filter(self.cadence.is_late_write, self.graph.slots.assignments(slot)))
        return [write for write in late if not (self.resumption.restores(write) or self._comes_with_turns(write))]

    def _comes_with_turns(self, write: Write) -> bool:
        """Whether the history is taken from the same object, as when another session becomes the current one."""
        if not isinstance(write.value, Field) or is_receiver(write.value.base):
            return False
        others = [each for each in body_of(write).writes if each.action is Action.ASSIGN and each is not write]
        taken = [each.value for each in others if each.value and self.history.holds_turns(each.value)]
        return any(write.value.base in close_operands(turns) for turns in taken)

    def _assigned(self, flow: Flow[Reading], slot: Slot, late: list[Write]) -> Iterator[Found]:
        once, again = flow.tag._replace(once=True), flow.tag._replace(shared=False)
        is_cache = any(self._fills_cache(flow, slot, write) for write in self.graph.slots.assignments(slot))
        is_invalidated = any(writes.is_blank(write.value) for write in late)
        sources = list(self.graph.sources.direct(slot, flow.path, None))
        for source in sources:
            write = source.via
            if not isinstance(write, Write) or write not in late or self.lifetimes.only_builds(slot, write):
                is_set_again = isinstance(write, Write) and self._is_made_again(flow, slot)
                yield source, flow.tag if is_set_again else once
                continue
            others = [each.value for each in sources if each is not source and isinstance(each.value, Value)]
            only_invalidates = writes.is_blank(write.value) and (is_cache or writes.precedes_one_of(write, late))
            if self._fills_cache(flow, slot, write):
                yield source, again if is_invalidated else once
            elif self._only_rebuilds(flow, write, others):
                yield source, again
                yield from [self._change(write, flow, slot)] if self._is_told(flow, write) else ()
            elif not (
                only_invalidates
                or writes.is_for_older_models(self.graph, write)
                or writes.is_harmless(self.graph, write)
            ):
                yield self._change(write, flow, slot)

    def _fills_cache(self, flow: Flow[Reading], slot: Slot, write: Write) -> bool:
        """False for a switch that is thrown, and for what a reply brings: those come after a request without them."""
        function = write.place.function
        is_switch = isinstance(write.value, Const) and not is_entered_on_the_way(flow, function)
        follows_request = any(call.order < write.order for call in self.cadence.calls_that_send(function))
        return not is_switch and not follows_request and writes.fills_in(write, slot.name)

    def _only_rebuilds(self, flow: Flow[Reading], write: Write, others: list[Value]) -> bool:
        """Whether an assignment gives the same as before, unless what it is made from has changed."""
        if writes.only_holds(self.graph, write, flow.path) or _amends_other_fields(flow, write):
            return True
        if write.value and is_own_attribute(write.value) and self.cadence.set_up.is_routine(write, []):
            return True  # handed on as each turn opens
        if writes.is_only_source(write, others) and self.cadence.set_up.is_routine(write, [], helpers=1):
            return True
        if _is_only_tested_for_presence(flow) and writes.renews(write):
            return True
        if flow.tag.chooses and isinstance(write.value, Param) and is_entered_on_the_way(flow, write.place.function):
            return True  # what a builder's cache is valid for
        is_in_adapter = any(each.call.place.function is write.place.function for each in self.history.route.requests)
        if is_in_adapter and not write.place.loops and writes.converts_arguments(write.value):
            return True
        is_usual = writes.builds_as_usual(write, others)
        return is_usual and write.value is not None and not writes.picks_another(self.graph, write.value)

    def _is_told(self, flow: Flow[Reading], write: Write) -> bool:
        """Whether what is assigned goes by an argument that users or a command choose."""
        function, calls = write.place.function, self.graph.calls
        is_elsewhere = flow.tag.chooses or BODY_PARTS.intersection(flow.path[:1]) or _amends_other_fields(flow, write)
        if is_elsewhere or function in self.cadence.spine or not write.value:
            return False
        parameters = [each for each in arguments_in(write.value) if not self.history.holds_turns(each)]
        late = [site for site in calls.callers(function) if self.cadence.is_between_requests(site.call)]
        commands = [site for site in late if not self.cadence.set_up.opens_each_turn(site.call)]
        given = [value for site in commands for each in parameters for value, _ in calls.arguments(site, each)]
        return bool(parameters) and (not late or not all(isinstance(it, Field) and it.attribute for it in given))

    def _is_made_again(self, flow: Flow[Reading], slot: Slot) -> bool:
        is_prefix = flow.tag.whole or names_part(flow, slot.name)
        return is_prefix and not flow.tag.once and self.lifetimes.is_remade(slot)


def _amends_other_fields(flow: Flow[Reading], write: Write) -> bool:
    """As `replace(self.settings, model=name)` does, which leaves the prompt and tools as they were."""
    match write.value:
        case Call(meaning=Mapping(spreads=[Field(key=key)], entries=amended)) if key == write.constant_key:
            read = {each.value.key for each in flow.onward() if isinstance(each.value, Field)}
            return not flow.path and not any(name in read or names_prefix(name) for name in amended)
    return False


def _is_only_tested_for_presence(slot: Flow[Reading]) -> bool:
    read = slot.parent.value if slot.parent and slot.tag.chooses else None
    return isinstance(read, Value) and all(is_operation(use, "bool", "not") for use in read.uses)


def _is_read_by_owner(read: Flow[Reading] | None) -> bool:
    return bool(read and read.frame and isinstance(read.value, Field) and is_receiver(read.value.base))


def _adds_to_sent_list(write: Write, slot: Flow[Reading]) -> bool:
    """Whether a registry keeps a finished list, which it only hands out."""
    inside = takewhile(lambda each: each.frame or not each.fact, slot.onward())
    is_as_kept = all(isinstance(each.value, Slot | Field | Copy | Choice) or each.path for each in inside)
    return write.action in (Action.APPEND, Action.EXTEND) and not slot.path and is_as_kept
