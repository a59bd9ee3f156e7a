"""PTL201 and 202: `tools` stays as first sent, and its changes are appended."""

from typing import TypeGuard

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.changes import Change
from ptlint.facts.records import Action, Const, Each, Fact, Field, Index, Items, Value, Write
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.refusal import expect, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.departures import departures, pass_through
from ptlint.fixes.sites.homes import add_state
from ptlint.fixes.sites.settings import add_settings
from ptlint.fixes.sites.stores import require_system_messages
from ptlint.knowledge.api import INLINE_TOOLS_BETA

# Other platforms take no inline definitions, and the helper follows neither nameless nor deferred tools.
_RULED_OUT_BY = (
    *(f"{prefix}Anthropic{platform}" for prefix in ("", "Async") for platform in ("Bedrock", "Vertex", "Foundry")),
    *("mcp_toolset", "defer_loading", "tool_reference"),
)
_ADDITIONS = (Action.APPEND, Action.EXTEND, Action.INSERT, Action.UPDATE, Action.STORE)


def freeze_tools(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    expect(problem.subject, Change)
    for change in conversation.survey("tools").changes:
        _require_plain_change(conversation, change)
    require_system_messages(conversation)
    holders = (source for word in _RULED_OUT_BY for source in conversation.graph.project.holding(word))
    require(all(source.has("class StableTools") for source in holders), "plain tools on the Claude API")
    for departure in departures(conversation, patch, "tools"):
        state = add_state(conversation, patch, departure.store.value, "stable_tools", "StableTools")
        pass_through(patch, departure, "tools", f"{state}.sync")
    for request in conversation.requests:
        add_settings(conversation, patch, request, [INLINE_TOOLS_BETA])
    risk = (
        f"changes are appended as `tool_addition` and `tool_removal` blocks, which need the beta `{INLINE_TOOLS_BETA}`"
    )
    return Offer("Keep `tools` as first sent", risk)


def _require_plain_change(conversation: Conversation, change: Change) -> None:
    """Withdrawing every tool is a job for `tool_choice`, and a tool that stays in `tools` must keep its handler."""
    origin, slots = change.origin, conversation.graph.slots
    require(not _empties(origin), "some tools that stay")
    if isinstance(origin, Write) and origin.action not in _ADDITIONS:
        held = slots.written_by(origin) if origin.action is Action.ASSIGN else slots.read_by(origin.target)
        reads = [
            read for slot in held for read in slots.reads(slot) if read.place.function is not origin.place.function
        ]
        require(not any(map(_is_searched_by_name, reads)), "handlers that are kept elsewhere")


def _empties(origin: Fact) -> bool:
    value = origin.value if isinstance(origin, Write) else origin
    is_empty = isinstance(value, Items) and not value.items and not any(isinstance(use, Write) for use in value.uses)
    is_cleared = isinstance(origin, Write) and origin.action is Action.CLEAR
    return is_empty or is_cleared or (isinstance(value, Const) and value.value is None)


def _is_searched_by_name(tools: Value) -> bool:
    keys = [use.index for use in tools.uses if isinstance(use, Index) and use.base is tools]
    names = [read for use in tools.uses if isinstance(use, Each) for read in use.uses if _is_name(read)]
    compared = [part for name in names for test in name.uses for part in test.operands() if part is not name]
    return any(_is_name(key) or key.name == "name" for key in (*keys, *compared))


def _is_name(fact: Fact) -> TypeGuard[Field]:
    return isinstance(fact, Field) and fact.key == "name"
