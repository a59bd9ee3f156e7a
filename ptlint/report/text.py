"""The reports for people: `full`, `concise` and `--statistics`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from ptlint.findings import Finding, Severity
from ptlint.knowledge.catalogue import RULES
from ptlint.report.escaping import printable
from ptlint.report.excerpts import excerpt
from ptlint.report.places import Places

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow"}


def full(findings: Sequence[Finding], places: Places) -> str:
    return "".join("\n".join(_full(finding, places)) + "\n\n" for finding in findings)


def concise(findings: Sequence[Finding], places: Places) -> str:
    return "".join(
        f"{places.label(f.span)}: {style(f.code, fg=_COLOURS[f.severity], bold=True)} "
        f"{_fixable(f)}{printable(f.message)}\n"
        for f in findings
    )


def statistics(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.code for finding in findings)
    return "".join(f"{count:>4}  {code}  {RULES[code].name}\n" for code, count in counts.most_common())


def _full(finding: Finding, places: Places) -> Iterator[str]:
    rule, colour = RULES[finding.code], _COLOURS[finding.severity]
    heading = style(f"{finding.severity}[{finding.code}]", fg=colour, bold=True)
    yield f"{heading}: {_fixable(finding)}{style(printable(finding.message), bold=True)}"
    yield f" {style('-->', fg='blue', bold=True)} {places.label(finding.span)}"
    yield from excerpt(finding.span, places, colour)
    labels = [places.label(step.span) for step in finding.related]
    for index, (label, step) in enumerate(zip(labels, finding.related, strict=True)):
        yield _note("" if index else "path:", f"{label:<{max(map(len, labels))}}  {printable(step.label)}")
    yield _note("help:", rule.advice)
    if fix := finding.fix:
        yield _note("fix:", printable(fix.message) + ("" if fix.safe else " (unsafe)"))
    if rule.url:
        yield _note("see:", rule.url)


def _note(heading: str, text: str) -> str:
    return f"{style(heading.rjust(5), fg='cyan', bold=True)} {text}"


def _fixable(finding: Finding) -> str:
    return f"[{style('*', fg='cyan')}] " if finding.fix and finding.fix.safe else ""
