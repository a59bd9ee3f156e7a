"""Hand-written readers of a reply's stream, and which of its events they attend to."""

import re
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.thinking.keeping import aliases, is_kept_whole, reads, resumes_pause
from ptlint.facts.describe import text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Body,
    Call,
    Choice,
    Const,
    Copy,
    Each,
    Fact,
    Field,
    Index,
    Mapping,
    Operation,
    Param,
    Value,
)
from ptlint.flow.evaluation import Evaluator
from ptlint.flow.graph import Graph

# A reader names the delta events, in one of these ways.
READER_WORDS = (
    "content_block_delta",
    "content_block_stop",
    "text_delta",
    "partial_json",
    "RawContentBlockDeltaEvent",
    "ContentBlockDeltaEvent",
    "ContentBlockStopEvent",
    "contentBlockDelta",
)
_ON_DELTA = r"content_block_delta|text_delta|input_json_delta|thinking_delta|ContentBlockDelta|contentBlockDelta"
READER_LINE = rf"{_ON_DELTA}|content_block_stop|ContentBlockStopEvent|partial_json"

_KEYS_OF_EVENTS = frozenset({"partial_json", "content_block", "signature", "contentBlockDelta"})
_KEYS_OF_CONVERSE = ("contentBlockDelta", "reasoningContent")
_DELTAS = {
    "text": re.compile(r"text"),
    "thinking": re.compile(r"thinking_delta|ThinkingDelta|reasoningContent"),
    "tool": re.compile(r"partial_json|toolUse"),
}
_READS_SIGNATURE = re.compile(
    r"signature_delta|SignatureDelta|\.signature\b|\Wsignature\W in "
    r"|(get\(|\[|attr\([\w.]+, *)\Wsignature\W[,)\]](?! *=[^=])"
)
_ON_SIGNATURE = re.compile(r"signature_delta|SignatureDelta")
_SKIPS_SIGNATURE = re.compile(r"(signature_delta|SignatureDelta)[^:\n]*:\s*(pass|continue)\b")
_NAMES_TOOL_CALL = re.compile(r"ToolUse|[\"']tool_use[\"']")
_READS_SEALED_DATA = re.compile(r"\.data\b|[\"']data[\"']|redactedContent")
_WHOLE_REPLY = re.compile(
    r"get_final_message|current_message_snapshot|accumulate_event|\.message\.content|StopEvent\(message="
)
_WRITES_OTHER_STREAM = re.compile(r"chat\.completion\.chunk|[\"']choices[\"'] *:|response\.output_item\.")
_MOST_TEST_PARTS = 30
_COMMENT = re.compile(r"#.*")


class StreamReader(NamedTuple):
    function: Function
    fact: Fact  # the test that picks out deltas
    deltas: frozenset[str]
    reads_signature: bool
    names_redacted: bool
    takes_only_deltas: bool  # its own loop over the stream never looks at how a block starts
    passes_events_on: bool
    takes_whole_reply: bool
    translates: bool  # it hands the reply on as another vendor's stream, for its caller to send back


def read_stream_reader(graph: Graph, delta: Field) -> StreamReader | None:
    """Describes the function that reads this `delta` or `content_block`, if that is of one of Claude's events."""
    function = delta.place.function
    body = graph.project.body(function)
    words = {test: _words_of(graph, test) for test in _tests_in(body)}
    on_deltas = [test for test in words if re.search(_ON_DELTA, words[test])]
    on_thinking = [test for test in words if _DELTAS["thinking"].search(words[test])]
    on_start = [test for test in words if "content_block_start" in words[test]]
    on_stop = [test for test in words if re.search("content_block_stop|BlockStopEvent", words[test])]
    first = _first(on_thinking or on_deltas or on_start or on_stop)
    only_opens_blocks = delta.key == "content_block" and not (delta.place.loops or on_deltas or on_stop)
    if not (first or body.mentions.keys() & _KEYS_OF_EVENTS) or only_opens_blocks:
        return None
    if _only_tests(body) or _only_watches(graph, body, delta):
        return None
    code = _code_with_helpers(graph, delta)
    skips_signature = bool(_SKIPS_SIGNATURE.search(code)) or _takes_signature_at_start(graph, body, code)
    code = "\n".join([code, *(words[test] for test in on_deltas)])
    names_redacted = "redacted" in code.lower() and bool(_READS_SEALED_DATA.search(code))
    deltas = {name for name, spelling in _DELTAS.items() if spelling.search(code)}
    parts = [alias for each in body.mentions.get("delta") or [delta] for alias in aliases(graph, each)]
    listed = [_keys_read_by(graph, use) for each in parts for use in each.uses if isinstance(use, Index)]
    deltas.update(key for keys in listed for key in keys & {"thinking"})
    takes_any_key = any(isinstance(use, Each) for each in parts for use in each.uses)
    takes_any_key |= _hands_on_whole(graph, body, parts)
    takes_signature = takes_any_key or any("signature" in keys or "text" not in keys for keys in listed)
    blocks = _blocks_of_events(body) if _NAMES_TOOL_CALL.search(function.text) else []
    if any(reads(graph, each, "id") or is_kept_whole(graph, each) for each in blocks):
        deltas.add("tool")
    sees_all_events = bool(delta.place.loops) or "reasoningContent" in code  # Converse has all reasoning in deltas
    return StreamReader(
        function,
        first or delta,
        frozenset(deltas),
        reads_signature=bool(_READS_SIGNATURE.search(code) or takes_signature) and not skips_signature,
        names_redacted=names_redacted,
        takes_only_deltas=sees_all_events and not re.search(r"content_block(_start)?\b", code),
        passes_events_on=_passes_events_on(body, delta),
        takes_whole_reply=takes_whole_reply(graph, function),
        translates="tool" in deltas and bool(_WRITES_OTHER_STREAM.search(code)),
    )


def _words_of(graph: Graph, test: Value) -> str:
    """The classes and keys that it tests for, and its strings with those of a table that it looks a type up in."""
    parts = computed_from([test], _MOST_TEST_PARTS)
    classes = [text_of(each) for each in parts if isinstance(each, Operation) and each.operator == "isinstance"]
    keys = [each.key for each in parts if isinstance(each, Field) and each.key in _KEYS_OF_CONVERSE]
    return " ".join([*classes, *keys, *graph.strings(test)])


def _takes_signature_at_start(graph: Graph, body: Body, code: str) -> bool:
    """A block's start event has an empty signature, as that comes in a later delta."""
    taken = [each for each in body.mentions.get("signature", []) if isinstance(each, Field)]
    if not taken or _ON_SIGNATURE.search(code):
        return False
    starts = [each for each in _blocks_of_events(body) if is_on_event(graph, each, "content_block_start")]
    return {read for each in starts for read in reads(graph, each, "signature")}.issuperset(taken)


def _hands_on_whole(graph: Graph, body: Body, deltas: list[Value]) -> bool:
    """Whether a function takes nothing out of the deltas, and gives each to whoever puts the blocks together."""
    is_read = any(key in body.mentions for key in ("text", "thinking", "partial_json"))
    return not is_read and any(is_kept_whole(graph, each) for each in deltas if each.place.loops)


def _only_tests(body: Body) -> bool:
    """Whether the function answers a question about an event, and takes nothing from it."""
    results = body.result.operands() if isinstance(body.result, Choice) else ()
    return not body.writes and {True, False} <= {each.value for each in results if isinstance(each, Const)}


def _only_watches(graph: Graph, body: Body, delta: Field) -> bool:
    """Whether the function returns the event that it is given, and has looked at nothing but types in it."""
    if not isinstance(delta.base, Param) or body.result not in aliases(graph, delta.base):
        return False
    parts = [each for key in ("delta", "content_block") for each in reads(graph, delta.base, key)]
    keys = {use.key for each in parts for use in each.uses if isinstance(use, Field)}
    return keys <= {"type"} and all(isinstance(use, Field | Operation) for each in parts for use in each.uses)


def _passes_events_on(body: Body, delta: Value) -> bool:
    """Whether the loop yields each event or line as it came."""
    yields = [each for each in body.writes if each.target is body.result]
    return any(each.value is loop.element for loop in delta.place.loops for each in yields)


def _keys_read_by(graph: Graph, read: Index) -> set[str]:
    """The known keys that a computed one is taken from, or is tested against."""
    tests = [test for test, _, _ in read.place.guards() if read.index in test.operands()]
    return {word for each in (read.index, *tests) for word in graph.strings(each)}


def _first(tests: list[Value]) -> Value | None:
    return min(tests, key=lambda test: test.order, default=None)


def _tests_in(body: Body) -> list[Value]:
    facts: list[Fact] = [*body.writes, *body.calls, *(each for values in body.mentions.values() for each in values)]
    places = dict.fromkeys(fact.place for fact in facts)
    return list(dict.fromkeys(guard.test for place in places for guard in place.guards() if not guard.early))


def _code_with_helpers(graph: Graph, delta: Value) -> str:
    """Its function's, and that of the helpers which run for each event."""
    function, loops = delta.place.function, delta.place.loops[:1]
    calls = [call for call in graph.project.body(function).calls if not call.meaning]
    calls = [call for call in calls if not loops or call.place.loops[:1] == loops]
    helpers = [site.function for call in calls for site in graph.calls.callees(call)]
    nearby = [each for each in dict.fromkeys([function, *helpers]) if each.module is function.module]
    return _COMMENT.sub("", "\n".join(each.text for each in nearby))


def _blocks_of_events(body: Body) -> list[Value]:
    return body.mentions.get("content_block", [])


def takes_whole_reply(graph: Graph, function: Function) -> bool:
    """Whether it also takes the finished reply or blocks from the SDK, so that the deltas are only for display."""
    body = graph.project.body(function)
    if replies := [call for call in body.calls if _WHOLE_REPLY.search(call.spelled)]:
        return any(_is_taken(graph, call) for call in replies)
    if _WHOLE_REPLY.search(_COMMENT.sub("", function.text)):
        return True
    blocks = [each for each in _blocks_of_events(body) if is_on_event(graph, each, "content_block_stop")]
    messages = [each for each in body.mentions.get("message", []) if is_on_event(graph, each, "message_stop")]
    return any(is_kept_whole(graph, each) for each in blocks) or any(_is_taken(graph, each) for each in messages)


def _is_taken(graph: Graph, reply: Value) -> bool:
    return is_kept_whole(graph, reply) or not all(map(resumes_pause, reads(graph, reply, "content")))


def is_on_event(graph: Graph, fact: Fact, event_type: str) -> bool:
    """Whether a test for that type of event leads to the fact, by the type's name or by its class."""
    words = " ".join(_words_of(graph, guard.test) for guard in fact.place.guards() if guard.truth)
    return event_type in words or event_type.title().replace("_", "") in words


def stores_thinking_start(graph: Graph, function: Function) -> bool:
    """Whether anything is stored when a thinking block starts."""
    body = graph.project.body(function)
    stores = [*body.writes, *(each for each in body.bound_values() if isinstance(each, Mapping | Copy | Call))]
    events = [each.base for each in _blocks_of_events(body) if isinstance(each, Field)]
    start = samples.block_start(Kind.EMPTY_THINKING)
    return any(_is_triggered(store, assuming(graph, event, start)) for event in events for store in stores)


def _is_triggered(fact: Fact, evaluator: Evaluator) -> bool:
    """Whether the sample passes a test that leads to the fact, and fails none."""
    guards = list(fact.place.guards())
    return any(guard.truth and evaluator.truth(guard.test, None) for guard in guards) and evaluator.allows(guards, None)
