"""Loops that take one turn after another off a list until it is short enough, however that is measured."""

from ptlint.conversations.timing.expressions import close_operands, is_constant, is_range, stops_early
from ptlint.conversations.timing.positions import Positions
from ptlint.facts.records import Call, Fact, Field, Index, Value
from ptlint.flow.calls import Frame


def shrinks_to_fit(positions: Positions, cut: Fact, turns: Value, frame: Frame | None) -> bool:
    """False for a loop that only works through the list, or that goes by the message which it is about to drop."""
    loop = cut.place.loops[-1] if cut.place.loops else None
    if not loop or (loop in turns.place.loops and not isinstance(turns, Field)):
        return False
    tests = [guard.test for guard in (*cut.place.guards(loop), *stops_early(loop, cut))]
    if any(_picks_by_place(each) for test in tests for each in positions.inputs(test, frame)):
        return False
    if count := loop.source:
        is_measured = is_range(count) and positions.growth.is_measured_by(count, cut, frame)
        return is_measured and not positions.is_boundary(count, frame)
    asks = any(isinstance(each, Call) and not each.meaning for test in tests for each in close_operands(test))
    return asks or any(positions.is_moving([(guard, frame)]) for guard in cut.place.guards(loop))


def _picks_by_place(value: Value) -> bool:
    return isinstance(value, Index) and is_constant(value.index, 0, 1) and not (value.unpacks or value.advances)
