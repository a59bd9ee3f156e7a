"""Writes into the list, dict or object that an attribute or a global holds."""

from collections.abc import Iterator

from ptlint.conversations.timing import writes
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Reading, is_entered_on_the_way, names_part
from ptlint.conversations.timing.expressions import (
    root_of,
)
from ptlint.conversations.timing.guards import runs_whenever
from ptlint.conversations.timing.lifetimes import Lifetimes
from ptlint.facts.records import (
    Action,
    Call,
    Items,
    Mapping,
    Value,
    Write,
)
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import is_cache_marker
from ptlint.flow.mutations import ANY, Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_DEPTH_OF_DEFINITION = 5  # from a list of tools to the `enum` of a property


class SlotMutations:
    def __init__(self, cadence: Cadence, lifetimes: Lifetimes) -> None:
        self.cadence, self.graph, self.lifetimes = cadence, cadence.graph, lifetimes

    def of(self, flow: Flow[Reading], slot: Slot) -> Iterator[Write | tuple[Source, Reading]]:
        """Each write that changes the slot between requests, and what the others put in it."""
        for read, mutation in self._mutations(flow, slot):
            write, sites = mutation.write, mutation.alias.sites
            is_late = self.cadence.is_late_use(sites[0].call, read) if sites else self.cadence.is_late_write(write)
            is_late = is_late and not self._only_registers(slot, write)
            is_scratch = is_late and self._is_filled_anew(flow, slot, write)
            is_listed = not flow.path and not flow.tag.chooses
            is_cached = writes.fills_in(write, slot.name) and not (is_listed and writes.adds_entry(write))
            if is_late and not (is_scratch or is_cached or _is_conversion(flow, mutation)):
                yield write
            elif write.value:
                source = Source(write.value, (), self.graph.mutations.frame(mutation, None), write)
                yield source, flow.tag._replace(once=flow.tag.once or not is_scratch)

    def _only_registers(self, slot: Slot, write: Write) -> bool:
        """Whether users add to a registry. They do that as they assemble an agent, unless it is seen otherwise."""
        is_registry = slot.viewer is not None and slot.viewer not in self.cadence.conversing_classes
        adds = write.action in (Action.STORE, Action.APPEND) and not writes.accumulates(write)
        return is_registry and adds and not self.cadence.is_seen_to_run(write.place.function)

    def _is_filled_anew(self, flow: Flow[Reading], slot: Slot, write: Write) -> bool:
        """Whether a slot serves as a local variable: its object is new, or the builder that reads it emptied it."""
        builder = write.place.function
        starts = [each for each in self.graph.slots.assignments(slot) if each.place.function is builder]
        is_emptied = any(isinstance(each.value, Items | Mapping) and runs_whenever(each, write) for each in starts)
        return self.lifetimes.only_builds(slot, write) or (is_emptied and is_entered_on_the_way(flow, builder))

    def _mutations(self, flow: Flow[Reading], slot: Slot) -> Iterator[tuple[Value, Mutation]]:
        """The writes into the part of a slot that the walk is after."""
        slots, is_sent = self.graph.slots, flow.tag.whole
        if not is_sent and "cache" in slot.name.lower():  # what it holds is what would be computed again
            return
        is_part = is_sent or (not flow.tag.chooses and names_part(flow, slot.name))
        reads = slots.reads(slot) if is_part and len(flow.path) <= 1 else slots.mutating_reads(slot)
        wanted = flow.path + (ANY,) * (_DEPTH_OF_DEFINITION if is_sent else 1)
        found = [(read, each) for read in reads for each in self.graph.mutations.of(read, wanted)]
        if is_sent and not flow.path and slot.viewer in self.cadence.holders:  # a getter may hand out a definition
            known = {each.write for _, each in found}
            lent = (it for it in self.graph.mutations.of(slot, wanted) if it.alias.inside and not it.alias.sites)
            found += [(it.write.target, it) for it in lent if it.write not in known and self._is_lent(slot, it.write)]
        for read, mutation in found:
            is_elsewhere = writes.is_beside(mutation, flow.path) or is_cache_marker(mutation)
            is_elsewhere |= flow.tag.once and len(mutation.alias.inside) < len(flow.path)  # it was taken out before
            if not is_elsewhere and not writes.is_harmless(self.graph, mutation.write):
                yield read, mutation

    def _is_lent(self, slot: Slot, write: Write) -> bool:
        got = root_of(write.target)
        sites = self.graph.calls.callees(got) if isinstance(got, Call) else ()
        return any(site.function.owner is slot.owner for site in sites)


def _is_conversion(flow: Flow[Reading], mutation: Mutation) -> bool:
    """Whether a definition is put in order on its way to each request, the first one included."""
    write, alias = mutation
    is_in_converter = any(site.call.uses for site in alias.sites)
    is_on_the_way = is_entered_on_the_way(flow, write.place.function)
    return (is_in_converter or is_on_the_way) and writes.normalises(write)
