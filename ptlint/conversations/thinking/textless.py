"""Tests that lose a thinking block when its text is empty, as it is by default."""

from collections.abc import Iterator

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, guards_in_loop, kinds_where
from ptlint.conversations.history.lists import Piece, computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.thinking.keeping import same_reads
from ptlint.facts.describe import text_of
from ptlint.facts.records import Action, Field, Global, Guard, Value, Write, is_called
from ptlint.flow.calls import Frame
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.graph import Graph

_MOST_TEXT_PARTS = 4


def loses_only_empty(kept: frozenset[Kind]) -> bool:
    return Kind.THINKING in kept and Kind.EMPTY_THINKING not in kept


def tests_of_text(graph: Graph, walk: Piece) -> Iterator[Value]:
    """The tests in a walk that come out otherwise for a thinking block once its text is empty."""
    assert walk.element and walk.item and isinstance(walk.fact, Write)
    full, empty = (
        assuming(graph, walk.element, samples.block(kind, True)) for kind in (Kind.THINKING, Kind.EMPTY_THINKING)
    )
    for guard in guards_in_loop(walk.fact, walk.loop):
        if full.allows([guard], walk.item.frame) and not empty.allows([guard], walk.item.frame):
            yield guard.test


def blocks_removed(history: History) -> Iterator[tuple[Turn, Value, frozenset[Kind]]]:
    """Each test under which a loop takes blocks out of a content list, with the kinds that it spares."""
    for flow in history.of(Role.CONTENT):
        if flow.tag.signed and isinstance(flow.value, Value):
            for write in _removals_from(flow.value):
                if guard := next(write.place.guards(), None):
                    yield flow, guard.test, _spared_by(history.graph, write, flow.frame)


def _removals_from(content: Value) -> list[Write]:
    writes = [write for read in same_reads(content) for write in read.writes()]
    return [write for write in writes if write.action in (Action.REMOVE, Action.DELETE) and write.place.loops]


def _spared_by(graph: Graph, removal: Write, frame: Frame | None) -> frozenset[Kind]:
    loop = removal.place.loops[-1]
    if not (block := loop.element):
        return frozenset(Kind)
    guards = list(removal.place.guards(loop))
    return kinds_where(
        lambda kind, as_dict: not assuming(graph, block, samples.block(kind, as_dict)).ensures(guards, frame)
    )


def guard_needing_text(graph: Graph, block: Value, text: Value, frame: Frame | None) -> Value | None:
    """The test that keeps the project from building a block when the text for it is empty."""
    parts = computed_from([text], _MOST_TEXT_PARTS)
    fields = [each for each in parts if isinstance(each, Field) and not is_called(each)]
    spellings = {text_of(each) for each in fields if all(other.base is not each for other in fields)}
    variables = [text] if isinstance(text, Field) else [text, *(part for part in text.operands() if part.name)]

    def is_the_text(value: Value) -> bool:
        match value, text:
            case Field() as read, Field() as own if (read.base, read.key) == (own.base, own.key):
                return True
            case Global() as one, _:  # also a variable that an earlier pass of the loop has set
                return any(isinstance(each, Global) and each.identifier == one.identifier for each in variables)
        return value in variables or (isinstance(value, Field) and text_of(value) in spellings)

    def allows(guard: Guard, assumed: object) -> bool:
        return Evaluator(graph, lambda value: assumed if is_the_text(value) else UNKNOWN).allows([guard], frame)

    empties = ["", None] if _turns_empty_into_none(graph, text) else [""]
    for guard in block.place.guards():
        if allows(guard, "words") and not all(allows(guard, empty) for empty in empties):
            return guard.test
    return None


def _turns_empty_into_none(graph: Graph, text: Value) -> bool:
    slots = list(graph.slots.read_by(text))
    if not slots and isinstance(text, Field):
        slots = graph.slots.by_name(text.key)
    values = [write.value for slot in slots for write in graph.slots.assignments(slot) if write.value]
    return any(text_of(value).endswith("or None") for value in values)
