"""`--output-format json`, with ruff's field names."""

import json
from collections import Counter
from collections.abc import Sequence

from ptlint.findings import Finding, Fix, Span
from ptlint.knowledge.catalogue import RULES
from ptlint.report.places import Places


def dump(document: object) -> str:
    """In ASCII, so that no character of a user's reaches a terminal unescaped."""
    return json.dumps(document, indent=2).replace("##[", "##\\u005b") + "\n"


def render(findings: Sequence[Finding], places: Places) -> str:
    return dump([_finding(finding, places) for finding in findings])


def statistics(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.code for finding in findings).most_common()
    return dump([{"code": code, "name": RULES[code].name, "count": count} for code, count in counts])


def located(span: Span, places: Places) -> dict[str, object]:
    place = places.place(span)
    return {
        "filename": span.path,
        "cell": place.cell,
        "location": {"row": place.line, "column": place.column},
        "end_location": {"row": place.end_line, "column": place.end_column},
    }


def _finding(finding: Finding, places: Places) -> dict[str, object]:
    rule = RULES[finding.code]
    return {
        "code": finding.code,
        "name": rule.name,
        "severity": finding.severity,
        "message": finding.message,
        **located(finding.span, places),
        "url": rule.url,
        "fix": finding.fix and _fix(finding.fix, places),
        "related": [{"message": step.label, **located(step.span, places)} for step in finding.related],
    }


def _fix(fix: Fix, places: Places) -> dict[str, object]:
    return {
        "applicability": "safe" if fix.safe else "unsafe",
        "message": fix.message,
        "edits": [{"content": edit.text, **located(edit.span, places)} for edit in fix.edits],
    }
