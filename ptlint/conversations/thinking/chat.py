"""Replies and turns in the chat-completions format, in which routers give Claude's replies."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import entries_of, spreads_of
from ptlint.conversations.thinking.keeping import aliases, is_kept_whole, reads
from ptlint.conversations.thinking.literals import has_literal, literals_in
from ptlint.facts.outline import Function
from ptlint.facts.records import Body, Choice, Const, Each, Field, Index, Items, Mapping, Value
from ptlint.flow.graph import Graph

CHAT_THINKING_KEYS = ("thinking_blocks", "reasoning_details")
CHAT_TURN_LINE = r"role[\"']? *[:=] *[\"']assistant[\"']"

_FOR_THINKING = re.compile(r"thinking|reasoning_d|signature|blocks")
_FOR_ANYTHING = re.compile(r"raw|native|provider_|additional_")
_MOST_STEPS_TO_CHUNK = 12


class ChatReader(NamedTuple):
    """Reads the text and tool calls of a message or of a stream's deltas, and lets the rest go."""

    message: Value
    fact: Value  # the first read of the tool calls
    is_stream: bool

    @property
    def function(self) -> Function:
        return self.fact.place.function


def chat_readers_in(graph: Graph, body: Body) -> Iterator[ChatReader]:
    for key in ("message", "delta"):
        messages = [each for each in body.mentions.get(key, []) if isinstance(each, Field)]
        calls = [read for each in messages for read in reads(graph, each, "tool_calls") if _is_taken(graph, read)]
        if calls and any(reads(graph, each, "content") for each in messages):
            reader = ChatReader(messages[0], calls[0], is_stream=key == "delta")
            if (reader.is_stream or _gives_result(body)) and not _keeps_thinking(graph, reader, messages):
                yield reader


def langchain_reader(graph: Graph, reply: Value) -> ChatReader | None:
    """LangChain has a reply's thinking in its `content`, so that is lost if only text is taken from there."""
    calls = [read for read in reads(graph, reply, "tool_calls") if _is_taken(graph, read)]
    if not calls or any(is_kept_whole(graph, each) for each in (reply, *reads(graph, reply, "content"))):
        return None
    return ChatReader(reply, calls[0], is_stream=False)


def _is_taken(graph: Graph, calls: Value) -> bool:
    """False where the calls are only tested for."""
    is_walked = any(isinstance(use, Each | Index) for each in aliases(graph, calls) for use in each.uses)
    return is_walked or is_kept_whole(graph, calls)


def _gives_result(body: Body) -> bool:
    """False for a hook that only looks at a reply."""
    return not isinstance(body.result, Choice) or not all(isinstance(each, Const) for each in body.result.operands())


def _keeps_thinking(graph: Graph, reader: ChatReader, messages: list[Field]) -> bool:
    functions = {reader.function, reader.message.place.function}
    if any(key in function.text for function in functions for key in CHAT_THINKING_KEYS):
        return True
    if any(reads(graph, message, key) for message in messages for key in CHAT_THINKING_KEYS):
        return True
    chunks = filter(None, map(_chunk_of, messages)) if reader.is_stream else ()
    return any(is_kept_whole(graph, each) for each in (*messages, *chunks))


def _chunk_of(delta: Value) -> Value | None:
    """The element of the stream that the delta is a part of."""
    parts = computed_from([delta], _MOST_STEPS_TO_CHUNK)
    return next((each.base for each in parts if isinstance(each, Field) and each.key == "choices"), None)


def chat_turns_in(graph: Graph, body: Body) -> Iterator[Value]:
    turns = (each for each in literals_in(body) if has_literal(each, "role", "assistant"))
    return (each for each in turns if _has_no_place_for_thinking(graph, each))


def keeps_only_calls(graph: Graph, turn: Value) -> bool:
    """Whether a turn in the chat format is given tool calls, and no thinking."""
    is_open = any(_FOR_ANYTHING.search(str(key)) for key in keys_of(graph, turn))
    return not is_open and _has_no_place_for_thinking(graph, turn)


def _has_no_place_for_thinking(graph: Graph, turn: Value) -> bool:
    keys = keys_of(graph, turn)
    is_turn = "role" in keys or (not isinstance(turn, Mapping) and not keys.isdisjoint({"content", "text"}))
    if "tool_calls" not in keys or not is_turn or spreads_of(turn) or any(map(_may_hold_thinking, keys)):
        return False
    match entries_of(graph, turn).get("content"):
        case Items(items=[], kind=kind) as parts if kind is list and not parts.writes():  # filled in elsewhere
            return False
        case Const() if isinstance(entries_of(graph, turn).get("tool_calls"), Const):  # a blank one
            return False
    calls = calls_of(graph, turn)
    return not calls or not _is_made_up(calls)


def calls_of(graph: Graph, turn: Value) -> Value | None:
    written = [each.write.value for each in graph.mutations.of(turn, ()) if each.write.constant_key == "tool_calls"]
    return written[-1] if written else entries_of(graph, turn).get("tool_calls")


def _is_made_up(calls: Value) -> bool:
    """Whether there are no calls, only those that the project spells out itself, or notes of them with no id."""
    if not isinstance(calls, Items):
        return isinstance(calls, Const)
    if notes := [write.value for write in calls.writes()]:
        return all(isinstance(each, Mapping) and not each.spreads and not _has_id(each) for each in notes)
    names = [each.entries.get("name") for each in computed_from([calls]) if isinstance(each, Mapping)]
    return any(isinstance(each, Const) for each in names)


def _has_id(call: Mapping) -> bool:
    return bool(call.writes()) or any(key.lower().endswith("id") for key in call.entries)


def _may_hold_thinking(key: object) -> bool:
    return not isinstance(key, str) or bool(_FOR_THINKING.search(key))


def keys_of(graph: Graph, turn: Value) -> set[object]:
    """What a message is made with or given later. `None` stands for a key that is computed."""
    return {*entries_of(graph, turn), *(each.write.constant_key for each in graph.mutations.of(turn, ()))}
