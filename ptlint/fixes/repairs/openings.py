"""PTL304: the first message stays as first sent, and its changes are appended."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.assemblies import Assembly
from ptlint.conversations.history.lists import Shape
from ptlint.conversations.timing.changes import Change
from ptlint.facts.records import Action, Mapping, Value, Write
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import can_run_before, is_reference
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.departures import (
    Departure,
    Store,
    is_beside,
    pass_through,
    require_no_write_between,
    store_at,
    trail_of,
)
from ptlint.fixes.sites.homes import add_state
from ptlint.fixes.sites.notes import role_of_notes, wording_of_notes
from ptlint.fixes.sites.stores import is_stored_list, require_api_messages, require_append_is_harmless
from ptlint.fixes.sites.trails import Mention
from ptlint.flow.sources import Source


def freeze_opening(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `[render(), *history]` and `[render()] + history`."""
    change = expect(problem.subject, Change)
    send = only(conversation.requests, "request").call
    sent, assembly = _sent_assembly(conversation)
    opening, turns = only(assembly.before, "opening"), only(assembly.turns, "history")
    whole = expect(sent.value, Value)
    code = patch.code(whole)
    first, rest = _two_parts(expect(whole.syntax, ast.expr))
    stored = expect(turns.source.value, Value)
    stored = stored.operands()[0] if isinstance(code.parent(rest), ast.Starred) else stored
    require(turns.shape is Shape.LIST and is_reference(rest), "the history by name")
    require(is_stored_list(conversation, stored, turns.source.frame), "the list that is kept")
    require(whole.place.loops == (() if sent.frame else send.place.loops), "once for each request")
    require_no_write_between(conversation, whole, send)
    require(
        all(isinstance(message, Mapping) for message, _ in conversation.assemblies.messages_in(opening)),
        "plain messages",
    )
    changes = conversation.volatility.survey([opening.source._replace(via=None)]).changes or [change]
    role = "user" if problem.code == "PTL304" else role_of_notes(conversation, changes)
    mention = Mention(first, whole, opening.source._replace(path=()))
    return _freeze(conversation, patch, Departure(send, Store(code.of(rest), stored), mention), role)


def _sent_assembly(conversation: Conversation) -> tuple[Source, Assembly]:
    sent = trail_of(conversation, conversation.requests[0], "messages").sources[-1]
    assembly = only(
        (each for each in conversation.assemblies.all if each.flow.value is sent.value), "list that is sent"
    )
    require(not (assembly.between or assembly.after or assembly.tail), "nothing else around the history")
    return sent, assembly


def _two_parts(node: ast.expr) -> tuple[ast.expr, ast.expr]:
    """The opening message or messages, and the history after them."""
    match node:
        case ast.BinOp(left=ast.List(elts=[first]), right=rest) | ast.List(elts=[first, ast.Starred(value=rest)]):
            return first.value if isinstance(first, ast.Starred) else first, rest
    joined = expect(node, ast.BinOp)
    return joined.left, joined.right


def freeze_overwritten(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `history[0] = render()` and `history[0]["content"] = render()`, just before every request."""
    write, request = expect(problem.fact, Write), only(conversation.requests, "request")
    send, statement = request.call, expect(write.syntax, ast.Assign)
    require(write.action is Action.STORE and write.constant_key in (0, "content"), "a whole message or content")
    require(is_beside(write, send) and write.order < send.order, "once for each request")
    store = store_at(conversation, patch, send, trail_of(conversation, request, "messages"), write)
    require(store.text not in patch.code(write).of(statement.value), "text that is rendered anew")
    mention = Mention(statement.value, write, Source(require(write.value, "a value")))
    return _freeze(conversation, patch, Departure(send, store, mention), "user")


def _freeze(conversation: Conversation, patch: Patch, departure: Departure, role: str) -> Offer:
    require_api_messages(conversation)
    require_append_is_harmless(conversation)
    require(can_run_before(patch.code(departure.part.at), departure.part.node), "a plain statement")
    wording = wording_of_notes(conversation, role) | {"The system prompt": "The opening message"}
    state = add_state(conversation, patch, departure.store.value, "stable_opening", "StablePrompt", wording)
    pass_through(patch, departure, "opening", f"{state}.sync")
    return Offer("Keep the first message as first sent", f"the lines that change are appended as a {role} message")
