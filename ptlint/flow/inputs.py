"""What a value is computed from: its sources, its operands, what is written into it, and the tests that pick it."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from ptlint.facts.describe import spelling_of
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Copy,
    Copying,
    Defined,
    Field,
    Guard,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Position,
    Slice,
    Spread,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, Path, call_given, frames_from
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.keys import copied_entry
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.mutations import ANY, Mutation
from ptlint.flow.paths import ELEMENT
from ptlint.flow.slots import Slot
from ptlint.flow.sources import SERIALISED, Source
from ptlint.flow.targets import is_receiver

BODY_PARTS = frozenset({"messages", "output_config", "system", "tools"})
_MOST_TEST_INPUTS = 80


class Input(NamedTuple):
    source: Source
    chooses: bool = False  # decides which value is used, and is not part of it


def inputs(graph: Graph, flow: Flow[Any] | Source) -> list[Input]:
    return _remembered_inputs(graph, flow.value, flow.path, flow.frame)


@remembered_in_graph
def _remembered_inputs(graph: Graph, value: Value | Slot, path: Path, frame: Frame | None) -> list[Input]:
    return list(_inputs(graph, Source(value, path, frame)))


def _inputs(graph: Graph, flow: Source) -> Iterator[Input]:
    value, path, frame = flow[:3]
    if isinstance(value, Slot):
        sources = list(graph.sources.direct(value, path, frame))
    elif is_receiver(value) and not path and not (frame and _is_enum_member(value)):
        return
    elif isinstance(value, Field) and value.key in ("content", "text") and not graph.sources.readers.getters(value):
        sources = [Source(value.base, (value.key, *path), frame)]  # of this message, and not of all of its class
    else:
        sources = list(graph.sources.of(value, path, frame))
    if not path and (_is_own_container(value) or (isinstance(value, Param) and not sources)):
        sources += written_into(graph, flow)
    elif isinstance(value, Mapping) and isinstance(path[0], str):
        removals = [each for each in graph.mutations.of(value, ()) if each.write.action is Action.DELETE]
        sources += [
            Source(each.write.key, (), graph.mutations.frame(each, frame), each.write)
            for each in removals
            if each.write.key and each.write.constant_key == path[0]
        ]
    if path in (("system",), ("tools",)):
        is_given = any(not source.path for source in sources)
        sources = [each for each in sources if not ((is_given or len(each.path) > 1) and _is_open_ended(graph, each))]
    for source in sources:
        yield Input(source)
        has_part = isinstance(source.value, Mapping) and not source.value.entries.keys().isdisjoint(source.path[:1])
        if (BODY_PARTS.intersection(source.path[:1]) or (source.path and _picks_a_copy(value))) and not has_part:
            continue  # a test that picks a whole body, or an object or its copy, seldom has to do with this key
        write = source.via if isinstance(source.via, Write) else None
        for guard in deciding_guards(value, source):
            yield Input(Source(guard.test, (), source.frame, write), chooses=True)
        yield from (Input(test, chooses=True) for test in _tests_around_helpers(flow, source))
    if isinstance(value, Value):
        yield from _operands(graph, value, flow, bool(sources))


def is_under_name(path: Path) -> bool:
    """Whether a path leads to a field or a key, and not to an item."""
    return bool(path) and isinstance(path[0], str) and path[0] not in (ELEMENT, SERIALISED)


def _is_own_container(value: Value | Slot) -> bool:
    """Whether a list or dict is made here, or is a copy or result that is added to."""
    if isinstance(value, Call | Copy | Operation):
        made = value.meaning if isinstance(value, Call) else value
        is_copy = isinstance(made, Copy) and made.kind in (Copying.SHALLOW, Copying.DEEP)
        return bool(value.writes() or (value.name and (is_copy or _is_lent_in_loop(value))))
    return isinstance(value, Items | Mapping)


def _is_lent_in_loop(value: Value) -> bool:
    """Whether a loop gives it to a call whose result is not used, and which may be there to change it."""
    calls = filter(None, (call_given(value, use) for use in value.uses))
    return any(not call.uses and len(call.place.loops) > len(value.place.loops) for call in calls)


def _is_enum_member(receiver: Value) -> bool:
    owner = receiver.place.function.owner
    return owner is not None and any(base.endswith(("Enum", "Flag")) for base in owner.bases)


def _tests_around_helpers(container: Source, written: Source) -> Iterator[Source]:
    """For a write that a helper makes, the tests that lead to the helper's call."""
    if not isinstance(written.via, Write) or not isinstance(container.value, Value):
        return
    shared = set(container.value.place.guards())
    entered = set(frames_from(container.frame))
    for frame in takewhile(lambda each: each not in entered, frames_from(written.frame)):
        guards = [guard for guard in frame.site.call.place.guards() if guard not in shared and not guard.early]
        yield from (Source(guard.test, (), frame.outer, written.via) for guard in guards)


def _picks_a_copy(value: Value | Slot) -> bool:
    """As in `replace(settings, ...) if test else settings`."""
    options = value.operands() if isinstance(value, Choice) else ()
    return any(isinstance(each, Call) and any(given in options for given in each.arguments[:1]) for each in options)


def _is_open_ended(graph: Graph, source: Source) -> bool:
    """Whether a dict is merged into a request body without a sign that it has the wanted key, as extra options are."""
    return all(flow.path for flow in graph.trace(*source[:3]))


def written_into(graph: Graph, flow: Source) -> Iterator[Source]:
    for mutation in graph.mutations.within(flow.value, (ANY,) * 5, flow.frame):
        write = mutation.write
        if (part := write.value or write.key) and not is_cache_marker(mutation):
            yield Source(part, (), graph.mutations.frame(mutation, flow.frame), write)


def is_cache_marker(mutation: Mutation) -> bool:
    write = mutation.write
    keys = [write.constant_key, *mutation.alias.inside]
    if isinstance(write.value, Mapping) and (
        write.action is Action.UPDATE or write.value.spreads or len(write.value.entries) == 1
    ):
        keys += write.value.entries
    return any(isinstance(key, str) and key.startswith("cache") for key in keys)


def deciding_guards(value: Value | Slot, source: Source) -> list[Guard]:
    """The tests that hold for this source of a value, and not for the value as a whole."""
    if isinstance(source.via, Write) and isinstance(value, Value) and not copied_entry(source.via):
        function = source.via.place.function
        shared = set(value.place.guards()) if function is value.place.function else set()
        guards = source.via.place.guards()
        is_in_helper = source.frame is not None and function is not value.place.function
        can_be_skipped = is_in_helper or bool(source.via.place.loops)
        return [guard for guard in guards if guard not in shared and (can_be_skipped or not guard.early)]
    if isinstance(value, Choice) and len(value.options) > 1 and not _only_wraps(value):
        return [guard for guard in source.guards if not all(guard in option.guards for option in value.options)]
    return []


def _only_wraps(choice: Choice) -> bool:
    """Whether the options are the same to the API: one text as a string or a block, with a cache marker or without."""
    cores = [_unwrapped(each) for each in choice.operands()]
    return cores != choice.operands() and len({each and spelling_of(each) for each in cores}) == 1


def _unwrapped(value: Value) -> Value | None:
    match value:
        case Items(items=[Mapping(entries={"text": inner})]) | Mapping(entries={"role": _, "content": inner}):
            return _unwrapped(inner)
        case Mapping(computed=[], spreads=[] | [_]) if value.entries.keys() <= {"cache_control"} and not value.writes():
            return next(iter(value.spreads), None)
        case Items(items=[Spread(base=Slice(base=whole)), Mapping(entries={"cache_control": _}, spreads=[_])]):
            return whole
        case Operation(parts=[Slice(base=whole), Items(items=[Mapping(entries={"cache_control": _}, spreads=[_])])]):
            return whole
    return value


def _operands(graph: Graph, value: Value, flow: Source, has_sources: bool) -> Iterator[Input]:
    parts: list[Value] = []
    if BODY_PARTS.intersection(flow.path[:1]) and not isinstance(value, Index):
        return  # what is not a dict has no such key
    match value:
        case Index() if not isinstance(value.index, Position):
            yield Input(Source(value.index, (), flow.frame), chooses=True)
        case Call() if not graph.calls.callees(value) and not graph.calls.constructed(value) and not value.meaning:
            receiver = [value.function.base] if isinstance(value.function, Field) else []
            parts = [*receiver, *value.arguments, value.keywords]
            yield from (Input(Source(each, (), flow.frame), chooses=True) for each in _ranking(graph, value))
        case Call() if not flow.path and any(map(graph.names.is_record, graph.calls.constructed(value))):
            parts = [*value.arguments, value.keywords]
        case Mapping() if not flow.path:
            parts = [part for key, part in value.entries.items() if key != "cache_control"] + value.spreads
        case Slice() if not flow.path:
            parts = [value.base]
            picks = (*value.operands()[1:], *_ranking(graph, value.base))
            yield from (Input(Source(each, (), flow.frame), chooses=True) for each in picks)
        case Operation() if not flow.path or not has_sources:
            parts = value.parts
        case Items() | Position() if not flow.path:
            parts = list(value.operands())
        case Text():
            parts = value.parts
            yield from map(Input, _rendered(graph, value, flow.frame))
        case Copy(kind=Copying.ENCODED) if not flow.path:
            yield from map(Input, _fields_dumped(graph, value))
    yield from (Input(Source(part, (), flow.frame)) for part in parts)


def _ranking(graph: Graph, ranked: Value) -> list[Value]:
    """What the `key` of `sorted`, `max` or `nlargest` gives."""
    match ranked.settings if isinstance(ranked, Copy) else ranked.keywords if isinstance(ranked, Call) else None:
        case Mapping(entries={"key": Defined(definition=Function() as key)}):
            result = graph.project.body(key).result
            return [result] if result else []
    return []


def _rendered(graph: Graph, text: Text, frame: Frame | None) -> Iterator[Source]:
    for site in graph.sources.readers.renderings(text):
        if not (frame and frame.of(site.function)) and (result := graph.project.body(site.function).result):
            yield Source(result, (), graph.calls.enter(site, frame))
    for part in text.parts:
        yield from _fields_dumped(graph, part)


def _fields_dumped(graph: Graph, value: Value) -> Iterator[Source]:
    """A record that is shown or encoded as a whole brings all its fields."""
    while inner := value.base if isinstance(value, Copy) else value.meaning if isinstance(value, Call) else None:
        value = inner
    for cls in graph.targets.classes(value) if not isinstance(value, Call) or value.name else ():
        if graph.names.is_record(cls) and not graph.names.method(cls, "__str__"):
            slots = (graph.slots.attribute(cls, name) for name in graph.names.record_fields(cls))
            yield from (Source(slot) for slot in slots if slot)


def local_inputs(graph: Graph, start: Source, stop: Callable[[Value], bool]) -> list[Flow[None]]:
    """A value's inputs in its own function and those that it calls, going no further than `stop` says."""

    def step(flow: Flow[None]) -> Iterator[tuple[Source, None]]:
        value = flow.value
        if isinstance(value, Slot) or stop(value) or (isinstance(value, Param) and not flow.frame):
            return
        yield from ((each.source, None) for each in inputs(graph, flow))
        if isinstance(value, Slice) and flow.path:
            yield from ((Source(bound, (), flow.frame), None) for bound in (value.lower, value.upper) if bound)

    return graph.walk([(start, None)], step, _MOST_TEST_INPUTS)
