"""Merges what the conversations yield into one result."""

from ptlint.checks.judgement import Judged, verdict
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.requests.request import Client
from ptlint.facts.describe import span_of
from ptlint.findings import Analysis, Finding, RequestSite, Severity, Span, Verdict
from ptlint.knowledge.catalogue import RULES

_VERDICT_ORDER = (Verdict.NOT_FOLLOWED, Verdict.APPEND_ONLY, Verdict.NO_THINKING, Verdict.ONE_SHOT)


def gather(judged: list[tuple[Conversation, list[Judged]]], failures: list[Finding]) -> Analysis:
    """One finding for each place and family of rules, however many conversations it is in."""
    findings: dict[tuple[str, int, str], Finding] = {}
    cache_only: dict[tuple[str, int, str], Finding] = {}
    every = [each for _, found in judged for each in found]
    for each in sorted(every, key=lambda each: each.finding.severity is not Severity.ERROR):
        (cache_only if each.only_cache else findings).setdefault(_place(each.finding), each.finding)
    sites: dict[Span, RequestSite] = {}
    for conversation, found in judged:
        reported = [findings[_place(each.finding)] for each in found if not each.only_cache]
        for request in conversation.requests:
            if request.client is not Client.ASSUMED:
                kind, reason, lost_at = verdict(conversation)
                site = RequestSite(span_of(request.call), kind, reason, (), lost_at)
                earlier = sites.get(site.span, site)
                places = dict.fromkeys([*earlier.findings, *((each.span, each.code) for each in reported)])
                best = min(earlier, site, key=lambda each: _VERDICT_ORDER.index(each.verdict))
                sites[site.span] = best._replace(findings=tuple(places))
    requests = sorted(_with_verdict(site) for site in sites.values())
    harmless = [each for place, each in cache_only.items() if place not in findings or each.code == "PTL703"]
    return Analysis(_in_order([*findings.values(), *failures]), tuple(requests), _in_order(harmless))


def _with_verdict(site: RequestSite) -> RequestSite:
    reported = tuple((span, code) for span, code in site.findings if RULES[code].on_by_default)
    if not reported:
        return site._replace(findings=())
    return RequestSite(site.span, Verdict.FINDINGS, "what it sends is edited", reported)


def _place(finding: Finding) -> tuple[str, int, str]:
    return finding.span.path, finding.span.line, finding.code if finding.code >= "PTL6" else finding.code[:4]


def _in_order(findings: list[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: (finding.span, finding.code)))
