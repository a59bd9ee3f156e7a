"""Messages that a loop over the history replaces with changed copies."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.edits.alterations import Alteration, Alterations, edits_text, is_wording
from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.filtering import walks_messages
from ptlint.conversations.edits.flags import late_test, stands_in
from ptlint.conversations.edits.pairing import is_named_repair, is_repair
from ptlint.conversations.edits.parts import READ_KEYS, reads_content
from ptlint.conversations.edits.reaches import Reaches, Rewrite, Which
from ptlint.conversations.edits.rereads import rereads
from ptlint.conversations.edits.routines import way_to
from ptlint.conversations.history.lists import Piece, Shape, computed_from, grows
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import close_operands, is_constant, is_operation
from ptlint.conversations.timing.guards import known_empty, runs_whenever
from ptlint.conversations.timing.positions import Timing, conditions_at, explicit
from ptlint.facts.records import Action, Call, Copy, Each, Param, Position, Slice, Text, Value, Write
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.graph import NEARBY_STEPS
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_STEPS_TO_WORKING_LIST = 12
_TOOL_RESULTS = ("tool", "tool_result", "toolreturnpart", "toolresultblock")


class Copies:
    def __init__(self, assemblies: Assemblies, alterations: Alterations, reaches: Reaches) -> None:
        self.assemblies, self.alterations, self.selections = assemblies, alterations, assemblies.selections
        self.occasions, self.reaches = self.selections.occasions, reaches
        self.positions, self.history, self.graph = assemblies.positions, assemblies.history, assemblies.graph

    def all(self) -> Iterator[Rewrite]:
        for flow in self.history.of(Role.HISTORY):
            for piece in self.history.pieces(flow):
                message = piece.added
                if not isinstance(message.value, Value) or not isinstance(piece.fact, Write):
                    continue
                if piece.item and self.history.has_past(piece.source):
                    if self._replaces_messages(piece, piece.fact, message.value):
                        yield from self._changed(flow, piece, message.value, message.frame)
                        yield from rereads(self.graph, flow, piece.element, piece.source.frame)
                elif piece.shape is Shape.ITEM and isinstance(flow.value, Slot):
                    yield from self._changed_when_saved(flow, piece.fact, message.value, message.frame)

    def _replaces_messages(self, walk: Piece, write: Write, message: Value) -> bool:
        if write.action is Action.INSERT and write.constant_key != 0:  # it goes in beside the others
            return False
        outer = [loop for loop in write.place.loops if loop not in write.target.place.loops]
        if any(self.assemblies.cadence.is_turn_loop(loop, write.place.function) for loop in outer):
            return False
        kept = [each for each in write.target.writes() if each.value is walk.element and each is not write]
        if any(runs_whenever(each, write) for each in kept):  # the original stays beside it
            return False
        return walks_messages(walk) and not grows(self.graph, write) and not _is_extra(message, write)

    def _changed(self, flow: Turn, walk: Piece, message: Value, frame: Frame | None) -> Iterator[Rewrite]:
        is_stored = self.occasions.replaces_store(flow)
        for alteration in self.alterations.all(message, frame, walk.fact):
            change, timing = alteration.change, self._timing(walk, alteration)
            if is_named_repair(change) or is_named_repair(walk.fact):
                continue
            if timing is Timing.NEWEST:
                yield from [] if is_stored else [Rewrite(Which.NEWEST, alteration.copy, flow)]
            elif timing is Timing.MOVING or self._comes_too_late(flow, walk, alteration):
                yield Rewrite(Which.EARLIER, alteration.copy, flow, is_stored=is_stored)
            elif not is_stored and _is_for_first(walk, alteration):
                made = alteration.copy if alteration.copy.place.function is change.place.function else change
                yield Rewrite(Which.FIRST, alteration.copy, flow, Source(made, (), alteration.frame))
            elif not is_wording(change):
                continue
            elif test := late_test(self.graph, change, alteration.conditions, self._marks_of_age):
                is_beside = alteration.copy.place.function is test.place.function
                edit = alteration.copy if is_beside and self._keeps_format(flow, walk, alteration) else test
                yield Rewrite(Which.EARLIER, edit, flow, is_stored=is_stored)
            elif isinstance(change, Text) and not stands_in(change):  # it may stamp each turn with the time
                yield Rewrite(Which.EVERY, alteration.copy, flow, Source(change, (), alteration.frame))

    def _comes_too_late(self, flow: Turn, walk: Piece, alteration: Alteration) -> bool:
        """Whether a change that treats all messages alike is made to some that were sent without it."""
        change = alteration.change
        if self._shortens_results(alteration) and self.occasions.routines.skips_tool_rounds(way_to(walk.fact, flow)):
            return True
        if _cuts_content(change) and self.occasions.is_only_saved(flow):
            return True
        if not _is_evident(change):
            return False
        is_head = self.assemblies.is_old_part(walk)
        if not is_head and not self.occasions.is_made_afterwards(flow, walk.fact):
            return False
        if not (_cuts_content(change) or _goes_by_size(alteration) or self._keeps_format(flow, walk, alteration)):
            return False
        filters = [(guard, alteration.frame) for write in change.writes() for guard in write.place.guards()]
        return not is_repair(self.positions, change, alteration.conditions + filters, alteration.frame)

    def _shortens_results(self, alteration: Alteration) -> bool:
        shortens = isinstance(alteration.change, Slice) and _goes_by_size(alteration)
        return shortens and any(self.positions.names(alteration.conditions, word) for word in _TOOL_RESULTS)

    def _keeps_format(self, flow: Turn, walk: Piece, alteration: Alteration) -> bool:
        """Whether a loop copies a message whole, or hands on the others as they are. A converter does neither."""
        copy = alteration.copy.meaning if isinstance(alteration.copy, Call) else alteration.copy
        if isinstance(copy, Copy) or (copy and spreads_of(copy)):
            return not _joins(alteration.change)
        items = [piece.item for piece in self.history.pieces(flow) if piece.item and piece.loop is walk.loop]
        ends = [each.value for item in items for each in self.graph.trace(*item[:3], NEARBY_STEPS) if not each.path]
        members = [loop.element for loop in walk.fact.place.loops if loop.source is walk.element]  # of a group of turns
        return any(each in ends for each in (walk.element, *members)) and is_wording(alteration.change)

    def _timing(self, walk: Piece, alteration: Alteration) -> Timing:
        conditions = [each for each in alteration.conditions if not self.selections.filters.admits_turns(walk, *each)]
        timing = self.positions.timing(conditions)
        if timing is Timing.FIXED and self._is_cut_by_age(alteration.change, alteration.frame):
            return Timing.MOVING
        decisive = conditions if is_wording(alteration.change) else explicit(conditions)
        if timing is Timing.NEWEST and self.positions.spares_newest(decisive):
            return Timing.MOVING
        only_follows_its_test = timing is Timing.NEWEST and self.positions.timing(explicit(conditions)) is Timing.FIXED
        return Timing.FIXED if only_follows_its_test else timing

    def _is_cut_by_age(self, cut: Value, frame: Frame | None) -> bool:
        if not isinstance(cut, Slice) or not cut.upper or cut.lower or self.history.holds_turns(cut.base):
            return False
        return self.positions.growth.is_measured_by(cut.upper, cut, frame)

    def _changed_when_saved(self, store: Turn, write: Write, message: Value, frame: Frame | None) -> Iterator[Rewrite]:
        """A message that was sent from a working list, and is changed on its way into the store."""
        elements = (each for each in computed_from([message]) if isinstance(each, Each))
        original = next((each for each in elements if each.loop in write.place.loops), None)
        is_block = original and reads_content([original.base, *original.base.operands()])
        if not original or is_block or is_repair(self.positions, write, conditions_at(write, frame), frame):
            return
        lists = [flow.value for flow in self.graph.trace(original.base, (ELEMENT,), frame)[:_STEPS_TO_WORKING_LIST]]
        if any(isinstance(each, Value) and each in self._sent and self.history.holds_turns(each) for each in lists):
            for alteration in self.alterations.all(message, frame, write):
                yield Rewrite(Which.EARLIER, alteration.copy, store, is_stored=True)

    @cached_property
    def _marks_of_age(self) -> set[object]:
        """The keys that the project sets on earlier messages, other than those that the model reads."""
        aged = [write for write, reach in self.reaches.by_write.items() if reach.which is Which.EARLIER and write.value]
        return {write.constant_key for write in aged} - READ_KEYS - {"role", "type", "cache_control"}

    @cached_property
    def _sent(self) -> set[Value | Slot]:
        return {flow.value for flow in self.history.of(Role.HISTORY) if flow.tag.phase is Phase.WIRE}


def _is_extra(message: Value, write: Write) -> bool:
    """Whether what a loop adds here is a message of its own, not the one that it is at in another form."""
    loops = [loop for loop in write.place.loops if loop not in write.target.place.loops]
    if len(loops) <= 1 or loops[-1].source is loops[-2].element:  # a group of turns
        return False
    return not reads_content(computed_from([message]))


def _is_for_first(walk: Piece, alteration: Alteration) -> bool:
    """`if index == 0`, or `if not copied` for the list that the loop fills."""
    empty = [each for guard, _ in alteration.conditions for each in known_empty(guard)]
    filled = walk.fact.target if isinstance(walk.fact, Write) else None
    return any(each is filled or (isinstance(each, Position) and each.loop is walk.loop) for each in empty)


def _goes_by_size(alteration: Alteration) -> bool:
    tests = [part for guard, _ in alteration.conditions for part in close_operands(guard.test)]
    orderings = [each for each in tests if is_operation(each, "<", "<=", ">", ">=")]
    return any(not any(is_constant(side, 0, 1, 2) for side in each.operands()) for each in orderings)


def _cuts_content(change: Value) -> bool:
    return isinstance(change, Slice) and reads_content([change.base, *change.base.operands()])


def _is_evident(change: Value) -> bool:
    """False for what may well be the same text in another form."""
    return edits_text(change) or not isinstance(change, Call | Param)


def _joins(change: Value) -> bool:
    return isinstance(change, Text) and not is_wording(change)
