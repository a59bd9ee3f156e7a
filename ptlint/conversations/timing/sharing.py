"""Whether two calls that send histories of one kind can send the very same history."""

from collections.abc import Hashable
from functools import cached_property

from ptlint.conversations.history.sends import Seeking, Send
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.guards import exclusive
from ptlint.conversations.timing.purposes import is_side_task
from ptlint.facts.describe import spelling_of
from ptlint.facts.outline import Class
from ptlint.facts.records import Call, Field, Items, Mapping, Value
from ptlint.flow.graph import NEARBY_STEPS
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.targets import is_receiver


class Sharing:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.route, self.graph = cadence, cadence.history.route, cadence.graph

    @cached_property
    def sends(self) -> dict[Value, Send]:
        return {send.call: send for send in self.cadence.all_sends}

    @cached_property
    def requests(self) -> set[Value]:
        return {request.call for request in self.route.requests}

    def can_follow_each_other(self, one: Value, other: Value) -> bool:
        """Whether two calls can both send one history, and are not alternatives of which a program uses one."""
        sends = self.sends[one], self.sends[other]
        if one is other or any(map(_sends_new_list, sends)):
            return False
        if not self._share_store(*sends) or self._are_of_different_objects(*sends):
            return False
        first, second = one.place.function, other.place.function
        if first is second:
            return not exclusive(one, other) or bool(one.place.loops) or self.cadence.is_entered_late(first)
        are_adapters = all(send.call in self.requests and is_given_turns(send) for send in sends)
        if first.owner is not second.owner and (first.name == second.name or are_adapters):  # for two providers
            return False
        counts = any(each.only_counts for each in self.route.requests if each.call in (one, other))
        if are_adapters and not (counts or any(map(is_side_task, (first, second)))):  # for two kinds of caller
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

    def _share_store(self, one: Send, other: Send) -> bool:
        """Whether both send one list, or one attribute of some object."""
        mine, theirs = self._stores(one), self._stores(other)
        if mine & theirs:
            return True
        has_own_list = one.function is not other.function and (one.is_self_contained or other.is_self_contained)
        are_both_known = mine and theirs and {one.call, other.call} <= self.route.sends.keys()
        if self.route.is_diffuse or has_own_list or are_both_known:
            return False
        if one.function.module is not other.function.module and any(map(self.has_own_holder, (one, other))):
            return False
        return self._is_through_holder(one) and self._is_through_holder(other)

    def has_own_holder(self, send: Send) -> bool:
        """Whether a call is to an object that its own class keeps, and that others of that kind need not be."""
        return send.call not in self.route.sends and any(slot.viewer for slot in send.slots)

    def _is_through_holder(self, send: Send) -> bool:
        """Whether a call is to a method of the object that keeps the history, or is in one."""
        return send.call not in self.route.sends or any(slot.viewer for slot in send.slots)

    @remembered(frozenset())
    def _stores(self, send: Send) -> frozenset[Hashable]:
        """The places where the history of a send lives, in its own function or in those that call it."""
        stores = {home for home in send.homes if not isinstance(home, Call) or home.place.function is send.function}
        callers = self.cadence.sends.outer(send, Seeking.HISTORY)
        if not callers or send.call in self.requests:
            stores.update(each for each, path, seeking in send.parameters if seeking is Seeking.HISTORY and not path)
        return frozenset(stores).union(*(self._stores(outer) for _, outer in callers if outer.call in self.sends))

    def _are_of_different_objects(self, one: Send, other: Send) -> bool:
        """Whether the histories lie in two objects, which go by two names or are made in two places."""
        receivers = {self._receiver(one), self._receiver(other)} - {None}
        if one.function.owner is other.function.owner and len(receivers) > 1:
            return True
        mine, theirs = self._holders_made(one), self._holders_made(other)
        return any(mine[cls].isdisjoint(theirs[cls]) for cls in mine.keys() & theirs.keys())

    def _receiver(self, send: Send) -> str | None:
        """How a call spells the other object that keeps the history."""
        match send.call:
            case Call(function=Field(base=base)) if send.call not in self.route.sends and not is_receiver(base):
                return spelling_of(base)
        return None

    @remembered(None)
    def _holders_made(self, send: Send) -> dict[Class, set[object]]:
        """Where the objects around a history can be made, by their class."""
        holders: list[Value | Slot] = [slot for slot in send.slots if slot.identity not in send.homes]
        holders += [each for each, _, seeking in send.parameters if seeking is Seeking.HOLDER and not is_receiver(each)]
        holders += [each for each in send.births if isinstance(each, Call)]
        made: dict[Class, set[object]] = {}
        for flow in (flow for each in holders for flow in self.graph.trace(each, (), None, NEARBY_STEPS)):
            if isinstance(flow.value, Call) and not flow.path:
                for cls in self.graph.calls.constructed(flow.value):
                    made.setdefault(cls, set()).add(anchor(flow))
        return made


def is_given_turns(send: Send) -> bool:
    """Whether a method sends what its caller passes, and not what its object keeps."""
    return bool(send.function.owner) and any(seeking is Seeking.HISTORY for _, _, seeking in send.parameters)


def _sends_new_list(send: Send) -> bool:
    """Whether the history is written out in the call, so that the call is the only one to send it."""
    lists = [birth for birth in send.births if isinstance(birth, Items) and birth.items and not birth.name]
    given = (*send.call.operands(), *(send.call.keywords.operands() if isinstance(send.call, Call) else ()))
    return any(each in given and all(isinstance(item, Mapping | Call) for item in each.items) for each in lists)
