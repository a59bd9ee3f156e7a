"""Objects that are made again while one history lives on, and so do not keep `system` or `tools` as they were."""

from functools import cached_property

from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of
from ptlint.facts.outline import Class
from ptlint.facts.records import Call, Copy, Field
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot

_MOST_CONSTRUCTIONS = 8


class Lifetimes:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.calls = cadence, cadence.history, cadence.graph.calls

    def is_made_for_each_request(self, slot: Slot) -> bool:
        """Whether a slot belongs to objects that are made as the conversation goes, and so hold no lasting state."""
        return slot.viewer is not None and slot.viewer not in self._holders and self._is_mostly_made_late(slot.viewer)

    def is_remade(self, slot: Slot) -> bool:
        """Whether a slot's object can be made anew, and so the slot filled anew, for the same history."""
        made = self.calls.constructions(slot.viewer)[:_MOST_CONSTRUCTIONS] if slot.viewer else ()
        return self.is_made_for_each_request(slot) or any(map(self.takes_over_turns, made))

    @cached_property
    def _holders(self) -> set[Class | None]:
        return {slot.viewer for send in self.cadence.all_sends for slot in send.slots}

    @remembered(False)
    def _is_mostly_made_late(self, cls: Class) -> bool:
        made = self.calls.constructions(cls)[:_MOST_CONSTRUCTIONS]
        return 2 * sum(map(self.cadence.is_late, made)) > len(made)

    @remembered(False)
    def takes_over_turns(self, construction: Call) -> bool:
        """Whether an object is made around turns that are kept elsewhere, and can be made around them again."""
        given = construction.given()
        turns = [each for each in given if isinstance(each, Field | Call | Copy) and self.history.holds_turns(each)]
        if not turns:
            return False
        function = construction.place.function
        if function.outer and body_of(construction).result in construction.uses:  # a factory that is handed out
            return True
        return self.cadence.is_late(construction)
