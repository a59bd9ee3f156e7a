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

_FROM_CLIENT_TO_METHOD = ("beta", "messages", "create", "stream", "parse")


def thinking_discarded(conversation: Conversation) -> Iterator[Problem]:
    thinking = conversation.thinking
    if thinking.replay is not Replay.NONE:
        return
    removals = [each for each in conversation.removals.all if each.always]
    for removal in removals:
        message = f"{quote(removal.fact)} removes all thinking, so the model reasons afresh on every request"
        yield Problem("PTL701", removal.fact, message, path_to_request(conversation, removal.flow, "messages"))
    if removals or not thinking.origins.text_turns or not conversation.history.of(Role.MESSAGE):
        return
    text = thinking.origins.text_turns[0]
    turn = next((each.value for each in text.onward() if each.path[:1] == ("content",)), text.value)
    if isinstance(turn, Value):
        message = "The reply is stored as text only, so its thinking is never replayed"
        yield Problem("PTL701", turn, message, path_to_request(conversation, text, "messages"))


def thinking_removed_on_model_switch(conversation: Conversation) -> Iterator[Problem]:
    for removal in conversation.removals.all:
        if removal.on_model_switch:
            message = f"{quote(removal.fact)} removes thinking when the model changes, which the API does not need"
            yield Problem("PTL702", removal.fact, message, path_to_request(conversation, removal.flow, "messages"))


def switch_to_model_that_cannot_read(conversation: Conversation) -> Iterator[Problem]:
    if conversation.thinking.replay is not Replay.POSSIBLE:
        return
    requests = [each for each in conversation.requests if not each.only_counts]
    models = [each for request in requests for each in conversation.controls.words(request, "model")]
    first_named: dict[str, tuple[str, int]] = {}
    for model, value in sorted(models, key=lambda each: _line(each[1])):
        first_named.setdefault(model, _line(value))
    for model, value in models:
        here = _line(value)
        earlier = (other for other, line in first_named.items() if line <= here)
        if unread := next((other for other in earlier if not reads_thinking_of(model, other)), None):
            message = f"The conversation moves to `{model}`, which cannot read the thinking of `{unread}`"
            yield Problem("PTL702", value, message)


def _line(value: Value) -> tuple[str, int]:
    span = span_of(value)
    return span.path, span.line


def effort_changed(conversation: Conversation) -> Iterator[Problem]:
    yield from _differing_efforts(conversation)
    yield from _changing_efforts(conversation)


def _differing_efforts(conversation: Conversation) -> Iterator[Problem]:
    efforts = [conversation.controls.words(request, "output_config", "effort") for request in conversation.requests]
    fixed = [words[0] for words in efforts if len(words) == 1]
    if not fixed:
        return
    (first, first_value), *others = fixed
    for effort, value in others:
        if effort != first:
            message = f"The top-level `effort` goes from `{first}` to `{effort}`"
            yield Problem("PTL703", value, message, ((first_value, "the earlier one"),))


def _changing_efforts(conversation: Conversation) -> Iterator[Problem]:
    for fact, change in reported_changes(conversation, conversation.survey("output_config", "effort"), at_join=False):
        if not change.between_runs:
            yield describe(conversation, "PTL703", fact, change, "output_config", "the top-level `effort`")


def account_rotated(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        if not isinstance(request.call, Call):
            continue
        client = request.call.function
        while isinstance(client, Field) and client.key in _FROM_CLIENT_TO_METHOD:
            client = client.base
        survey = conversation.volatility.survey([Source(client)], of_client=True)
        for fact, change in reported_changes(conversation, survey, at_join=False):
            if not change.between_runs:
                yield describe(conversation, "PTL704", fact, change, "client", "the client or its key")
