"""What an analysis produces: findings, and a verdict for each request."""

from enum import StrEnum
from typing import NamedTuple


class Span(NamedTuple):
    """A range in a source file's text. Lines and columns count characters from 1; the end is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int


class Step(NamedTuple):
    """One labelled place on the way from a changing source to the request."""

    span: Span
    label: str


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Edit(NamedTuple):
    span: Span
    text: str


class Fix(NamedTuple):
    message: str
    safe: bool
    edits: tuple[Edit, ...]


class Finding(NamedTuple):
    span: Span
    code: str
    message: str
    severity: Severity
    related: tuple[Step, ...] = ()
    fix: Fix | None = None


class Verdict(StrEnum):
    ONE_SHOT = "one-shot"
    NO_THINKING = "replays no thinking"
    APPEND_ONLY = "append-only"
    FINDINGS = "findings"
    NOT_FOLLOWED = "could not be followed"


class RequestSite(NamedTuple):
    span: Span
    verdict: Verdict
    reason: str
    findings: tuple[tuple[Span, str], ...] = ()  # place and code of each finding that reaches this request
    lost_at: Span | None = None  # where the history could not be followed


class Analysis(NamedTuple):
    """The result for a whole project, for every rule, before selection and suppression."""

    findings: tuple[Finding, ...]
    requests: tuple[RequestSite, ...]
    cache_only: tuple[Finding, ...]  # edits that break no thinking; `--prompt-cache` reports them
