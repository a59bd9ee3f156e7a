"""Turns that are rebuilt only when the reply's own blocks were not kept on the side."""

import re
from collections.abc import Iterator, Sequence

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.thinking.literals import literals_in
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Choice, Copy, Fact, Field, Index, Operation, Value
from ptlint.flow.graph import Graph

_SIDE_CHANNEL = re.compile(
    r"(?<![a-z])(raw|native|orig|provider|anthropic|continuation|opaque|replay|signed|extra(?!ct)|meta|blocks)"
)
_MOST_PARTS = 6


def is_fallback(graph: Graph, rebuilt: Value) -> bool:
    """For a turn or its content: whether its function, or a caller, can send something kept in its place."""
    function = rebuilt.place.function
    callers = [site.call.place.function for site in graph.calls.callers(function)]
    others = [each for near in dict.fromkeys([function, *callers]) for each in _contents_in(graph, near)]
    others += [each for use in rebuilt.uses if _is_either(use) for each in use.operands()]
    choices = [use for use in rebuilt.uses if isinstance(use, Choice)]
    options = [option for choice in choices for option in choice.options if option.value is rebuilt]
    others += [test for option in options for test, truth, _ in option.guards[:1] if not truth]
    own = set(computed_from([rebuilt]))
    return any(_SIDE_CHANNEL.search(key) for each in others if each not in own for key in _keys_read(each))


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
    turns = [entries_of(graph, each) for each in literals_in(graph.project.body(function))]
    return [each["content"] for each in turns if "role" in each and "content" in each]


def _keys_read(value: Value, depth: int = 0) -> list[str]:
    """The keys and attributes on the way to a value that is taken as it is."""
    parts: Sequence[Value] = ()
    match value:
        case Call(meaning=Value() as meaning):
            parts = [meaning]
        case Field() | Index() | Copy() | Choice() | Operation(operator="or" | "default" | "bool"):
            parts = value.operands()
    inner = [key for each in parts if depth < _MOST_PARTS for key in _keys_read(each, depth + 1)]
    return [value.key, *inner] if isinstance(value, Field) else inner
