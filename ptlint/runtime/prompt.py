"""What the check sees of a request: `system`, `tools` and `messages`, less everything that is not an edit."""

import json
import re
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from ptlint.knowledge.api import THINKING_TYPES
from ptlint.runtime.request import Json, blocks_of, objects_in

START = b""  # the digest of an empty prefix
DEFERRED_TOOL = "deferred tool"  # the kind of the item that a deferred tool becomes where it is first referenced

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode
_NOT_COMPARED = frozenset({"cache_control", "trigger"})
_SAME_AS_ABSENT: Json = {"caller": {"type": "direct"}, "citations": [], "defer_loading": False, "tool_changes": []}
_URL_SIGNING = re.compile(
    r"x-(amz|goog|oss)-.*|awsaccesskeyid|googleaccessid|key-pair-id|policy|expires?|exp|hmac|signature|sig"
    r"|(access_|auth_)?token|s[eprtv]|spr|sk(oid|tid|[estv])",
    re.IGNORECASE,
)


class Item(NamedTuple):
    """One block of a history. Message boundaries are not compared, since the API joins messages of one role."""

    role: str
    kind: str
    path: str
    text: str  # canonical JSON
    digest: bytes
    signature: bytes = b""  # digest of the signature of a thinking or compaction block, if it has one

    @property
    def is_thinking(self) -> bool:
        return self.kind in THINKING_TYPES

    @property
    def block(self) -> Json:
        parsed: Json = json.loads(self.text)
        return parsed


class Head(NamedTuple):
    """The digests of `system` and of the set of `tools`."""

    system: bytes
    tools: bytes


class Prompt:
    def __init__(self, body: Json) -> None:
        tools = [_compared_fields(tool) for tool in body.get("tools") or ()]
        self.system = _encode(_canonical_blocks(body.get("system")))
        self.tools = _encode({_tool_name(tool): tool for tool in tools if not tool.get("defer_loading")})
        self.head = Head(digest(self.system), digest(self.tools))
        self._deferred = {
            _tool_name(tool): _item("tools", DEFERRED_TOOL, f"tools.{index}", tool)
            for index, tool in enumerate(tools)
            if tool.get("defer_loading")
        }
        self.items: list[Item] = []
        for index, message in enumerate(body["messages"]):
            for item in self.message_items(message, index):
                if item.kind == "compaction":
                    self.items.clear()
                self.items.append(item)
        self.compaction = self.items[0] if self.items and self.items[0].kind == "compaction" else None
        self.root = self.compaction.digest if self.compaction else START
        self.prefixes = running_digests(START, self.items)  # before each item, and then of them all

    def message_items(self, message: Json, index: int) -> Iterator[Item]:
        role, content = message["role"], message.get("content")
        blocks = blocks_of(content)
        left_out = _left_out_at_fallback(blocks) if role == "assistant" else ()
        for position, block in enumerate(blocks):
            if position in left_out or (canonical := _canonical_block(block)) is None:
                continue
            path = f"messages.{index}.content" if isinstance(content, str) else f"messages.{index}.content.{position}"
            item = _item(role, block["type"], path, canonical)
            yield item
            if self._deferred and '"tool_reference"' in item.text and item.kind != "tool_removal":
                yield from self._referenced_tools(canonical)
        if message.get("clear_at") not in (None, "never"):
            yield _item(role, "clear_at", f"messages.{index}.clear_at", {"clear_at": message["clear_at"]})
        if config := message.get("output_config"):
            yield _item(role, "output_config", f"messages.{index}.output_config", {"output_config": config})

    def _referenced_tools(self, block: Json) -> Iterator[Item]:
        for part in objects_in(block):
            name = str(part.get("name") or part.get("tool_name"))
            if part.get("type") == "tool_reference" and name in self._deferred:
                yield self._deferred[name]


def digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def extended(prefix: bytes, item: Item) -> bytes:
    """The digest of a prefix and one more item. Thinking is not part of a prefix."""
    return prefix if item.kind in THINKING_TYPES else blake2b(prefix + item.digest, digest_size=16).digest()


def running_digests(prefix: bytes, items: Sequence[Item]) -> list[bytes]:
    digests = [prefix]
    for item in items:
        digests.append(prefix := extended(prefix, item))
    return digests


def unsigned_url(url: str) -> str:
    """A URL without the query parameters that change when it is signed again."""
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and not _URL_SIGNING.fullmatch(pair.partition("=")[0])]
    return f"{address}?{'&'.join(kept)}" if kept else address


def _item(role: str, kind: str, path: str, block: Json) -> Item:
    text = _encode(block)
    signature = None
    if kind in THINKING_TYPES or kind == "compaction":
        signature = block.get("data" if kind == "redacted_thinking" else "signature")
    return Item(role, kind, path, text, digest(role + text), digest(str(signature)) if signature else b"")


def _tool_name(tool: Json) -> str:
    return str(tool.get("name") or tool.get("mcp_server_name") or tool.get("type"))


def _compared_fields(value: Json) -> Json:
    return {
        key: field
        for key, field in value.items()
        if field is not None and key not in _NOT_COMPARED and field != _SAME_AS_ABSENT.get(key)
    }


def _canonical_blocks(content: Any) -> list[Any]:
    canonical = (_canonical_block(block) if isinstance(block, dict) else block for block in blocks_of(content))
    return [block for block in canonical if block is not None]


def _canonical_block(block: Json) -> Json | None:
    """None for a block that the API ignores."""
    block = _compared_fields(block)
    kind = str(block.get("type"))
    if kind == "text" and "data" not in block:  # with `data`, it is the source of a document
        block["text"] = str(block.get("text", "")).strip()
        return block if block["text"] else None
    if kind == "compaction":
        return block if "content" in block else None
    if kind in THINKING_TYPES or kind == "tool_use":
        return block
    content = block.pop("content", None)
    if isinstance(content, str | list):
        content = _canonical_blocks(content)
    elif isinstance(content, dict):
        content = _canonical_block(content)
    if content:
        block["content"] = content
    if isinstance(source := block.get("source"), dict):
        block["source"] = source = _canonical_block(source)
        if source and isinstance(source.get("url"), str):
            source["url"] = unsigned_url(source["url"])
    return block


def _left_out_at_fallback(blocks: list[Json]) -> set[int]:
    """The positions before a turn's last `fallback` block that a client is told to leave out."""
    last = next((index for index in range(len(blocks) - 1, 0, -1) if blocks[index]["type"] == "fallback"), 0)
    answered = [block.get("tool_use_id") for block in blocks] if last else []
    return {
        index
        for index, block in enumerate(blocks[:last])
        if block["type"] in THINKING_TYPES or (block["type"].endswith("tool_use") and block.get("id") not in answered)
    }
