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
        sends, returns = self.cadence.spine.get(made.place.function, []), made.place.function.returns
        later = sorted((each.call for each in sends if each.call.order >= made.order), key=lambda call: call.order)
        given = [call for call in later if made in computed_from([call])] or later[:1]
        if given and self._kept_replies:
            is_handed_on = not any(each.homes for each in sends) and any(map(self._is_returned, given))
            return self._kept_replies.isdisjoint(given) and not is_handed_on
        is_sent_here = bool(given) or bool(not sends and returns and returns.is_scalar)  # by an unseen call
        return is_sent_here and not any(map(self._is_returned, given)) and not self._may_be_stored((*given, made)[0])

    def _is_returned(self, send: Value) -> bool:
        """Whether more than text and numbers from a reply leaves its function."""
        returns = send.place.function.returns
        parts: list[Value] = [] if returns and returns.is_scalar else [send]
        for part in parts:
            uses = [use.target if isinstance(use, Write) else use for use in part.uses]
            made = [use for use in uses if isinstance(use, Value) and not self.history.is_text(use)]
            parts += [use for use in made if use not in parts and not (isinstance(use, Field) and use.key == "usage")]
        return body_of(send).result in parts

    def _may_be_stored(self, send: Fact) -> bool:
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
