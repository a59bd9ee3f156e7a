"""Objects that are made again while one history lives on, and so do not keep `system` or `tools` as they were."""

from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of, is_own_attribute
from ptlint.facts.outline import Class
from ptlint.facts.records import Action, Call, Copy, Field, Write
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot

_MOST_CONSTRUCTIONS = 8
_MESSAGE_FIELDS = ("content", "text")


class Lifetimes:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.calls = cadence, cadence.graph.calls

    @remembered(False)
    def _is_made_for_each_request(self, cls: Class) -> bool:
        """Whether the objects of a class are mostly made as the conversation goes, and so hold no lasting state."""
        made = self._constructions(cls)
        return cls not in self.cadence.holders and 2 * sum(map(self.cadence.is_late, made)) > len(made)

    def _constructions(self, cls: Class) -> tuple[Call, ...]:
        return self.calls.constructions(cls)[:_MOST_CONSTRUCTIONS]

    def only_builds(self, slot: Slot, write: Write) -> bool:
        """Whether a write is to a record that serves no more than one request, and that no other object keeps."""
        cls, target = slot.viewer, write.target
        owner = target.base if isinstance(target, Field) and write.action is not Action.ASSIGN else target
        if not cls or not self.calls.names.is_record(cls):
            return False
        if is_own_attribute(owner) and write.place.function.owner is not cls:
            return False
        return slot.name in _MESSAGE_FIELDS or (self._is_made_for_each_request(cls) and not self._lasts(cls))

    def is_remade(self, slot: Slot) -> bool:
        """Whether a slot's object can be made anew, and so the slot filled anew, for the same history."""
        if not (cls := slot.viewer):
            return False
        return self._is_made_for_each_request(cls) or any(map(self.takes_over_turns, self._constructions(cls)))

    @remembered(False)
    def _lasts(self, cls: Class) -> bool:
        """Whether a class runs the loop of requests, or is kept in an attribute or global."""
        sends = [call for method in cls.functions for call in self.cadence.calls_that_send(method)]
        if any(self.cadence.additions.may_happen_in(loop, call) for call in sends for loop in call.place.loops):
            return True
        made = self._constructions(cls)
        writes = [use for each in made for use in each.uses if isinstance(use, Write) and use.value is each]
        is_stored = any(write.action is Action.ASSIGN for write in writes)
        return bool(sends) and (is_stored or cls in self.cadence.conversing_classes)

    @remembered(False)
    def takes_over_turns(self, construction: Call) -> bool:
        """Whether an object is made around turns that are kept elsewhere, and can be made around them again."""
        given = (each for each in construction.given() if isinstance(each, Field | Call | Copy))
        if not any(map(self.cadence.has_turns, given)):
            return False
        function = construction.place.function
        if function.outer and body_of(construction).result in construction.uses:  # a factory that is handed out
            return True
        return self.cadence.is_late(construction)
