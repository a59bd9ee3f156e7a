"""What a `system` or `tools` argument can be, in a form in which two arguments can be compared."""

from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.timing.purposes import names_prefix
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.outline import Class
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Field,
    Global,
    Imported,
    Items,
    Mapping,
    Operation,
    Param,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, Path
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver

UNKNOWN = None  # the mark of a value that may equal any other

_OMITTED = ("NOT_GIVEN", "omit", "Omit()", "NotGiven()")
_MOST_STEPS = 200


def marks_of(graph: Graph, starts: list[Source]) -> tuple[set[object], list[tuple[Param, Path]]]:
    """A mark for each attribute or expression that the value can come from, and the parameters that it can."""

    def step(flow: Flow[None]) -> Iterator[tuple[Source, None]]:
        value = flow.value
        if slot := _own_field(graph, flow):
            yield Source(slot, flow.path[1:]), None
        if _is_attribute(flow) or (isinstance(value, Param) and not flow.frame):
            return
        yield from ((source, None) for source in _earlier_forms(graph, flow))

    marks: set[object] = set()
    parameters: list[tuple[Param, Path]] = []
    for flow in graph.walk([(start, None) for start in starts], step, _MOST_STEPS):
        match value := flow.value:
            case Slot():
                if _is_attribute(flow):
                    marks.add(value.identity)
            case _ if flow.path and (_is_in_options(flow) or _own_field(graph, flow)):
                continue
            case Param() if not flow.frame:
                parameters.append((value, flow.path))
            case _ if not flow.sources and not is_nothing(graph, value, flow.path):
                marks.add(UNKNOWN if flow.path else (spelling_of(value), _fixed_arguments(flow.frame)))
    return marks, parameters


def _earlier_forms(graph: Graph, flow: Flow[None]) -> list[Source]:
    """One step back to the same prompt or tools, through whatever only converts or carries them."""
    value, path, frame = flow.value, flow.path, flow.frame
    if isinstance(value, Field) and _is_in_request_record(graph, value):
        return [Source(value.base, (value.key, *path), frame)]
    inner = [Source(each, (), frame) for each in _unwrapped(graph, value)] if not path else []
    return inner if inner and isinstance(value, Call) else [*graph.sources.of(value, path, frame), *inner]


def is_nothing(graph: Graph, value: Value, path: Path = ()) -> bool:
    """Whether a value is empty or stands for "left out", or plainly has nothing at the path."""
    match value:
        case Const() | Items() | Mapping() | Text() | Operation() if path:
            return True
        case Const():
            return not value.value
        case Items() | Mapping():
            return not value.operands() and not graph.mutations.of(value, ())
    return text_of(value).endswith(_OMITTED)


def _is_attribute(flow: Flow[None]) -> bool:
    return isinstance(flow.value, Slot) and flow.value.viewer is not None and not flow.path


def _own_field(graph: Graph, flow: Flow[None]) -> Slot | None:
    """The field that a record's property or helper reads, when it is called on `self`."""
    value = flow.value
    owner = value.place.function.owner if isinstance(value, Param) and is_receiver(value) and not flow.frame else None
    return graph.slots.attribute(owner, str(flow.path[0])) if owner and flow.path else None


def _is_in_request_record(graph: Graph, read: Field) -> bool:
    """Whether a field is read from a record that is passed along with the turns, and so is each caller's own."""
    if not isinstance(read.base, Param) or is_receiver(read.base):
        return False
    records = [slot.owner for slot in graph.slots.read_by(read) if graph.slots.is_record_field(slot)]
    return any(isinstance(each, Class) and "messages" in each.fields for each in records)


def _is_in_options(flow: Flow[None]) -> bool:
    """Whether the value is only sought among the extra options that an object keeps, as in `**self.options`."""
    way = list(flow.onward())
    kept = (each.value for each in way if isinstance(each.value, Field))
    return all(each.path for each in way) and any(map(_is_merged, kept))


def _is_merged(options: Value) -> bool:
    """False for a dict that is spread alone, and so is the whole request."""
    updates = (use.value for use in options.uses if isinstance(use, Write) and use.action is Action.UPDATE)
    wholes = [use for use in options.uses if isinstance(use, Mapping) and options in use.spreads]
    has_positional = any(isinstance(call, Call) and call.arguments for each in wholes for call in each.uses)
    return options in updates or has_positional or any(len(each.operands()) > 1 for each in wholes)


def _unwrapped(graph: Graph, value: Value | Slot) -> list[Value]:
    """The same prompt or tools in another form: one text block, or a conversion of each tool."""
    match value:
        case Mapping(entries={"text": text}):
            return [text]
        case Mapping():
            return value.spreads
        case Items(items=[Mapping(entries={"text": _}) as block]):
            return [*_converted_lists(graph, value), block]
        case Items() | Call() if given := _prefix_given(graph, value):
            return given
        case Items(items=[]):
            extensions = [write.value for write in value.writes() if write.action is Action.EXTEND and write.value]
            return [*_converted_lists(graph, value), *extensions]
        case Items():
            return _converted_lists(graph, value)
    return []


def _prefix_given(graph: Graph, made: Value) -> list[Value]:
    """What a function is passed as its tools, if a new list or a converter's result is made from those."""
    if isinstance(made, Call) and graph.calls.callees(made) and len(made.given()) > 1:
        return []
    return [each for each in computed_from([made]) if isinstance(each, Param) and names_prefix(each.name or "")]


def _converted_lists(graph: Graph, filled: Items) -> list[Value]:
    """What the loops walk that add an item to a list on every pass."""
    places = [mutation.write.place for mutation in graph.mutations.of(filled, ())]
    loops = [loop for place in places for loop in place.loops[-1:] if not any(place.guards(loop))]
    return [loop.source for loop in loops if loop.source]


def _fixed_arguments(frame: Frame | None) -> tuple[str, ...]:
    """The constants that pick what a builder makes."""
    if not frame:
        return ()
    call = frame.outermost
    return tuple(text_of(each) for each in (*call.arguments, *call.keywords.entries.values()) if _is_fixed(each))


def _is_fixed(argument: Value) -> bool:
    match argument:
        case Const(value=str()):
            return True
        case Global() | Imported() | Field():
            return text_of(argument).rpartition(".")[2].isupper()
    return False
