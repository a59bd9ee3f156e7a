"""PTL6xx: beta values, `block_binding`, recovery from the 400, gateways and system messages."""

from collections.abc import Iterator

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.rounds import Added
from ptlint.conversations.history.sends import Send
from ptlint.conversations.requests.request import Request
from ptlint.conversations.settings.betas import betas_to_extend, features_without_beta
from ptlint.conversations.settings.controls import BEHAVIOR
from ptlint.conversations.settings.recovery import Hidden
from ptlint.facts.describe import quote
from ptlint.facts.records import Fact
from ptlint.knowledge.api import FEATURE_BETAS, MISMATCH_BEHAVIORS, MISMATCH_KEY

_HIDING = {
    Hidden.SAME_BODY: "sends the same body again, which draws the same 400",
    Hidden.UNLOGGED: "removes the thinking and retries with no log, which hides the edit behind the 400",
}


def missing_beta(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        if missing := features_without_beta(conversation.history, request):
            needs = " and ".join(f"`{feature}` without `{FEATURE_BETAS[feature][0]}`" for feature in missing)
            steps = tuple((value, f"`{feature}` is used here") for feature, value in missing.items())
            subject = (request, list(missing))
            yield Problem(
                "PTL601", betas_to_extend(conversation.graph, request), f"This request uses {needs}", steps, subject
            )


def invalid_block_binding(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        for fact, message in _binding_mistakes(conversation, request):
            yield Problem("PTL602", fact, message, ((request.call, "sent here"),), request)


def _binding_mistakes(conversation: Conversation, request: Request) -> Iterator[tuple[Fact, str]]:
    controls = conversation.controls
    for word, value in controls.words(request, *BEHAVIOR):
        if word not in MISMATCH_BEHAVIORS:
            yield value, f"`{MISMATCH_KEY}` is `error` or `drop_block`, not {quote(value)}"
    for _, value in controls.words(request, "thinking", "block_binding"):
        yield value, f"`block_binding` is an object with `{MISMATCH_KEY}`, not {quote(value)}"
    for _, value in controls.words(request, "thinking", MISMATCH_KEY):
        yield value, f"`{MISMATCH_KEY}` belongs inside `thinking.block_binding`"
    for key, value in controls.binding_entries(request):
        if key != MISMATCH_KEY:
            yield value, f"`block_binding` has no key `{key}`; its one key is `{MISMATCH_KEY}`"
    for kind, value in controls.types_refusing_binding(request):
        yield value, f"`block_binding` is refused with `thinking.type` `{kind}` on this model"


def unmonitored_drop_block(conversation: Conversation) -> Iterator[Problem]:
    message = "`drop_block` is set and nothing reads `input_transformations`, so lost thinking goes unnoticed"
    for request in conversation.requests:
        for value in conversation.controls.drop_settings(request):
            if not conversation.controls.reads_transformations:
                yield Problem("PTL603", value, message, ((request.call, "sent here"),))


def mismatch_hidden(conversation: Conversation) -> Iterator[Problem]:
    def problem(fact: Fact, send: Send, hidden: Hidden) -> Problem:
        return Problem("PTL604", fact, f"This handler {_HIDING[hidden]}", ((send.call, "the request that is retried"),))

    for test, send in conversation.recovery.status_retries():
        yield problem(test, send, Hidden.SAME_BODY)
    for handler, send, hidden in conversation.recovery.hidden_mismatches():
        yield problem(handler.caught or send.call, send, hidden)


def gateway_drops_controls(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        for fact, loss in conversation.gateways.omissions(request):
            yield Problem("PTL605", fact, loss, ((request.call, "forwarded here"),))


def system_message_misplaced(conversation: Conversation) -> Iterator[Problem]:
    for fact in conversation.rounds.of(Added.SYSTEM):
        checks_last_turn = conversation.positions.names([(guard, None) for guard in fact.place.guards()], "role")
        if not checks_last_turn and (results := conversation.rounds.results_after(fact)):
            message = "This system message comes between a `tool_use` and its `tool_result`"
            yield Problem("PTL606", fact, message, ((results, "the results are added only here"),))
