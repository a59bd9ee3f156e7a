"""What the repairs of PTL301 and 302 share: the stored history is cut in steps, and loses its thinking once."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.selections import Cut
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.timing.positions import Timing, conditions_along
from ptlint.facts.records import Call, Const, Copy, Fact, Guard, Operation, Value
from ptlint.fixes.editing.borrowing import borrow
from ptlint.fixes.editing.brackets import call_lines
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.stores import has_tools, is_stored_list, require_api_messages
from ptlint.flow.slots import Slot
from ptlint.knowledge.effects import Changing, volatility_of

HALVING = Offer(
    "Cut the stored history in steps",
    "at the limit its older half is dropped for good, and the turns that are kept lose their thinking",
)


def cut_of(conversation: Conversation, problem: Problem) -> Cut:
    require_api_messages(conversation)
    return expect(problem.subject, Cut)


def halving_call(
    conversation: Conversation, patch: Patch, code: Code, beside: ast.stmt, history: str, head: str, at_most: str = ""
) -> list[str]:
    require(head or not _opens_with_instructions(conversation), "no leading system message to lose")
    helper = borrow(patch, code, "halve_tool_history" if has_tools(conversation) else "halve_history")
    settings = [f"{name}={text}" for name, text in (("head", head), ("at_most", at_most)) if text]
    return call_lines(code, beside, helper, history, *settings)


def _opens_with_instructions(conversation: Conversation) -> bool:
    history = conversation.history
    built = history.built(Role.MESSAGE)
    return any(history.role_of(each, flow.frame) == "system" and flow.tag.phase is Phase.KEPT for flow, each in built)


def when_over(code: Code, history: str, limit: str, lines: list[str]) -> list[str]:
    return [f"if len({history}) > {limit}:", *(code.indent + line for line in lines)]


def limit_of(head: str, tail: str) -> str:
    return str(int(head) + int(tail)) if head.isdigit() and tail.isdigit() else " + ".join(filter(None, (head, tail)))


def own_guards(conversation: Conversation, fact: Fact) -> list[Guard]:
    """The conditions of an edit, other than those under which its function sends at all."""
    sends = conversation.cadence.spine.get(fact.place.function, [])
    shared = {guard[:2] for send in sends for guard in send.call.place.guards()}
    return [guard for guard in fact.place.guards() if guard[:2] not in shared and not isinstance(guard.test, Const)]


def is_by_size(conversation: Conversation, fact: Fact, cut: Cut) -> bool:
    guards = [guard for guard in own_guards(conversation, fact) if not _is_in_expression(guard, fact)]
    positions = conversation.positions
    calls = [
        each for guard in guards for each in positions.inputs(guard.test, cut.flow.frame) if isinstance(each, Call)
    ]
    kinds = {volatility_of(name) for call in calls for name in conversation.graph.calls.externals(call)}
    require(Changing.CLOCK not in kinds, "no turns that must expire on time")
    return positions.timing((guard, cut.flow.frame) for guard in guards) is Timing.MOVING


def _is_in_expression(guard: Guard, fact: Fact) -> bool:
    return any(
        isinstance(each, ast.IfExp) and fact.syntax in (each.body, each.orelse)
        for use in getattr(fact, "uses", ())
        for each in [use.syntax]
    )


def require_lasting(conversation: Conversation, cut: Cut, base: Value, fact: Fact, is_guarded: bool) -> None:
    """A window that is only sent becomes a cut of the stored list, which must serve this request alone."""
    require(is_stored_list(conversation, base, cut.flow.frame), "the list that is kept")
    if cut.flow.tag.phase is Phase.KEPT or conversation.history.is_store(cut.flow):
        return
    only(conversation.requests, "request")
    require(not conversation.history.loads and not _is_saved(conversation), "a history that is no saved record")
    conditions = [each for each in conditions_along(cut.flow.onward()) if not each[0].early]
    is_always = not conditions and not own_guards(conversation, fact)
    require(is_guarded or is_always or conversation.positions.timing(conditions) is Timing.MOVING, "a window by size")


def _is_saved(conversation: Conversation) -> bool:
    slots = conversation.graph.slots
    stores = [flow.value for flow in conversation.history.with_past if not flow.path]
    values = [read for each in stores for read in (slots.reads(each) if isinstance(each, Slot) else [each])]
    uses = [use for value in values for use in value.uses]
    return any(isinstance(use, Copy) and use.kind.name == "ENCODED" and not _is_measured(use) for use in uses)


def _is_measured(text: Copy) -> bool:
    return bool(text.uses) and all(isinstance(use, Operation) and use.operator == "len" for use in text.uses)
