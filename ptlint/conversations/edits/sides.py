"""Requests that ask about the conversation, and do not carry it on."""

from functools import cached_property

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of
from ptlint.facts.records import Fact, Field, Value, Write
from ptlint.flow.slots import Slot


class Sides:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history = cadence, cadence.history

    def discards_reply(self, made: Fact) -> bool:
        """Whether a function sends a list, and the reply is neither added to the history nor handed on."""
        sends = self.cadence.spine.get(made.place.function, [])
        later = sorted((each.call for each in sends if each.call.order >= made.order), key=lambda call: call.order)
        given = [call for call in later if made in computed_from([call])] or later[:1]
        if not given or self._kept_replies.intersection(given):
            return False
        if self._kept_replies:
            return any(each.homes for each in sends) or not any(map(self._is_returned, given))
        return not any(self._is_returned(send) or self._may_be_stored(send) for send in given)

    def _is_returned(self, send: Value) -> bool:
        """Whether more than text and numbers from a reply leaves its function."""
        returns = send.place.function.returns
        parts: list[Value] = [] if returns and returns.is_scalar else [send]
        for part in parts:
            uses = [use.target if isinstance(use, Write) else use for use in part.uses]
            made = [use for use in uses if isinstance(use, Value) and not self.history.is_text(use)]
            parts += [use for use in made if use not in parts and not (isinstance(use, Field) and use.key == "usage")]
        return body_of(send).result in parts

    def _may_be_stored(self, send: Value) -> bool:
        """Whether a function goes on to add a turn, itself or by a helper."""
        additions, body, calls = self.cadence.additions, body_of(send), self.history.graph.calls
        called = {site.function for call in body.calls if call.order > send.order for site in calls.callees(call)}
        helpers = {site.call.place.function for adder in additions.adders for site in calls.callers(adder)}
        is_added_here = any(each.order > send.order and each in additions.writes for each in body.writes)
        return is_added_here or not called.isdisjoint(helpers | additions.adders)

    @cached_property
    def _kept_replies(self) -> set[Value | Slot]:
        kept = {flow.value for flow in self.history.flows if flow.tag.signed and flow.tag.phase is not Phase.WIRE}
        return kept.intersection(self.history.route.sends)
