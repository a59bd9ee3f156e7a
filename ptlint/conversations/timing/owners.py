"""Which object a prompt or tools are read from, as when a handoff makes another agent the active one."""

from collections.abc import Iterator

from ptlint.conversations.timing.changes import Reading, names_part
from ptlint.conversations.timing.expressions import is_constant, is_loop_variable, is_operation
from ptlint.conversations.timing.guards import certainties
from ptlint.conversations.timing.reads import VolatileReads
from ptlint.facts.records import Call, Choice, Field, Index, Value
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.inputs import inputs
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver


def what_picks_owner(reads: VolatileReads, flow: Flow[Reading], value: Value) -> Iterator[Source]:
    """For `agent.tools` or `agent.prompt()`: the attributes, variables and keys that say which agent it is.

    The walk itself goes from such a read to the attribute of the class, whichever the object.
    """
    read = value.function if isinstance(value, Call) else value
    if flow.tag.chooses or not (isinstance(read, Field) and read.attribute):
        return
    is_prefix = (flow.tag.whole and not flow.path) or names_part(flow, read.key)
    if not is_prefix or not _is_apart_from_history(reads, read.base):
        return
    for each in reads.graph.trace(read.base, (), flow.frame, NEARBY_STEPS):
        if each.path or any(isinstance(later.value, Slot) for later in each.onward() if later is not each):
            continue
        if isinstance(each.value, Index):
            yield Source(each.value.index, (), each.frame)
        elif isinstance(each.value, Call):
            yield from (Source(given, (), each.frame) for given in _tested_arguments(reads.graph, each.value))
        elif each.fact and (is_loop_variable(each.value) or any(isinstance(it.value, Slot) for it in each.sources)):
            yield Source(each.value, (), each.frame)
        elif isinstance(each.value, Choice) and not _is_found_or_made(each.value):
            picked = inputs(reads.graph, Source(each.value, (read.key,), each.frame))
            yield from (test.source for test in picked if test.chooses)


def _is_found_or_made(choice: Choice) -> bool:
    """Whether a test only asks if one of the options is there."""
    tested = {test for option in choice.options for guard in option.guards for test, _ in certainties(guard)}
    return not tested.isdisjoint(choice.operands())


def _tested_arguments(graph: Graph, call: Call) -> Iterator[Value]:
    """The arguments that a factory compares with something, as `registry.subset(mode)` does."""
    for given in call.given():
        parameters = [parameter for _, parameter, _ in graph.calls.receivers(call, given)]
        tests = [use for each in parameters for use in each.uses if is_operation(use, "==", "!=", "in", "not in")]
        if any(not is_constant(test.operands()[-1], None) for test in tests):
            yield given


def _is_apart_from_history(reads: VolatileReads, owner: Value) -> bool:
    """False for a session, a request or a message: with another of those come other turns."""
    if isinstance(owner, Index) and reads.history.holds_turns(owner.base):
        return False
    classes = reads.graph.targets.classes(owner)
    is_request = any("messages" in cls.attributes for cls in classes) or owner in reads.holding_history
    has_turns = is_request or not reads.cadence.holders.isdisjoint(classes)
    return bool(classes) and not has_turns and not is_receiver(owner)
