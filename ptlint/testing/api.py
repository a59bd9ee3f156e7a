"""The offline Messages API: checks each request, answers as documented, and remembers the breaks."""

import json
import os
import secrets
import threading
import traceback
from collections import deque
from collections.abc import Sequence
from typing import Self

from ptlint.knowledge.api import BINDING_BETA, MISMATCH_KEY
from ptlint.runtime.breaks import Break, Effect, counted
from ptlint.runtime.check import Check
from ptlint.runtime.ledger import Ledger
from ptlint.runtime.prompt import digest
from ptlint.runtime.request import DECODER, InvalidRequest, Json, Request, check_content, read_request
from ptlint.testing import replies
from ptlint.testing.replies import Failure, Reply
from ptlint.testing.server import Call, Server

_BREAKS_EXPLAINED = 5
_BYTES_PER_TOKEN = 4


class OfflineApi:
    """Serves on a free loopback port from its creation until `close()` or the end of its `with` block."""

    def __init__(self, *, enforced: bool = True, model: str | None = None, parallel_tool_calls: bool = True) -> None:
        self._lock = threading.RLock()
        self._ledger = Ledger()
        self.reset()
        self.enforced = enforced  # False acts as an older account, which reports a mismatch and lets it through
        self.model = model  # check every request as if it named this model
        self.parallel_tool_calls = parallel_tool_calls
        self._server = Server(self._answer)
        self.url = "http://{}:{}".format(*self._server.address)

    def reset(self) -> None:
        """Forget the requests, breaks, script and settings. Blocks signed so far stay valid."""
        with self._lock:
            self.enforced, self.model, self.parallel_tool_calls = True, None, True
            self.requests: list[Json] = []
            self.breaks: list[Break] = []
            self.replayed = 0  # thinking blocks sent back
            self.checked = 0  # those of them whose prefix was compared
            self.skipped = 0  # those of them that the model or the account cannot read
            self._script: deque[Reply] = deque()
            self._crashes: list[str] = []

    def close(self) -> None:
        self._server.stop()
        with self._lock:
            self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that send a client here, with a stand-in for the user's key."""
        addresses = dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"), self.url)
        bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        direct = dict.fromkeys(("NO_PROXY", "no_proxy"), f"{bypassed},127.0.0.1" if bypassed else "127.0.0.1")
        return addresses | direct | {"ANTHROPIC_API_KEY": "offline"}

    def script(self, *next_replies: Reply) -> None:
        """Queue replies, one for each request that is not rejected. The default reply follows them."""
        self._script.extend(next_replies)

    def take_breaks(self) -> list[Break]:
        """Return the breaks so far and forget them, for a test that expects one."""
        with self._lock:
            taken, self.breaks = self.breaks, []
        return taken

    def take_report(self) -> str:
        """Explain what went wrong so far and forget it. Empty if nothing did."""
        with self._lock:
            breaks, crashes, self._crashes = self.take_breaks(), self._crashes, []
        parts = [*crashes[:1], *map(str, breaks[:_BREAKS_EXPLAINED])]
        if len(breaks) > _BREAKS_EXPLAINED:
            parts.append(f"... and {counted(len(breaks) - _BREAKS_EXPLAINED, 'more break')}")
        return "\n\n".join(parts)

    def assert_no_breaks(self) -> None:
        if report := self.take_report():
            raise AssertionError(report)

    def _answer(self, call: Call) -> Json | Failure:
        with self._lock:
            try:
                return self._checked_answer(call)
            except InvalidRequest as error:
                return Failure(400, "invalid_request_error", str(error))
            except Exception as error:  # most often a scripted reply; the test must hear of it
                self._crashes.append(f"The offline API could not answer a request:\n{traceback.format_exc()}")
                return Failure(400, "invalid_request_error", f"The offline API could not answer: {error!r}")

    def _checked_answer(self, call: Call) -> Json | Failure:
        request = read_request(call.body, len(self.requests) + 1, call.betas, digest(call.credential), self.model)
        if not call.counts_tokens and not (request.generates and request.body.get("model")):
            raise InvalidRequest("model and max_tokens are required")
        self.requests.append(request.body)
        check = Check(self._ledger, request)
        breaks = [found._replace(sent_from=call.sent_from) for found in check.breaks(self.enforced)]
        self.breaks += [found for found in breaks if not found.is_accepted_remedy]
        self.replayed += check.outcome.replayed
        self.checked += check.outcome.checked
        self.skipped += len(check.outcome.skipped)
        for found in breaks:
            if found.effect is Effect.REJECTED:
                return Failure(400, "invalid_request_error", _rejection(found, call.betas))
        prompt = check.prompt
        tokens = sum(map(len, [prompt.system, prompt.tools, *(item.text for item in prompt.items)])) // _BYTES_PER_TOKEN
        if call.counts_tokens:
            return {"input_tokens": tokens}
        content = self._next_reply(request, tokens)
        if isinstance(content, Failure):
            return content
        check.bind_reply(content, request.model)
        message = _message(request, content, tokens)
        if BINDING_BETA in call.betas:
            message["input_transformations"] = _transformations(breaks, check.outcome.skipped)
        return message

    def _next_reply(self, request: Request, tokens: int) -> list[Json] | Failure:
        reply = self._script.popleft() if self._script else None
        if callable(reply):
            reply = reply(request.body)
        if isinstance(reply, Failure):
            return reply
        if reply is None:
            reply = replies.default_reply(request, tokens, self.parallel_tool_calls)
        elif isinstance(reply, str):
            reply = [replies.compaction(reply)] if request.compacts else [replies.thinking(), replies.text(reply)]
        blocks = DECODER.decode(json.dumps(list(reply)))
        try:
            check_content(blocks, "reply")
        except InvalidRequest as error:
            raise TypeError(error) from None
        return [_signed(block, request) for block in blocks]


def _signed(block: Json, request: Request) -> Json:
    token = secrets.token_hex(24)
    issued = {
        "thinking": {"signature": token},
        "redacted_thinking": {"data": token},
        "tool_use": {"id": f"toolu_{token[:24]}"},
        "compaction": {"encrypted_content": token[::-1]} | ({"signature": token} if request.compacts else {}),
    }
    return issued.get(block["type"], {}) | block


def _message(request: Request, content: list[Json], tokens: int) -> Json:
    kinds = [block["type"] for block in content]
    stop_reason = "tool_use" if "tool_use" in kinds else "compaction" if kinds == ["compaction"] else "end_turn"
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": tokens, "output_tokens": len(json.dumps(content)) // _BYTES_PER_TOKEN},
    }


def _rejection(found: Break, betas: frozenset[str]) -> str:
    """The error's text. Harnesses match on these phrases, so they are the API's own."""
    change = found.change
    if change.code == "PTL601":
        return f"{change.message}. {change.path}: Extra inputs are not permitted"
    if not found.lost:
        return f"{change.path}: {change.message}"
    message = f"{found.lost[0]}: Invalid `signature` in `thinking` block"
    if found.origin is None:
        return message
    remedy = f'Leave it out, or send "drop_block" as `thinking.block_binding.{MISMATCH_KEY}`'
    if BINDING_BETA not in betas:
        remedy += f", with `{BINDING_BETA}` in the `anthropic-beta` header"
    return f"{message}. The block is bound to a different conversation. {remedy}. At {change.path}, {change.message}."


def _transformations(breaks: Sequence[Break], skipped: Sequence[tuple[str, str]]) -> list[Json]:
    entries = [{"type": "thinking_dropped", "path": path, "reason": reason} for path, reason in skipped]
    for found in breaks:
        kind = "thinking_dropped" if found.effect is Effect.DROPPED else "thinking_mismatch_allowed"
        entries += [{"type": kind, "path": path, "reason": "prefix_binding_mismatch"} for path in found.lost]
    return sorted(entries, key=lambda entry: [int(part) for part in entry["path"].split(".")[1::2]])
