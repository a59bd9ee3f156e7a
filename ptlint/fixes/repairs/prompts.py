"""PTL101, 102 and 104: `system` stays as first sent, and its changes are appended."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.changes import Change
from ptlint.facts.records import Each, Text, Value
from ptlint.fixes.editing.borrowing import borrow
from ptlint.fixes.editing.brackets import call_lines, remove_entry
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import iterated
from ptlint.fixes.refusal import expect, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.departures import Departure, departures, pass_through
from ptlint.fixes.sites.homes import add_state
from ptlint.fixes.sites.notes import role_of_notes, wording_of_notes
from ptlint.knowledge.effects import Changing


def sort_set(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    require(expect(problem.subject, Change).kind is Changing.SET_ORDER, "a set")
    element = expect(problem.fact, Each)
    code, walked = patch.code(element), iterated(element.loop.syntax)
    require(conversation.graph.strings(element.base), "a set of strings")
    patch.replace(code, walked, f"sorted({code.of(walked)})")
    return Offer("Sort the set", "the model reads its items in another order")


def freeze_system(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    found = _system_departures(conversation, problem, patch)
    role = role_of_notes(
        conversation, [each for each in conversation.survey("system").changes if not each.between_runs]
    )
    for departure in found:
        state = add_state(
            conversation,
            patch,
            departure.store.value,
            "stable_system",
            "StablePrompt",
            wording_of_notes(conversation, role),
        )
        pass_through(patch, departure, "system", f"{state}.sync")
    return Offer("Keep `system` as first sent", f"the lines that change are appended as a {role} message")


def move_to_history(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a history that is loaded or passed in, beside which no first version can be kept."""
    found = _system_departures(conversation, problem, patch)
    require(role_of_notes(conversation, conversation.survey("system").changes) == "system", "the operator's own text")
    require(not conversation.opens_with_system_message, "no other system messages")
    for departure in found:
        code, node = patch.code(departure.part.at), departure.part.node
        require(
            not departure.part.source.path and departure.part.at.place.function is departure.send.place.function,
            "`system` by name",
        )
        require(
            departure.send in [request.call for request in conversation.requests]
            or isinstance(code.parent(node), ast.Dict),
            "the request's own parameter",
        )
        statement, helper = code.statement(node), borrow(patch, code, "state_instructions")
        patch.before(code, statement, *call_lines(code, statement, helper, departure.store.text, code.of(node)))
        remove_entry(patch, code, node)
    return Offer(
        "Keep the instructions in the history",
        "they are appended as a system message whenever they change, and `system` is left out",
    )


def _system_departures(conversation: Conversation, problem: Problem, patch: Patch) -> list[Departure]:
    change = expect(problem.subject, Change)
    require(any(each.origin is change.origin for each in conversation.survey("system").changes), "a change to `system`")
    found = departures(conversation, patch, "system")
    for departure in found:
        source = departure.part.source
        constants = conversation.graph.constants(expect(source.value, Value), source.path, source.frame)
        is_optional = not source.path and conversation.variants.may_be_nothing(
            expect(source.value, Value), source.frame
        )
        require(
            not is_optional or (constants and None not in constants) or isinstance(source.value, Text),
            "a prompt on every request",
        )
    return found
