"""A request body, parsed and known to have the outline of one."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

Json = dict[str, Any]


class InvalidRequest(ValueError):
    """The JSON is not a Messages API request."""


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


DECODER = json.JSONDecoder(parse_float=_number)  # the check does not tell 1 from 1.0


class Request(NamedTuple):
    body: Json
    number: int  # from 1, in the order sent
    model: str
    betas: frozenset[str] | None = None  # None when the headers are not known
    account: bytes = b""

    @property
    def binding(self) -> Any:
        return (self.body.get("thinking") or {}).get("block_binding")

    @property
    def compacts(self) -> bool:
        return bool(self.body.get("compaction"))

    @property
    def generates(self) -> bool:
        """False for `count_tokens`, whose body has no `max_tokens`."""
        return "max_tokens" in self.body

    @property
    def continues_thread(self) -> bool:
        """Whether the server holds the history, so that `messages` has only the new turn."""
        return (self.body.get("thread") or {}).get("type") == "continue"


def read_request(
    body: object, number: int, betas: frozenset[str] | None = None, account: bytes = b"", model: str | None = None
) -> Request:
    """`model`, when given, stands in for the body's own."""
    if not isinstance(body, dict) or not isinstance(body.get("messages"), list):
        raise InvalidRequest("messages: a list is required")
    for key in ("thinking", "thread", "context_management"):
        _expect(body.get(key), dict, key, "an object")
    _expect(body.get("model"), str, "model", "a string")
    _expect(body.get("tools"), list, "tools", "a list")
    for index, tool in enumerate(body.get("tools") or ()):
        if not isinstance(tool, dict):
            raise InvalidRequest(f"tools.{index}: an object is required")
    check_content(body.get("system"), "system")
    for index, message in enumerate(body["messages"]):
        if not isinstance(message, dict) or message.get("role") not in ("user", "assistant", "system"):
            raise InvalidRequest(f'messages.{index}.role: "user", "assistant" or "system" is required')
        check_content(message.get("content"), f"messages.{index}.content")
    return Request(body, number, model or body.get("model") or "", betas, account)


def check_content(content: object, path: str) -> None:
    if isinstance(content, list):
        for index, block in enumerate(content):
            if not isinstance(block, dict) or not isinstance(block.get("type"), str):
                raise InvalidRequest(f"{path}.{index}: a block with a `type` is required")
    else:
        _expect(content, str, path, "a string or a list of blocks")


def _expect(value: object, kind: type, path: str, wanted: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise InvalidRequest(f"{path}: {wanted} is required")


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def split_betas(values: list[str]) -> frozenset[str]:
    """The names in `anthropic-beta` header values."""
    return frozenset(name.strip() for value in values for name in value.split(",") if name.strip())


def objects_in(value: object) -> Iterator[Json]:
    """Every JSON object in a value, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from objects_in(part)
