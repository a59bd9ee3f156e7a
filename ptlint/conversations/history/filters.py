"""Which kinds of block a loop over a turn's content lets through."""

from collections.abc import Callable

from ptlint.conversations.history import samples
from ptlint.conversations.history.lists import Piece, computed_from
from ptlint.conversations.history.samples import SIGNED, TEXTS, Kind
from ptlint.conversations.history.shapes import label_of
from ptlint.facts.records import Call, Choice, Const, Field, Guard, Items, Loop, Operation, Value, Write
from ptlint.flow.calls import Frame
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.sources import Source
from ptlint.knowledge.api import THINKING_TYPES


def assuming(graph: Graph, element: Value, sample: object) -> Evaluator:
    home, affected = element.place.function, _made_from(graph, element)
    return Evaluator(graph, lambda value: sample if value is element else UNKNOWN, home, affected)


@remembered_in_graph
def _made_from(_: Graph, element: Value) -> frozenset[Value]:
    found = {element}
    pending = [element]
    for value in pending:
        fresh = [use for use in value.uses if isinstance(use, Value) and use not in found]
        found.update(fresh)
        pending += fresh
    return frozenset(found)


def guards_in_loop(write: Write, loop: Loop | None) -> list[Guard]:
    return list(write.place.guards(loop if loop in write.place.loops else None))


def passes(evaluator: Evaluator, write: Write, loop: Loop | None, frame: Frame | None) -> bool:
    """Whether the write can happen, and add something, for the sample."""
    if not evaluator.allows(guards_in_loop(write, loop), frame) or not write.value:
        return False
    return any(not _is_nothing(outcome) for outcome, _ in evaluator.outcomes(write.value, frame))


def _is_nothing(value: Value) -> bool:
    is_empty_list = (
        isinstance(value, Items) and not value.items and not any(isinstance(use, Write) for use in value.uses)
    )
    return is_empty_list or (isinstance(value, Const) and value.value is None)


@remembered_in_graph
def kinds_kept(graph: Graph, *walks: Piece) -> frozenset[Kind]:
    """The kinds of block that some of the walks add to their list."""
    made = {walk: _kinds_made(graph, walk) for walk in walks}

    def keeps(walk: Piece, kind: Kind, as_dict: bool) -> bool:
        passing = _kinds_passing(graph, walk, as_dict)
        turns_thinking_into_text = made[walk] == TEXTS and passing <= SIGNED
        return kind in passing and not turns_thinking_into_text

    kept = kinds_where(lambda kind, as_dict: any(keeps(walk, kind, as_dict) for walk in walks))
    return kept if None in made.values() else kept & frozenset().union(*filter(None, made.values()))


def goes_by_type(graph: Graph, walk: Piece) -> bool:
    """Whether some kind of block does not get through it."""
    return any(_kinds_passing(graph, walk, as_dict) != frozenset(Kind) for as_dict in (True, False))


@remembered_in_graph
def _kinds_passing(graph: Graph, walk: Piece, as_dict: bool) -> frozenset[Kind]:
    assert walk.element and walk.item and isinstance(walk.fact, Write)
    passing = set()
    for kind in Kind:
        evaluator = assuming(graph, walk.element, samples.block(kind, as_dict))
        is_kept = passes(evaluator, walk.fact, walk.loop, walk.item.frame)
        if not evaluator.has_looked:
            return frozenset(Kind if is_kept else ())
        if is_kept:
            passing.add(kind)
    return frozenset(passing)


def _kinds_made(graph: Graph, walk: Piece) -> frozenset[Kind] | None:
    """For a walk that adds only blocks of its own making, their kinds."""

    def step(flow: Flow[None]) -> list[tuple[Source, None]]:
        return [] if flow.path else [(source, None) for source in graph.sources.of(flow.value, (), flow.frame)]

    flows = graph.walk([(Source(*walk.item[:3]), None)], step, NEARBY_STEPS) if walk.item else []
    if any(flow.path for flow in flows):
        return None
    made = [(flow.value, flow.frame) for flow in flows if not flow.sources and isinstance(flow.value, Value)]
    labels = {label_of(graph, value, "type", frame) for value, frame in made if not _is_nothing(value)}
    if not labels or None in labels:
        return None
    thinking = SIGNED if labels & THINKING_TYPES else frozenset()
    return thinking.union(kind for kind in Kind if kind.value.removeprefix("blank ") in labels)


def kinds_where(keeps: Callable[[Kind, bool], bool]) -> frozenset[Kind]:
    """Blocks may be dicts or objects. A kind is lost if it is lost in a form that the loop handles at all."""
    forms = [frozenset(kind for kind in Kind if keeps(kind, as_dict)) for as_dict in (True, False)]
    handled = [kinds for kinds in forms if kinds & {Kind.TEXT, Kind.TOOL_USE, Kind.THINKING}]
    return frozenset.intersection(*handled) if handled else forms[0] | forms[1]


def converters_test(graph: Graph, item: Value | None) -> Value | None:
    sites = graph.calls.callees(item) if isinstance(item, Call) else ()
    results = [graph.project.body(site.function).result for site in sites]
    tests = [
        guard.test
        for result in results
        if isinstance(result, Choice)
        for option in result.options
        for guard in option.guards
    ]
    return min(tests, key=lambda test: test.order, default=None)


def tests_form(test: Value) -> bool:
    """Whether a test asks for a role, or if an item is a dict or a string, which is no test of a type of block."""
    match test:
        case Operation(operator="not", parts=[inner]):
            return tests_form(inner)
        case Operation(operator="isinstance", parts=[_, Value(name="dict" | "str")]):
            return True
        case Operation(parts=[Field(key="role") | Operation(operator="default", parts=[Field(key="role"), _]), _]):
            return True
    return False


def deciding_test(graph: Graph, piece: Piece) -> Value | None:
    """The outermost test in a walk that looks at its element."""
    if not isinstance(piece.fact, Write):
        return None
    tests = [
        guard.test for guard in guards_in_loop(piece.fact, piece.loop) if piece.element in computed_from([guard.test])
    ]
    tests = [test for test in tests if not tests_form(test)]
    test = tests[-1] if tests else converters_test(graph, piece.fact.value)
    while isinstance(test, Operation) and test.operator == "not" and test.syntax is test.parts[0].syntax:
        test = test.parts[0]
    return test
