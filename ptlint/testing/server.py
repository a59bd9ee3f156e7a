"""HTTP on loopback for the offline API."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

from ptlint.runtime.request import DECODER, Json, split_betas
from ptlint.testing import senders
from ptlint.testing.events import event_stream
from ptlint.testing.replies import Failure

MAX_BODY_BYTES = 32 * 1024 * 1024


class Call(NamedTuple):
    body: Any
    counts_tokens: bool
    betas: frozenset[str]
    credential: str
    sent_from: str | None


class Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, answer: Callable[[Call], Json | Failure]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.address: tuple[str, int] = self.socket.getsockname()
        self.connections: set[socket.socket] = set()
        senders.watch(self.address)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self) -> None:
        senders.unwatch(self.address)
        self.shutdown()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        call = self._read_call()
        answer = self.server.answer(call) if isinstance(call, Call) else call
        if isinstance(answer, Failure):
            error = {"type": "error", "error": {"type": answer.type, "message": answer.message}}
            self._send(answer.status, "application/json", json.dumps(error))
        elif isinstance(call, Call) and call.body.get("stream") and not call.counts_tokens:
            self._send(200, "text/event-stream", event_stream(answer))
        else:
            self._send(200, "application/json", json.dumps(answer))

    def _read_call(self) -> Call | Failure:
        length = self.headers.get("content-length", "")
        if not length.isdecimal():
            self.close_connection = True
            return Failure(411, "invalid_request_error", "A content-length header is required")
        if int(length) > MAX_BODY_BYTES:
            self.close_connection = True
            return Failure(413, "request_too_large", "The request is larger than 32 MB")
        data, path = self.rfile.read(int(length)), self.path.partition("?")[0]
        if not path.endswith(("/v1/messages", "/v1/messages/count_tokens")):
            return Failure(404, "not_found_error", "The offline API has only /v1/messages and its count_tokens")
        try:
            body = DECODER.decode(data.decode())
        except (ValueError, RecursionError) as error:
            return Failure(400, "invalid_request_error", f"The request body is not valid JSON: {error}")
        return Call(
            body,
            counts_tokens=path.endswith("count_tokens"),
            betas=split_betas(self.headers.get_all("anthropic-beta", [])),
            credential=self.headers.get("x-api-key") or self.headers.get("authorization", ""),
            sent_from=senders.sending_line(self.server.address, self.client_address[1]),
        )

    def _send(self, status: int, content_type: str, text: str) -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        if status != 200:
            self.send_header("retry-after-ms", "1")
        if self.close_connection:
            self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
