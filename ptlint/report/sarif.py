"""`--output-format sarif`: SARIF 2.1.0, as GitHub code scanning reads it."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ptlint import __version__
from ptlint.findings import Finding, Fix, Span
from ptlint.knowledge.catalogue import RULES, Rule
from ptlint.report import rule_pages
from ptlint.report.escaping import printable
from ptlint.report.json_format import dump
from ptlint.report.places import Place, Places

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LONGEST_DESCRIPTION = 1024
# Braces would be placeholders, and brackets links.
_MESSAGE_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]"})


def render(findings: Sequence[Finding], places: Places) -> str:
    rules = [_rule(RULES[code]) for code in sorted({finding.code for finding in findings})]
    run = {
        "tool": {"driver": {"name": "ptlint", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, places) for finding in findings],
    }
    return dump({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.name.replace("-", " ").capitalize()},
        "fullDescription": {"text": rule_pages.description(rule.code)[:_LONGEST_DESCRIPTION]},
        "help": {"text": rule.advice, "markdown": rule_pages.page(rule.code)},
        **({"helpUri": rule.url} if rule.url else {}),
    }


def _result(finding: Finding, places: Places) -> dict[str, object]:
    location, cell = _location(finding.span, places)
    result: dict[str, object] = {
        "ruleId": finding.code,
        "level": finding.severity,
        "message": _message(cell + finding.message),
        "locations": [location],
    }
    if finding.related:
        steps = []
        for step in finding.related:
            location, cell = _location(step.span, places)
            steps.append({"location": {**location, "message": _message(cell + step.label)}})
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    if finding.fix and all(places.place(edit.span).cell is None for edit in finding.fix.edits):
        result["fixes"] = [_fix(finding.fix, places)]
    return result


def _fix(fix: Fix, places: Places) -> dict[str, object]:
    replacements: dict[str, list[object]] = {}
    for span, text in fix.edits:
        replacement = {"deletedRegion": _region(places.place(span)), "insertedContent": {"text": text}}
        replacements.setdefault(span.path, []).append(replacement)
    return {
        "description": _message(fix.message),
        "artifactChanges": [
            {"artifactLocation": _artifact(path, places), "replacements": each} for path, each in replacements.items()
        ],
        "properties": {"applicability": "safe" if fix.safe else "unsafe"},
    }


def _location(span: Span, places: Places) -> tuple[dict[str, object], str]:
    place, cell = places.place_in_file(span)
    return {"physicalLocation": {"artifactLocation": _artifact(span.path, places), "region": _region(place)}}, cell


def _artifact(path: str, places: Places) -> dict[str, str]:
    shown = places.repository_path(path)
    return {"uri": Path(shown).as_uri() if os.path.isabs(shown) else quote(os.fsencode(shown))}


def _region(place: Place) -> dict[str, int]:
    return {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }


def _message(text: str) -> dict[str, str]:
    return {"text": printable(text).translate(_MESSAGE_ESCAPES)}
