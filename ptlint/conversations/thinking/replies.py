"""Loops that read a reply or its stream, found by their shape and tied to the request that they answer.

A reply is often taken apart into a neutral format and put together again far away, by way of storage or a
string. What the reader leaves out is lost whatever happens afterwards.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, kinds_where, passes
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.requests.request import Request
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
    Items,
    Loop,
    Mapping,
    Operation,
    Slice,
    Value,
    Write,
)
from ptlint.flow.graph import Graph
from ptlint.flow.memo import remembered
from ptlint.knowledge.effects import LOGGING_CALL

_TOOL_CALL_TEST = r"[\"']tool_use[\"']|ToolUseBlock|[\"']toolUse[\"']"
_DELTA = r"content_block_delta|text_delta|input_json_delta|thinking_delta|ContentBlockDelta|contentBlockDelta"
_SIGNATURE = re.compile(
    r"signature_delta|SignatureDelta|\.signature\b|(get\(|\[|attr\([\w.]+, *)\Wsignature\W[,)\]](?! *=[^=])|\Wsignature\W in "
)
_WHOLE_REPLY = re.compile(r"get_final_message|current_message_snapshot|accumulate_event|\.message\.content")


class Parser(NamedTuple):
    """A loop over a reply's content."""

    loop: Loop
    content: Value
    fact: Fact
    kept: frozenset[Kind]


class StreamReader(NamedTuple):
    function: Function
    fact: Fact  # the test that picks out deltas
    deltas: frozenset[str]
    reads_signature: bool
    reads_redacted: bool
    takes_whole_reply: bool


class Replies:
    def __init__(self, graph: Graph, requests: list[Request]) -> None:
        self.graph, self.project, self.requests = graph, graph.project, requests
        self._by_call = {request.call: request for request in requests}

    def is_request(self, value: Fact) -> bool:
        return value in self._by_call

    def _candidates(self, pattern: str, words: tuple[str, ...]) -> list[Function]:
        sources = dict.fromkeys(source for word in words for source in self.project.holding(word))
        return self.project.functions_at(self.project.matches(pattern, sources))

    def _answered(self, value: Value) -> list[Request]:
        """The requests whose reply a value is, or is a part of."""
        ends = [flow for flow in self.graph.trace(value) if not flow.sources or flow.value in self._by_call]
        found = [self._by_call[flow.value] for flow in ends if flow.value in self._by_call]
        lost_in = {flow.value.place.function for flow in ends if isinstance(flow.value, Call)} | {value.place.function}
        return list(dict.fromkeys(found)) or [each for each in self.requests if each.call.place.function in lost_in]

    @remembered()
    def parsers(self) -> dict[Request, list[Parser]]:
        found: dict[Request, list[Parser]] = {}
        for function in self._candidates(_TOOL_CALL_TEST, ("tool_use", "ToolUseBlock", "BetaToolUseBlock", "toolUse")):
            for body in self.project.bodies(function):
                by_reply: dict[Value, list[Loop]] = {}
                for loop in body.loops:
                    if isinstance(loop.element, Each) and (content := _content_field(loop.element.base)):
                        by_reply.setdefault(_reply_of(content), []).append(loop)
                for reply, loops in by_reply.items():
                    if not isinstance(reply, Each) and (parser := self._parser(loops, body.writes)):
                        for request in self._answered(parser.content):
                            found.setdefault(request, []).append(parser)
        return found

    def _parser(self, loops: list[Loop], writes: list[Write]) -> Parser | None:
        """What the function's loops over one reply keep, if it takes the reply apart and keeps nothing whole."""
        content = _content_field(loops[0].source)
        assert content
        fields = [use for use in _reply_of(content).uses if isinstance(use, Field) and use.key == "content"]
        if any(map(_is_kept_whole, fields)) or any(map(_is_put_in_record, _reply_of(content).uses)):
            return None
        outputs = [(loop, output) for loop in loops for output in _outputs(loop, writes)]

        def keeps(kind: Kind, as_dict: bool) -> bool:
            for loop, output in outputs:
                assert loop.element
                evaluator = assuming(self.graph, loop.element, samples.block(kind, as_dict))
                if isinstance(output, Write):
                    if passes(evaluator, output, loop, None):
                        return True
                elif evaluator.allows(output.place.guards(loop), None):
                    return True
            return False

        kept = kinds_where(keeps)
        tests = [guard.test for loop, output in outputs for guard in output.place.guards(loop)]
        tests = [test for test in tests if any(loop.element in computed_from([test]) for loop in loops)]
        if Kind.TOOL_USE not in kept or not tests:
            return None
        return Parser(loops[0], content, min(tests, key=lambda test: test.order), kept)

    @remembered()
    def stream_readers(self) -> dict[Request, list[StreamReader]]:
        found: dict[Request, list[StreamReader]] = {}
        words = (
            "content_block_delta",
            "text_delta",
            "RawContentBlockDeltaEvent",
            "ContentBlockDeltaEvent",
            "contentBlockDelta",
        )
        for outermost in self._candidates(_DELTA, words):
            for body in self.project.bodies(outermost):
                deltas = [each for each in body.mentions.get("delta", []) if isinstance(each, Field)]
                requests = [request for delta in deltas[:3] for request in self._answered(delta)]
                if requests and (reader := self._reader(deltas[0])):
                    for request in dict.fromkeys(requests):
                        found.setdefault(request, []).append(reader)
        return found

    def _reader(self, delta: Field) -> StreamReader | None:
        function = delta.place.function
        calls = self.project.body(function).calls
        helpers = [site.function for call in calls if not call.meaning for site in self.graph.calls.callees(call)]
        text = "\n".join(each.text for each in dict.fromkeys([function, *helpers]) if each.module is function.module)
        text = re.sub(r"#.*", "", text)
        found = (re.search(word, text) and name for name, word in _DELTA_WORDS.items())
        tests = [
            test for test in _tests_in(function, self.graph) if re.search(_DELTA, " ".join(self.graph.strings(test)))
        ]
        return StreamReader(
            function,
            min(tests, key=lambda test: ("thinking_delta" not in self.graph.strings(test), test.order), default=delta),
            frozenset(filter(None, found)),
            reads_signature=bool(_SIGNATURE.search(text)),
            reads_redacted="redacted" in text.lower() or self._copies_opened_block(function),
            takes_whole_reply=self._takes_whole_reply(function),
        )

    def _takes_whole_reply(self, function: Function) -> bool:
        for call in self.project.body(function).calls:
            if _WHOLE_REPLY.search(call.spelled):
                return any(not isinstance(use, Field) or use.key == "content" for use in call.uses)
        opened = self.project.body(function).mentions.get("content_block", [])
        finished = [
            each
            for each in opened
            if any(truth and "content_block_stop" in self.graph.strings(test) for test, truth, _ in each.place.guards())
        ]
        return bool(_WHOLE_REPLY.search(function.text)) or any(map(_is_kept_whole, finished))

    def _copies_opened_block(self, function: Function) -> bool:
        return any(map(_is_kept_whole, self.project.body(function).mentions.get("content_block", [])))

    def opens_thinking(self, reader: StreamReader) -> bool:
        """Whether anything is stored when a thinking block starts."""
        body = self.project.body(reader.function)
        for opened in (each for each in body.mentions.get("content_block", []) if isinstance(each, Field)):
            event = opened.base
            evaluator = assuming(self.graph, event, samples.block_start(Kind.EMPTY_THINKING))
            made = [
                each for values in body.bindings.values() for each in values if isinstance(each, Mapping | Copy | Call)
            ]
            for fact in (*body.writes, *made):
                guards = list(fact.place.guards())
                decided = any(evaluator.truth(guard.test, None) is guard.truth is True for guard in guards)
                if decided and evaluator.allows(guards, None):
                    return True
        return False


_DELTA_WORDS = {
    "text": r"text",
    "thinking": r"thinking_delta|ThinkingDelta|reasoningContent",
    "tool": r"partial_json|toolUse",
}


def _tests_in(function: Function, graph: Graph) -> Iterator[Value]:
    body = graph.project.body(function)
    facts: list[Fact] = [*body.writes, *body.calls, *(each for values in body.mentions.values() for each in values)]
    places = dict.fromkeys(fact.place for fact in facts)
    return iter(dict.fromkeys(guard.test for place in places for guard in place.guards() if not guard.early))


def _content_field(value: Value | None) -> Field | None:
    while isinstance(value, Copy | Operation | Choice) and value.operands():
        value = value.operands()[0]
    return value if isinstance(value, Field) and value.key == "content" else None


def _reply_of(content: Field) -> Value:
    return content.base


def _outputs(loop: Loop, writes: list[Write]) -> Iterator[Fact]:
    """What a loop makes of its element and keeps: items added to lists, and variables set."""
    for write in writes:
        if loop in write.place.loops and write.value and write.action is not Action.DELETE:
            if loop.element in computed_from([write.value]):
                yield write
    assert loop.element
    bindings = loop.element.place.function.lowered.bindings if loop.element.place.function.lowered else {}
    for value in (each for values in bindings.values() for each in values):
        leaves_loop = any(isinstance(use, Choice) for use in value.uses)
        if (
            loop in value.place.loops
            and leaves_loop
            and value is not loop.element
            and loop.element in computed_from([value])
        ):
            yield value


def _is_kept_whole(value: Value, depth: int = 0) -> bool:
    for use in (use for use in value.uses if not _is_known_text(value, use)):
        match use:
            case Choice() | Copy() | Operation(operator="or" | "default" | "+") | Slice() if depth < 4:
                if _is_kept_whole(use, depth + 1) or (isinstance(use, Choice) and not use.uses and not use.name):
                    return True
            case Call() if use.meaning is value and depth < 4:
                if _is_kept_whole(use, depth + 1):
                    return True
            case Call() if not use.meaning and not LOGGING_CALL.search(use.spelled) and use.spelled != "enumerate":
                return True
            case Mapping() | Items():
                return True
            case Write() if use.value is value:
                return True
    return False


def _is_put_in_record(use: Fact) -> bool:
    """Whether the reply itself is passed on, as `raw=response` or as the history's next message."""
    return isinstance(use, Write) and use.action is Action.APPEND and not isinstance(use.value, Const)


def _is_known_text(value: Value, use: Fact) -> bool:
    tests = [guard.test for guard in use.place.guards() if guard.truth and isinstance(guard.test, Operation)]
    return any(
        test.operator == "isinstance" and test.parts[0] is value and test.parts[-1].name == "str" for test in tests
    )
