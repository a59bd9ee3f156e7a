"""One step back from a history, message, content list or block to the values that have a role because it has."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.couriers import past_couriers
from ptlint.conversations.history.feeders import lists_given, whole_list_sources
from ptlint.conversations.history.filters import assuming, kinds_kept
from ptlint.conversations.history.lists import (
    Piece,
    Shape,
    computed_from,
    grows,
    pieces_of,
)
from ptlint.conversations.history.refills import fills_again, refills
from ptlint.conversations.history.samples import SIGNED
from ptlint.conversations.history.shapes import is_built, is_text, label_of, spreads_of
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Each,
    Field,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Slice,
    Spread,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame, Path
from ptlint.flow.graph import Graph
from ptlint.flow.keys import copied_entry
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.slots import Compartment, Slot
from ptlint.flow.sources import SERIALISED, Source

_ADDITIONS = (Action.APPEND, Action.EXTEND, Action.INSERT)
_MOST_MESSAGE_PARTS = 6
_DEEPEST_COMPARTMENT = 3
_OVERWRITES = r"write_text\(|open\(.*[\"']w[bt]?[\"']"
_IN_TURNS = ((ELEMENT,), (ELEMENT, "content"))


class Role(Enum):
    HISTORY = auto()
    MESSAGE = auto()
    CONTENT = auto()
    BLOCK = auto()

    __hash__ = object.__hash__  # an enum's own is slow, and tags are hashed at every step


class Phase(Enum):
    WIRE = auto()  # between the stored history and the request
    KEPT = auto()  # on its way to replace the stored history
    NEW = auto()  # on its way to be added to the stored history

    __hash__ = object.__hash__


class Tag(NamedTuple):
    role: Role
    phase: Phase = Phase.WIRE
    signed: bool = False  # a thinking block in this value would be sent


Steps = Iterator[tuple[Source, Tag]]


@remembered_in_graph
def steps_back(
    graph: Graph, value: Value | Slot, path: Path, frame: Frame | None, tag: Tag
) -> list[tuple[Source, Tag]]:
    if is_text(graph, value):
        return []
    if path:
        steps = _along_path(graph, value, path, frame, tag)
    elif tag.role in (Role.HISTORY, Role.CONTENT):
        steps = _from_list(graph, value, frame, tag)
    else:
        steps = _from_item(graph, value, frame, tag)
    return [(source, Tag(to.role, _phase(graph, value, frame, to.phase, source), to.signed)) for source, to in steps]


def _along_path(graph: Graph, value: Value | Slot, path: Path, frame: Frame | None, tag: Tag) -> Steps:
    if tag.role is Role.HISTORY and isinstance(value, Slot) and (part := _stored_part(graph, value, path)):
        yield Source(part), tag
        return
    if tag.role is Role.HISTORY and path == ("messages",) and isinstance(value, Value):
        yield from ((source, tag) for source in _changed_in_body(graph, value, frame))
    if tag.role is not Role.HISTORY and SERIALISED in path and isinstance(value, Call):
        rewritten = (_rewritten_list(each.value) for each in graph.sources.of(value, path, frame) if not each.frame)
        yield from ((Source(each), Tag(Role.HISTORY, Phase.KEPT)) for each in rewritten if each)
    if path[0] == "content" and _may_be_group(value):
        yield Source(value, (ELEMENT, *path), frame), tag
    if tag.signed and path in _IN_TURNS and isinstance(value, Call):
        yield from ((Source(given, path, frame), tag) for given in lists_given(graph, value, frame))
    if tag.signed and path[0] == "content" and isinstance(value, Value) and is_built(graph, value):
        tag = tag._replace(signed=label_of(graph, value, "role", frame) in (None, "assistant"))
    if tag.signed or tag.role is Role.HISTORY or len(path) == 1:  # the history's own walk gets to the rest
        for source in past_couriers(graph, value, frame, graph.sources.of(value, path, frame)):
            yield source, tag._replace(signed=False) if tag.signed and _is_for_other_turns(graph, source) else tag


def _rewritten_list(saved: Value | Slot) -> Value | None:
    """For a turn that is saved as one line, the list from which the whole file is written anew."""
    loop = saved.place.loops[-1] if isinstance(saved, Value) and saved.place.loops else None
    if not loop or isinstance(saved, Slot) or not saved.place.function.has("", _OVERWRITES):
        return None
    return loop.source if loop.element in computed_from([saved], _MOST_MESSAGE_PARTS) else None


def _changed_in_body(graph: Graph, body: Value, frame: Frame | None) -> list[Source]:
    """The project never makes the list of a body from outside, and has it in hand only where it reads that key."""
    is_from_library = isinstance(body, Call) and not (graph.calls.callees(body) or graph.calls.constructed(body))
    reads = graph.mutations.changed_reads(body, "messages") if is_from_library or is_open(graph, body, frame) else []
    return [Source(each.value, (), graph.mutations.frame_of(each, frame)) for each in reads]


def _stored_part(graph: Graph, slot: Slot, path: Path) -> Slot | None:
    """A history that is kept inside an attribute or global, under a key or in a dict of sessions."""
    if len(path) > _DEEPEST_COMPARTMENT or SERIALISED in path or isinstance(slot, Compartment):
        return None
    part = graph.slots.compartment(slot, path)
    is_by_key = ELEMENT in path and any(each.write.action is Action.STORE for each in graph.mutations.of(slot, ()))
    return part if is_by_key or graph.mutations.of(part, ()) else None


def _is_for_other_turns(graph: Graph, source: Source) -> bool:
    """Whether a message is passed on only in a branch that an assistant turn with blocks cannot take."""
    guards = [*source.guards, *(source.via.place.guards() if isinstance(source.via, Write) else ())]
    message = source.value
    if not guards or source.path[:1] != ("content",) or isinstance(message, Slot):
        return False
    if is_built(graph, message) and label_of(graph, message, "role", source.frame) == "assistant":
        return False
    originals = [
        each for each in computed_from([message], _MOST_MESSAGE_PARTS) if isinstance(each, Each | Index | Param)
    ]
    turn = samples.message("assistant")
    return any(not assuming(graph, each, turn).allows(guards, source.frame) for each in originals)


def _from_list(graph: Graph, value: Value | Slot, frame: Frame | None, tag: Tag) -> Steps:
    item_role = Role.MESSAGE if tag.role is Role.HISTORY else Role.BLOCK
    yield from ((source, tag) for source in whole_list_sources(graph, value, (), frame))
    for piece in role_pieces(graph, value, frame, tag.role):
        onward = tag
        if piece.item:
            onward = tag._replace(signed=tag.signed and bool(SIGNED & kinds_kept(graph, piece)))
            yield piece.item, onward._replace(role=item_role)
        yield piece.source, onward._replace(role=item_role) if piece.shape is Shape.ITEM else onward
    if tag.role is Role.HISTORY or isinstance(value, Mapping):
        for mutation in graph.mutations.within(value, (), frame):
            write = mutation.write
            if write.action is Action.STORE and write.value and not isinstance(write.constant_key, str):
                yield (
                    Source(write.value, (), graph.mutations.frame(mutation, frame), write),
                    tag._replace(role=item_role),
                )


def _may_be_group(turn: Value | Slot) -> bool:
    """For a list in the place of a turn. A copier of any data has a branch for lists, which a turn does not take."""
    if not isinstance(turn, Items):
        return False
    tests = (guard.test for guard in turn.place.guards() if guard.truth)
    return not any(isinstance(each, Operation) and each.operator == "isinstance" for each in tests)


def _from_item(graph: Graph, value: Value | Slot, frame: Frame | None, tag: Tag) -> Steps:
    if tag.role is Role.MESSAGE and tag.phase is Phase.NEW and isinstance(value, Each) and fills_again(value):
        yield Source(value.base, (), frame), Tag(Role.HISTORY, Phase.KEPT)
    if tag.role is Role.MESSAGE and isinstance(value, Items):  # a group of turns
        yield from ((Source(each, (), frame), tag) for each in value.items if not isinstance(each, Spread))
    sources = list(graph.sources.direct(value, (), frame))
    if isinstance(value, Each | Index) and all(each.path and not isinstance(each.path[0], int) for each in sources):
        if tag.role is Role.BLOCK:
            yield Source(value.base, (), frame), tag._replace(role=Role.CONTENT)
        if tag.role is Role.BLOCK or not tag.signed:
            return
    yield from ((source, tag) for source in sources)
    if isinstance(value, Value) and is_built(graph, value):
        copied = map(copied_entry, value.writes())
        yield from ((Source(each, (), frame), tag) for each in (*spreads_of(value), *filter(None, copied)))
        if tag.role is Role.MESSAGE and not tag.signed:
            yield Source(value, ("content",), frame), tag._replace(role=Role.CONTENT)


def _phase(graph: Graph, value: Value | Slot, frame: Frame | None, phase: Phase, source: Source) -> Phase:
    write = source.via
    if isinstance(write, Write):
        if refills(write):
            return Phase.KEPT
        if write.action in _ADDITIONS and (
            isinstance(value, Slot) or is_open(graph, value, frame) or grows(graph, write)
        ):
            return Phase.NEW
        if write.action is Action.SPLICE and not isinstance(value, Copy):
            return Phase.KEPT
    if isinstance(source.value, Slot) and not graph.slots.is_constant(source.value):
        return Phase.NEW if phase is Phase.NEW else Phase.KEPT
    comes_round = isinstance(value, Choice) and value.loop and source.value is not value.options[0].value
    comes_round = comes_round or source.value in set_by_closures(value)
    return Phase.KEPT if comes_round and phase is Phase.WIRE else phase


def set_by_closures(variable: Value | Slot) -> list[Value]:
    """What nested functions give to a `nonlocal` variable."""
    if not isinstance(variable, Choice) or not variable.name:
        return []
    return [each for each in variable.operands() if each.place.function.outer is variable.place.function]


def is_open(graph: Graph, value: Value | Slot, frame: Frame | None) -> bool:
    """Whether a value is a parameter that nothing in the project fills, other than its own function or a shortcut."""
    if not isinstance(value, Param) or frame:
        return False
    function = value.place.function
    callers = (site.call.place.function for site in graph.calls.callers(function))
    return all(each is function or _is_shortcut(graph, each, function) for each in callers)


@remembered_in_graph
def _is_shortcut(graph: Graph, caller: Function, method: Function) -> bool:
    """Whether a class offers both methods to outside users, as with one for a prompt and one for a whole history."""
    is_public = not (caller.name.startswith("_") or method.name.startswith("_"))
    if not is_public or not method.owner or caller.owner is not method.owner or graph.calls.callers(caller):
        return False
    return "messages" in method.signature.names - caller.signature.names


@remembered_in_graph
def role_pieces(graph: Graph, value: Value | Slot, frame: Frame | None, role: Role) -> list[Piece]:
    """A list's pieces, where a walk counts as one only if what it walks has the same role."""
    pieces = pieces_of(graph, value, frame)
    if role is Role.HISTORY:
        pieces = list(map(_ungrouped, pieces))
        walks = [piece for piece in pieces if not _is_inside_message(piece.source.value)]
        loops = {piece.loop for piece in walks if piece.item and _may_be_reply(graph, piece.item)}
    else:  # a loop that keeps no kind of block walks something else, such as stream events
        loops = {piece.loop for piece in pieces if piece.item and kinds_kept(graph, piece)}
    return [
        piece if not piece.item or piece.loop in loops else Piece(Shape.ITEM, piece.item, piece.fact)
        for piece in pieces
    ]


def is_group(value: Value | Slot) -> bool:
    return isinstance(value, Slice) or (isinstance(value, Items) and value.kind is list)


def _ungrouped(piece: Piece) -> Piece:
    """A group of turns stands for the turns in it, those of `groups[-1].append(turn)` included."""
    added = piece.added
    if piece.shape is not Shape.LIST and isinstance(added.value, Slice):
        return Piece(Shape.LIST, added, piece.fact)
    if piece.shape is Shape.ITEM and is_group(added.value) and isinstance(piece.fact, Write):
        for write in (write for use in piece.fact.target.uses if isinstance(use, Index) for write in use.writes()):
            if write.action is Action.APPEND and isinstance(turn := write.value, Each):
                item = Source(turn, (), added.frame, piece.fact)
                return Piece(Shape.WALK, item._replace(value=turn.base), write, item, turn)
    return piece


def _may_be_reply(graph: Graph, item: Source) -> bool:
    """A loop that only ever adds user turns walks something other than a history."""
    value = item.value
    if isinstance(value, Value) and is_built(graph, value):
        return label_of(graph, value, "role", item.frame) in (None, "assistant", "model")
    if isinstance(value, Field):  # of a record that holds a turn, or a group of them
        return not _is_inside_message(value) and value.key != "text" and not is_text(graph, value)
    return not isinstance(value, Text | Const)


def _is_inside_message(value: Value | Slot) -> bool:
    while isinstance(value, Choice | Copy | Operation) and value.operands():
        value = value.operands()[0]
    return isinstance(value, Field) and value.key in ("content", "parts", "tool_calls", "output")
