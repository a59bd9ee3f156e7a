"""The files and lines that may hold a request, told from their bytes so that the others are never parsed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ptlint.files.declarations import DeclaredSender
from ptlint.files.source import SourceFile
from ptlint.flow.project import Project
from ptlint.knowledge import senders

_SDK_METHOD = rf"(?:{'|'.join(senders.SDK_METHODS)})\b"
_SDK_CALL = rf"\.messages\s*(?:\.\s*(?:with_\w+|batches)\s*)*\.\s*{_SDK_METHOD}"
_SDK_RESOURCE = r"\.messages\b(?<=[\w)]\.messages)(?<!self\.messages)(?![.\[])"  # `api = client.messages`
_HTTP_CALL = rf"\b(?<!def )(?:{'|'.join(sorted(senders.HTTP_METHODS))})\("
_LITELLM_CALL = r"completion(?:(?<=\Wcompletion)|(?<=\Wacompletion))(?:_with_retries)?(?:[(,)]|$)"
_ENDPOINT = r"v1/messages|anthropic[-_]version|api\.anthropic\.com|/messages[\"']"


class _Sign(NamedTuple):
    word: str  # a quick first test
    in_file: str
    on_line: str


_SIGNS = (
    _Sign("messages", _SDK_CALL, _SDK_CALL),
    _Sign("nthropic", _SDK_RESOURCE, rf"\.{_SDK_METHOD}"),
    _Sign("messages", _ENDPOINT, _HTTP_CALL),
    _Sign("nthropic", "anthropic-version", _HTTP_CALL),
    _Sign("converse", r"\.converse(?:_stream)?\b", r"\.converse"),
    _Sign("invoke_model", r"\.invoke_model", r"\.invoke_model"),
    _Sign("litellm", r"import [^\n]*litellm|from litellm", _LITELLM_CALL),
)


def candidate_lines(project: Project, declared: Sequence[DeclaredSender]) -> dict[SourceFile, str]:
    """The files that may hold a request, each with a pattern for the lines to look at."""
    names = [sender.function.rpartition(".")[2] for sender in declared]
    signs = [*_SIGNS, *(_Sign(name, re.escape(name), re.escape(name)) for name in names)]
    patterns: dict[SourceFile, list[str]] = {}
    for sign in signs:
        for source in project.having(sign.word, sign.in_file):
            patterns.setdefault(source, []).append(sign.on_line)
    return {source: "|".join(dict.fromkeys(patterns[source])) for source in project.scope if source in patterns}
