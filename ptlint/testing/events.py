"""A reply as server-sent events."""

import json
from collections.abc import Iterator

from ptlint.runtime.request import Json


def event_stream(message: Json) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message))


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        emptied, deltas = _deltas(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _deltas(block: Json) -> tuple[Json, list[Json]]:
    """The fields that a block opens without, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, _in_pieces("text_delta", "text", block["text"])
        case "thinking":
            signature = {"type": "signature_delta", "signature": block["signature"]}
            thoughts = _in_pieces("thinking_delta", "thinking", block["thinking"])
            return {"thinking": "", "signature": ""}, [*thoughts, signature]
        case "tool_use" | "server_tool_use":
            return {"input": {}}, _in_pieces("input_json_delta", "partial_json", json.dumps(block["input"]))
        case "compaction":
            filled = {"content": block["content"], "encrypted_content": block.get("encrypted_content")}
            return dict.fromkeys(filled), [{"type": "compaction_delta", **filled}]
    return {}, []


def _in_pieces(kind: str, key: str, whole: str) -> list[Json]:
    middle = len(whole) // 2
    return [{"type": kind, key: piece} for piece in (whole[:middle], whole[middle:]) if piece]
