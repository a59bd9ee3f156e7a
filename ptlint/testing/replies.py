"""What the offline model says: blocks for scripted replies, and the default reply."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ptlint.knowledge.api import runs_check
from ptlint.runtime.request import Json, Request, blocks_of

_DEFAULT_TRIGGER = 150_000
_SCHEMA_DEPTH = 6


class Failure(NamedTuple):
    """A scripted error response."""

    status: int = 529
    type: str = "overloaded_error"
    message: str = "Overloaded"


Reply = str | Sequence[Json] | Failure | Callable[[Json], str | Sequence[Json] | Failure]


def thinking(thought: str = "") -> Json:
    """A thinking block, signed when it is sent. Current models leave its text empty."""
    return {"type": "thinking", "thinking": thought}


def redacted_thinking() -> Json:
    return {"type": "redacted_thinking"}


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def tool_use(name: str, /, **arguments: Any) -> Json:
    """A tool call, given an id when it is sent."""
    return {"type": "tool_use", "name": name, "input": arguments}


def compaction(summary: str) -> Json:
    return {"type": "compaction", "content": summary}


def default_reply(request: Request, tokens: int, parallel_tool_calls: bool) -> list[Json]:
    """Every kind of thinking block around some text, so that a harness that loses any one of them leaves a gap."""
    number = request.number
    summary = compaction(f"Summary of the conversation before request {number}.")
    if request.compacts:
        return [summary]
    content = []
    if (edit := _threshold_compaction(request.body)) and tokens > (edit.get("trigger") or {}).get(
        "value", _DEFAULT_TRIGGER
    ):
        if edit.get("pause_after_compaction"):
            return [summary]
        content.append(summary)
    output_format = (request.body.get("output_config") or {}).get("format") or {}
    mode = (request.body.get("thinking") or {}).get("type")
    if mode != "disabled" and (mode or runs_check(request.model)):
        content.append(thinking(f"Considering what request {number} asks for, and how best to go about it."))
        content += [] if output_format else [text(f"Let me look into this ({number}).")]
        content += [thinking(), redacted_thinking(), thinking(f"Settled on reply {number}.")]
    if calls := _tool_calls(request, parallel_tool_calls):
        return content + calls
    if "schema" in output_format:
        return [
            *content,
            text(json.dumps(_sample(output_format["schema"], output_format["schema"], f"value {number}"))),
        ]
    return [*content, text(f"This is reply {number}.")]


def _threshold_compaction(body: Json) -> Json | None:
    edits = (body.get("context_management") or {}).get("edits") or ()
    return next((edit for edit in edits if str(edit.get("type")).startswith("compact_")), None)


def _tool_calls(request: Request, parallel: bool) -> list[Json]:
    """A user's turn gets two rounds of calls to the first tool, the first round in parallel, and then text."""
    choice = request.body.get("tool_choice") or {}
    tools = [
        tool for tool in request.body.get("tools") or () if "input_schema" in tool and not tool.get("defer_loading")
    ]
    if choice.get("type") == "tool":
        tools = [tool for tool in tools if tool.get("name") == choice.get("name")]
    rounds = _tool_rounds(request.body["messages"])
    forced = choice.get("type") in ("any", "tool")
    if not tools or choice.get("type") == "none" or (rounds >= 2 and not forced):
        return []
    count = 2 if parallel and not (rounds or forced or choice.get("disable_parallel_tool_use")) else 1
    schema = tools[0]["input_schema"]
    arguments = (_sample(schema, schema, f"value {request.number}{letter}") for letter in "ab"[:count])
    return [tool_use(tools[0]["name"], **(sample if isinstance(sample, dict) else {})) for sample in arguments]


def _tool_rounds(messages: list[Json]) -> int:
    """How many replies in a row, up to the last one, called tools."""
    rounds = 0
    for message in reversed(messages):
        if message["role"] == "assistant":
            if not any(block["type"] == "tool_use" for block in blocks_of(message.get("content"))):
                break
            rounds += 1
    return rounds


def _sample(schema: Any, root: Json, words: str, depth: int = 0) -> Any:
    """A value that fits a JSON schema of the usual kinds."""
    if not isinstance(schema, dict) or depth > _SCHEMA_DEPTH:
        return None
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    if reference := schema.get("$ref"):
        return _sample(root.get("$defs", {}).get(reference.rpartition("/")[2]), root, words, depth + 1)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return _sample(options[0], root, words, depth + 1)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {name: _sample(part, root, words, depth + 1) for name, part in schema.get("properties", {}).items()}
        case "array":
            return [] if depth >= _SCHEMA_DEPTH - 2 else [_sample(schema.get("items", {}), root, words, depth + 1)]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
        case "null":
            return None
    return words
