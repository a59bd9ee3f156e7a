"""What a write to an attribute, a global or a container amounts to, judged by its form."""

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import entries_of, is_built
from ptlint.conversations.timing.expressions import body_of, close_operands, is_constant
from ptlint.conversations.timing.guards import certainties, empty_at
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Field,
    Items,
    Mapping,
    Operation,
    Param,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Path
from ptlint.flow.graph import Graph
from ptlint.flow.inputs import BODY_PARTS
from ptlint.flow.mutations import Mutation
from ptlint.knowledge.api import refuses_system_messages

_STEPS_TO_DEFINITION = 12


def is_blank(value: Value | None) -> bool:
    return isinstance(value, Const) and not value.value


def is_harmless(graph: Graph, write: Write) -> bool:
    """Whether a write only reorders tools, or adds one that is deferred."""
    if write.action in (Action.SORT, Action.REVERSE):
        return True
    if not write.value or write.action not in (Action.APPEND, Action.INSERT, Action.STORE):
        return False
    if not any(map(graph.project.holding, ("defer_loading", "deferred"))):
        return False
    flows = graph.trace(write.value, (), None, _STEPS_TO_DEFINITION)
    added = [each.value for each in flows if not (each.path or each.sources) and isinstance(each.value, Value)]
    return bool(added) and all(_is_deferred(entries_of(graph, each)) for each in added)


def _is_deferred(definition: dict[str, Value]) -> bool:
    return "defer_loading" in definition or is_constant(definition.get("deferred"), True)


def is_for_older_models(graph: Graph, write: Write) -> bool:
    """Whether a write is in a branch for the models that refuse system messages, which run no check."""
    tests = [test for guard in write.place.guards() for test, truth in certainties(guard) if truth]
    models = [word for test in tests for word in graph.strings(test) if word.startswith("claude-")]
    return bool(models) and all(map(refuses_system_messages, models))


def is_set_for_every_request(write: Write) -> bool:
    """A key of a reused request dict that is stored on every pass is as stable as what is stored."""
    is_unconditional = all(guard.early or isinstance(guard.test, Const) for guard in write.place.guards())
    return write.action is Action.STORE and is_unconditional


def fills_in(write: Write, name: str) -> bool:
    """Whether a write happens only while its slot is still empty, as in a cache filled on first use."""
    if write.action not in (Action.ASSIGN, Action.STORE):
        return False
    match write:
        case Write(call=Call(uses=[_, *_])):  # `setdefault`
            return True
        case Write(value=Operation(operator="or", parts=[first, *_])) if name in text_of(first):
            return True
    if write.value and reads_old_value(write, close_operands(write.value)):
        return False
    tested = computed_from(empty_at(write))
    tested_names = {each.key if isinstance(each, Field) else each.name for each in tested}
    done_flags = {each.constant_key for each in body_of(write).writes if _raises_flag(each)}
    return bool(tested_names & {name, *done_flags} - {None}) or any(is_constant(each, name) for each in tested)


def _raises_flag(write: Write) -> bool:
    return write.action is Action.ASSIGN and isinstance(write.value, Const) and write.value.value is True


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
        return str(path[0]) not in entries_of(graph, value)
    return isinstance(value, Call | Copy | Field) or path[0] in BODY_PARTS


def is_beside(mutation: Mutation, path: Path) -> bool:
    """Whether a write is to another part of a value than the one at the path."""
    write, depth = mutation.write, len(mutation.alias.inside)
    if depth >= len(path):
        return write.action is Action.ASSIGN and not depth
    if write.action is Action.UPDATE:
        return not (isinstance(write.value, Mapping) and path[depth] in (*write.value.entries, ELEMENT))
    return isinstance(write.constant_key, str) and path[depth] not in (write.constant_key, ELEMENT)
