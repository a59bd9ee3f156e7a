"""Records the requests of a live `anthropic` client as a capture for `ptlint trace`. See docs/trace.md."""

import json
import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from typing import Any

import anthropic

from ptlint.runtime.capture import FORMAT_VERSION
from ptlint.runtime.prompt import unsigned_url
from ptlint.runtime.request import Json, objects_in, split_betas
from ptlint.runtime.streams import StreamedReply

# What the check reads. No header but the beta values is kept, nor `mcp_servers`, which holds tokens.
_KEPT_FIELDS = (
    "model",
    "max_tokens",
    "system",
    "tools",
    "messages",
    "thinking",
    "compaction",
    "context_management",
    "thread",
)

_log = logging.getLogger(__name__)


class Recorder(anthropic.Middleware):
    """Middleware for a sync or async client: `Anthropic(middleware=[Recorder("capture.jsonl")])`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._lock = threading.Lock()
        self._append(b"")  # a path that cannot be written fails here, and not during a request

    def handle(self, request: anthropic.APIRequest, call_next: anthropic.CallNext) -> anthropic.APIResponse[Any]:
        response = call_next(request)
        if _is_message(request):
            if _is_event_stream(response.http_response):
                self._follow_stream(request, response.http_response)
            else:
                self._record(request, response.http_response, _parsed(response.http_response.read()))
        return response

    async def handle_async(
        self, request: anthropic.APIRequest, call_next: anthropic.AsyncCallNext
    ) -> anthropic.AsyncAPIResponse[Any]:
        response = await call_next(request)
        if _is_message(request):
            if _is_event_stream(response.http_response):
                self._follow_stream(request, response.http_response)
            else:
                self._record(request, response.http_response, _parsed(await response.http_response.aread()))
        return response

    def _follow_stream(self, request: anthropic.APIRequest, response: Any) -> None:
        """Record when the reply ends, before the harness sees that and can send its next request."""
        reply = StreamedReply(lambda message: self._record(request, response, message))
        chunks, async_chunks, close, async_close = (
            response.iter_bytes,
            response.aiter_bytes,
            response.close,
            response.aclose,
        )

        def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            for chunk in chunks(*args, **kwargs):
                reply.feed(chunk)
                yield chunk

        async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            async for chunk in async_chunks(*args, **kwargs):
                reply.feed(chunk)
                yield chunk

        def give_up() -> None:
            reply.abandon()
            close()

        async def async_give_up() -> None:
            reply.abandon()
            await async_close()

        response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes
        response.close, response.aclose = give_up, async_give_up

    def _record(self, request: anthropic.APIRequest, response: Any, reply: Json | None) -> None:
        sent = response.request
        body = _parsed(sent.content) or {}
        if isinstance(request.json, dict) and "model" not in body:  # cloud platforms move it to the URL
            body["model"] = request.json.get("model")
        for part in objects_in(body.get("messages")):
            if part.get("type") == "url" and isinstance(part.get("url"), str):
                part["url"] = unsigned_url(part["url"])
        entry = {
            "version": FORMAT_VERSION,
            "betas": sorted(split_betas([*sent.headers.get_list("anthropic-beta"), *body.get("anthropic_beta", ())])),
            "request": {key: body[key] for key in _KEPT_FIELDS if key in body},
            "response": {"error": {"status": response.status_code}} if response.is_error else _kept_reply(reply),
        }
        try:
            self._append(f"{json.dumps(entry)}\n".encode())
        except OSError as error:  # a full disk must not take the harness down
            _log.warning("A request was not recorded in %s: %s", self._path, error)

    def _append(self, line: bytes) -> None:
        with self._lock, open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as capture:
            capture.write(line)


def _is_message(request: anthropic.APIRequest) -> bool:
    return request.method.lower() == "post" and request.path.endswith("/v1/messages")


def _is_event_stream(response: Any) -> bool:
    return not response.is_error and not response.is_closed and "json" not in response.headers.get("content-type", "")


def _parsed(data: bytes) -> Json | None:
    try:
        value = json.loads(data)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _kept_reply(reply: Json | None) -> Json | None:
    return {key: reply.get(key) for key in ("model", "content")} if reply else None
