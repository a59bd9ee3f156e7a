"""Rebuilds an outcome from JSON, in which every record became a list."""

from typing import Any

from ptlint.filters.suppressions import Suppression
from ptlint.findings import Analysis, Edit, Finding, Fix, RequestSite, Severity, Span, Step, Verdict
from ptlint.outcome import Outcome


def decode_outcome(data: Any) -> Outcome:
    (findings, requests, cache_only), suppressions = data
    analysis = Analysis(
        tuple(_finding(*row) for row in findings),
        tuple(_request(*row) for row in requests),
        tuple(_finding(*row) for row in cache_only),
    )
    return Outcome(analysis, tuple(_suppression(*row) for row in suppressions))


def _finding(span: Any, code: str, message: str, severity: str, related: Any, fix: Any) -> Finding:
    steps = tuple(Step(Span(*place), label) for place, label in related)
    return Finding(Span(*span), code, message, Severity(severity), steps, fix and _fix(*fix))


def _fix(message: str, safe: bool, edits: Any) -> Fix:
    return Fix(message, safe, tuple(Edit(Span(*span), text) for span, text in edits))


def _request(span: Any, verdict: str, reason: str, findings: Any, lost_at: Any) -> RequestSite:
    places = tuple((Span(*place), code) for place, code in findings)
    return RequestSite(Span(*span), Verdict(verdict), reason, places, lost_at and Span(*lost_at))


def _suppression(span: Any, first_line: int, last_line: int, rules: Any, is_noqa: bool) -> Suppression:
    return Suppression(Span(*span), first_line, last_line, None if rules is None else tuple(rules), is_noqa)
