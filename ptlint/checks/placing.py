"""The line to change for an input that differs between requests."""

from collections.abc import Iterator
from itertools import takewhile

from ptlint.conversations.timing.changes import Change, Reading, anchor
from ptlint.conversations.timing.expressions import depth_of, is_operation
from ptlint.conversations.timing.purposes import names_prefix
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Each,
    Fact,
    Field,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Position,
    Text,
    Write,
)
from ptlint.flow.calls import frames_from
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS
from ptlint.flow.slots import Slot
from ptlint.knowledge.effects import Changing

_NEAR_CALLS = 2

Way = list[Flow[Reading]]  # from the input to the request


def line_to_change(change: Change, at_join: bool) -> Fact:
    """Where a lone, nearby input joins the text. Otherwise the call that builds the value for each request."""
    if change.kind is Changing.OPTION:
        return _where_option_acts(change)
    way = _way_of(change)
    if change.kind is Changing.SET_ORDER:
        return next((flow.value for flow in way[1:] if isinstance(flow.value, Each | Copy)), change.origin)
    if change.between_runs and (stored := _where_stored(way)):
        return stored
    builder = _builder(way)
    is_stamp = change.kind in (Changing.CLOCK, Changing.RANDOM)  # taken out of the text; the rest is read only once
    is_near = depth_of(way[0].frame) - depth_of(builder.frame) <= (_NEAR_CALLS if is_stamp else 0)
    if at_join and is_near and (join := next(_joins(way, builder), None)):
        return join
    used = _where_used(way, builder)
    is_only_made_there = used is change.flow and isinstance(change.origin, Write)
    return change.origin if is_only_made_there or not used.fact else used.fact


def maker_of(change: Change) -> Function:
    is_option = change.kind is Changing.OPTION
    return (_where_option_acts(change) if is_option else anchor(_way_of(change)[0])).place.function


def _where_option_acts(change: Change) -> Fact:
    """The text or the list that a caller's option adds to, or else where it is looked at."""
    way = list(change.flow.onward())
    texts = [flow.value for flow in way if isinstance(flow.value, Text) and not flow.tag.chooses and not flow.path]
    writes = [flow.via for flow in way if isinstance(flow.via, Write) and flow.via.action is Action.APPEND]
    uses = [flow for flow in way if not isinstance(flow.value, Param)]
    tests = [flow for flow in uses if flow.tag.chooses]
    return [*texts[:1], *writes[-1:], *(flow.fact for flow in (*tests[-1:], *uses) if flow.fact), change.origin][0]


def _way_of(change: Change) -> Way:
    """From where the input, or the state that it is kept in, is read for the request."""
    way = list(change.flow.onward())
    last_test = max((index for index, flow in enumerate(way) if flow.tag.chooses), default=None)
    if last_test is not None and way[last_test].frame:  # wherever it is set, it takes effect in a builder
        way = way[last_test:]
    if not change.between_runs:
        kept = (index for index, flow in enumerate(way) if _keeps_ingredient(flow))
        way = way[max(kept, default=0) :]
    return [flow for flow in way if flow.fact]


def _keeps_ingredient(flow: Flow[Reading]) -> bool:
    return isinstance(flow.value, Slot) and not flow.tag.whole and not names_prefix(flow.value.name)


def _where_stored(way: Way) -> Fact | None:
    """The expression that makes the value once for a whole run, if the input is read far from there."""
    way = list(takewhile(lambda flow: not _holds_whole_part(flow), way)) or way
    made = [flow for flow in way if flow.tag.once and not flow.path and isinstance(flow.value, Call | Text | Operation)]
    made = [flow for flow in made if not is_operation(flow.value, "or", "default")]
    if not made:
        return None
    functions = {flow.fact.place.function for flow in way[: way.index(made[-1]) + 1] if flow.fact}
    return made[-1].fact if len(functions) > _NEAR_CALLS else None


def _builder(way: Way) -> Flow[Reading]:
    """The outermost of the calls that lead down to the input, short of one that builds the whole request body."""
    depth = len(list(takewhile(lambda flow: flow.frame, way)))
    for flow in reversed(way[: depth + 1]):
        if isinstance(flow.value, Call | Field) and not _holds_whole_part(flow):
            return flow
    return way[0]


def _holds_whole_part(flow: Flow[Reading]) -> bool:
    return any(key in BODY_PARTS or names_prefix(str(key)) for key in flow.path)


def _joins(way: Way, builder: Flow[Reading]) -> Iterator[Fact]:
    """The texts that the input goes into. For an input that chooses, only in the function that it is read in."""
    callers = [*frames_from(way[0].frame), None]
    for flow in (each for each in way if each.frame in callers):  # not in a helper that it only passes through
        text = flow.fact
        if not text or flow.tag.chooses or not _is_joined(text):
            continue
        if not way[0].tag.chooses or (builder.fact and text.place.function is builder.fact.place.function):
            yield text


def _is_joined(text: Fact) -> bool:
    is_sum = any(isinstance(each, Const) and isinstance(each.value, int) for each in text.operands())
    return isinstance(text, Text) or (is_operation(text, "+") and not is_sum)


def _where_used(way: Way, builder: Flow[Reading]) -> Flow[Reading]:
    """A variable is made or declared far from the line that tests or uses it."""
    is_variable = isinstance(builder.value, Param | Each | Position)
    is_state = is_variable or isinstance(builder.value, Items | Mapping | Choice)
    if way[0].tag.chooses and is_state and not builder.frame:
        test = [flow for flow in way if flow.tag.chooses and not flow.frame][-1]
        is_subscript = isinstance(test.value, Choice) and test.parent and isinstance(test.parent.value, Index)
        return test.parent if test.parent and is_subscript else test
    if is_variable:
        return next((flow for flow in way[1:] if not flow.frame and not isinstance(flow.value, Param)), builder)
    return builder
