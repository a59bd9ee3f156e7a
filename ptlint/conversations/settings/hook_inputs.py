"""What a framework's hook reads, for `system` or `tools`, that differs from one request to the next."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.timing.expressions import is_operation
from ptlint.conversations.timing.writes import fills_in
from ptlint.facts.outline import Class, Function
from ptlint.facts.records import Call, Fact, Mapping, Param, Write
from ptlint.files.sight import Spelling
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.inputs import inputs
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import DIFFERS_BETWEEN_RUNS, volatility_of
from ptlint.knowledge.frameworks import PER_REQUEST_FIELDS, STATE_UPDATE, STEP_FUNCTION, TOOL_DECORATORS, TURN_FUNCTION

_MOST_STEPS = 1500
_MOST_CALLS_BELOW_HOOK = 2


class HookInput(NamedTuple):
    flow: Flow[Any]
    origin: Fact
    cause: str


def changing_inputs(graph: Graph, hook: Function, starts: list[Source]) -> Iterator[HookInput]:
    """What it reads of the conversation, of the state that the framework hands it, and of what tools change."""
    for flow in _inputs(graph, starts):
        if isinstance(flow.value, Param) and _is_argument(flow, hook):
            cause = _change_in_argument(graph, flow.value, [key for key in flow.path if isinstance(key, str)])
            if cause and (read := _whole_read(flow)):
                yield HookInput(flow, read, cause)
        elif isinstance(flow.value, Slot) and "cache" not in flow.value.name.lower():
            writes = (each for each in _changes(graph, flow.value) if _runs_with_agent(graph, each.place.function))
            if write := next(writes, None):
                yield HookInput(flow, write, "state that changes as the agent runs")


def _inputs(graph: Graph, starts: list[Source]) -> list[Flow[None]]:
    def step(flow: Flow[None]) -> Iterator[tuple[Source, None]]:
        if not isinstance(flow.value, Slot) and not is_operation(flow.value, "isinstance", "hasattr"):
            yield from ((each.source, None) for each in inputs(graph, flow))

    return graph.walk([(start, None) for start in starts], step, _MOST_STEPS)


def _is_argument(flow: Flow[None], hook: Function) -> bool:
    return isinstance(flow.value, Param) and flow.value.place.function is hook and not is_receiver(flow.value)


def _whole_read(flow: Flow[None]) -> Fact | None:
    """The expression that has the argument's first two keys, such as `request.state["todos"]`."""
    return next((each.fact for each in flow.onward() if len(each.path) <= max(len(flow.path) - 2, 0)), None)


def _change_in_argument(graph: Graph, argument: Param, keys: list[str]) -> str | None:
    match keys:
        case [key, *_] if key in PER_REQUEST_FIELDS:
            return "the conversation so far"
        case ["state", key, *_] if key in PER_REQUEST_FIELDS or _is_updated(graph, key):
            return "the agent's state, which changes as it runs"
        case ["runtime", "store", *_]:
            return "the agent's store, which is read again"
        case ["deps", key, *_] if any(_changes(graph, slot) for slot in _dependencies(graph, argument, key)):
            return "a dependency that changes as the agent runs"
    return None


def _is_updated(graph: Graph, key: str) -> bool:
    """Whether a tool or a hook returns a new value for a key of the state, as the conversation goes on."""
    lines = graph.project.lines_spelling(Spelling(key, r"(?<=[\"'])", r"[\"'] *:")) if key.isidentifier() else []
    functions = graph.project.functions_at(lines)
    return any(each.has("", STATE_UPDATE) or _reads_again(graph, each, key) for each in functions)


def _reads_again(graph: Graph, hook: Function, key: str) -> bool:
    """For a hook that runs once for each user turn: whether it fills the key from outside, whatever the state holds."""
    if not re.fullmatch(TURN_FUNCTION, hook.name) or not (result := graph.project.body(hook).result):
        return False
    updates = [each for each in result.operands() if isinstance(each, Mapping) and key in each.entries]
    values = [each.entries[key] for each in updates if not _depends_on_state(each)]
    calls = (flow.value for flow in _inputs(graph, [Source(each) for each in values]) if isinstance(flow.value, Call))
    return any(volatility_of(name) in DIFFERS_BETWEEN_RUNS for call in calls for name in graph.calls.externals(call))


def _depends_on_state(update: Mapping) -> bool:
    tested = computed_from(guard.test for guard in update.place.guards())
    return any(isinstance(each, Param) and not is_receiver(each) for each in tested)


def _dependencies(graph: Graph, context: Param, key: str) -> list[Slot]:
    """The attribute of the class in `RunContext[...]`."""
    names = context.annotation.elements if context.annotation else ()
    classes = [graph.names.dotted(context.place.function.module, name) for name in names]
    return [slot for cls in classes if isinstance(cls, Class) and (slot := graph.slots.attribute(cls, key))]


def _changes(graph: Graph, slot: Slot) -> list[Write]:
    mutations = [each.write for read in graph.slots.mutating_reads(slot) for each in graph.mutations.of(read, ())]
    writes = [each for each in (*graph.slots.assignments(slot), *mutations) if not each.place.function.is_constructor]
    return [write for write in writes if not fills_in(write, slot.name)]


def _runs_with_agent(graph: Graph, function: Function, depth: int = _MOST_CALLS_BELOW_HOOK) -> bool:
    """Whether a function is a tool or a hook for each step, or is called by one."""
    if re.fullmatch(STEP_FUNCTION, function.name) or TOOL_DECORATORS.intersection(function.decorators):
        return True
    callers = graph.calls.callers(function) if depth else ()
    return any(_runs_with_agent(graph, site.call.place.function, depth - 1) for site in callers)
