"""Which kinds of block a loop over a turn's content lets through."""

from collections.abc import Callable, Iterable

from ptlint.conversations import samples
from ptlint.conversations.lists import Piece, computed_from
from ptlint.conversations.samples import Kind
from ptlint.facts.records import Const, Guard, Items, Loop, Operation, Value, Write
from ptlint.flow.calls import Frame
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.graph import Graph


def assuming(graph: Graph, element: Value, sample: object) -> Evaluator:
    return Evaluator(graph, lambda value: sample if value is element else UNKNOWN)


def guards_in_loop(write: Write, loop: Loop | None) -> list[Guard]:
    return list(write.place.guards(loop if loop in write.place.loops else None))


def passes(evaluator: Evaluator, write: Write, loop: Loop | None, frame: Frame | None) -> bool:
    """Whether the write can happen, and add something, for the sample."""
    if not evaluator.allows(guards_in_loop(write, loop), frame) or not write.value:
        return False
    return any(not _is_nothing(outcome) for outcome, _ in evaluator.outcomes(write.value, frame))


def _is_nothing(value: Value) -> bool:
    is_empty_list = isinstance(value, Items) and not value.items and not any(isinstance(use, Write) for use in value.uses)
    return is_empty_list or (isinstance(value, Const) and value.value is None)


def kinds_kept(graph: Graph, walks: Iterable[Piece]) -> frozenset[Kind]:
    """The kinds of block that some of the walks add to their list."""
    pieces = [(piece.element, piece.fact, piece.loop, piece.item.frame) for piece in walks if piece.element and piece.item]

    def keeps(kind: Kind, as_dict: bool) -> bool:
        return any(
            isinstance(write, Write) and passes(assuming(graph, element, samples.block(kind, as_dict)), write, loop, frame)
            for element, write, loop, frame in pieces
        )

    return kinds_where(keeps)


def kinds_where(keeps: Callable[[Kind, bool], bool]) -> frozenset[Kind]:
    """Blocks may be dicts or objects. A kind is lost if it is lost in a form that the loop handles at all."""
    forms = [frozenset(kind for kind in Kind if keeps(kind, as_dict)) for as_dict in (True, False)]
    handled = [kinds for kinds in forms if kinds & {Kind.TEXT, Kind.TOOL_USE, Kind.THINKING}]
    return frozenset.intersection(*handled) if handled else forms[0] | forms[1]


def deciding_test(piece: Piece) -> Value | None:
    """The outermost test in a walk that looks at its element."""
    if not isinstance(piece.fact, Write):
        return None
    tests = [guard.test for guard in guards_in_loop(piece.fact, piece.loop) if piece.element in computed_from([guard.test])]
    test = tests[-1] if tests else None
    while isinstance(test, Operation) and test.operator == "not" and test.syntax is test.parts[0].syntax:
        test = test.parts[0]
    return test
