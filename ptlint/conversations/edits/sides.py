"""Requests that ask about the conversation, and do not carry it on."""

from functools import cached_property

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of
from ptlint.facts.records import Fact, Value
from ptlint.flow.slots import Slot


class Sides:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history = cadence, cadence.history

    def discards_reply(self, made: Fact) -> bool:
        """Whether a function has the history at hand, and the reply to its next request is not added to it."""
        send = self._next_send(made)
        if not send or not self._kept_replies or send in self._kept_replies:
            return False
        result = body_of(made).result
        has_history = any(each.homes for each in self.cadence.spine[made.place.function])
        return has_history or not result or send not in computed_from([result])

    def _next_send(self, made: Fact) -> Value | None:
        later = [each.call for each in self.cadence.spine.get(made.place.function, []) if each.call.order >= made.order]
        return min(later, key=lambda call: call.order, default=None)

    @cached_property
    def _kept_replies(self) -> set[Value | Slot]:
        kept = {flow.value for flow in self.history.flows if flow.tag.signed and flow.tag.phase is not Phase.WIRE}
        return kept.intersection(self.history.route.sends)
