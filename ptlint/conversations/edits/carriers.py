"""Attributes that only carry a request's messages, as a request object's do, and store no history."""

from functools import cached_property

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import is_built
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.cadence import Cadence
from ptlint.facts.records import Choice, Each, Index, Value
from ptlint.flow.slots import Slot

_LISTS_AND_TURNS = (Role.HISTORY, Role.MESSAGE)


class Carriers:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history = cadence, cadence.history

    @cached_property
    def all(self) -> dict[Value | Slot, Turn]:
        slots = {flow.value: flow for flow in self.history.of(Role.HISTORY) if isinstance(flow.value, Slot)}
        return {slot: flow for slot, flow in slots.items() if self._is_carrier(flow)}

    def is_store(self, flow: Turn) -> bool:
        return not self._only_carries(flow.value) and self.history.is_store(flow)

    @cached_property
    def stored(self) -> set[Turn]:
        """What goes into the stored history."""
        pending = [flow for flow in self.history.flows if flow.tag.phase is not Phase.WIRE and not self._passes(flow)]
        found = set(pending)
        for flow in pending:
            pending += (fresh := [each for each in flow.sources if each not in found])
            found.update(fresh)
        return found

    def _passes(self, flow: Turn) -> bool:
        way = list(flow.onward())
        holders = [each for each in way if isinstance(each.value, Slot)]
        holders = holders or [each for each in way if each.tag.phase is Phase.WIRE][:1]
        return bool(holders) and all(self._only_carries(each.value) for each in holders)

    def _only_carries(self, holder: Value | Slot) -> bool:
        """Also for a variable that takes a list through the stages of a pipeline."""
        if isinstance(holder, Choice) and holder.loop and holder.loop.element and holder.loop.element.uses:
            return not self.cadence.is_turn_loop(holder.loop, holder.place.function)
        return holder in self.all

    def _is_carrier(self, slot: Turn) -> bool:
        """It is set from a history that is kept elsewhere, and neither gets the replies nor is written back."""

        def is_another_store(flow: Turn) -> bool:
            return isinstance(flow.value, Slot) and flow.value is not slot.value and not flow.path

        own = list(slot.upstream(lambda each: each.tag.role in _LISTS_AND_TURNS and not is_another_store(each)))
        stores = [each for flow in own for each in flow.sources if is_another_store(each)]
        if not stores or any(map(self._may_be_reply, own)):
            return False
        earlier = (each for store in stores for each in store.upstream(lambda each: each.tag.role is Role.HISTORY))
        return all(each.value is not slot.value for each in earlier)

    def _may_be_reply(self, flow: Turn) -> bool:
        message = flow.value
        if flow.tag.role is not Role.MESSAGE or flow.path or not isinstance(message, Value):
            return False
        if is_built(self.history.graph, message):
            return self.history.role_of(message, flow.frame) not in ("user", "system")
        return not flow.sources and not isinstance(message, Each | Index)
