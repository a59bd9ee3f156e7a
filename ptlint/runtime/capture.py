"""Reads a capture as a stream: JSON Lines, or JSON values laid out in any other way, such as an array."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ptlint.runtime.request import DECODER, InvalidRequest, Json, check_content, split_betas

FORMAT_VERSION = 1
MAX_ENTRY_CHARACTERS = 64_000_000  # twice the largest request that the API accepts

_CHUNK = 1 << 20
_BETWEEN_ENTRIES = re.compile(r"[\s,\]\ufeff]*")
_BYTE_NOT_UTF8 = re.compile("[\udc80-\udcff\0]")
_TOO_LARGE = f"an entry is longer than {MAX_ENTRY_CHARACTERS:,} characters"


class Entry(NamedTuple):
    line: int
    value: Any


class Malformed(NamedTuple):
    line: int
    reason: str
    ends_file: bool = False


class Exchange(NamedTuple):
    body: Any
    betas: frozenset[str] | None = None
    reply: Json | None = None
    failed: bool = False  # the response was an error, so no block came of this request


def read_entries(stream: IO[bytes]) -> Iterator[Entry | Malformed]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    try:
        yield from _entries(text)
    finally:
        text.detach()


def unwrap(value: Any) -> Exchange:
    """An entry is a request body, or an envelope that holds one."""
    if not isinstance(value, dict):
        raise InvalidRequest("an object is required")
    if "messages" in value or "request" not in value:
        return Exchange(value)
    if value.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InvalidRequest(f"version: this ptlint reads version {FORMAT_VERSION} of the capture format only")
    betas, response = value.get("betas"), value.get("response")
    betas = [betas] if isinstance(betas, str) else betas
    if betas is not None and not (isinstance(betas, list) and all(isinstance(beta, str) for beta in betas)):
        raise InvalidRequest("betas: a list of strings is required")
    known_betas = None if betas is None else split_betas(betas)
    if response is None:
        return Exchange(value["request"], known_betas)
    if isinstance(response, dict) and "error" in response:
        return Exchange(value["request"], known_betas, failed=True)
    if not isinstance(response, dict):
        raise InvalidRequest("response: an object is required")
    if not isinstance(response.get("content"), list):  # the answer of `count_tokens`, or a response cut down for a log
        return Exchange(value["request"], known_betas)
    check_content(response["content"], "response.content")
    return Exchange(value["request"], known_betas, response)


def _entries(text: io.TextIOWrapper) -> Iterator[Entry | Malformed]:
    number, is_first = 0, True
    while line := text.readline(_CHUNK):
        number += 1
        if line.isspace():
            continue
        if is_first and (line.lstrip().startswith("[") or line.strip() == "{") and not _is_log_prefix(line):
            yield from _free_form_entries(text, line.lstrip().removeprefix("["), number)
            return
        is_first = False
        if not line.endswith("\n"):
            line += text.readline(MAX_ENTRY_CHARACTERS)
        if len(line) > MAX_ENTRY_CHARACTERS:
            yield Malformed(number, _TOO_LARGE, ends_file=True)
            return
        try:
            yield Entry(number, DECODER.decode(_as_utf8(line).lstrip("\ufeff")))
        except (ValueError, RecursionError) as error:
            yield Malformed(number, _reason(error))


def _is_log_prefix(line: str) -> bool:
    return re.match(r"\s*\[\s*[^\s{\]]", line) is not None


def _free_form_entries(text: io.TextIOWrapper, buffer: str, line: int) -> Iterator[Entry | Malformed]:
    position, exhausted = 0, False
    while True:
        gap = _BETWEEN_ENTRIES.match(buffer, position)
        start = gap.end() if gap else position
        line, position = line + buffer.count("\n", position, start), start
        if exhausted and position == len(buffer):
            return
        try:
            value, end = DECODER.raw_decode(buffer, position)
            _as_utf8(buffer[position:end])
        except (ValueError, RecursionError) as error:
            pending = buffer[position:]
            if not isinstance(error, json.JSONDecodeError):
                yield Malformed(line, _reason(error), ends_file=True)
            elif exhausted or (len(pending) > MAX_ENTRY_CHARACTERS and not _may_be_cut_short(error)):
                yield Malformed(line + buffer.count("\n", position, error.pos), _reason(error), ends_file=True)
            elif len(pending) > MAX_ENTRY_CHARACTERS:
                yield Malformed(line, _TOO_LARGE, ends_file=True)
            else:  # doubling keeps the repeated attempts linear
                more = text.read(max(_CHUNK, min(len(pending), MAX_ENTRY_CHARACTERS + 1 - len(pending))))
                buffer, position, exhausted = pending + more, 0, not more
                continue
            return
        yield Entry(line, value)
        line, position = line + buffer.count("\n", position, end), end


def _may_be_cut_short(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or len(error.doc) - error.pos < 16


def _as_utf8(text: str) -> str:
    if ("\0" in text or not text.isascii()) and _BYTE_NOT_UTF8.search(text):
        raise ValueError("it is not UTF-8 text; save the capture as UTF-8")
    return text


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting').lower()}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
