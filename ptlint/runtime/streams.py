"""Puts a streamed reply back together from its server-sent events."""

import json
from collections.abc import Callable

from ptlint.runtime.request import Json

_APPENDED = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


class StreamedReply:
    def __init__(self, on_end: Callable[[Json | None], None]) -> None:
        """`on_end` is called once: with the message, or with None if it did not arrive whole."""
        self._on_end: Callable[[Json | None], None] | None = on_end
        self._pending = b""
        self._message: Json = {}

    def feed(self, chunk: bytes) -> None:
        if self._on_end is None:
            return
        *lines, self._pending = (self._pending + chunk).split(b"\n")
        try:
            for line in lines:
                if line.startswith(b"data:"):
                    self._apply(json.loads(line[5:]))
        except (ValueError, LookupError, TypeError):
            self.abandon()

    def abandon(self) -> None:
        self._end(None)

    def _end(self, message: Json | None) -> None:
        on_end, self._on_end = self._on_end, None
        if on_end:
            on_end(message)

    def _apply(self, event: Json) -> None:
        match event["type"]:
            case "message_start":
                self._message = event["message"]
            case "content_block_start":
                self._message["content"].append(event["content_block"])
            case "content_block_delta":
                _add_delta(self._message["content"][event["index"]], event["delta"])
            case "content_block_stop" if event.get("incomplete"):
                self.abandon()
            case "content_block_stop":
                block = self._message["content"][event["index"]]
                if arguments := block.pop("partial_json", None):
                    block["input"] = json.loads(arguments)
            case "message_stop":
                self._end(self._message)


def _add_delta(block: Json, delta: Json) -> None:
    kind = delta.pop("type")
    if key := _APPENDED.get(kind):
        block[key] = block.get(key, "") + delta[key]
    elif kind == "citations_delta":
        block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
    else:  # a signature or a compaction, which arrive whole
        block.update(delta)
