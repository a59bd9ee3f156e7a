"""Assistant turns that the project puts together around tool calls, found by their shape alone.

The way from such a turn to the request often leads through storage or a callback, where a walk loses it.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptlint.conversations.history.filters import converters_test, kinds_kept
from ptlint.conversations.history.lists import Piece, Shape, computed_from, pieces_of
from ptlint.conversations.history.samples import SIGNED, type_of_class
from ptlint.conversations.history.shapes import entries_of, is_built, label_of
from ptlint.conversations.thinking.fallbacks import is_fallback
from ptlint.conversations.thinking.literals import CALL_CLASSES, has_literal, literals_in, spelled_entries
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Body,
    Call,
    Choice,
    Const,
    Copy,
    Each,
    Fact,
    Field,
    Index,
    Items,
    Loop,
    Mapping,
    Operation,
    Param,
    Spread,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, running_loops
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.flow.sources import Source
from ptlint.knowledge.api import THINKING_TYPES

BUILDER_WORDS = ("tool_use", "tool_call", "TOOL_USE", "toolUse", *CALL_CLASSES)
BUILDER_LINE = (
    r"type[\"']? *[:=] *([\"']tool_(use|call)[\"']|[\w.]*(TOOL_USE|\.tool_use)\b)"
    r"|[\"']toolUse[\"'] *:|\bTool(Use|Call)\w*(Block|Part|Content)\("
)

_INPUT_KEY = re.compile(r"input|arg|param")
_MOST_JOINS = 8
_NAMES_THINKING = re.compile(r"think|reasoning|thought", re.IGNORECASE)


class Holds(Enum):
    ANSWER = auto()  # text, tool calls and media
    THINKING = auto()
    ANYTHING = auto()


class Part(NamedTuple):
    piece: Piece
    item: Value
    holds: Holds


class Builder(NamedTuple):
    content: Value  # the whole list of blocks
    joint: Fact  # where the tool calls join it
    fact: Fact  # the first test that picks blocks, or else where the tool calls join the list
    pieces: list[Part]
    reads_chat_reply: bool  # its tool calls are from a reply in the chat format

    @property
    def function(self) -> Function:
        return self.content.place.function

    @property
    def loses_thinking(self) -> bool:
        return all(each.holds is Holds.ANSWER for each in self.pieces)

    @property
    def adds_calls_apart(self) -> bool:
        """Whether no thinking is named, and the loop that adds the tool calls passes nothing else through."""
        others = [each.piece.fact for each in self.pieces if each.holds is not Holds.ANSWER]
        return not self.thinking and self.joint not in others and self._are_apart(others)

    def _are_apart(self, facts: list[Fact]) -> bool:
        loops = self._loops_around(self.joint) - set(self.content.place.loops)
        return all(loops.isdisjoint(self._loops_around(each)) for each in facts)

    def _loops_around(self, fact: Fact) -> set[Loop]:
        """For a helper that adds to the list, also those from which it is called."""
        frames = [piece.added.frame for piece, _, _ in self.pieces if piece.fact is fact]
        return {loop for frame in frames or [None] for loop in running_loops(fact, frame)}

    @property
    def thinking(self) -> list[Part]:
        return [each for each in self.pieces if each.holds is Holds.THINKING]

    @property
    def thinking_apart(self) -> Fact | None:
        """What adds the thinking, if that is not done in the loop that adds the tool calls."""
        thinking = [each.piece.fact for each in self.thinking]
        return thinking[0] if thinking and self._are_apart(thinking) else None


def builders_in(graph: Graph, body: Body) -> Iterator[Builder]:
    for call in filter(lambda each: _copies_tool_call(graph, each), literals_in(body)):
        for content, joint in _lists_around(graph, call):
            pieces = list(_pieces(graph, content))
            is_yielded = content is graph.project.body(content.place.function).result
            may_be_events = is_yielded or has_literal(call, "type", "tool_call")
            is_turn = _is_content(graph, content) or (len(pieces) > 1 and not may_be_events)
            if is_turn and not is_fallback(graph, content):
                test = _first_test(call, pieces) or _test_in_converter(graph, joint)
                is_chat = any(isinstance(each, Field) and each.key == "choices" for each in computed_from([call]))
                yield Builder(content, joint, test or joint, pieces, is_chat)


def is_tool_call(graph: Graph, block: Value, frame: Frame | None) -> bool:
    return label_of(graph, block, "type", frame) == "tool_use" or "toolUse" in entries_of(graph, block)


def _copies_tool_call(graph: Graph, block: Value) -> bool:
    """False for a tool call that the project makes up, and for an event that only announces one."""
    if isinstance(block, Mapping) and "toolUse" in block.entries:
        return not _has_blank_input(spelled_entries(block.entries["toolUse"]))
    is_call_class = isinstance(block, Call) and block.spelled in CALL_CLASSES
    is_neutral = is_call_class or has_literal(block, "type", "tool_call")
    if not (is_neutral or ("type" in spelled_entries(block) and is_tool_call(graph, block, None))):
        return False
    entries = entries_of(graph, block)
    ids = [value for key, value in entries.items() if key.endswith("id")]
    if not any(_INPUT_KEY.search(key) for key in entries):
        return False
    if isinstance(entries.get("name"), Const):  # the one tool that is on offer, or a call that Claude never made
        flows = [flow for each in ids for flow in graph.trace(each, (), None, NEARBY_STEPS)]
        return not _has_blank_input(entries) and any(flow.path and str(flow.path[-1]).endswith("id") for flow in flows)
    parts = computed_from(ids)
    if all(isinstance(each, Text) for each in ids):
        return any(isinstance(each, Field) and each.key.lower().endswith("id") for each in parts)
    return any(isinstance(each, Param | Each | Field | Index) for each in parts)


def _has_blank_input(entries: dict[str, Value]) -> bool:
    return any(isinstance(each, Mapping) and not each.operands() and not each.name for each in entries.values())


def _lists_around(graph: Graph, value: Value, joint: Fact | None = None, depth: int = 0) -> list[tuple[Value, Fact]]:
    """The outermost lists that a block or list becomes a part of, each with the step that adds it."""
    steps = [step for use in value.uses for step in _onward(graph, use, value, joint)]
    if depth > _MOST_JOINS:
        return []
    found = [each for outer, step in steps for each in _lists_around(graph, outer, step, depth + 1)]
    is_begun_by_helper = isinstance(value, Call) and value.writes() and graph.calls.callees(value)
    is_list = isinstance(value, Items | Operation | Copy) or is_begun_by_helper
    is_whole = is_list and all(step is joint for _, step in steps)
    return found or ([(value, joint)] if joint and is_whole else [])


def _onward(graph: Graph, use: Fact, value: Value, joint: Fact | None) -> list[tuple[Value, Fact | None]]:
    """There is no joint yet while the value is the block itself."""
    match use:
        case Write(action=action) if use.value is value and action is (Action.EXTEND if joint else Action.APPEND):
            return [(_made_as(use.target), use)]
        case Items() if not joint or isinstance(value, Spread):
            return [(use, value)]
        case Operation(operator="+") if joint:
            return [(use, use)]
        case Choice(uses=[], name=None) if joint or isinstance(value, Mapping):  # a result, but not a decoder's
            return [(site.call, joint) for site in graph.calls.callers(use.place.function)]
        case Operation(operator="or") if not joint:
            return [(use, None)]
        case Spread() | Choice():
            return [(use, joint)]
    return []


def _made_as(target: Value) -> Value:
    """The list literal behind `turn["content"]`, or behind `[text] if text else []`."""
    match target:
        case Field(base=Mapping(entries=entries), key=key):
            return entries.get(key, target)
        case Choice() if all(isinstance(each, Items) for each in target.operands()):
            return max(target.operands(), key=lambda each: len(each.operands()), default=target)
    return target


def _is_content(graph: Graph, blocks: Value) -> bool:
    function = blocks.place.function
    is_returned = graph.project.body(function).result in blocks.uses
    values = [blocks, *(site.call for site in (graph.calls.callers(function) if is_returned else ()))]
    return any(_content_in(use) is each for each in values for use in each.uses)


def _content_in(use: Fact) -> Value | None:
    if isinstance(use, Write):
        return use.value if use.constant_key == "content" else None
    return use.entries.get("content") if isinstance(use, Mapping) else None


def _pieces(graph: Graph, blocks: Value, depth: int = 0) -> Iterator[Part]:
    copied = [Piece(Shape.LIST, Source(blocks), blocks)] if isinstance(blocks, Copy | Call) else []
    for piece in (*copied, *pieces_of(graph, blocks, None)):
        item = piece.added.value
        assert isinstance(item, Value)
        is_list = piece.shape is Shape.LIST or (isinstance(piece.fact, Write) and piece.fact.action is Action.EXTEND)
        for each in _alternatives(graph, item):
            if is_list and isinstance(each, Items | Operation) and depth < _MOST_JOINS:
                yield from _pieces(graph, each, depth + 1)
            else:
                yield Part(piece, each, _holds(graph, piece, each))


def _alternatives(graph: Graph, value: Value, depth: int = 0) -> list[Value]:
    """What a value can be, past branches and helpers."""
    onward: list[Value] = []
    match value:
        case Const():
            return []
        case Mapping() if not value.operands() and not value.writes():
            return []
        case Choice() | Spread() | Copy() | Operation(operator="or" | "default"):
            onward = list(value.operands())
        case Call() if not is_built(graph, value):
            results = [graph.project.body(site.function).result for site in graph.calls.callees(value)]
            onward = list(filter(None, results or [value.meaning]))
    if not onward or depth > _MOST_JOINS:
        return [value]
    return [each for inner in onward for each in _alternatives(graph, inner, depth + 1)]


def type_of(graph: Graph, block: Value) -> str | None:
    """By its `type`, or else by the name of its class."""
    label = label_of(graph, block, "type", None)
    return (type_of_class(block.spelled) if isinstance(block, Call) else None) or label


def _holds(graph: Graph, piece: Piece, item: Value) -> Holds:
    if isinstance(item, Mapping) and item.entries and not item.spreads and "type" not in item.entries:  # Converse
        return Holds.THINKING if "reasoningContent" in item.entries else Holds.ANSWER
    if is_built(graph, item) and (label := type_of(graph, item)):
        return Holds.THINKING if label in THINKING_TYPES else Holds.ANSWER
    if piece.shape is Shape.WALK and not kinds_kept(graph, piece) & SIGNED:
        return Holds.ANSWER
    source = piece.source.value
    parts = computed_from([item, source] if isinstance(source, Value) else [item])
    names = [each.key if isinstance(each, Field) else each.name or "" for each in parts]
    return Holds.THINKING if any(map(_NAMES_THINKING.search, names)) else Holds.ANYTHING


def _test_in_converter(graph: Graph, joint: Fact) -> Value | None:
    """For `[convert(block) for block in blocks]`, the chain of types is in that function."""
    converted = joint.value if isinstance(joint, Write) and joint.action is Action.APPEND else None
    return converters_test(graph, converted) if converted and len(_alternatives(graph, converted)) > 1 else None


def _first_test(call: Value, pieces: list[Part]) -> Value | None:
    """For a list that one loop fills from blocks of several types, the first test of the type."""
    loop = call.place.loops[-1] if call.place.loops else None
    facts = [piece.fact for piece, _, _ in pieces if loop in piece.fact.place.loops]
    tests = [guard.test for fact in facts for guard in fact.place.guards(loop) if not guard.early]
    return min(tests, key=lambda test: test.order) if len(facts) > 1 and tests else None
