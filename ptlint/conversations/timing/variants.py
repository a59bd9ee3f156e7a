"""The different values of `system` or `tools` that one history is sent with from different places."""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

from ptlint.conversations.history.sends import Seeking, Send
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.exposure import Exposure
from ptlint.conversations.timing.marks import UNKNOWN, is_nothing, marks_of
from ptlint.conversations.timing.purposes import is_side_task, names_prefix
from ptlint.conversations.timing.sharing import Sharing, is_given_turns
from ptlint.facts.describe import name_of, span_of
from ptlint.facts.records import Call, Const, Mapping, Param, Text, Value
from ptlint.flow.calls import Frame, Path, Site
from ptlint.flow.graph import NEARBY_STEPS
from ptlint.flow.sources import Source


class Variant(NamedTuple):
    request: Request
    call: Value  # the call at which the value is decided
    value: Value | None  # as that call gives it
    marks: frozenset[object]  # what it can be; empty if it is left out
    is_compaction: bool

    @property
    def only_counts(self) -> bool:
        return self.request.only_counts


class Variants:
    def __init__(self, cadence: Cadence, thinking: Thinking) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph
        self.exposure, self.sharing = Exposure(cadence, thinking), Sharing(cadence)

    def conflicts(self, part: str) -> list[tuple[Variant, Variant]]:
        """Each variant that departs from the conversation's usual one, with that one."""
        requests = [each for each in self.history.route.requests if each.client is not Client.ASSUMED]
        requests = [each for each in requests if part != "system" or not each.reasoning_key]  # it is a message there
        variants = [variant for request in requests for variant in self._of(request, part)]
        giving = {each.call for each in variants if each.marks}  # to one adapter, if not to all
        variants = [each for each in variants if each.marks or not (each.call in giving or _is_deferred(each.call))]
        found: dict[Value, tuple[Variant, Variant]] = {}
        for usual, odd in combinations(sorted(variants, key=lambda each: self._oddness(each, variants)), 2):
            if self._is_other_use(odd, usual):
                continue
            are_rivals = _differ(usual, odd) and self.sharing.can_follow_each_other(usual.call, odd.call)
            if usual.call not in found and are_rivals and (odd.is_compaction or self._matters(odd, usual)):
                found.setdefault(odd.call, (odd, usual))
        if part == "tools":
            found = self._asides_without_tools(variants) | found
        counts = [call for call, (odd, _) in found.items() if odd.only_counts]
        return [pair for call, pair in found.items() if call not in counts[1:]]  # one count stands for all

    def _asides_without_tools(self, variants: list[Variant]) -> dict[Value, tuple[Variant, Variant]]:
        """A question about earlier turns needs their tools, though the way from the loop that made them is unseen."""
        bare = [each for each in variants if not each.marks]
        if any(self.exposure.keeps_reply(each.call) for each in bare):
            return {}
        asides = [each for each in bare if self.exposure.asks_about_turns(each.call)]
        return {odd.call: (odd, usual) for odd in asides for usual in islice(self._with_tools(odd), 1)}

    def _with_tools(self, odd: Variant) -> Iterator[Variant]:
        """The other calls of the same sender that give it tools."""
        calls = self.graph.calls
        for function in [site.function for site in calls.callees(odd.call)] if isinstance(odd.call, Call) else ():
            tools = self.graph.project.body(function).parameters.get("tools")
            for site in calls.callers(function) if tools else ():
                given = [value for value, inside in calls.arguments(site, tools) if not inside] if tools else []
                if given and not is_nothing(self.graph, given[0]):
                    yield Variant(odd.request, site.call, given[0], frozenset([UNKNOWN]), False)

    def _matters(self, odd: Variant, usual: Variant) -> bool:
        """Whether thinking that is made under one of two variants can be replayed under the other."""
        replays, keeps = self.exposure.replays_thinking, self.exposure.keeps_reply
        if not replays(odd.call):
            return keeps(odd.call) and replays(usual.call)
        return replays(usual.call) or keeps(usual.call) or not odd.marks

    def _oddness(self, variant: Variant, variants: list[Variant]) -> tuple[bool, bool, bool, int, int]:
        """Least for the usual variant: one that carries the conversation on, has a value, and is like most others."""
        function = variant.call.place.function
        is_aside = variant.is_compaction or variant.only_counts or is_side_task(function)
        adds_turns = function in self.cadence.additions.adders
        alike = sum(bool(other.marks & variant.marks) for other in variants)
        return is_aside, not variant.marks, not adds_turns, -alike, span_of(variant.call).line

    def _is_other_use(self, odd: Variant, usual: Variant) -> bool:
        """Whether another class, in another module, only calls the object that keeps a history, as all its users do."""
        mine, theirs = odd.call.place.function, usual.call.place.function
        is_apart = mine.module is not theirs.module or mine.owner is not theirs.owner
        if is_apart and self.history.route.is_diffuse and not odd.is_compaction:
            return True
        if mine.module is theirs.module or odd.call in self.history.route.sends:
            return False
        return odd.value is None or self.sharing.has_own_holder(self.sharing.sends[odd.call])

    def may_be_nothing(self, value: Value, frame: Frame | None) -> bool:
        ways = [flow.value for flow in self.graph.trace(value, (), frame) if not flow.path]
        return any(isinstance(each, Value) and is_nothing(self.graph, each) for each in ways)

    def _of(self, request: Request, part: str) -> Iterator[Variant]:
        """Follow a part of a request up through the callers that pass it, to each call that decides it."""
        pending = [(request.call, request.part(part), frozenset[object]())]
        seen = {request.call}
        for call, starts, inner_marks in pending:
            marks, parameters = marks_of(self.graph, starts)
            if callers := self._arguments_for(self.sharing.sends.get(call), parameters):
                is_only_extra = all(parameter.stars for parameter, _ in parameters)  # `**options` beside the value
                known = inner_marks | (marks - {UNKNOWN}) if is_only_extra else inner_marks
                pending += [(site.call, given, known) for site, given in callers.items() if site.call not in seen]
                seen.update(site.call for site in callers)
                continue
            if not (marks or parameters or request.only_counts) and self._is_in_adapter(call):
                yield from (Variant(request, each, None, inner_marks, False) for each in self._users_of(call))
                continue
            value = self._as_given(call, starts)
            named = None if marks else self._given_by_name(call, part)
            if parameters or named:
                marks.add(UNKNOWN)
                value = value or named
            if part == "system" and value and self._is_taken_from_history(value):
                continue
            decided = request.call if not (value or marks) and _always_compacts(request) else call
            yield Variant(request, decided, value, inner_marks | marks, self._is_compaction(request, decided))

    def _given_by_name(self, call: Value, part: str) -> Value | None:
        """What a call passes under the part's name is taken to be sent, though its way to the request is lost."""
        keywords = call.keywords.entries if isinstance(call, Call) else {}
        given = (each for key, each in keywords.items() if names_prefix(key) and ("tool" in key) == (part == "tools"))
        return next((each for each in given if not is_nothing(self.graph, each)), None)

    def _is_in_adapter(self, call: Value) -> bool:
        """Where a provider has one method with tools and one without, the fault is to call the wrong one."""
        send, function = self.sharing.sends.get(call), call.place.function
        has_sibling = any(each.place.function.owner is function.owner for each in self.sharing.requests - {call})
        return bool(send and has_sibling and is_given_turns(send)) and not is_side_task(function)

    def _users_of(self, call: Value) -> list[Value]:
        users = [self.history.route.sends.get(site.call) for site in self.graph.calls.callers(call.place.function)]
        return [each.call for each in users if each and (is_side_task(each.function) or not _passes_turns_on(each))]

    def _is_taken_from_history(self, value: Value) -> bool:
        flows = self.graph.trace(value, (), None, NEARBY_STEPS)
        return any(isinstance(flow.value, Value) and self.history.holds_turns(flow.value) for flow in flows)

    def _arguments_for(self, inner: Send | None, parameters: list[tuple[Param, Path]]) -> dict[Site, list[Source]]:
        """What each caller that sends this history passes for the parameters."""
        route = self.history.route
        is_handed_history = inner and inner.call in route.sends and not inner.homes
        found: dict[Site, list[Source]] = {}
        for parameter, path in parameters:
            for site in self.graph.calls.callers(parameter.place.function):
                if site.call in (route.sends if is_handed_history else self.sharing.sends):
                    given = self.graph.calls.arguments(site, parameter)
                    found.setdefault(site, []).extend(Source(value, inside + path) for value, inside in given)
        return found

    def _as_given(self, call: Value, starts: list[Source]) -> Value | None:
        flows = (flow for start in starts for flow in self.graph.trace(start.value, start.path, start.frame))
        value = next((flow.value for flow in flows if not flow.path), None)
        if isinstance(value, Const | Text) and value.place.function.runs_at_import:  # a part of a constant
            value = starts[0].value
        return value if isinstance(value, Value) and value.place.function is call.place.function else None

    def _is_compaction(self, request: Request, call: Value) -> bool:
        """Where requests share a helper, only the caller that asks for a compaction is one."""
        asking = {flow.fact.place.function for flow in request.sets(self.graph, "compaction") if flow.fact}
        return bool(asking) and (call is request.call or call.place.function in asking)


def _is_deferred(call: Value) -> bool:
    """What a `partial` leaves out is given later."""
    return isinstance(call, Call) and call.deferred


def _always_compacts(request: Request) -> bool:
    return isinstance(request.call, Call) and isinstance(request.call.keywords.entries.get("compaction"), Mapping)


def _passes_turns_on(send: Send) -> bool:
    """Also from a closure, as a wrapper that retries does."""
    return any(each.place.function.owner and seeking is Seeking.HISTORY for each, _, seeking in send.parameters)


def _are_namesakes(one: Value, other: Value) -> bool:
    """Whether two classes each send a value of their own by one name, as a pair of adapters or of agents do."""
    is_apart = one.place.function.module is not other.place.function.module
    return is_apart and name_of(one) == name_of(other)


def _differ(one: Variant, other: Variant) -> bool:
    possible = one.marks | other.marks
    if one.value and other.value and _are_namesakes(one.value, other.value):
        return False
    if not one.value and not other.value:  # both are somewhere inside what is passed, out of sight
        is_one_sender = one.call.place.function.owner is other.call.place.function.owner
        return (is_one_sender or other.only_counts) and bool(one.marks - {UNKNOWN}) and not other.marks
    if (one.value and one.marks and not other.marks) or (other.value and other.marks and not one.marks):
        return True  # whatever the one is given, the other has none
    return bool(possible) and UNKNOWN not in possible and one.marks.isdisjoint(other.marks)
