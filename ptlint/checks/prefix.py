"""PTL1xx and PTL2xx: `system` and `tools` must stay as first sent."""

from collections.abc import Iterator

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.changes import Change
from ptlint.conversations.timing.hoisting import hoisting_tests, late_system_messages
from ptlint.facts.describe import name_of, quote
from ptlint.facts.records import Action, Mapping, Param, Value, Write
from ptlint.knowledge.effects import Changing


def changing_system(conversation: Conversation) -> Iterator[Problem]:
    for fact, change in reported_changes(conversation, conversation.survey("system"), at_join=True):
        is_switch = change.is_direct or (change.flow.tag.chooses and change.kind in (Changing.STATE, Changing.COUNTER))
        code = "PTL104" if change.between_runs else "PTL102" if is_switch else "PTL101"
        yield describe(conversation, code, fact, change, "system")


def changing_tools(conversation: Conversation) -> Iterator[Problem]:
    for fact, change in reported_changes(conversation, conversation.survey("tools"), at_join=False):
        code = "PTL104" if change.between_runs else "PTL201" if change.is_direct else "PTL202"
        problem = describe(conversation, "PTL203" if _withholds(conversation, change) else code, fact, change, "tools")
        yield problem._replace(
            only_cache=change.kind is Changing.SET_ORDER
            and not any(isinstance(each.value, Mapping) and not each.path for each in change.flow.onward())
        )


def _withholds(conversation: Conversation, change: Change) -> bool:
    """Whether the change picks between the tools and none at all."""
    if isinstance(change.origin, Write) and change.origin.action in (Action.DELETE, Action.CLEAR):
        return change.origin.action is Action.CLEAR or change.origin.constant_key == "tools"
    chosen = next((flow for flow in change.flow.onward() if not flow.tag.chooses), None)
    if not change.flow.tag.chooses or chosen is None or not chosen.tag.whole or not isinstance(chosen.value, Value):
        return False
    return chosen.path[-1:] == ("tools",) or conversation.variants.may_be_nothing(chosen.value, chosen.frame)


def differing_requests(conversation: Conversation) -> Iterator[Problem]:
    for part, changed, withheld in (("system", "PTL102", "PTL102"), ("tools", "PTL202", "PTL203")):
        for odd, usual in conversation.variants.conflicts(part):
            is_compaction = odd.is_compaction
            if is_compaction and not conversation.compaction.keeps_turns:
                continue
            given = f"{name_of(odd.value)} as `{part}`" if odd.value and odd.marks else f"no `{part}`"
            other = name_of(usual.value) if usual.value else "another value"
            message = f"This request sends {given}, but the same history is also sent with {other}"
            code = "PTL501" if is_compaction else changed if odd.marks else withheld
            steps = ((usual.value or usual.call, f"the conversation's other `{part}`"), (odd.request.call, "sent here"))
            yield Problem(code, odd.value or odd.call, message, steps, (odd, usual))


def hoisted_system_messages(conversation: Conversation) -> Iterator[Problem]:
    late = late_system_messages(conversation.cadence)
    if not late and not any(isinstance(flow.value, Param) for flow in conversation.thinking.unknown):
        return
    for test, flow in hoisting_tests(conversation.positions, conversation.survey("system").hoists):
        added = [(message, "a system message is added after the first request") for message in late[:1]]
        message = f"{quote(test)} moves system messages from anywhere in the history into `system`"
        yield Problem("PTL103", test, message, (*added, *path_to_request(conversation, flow, "system")), flow)
