"""Reading a message or block that the project builds, whether as a dict or as an object."""

from ptlint.facts.records import Call, Const, Field, Mapping, Text, Value
from ptlint.flow.calls import Frame
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.slots import Slot
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.senders import MESSAGE_CLASSES


def is_built(graph: Graph, value: Value | Slot) -> bool:
    if isinstance(value, Call):
        return bool(graph.calls.constructed(value)) or (value.spelled[:1].isupper() and not graph.calls.callees(value))
    return isinstance(value, Mapping)


def entries_of(graph: Graph, value: Value) -> dict[str, Value]:
    if isinstance(value, Mapping):
        return value.entries
    if not isinstance(value, Call):
        return {}
    classes = graph.calls.constructed(value)
    constructor = next(iter(graph.calls.callees(value)), None)
    names: list[str] = ["content"] if value.spelled in MESSAGE_CLASSES else []
    if constructor:
        names = list(graph.project.body(constructor.function).parameters)[1:]
    elif classes:
        names = list(graph.names.record_fields(classes[0]))
    return dict(zip(names, value.arguments, strict=False)) | value.keywords.entries


def spreads_of(value: Value) -> list[Value]:
    match value:
        case Mapping(spreads=spreads) | Call(keywords=Mapping(spreads=spreads)):
            return spreads
    return []


@remembered_in_graph
def label_of(graph: Graph, value: Value, key: str, frame: Frame | None) -> str | None:
    """The one string that a message's `role` or a block's `type` is, if it can only be one."""
    if isinstance(value, Call) and key == "role" and value.spelled in MESSAGE_CLASSES:
        return MESSAGE_CLASSES[value.spelled]
    given = entries_of(graph, value).get(key)
    if isinstance(given, Field) and given.key == "value" and isinstance(given.base, Field):
        given = given.base
    if isinstance(given, Field) and given.key != key and is_receiver(given.base):  # a setting, such as `system_role`
        defaults = (each for slot in graph.slots.read_by(given) for each in graph.slots.defaults(slot))
        given = next(defaults, given)
    if isinstance(given, Field):  # a member of an enum, or a copy of another message's
        is_member = given.key.isupper() or (given.attribute and (given.base.name or "")[:1].isupper())
        return given.key.lower() if is_member else None
    if given is None:
        classes = graph.calls.constructed(value) if isinstance(value, Call) else []
        slots = [slot for cls in classes if (slot := graph.slots.attribute(cls, key))]
        given = next((default for slot in slots for default in graph.slots.defaults(slot)), None)
    ends = [flow.value for flow in graph.trace(given, (), frame, NEARBY_STEPS) if not flow.sources] if given else []
    labels = {str(end.value) if isinstance(end, Const) else None for end in ends}
    return labels.pop() if len(labels) == 1 else None


@remembered_in_graph
def is_text(graph: Graph, value: Value | Slot) -> bool:
    """Whether a value is plainly a string or a number, by its form or its annotation."""
    if isinstance(value, Slot):
        return graph.slots.is_scalar(value)
    if isinstance(value, Field) and (slots := graph.slots.read_by(value)):
        return all(map(graph.slots.is_scalar, slots))
    sites = graph.calls.callees(value) if isinstance(value, Call) else ()
    if isinstance(value, Field) and value.attribute:
        sites = tuple(graph.sources.readers.getters(value))
    if sites:
        return all(site.function.returns and site.function.returns.is_scalar for site in sites)
    return isinstance(value, Text) or bool(value.annotation and value.annotation.is_scalar)
