"""The different values of `system` or `tools` that one history is sent with from different places."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from ptlint.conversations.history.sends import Seeking, Send
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.exposure import Exposure
from ptlint.conversations.timing.guards import exclusive
from ptlint.conversations.timing.marks import UNKNOWN, is_nothing, marks_of
from ptlint.conversations.timing.purposes import is_side_task
from ptlint.facts.describe import name_of, span_of
from ptlint.facts.outline import Class
from ptlint.facts.records import Call, Items, Mapping, Param, Value
from ptlint.flow.calls import Frame, Path, Site
from ptlint.flow.graph import NEARBY_STEPS
from ptlint.flow.memo import remembered
from ptlint.flow.sources import Source


class Variant(NamedTuple):
    request: Request
    call: Value  # the call at which the value is decided
    value: Value | None  # as that call gives it
    marks: frozenset[object]  # what it can be; empty if it is left out
    is_compaction: bool

    @property
    def only_counts(self) -> bool:
        return self.request.method == "count_tokens"


class Variants:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph
        self.exposure = Exposure(cadence)

    @cached_property
    def _sends(self) -> dict[Value, Send]:
        return {send.call: send for send in self.cadence.all_sends}

    @cached_property
    def _requests(self) -> set[Value]:
        return {request.call for request in self.history.route.requests}

    def conflicts(self, part: str) -> list[tuple[Variant, Variant]]:
        """Each variant that departs from the conversation's usual one, with that one."""
        requests = [each for each in self.history.route.requests if each.client is not Client.ASSUMED]
        requests = [each for each in requests if part != "system" or not each.reasoning_key]  # it is a message there
        variants = [variant for request in requests for variant in self._of(request, part)]
        giving = {variant.call for variant in variants if variant.marks}  # to one adapter, if not to all
        variants = [variant for variant in variants if variant.marks or variant.call not in giving]
        found: dict[Value, tuple[Variant, Variant]] = {}
        for usual, odd in combinations(sorted(variants, key=lambda each: self._oddness(each, variants)), 2):
            if self._is_other_use(odd, usual):
                continue
            are_rivals = _differ(usual, odd) and self._can_follow_each_other(usual.call, odd.call)
            if usual.call not in found and are_rivals and (odd.is_compaction or self._matters(odd, usual)):
                found.setdefault(odd.call, (odd, usual))
        counts = [call for call, (odd, _) in found.items() if odd.only_counts]
        return [pair for call, pair in found.items() if call not in counts[1:]]  # one count stands for all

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
        return odd.value is None or self._has_own_holder(self._sends[odd.call])

    def may_be_nothing(self, value: Value, frame: Frame | None) -> bool:
        ways = [flow.value for flow in self.graph.trace(value, (), frame) if not flow.path]
        return any(isinstance(each, Value) and is_nothing(self.graph, each) for each in ways)

    def _can_follow_each_other(self, one: Value, other: Value) -> bool:
        """Whether two calls can both send one history, and are not alternatives of which a program uses one."""
        sends = self._sends[one], self._sends[other]
        if one is other or any(map(_sends_new_list, sends)) or not self._share_history(*sends):
            return False
        first, second = one.place.function, other.place.function
        if first is second:
            return not exclusive(one, other) or bool(one.place.loops) or self.cadence.is_entered_late(first)
        are_adapters = all(send.call in self._requests and _is_given_turns(send) for send in sends)
        if first.owner is not second.owner and (first.name == second.name or are_adapters):  # for two providers
            return False
        if are_adapters and not any(map(is_side_task, (first, second))):  # for two kinds of caller
            return False
        if all(send.slots for send in sends) and self._are_siblings(first.owner, second.owner):
            return False
        are_related = first.owner is not None and second.owner in self.graph.names.relatives(first.owner)
        if are_related or first.module is second.module or any(send.slots or send.homes for send in sends):
            return True
        return any(seeking is Seeking.HOLDER for send in sends for _, _, seeking in send.parameters)

    def _are_siblings(self, one: Class | None, other: Class | None) -> bool:
        """Whether two classes have a base in common, and no object is of both."""
        if not one or not other:
            return False
        names = self.graph.names
        is_both = {one, *names.descendants(one)} & {other, *names.descendants(other)}
        return not is_both and not set(names.ancestors(one)).isdisjoint(names.ancestors(other))

    def _share_history(self, one: Send, other: Send) -> bool:
        if one.function is not other.function and _makes_holder(one) and _makes_holder(other):
            return False
        mine, theirs = self._owners(one), self._owners(other)
        if mine & theirs:
            return True
        route = self.history.route
        has_own_list = one.function is not other.function and (one.is_self_contained or other.is_self_contained)
        if route.is_diffuse or has_own_list or (mine and theirs and {one.call, other.call} <= route.sends.keys()):
            return False
        if one.function.module is not other.function.module and any(map(self._has_own_holder, (one, other))):
            return False
        return self._is_through_holder(one) and self._is_through_holder(other)

    def _has_own_holder(self, send: Send) -> bool:
        """Whether a call is to an object that its own class keeps, and that others of that kind need not be."""
        return send.call not in self.history.route.sends and any(slot.viewer for slot in send.slots)

    def _is_through_holder(self, send: Send) -> bool:
        """Whether a call is to a method of the object that keeps the history, or is in one."""
        return send.call not in self.history.route.sends or any(slot.viewer for slot in send.slots)

    @remembered(frozenset())
    def _owners(self, send: Send) -> frozenset[Hashable]:
        """The places where the history of a send lives, in its own function or in those that call it."""
        owners = {home for home in send.homes if not isinstance(home, Call) or home.place.function is send.function}
        callers = self.cadence.sends.outer(send, Seeking.HISTORY)
        if not callers or send.call in self._requests:
            owners.update(each for each, path, seeking in send.parameters if seeking is Seeking.HISTORY and not path)
        return frozenset(owners).union(*(self._owners(outer) for _, outer in callers if outer.call in self._sends))

    def _of(self, request: Request, part: str) -> Iterator[Variant]:
        """Follow a part of a request up through the callers that pass it, to each call that decides it."""
        pending = [(request.call, request.part(part), frozenset[object]())]
        seen = {request.call}
        for call, starts, inner_marks in pending:
            marks, parameters = marks_of(self.graph, starts)
            if callers := self._arguments_for(self._sends.get(call), parameters):
                is_only_extra = all(parameter.stars for parameter, _ in parameters)  # `**options` beside the value
                known = inner_marks | (marks - {UNKNOWN}) if is_only_extra else inner_marks
                pending += [(site.call, given, known) for site, given in callers.items() if site.call not in seen]
                seen.update(site.call for site in callers)
                continue
            if not (marks or parameters) and (users := self._users_of_adapter(call)):
                yield from (Variant(request, each, None, inner_marks, False) for each in users)
                continue
            value = self._as_given(call, starts)
            if parameters:
                marks.add(UNKNOWN)
            if part == "system" and value and self._is_taken_from_history(value):
                continue
            yield Variant(request, call, value, inner_marks | marks, self._is_compaction(request, call))

    def _users_of_adapter(self, call: Value) -> list[Value]:
        """Where a provider has one method with tools and one without, the fault is to call the wrong one."""
        send, function = self._sends.get(call), call.place.function
        has_sibling = any(each.place.function.owner is function.owner for each in self._requests - {call})
        if not (send and call in self._requests and has_sibling and _is_given_turns(send)) or is_side_task(function):
            return []
        users = [self.history.route.sends.get(site.call) for site in self.graph.calls.callers(function)]
        return [each.call for each in users if each and (is_side_task(each.function) or not _is_given_turns(each))]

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
                if site.call in (route.sends if is_handed_history else self._sends):
                    given = self.graph.calls.arguments(site, parameter)
                    found.setdefault(site, []).extend(Source(value, inside + path) for value, inside in given)
        return found

    def _as_given(self, call: Value, starts: list[Source]) -> Value | None:
        flows = (flow for start in starts for flow in self.graph.trace(start.value, start.path, start.frame))
        value = next((flow.value for flow in flows if not flow.path), None)
        return value if isinstance(value, Value) and value.place.function is call.place.function else None

    def _is_compaction(self, request: Request, call: Value) -> bool:
        """Where requests share a helper, only the caller that asks for a compaction is one."""
        asking = {flow.fact.place.function for flow in request.sets(self.graph, "compaction") if flow.fact}
        return bool(asking) and (call is request.call or call.place.function in asking)


def _makes_holder(send: Send) -> bool:
    """Whether a function sends the history of an object that it has made itself."""
    is_made = any(isinstance(each, Call) and each.place.function is send.function for each in send.births)
    return is_made and not (send.parameters or send.outlives or send.loaded)


def _is_given_turns(send: Send) -> bool:
    """Whether a method sends what its caller passes, and not what its object keeps."""
    return bool(send.function.owner) and any(seeking is Seeking.HISTORY for _, _, seeking in send.parameters)


def _sends_new_list(send: Send) -> bool:
    """Whether the history is written out in the call, so that the call is the only one to send it."""
    lists = [birth for birth in send.births if isinstance(birth, Items) and birth.items and not birth.name]
    given = (*send.call.operands(), *(send.call.keywords.operands() if isinstance(send.call, Call) else ()))
    return any(each in given and all(isinstance(item, Mapping | Call) for item in each.items) for each in lists)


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
        return is_one_sender and bool(one.marks - {UNKNOWN}) and not other.marks
    if (one.value and one.marks and not other.marks) or (other.value and other.marks and not one.marks):
        return True  # whatever the one is given, the other has none
    return bool(possible) and UNKNOWN not in possible and one.marks.isdisjoint(other.marks)
