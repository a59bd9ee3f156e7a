"""The files and lines that may hold a request, told from their bytes so that the others are never parsed."""

import os
import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from ptlint.files.declarations import DeclaredSender
from ptlint.files.source import SourceFile
from ptlint.flow.project import Project
from ptlint.knowledge import frameworks, senders

_SDK_METHOD = rf"(?:{'|'.join(senders.SDK_METHODS)})\b"
_SDK_CALL = rf"\.messages\s*(?:\.\s*(?:with_\w+|batches)\s*)*\.\s*{_SDK_METHOD}"
_SDK_RESOURCE = r"\.messages\b(?<=[\w)]\.messages)(?<!self\.messages)(?![.\[])"  # `api = client.messages`
_HTTP_CALL = rf"\b(?<!def )(?:{'|'.join(sorted(senders.HTTP_METHODS))})\("
_COMPLETION = r"a?completion(?:_with_retries)?\b"
_QUALIFIED_COMPLETION = rf"(?:itellm|outer)\w*(?:\(\))?\.{_COMPLETION}"
_FROM_LITELLM = r"(?:\.main|\.router)? import (?:\([^)]*|.*)(?:\ba?completion|Router\b|\*)"
_HIDES_QUALIFIER = rf"litellm(?: as |[\"']\)|(?<== litellm)\s|\.Router\(|{_FROM_LITELLM})"
_ENDPOINT = r"v1/messages|anthropic[-_]version|api\.anthropic\.com"


class Way(Enum):
    """How a request is sent. A function is read only for the ways of which it shows a sign."""

    DECLARED = auto()
    SDK = auto()
    HTTP = auto()
    BEDROCK = auto()
    LITELLM = auto()


class _Sign(NamedTuple):
    way: Way
    word: str  # a quick first test
    in_file: str
    on_line: str


_SIGNS = (
    _Sign(Way.SDK, "messages", _SDK_CALL, _SDK_CALL),
    _Sign(Way.SDK, "nthropic", _SDK_RESOURCE, rf"\.{_SDK_METHOD}"),
    _Sign(Way.SDK, ".beta.messages", _SDK_RESOURCE, rf"\.{_SDK_METHOD}"),
    _Sign(Way.HTTP, "messages", _ENDPOINT, _HTTP_CALL),
    _Sign(Way.HTTP, "nthropic", r"anthropic-version|class \w*Anthropic", _HTTP_CALL),
    _Sign(Way.HTTP, "/messages", r"\bmax_tokens|nthropic|laude", _HTTP_CALL),
    _Sign(Way.BEDROCK, "converse", r"\.converse(?:_stream)?\b", r"\.converse"),
    _Sign(Way.BEDROCK, "invoke_model", r"\.invoke_model", r"\.invoke_model"),
    _Sign(Way.LITELLM, "litellm", _QUALIFIED_COMPLETION, _QUALIFIED_COMPLETION),
    _Sign(Way.LITELLM, "completion", _HIDES_QUALIFIER, rf"\b(?<!def ){_COMPLETION}(?:[(,)]| as |$)"),
)

_OTHER_SIGNS = (*frameworks.LANGCHAIN_PACKAGES, "pydantic_ai", "anthropic/claude")  # looked for in the same pass

Candidates = dict[SourceFile, dict[Way, list[str]]]


def candidate_lines(project: Project, declared: Sequence[DeclaredSender]) -> Candidates:
    """The files that may hold a request, each with patterns for the lines to look at."""
    names = [sender.function.rpartition(".")[2] for sender in declared]
    signs = [*(_Sign(Way.DECLARED, name, re.escape(name), re.escape(name)) for name in names), *_SIGNS]
    if is_library_itself(project, "litellm"):  # its own `completion` is followed down to the HTTP call
        signs = [sign for sign in signs if sign.way is not Way.LITELLM]
    project.scan_for(*(sign.word for sign in signs), *_OTHER_SIGNS)
    found: Candidates = {}
    for sign in signs:
        for source in project.having(sign.word, sign.in_file):
            found.setdefault(source, {}).setdefault(sign.way, []).append(sign.on_line)
    return {source: found[source] for source in project.scope if source in found}


def distant_transports(project: Project, seen: Candidates) -> Candidates:
    """For a project that has Claude's address and no request near it: the other files that post something."""
    if not any(Way.HTTP in ways for ways in seen.values()):
        return {}
    posting = (source for source in project.having("messages", _HTTP_CALL) if Way.HTTP not in seen.get(source, {}))
    return {source: {Way.HTTP: [_HTTP_CALL]} for source in posting}


def is_library_itself(project: Project, package: str) -> bool:
    """A library has this module, which a project's own package of that name, such as an adapter, has not."""
    return any(source.path.endswith(os.path.join(os.sep, package, "exceptions.py")) for source in project.scope)
