"""The end of a report, which tells silence from blindness."""

from collections.abc import Iterator

from ptlint.findings import Severity, Verdict
from ptlint.linter import Result


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary(result: Result) -> str:
    """The last line says what was found, what was checked, and what was left unsaid."""
    last_line = " ".join([_found(result), checked(result), *_unreported(result)])
    return "\n".join([*_fixable(result), last_line])


def checked(result: Result) -> str:
    files = count(len(result.checked_files), "file")
    if result.not_analysed:
        files += f" ({result.not_analysed:,} not analysed)"
    if result.requests:
        lost = sum(request.verdict == Verdict.NOT_FOLLOWED for request in result.requests)
        note = f" ({lost:,} could not be followed; see `ptlint requests`)" if lost else ""
        return f"Checked {files} and {count(len(result.requests), 'Claude request')}{note}."
    if result.other_requests:
        return f"Checked {files} against {count(result.other_requests, 'Claude request')} elsewhere in the project."
    return f"Checked {files}; no Claude request was found."


def _found(result: Result) -> str:
    errors = sum(finding.severity == Severity.ERROR for finding in result.findings)
    counts = [(errors, "error"), (len(result.findings) - errors, "warning")]
    parts = [count(number, noun) for number, noun in counts if number]
    return f"Found {' and '.join(parts)}." if parts else "No findings."


def _unreported(result: Result) -> Iterator[str]:
    if result.suppressed:
        yield f"{result.suppressed:,} silenced by comments."
    if result.in_baseline:
        yield f"{result.in_baseline:,} in the baseline."
    if result.harmless:
        yield f"{count(result.harmless, 'edit')} left unreported as harmless to thinking (see --prompt-cache)."


def _fixable(result: Result) -> Iterator[str]:
    fixes = [finding.fix for finding in result.findings if finding.fix]
    if safe := sum(fix.safe for fix in fixes):
        yield f"[*] {safe:,} fixable with --fix."
    if unsafe := len(fixes) - safe:
        yield f"{unsafe:,} {'more ' if safe else ''}fixable with --fix --unsafe-fixes."
