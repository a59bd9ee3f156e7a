"""`--output-format gitlab`: a Code Quality report."""

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256

from ptlint.findings import Finding, Severity
from ptlint.report.escaping import printable
from ptlint.report.json_format import dump
from ptlint.report.places import Places

_SEVERITIES = {Severity.ERROR: "major", Severity.WARNING: "minor"}


def render(findings: Sequence[Finding], places: Places) -> str:
    issues = []
    seen: Counter[tuple[str, ...]] = Counter()
    for finding in findings:
        span = finding.span
        path = places.repository_path(span.path)
        place, cell = places.place_in_file(span)
        # GitLab compares branches by fingerprint, so it must be unique and must not move with the line.
        identity = (path, finding.code, *"".join(places.lines(span.path)[span.line - 1 : span.line]).split())
        seen[identity] += 1
        issues.append(
            {
                "check_name": finding.code,
                "description": printable(f"{finding.code}: {cell}{finding.message}"),
                "severity": _SEVERITIES[finding.severity],
                "fingerprint": sha256(ascii((identity, seen[identity])).encode()).hexdigest(),
                "location": {"path": path, "lines": {"begin": place.line, "end": place.end_line}},
            }
        )
    return dump(issues)
