"""Messages that a loop over the history replaces with changed copies."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.edits.alterations import READ_KEYS, Alteration, Alterations
from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.lists import Piece, Shape, computed_from, grows
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.positions import Timing, explicit
from ptlint.facts.records import Call, Each, Field, Param, Text, Value, Write
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_STEPS_TO_WORKING_LIST = 12


class Copies:
    def __init__(self, assemblies: Assemblies, alterations: Alterations) -> None:
        self.assemblies, self.alterations, self.selections = assemblies, alterations, assemblies.selections
        self.positions, self.history, self.graph = assemblies.positions, assemblies.history, assemblies.graph

    def all(self) -> Iterator[Rewrite]:
        for flow in self.history.of(Role.HISTORY):
            for piece in self.history.pieces(flow):
                message = piece.item or piece.source
                if not isinstance(message.value, Value) or not isinstance(piece.fact, Write):
                    continue
                if piece.item and self.history.has_past(piece.source):
                    if not grows(self.graph, piece.fact) and not _is_extra(message.value, piece.fact):
                        yield from self._changed(flow, piece, message.value, message.frame)
                elif piece.shape is Shape.ITEM and isinstance(flow.value, Slot):
                    yield from self._changed_when_saved(flow, piece.fact, message.value, message.frame)

    def _changed(self, flow: Turn, walk: Piece, message: Value, frame: Frame | None) -> Iterator[Rewrite]:
        is_stored = self.selections.replaces_store(flow)
        is_for_old_turns = is_stored or self.assemblies.head_of(walk) is not None or self.selections.is_occasional(flow)
        for alteration in self.alterations.all(message, frame, walk.fact):
            change, timing = alteration.change, self._timing(walk, alteration)
            if timing is Timing.NEWEST:
                yield Rewrite(Which.NEWEST, alteration.copy, flow)
            elif timing is Timing.MOVING or (is_for_old_turns and not isinstance(change, Call | Param)):
                yield Rewrite(Which.EARLIER, alteration.copy, flow, is_stored=is_stored)
            elif isinstance(change, Call | Text):
                yield Rewrite(Which.EVERY, alteration.copy, flow, Source(change, (), alteration.frame))

    def _timing(self, walk: Piece, alteration: Alteration) -> Timing:
        conditions = [each for each in alteration.conditions if not self.selections.filters.admits_turns(walk, *each)]
        timing = self.positions.timing(conditions)
        only_follows_its_test = timing is Timing.NEWEST and self.positions.timing(explicit(conditions)) is Timing.FIXED
        return Timing.FIXED if only_follows_its_test else timing

    def _changed_when_saved(self, store: Turn, write: Write, message: Value, frame: Frame | None) -> Iterator[Rewrite]:
        """A message that was sent from a working list, and is changed on its way into the store."""
        elements = (each for each in computed_from([message]) if isinstance(each, Each))
        original = next((each for each in elements if each.loop in write.place.loops), None)
        if not original:
            return
        lists = [flow.value for flow in self.graph.trace(original.base, (ELEMENT,), frame)[:_STEPS_TO_WORKING_LIST]]
        if any(isinstance(each, Value) and each in self._sent and self.history.holds_turns(each) for each in lists):
            for alteration in self.alterations.all(message, frame, write):
                yield Rewrite(Which.EARLIER, alteration.copy, store, is_stored=True)

    @cached_property
    def _sent(self) -> set[Value | Slot]:
        return {flow.value for flow in self.history.of(Role.HISTORY) if flow.tag.phase is Phase.WIRE}


def _is_extra(message: Value, write: Write) -> bool:
    """Whether what a loop adds here is a message of its own, not the one that it is at in another form."""
    if len(write.place.loops) <= 1:
        return False
    return not any(isinstance(each, Field) and each.key in READ_KEYS for each in computed_from([message]))
