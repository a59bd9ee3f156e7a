"""Helper objects, such as a prompt builder or a loader, that are made for one request or turn and then dropped."""

from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Reading, anchor
from ptlint.facts.records import Call, Field, Value
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver


def late_construction(cadence: Cadence, read: Flow[Reading]) -> Source | None:
    """For a read of an attribute, the call that makes its object, if that is made again and kept nowhere."""
    graph, field = cadence.graph, read.value
    if not isinstance(field, Field) or read.tag.once or read.tag.chooses:
        return None
    if is_receiver(field.base) and not read.frame:  # the object that sends, or one that it is a part of
        return None

    def step(flow: Flow[None]) -> list[tuple[Source, None]]:
        value = flow.value
        is_end = isinstance(value, Slot | Field) or (isinstance(value, Call) and graph.calls.constructed(value))
        return [] if is_end else [(source, None) for source in graph.sources.of(value, flow.path, flow.frame)]

    flows = graph.walk([(Source(field.base, (), read.frame), None)], step, NEARBY_STEPS)
    match [flow for flow in flows if not flow.sources]:
        case [Flow(value=Call() as call, path=()) as made] if graph.calls.constructed(call):
            is_helper = cadence.holders.isdisjoint(graph.calls.constructed(call))
            return Source(call, (), made.frame) if is_helper and cadence.is_late(anchor(made)) else None
    return None


def as_made_by(graph: Graph, construction: Source, filling: Source) -> list[Source]:
    """What fills an attribute, in each call that sets its object up: the constructor, or a method called on it."""
    made, calls = construction.value, graph.calls
    if filling.frame or not isinstance(filling.value, Value) or not isinstance(made, Call):
        return [filling]
    frames = [
        calls.enter(site, construction.frame) for call in (made, *_calls_on(made)) for site in calls.callees(call)
    ]
    for frame in [each for each in frames if each.site.function.is_constructor]:
        own = [each for each in graph.project.body(frame.site.function).parameters.values() if is_receiver(each)]
        frames += [calls.enter(site, frame) for it in own for call in _calls_on(it) for site in calls.callees(call)]
    function = filling.value.place.function
    return [filling._replace(frame=frame) for frame in frames if frame.site.function is function] or [filling]


def _calls_on(receiver: Value) -> list[Call]:
    methods = [use for use in receiver.uses if isinstance(use, Field)]
    return [use for method in methods for use in method.uses if isinstance(use, Call) and use.function is method]
