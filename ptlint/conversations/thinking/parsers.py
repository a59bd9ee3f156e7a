"""Loops that take a reply's content apart, and the kinds of block that they keep."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, converters_test, kinds_where, passes, tests_form
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.thinking.keeping import aliases, is_kept_whole, reads
from ptlint.conversations.thinking.literals import CALL_CLASSES
from ptlint.facts.outline import Function, Module
from ptlint.facts.records import (
    Action,
    Body,
    Call,
    Choice,
    Copy,
    Each,
    Fact,
    Field,
    Items,
    Loop,
    Operation,
    Param,
    Slice,
    Value,
    Write,
)
from ptlint.flow.graph import Graph
from ptlint.knowledge.effects import LOGGING_CALL

# A parser names the tool call's type, in one of these ways.
PARSER_WORDS = ("tool_use", "TOOL_USE", "BetaToolUseBlock", "toolUse", *CALL_CLASSES)
PARSER_LINE = r"[\"']tool_use[\"']|\.tool_use\b|TOOL_USE\b|ToolUse\w*Block|[\"']toolUse[\"']"

_ROUTERS_BLOCKS = "thinking_blocks"
_MOST_CALLERS_UP = 2
_PARTS_OF_TEXT = frozenset({"type", "text", "thinking"})
_SIGNS_OF_REPLY = ("stop_reason", "usage")


class Parser(NamedTuple):
    """The loops over one reply's content."""

    content: Value
    fact: Fact  # the first test that picks blocks
    kept: frozenset[Kind]
    loops: frozenset[Loop]
    thinking_apart: bool = False
    is_surely_reply: bool = False
    hands_on_reply: bool = False  # whole, beside what it takes from it
    is_of_history: bool = False  # it takes apart each turn of a list, and not a reply

    @property
    def function(self) -> Function:
        return self.fact.place.function


class _Output(NamedTuple):
    """What a loop makes of a block and keeps: an item added to a list, or a variable set."""

    block: Each | Param
    fact: Fact

    @property
    def loop(self) -> Loop | None:
        return self.block.loop if isinstance(self.block, Each) else None


def parsers_in(graph: Graph, body: Body) -> Iterator[Parser]:
    """The parsers that this function is, or is a part of."""
    blocks: list[Value] = [loop.element for loop in body.loops if loop.element]
    blocks += [each.base for each in body.mentions.get("type", []) if isinstance(each, Field)]
    replies = (reply for block in dict.fromkeys(blocks) for reply in _replies_with_block(graph, block))
    return filter(None, (_parser_of(graph, reply) for reply in dict.fromkeys(replies)))


def _replies_with_block(graph: Graph, block: Value) -> Iterator[Value]:
    lists = [each.base for each in _given(graph, block) if isinstance(each, Each)]
    contents = [each for walked in lists for each in _given(graph, walked)]
    for content in contents:
        if isinstance(content, Field) and content.key == "content":
            yield from _given(graph, content.base, unwrap=False)


def _given(graph: Graph, value: Value, unwrap: bool = True, depth: int = 0) -> list[Value]:
    """What a parameter's callers pass, or else the value itself."""
    while unwrap and isinstance(value, Copy | Operation | Choice | Slice) and value.operands():
        value = value.operands()[0]
    if not isinstance(value, Param) or depth == _MOST_CALLERS_UP:
        return [value]
    sites = graph.calls.callers(value.place.function)
    passed = [given for site in sites for given, path in graph.calls.arguments(site, value) if not path]
    return [each for given in passed for each in _given(graph, given, unwrap, depth + 1)] or [value]


def _parser_of(graph: Graph, reply: Value) -> Parser | None:
    contents = reads(graph, reply, "content")
    is_stored = any(isinstance(use, Write) and use.action is Action.APPEND and use.value is reply for use in reply.uses)
    if is_stored or any(is_kept_whole(graph, each) for each in contents):
        return None
    outputs = _outputs(graph, contents)
    calls = _taking(graph, outputs, Kind.TOOL_USE)
    answers = {each.block for each in calls if not _is_taken_as_call(graph, each.block, outputs)}
    calls = [each for each in calls if each.block not in answers]
    kept, thoughts = _kinds_kept(graph, outputs), _taking(graph, outputs, Kind.THINKING)
    loops = frozenset(each.loop for each in outputs if each.loop)
    outputs = [each for each in outputs if each.block not in answers or each in thoughts]
    if Kind.TEXT in kept:
        is_for_replay = bool(calls)
    else:  # calls alone may be picked out to be run; beside thinking alone, a stream's deltas give the rest
        is_for_replay = bool(thoughts or (calls and _takes_whole_call(graph, calls[0].block)))
        is_for_replay = is_for_replay and not is_kept_whole(graph, reply)
    if not is_for_replay or not (test := _first_test(graph, outputs, thoughts, calls)):
        return None
    return Parser(
        contents[0],
        test,
        kept,
        loops,
        thinking_apart=_are_apart(thoughts, calls),
        hands_on_reply=is_kept_whole(graph, reply),
        is_of_history=isinstance(reply, Each),
        is_surely_reply=any(reads(graph, reply, key) for key in _SIGNS_OF_REPLY),
    )


def sifters_in(graph: Graph, module: Module) -> Iterator[Parser]:
    """The loops that keep some kinds of signed block from a router's list of them, and lose another."""
    bodies = graph.project.bodies_matching(rf"[.\"']{_ROUTERS_BLOCKS}\b", [module.source])
    for listed in (each for body in bodies for each in body.mentions.get(_ROUTERS_BLOCKS, [])):
        outputs = [] if is_kept_whole(graph, listed) else _outputs(graph, [listed])
        kept, thoughts = _kinds_kept(graph, outputs), _taking(graph, outputs, Kind.THINKING)
        if thoughts and not kept >= SIGNED and (test := _first_test(graph, outputs, thoughts, [])):
            yield Parser(listed, test, kept | {Kind.OTHER}, frozenset(each.loop for each in outputs if each.loop))


def _outputs(graph: Graph, lists: Sequence[Value]) -> list[_Output]:
    uses = [use for each in lists for alias in aliases(graph, each) for use in alias.uses]
    blocks = list(dict.fromkeys(use for use in uses if isinstance(use, Each)))
    outputs = [_Output(block, fact) for block in blocks for fact in _made_of(graph, block)]
    for each in list(outputs):
        if copy := _passing_copy(graph, each):
            outputs.remove(each)
            outputs += _outputs(graph, [copy])
    outputs += [output for block in blocks for output in _made_by_helpers(graph, block)]
    return outputs or [_Output(block, call) for block in blocks for call in _handed_on(graph, block)]


def _passing_copy(graph: Graph, output: _Output) -> Value | None:
    """A list of all the blocks in another form, which is only made to be walked."""
    match output.fact:
        case Write(action=Action.APPEND, target=Items() as copy, place=place):
            is_of_all = len(copy.writes()) == 1 and not any(place.guards(output.loop))
            is_walked = any(isinstance(use, Each) and use.order > output.fact.order for use in copy.uses)
            return copy if is_of_all and is_walked and not is_kept_whole(graph, copy) else None
    return None


def _is_taken_as_call(graph: Graph, call: Value, outputs: list[_Output]) -> bool:
    """False where a loop takes neither its id nor any text, so that its input is the answer."""
    forms = [call, *reads(graph, call, "toolUse")]
    if any(reads(graph, each, "id") or reads(graph, each, "toolUseId") or is_kept_whole(graph, each) for each in forms):
        return True
    return bool(reads(graph, call, "name") and _taking(graph, [it for it in outputs if it.block is call], Kind.TEXT))


def _takes_whole_call(graph: Graph, block: Value) -> bool:
    return all(reads(graph, block, key) for key in ("id", "input"))


def _taking(graph: Graph, outputs: list[_Output], kind: Kind) -> list[_Output]:
    return [each for each in outputs if any(_happens(graph, each, kind, as_dict) for as_dict in (True, False))]


def _are_apart(others: list[_Output], calls: list[_Output]) -> bool:
    def target(output: _Output) -> Fact:
        return output.fact.target if isinstance(output.fact, Write) else output.fact

    return bool(others) and set(map(target, others)).isdisjoint(map(target, calls))


def _made_of(graph: Graph, block: Each) -> Iterator[Fact]:
    body = graph.project.body(block.place.function)
    for write in body.writes:
        is_addition = block.loop in write.place.loops and write.action is not Action.DELETE
        if is_addition and write.value and block in computed_from([write.value]):
            yield write
    returned = body.result.operands() if isinstance(body.result, Choice) else ()
    for value in (*body.bound_values(), *returned):
        leaves_loop = block.loop in value.place.loops and any(isinstance(use, Choice) for use in value.uses)
        if leaves_loop and value is not block and block in computed_from([value]) and not _is_type(value):
            yield value


def _handed_on(graph: Graph, block: Each) -> list[Call]:
    """The calls that are given a block's parts, as a result's methods or an event bus are. None prints them."""
    calls = [call for call in graph.project.body(block.place.function).calls if block.loop in call.place.loops]
    calls = [call for call in calls if not (call.uses or call.meaning) and block in computed_from(call.given())]
    return [] if any(LOGGING_CALL.match(call.spelled) for call in calls) else calls


def _made_by_helpers(graph: Graph, block: Each) -> Iterator[_Output]:
    """What a helper writes that is called with every block, and returns nothing."""
    for call in block.uses:
        if isinstance(call, Call) and not call.uses and not any(call.place.guards(block.loop)):
            for site, parameter, _ in graph.calls.receivers(call, block):
                writes = graph.project.body(site.function).writes
                yield from (_Output(parameter, each) for each in writes if parameter in computed_from(each.operands()))


def _is_type(value: Value) -> bool:
    """Whether a variable only names the block's type or one of its fields, for the tests that follow."""
    while isinstance(value, Choice | Operation) and value.operands():
        value = value.operands()[0]
    return isinstance(value, Field) and value.key == "type"


def _happens(graph: Graph, output: _Output, kind: Kind, as_dict: bool) -> bool:
    block, fact = output
    if kind in SIGNED and _takes_only_text(output):
        return False
    evaluator = assuming(graph, block, samples.block(kind, as_dict))
    if isinstance(fact, Write):
        return passes(evaluator, fact, output.loop, None)
    return evaluator.allows(fact.place.guards(output.loop), None)


def _takes_only_text(output: _Output) -> bool:
    """Whether the output is made of no more than a block's text, as when thinking is kept to be shown."""
    block, fact = output
    made = fact.value if isinstance(fact, Write) else fact
    parts = computed_from([made]) if isinstance(made, Value) else []
    uses = [use for use in block.uses if use in parts]
    return made is not block and all(isinstance(use, Field) and use.key in _PARTS_OF_TEXT for use in uses)


def _kinds_kept(graph: Graph, outputs: list[_Output]) -> frozenset[Kind]:
    return kinds_where(lambda kind, as_dict: any(_happens(graph, output, kind, as_dict) for output in outputs))


def _first_test(graph: Graph, outputs: list[_Output], thoughts: list[_Output], calls: list[_Output]) -> Value | None:
    """The first that picks blocks where thinking or calls are taken, or else in the helper that converts each."""
    loops = [each.block for each in thoughts if isinstance(each.block, Each)]
    texts = {each.block for each in _taking(graph, outputs, Kind.TEXT)}
    main = (block for block in loops if block in texts or not isinstance(block.base, Param))
    function = (next(main, None) or (calls or thoughts)[0].block).place.function
    own = [each for each in outputs if each.block.place.function is function]
    own = [each for each in own if any(each.block is thought.block for thought in thoughts)] or own
    guards = [(each.block, guard) for each in own for guard in each.fact.place.guards(each.loop)]
    tests = [test for block, (test, _, _) in guards if block in computed_from([test]) and not tests_form(test)]
    helpers = (converters_test(graph, fact.value) for _, fact in own if isinstance(fact, Write))
    return min(tests, key=lambda test: test.order, default=None) or next(filter(None, helpers), None)
