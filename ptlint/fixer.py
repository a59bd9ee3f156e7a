"""Applies fixes to files in memory, and lints again, until none is left."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from ptlint.files.source import SourceFile
from ptlint.findings import Finding, Fix, Severity
from ptlint.fixes.applying import CannotApply, edited
from ptlint.linter import Result

Lint = Callable[[Mapping[str, bytes]], Result]
_REVEALING = ("PTL4", "PTL6")  # restored thinking, or an accepted setting, can bring another fault to light
_SEPARATE_FAMILIES = ("PTL1", "PTL2", "PTL3", "PTL4")  # no fix for another family mends these


@dataclass
class Fixed:
    result: Result  # of the fixed files
    contents: dict[str, bytes]
    applied: list[Finding] = field(default_factory=list)
    withdrawn: dict[tuple[str, str, str], str] = field(default_factory=dict)  # why, by `identity`


def identity(finding: Finding) -> tuple[str, str, str]:
    """What stays the same when other fixes move a finding's line."""
    return finding.span.path, finding.code, finding.message


def paths_of(finding: Finding) -> set[str]:
    return {edit.span.path for edit in finding.fix.edits} if finding.fix else set()


def fix(lint: Lint, contents: Mapping[str, bytes], unsafe: bool) -> Fixed:
    """`contents` are the files that may change. Each round takes at most one fix for a file."""
    fixed = Fixed(lint(contents), dict(contents))
    for _ in range(4 * len(fixed.result.findings)):
        if not (batch := _batch(fixed, unsafe)):
            break
        _try(lint, fixed, batch)
    findings = fixed.result.findings
    fixed.result.findings = [
        each._replace(fix=None) if identity(each) in fixed.withdrawn else each for each in findings
    ]
    return fixed


def _batch(fixed: Fixed, unsafe: bool) -> list[Finding]:
    batch: list[Finding] = []
    free = set(fixed.contents)
    for finding in sorted(fixed.result.findings, key=_urgency):
        is_wanted = finding.fix and (unsafe or finding.fix.safe) and identity(finding) not in fixed.withdrawn
        if is_wanted and paths_of(finding) <= free:
            batch.append(finding)
            free -= paths_of(finding)
    return batch


def _urgency(finding: Finding) -> bool:
    """Thinking is restored last, when the edits that would void it are gone."""
    return finding.code.startswith("PTL4")


def _try(lint: Lint, fixed: Fixed, batch: list[Finding]) -> None:
    contents = dict(fixed.contents)
    for finding in batch:
        assert finding.fix
        try:
            contents |= _edited_files(finding.fix, contents)
        except CannotApply as error:
            fixed.withdrawn[identity(finding)] = str(error)
            return
    result = lint(contents)
    failed = {identity(each): why for each in batch if (why := _failure(each, fixed.result.findings, result.findings))}
    if failed:
        fixed.withdrawn |= failed
    else:
        fixed.result, fixed.contents = result, contents
        fixed.applied += batch


def _edited_files(chosen: Fix, contents: Mapping[str, bytes]) -> dict[str, bytes]:
    return {
        path: edited(SourceFile(path, contents[path]), (edit for edit in chosen.edits if edit.span.path == path))
        for path in {edit.span.path for edit in chosen.edits}
    }


def _failure(finding: Finding, before: list[Finding], after: list[Finding]) -> str | None:
    """Why the fixed code is no better."""
    place = finding.span.path, finding.code
    if _tally(after)[place] >= _tally(before)[place]:
        return "the finding would remain"
    errors = _tally(each for each in after if each.severity is Severity.ERROR and each.span.path in paths_of(finding))
    if (new := sorted(code for _, code in errors - _tally(before))) and not finding.code.startswith(_REVEALING):
        return f"it would bring a {new[0]}"
    gone = _tally(each for each in before if each.span.path in paths_of(finding)) - _tally(after)
    hidden = sorted(code for _, code in gone if code[:4] != finding.code[:4] and code.startswith(_SEPARATE_FAMILIES))
    return f"it would hide a {hidden[0]}" if hidden else None


def _tally(findings: Iterable[Finding]) -> Counter[tuple[str, str]]:
    return Counter((finding.span.path, finding.code) for finding in findings)
