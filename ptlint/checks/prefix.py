"""PTL1xx and PTL2xx: `system` and `tools` must stay as first sent."""

from collections.abc import Iterator

from ptlint.checks.changes import describe, reported_changes
from ptlint.checks.heads import openings_of
from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.filtering import SEARCHES
from ptlint.conversations.history.lists import computed_from, moments_in
from ptlint.conversations.requests.request import Request
from ptlint.conversations.thinking.replay import Replay
from ptlint.conversations.timing.changes import Change, Reading, anchor
from ptlint.conversations.timing.expressions import is_operation, is_same_read
from ptlint.conversations.timing.guards import empty_at, parting_tests
from ptlint.conversations.timing.hoisting import hoisting_tests
from ptlint.conversations.timing.resumption import without_settings
from ptlint.conversations.timing.system_messages import late_system_messages, takes_callers_history
from ptlint.conversations.timing.variants import Variant
from ptlint.facts.describe import name_of, quote
from ptlint.facts.records import Action, Call, Fact, Mapping, Operation, Param, Value, Write
from ptlint.flow.graph import Flow
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import Changing

_NEAR_CALLS = 3


def changing_system(conversation: Conversation) -> Iterator[Problem]:
    for fact, change in reported_changes(conversation, without_settings(conversation.survey("system")), at_join=True):
        yield describe(conversation, _system_code(change), fact, change, "system")


def _system_code(change: Change) -> str:
    if change.between_runs:
        return "PTL104"
    is_switched = change.flow.tag.chooses and change.kind in (Changing.STATE, Changing.COUNTER, Changing.OPTION)
    return "PTL102" if change.is_direct or is_switched else "PTL101"


def changing_tools(conversation: Conversation) -> Iterator[Problem]:
    for fact, change in reported_changes(conversation, conversation.survey("tools"), at_join=False):
        code = _tools_code(conversation, change)
        if change.kind is Changing.INPUT and isinstance(change.origin, Operation) and code != "PTL203":
            continue  # a test of `tool_choice` matters only if it takes the tools away
        problem = describe(conversation, code, fact, change, "tools")
        yield problem._replace(only_cache=problem.only_cache or _only_reorders_tools(change))


def _tools_code(conversation: Conversation, change: Change) -> str:
    if _withholds(conversation, change):
        return "PTL203"
    if change.between_runs:
        return "PTL104"
    return "PTL201" if change.is_direct else "PTL202"


def _withholds(conversation: Conversation, change: Change) -> bool:
    """Whether the change picks between the tools and none at all."""
    match change.origin:
        case Write(action=Action.CLEAR):
            return True
        case Write(action=Action.DELETE) as write:
            return write.constant_key == "tools"
    chosen = next((flow for flow in change.flow.onward() if not flow.tag.chooses), None)
    if not change.flow.tag.chooses or chosen is None or not chosen.tag.whole or not isinstance(chosen.value, Value):
        return False
    return chosen.path[-1:] == ("tools",) or conversation.variants.may_be_nothing(chosen.value, chosen.frame)


def _only_reorders_tools(change: Change) -> bool:
    is_inside_definition = any(isinstance(each.value, Mapping) and not each.path for each in change.flow.onward())
    return change.kind is Changing.SET_ORDER and not is_inside_definition


def differing_requests(conversation: Conversation) -> Iterator[Problem]:
    for part in ("system", "tools"):
        for odd, usual in conversation.variants.conflicts(part):
            if odd.is_compaction and not conversation.compaction.keeps_turns:
                continue
            if _are_alternatives(conversation, odd, usual):
                continue
            given = f"{name_of(odd.value)} as `{part}`" if odd.value and odd.marks else f"no `{part}`"
            other = name_of(usual.value) if usual.value else "another value"
            message = f"This request sends {given}, but the same history is also sent with {other}"
            steps = ((usual.value or usual.call, f"the conversation's other `{part}`"), (odd.request.call, "sent here"))
            yield Problem(_variant_code(odd, part), odd.value or odd.call, message, steps, (odd, usual))


def _are_alternatives(conversation: Conversation, odd: Variant, usual: Variant) -> bool:
    """Whether the way to a request parts from that to another on something that stays as it is."""
    cadence, call = conversation.cadence, _outside_lambda(odd.call)
    others = [_outside_lambda(usual.call), *cadence.calls_that_send(call.place.function)]
    if any(_is_settled_which(conversation, call, other) for other in others):
        return True
    callers = conversation.graph.calls.callers
    sites = [site for site in callers(call.place.function) if site.call.place.function in cadence.spine]
    rivals = [usual.call, *(site.call for site in callers(usual.call.place.function))]
    return bool(sites) and all(
        any(_is_settled_which(conversation, site.call, rival) for rival in rivals) for site in sites
    )


def _outside_lambda(call: Fact) -> Fact:
    function = call.place.function
    uses = moments_in(function.outer, call) if function.outer and function.name == "<lambda>" else []
    return next(iter(uses), call)


def _is_settled_which(conversation: Conversation, one: Fact, other: Fact) -> bool:
    """Whether two calls are picked by something such as the provider, or by whether there is anything to pass."""
    tests = [Source(test) for test in parting_tests(one, other)]
    passed = other.given() if isinstance(other, Call) else []
    has_nothing_to_pass = any(is_same_read(empty, given) for empty in empty_at(one) for given in passed)
    is_argument = any(isinstance(each, Param) and not is_receiver(each) for each in _tested(tests))
    is_up_to_caller = is_argument and conversation.cadence.is_entered_late(one.place.function)
    if not tests or has_nothing_to_pass or is_up_to_caller:
        return bool(tests) and has_nothing_to_pass
    return not conversation.volatility.survey(tests, as_test=True).changes


def _tested(tests: list[Source]) -> list[Value]:
    """What tests look at directly, other than for its type."""
    values = [test.value for test in tests if isinstance(test.value, Value)]
    compared = [each for each in values if isinstance(each, Operation) and not is_operation(each, "isinstance")]
    parts = [*values, *(part for each in compared for part in each.parts)]
    methods = [each.function for each in parts if isinstance(each, Call) and each.spelled in SEARCHES]
    return [*parts, *(text for each in methods for text in each.operands())]


def _variant_code(odd: Variant, part: str) -> str:
    if odd.is_compaction:
        return "PTL501"
    if part == "system":
        return "PTL102"
    return "PTL202" if odd.marks else "PTL203"


def _can_carry_thinking(conversation: Conversation, request: Request) -> bool:
    """An adapter that offers no tools, and loses thinking or reads only the text of a reply, is one for plain text."""
    graph, thinking = conversation.graph, conversation.thinking
    sources = (*request.part("tools"), *request.part("toolConfig"))
    if any(not flow.path for source in sources for flow in graph.trace(*source[:3])):
        return True
    if thinking.replay is not Replay.POSSIBLE or thinking.transcripts.are_made_for(request.call):
        return False
    return bool(thinking.raw) or not thinking.text_only.gives_only_text(request)


def _requests_fed_by(conversation: Conversation, flow: Flow[Reading]) -> list[Request]:
    """Those that are made where a value is sent. The others are of another adapter."""
    *_, end = flow.onward()
    sender = anchor(end).place.function
    near = [each for each in conversation.requests if each.call.place.function.module is sender.module]
    own = [each for each in near if each.call.place.function.owner is sender.owner]
    return own or conversation.requests


def _is_conversion(message: Value) -> bool:
    """Whether a message is made from one other, and takes that one's place."""
    return any(loop.element in computed_from([message]) for loop in message.place.loops)


def _hoists(conversation: Conversation) -> list[Flow[Reading]]:
    """Where a library makes `system` from message zero, what goes into that."""
    if found := conversation.survey("system").hoists:
        return found
    pieces = [each.sources[0] for each in openings_of(conversation) if each.is_system]
    prompts = [each for each in pieces if isinstance(each.value, Call | Mapping) and not _is_conversion(each.value)]
    return conversation.volatility.survey(prompts, deepest=_NEAR_CALLS).hoists


def hoisted_system_messages(conversation: Conversation) -> Iterator[Problem]:
    late = next(late_system_messages(conversation.cadence), None)
    if not late and not takes_callers_history(conversation.history, conversation.opens_with_system_message):
        return
    added = [(late, "a system message is added after the first request")] if late else []
    for test, flow in hoisting_tests(conversation.graph, _hoists(conversation)):
        if late or any(_can_carry_thinking(conversation, each) for each in _requests_fed_by(conversation, flow)):
            message = f"{quote(test)} moves system messages from anywhere in the history into `system`"
            yield Problem("PTL103", test, message, (*added, *path_to_request(conversation, flow, "system")), flow)
