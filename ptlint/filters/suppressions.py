"""What the suppression comments silence, and PTL002 for those that silence nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ptlint.errors import UsageError
from ptlint.files.selection import rule_prefix
from ptlint.findings import Finding, Severity, Span


class Suppression(NamedTuple):
    span: Span  # the comment
    first_line: int
    last_line: int
    rules: tuple[str, ...] | None  # as written; None for all of them
    is_noqa: bool = False

    def silences(self, finding: Finding) -> bool:
        if not self.first_line <= finding.span.line <= self.last_line:
            return False
        if self.is_noqa:
            return self.rules is None or finding.code.startswith(self.rules)
        if self.rules is None:
            return finding.code != "PTL002"
        return any(_names(rule, finding.code) for rule in self.rules)


def unsuppressed(findings: Iterable[Finding], suppressions: Iterable[Suppression]) -> list[Finding]:
    by_path = defaultdict(list)
    for suppression in suppressions:
        by_path[suppression.span.path].append(suppression)
    return [finding for finding in findings if not any(s.silences(finding) for s in by_path[finding.span.path])]


def unused_suppressions(
    findings: Iterable[Finding], suppressions: Iterable[Suppression], has_advice: bool
) -> Iterator[Finding]:
    """`findings` are those of every rule that ran, so that a comment for one that is off today is left alone."""
    by_path = defaultdict(list)
    for finding in findings:
        by_path[finding.span.path].append(finding)
    for suppression in suppressions:
        if not suppression.is_noqa and (
            faults := list(_faults(suppression, by_path[suppression.span.path], has_advice))
        ):
            yield Finding(suppression.span, "PTL002", f"`# ptlint: ignore` {', and '.join(faults)}", Severity.WARNING)


def _faults(suppression: Suppression, findings: list[Finding], has_advice: bool) -> Iterator[str]:
    was_analysed = all(finding.code != "PTL001" for finding in findings)
    if not suppression.rules:
        if was_analysed and not any(map(suppression.silences, findings)):
            yield "silences nothing"
        return
    for rule in suppression.rules:
        try:
            prefix = rule_prefix(rule)
        except UsageError as error:
            yield f"names an {error}"
            continue
        alone = suppression._replace(rules=(rule,))
        was_looked_for = was_analysed and prefix != "PTL002" and (has_advice or not prefix.startswith("PTL7"))
        if was_looked_for and not any(map(alone.silences, findings)):
            yield f"silences no `{rule}` finding"


def _names(rule: str, code: str) -> bool:
    try:
        return code.startswith(rule_prefix(rule))
    except UsageError:
        return False
