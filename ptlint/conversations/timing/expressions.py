"""Small questions about one expression or loop, answered without leaving its function."""

from ptlint.conversations.history.lists import computed_from
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import (
    Action,
    Body,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Fact,
    Field,
    Guard,
    Index,
    Loop,
    Operation,
    Param,
    Position,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Graph
from ptlint.flow.targets import is_receiver

_CLOSE_OPERANDS = 10
_WIDER_OPERANDS = 30


def close_operands(*values: Value) -> list[Value]:
    """The values and the first few that they are computed from: about one statement's worth."""
    return computed_from(values, _CLOSE_OPERANDS)


def wider_operands(*values: Value) -> list[Value]:
    """As `close_operands`, through the few statements that lead up to the values."""
    return computed_from(values, _WIDER_OPERANDS)


def body_of(fact: Fact) -> Body:
    body = fact.place.function.lowered
    assert body, "a fact exists only once its function is lowered"
    return body


def depth_of(frame: Frame | None) -> int:
    return frame.depth if frame else 0


def root_of(value: Value) -> Value:
    """The `a` of `a.b[c]`."""
    while isinstance(value, Field | Index):
        value = value.base
    return value


def is_own_attribute(value: Value) -> bool:
    return isinstance(value, Field) and value.attribute and is_receiver(root_of(value))


def arguments_in(*values: Value) -> list[Param]:
    """The parameters, other than the receiver, that values are computed from."""
    return [each for each in wider_operands(*values) if isinstance(each, Param) and not is_receiver(each)]


def results_of(graph: Graph, call: Call) -> list[Value]:
    """What the functions that a call can mean return."""
    results = filter(None, (graph.project.body(site.function).result for site in graph.calls.callees(call)))
    return [each for result in results for each in (result.operands() if isinstance(result, Choice) else [result])]


def is_same_read(first: Value, second: Value) -> bool:
    if isinstance(first, Field) and isinstance(second, Field):
        return first.key == second.key and is_same_read(first.base, second.base)
    return first is second


def is_constant(value: object, *wanted: object) -> bool:
    return isinstance(value, Const) and value.value in wanted


def is_operation(value: object, *operators: str) -> bool:
    return isinstance(value, Operation) and value.operator in operators


def is_range(value: Value) -> bool:
    return isinstance(value, Call) and value.spelled == "range"


def is_loop_variable(value: object) -> bool:
    """Whether a variable takes a new value as a loop goes round, as a total, a cursor or a flag does."""
    return isinstance(value, Choice) and value.loop is not None and len(value.options) > 1


def is_last_item(value: Value) -> bool:
    return isinstance(value, Index) and is_constant(value.index, -1)


def is_first_turn(value: object) -> bool:
    """`turns[:1]`."""
    return isinstance(value, Slice) and is_constant(value.upper, 1)


def is_last_index(index: Value) -> bool:
    """Whether an index is `-1`, `len(x)` or `len(x) - 1`."""
    match index:
        case Const(value=-1) | Operation(operator="len"):
            return True
        case Operation(operator="-", parts=[Operation(operator="len"), Const(value=1)]):
            return True
    return False


def counts_back(value: Value) -> bool:
    """Whether a part of an index goes back from the end by more than one."""
    match value:
        case Const(value=int(number)):
            return number < -1
    return is_operation(value, "-", "negative")


def same_bound(first: Value | None, second: Value | None) -> bool:
    if first is None or second is None:
        return False
    return first is second or (not isinstance(first, Choice) and spelling_of(first) == spelling_of(second))


def is_reversed(loop: Loop) -> bool:
    for value in close_operands(loop.source) if loop.source else ():
        match value:
            case Copy(kind=Copying.REVERSED) | Call(spelled="range", arguments=[_, _, _]):
                return True
    return False


def stops_early(loop: Loop, inside: Fact) -> list[Guard]:
    """The conditions under which a loop is left before its end."""
    exits = [jump for jump in body_of(inside).jumps if jump.kind in ("break", "return")]
    return [guard for jump in exits if jump.place.loops[-1:] == (loop,) for guard in jump.place.guards(loop)]


def inserts_throughout(fact: Fact) -> bool:
    """Whether an insert is made wherever a pass over the whole list calls for one, and so alike on every request."""
    match fact:
        case Write(action=Action.INSERT, key=Position(loop=loop)):
            return not stops_early(loop, fact)
    return False
