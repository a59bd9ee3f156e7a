"""The findings that a project has accepted, known by their code's text and not by line numbers."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from unicodedata import normalize

from ptlint.errors import UsageError
from ptlint.files.reading import Sources, read_content
from ptlint.files.source import NotAnalysable
from ptlint.files.writing import write_atomically
from ptlint.findings import Finding

VERSION = 1
_SOURCE_CHARACTERS = 200
_COMPARED_CHARACTERS = 80
_DEFINITION = re.compile(r"^(?:async\s+def|def|class)\s+(\w+)")


class Entry(NamedTuple):
    path: str  # relative to the baseline, with `/`
    code: str
    scope: str
    source: str


def new_findings(baseline: str, findings: Iterable[Finding], sources: Sources) -> list[Finding]:
    """Each entry accepts one finding: in its own function if there is one, or else anywhere in its file."""
    spare: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for entry in _read(baseline):
        spare[_identity(entry)].append(entry.scope)
    elsewhere = []
    for finding in findings:
        entry = _entry(finding, baseline, sources)
        if entry.scope in (scopes := spare[_identity(entry)]):
            scopes.remove(entry.scope)
        else:
            elsewhere.append((finding, scopes))
    new = []
    for finding, scopes in elsewhere:
        if scopes:
            scopes.pop()
        else:
            new.append(finding)
    return new


def write_baseline(baseline: str, findings: Iterable[Finding], checked: Iterable[str], sources: Sources) -> None:
    """Replace the entries of the files that were checked or are gone, and keep the others."""
    folder, replaced = os.path.dirname(baseline), {_relative(path, baseline) for path in checked}
    kept = Counter(
        entry
        for entry in (_read(baseline) if os.path.exists(baseline) else ())
        if entry.path not in replaced and os.path.exists(os.path.join(folder, entry.path))
    )
    entries = kept | Counter(_entry(finding, baseline, sources) for finding in findings)
    rows = ",".join(f"\n    {json.dumps(entry._asdict())}" for entry in sorted(entries.elements()))
    try:
        write_atomically(baseline, f'{{\n  "version": {VERSION},\n  "findings": [{rows}\n  ]\n}}\n'.encode())
    except OSError as error:
        raise UsageError(f"{baseline}: cannot be written: {error.strerror}") from error


def _read(baseline: str) -> list[Entry]:
    content = read_content(baseline)
    if not isinstance(content, bytes):
        raise UsageError(f"baseline {baseline} {content.reason}; `--write-baseline` creates it")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"baseline {baseline} is not valid JSON: {error}") from error
    match document:
        case {"version": int(version)} if version != VERSION:
            raise UsageError(f"baseline {baseline} has format version {version}; this ptlint reads version {VERSION}")
        case {"version": int(), "findings": list(rows)}:
            return [_read_entry(baseline, number, row) for number, row in enumerate(rows, 1)]
    raise UsageError(f"{baseline} is not a ptlint baseline: it needs a `version` number and a `findings` list")


def _read_entry(baseline: str, number: int, row: object) -> Entry:
    match row:
        case {"path": str(path), "code": str(code), "scope": str(scope), "source": str(source)}:
            return Entry(path, code, scope, source)
    raise UsageError(f"baseline {baseline}: entry {number} needs the strings {', '.join(Entry._fields)}")


def _entry(finding: Finding, baseline: str, sources: Sources) -> Entry:
    span, path = finding.span, _relative(finding.span.path, baseline)
    if finding.code == "PTL001":
        return Entry(path, finding.code, "", "")
    try:
        lines = sources[span.path].lines
    except NotAnalysable:
        lines = []
    marked = lines[span.line - 1 : span.end_line] or [""]
    marked[-1] = marked[-1][: span.end_column - 1]
    marked[0] = marked[0][span.column - 1 :]
    source = " ".join(" ".join(marked).split())[:_SOURCE_CHARACTERS].rstrip()
    return Entry(path, finding.code, _scope(lines[: span.line]), source)


def _identity(entry: Entry) -> tuple[str, ...]:
    """Without what a formatter changes."""
    path, source = normalize("NFC", entry.path), normalize("NFC", entry.source)
    return path, entry.code, re.sub(r"""[\s,()'"\\]""", "", source)[:_COMPARED_CHARACTERS]


def _scope(lines: list[str]) -> str:
    """The definitions around the last line, told by indentation so that nothing need be parsed."""
    names, depth = [], None
    for line in reversed(lines):
        code = line.lstrip()
        if code and code[0] not in "#)]" and (depth is None or len(line) - len(code) < depth):
            depth = len(line) - len(code)
            names += _DEFINITION.findall(code)
    return ".".join(reversed(names))


def _relative(path: str, baseline: str) -> str:
    return os.path.relpath(path, os.path.dirname(baseline)).replace(os.sep, "/")
