"""The project's own records of thinking: those that are sent unsigned, that need text, or that share a signature."""

from collections.abc import Iterator
from typing import cast

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.thinking.keeping import same_reads
from ptlint.conversations.thinking.literals import literals_in, spelled_entries
from ptlint.conversations.thinking.streams import is_on_event
from ptlint.conversations.thinking.textless import guard_needing_text
from ptlint.facts.outline import Class, Module
from ptlint.facts.records import Body, Choice, Const, Field, Operation, Value, Write
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.graph import Graph
from ptlint.flow.memo import remembered_in_graph

_SIGNATURE_LINE = r"sig(?:nature)?[\"']? *(?::|\+?=)"
_ABOUT_THINKING = r"thinking|reasoning|Thinking|Reasoning"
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
    if is_copy and not _is_own_record(graph, text.base):
        return None
    unsigned = {signature, *(same for each in reads[:1] for same in same_reads(each))}
    evaluator = Evaluator(graph, lambda value: None if value in unsigned else UNKNOWN)
    additions = [use for use in block.uses if isinstance(use, Write) and use.value is block]
    return signature if all(evaluator.allows(each.place.guards(), None) for each in (block, *additions)) else None


def _is_own_record(graph: Graph, block: Value) -> bool:
    """False for a reply's own block, which always has its signature."""
    tests = [use for use in block.uses if isinstance(use, Operation) and use.operator == "isinstance"]
    named = [target for test in tests for target in graph.targets.of(test.parts[-1])]
    return bool(graph.targets.classes(block)) or any(isinstance(each, Class) for each in named)


def _allowed_to_lack(graph: Graph, block: Value) -> Value | None:
    match entries_of(graph, block).get("signature"):
        case Operation(operator="or" | "default", parts=[read, Const(value="")]):
            return read
        case None:
            writes = (each for each in block.writes() if each.constant_key == "signature")
            return next((each.value for each in writes if each.place is not block.place), None)
    return None


@remembered_in_graph
def signers_in(graph: Graph, module: Module) -> list[Body]:
    """The functions that store the signature of some reasoning."""
    functions = graph.project.functions_at(graph.project.matches(_SIGNATURE_LINE, [module.source]))
    return list(graph.project.bodies(*(each for each in functions if each.has("", _ABOUT_THINKING))))


def records_needing_text(graph: Graph, body: Body) -> Iterator[tuple[Value, Value]]:
    """Each record of thinking and its signature that is made only if there is text, with that test."""
    for record in literals_in(body):
        entries = {key: value for key, value in spelled_entries(record).items() if not isinstance(value, Const)}
        text = next((entries[key] for key in _TEXT_KEYS if key in entries), None)
        signature = next((entries[key] for key in entries if _is_signature(key)), None)
        if not (text and signature) or text in computed_from([signature]):
            continue
        if not is_on_event(graph, record, "thinking_delta") and (test := guard_needing_text(graph, record, text, None)):
            yield record, test


def merged_signatures(body: Body) -> Iterator[Value]:
    """Signatures that each take the last one's place in a loop, and are used only after it."""
    for read in (each for key, reads in body.mentions.items() if _is_signature(key) for each in reads):
        loop = read.place.loops[-1] if read.place.loops else None
        if loop and loop.element in computed_from([read], _MOST_PARTS) and not _is_within_chunk(read):
            held = _holders(read)
            uses = [use for each in held for use in each.uses if use not in held and not isinstance(use, Operation)]
            if uses and all(use.place.function is read.place.function and loop not in use.place.loops for use in uses):
                yield read


def _is_within_chunk(read: Value) -> bool:
    """Whether its loops cover one chunk of a stream in the chat format, which has a piece of a single block."""
    *outer, inner = read.place.loops
    parts = computed_from([inner.source], _MOST_PARTS) if inner.source else []
    choices = [each.base for each in parts if isinstance(each, Field) and each.key == "delta"]
    return bool(choices) and all(loop.element in choices for loop in outer)


def _holders(read: Value) -> list[Value]:
    """The value, and the variables and sums that it gets into."""
    found = [read]
    for each in found:
        for use in each.uses:
            is_passed_on = isinstance(use, Operation) and use.operator in ("or", "default", "+")
            if (is_passed_on or (isinstance(use, Choice) and (use.uses or use.name))) and use not in found:
                found.append(cast(Value, use))
    return found


def _is_signature(key: str) -> bool:
    """Gemini's are called thought signatures."""
    return key.endswith("signature") and "thought" not in key
