"""The files and lines that may hold a request, told from their bytes so that the others are never parsed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ptlint.files.declarations import DeclaredSender
from ptlint.files.source import SourceFile
from ptlint.knowledge import senders

_SDK_METHOD = rf"(?:{'|'.join(senders.SDK_METHODS)})\b"
_SDK_CALL = rf"\.messages\s*(?:\.\s*(?:with_\w+|batches)\s*)*\.\s*{_SDK_METHOD}"
_SDK_RESOURCE = r"\.messages\b(?<=[\w)]\.messages)(?<!self\.messages)(?![.\[])"  # `api = client.messages`
_HTTP_CALL = rf"\b(?<!def )(?:{'|'.join(sorted(senders.HTTP_METHODS))})\("
_LITELLM_CALL = r"completion(?:(?<=\Wcompletion)|(?<=\Wacompletion))(?:_with_retries)?(?:[(,)]|$)"
_ENDPOINT = r"v1/messages|anthropic[-_]version|api\.anthropic\.com|/messages[\"']"


class _Sign(NamedTuple):
    word: bytes  # a quick first test
    in_file: str
    on_line: str


_SIGNS = (
    _Sign(b"messages", _SDK_CALL, _SDK_CALL),
    _Sign(b"nthropic", _SDK_RESOURCE, rf"\.{_SDK_METHOD}"),
    _Sign(b"messages", _ENDPOINT, _HTTP_CALL),
    _Sign(b"nthropic", "anthropic-version", _HTTP_CALL),
    _Sign(b"converse", r"\.converse(?:_stream)?\b", r"\.converse"),
    _Sign(b"invoke_model", r"\.invoke_model", r"\.invoke_model"),
    _Sign(b"litellm", r"import [^\n]*litellm|from litellm", _LITELLM_CALL),
)


def candidate_lines(sources: Sequence[SourceFile], declared: Sequence[DeclaredSender]) -> dict[SourceFile, str]:
    """The files that may hold a request, each with a pattern for the lines to look at."""
    names = [sender.function.rpartition(".")[2] for sender in declared]
    signs = [*_SIGNS, *(_Sign(name.encode(), re.escape(name), re.escape(name)) for name in names)]
    holders = {word: [each for each in sources if word in each.data] for word in {sign.word for sign in signs}}
    patterns: dict[SourceFile, list[str]] = {}
    for sign in signs:
        search = re.compile(sign.in_file.encode()).search
        for source in holders[sign.word]:
            if search(source.data):
                patterns.setdefault(source, []).append(sign.on_line)
    return {source: "|".join(dict.fromkeys(patterns[source])) for source in sources if source in patterns}
