"""Gives each finding the fix that holds for every conversation in which it was found."""

from collections.abc import Iterable
from contextlib import suppress

from ptlint.checks.judgement import Judged
from ptlint.conversations.conversation import Conversation
from ptlint.facts.outline import Module
from ptlint.findings import Finding, Fix, Span
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.finishing import finish
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.refusal import NoFix
from ptlint.fixes.repairs import REPAIRS
from ptlint.fixes.repairs.repair import Offer, Repair

_PREFIX_EDITS = ("PTL1", "PTL2", "PTL3", "PTL5")
_FILTERS = ("PTL401", "PTL402")
_DAMAGE = ("PTL403", "PTL404", "PTL405", "PTL406", "PTL407")  # to the blocks that a filter now holds back
Occurrence = tuple[Conversation, Judged, list[Judged]]


def with_fixes(findings: Iterable[Finding], judged: list[tuple[Conversation, list[Judged]]]) -> tuple[Finding, ...]:
    occurrences: dict[tuple[Span, str], list[Occurrence]] = {}
    for conversation, found in judged:
        for each in found:
            if not each.only_cache:
                occurrences.setdefault((each.finding.span, each.finding.code), []).append((conversation, each, found))
    codes: dict[Module, Code] = {}
    return tuple(
        each._replace(fix=_fix(each.code, occurrences.get((each.span, each.code), []), codes)) for each in findings
    )


def _fix(code: str, occurrences: list[Occurrence], codes: dict[Module, Code]) -> Fix | None:
    for repair in REPAIRS.get(code, ()) if occurrences else ():
        with suppress(Exception):  # `NoFix`, or a fault in the repair, which must cost only this fix
            return plan(repair, occurrences, codes)
    return None


def plan(repair: Repair, occurrences: list[Occurrence], codes: dict[Module, Code]) -> Fix:
    patch = Patch(codes)
    offers = [
        _judged_offer(repair(conversation, each.problem, patch), conversation, each, others)
        for conversation, each, others in occurrences
    ]
    if len({offer.action for offer in offers}) > 1:
        raise NoFix("one repair for all conversations")
    action, risk = max(offers, key=lambda offer: offer.risk is not None)
    return Fix(f"{action}; {risk}" if risk else action, risk is None, finish(patch))


def _judged_offer(offer: Offer, conversation: Conversation, judged: Judged, others: list[Judged]) -> Offer:
    """Thinking that is replayed again is checked again."""
    code = judged.problem.code
    if not code.startswith("PTL4"):
        return offer
    voiding = _PREFIX_EDITS + (_DAMAGE if code in _FILTERS else ())
    if left := sorted({each.problem.code for each in others if each.problem.code.startswith(voiding)}):
        return offer._replace(risk=f"the conversation still has {' and '.join(left)}, so that would draw a 400")
    if conversation.is_assumed:
        return offer._replace(risk=offer.risk or "no request is in sight, so an edit elsewhere could then draw a 400")
    return offer
