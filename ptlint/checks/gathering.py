"""Merges what the conversations yield into one result."""

from ptlint.checks.judgement import Judged, verdict
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.requests.request import Client
from ptlint.facts.describe import span_of
from ptlint.findings import Analysis, Finding, RequestSite, Severity, Span, Verdict

# A request that is in several conversations gets the first of their verdicts in this order.
_VERDICT_ORDER = (Verdict.NOT_FOLLOWED, Verdict.APPEND_ONLY, Verdict.NO_THINKING, Verdict.ONE_SHOT)

_Place = tuple[str, int, str]


def gather(judged: list[tuple[Conversation, list[Judged]]], failures: list[Finding]) -> Analysis:
    """One finding for each place and family of rules, however many conversations it is in."""
    every = [each for _, found in judged for each in found]
    findings = by_place([each.finding for each in every if not each.only_cache])
    cache_only = by_place([each.finding for each in every if each.only_cache])
    harmless = [each for place, each in cache_only.items() if place not in findings]
    return Analysis(in_order([*findings.values(), *failures]), _request_sites(judged, findings), in_order(harmless))


def by_place(findings: list[Finding]) -> dict[_Place, Finding]:
    first: dict[_Place, Finding] = {}
    for finding in sorted(findings, key=lambda each: each.severity is not Severity.ERROR):
        first.setdefault(_place(finding), finding)
    return first


def _place(finding: Finding) -> _Place:
    """Up to PTL5xx, the rules of one hundred are different readings of the same edit."""
    family = finding.code if finding.code >= "PTL6" else finding.code[: len("PTL1")]
    return finding.span.path, finding.span.line, family


def _request_sites(
    judged: list[tuple[Conversation, list[Judged]]], findings: dict[_Place, Finding]
) -> tuple[RequestSite, ...]:
    sites: dict[Span, list[RequestSite]] = {}
    for conversation, found in judged:
        reported = [findings[_place(each.finding)] for each in found if not each.only_cache]
        places = tuple((each.span, each.code) for each in reported)
        kind, reason, lost_at = verdict(conversation)
        for request in conversation.requests:
            if request.client is not Client.ASSUMED:
                span = span_of(request.call)
                sites.setdefault(span, []).append(RequestSite(span, kind, reason, places, lost_at))
    return tuple(sorted(map(_merged, sites.values())))


def _merged(sites: list[RequestSite]) -> RequestSite:
    """One request, as seen from each conversation that it is in."""
    if places := tuple(dict.fromkeys(place for site in sites for place in site.findings)):
        return RequestSite(sites[0].span, Verdict.FINDINGS, "what it sends is edited", places)
    return min(sites, key=lambda site: _VERDICT_ORDER.index(site.verdict))


def in_order(findings: list[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: (finding.span, finding.code)))
