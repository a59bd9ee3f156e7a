"""Turns that are rebuilt only when the reply's own blocks were not kept on the side."""

import re
from collections.abc import Iterator, Sequence

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of, label_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.thinking.literals import literals_in
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Choice, Const, Copy, Each, Fact, Field, Index, Items, Operation, Option, Value
from ptlint.flow.graph import Graph

_SIDE_CHANNEL = re.compile(
    r"(?<![a-z])(raw|native|orig|provider|anthropic|continuation|opaque|replay|signed|extra(?!ct)|meta|blocks)"
)
_MOST_PARTS = 6


def is_fallback(graph: Graph, rebuilt: Value) -> bool:
    """For a turn or its content: whether its function, or a caller, can send something kept in its place."""
    made = [rebuilt, *(site.call for site in graph.calls.callers(rebuilt.place.function))]
    own = set(computed_from([rebuilt]))
    near = dict.fromkeys(each.place.function for each in made)
    others = [*(each for function in near for each in _contents_in(graph, function)), *_alternatives(rebuilt)]
    others += [test for option in _options_for(rebuilt) for test, truth, _ in option.guards[:1] if not truth]
    is_named_so = any(_SIDE_CHANNEL.search(key) for each in others if each not in own for key in _keys_read(each))
    return is_named_so or any(_is_for_want_of_other(graph, each) for each in made)


def _is_for_want_of_other(graph: Graph, made: Value) -> bool:
    """Whether it is made only after a test of something else, which another branch sends as it is."""
    function, alternatives = made.place.function, _alternatives(made)
    guards = [*made.place.guards(), *(guard for option in _options_for(made) for guard in option.guards)]
    firsts = [use.parts[0] for use in made.uses if isinstance(use, Operation) and _is_either(use)]
    tests = [*(guard.test for guard in guards), *(each for each in firsts if each is not made)]
    tested = [each for test in tests for each in _subjects(test)]
    if any(isinstance(each, Call) and each in tested and graph.calls.callees(each) for each in alternatives):
        return True
    result = graph.project.body(function).result
    alternatives += [given for each in alternatives if isinstance(each, Call) for given in each.arguments[:1]]
    sent = [*alternatives, *_contents_in(graph, function), *(result.operands() if isinstance(result, Choice) else ())]
    turns = {each.base for each in computed_from([made]) if isinstance(each, Field)}
    reads = [each for each in sent if isinstance(each, Field)]
    beside = [each for each in reads if each.base not in turns and each.base.operands()]
    fields = {(each.base, each.key) for each in reads if each.key not in ("content", "text") or each in beside}
    return not fields.isdisjoint(map(_field_tested, tested))


def _alternatives(made: Value) -> list[Value]:
    return [each for use in made.uses if _is_either(use) for each in use.operands() if each is not made]


def _options_for(made: Value) -> list[Option]:
    return [option for use in made.uses if isinstance(use, Choice) for option in use.options if option.value is made]


def _subjects(test: Value) -> Iterator[Value]:
    yield test
    if isinstance(test, Operation | Call):
        parts = test.parts if isinstance(test, Operation) else filter(None, [test.meaning])
        yield from (each for part in parts for each in _subjects(part))


def _field_tested(test: Value) -> tuple[Value, object] | None:
    match test:
        case Field(base=base, key=key) | Operation(operator="in" | "not in", parts=[Const(value=key), base]):
            return base, key
    return None


def kept_by_tool_call(history: History) -> Iterator[tuple[Turn, Value]]:
    """Where a turn's own blocks are looked up by one of its tool calls, which a plain answer does not have."""
    for flow in history.of(Role.CONTENT):
        if flow.tag.signed and isinstance(flow.value, Index):
            keys = {each.key for each in computed_from([flow.value.index]) if isinstance(each, Field)}
            if keys >= {"tool_calls", "id"}:
                yield flow, flow.value


def _is_either(use: Fact) -> bool:
    return isinstance(use, Choice) or (isinstance(use, Operation) and use.operator in ("or", "default"))


def _contents_in(graph: Graph, function: Function) -> list[Value]:
    made = {each: entries_of(graph, each) for each in literals_in(graph.project.body(function))}
    contents = {turn: entries["content"] for turn, entries in made.items() if entries.keys() >= {"role", "content"}}
    return [each for turn, each in contents.items() if label_of(graph, turn, "role", None) in (None, "assistant")]


def _keys_read(value: Value, depth: int = 0) -> list[str]:
    """The keys and attributes on the way to a value that is taken as it is, or item by item."""
    parts: Sequence[Value] = ()
    match value:
        case Call(meaning=Value() as meaning):
            parts = [meaning]
        case Field() | Index() | Each() | Copy() | Choice() | Operation(operator="or" | "default" | "bool"):
            parts = value.operands()
        case Items():
            parts = [write.value for write in value.writes() if isinstance(write.value, Each | Copy | Call | Choice)]
    inner = [key for each in parts if depth < _MOST_PARTS for key in _keys_read(each, depth + 1)]
    return [value.key, *inner] if isinstance(value, Field) else inner
