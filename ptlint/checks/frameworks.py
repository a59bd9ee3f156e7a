"""Edits that are made through an agent framework: by its own parts, or by the hooks that it runs for each request."""

from collections.abc import Iterator

from ptlint.checks.changes import reported_changes
from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.settings.hook_inputs import HookInput, changing_inputs
from ptlint.conversations.timing.guards import empty_at
from ptlint.facts.describe import quote
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Fact, Field, Param, Text
from ptlint.flow.sources import Source
from ptlint.knowledge.frameworks import PYDANTIC_AI_HOOKS

_CODES = {"system": "PTL101", "tools": "PTL202"}


def known_edit(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        if request.edit:
            yield Problem(request.edit.code, request.call, f"{quote(request.call)} {request.edit.effect}")


def changing_hook(conversation: Conversation) -> Iterator[Problem]:
    """One for each hook and part: whatever else the hook reads, the remedy is the same."""
    for request in conversation.requests:
        for part, sources in request.hooked.items():
            hook = request.hooks[0]
            own = (each for each in _changing_inputs(conversation, hook, sources) if not _is_another_hooks(each))
            if found := next(own, None):
                message = f"`{part}` depends on {found.cause} ({quote(found.origin)}), so it differs between requests"
                steps = ((found.origin, "read again for each request"), (request.call, "given to the framework here"))
                yield Problem(_CODES[part], _place_of(found) or request.call, message, steps)


def _changing_inputs(conversation: Conversation, hook: Function, sources: list[Source]) -> Iterator[HookInput]:
    yield from changing_inputs(conversation.graph, hook, sources)
    for _, change in reported_changes(conversation, conversation.volatility.survey(sources), at_join=True):
        is_fallback = any(isinstance(each, Field) and not each.attribute for each in empty_at(change.origin))
        if not change.between_runs and not is_fallback:  # for a key of the state that is filled before any request
            yield HookInput(change.flow, change.origin, change.kind.value)


def _is_another_hooks(found: HookInput) -> bool:
    """Whether the hook only hands on what another one gives, which is reported there."""
    frames = filter(None, (flow.frame for flow in found.flow.onward()))
    return any(frame.site.function.name in PYDANTIC_AI_HOOKS for frame in frames)


def _place_of(found: HookInput) -> Fact | None:
    """In the function that sets the part: the text that the input goes into, or else the first call or read."""
    way = [(flow.fact, flow.path) for flow in found.flow.onward() if flow.fact]
    setter = next((fact.place.function for fact, path in reversed(way) if not path), None)
    facts = [fact for fact, _ in way if fact.place.function is setter]
    texts = [fact for fact in facts if isinstance(fact, Text)]
    calls = [fact for fact in facts if isinstance(fact, Call | Field)]
    return next(iter(texts or calls or [fact for fact in facts if not isinstance(fact, Param)]), None)
