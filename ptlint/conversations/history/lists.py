"""A list as the pieces that it is put together from: single items, other lists, and lists walked by a loop."""

from collections.abc import Container, Iterable
from enum import Enum, auto
from typing import NamedTuple

from ptlint.conversations.history.refills import refills
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Defined,
    Each,
    Fact,
    Field,
    Index,
    Items,
    Loop,
    Mapping,
    Operation,
    Param,
    Position,
    Slice,
    Spread,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, Site, call_given
from ptlint.flow.graph import Graph
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.mutations import Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import LOGGING_CALL

_MOST_OPERANDS = 300
_MOST_TEST_PARTS = 8


class Shape(Enum):
    ITEM = auto()
    LIST = auto()
    WALK = auto()  # an item made from each element of another list


class Piece(NamedTuple):
    shape: Shape
    source: Source  # the item, the list, or the list that is walked
    fact: Fact  # the item in a literal, or the write that adds it
    item: Source | None = None  # for a walk, what is added
    element: Value | None = None  # for a walk, what it is made from

    @property
    def added(self) -> Source:
        return self.item or self.source

    @property
    def loop(self) -> Loop | None:
        return loop_of(self.element) if self.element else None


def loop_of(element: Value) -> Loop | None:
    if isinstance(element, Each):
        return element.loop
    if isinstance(element, Index) and isinstance(element.index, Position | Each):
        return element.index.loop
    return element.place.loops[-1] if element.place.loops else None


@remembered_in_graph
def pieces_of(graph: Graph, value: Value | Slot, frame: Frame | None) -> list[Piece]:
    """In the order that they end up in, as far as the order of the statements shows."""
    pieces: list[Piece] = []
    match value:
        case Items():
            pieces = [
                Piece(Shape.LIST if isinstance(each, Spread) else Shape.ITEM, Source(each, (), frame), each)
                for each in value.items
            ]
        case Operation(operator="+"):
            pieces = [Piece(Shape.LIST, Source(part, (), frame), part) for part in value.parts]
        case Choice() | Const():
            return []
    for mutation in sorted(graph.mutations.within(value, (), frame), key=_order_in_caller):
        write = mutation.write
        if not write.value or write.action in (Action.STORE, Action.ASSIGN, Action.UPDATE):
            continue
        added = Source(write.value, (), graph.mutations.frame(mutation, frame), write)
        shape = Shape.ITEM if write.action in (Action.APPEND, Action.INSERT) else Shape.LIST
        piece = Piece(shape, added, write)
        sites = mutation.alias.sites or _calls_of_closure(graph, write, value)
        replaces = refills(write) or (write.action is Action.SPLICE and insertion_index(write) is None)
        if not (replaces or grows(graph, write)) and (element := _walked_element(write, sites)):
            at = added.frame if element.place.function is write.place.function else frame
            piece = Piece(Shape.WALK, Source(element.operands()[0], (), at, write), write, added, element)
        pieces.insert(0 if inserts_at_front(write) else len(pieces), piece)
    return pieces


def inserts_at_front(fact: Fact) -> bool:
    return insertion_index(fact) == 0


def insertion_index(fact: Fact) -> object:
    """The constant `i` of `turns.insert(i, x)` and of `turns[i:i] = xs`."""
    match fact:
        case Write(action=Action.INSERT):
            return fact.constant_key
        case Write(action=Action.SPLICE, key=Slice(lower=None, upper=Const(value=0))):
            return 0
        case Write(action=Action.SPLICE, key=Slice(lower=Const(value=start), upper=Const(value=end))) if start == end:
            return start
    return None


def _order_in_caller(mutation: Mutation) -> int:
    sites = mutation.alias.sites
    return sites[0].call.order if sites else mutation.write.order


def _calls_of_closure(graph: Graph, write: Write, filled: Value | Slot) -> tuple[Site, ...]:
    """For a list that a nested function fills, a call of that function from a loop."""
    function = write.place.function
    if isinstance(filled, Slot) or function.outer is not filled.place.function:
        return ()
    return tuple(site for site in graph.calls.callers(function) if site.call.place.loops)[:1]


def _walked_element(write: Write, sites: tuple[Site, ...]) -> Value | None:
    """The element of an enclosing loop that the written value is made from. That of the outermost loop wins."""
    loops = write.place.loops or (sites[0].call.place.loops if sites else ())
    values: list[Value] = [write.value] if write.value else []
    if not write.place.loops and sites:
        is_closure = write.place.function.outer is sites[0].call.place.function
        values = [*sites[0].call.operands(), *(values if is_closure else ())]
    if not loops or (isinstance(write.target, Param) and not sites):
        return None
    if _is_turn(write.value):  # its content may be filled in later, or by a helper
        values += [guard.test for guard in write.place.guards(loops[0]) if _asks_role(guard.test)]
    born_in = write.target.place.loops if isinstance(write.target, Items) else ()
    elements = [each for each in computed_from(values) if _is_element(each) and loop_of(each) in loops]
    elements = [each for each in elements if loop_of(each) not in born_in]
    picks = {each.index for each in elements if isinstance(each, Index)}  # `turns[i] for i in kept` walks the turns
    elements = [each for each in elements if each not in picks]
    return min(elements, key=lambda each: loops.index(loop_of(each)), default=None)


def _is_turn(value: Value | None) -> bool:
    made = value.keywords if isinstance(value, Call) else value
    return isinstance(made, Mapping) and "role" in made.entries


def _asks_role(test: Value) -> bool:
    return any(isinstance(each, Field) and each.key == "role" for each in computed_from([test], _MOST_TEST_PARTS))


def _is_element(value: Value) -> bool:
    if isinstance(value, Index):
        popped = any(isinstance(use, Call) and use.spelled in ("pop", "popleft") for use in value.uses)
        counted = isinstance(value.index, Position) or (isinstance(value.index, Choice) and value.index.loop)
        return bool(popped or counted or _is_picked_by_number(value))
    return isinstance(value, Each)


def _is_picked_by_number(item: Index) -> bool:
    """A loop's element that does nothing but subscript is a position, where a record's key is read from it."""
    return isinstance(item.index, Each) and not any(isinstance(use, Field) for use in item.index.uses)


def computed_from(values: Iterable[Value], most: int = _MOST_OPERANDS, without: Container[Value] = ()) -> list[Value]:
    """The values, and all that they are computed from or filled with in their own function."""
    found = dict.fromkeys(values)
    pending = list(found)
    for value in pending:
        if len(pending) >= most:
            break
        parts = value.operands()
        if value.name or isinstance(value, Items | Mapping):
            parts = [*parts, *(write.value for write in value.writes() if write.value)]
        for part in parts:
            if part not in found and part not in without:
                found[part] = None
                pending.append(part)
    return pending[:most]


@remembered_in_graph
def grows(graph: Graph, write: Write) -> bool:
    """Whether a write adds to a list that is already in use, as opposed to filling a new one."""
    aliases = _earlier_names(write.target)
    made = [each for each in aliases if not isinstance(each, Choice | Const)]
    born = min(made, key=lambda each: each.order, default=write.target)
    if not isinstance(born, Items | Mapping | Copy | Operation | Call | Slice):
        return not isinstance(born, Param) or isinstance(write.target, Field)
    writers = {each.alias.sites[0].call for each in graph.mutations.of(born, ()) if each.alias.sites}
    loops = [loop for loop in write.place.loops if loop not in born.place.loops]
    if born.place.function is write.place.function.outer and _is_sent_in_loop(born):  # and a closure adds to it
        return True
    return any(
        (moment.order < write.order or any(loop in moment.place.loops for loop in loops)) and _hands_on(use, writers)
        for alias in aliases
        for use in alias.uses
        for moment in moments_in(write.place.function, use)
    )


def _is_sent_in_loop(turns: Value) -> bool:
    """Whether a loop hands it to a call, and reads a part of the result, as of a reply."""
    calls = [call for use in turns.uses if (call := call_given(turns, use)) and not call.meaning]
    repeated = (call for call in calls if set(call.place.loops) - set(turns.place.loops))
    return any(isinstance(use, Field) and use.key == "content" for call in repeated for use in call.uses)


def moments_in(function: Function, fact: Fact) -> list[Fact]:
    """When a function runs a fact: where it stands, or where the closure that has it is used."""
    inner = fact.place.function
    if inner is function:
        return [fact]
    if inner.outer is not function or not function.lowered:
        return []
    defined = [each for each in function.lowered.mentions.get(inner.name, []) if isinstance(each, Defined)]
    uses = [use for each in defined if each.definition is inner for use in each.uses]
    return [use for use in uses if use.place.function is function and not (isinstance(use, Call) and use.decorates)]


def _earlier_names(target: Value) -> list[Value]:
    """The target, what its variable held before, and the local dict or tuple that it was taken from."""
    aliases = [target]
    for alias in aliases:
        if isinstance(alias, Choice):
            aliases += [each for each in alias.operands() if each not in aliases]
        elif _is_part_of_local(alias) and alias.operands()[0] not in aliases:
            aliases.append(alias.operands()[0])
    return aliases


def _hands_on(use: Fact, writers: set[Call]) -> bool:
    """Whether a use passes the whole list to a call that does not fill it."""
    match use:
        case Call():
            is_aside = LOGGING_CALL.match(use.spelled) or _is_measure(use)
            return use.meaning is None and use not in writers and not is_aside
        case Mapping():
            return not writers.intersection(use.uses)
        case Operation(operator="+") | Spread() | Slice() | Items() | Copy(kind=Copying.SHALLOW | Copying.DEEP):
            return any(_hands_on(onward, writers) for onward in use.uses)
        case Each(loop=loop) if body := use.place.function.lowered:  # by way of a list that is made from it
            made = [each.target for each in body.writes if each.syntax is loop.syntax]
            return any(_hands_on(onward, writers) for each in made for onward in each.uses)
    return False


def _is_measure(value: Value) -> bool:
    """Whether a result is compared by size, alone or in a sum."""
    return any(
        use.operator in ("<", "<=", ">", ">=") or (use.operator in ("+", "-") and _is_measure(use))
        for use in value.uses
        if isinstance(use, Operation)
    )


def _is_part_of_local(value: Value) -> bool:
    return (isinstance(value, Field) and not value.attribute) or (isinstance(value, Index) and value.unpacks)
