"""The project's own records of thinking: those sent with no signature, and those not made for one alone."""

from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.thinking.literals import literals_in, spelled_entries
from ptlint.conversations.thinking.streams import is_on_event
from ptlint.conversations.thinking.textless import guard_needing_text
from ptlint.facts.describe import spelling_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Const, Field, Operation, Value, Write
from ptlint.flow.graph import Graph

_MOST_PARTS = 12
_TEXT_KEYS = ("thinking", "reasoning", "text", "content")


def optional_signature(graph: Graph, block: Value) -> Value | None:
    """The signature, if the code allows for its absence and sends the block all the same."""
    text, signature = entries_of(graph, block).get("thinking"), _allowed_to_lack(graph, block)
    if not isinstance(text, Field) or not text.attribute or not signature:
        return None
    shared = computed_from([text.base])
    reads = [each for each in computed_from([signature], _MOST_PARTS) if isinstance(each, Field) and each not in shared]
    is_copy = text.key == "thinking" and any((each.base, each.key) == (text.base, "signature") for each in reads)
    if is_copy and not graph.targets.classes(text.base):  # of a reply's own block
        return None
    additions = [use for use in block.uses if isinstance(use, Write) and use.value is block]
    needed = computed_from(test for each in (block, *additions) for test, _, _ in each.place.guards())
    is_needed = {spelling_of(each) for each in needed if isinstance(each, Field)} & set(map(spelling_of, reads[:1]))
    return None if is_needed else signature


def _allowed_to_lack(graph: Graph, block: Value) -> Value | None:
    match entries_of(graph, block).get("signature"):
        case Operation(operator="or" | "default", parts=[read, Const(value="")]):
            return read
        case None:
            writes = (each for each in block.writes() if each.constant_key == "signature")
            return next((each.value for each in writes if each.place is not block.place), None)
    return None


def records_needing_text(graph: Graph, reader: Function) -> Iterator[tuple[Value, Value]]:
    """Each record of streamed thinking and its signature that is made only if there is text, with that test."""
    helpers = [site.function for call in graph.project.body(reader).calls for site in graph.calls.callees(call)]
    nearby = [each for each in dict.fromkeys([reader, *helpers]) if each.module is reader.module]
    for record in (each for body in graph.project.bodies(*nearby) for each in literals_in(body)):
        entries = {key: value for key, value in spelled_entries(record).items() if not isinstance(value, Const)}
        text = next((entries[key] for key in _TEXT_KEYS if key in entries), None)
        is_signed = any("signature" in key for key in entries) and not is_on_event(graph, record, "thinking_delta")
        if text and is_signed and (test := guard_needing_text(graph, record, text, None)):
            yield record, test
