"""Whether a dict that is copied or pruned key by key ends up with a given key."""

from ptlint.conversations.history.filters import guards_in_loop
from ptlint.conversations.history.lists import computed_from
from ptlint.facts.outline import Class
from ptlint.facts.records import Call, Copy, Each, Field, Items, Operation, Position, Value, Write
from ptlint.flow.calls import Frame
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.graph import Graph
from ptlint.flow.keys import copied_entry


def copies_key(graph: Graph, copy: Write, key: str, frame: Frame | None, sample: object = UNKNOWN) -> bool:
    """For the write `copy[key] = original[key]`. The sample stands in for the original."""
    assert copy.key
    original = copied_entry(copy)

    def given(value: Value) -> object:
        if value is copy.key:
            return key
        return sample if value is original else UNKNOWN

    evaluator = Evaluator(graph, given)
    walked = copy.key.operands()[0]
    if not isinstance(copy.key, Position) and walked is not original:
        listed = _listed_keys(evaluator, walked, frame)
        if listed is not None and key not in listed:
            return False
    return evaluator.allows(guards_in_loop(copy, copy.place.loops[-1]), frame)


def deletes_key(graph: Graph, deletion: Write, key: str, sample: object) -> bool:
    """For `del original[name]`, where the name is given, listed, or one of the dict's own keys that a test picks."""
    assert deletion.key
    named, original = deletion.key, deletion.target
    evaluator = Evaluator(graph, lambda value: key if value is named else sample if value is original else UNKNOWN)
    walked = named.base if isinstance(named, Each) else named
    if not evaluator.allows(deletion.place.guards(), None):
        return False
    if not isinstance(named, Each) or original not in computed_from([walked]):
        return key in graph.strings(walked)
    while isinstance(walked, Copy):
        walked = walked.base
    if isinstance(walked, Operation) and walked.operator == "-":
        return isinstance(spared := evaluator.value(walked.parts[-1], None), list) and key not in spared
    tests = guards_in_loop(deletion, named.loop)
    return bool(tests) and not isinstance(walked, Items) and evaluator.ensures(tests, None)


def _listed_keys(evaluator: Evaluator, walked: Value, frame: Frame | None) -> list[object] | None:
    """The keys that the loop is limited to, as in `for key in KEYS` or `for key in block.keys() & KEYS`."""
    is_intersection = isinstance(walked, Operation) and walked.operator == "&"
    for part in walked.operands() if is_intersection else [walked]:
        if isinstance(keys := evaluator.value(part, frame), list | dict):
            return list(keys)
    return _field_names(evaluator.graph, walked)


def _field_names(graph: Graph, walked: Value) -> list[object] | None:
    """For keys taken from `fields(cls)` or `cls.model_fields`, the class's own."""
    for value in computed_from([walked]):
        match value:
            case Call(spelled="fields", arguments=[named, *_]):
                targets = graph.targets.of(named)
            case Field() if value.key.strip("_").endswith(("fields", "annotations")):
                targets = graph.targets.of(value.base)
            case _:
                continue
        if cls := next((each for each in targets if isinstance(each, Class)), None):
            return list(graph.names.record_fields(cls))
    return None
