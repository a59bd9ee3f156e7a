"""PTL305: the server clears old tool results, which leaves the prefix as it was."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite
from ptlint.conversations.history.lists import computed_from
from ptlint.facts.records import Action, Write
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import idle_without
from ptlint.fixes.refusal import expect, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.settings import add_settings
from ptlint.fixes.sites.stores import has_tools, require_api_messages
from ptlint.knowledge.api import CONTEXT_MANAGEMENT_BETA

_CLEARING = {"context_management": '{"edits": [{"type": "clear_tool_uses_20250919"}]}'}
_RESULT_DEPTH = 3  # message, content, block
_HIDES_TEXT = ("sub", "replace")


def clear_on_server(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    require_api_messages(conversation)
    expect(problem.subject, Rewrite)
    write = expect(problem.fact, Write)
    _require_only_shortens_results(conversation, write)
    function, code = write.place.function, patch.code(write)
    if function in conversation.cadence.spine:
        patch.remove(code, expect(idle_without(code, code.statement(write.syntax)), ast.For))
    else:
        _remove_calls(conversation, patch, write)
    for request in conversation.requests:
        add_settings(conversation, patch, request, [CONTEXT_MANAGEMENT_BETA], _CLEARING)
    risk = f"it does so at its own threshold, and needs the beta `{CONTEXT_MANAGEMENT_BETA}`"
    return Offer("Let the server clear old tool results", risk)


def _require_only_shortens_results(conversation: Conversation, write: Write) -> None:
    function = write.place.function
    reached = require(conversation.history.mutations.get(write), "a write to the history")
    require(write.constant_key == "content" and len(reached[0][1].alias.inside) == _RESULT_DEPTH, "a block's content")
    require(
        has_tools(conversation) and all(each.is_stored for each in conversation.rewrites.all), "stored tool results"
    )
    spelled = [getattr(each, "spelled", "") for each in computed_from([require(write.value, "a new content")])]
    is_secret = any(word in function.name.lower() for word in ("redact", "scrub", "mask", "secret", "sanit"))
    require(not is_secret and not any(name in _HIDES_TEXT for name in spelled), "an edit that only saves room")


def _remove_calls(conversation: Conversation, patch: Patch, write: Write) -> None:
    graph, function = conversation.graph, write.place.function
    body = graph.project.body(function)
    others = [
        each
        for each in body.writes
        if each is not write and (each.action is not Action.APPEND or each in conversation.history.mutations)
    ]
    require(not others, "a function that does nothing else")
    for site in require(graph.calls.callers(function), "a caller"):
        require(len(graph.calls.callees(site.call)) == 1, "one callee")
        code = patch.code(site.call)
        patch.remove(code, idle_without(code, expect(code.parent(site.call.syntax), ast.Expr)))
