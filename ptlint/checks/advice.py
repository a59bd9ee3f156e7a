"""PTL7xx: what the API accepts, at a cost."""

from collections.abc import Iterator

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.roles import Role
from ptlint.conversations.thinking.replay import Replay
from ptlint.facts.describe import quote, span_of
from ptlint.facts.records import Call, Field, Value
from ptlint.flow.sources import Source
from ptlint.knowledge.api import reads_thinking_of


def thinking_discarded(conversation: Conversation) -> Iterator[Problem]:
    thinking, history = conversation.thinking, conversation.history
    if thinking.replay is not Replay.NONE:
        return
    always = [each for each in conversation.removals.all if each.always]
    for removal in always:
        message = f"{quote(removal.fact)} removes all thinking, so the model reasons afresh on every request"
        yield Problem("PTL701", removal.fact, message, path_to_request(conversation, removal.flow, "messages"))
    for flow in [] if always else thinking.text_turns[:1]:
        turn = next((each.value for each in flow.onward() if each.path[:1] == ("content",)), flow.value)
        if isinstance(turn, Value) and history.of(Role.MESSAGE):
            message = "The reply is stored as text only, so its thinking is never replayed"
            yield Problem("PTL701", turn, message, path_to_request(conversation, flow, "messages"))


def reasoning_lost_on_model_switch(conversation: Conversation) -> Iterator[Problem]:
    for removal in conversation.removals.all:
        if removal.on_model_switch:
            message = f"{quote(removal.fact)} removes thinking when the model changes, which the API does not need"
            yield Problem("PTL702", removal.fact, message, path_to_request(conversation, removal.flow, "messages"))
    requests = [each for each in conversation.requests if each.method != "count_tokens"]
    models = [each for request in requests for each in conversation.controls.words(request, "model")]
    for model, value in models if conversation.thinking.replay is Replay.POSSIBLE else ():
        earlier = [other for other, named in models if span_of(named)[:2] <= span_of(value)[:2]]
        for unread in [other for other in earlier if not reads_thinking_of(model, other)][:1]:
            yield Problem(
                "PTL702", value, f"The conversation moves to `{model}`, which cannot read the thinking of `{unread}`"
            )


def effort_changed(conversation: Conversation) -> Iterator[Problem]:
    efforts = [conversation.controls.words(request, "output_config", "effort") for request in conversation.requests]
    fixed = [words[0] for words in efforts if len(words) == 1]
    for effort, value in fixed[1:]:
        if effort != fixed[0][0]:
            problem = Problem(
                "PTL703",
                value,
                f"The top-level `effort` goes from `{fixed[0][0]}` to `{effort}`",
                ((fixed[0][1], "the earlier one"),),
            )
            yield from (problem, problem._replace(only_cache=True))
    for fact, change in reported_changes(conversation, conversation.survey("output_config", "effort"), at_join=False):
        if not change.between_runs:
            problem = describe(conversation, "PTL703", fact, change, "output_config", "the top-level `effort`")
            yield problem
            yield problem._replace(only_cache=True)


def account_rotated(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        client = request.call.function if isinstance(request.call, Call) else None
        while isinstance(client, Field) and client.key in ("create", "stream", "parse", "messages", "beta"):
            client = client.base
        survey = conversation.volatility.survey([Source(client)] if client else [], of_client=True)
        for fact, change in reported_changes(conversation, survey, at_join=False):
            if not change.between_runs:
                yield describe(conversation, "PTL704", fact, change, "client", "the client or its key")
