"""Objects that only take a history to its request, such as a request record or the runner of one turn."""

from collections.abc import Iterable, Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.facts.records import Call, Const, Field, Items, Param, Value, Write
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Graph
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver

_MOST_CONSTRUCTIONS = 12
_MOST_PARTS = 8


def past_couriers(graph: Graph, read: Value | Slot, frame: Frame | None, sources: Iterable[Source]) -> Iterator[Source]:
    """The sources of a read, with what a courier was given in place of its attribute, where no history lives."""
    for source in sources:
        slot = source.value
        if not (isinstance(read, Field) and isinstance(slot, Slot) and _is_carried(graph, slot)):
            yield source
        elif graph.slots.is_record_field(slot):
            yield Source(read.base, (read.key, *source.path), frame)
        else:
            yield from (Source(write.value, source.path) for write in graph.slots.assignments(slot) if write.value)


@remembered_in_graph
def _is_carried(graph: Graph, slot: Slot) -> bool:
    if not slot.viewer or any(read.writes() for read in graph.slots.mutating_reads(slot)):
        return False
    writes, is_record = graph.slots.assignments(slot), graph.slots.is_record_field(slot)
    if not all(map(_prepares if is_record else _keeps_argument, writes)):
        return False
    made = graph.calls.constructions(slot.viewer)
    if not 0 < len(made) <= _MOST_CONSTRUCTIONS or not all(map(_is_short_lived, made)):
        return False
    given = [value for each in made for value, _ in graph.calls.field_arguments(each, slot.viewer, slot.name)]
    is_given = bool(writes) or (is_record and not all(isinstance(each, Const | Items) for each in given))
    return is_given and not graph.mutations.of(slot, ())


def _prepares(write: Write) -> bool:
    """Whether a field is set once, on a record that has just been made."""
    return write.place.function.is_constructor or (isinstance(write.target, Call) and not write.place.loops)


def _keeps_argument(write: Write) -> bool:
    parts = computed_from([write.value], _MOST_PARTS) if write.value and write.place.function.is_constructor else []
    return any(isinstance(each, Param) and not is_receiver(each) for each in parts)


def _is_short_lived(made: Call) -> bool:
    """Whether an object is neither stored, nor used by a loop that it was made before."""
    is_stored = any(isinstance(use, Write) and use.value is made for use in made.uses)
    is_reused = any(len(use.place.loops) > len(made.place.loops) for use in made.uses)
    return not (is_stored or is_reused or made.place.function.runs_at_import)
