"""`--output-format github`: annotations, as workflow commands of GitHub Actions."""

from collections.abc import Sequence

from ptlint.findings import Finding
from ptlint.knowledge.catalogue import RULES
from ptlint.report.escaping import printable
from ptlint.report.places import Places

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(findings: Sequence[Finding], places: Places) -> str:
    return "".join(_command(finding, places) for finding in findings)


def _command(finding: Finding, places: Places) -> str:
    rule = RULES[finding.code]
    place, _ = places.place_in_file(finding.span)
    properties = {
        "title": f"ptlint {rule.code} ({rule.name})",
        "file": printable(places.repository_path(finding.span.path)),
        "line": place.line,
        "endLine": place.end_line,
    }
    if place.line == place.end_line:  # GitHub takes columns for a single line only
        properties |= {"col": place.column, "endColumn": place.end_column}
    lines = [
        f"{places.label(finding.span)}: {finding.code} {printable(finding.message)}",
        *(f"  {places.label(step.span)}: {printable(step.label)}" for step in finding.related),
        rule.advice,
        *([rule.url] if rule.url else []),
    ]
    head = ",".join(f"{key}={str(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    message = "\n".join(lines).translate(_MESSAGE_ESCAPES)
    return f"::{finding.severity} {head}::{message}\n"
