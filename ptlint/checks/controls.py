"""PTL6xx: beta values, `block_binding`, recovery from the 400, gateways and system messages."""

from collections.abc import Iterator

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.rounds import Added
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.requests.request import Request
from ptlint.conversations.settings.recovery import Hidden
from ptlint.facts.describe import quote
from ptlint.facts.records import Fact, Value
from ptlint.knowledge.api import FEATURE_BETAS, MISMATCH_BEHAVIORS, MISMATCH_KEY, binding_thinking_types


def missing_beta(conversation: Conversation) -> Iterator[Problem]:
    controls = conversation.controls
    for request in conversation.requests:
        missing = {
            feature: value for feature, value in controls.features(request) if controls.lacks_beta(request, feature)
        }
        if missing:
            needs = " and ".join(f"`{feature}` without `{FEATURE_BETAS[feature][0]}`" for feature in missing)
            steps = tuple((value, f"`{feature}` is used here") for feature, value in missing.items())
            yield Problem(
                "PTL601", request.where("betas"), f"This request uses {needs}", steps, (request, list(missing))
            )


def invalid_block_binding(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        for fact, message in _binding_mistakes(conversation, request):
            yield Problem("PTL602", fact, message, ((request.call, "sent here"),), request)


def _binding_mistakes(conversation: Conversation, request: Request) -> Iterator[tuple[Fact, str]]:
    controls, graph = conversation.controls, conversation.graph
    for word, value in controls.words(request, "thinking", "block_binding", MISMATCH_KEY):
        if word not in MISMATCH_BEHAVIORS:
            yield value, f"`{MISMATCH_KEY}` is `error` or `drop_block`, not {quote(value)}"
    for _, value in controls.words(request, "thinking", "block_binding"):
        yield value, f"`block_binding` is an object with `{MISMATCH_KEY}`, not {quote(value)}"
    for _, value in controls.words(request, "thinking", MISMATCH_KEY):
        yield value, f"`{MISMATCH_KEY}` belongs inside `thinking.block_binding`"
    bindings = [
        flow.value for flow in controls.setting(request, "thinking", "block_binding") if isinstance(flow.value, Value)
    ]
    for key, value in (entry for binding in bindings for entry in entries_of(graph, binding).items()):
        if key != MISMATCH_KEY:
            yield value, f"`block_binding` has no key `{key}`; its one key is `{MISMATCH_KEY}`"
    models = [model for model, _ in controls.words(request, "model")] or [""]
    accepted = {kind for model in models for kind in binding_thinking_types(model)}
    for flow in controls.setting(request, "thinking"):
        if isinstance(flow.value, Value) and graph.origins(flow.value, ("block_binding",), flow.frame):
            for kind in graph.constants(flow.value, ("type",), flow.frame):
                if kind not in accepted:
                    yield flow.value, f"`block_binding` is refused with `thinking.type` `{kind}` on this model"


def unmonitored_drop_block(conversation: Conversation) -> Iterator[Problem]:
    project = conversation.graph.project
    for request in conversation.requests:
        for value in conversation.controls.drop_settings(request):
            if not project.lines_matching("input_transformations", r"^[^#]*[.\"']input_transformations"):
                message = (
                    "`drop_block` is set and nothing reads `input_transformations`, so lost thinking goes unnoticed"
                )
                yield Problem("PTL603", value, message, ((request.call, "sent here"),))


def mismatch_hidden(conversation: Conversation) -> Iterator[Problem]:
    messages = {
        Hidden.SAME_BODY: "This handler sends the same body again, which draws the same 400",
        Hidden.UNLOGGED: "This handler removes the thinking and retries with no log, which hides the edit behind the 400",
    }
    for test, send in conversation.recovery.status_retries():
        yield Problem("PTL604", test, messages[Hidden.SAME_BODY], ((send.call, "the request that is retried"),))
    for handler, send, hidden in conversation.recovery.hidden_mismatches():
        yield Problem(
            "PTL604", handler.caught or send.call, messages[hidden], ((send.call, "the request that is retried"),)
        )


def gateway_drops_controls(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        for fact, what in conversation.gateways.omissions(request):
            yield Problem(
                "PTL605", fact, f"The caller's request is forwarded without {what}", ((request.call, "forwarded here"),)
            )


def system_message_misplaced(conversation: Conversation) -> Iterator[Problem]:
    for fact in conversation.rounds.of(Added.SYSTEM):
        checks_last_turn = conversation.positions.names([(guard, None) for guard in fact.place.guards()], "role")
        if not checks_last_turn and (results := conversation.rounds.results_after(fact)):
            message = "This system message comes between a `tool_use` and its `tool_result`"
            yield Problem("PTL606", fact, message, ((results, "the results are added only here"),))
