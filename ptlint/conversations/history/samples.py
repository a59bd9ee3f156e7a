"""Sample blocks, messages and stream events, for asking what a project's filter or converter does with each."""

import re
from collections.abc import Callable
from enum import Enum
from functools import cache

from ptlint.facts.outline import Class
from ptlint.flow.evaluation import Sample

_BLOCK_KEYS = frozenset(
    {"text", "thinking", "signature", "data", "id", "name", "input", "content", "source", "tool_use_id"}
    | {"cachePoint", "toolUse", "toolResult", "reasoningContent", "image", "document"}
)
_KNOWN_CLASSES = {
    "redacted_thinking": "redacted",
    "server_tool_use": "servertool|mcptool",
    "tool_result": "result|return",
    "thinking": "thinking|reasoning",
    "tool_use": "tooluse|toolcall",
    "image": "image|document|audio|file",
    "text": "text",
}


class Kind(Enum):
    TEXT = "text"
    BLANK_TEXT = "blank text"
    TOOL_USE = "tool_use"
    THINKING = "thinking"
    EMPTY_THINKING = "empty thinking"
    REDACTED = "redacted_thinking"
    OTHER = "other"
    IMAGE = "image"
    TOOL_RESULT = "tool_result"


TEXTS = frozenset({Kind.TEXT, Kind.BLANK_TEXT})
SIGNED = frozenset({Kind.THINKING, Kind.EMPTY_THINKING, Kind.REDACTED})


def _reasoning(text: str) -> dict[str, object]:
    return {"reasoningContent": {"reasoningText": {"text": text, "signature": "signed"}}}


_PROSE = "words enough to pass for more than a stub"

# Each with the key under which Bedrock's Converse API has it, where that differs.
_BLOCKS: dict[Kind, dict[str, object]] = {
    Kind.TEXT: {"type": "text", "text": _PROSE},
    Kind.BLANK_TEXT: {"type": "text", "text": ""},
    Kind.TOOL_USE: {"type": "tool_use", "id": "id", "name": "tool", "input": {"a": 1}, "toolUse": {"name": "tool"}},
    Kind.THINKING: {"type": "thinking", "thinking": _PROSE, "signature": "signed", **_reasoning(_PROSE)},
    Kind.EMPTY_THINKING: {"type": "thinking", "thinking": "", "signature": "signed", **_reasoning("")},
    Kind.REDACTED: {"type": "redacted_thinking", "data": "sealed", "reasoningContent": {"redactedContent": "sealed"}},
    Kind.OTHER: {"type": "type_of_the_future", "content": "words", "id": "id"},
    Kind.IMAGE: {"type": "image", "source": {"type": "base64"}, "image": {"format": "png"}},
    Kind.TOOL_RESULT: {"type": "tool_result", "tool_use_id": "id", "content": "words", "toolResult": {"content": 1}},
}


def _is_a(block_type: object, as_dict: bool) -> Callable[[str], bool | None]:
    def answer(name: str) -> bool | None:
        if name in ("dict", "Mapping", "Dict"):
            return as_dict
        if name in ("str", "list", "tuple", "bytes"):
            return False
        named = type_of_class(name)
        return named == block_type if named else None

    return answer


@cache
def type_of_class(name: str) -> str | None:
    return next((kind for kind, words in _KNOWN_CLASSES.items() if re.search(words, name.lower())), None)


@cache
def block(kind: Kind, as_dict: bool) -> Sample:
    fields = _BLOCKS[kind]
    aliases = dict.fromkeys(("kind", "block_type", "part_kind"), fields["type"])
    if kind in SIGNED:
        aliases |= dict.fromkeys(("redacted", "is_redacted"), kind is Kind.REDACTED)
    is_a = _is_a(fields["type"], as_dict)

    def is_own(cls: Class) -> bool | None:
        holds_both = type_of_class(cls.name) == "thinking" and any("redacted" in name for name in cls.fields)
        return (kind is Kind.REDACTED and holds_both) or is_a(cls.name)

    return Sample(fields | aliases, _BLOCK_KEYS.difference(fields), is_a, is_own)


def block_with(key: str) -> Sample:
    """A signed block that has the key, with the emptiest value that it can really have."""
    sample = block(Kind.REDACTED if key == "data" else Kind.EMPTY_THINKING, True)
    return sample._replace(fields={key: "sealed"} | sample.fields)


def message(role: str) -> Sample:
    def is_a(name: str) -> bool | None:
        return role == "system" if "System" in name else None

    fields: dict[str, object] = {"role": role, "type": {"user": "human", "assistant": "ai"}.get(role, role)}
    blocks = Sample({}, frozenset(), lambda name: name in ("list", "List", "Sequence", "Iterable"))
    return Sample(fields | ({"content": blocks} if role == "assistant" else {}), frozenset(), is_a)


def block_start(kind: Kind) -> Sample:
    fields: dict[str, object] = {"type": "content_block_start", "content_block": block(kind, True)}
    return Sample(fields, frozenset({"delta"}), lambda _: None)
