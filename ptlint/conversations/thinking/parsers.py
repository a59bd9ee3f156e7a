"""Loops that take a reply's content apart, and the kinds of block that they keep."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, kinds_where, passes
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.thinking.keeping import is_kept_whole
from ptlint.facts.records import Action, Body, Choice, Copy, Each, Fact, Field, Loop, Operation, Value, Write
from ptlint.flow.graph import Graph

# A parser names the tool call's type, in one of these ways.
PARSER_WORDS = ("tool_use", "ToolUseBlock", "BetaToolUseBlock", "toolUse")
PARSER_LINE = r"[\"']tool_use[\"']|ToolUseBlock|[\"']toolUse[\"']"


class Parser(NamedTuple):
    """A function's loops over one reply's content."""

    content: Value
    fact: Fact  # the first test that picks blocks
    kept: frozenset[Kind]


class _Output(NamedTuple):
    """What a loop makes of a block and keeps: an item added to a list, or a variable set."""

    block: Each
    fact: Fact


def parsers_in(graph: Graph, body: Body) -> Iterator[Parser]:
    by_reply: dict[Value, list[tuple[Field, Each]]] = {}
    for loop in body.loops:
        if isinstance(loop.element, Each) and (content := _content_walked(loop)):
            by_reply.setdefault(content.base, []).append((content, loop.element))
    for reply, walks in by_reply.items():
        if isinstance(reply, Each) or _is_passed_on(reply):
            continue
        outputs = [_Output(block, fact) for _, block in walks for fact in _made_of(block, body)]
        kept, tests = _kinds_kept(graph, outputs), _tests_of_block(outputs)
        if Kind.TOOL_USE in kept and tests:
            yield Parser(walks[0][0], min(tests, key=lambda test: test.order), kept)


def _content_walked(loop: Loop) -> Field | None:
    value = loop.source
    while isinstance(value, Copy | Operation | Choice) and value.operands():
        value = value.operands()[0]
    return value if isinstance(value, Field) and value.key == "content" else None


def _is_passed_on(reply: Value) -> bool:
    """Whether the reply or its content is also kept whole, so that the loops only read it."""
    for use in reply.uses:
        match use:
            case Field(key="content") if is_kept_whole(use):
                return True
            case Write(action=Action.APPEND) if use.value is reply:
                return True
    return False


def _made_of(block: Each, body: Body) -> Iterator[Fact]:
    for write in body.writes:
        is_addition = block.loop in write.place.loops and write.action is not Action.DELETE
        if is_addition and write.value and block in computed_from([write.value]):
            yield write
    for value in body.bound_values():
        leaves_loop = block.loop in value.place.loops and any(isinstance(use, Choice) for use in value.uses)
        if leaves_loop and value is not block and block in computed_from([value]):
            yield value


def _kinds_kept(graph: Graph, outputs: list[_Output]) -> frozenset[Kind]:
    def happens(output: _Output, kind: Kind, as_dict: bool) -> bool:
        block, fact = output
        evaluator = assuming(graph, block, samples.block(kind, as_dict))
        if isinstance(fact, Write):
            return passes(evaluator, fact, block.loop, None)
        return evaluator.allows(fact.place.guards(block.loop), None)

    return kinds_where(lambda kind, as_dict: any(happens(output, kind, as_dict) for output in outputs))


def _tests_of_block(outputs: list[_Output]) -> list[Value]:
    return [
        guard.test
        for block, fact in outputs
        for guard in fact.place.guards(block.loop)
        if block in computed_from([guard.test])
    ]
