"""PTL306: what is added for one request stays in the history."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite
from ptlint.conversations.history.roles import Phase
from ptlint.facts.records import Action, Call, Const, Fact, Global, Items, Operation, Value, Write
from ptlint.fixes.editing.brackets import call_lines
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import can_run_before, entry, is_reference
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.departures import trail_of
from ptlint.fixes.sites.settings import add_settings
from ptlint.fixes.sites.stores import (
    is_stored_list,
    require_api_messages,
    require_append_is_harmless,
    require_system_messages,
)
from ptlint.fixes.sites.trails import Mention
from ptlint.knowledge.api import CLEAR_AT_BETA


def clear_at_next_turn(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a reminder in the project's own words that every request gets."""
    mention, history = _sent_copy(conversation, problem, patch)
    require_system_messages(conversation)
    require_append_is_harmless(conversation)
    code, fact = patch.code(mention.at), problem.fact
    require(
        patch.code(fact) is code and _is_only_addition(conversation, code, fact, mention, history),
        "one unconditional addition",
    )
    statement = code.statement(mention.node)
    reminder = code.quoted('{"role": "system", "content": %s, "clear_at": "next_user_message"}') % _own_words(
        conversation, code, fact
    )
    patch.before(code, statement, *call_lines(code, statement, f"{history}.append", reminder))
    _send_store(patch, code, mention, history, is_unused=True)
    add_settings(conversation, patch, only(conversation.requests, "request"), [CLEAR_AT_BETA])
    risk = f"it becomes a system message that the next user message clears, which needs the beta `{CLEAR_AT_BETA}`"
    return Offer("Keep the reminder in the history", risk)


def keep_in_history(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For any other text, which has no place in a system message."""
    mention, history = _sent_copy(conversation, problem, patch)
    code = patch.code(mention.at)
    statement = code.statement(mention.node)
    if added := _message_after(code, _written_out(mention), history):
        patch.before(code, statement, *call_lines(code, statement, f"{history}.append", code.of(added)))
    else:
        patch.before(code, statement, f"{history}[:] = {code.of(mention.node)}")
    _send_store(patch, code, mention, history, is_unused=bool(added))
    return Offer(
        "Store the turn as it is sent", "the added text stays in its user turn, where later requests still show it"
    )


def _written_out(mention: Mention) -> ast.AST:
    """The expression that makes the copy, if it is used nowhere else and nothing is added to it later."""
    value = mention.source.value
    is_here = isinstance(value, Items | Operation | Call) and value.place is mention.at.place and len(value.uses) == 1
    return value.syntax if isinstance(value, Value) and is_here else mention.node


def _message_after(code: Code, node: ast.AST, history: str) -> ast.expr | None:
    """The `message` of `history + [message]` or `[*history, message]`."""
    match node:
        case ast.BinOp(left=whole, right=ast.List(elts=[added])) | ast.List(elts=[ast.Starred(value=whole), added]):
            return added if code.of(whole) == history and not isinstance(added, ast.Starred) else None
    return None


def _send_store(patch: Patch, code: Code, mention: Mention, history: str, is_unused: bool) -> None:
    patch.replace(code, mention.node, history)
    if is_unused and (copy := _written_out(mention)) is not mention.node:
        patch.remove(code, expect(code.parent(copy), ast.Assign))


def _sent_copy(conversation: Conversation, problem: Problem, patch: Patch) -> tuple[Mention, str]:
    """Where the extended copy goes into the request, and the stored list that it is made from."""
    require_api_messages(conversation)
    require(not expect(problem.subject, Rewrite).is_stored, "a copy")
    assemblies = conversation.assemblies.all
    require(
        len(conversation.rewrites.all) == 1
        and not conversation.cuts.all
        and not any(each.before for each in assemblies),
        "no other edit",
    )
    require(
        not any(each.walks and each.flow.tag.phase is Phase.WIRE for each in conversation.blocks.contents),
        "no filter on the way",
    )
    request = only(conversation.requests, "request")
    mention = require(
        [each for each in trail_of(conversation, request, "messages").mentions if not each.source.path], "`messages`"
    )[0]
    send = request.call
    require(
        mention.at.place.function is send.place.function and mention.at.place.loops == send.place.loops,
        "a copy for each request",
    )
    require(not _is_retried(conversation, send) and can_run_before(patch.code(send), mention.node), "a plain statement")
    return mention, _stored_list(conversation, patch.code(send), send)


def _is_retried(conversation: Conversation, send: Value) -> bool:
    """Whether the same turn can be sent twice, which would add the text twice."""
    writes = [each for each in conversation.history.mutations if each.action in (Action.APPEND, Action.EXTEND)]
    return bool(send.place.loops) and not any(send.place.loops[-1] in each.place.loops for each in writes)


def _stored_list(conversation: Conversation, code: Code, send: Value) -> str:
    """The list to which this function appends the reply."""
    writes = conversation.graph.project.body(send.place.function).writes
    for write in (each for each in writes if each.action is Action.APPEND and each.order > send.order):
        match write.syntax:
            case ast.Call(func=ast.Attribute(value=target)) if is_reference(target):
                if conversation.history.holds_turns(write.target) and is_stored_list(conversation, write.target):
                    return code.of(target)
    raise NoFix("the list that is kept")


def _is_only_addition(conversation: Conversation, code: Code, fact: Fact, mention: Mention, history: str) -> bool:
    """Whether the copy differs from the history by this alone."""
    function, sent = fact.place.function, mention.source.value
    if function is mention.at.place.function:
        return _message_after(code, _written_out(mention), history) is not None
    body = conversation.graph.project.body(function)
    is_called = (
        isinstance(sent, Call)
        and sent.syntax is _written_out(mention)
        and [site.function for site in conversation.graph.calls.callees(sent)] == [function]
    )
    is_straight = not any(
        isinstance(each, ast.If | ast.IfExp | ast.For | ast.While | ast.Try) for each in ast.walk(function.syntax)
    )
    return is_called and is_straight and len(body.writes) <= 1 and len(body.parameters) == 1 + function.takes_receiver


def _own_words(conversation: Conversation, code: Code, fact: Fact) -> str:
    """The added text, if it is a literal or a constant of this module."""
    added = fact.value if isinstance(fact, Write) else fact
    node = require(added, "an addition").syntax
    node = only(node.elts, "message") if isinstance(node, ast.List) else node
    text = entry(node, "text") or entry(node, "content")
    require(isinstance(text, ast.Constant | ast.Name), "a literal or a constant")
    assert text
    if isinstance(text, ast.Name):
        read = conversation.graph.project.body(fact.place.function).mentions.get(text.id, [])
        require(read and isinstance(read[0], Global), "a constant")
        origins = conversation.graph.trace(read[0])
        require(
            all(
                flow.sources or (isinstance(flow.value, Const) and isinstance(flow.value.value, str))
                for flow in origins
            ),
            "the project's own words",
        )
    return code.of(text)
