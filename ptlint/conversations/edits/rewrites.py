"""Changes inside messages: to one that was sent already, or to the newest one for a single request."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.edits.alterations import READ_KEYS, Alterations
from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.reaches import Reach, Reaches, Rewrite, Which
from ptlint.conversations.edits.transients import Transients
from ptlint.conversations.history.lists import Piece, Shape, computed_from, grows
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.positions import (
    Timing,
)
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Each,
    Fact,
    Field,
    Param,
    Position,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT
from ptlint.flow.inputs import is_cache_marker
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source


class Rewrites:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.selections = assemblies, assemblies.selections
        self.positions, self.cadence = assemblies.positions, assemblies.selections.cadence
        self.history, self.graph = assemblies.history, assemblies.graph
        self.reaches, self.alterations = Reaches(self.positions), Alterations(self.positions)
        self.transients = Transients(assemblies, self.alterations)

    @cached_property
    def all(self) -> list[Rewrite]:
        found: dict[object, Rewrite] = {}
        for rewrite in (*self._in_place(), *self._after_sending(), *self._copied(), *self.transients.all()):
            found.setdefault((rewrite.fact.place.function, rewrite.which), rewrite)
        return list(found.values())

    def _in_place(self) -> Iterator[Rewrite]:
        for write, reach in self.reaches.by_write.items():
            if not self._changes_content(write, reach) or self._merges(write):
                continue
            value = Source(write.value, (), reach.frame) if write.value else None
            rewrite = Rewrite(reach.which, write, reach.flow, value, reach.is_stored)
            if reach.which is Which.NEWEST:
                yield from [] if reach.is_stored else [rewrite]
            elif reach.which is Which.EVERY:
                yield from [rewrite] if reach.is_stored and not self._precedes_first_send(write, reach) else []
            else:
                yield rewrite

    def _merges(self, write: Write) -> bool:
        """Whether a write is part of the loop that builds a list, as when neighbours of one role are joined."""
        walks = [
            piece for flow, _ in self.history.mutations[write] for piece in self.history.pieces(flow) if piece.item
        ]
        here = [walk for walk in walks if walk.fact.place.function is write.place.function]
        return any(walk.loop in write.place.loops or not walk.fact.place.loops for walk in here)

    def _after_sending(self) -> Iterator[Rewrite]:
        """A new message or block that is changed through a variable of its own, once it has been sent."""
        for flow, made in (*self.history.built(Role.MESSAGE), *self.history.built(Role.BLOCK)):
            function = made.place.function
            sends = (
                [send.call.order for send in self.cadence.spine.get(function, [])]
                if flow.tag.phase is not Phase.KEPT
                else []
            )
            for write, _ in self.graph.mutations.of(made, ("content", ELEMENT)) if sends else ():
                if write.place.function is not function or write.constant_key not in READ_KEYS or not write.value:
                    continue
                in_later_pass = write.order < made.order and any(
                    self.cadence.is_turn_loop(loop, function) for loop in write.place.loops
                )
                if (
                    in_later_pass or any(made.order < order < write.order for order in sends)
                ) and self.alterations.first(write.value, None):
                    yield Rewrite(Which.EARLIER, write, flow, None, True)

    def _precedes_first_send(self, write: Write, reach: Reach) -> bool:
        """Whether every message gets this same change after it is added and before it is sent."""
        sites = reach.mutation.alias.sites
        way: list[Fact] = [write, *(site.call for site in sites[::-1])]
        fact = next((each for each in way if each.place.function in self.cadence.spine), way[-1])
        if fact.place.function not in self.cadence.spine:
            callers = [site.call for site in self.graph.calls.callers(fact.place.function)]
            if len(callers) != 1:
                return not self.cadence.is_late(fact)
            fact = callers[0]
        sends = [send.call for send in self.cadence.spine.get(fact.place.function, []) if send.call.order > fact.order]
        if not sends or set(fact.place.guards()) - set(sends[0].place.guards()) - set(write.place.guards()):
            return not self.cadence.is_late(fact)
        appends = [
            each
            for each in self.history.mutations
            if each.action is Action.APPEND and each.place.function is fact.place.function
        ]
        return not any(fact.order < each.order < sends[0].order and each is not write for each in appends)

    def _changes_content(self, write: Write, reach: Reach) -> bool:
        inside, key = reach.mutation.alias.inside, write.constant_key
        keys = [each for each in (*inside, key) if isinstance(each, str) and each != "[]"]
        if (
            is_cache_marker(reach.mutation)
            or not READ_KEYS.issuperset(keys)
            or write.action in (Action.SORT, Action.REVERSE)
        ):
            return False
        if write.action in (Action.DELETE, Action.REMOVE, Action.CLEAR, Action.SPLICE) and not write.value:
            return bool(keys) and not self.positions.names(reach.conditions[:2], "thinking")
        if write.action is Action.STORE and not isinstance(write.key, Const | Position) and len(inside) % 2:
            return False
        return bool(write.value and self.alterations.first(write.value, reach.frame))

    def _copied(self) -> Iterator[Rewrite]:
        """Messages that a loop over the history replaces with changed copies."""
        sent = {flow.value for flow in self.history.of(Role.HISTORY) if flow.tag.phase is Phase.WIRE}
        for flow in self.history.of(Role.HISTORY):
            for piece in self.history.pieces(flow):
                if piece.item and self.history.has_past(piece.source):
                    yield from self._changed_copy(flow, piece)
                elif piece.shape is Shape.ITEM and isinstance(flow.value, Slot) and isinstance(piece.fact, Write):
                    yield from self._saved_copy(flow, piece, sent)

    def _changed_copy(self, flow: Turn, walk: Piece) -> Iterator[Rewrite]:
        assert walk.item and isinstance(walk.item.value, Value)
        is_stored = self.selections.replaces_store(flow)
        is_for_old_turns = is_stored or self.assemblies.head_of(walk) is not None or self.selections.is_occasional(flow)
        if isinstance(walk.fact, Write) and (grows(self.graph, walk.fact) or self._is_extra(walk)):
            return
        for change, frame, copy, conditions in self.alterations.all(walk.item.value, walk.item.frame, walk.fact):
            timing = self.positions.timing(each for each in conditions if not self.selections.admits_turns(walk, *each))
            if timing is Timing.NEWEST and self.positions.timing(each for each in conditions if not each[0].early):
                yield Rewrite(Which.NEWEST, copy, flow)
            elif timing is Timing.MOVING or (is_for_old_turns and not isinstance(change, Call | Param)):
                yield Rewrite(Which.EARLIER, copy, flow, None, is_stored)
            elif isinstance(change, Call | Text):
                yield Rewrite(Which.EVERY, copy, flow, Source(change, (), frame))

    def _is_extra(self, walk: Piece) -> bool:
        """Whether what a loop adds here is a message of its own, not the one that it is at in another form."""
        assert walk.item and isinstance(walk.item.value, Value)
        parts = computed_from([walk.item.value])
        return len(walk.fact.place.loops) > 1 and not any(
            isinstance(each, Field) and each.key in READ_KEYS for each in parts
        )

    def _saved_copy(self, flow: Turn, piece: Piece, sent: set[Value | Slot]) -> Iterator[Rewrite]:
        """A message that was sent from a working list, and is changed on its way into the store."""
        value, frame = piece.source.value, piece.source.frame
        assert isinstance(value, Value)
        elements = [
            each for each in computed_from([value]) if isinstance(each, Each) and each.loop in piece.fact.place.loops
        ]
        lists = [each for element in elements[:1] for each in self.graph.trace(element.base, ("[]",), frame)[:12]]
        if any(
            each.value in sent and each.value is not flow.value and self.history.holds_turns(each.value)
            for each in lists
            if isinstance(each.value, Value)
        ):
            for alteration in self.alterations.all(value, frame, piece.fact):
                yield Rewrite(Which.EARLIER, alteration.copy, flow, None, True)
