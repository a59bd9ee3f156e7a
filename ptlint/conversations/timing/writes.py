"""What a write to an attribute, a global or a container amounts to, judged by its form."""

from collections.abc import Iterator, Sequence

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import entries_of, is_built
from ptlint.conversations.timing.expressions import (
    body_of,
    close_operands,
    is_constant,
    is_loop_variable,
    is_operation,
    is_own_attribute,
    is_same_read,
    results_of,
)
from ptlint.conversations.timing.guards import certainties, empty_at, runs_whenever
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Field,
    Global,
    Guard,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Spread,
    Text,
    Value,
    Write,
    is_called,
)
from ptlint.flow.calls import ELEMENT, Path
from ptlint.flow.graph import Graph
from ptlint.flow.inputs import BODY_PARTS
from ptlint.flow.mutations import Mutation
from ptlint.flow.slots import Slot
from ptlint.knowledge.api import refuses_system_messages

_STEPS_TO_DEFINITION = 12
_DEEPEST_LOOK_UP = 4
_DEFINITION_FIELDS = frozenset({"content", "description", "input_schema", "name", "parameters", "schema", "text"})


def is_blank(value: Value | None) -> bool:
    return isinstance(value, Const) and not value.value


def is_harmless(graph: Graph, write: Write) -> bool:
    """Whether a write only reorders tools, adds one that is deferred, or puts a text in a block."""
    match write:
        case Write(action=Action.SORT | Action.REVERSE):
            return True
        case Write(action=Action.ASSIGN, value=Copy(kind=Copying.SORTED, base=old)):
            return reads_old_value(write, [old])
        case Write(value=Items(items=[Mapping(entries={"text": old})])) if reads_old_value(write, [old]):
            return True
    tools = _added_by(write)
    if not tools or not any(map(graph.project.holding, ("defer_loading", "deferred"))):
        return False
    flows = [flow for tool in tools for flow in graph.trace(tool, (), None, _STEPS_TO_DEFINITION)]
    added = [each.value for each in flows if not (each.path or each.sources) and isinstance(each.value, Value)]
    definitions = [entries_of(graph, each) for each in added]
    return bool(added) and all(is_constant(it.get("defer_loading", it.get("deferred")), True) for it in definitions)


def _added_by(write: Write) -> list[Value]:
    match write.action, write.value:
        case Action.APPEND | Action.INSERT | Action.STORE, Value() as item:
            return [item]
        case Action.EXTEND, Items(items=items):
            return items
        case (Action.ASSIGN, Items(items=[Spread(base=old), *items])) | (
            Action.ASSIGN,
            Operation(operator="+", parts=[old, Items(items=items)]),
        ) if reads_old_value(write, [old]):
            return items
    return []


def updates_other_keys(write: Write, key: str | int) -> bool:
    may_have_key = isinstance(write.value, Mapping) and (key not in BODY_PARTS or key in write.value.entries)
    return write.action is Action.UPDATE and not may_have_key


def converts_arguments(value: Value | None) -> bool:
    return isinstance(value, Call) and bool(value.given()) and all(isinstance(each, Param) for each in value.given())


def precedes_one_of(write: Write, others: list[Write]) -> bool:
    """Whether a write only gives a starting value, which its function goes on to replace."""
    later = (each for each in others if each.place.function is write.place.function and each.order > write.order)
    return any(runs_whenever(write, each) for each in later)


def renews(write: Write) -> bool:
    """Whether an attribute gets a value only while it has one, as a token that is refreshed does."""
    present = [test for guard in write.place.guards() for test, truth in certainties(guard) if truth]
    return not is_blank(write.value) and reads_old_value(write, present)


def is_for_older_models(graph: Graph, write: Write) -> bool:
    """Whether a write is in a branch for the models that refuse system messages, which run no check."""
    known = [each for guard in write.place.guards() for each in certainties(guard)]
    for test, truth in list(known):
        results = results_of(graph, test) if isinstance(test, Call) else []
        known += certainties(Guard(results[0], truth)) if len(results) == 1 else ()
    models = [word for test, truth in known if truth for word in graph.strings(test) if word.startswith("claude-")]
    return bool(models) and all(map(refuses_system_messages, models))


def is_set_for_every_request(write: Write) -> bool:
    """A key of a reused request dict that is stored on every pass is as stable as what is stored."""
    is_unconditional = all(guard.early or isinstance(guard.test, Const) for guard in write.place.guards())
    return write.action is Action.STORE and is_unconditional


def fills_in(write: Write, name: str) -> bool:
    """Whether a write happens only while its slot is still empty, as in a cache filled on first use."""
    if write.action not in (Action.ASSIGN, Action.STORE):
        failed = [test for guard in write.place.guards() for test, truth in certainties(guard) if not truth]
        return write.value is not None and any(is_same_read(test, write.target) for test in failed)
    caught = write.place.handler.caught if write.place.handler else None
    if isinstance(caught, Global) and caught.identifier in ("AttributeError", "KeyError"):
        return True
    match write:
        case Write(call=Call(uses=[_, *_])):  # `setdefault`
            return True
        case Write(value=Operation(operator="or", parts=[first, *_])) if name in text_of(first):
            return True
    if write.value and reads_old_value(write, close_operands(write.value)):
        return False
    tested = [part for each in empty_at(write) for part in _reads_in(each)]
    tested_names = {each.key if isinstance(each, Field) else each.name for each in tested}
    assigned = [each for each in body_of(write).writes if each.action is Action.ASSIGN]
    done_flags = {each.constant_key for each in assigned if isinstance(each.value, Const) and each.value.value is True}
    return bool(tested_names & {name, *done_flags} - {None}) or any(is_constant(each, name) for each in tested)


def _reads_in(test: Value) -> list[Value]:
    """What a test for emptiness looks at, other than through a call or a comparison."""
    found = [test]
    for value in found:
        if isinstance(value, Call):
            parts: Sequence[Value] = [value.meaning] if value.meaning else []
        else:
            compares = is_operation(value, "==", "!=") and not any(map(is_blank, value.operands()))
            parts = () if compares else value.operands()
        found += [each for each in parts if each not in found]
    return found


def adds_entry(write: Write) -> bool:
    """Whether a write is under a computed key, which a test finds missing: the container grows with each new key."""
    if write.action is not Action.STORE or write.key is None or isinstance(write.key, Const):
        return False
    tests = [test for guard in write.place.guards() for test, _ in certainties(guard)]
    return write.call is not None or any(is_operation(test, "in", "not in") for test in tests)


def caches_of(graph: Graph, value: Value) -> Iterator[Slot]:
    """The slots in which a value is stored on first use."""
    for write in value.uses:
        if isinstance(write, Write) and write.value is value and write.action in (Action.ASSIGN, Action.STORE):
            yield from (slot for slot in graph.slots.written_by(write) if fills_in(write, slot.name))


def normalises(write: Write) -> bool:
    """Whether a key of a dict is set or removed going by that dict alone, so that doing it again changes nothing."""
    keys = write.key.base.operands() if isinstance(write.key, Each) else [write.key]
    is_spelled = bool(keys) and all(isinstance(each, Const) and isinstance(each.value, str) for each in keys)
    if write.action not in (Action.STORE, Action.DELETE) or not is_spelled:
        return False
    own, parts = computed_from([write.target]), computed_from(filter(None, [write.value]))
    tested = computed_from(guard.test for guard in write.place.guards() if not guard.early)
    parts += [each for each in tested if not isinstance(each, Param)]
    return not accumulates(write) and all(each in own for each in parts if _comes_from_elsewhere(each))


def accumulates(write: Write) -> bool:
    return isinstance(write.value, Text) or is_operation(write.value, "+")


def _comes_from_elsewhere(value: Value) -> bool:
    is_read = isinstance(value, Param | Global) or (isinstance(value, Field) and value.attribute)
    return (is_read and not is_called(value)) or is_loop_variable(value)


def picks_another(graph: Graph, value: Value, depth: int = _DEEPEST_LOOK_UP) -> bool:
    """Whether a value is looked up by a computed key, as an agent or a profile is by its name."""
    if isinstance(value, Choice) or is_operation(value, "or", "default"):
        return bool(depth) and any(picks_another(graph, each, depth - 1) for each in value.operands())
    if isinstance(value, Call) and depth:
        sites = graph.calls.callees(value)
        results = [graph.project.body(site.function).result for site in sites] if sites else [value.meaning]
        is_keyed = not all(isinstance(each, Const) for each in value.given())
        return is_keyed and any(picks_another(graph, each, depth - 1) for each in results if each)
    return isinstance(value, Index) and not isinstance(value.index, Const)


def reads_old_value(write: Write, parts: list[Value]) -> bool:
    return any(isinstance(each, Field) and each.key == write.constant_key for each in parts)


def builds_as_usual(write: Write, others: list[Value]) -> bool:
    """Whether an assignment builds the value as the others do, so that only its inputs can make it differ."""
    value = write.value
    if not isinstance(value, Call | Text | Items | Choice) or reads_old_value(write, computed_from([value])):
        return False
    others = [each for each in others if not _is_placeholder(each)]
    if not others:
        return True
    if isinstance(value, Call) and any(isinstance(argument, Const | Param) for argument in value.arguments):
        return False  # the same spelling can stand for other arguments
    return spelling_of(value) in map(spelling_of, others)


def is_only_source(write: Write, others: list[Value]) -> bool:
    """Whether an assignment makes its value from scratch, and no other gives more than a placeholder."""
    if not write.value or isinstance(write.value, Param) or reads_old_value(write, computed_from([write.value])):
        return False
    return all(map(_is_placeholder, others))


def _is_placeholder(value: Value) -> bool:
    return is_blank(value) or (isinstance(value, Items | Mapping) and not value.operands())


def only_holds(graph: Graph, write: Write, path: Path) -> bool:
    """Whether what is assigned is a computed object around the wanted part, which may be the same as before."""
    value = write.value
    if not path or path[0] == ELEMENT or value is None:
        return False
    if is_blank(value):
        return True
    if is_built(graph, value):
        part = entries_of(graph, value).get(str(path[0]))
        return part is None or is_own_attribute(part)
    return (isinstance(value, Call | Copy | Field) and not picks_another(graph, value)) or path[0] in BODY_PARTS


def is_beside(mutation: Mutation, path: Path) -> bool:
    """Whether a write is to another part of a value than the one at the path."""
    write, depth = mutation.write, len(mutation.alias.inside)
    if depth >= len(path):
        return write.action is Action.ASSIGN and not (depth and write.constant_key in _DEFINITION_FIELDS)
    if write.action is Action.UPDATE:
        return not (isinstance(write.value, Mapping) and path[depth] in (*write.value.entries, ELEMENT))
    is_named = path[depth] in BODY_PARTS or write.action is Action.DELETE  # a computed key is seldom that one
    is_other_key = isinstance(write.constant_key, str) or (is_named and write.key is not None)
    return is_other_key and path[depth] not in (write.constant_key, ELEMENT)
