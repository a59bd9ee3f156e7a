"""Changes inside messages: to one that was sent already, or to the newest one for a single request."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.edits.alterations import READ_KEYS, Alterations
from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.copies import Copies
from ptlint.conversations.edits.reaches import Reach, Reaches, Rewrite, Which
from ptlint.conversations.edits.transients import Transients
from ptlint.conversations.history.roles import Phase, Role
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Const, Fact, Position, Value, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.inputs import is_cache_marker
from ptlint.flow.sources import Source

_REMOVALS = (Action.DELETE, Action.REMOVE, Action.CLEAR, Action.SPLICE)
_NEAREST_TESTS = 2


class Rewrites:
    def __init__(self, assemblies: Assemblies) -> None:
        self.positions, self.cadence = assemblies.positions, assemblies.cadence
        self.history, self.graph = assemblies.history, assemblies.graph
        self.reaches, self.alterations = Reaches(self.positions), Alterations(self.positions)
        self.copies = Copies(assemblies, self.alterations)
        self.transients = Transients(assemblies, self.alterations)

    @cached_property
    def all(self) -> list[Rewrite]:
        """Of one function's changes to the same messages, only the first."""
        found: dict[tuple[Function, Which], Rewrite] = {}
        for rewrite in (*self._in_place(), *self._after_sending(), *self.copies.all(), *self.transients.all()):
            found.setdefault((rewrite.fact.place.function, rewrite.which), rewrite)
        return list(found.values())

    def _in_place(self) -> Iterator[Rewrite]:
        for write, reach in self.reaches.by_write.items():
            if not self._changes_content(write, reach) or self._merges(write):
                continue
            value = Source(write.value, (), reach.frame) if write.value else None
            if reach.which is Which.EVERY and value and self.alterations.drops_by_age(value):
                yield Rewrite(Which.EARLIER, write, reach.flow, value, reach.is_stored)
            elif self._can_differ(write, reach):
                yield Rewrite(reach.which, write, reach.flow, value, reach.is_stored)

    def _changes_content(self, write: Write, reach: Reach) -> bool:
        inside = reach.mutation.alias.inside
        keys = [each for each in (*inside, write.constant_key) if isinstance(each, str) and each != ELEMENT]
        if is_cache_marker(reach.mutation) or not READ_KEYS.issuperset(keys):
            return False
        if not write.value:
            is_removal = write.action in _REMOVALS and bool(keys)
            return is_removal and not self.positions.names(reach.conditions[:_NEAREST_TESTS], "thinking")
        is_into_dict = len(inside) % 2 == 1  # lists and dicts alternate on the way down
        if write.action is Action.STORE and is_into_dict and not isinstance(write.key, Const | Position):
            return False  # a computed key, which the model may never read
        return self.alterations.first(write.value, reach.frame) is not None

    def _merges(self, write: Write) -> bool:
        """Whether a write is part of the loop that builds a list, as when neighbours of one role are joined."""
        pieces = [piece for flow, _ in self.history.mutations[write] for piece in self.history.pieces(flow)]
        walks = [piece for piece in pieces if piece.item and piece.fact.place.function is write.place.function]
        return any(walk.loop in write.place.loops or not walk.fact.place.loops for walk in walks)

    def _can_differ(self, write: Write, reach: Reach) -> bool:
        """Whether a message can be sent once with the change and once without."""
        match reach.which:
            case Which.NEWEST:
                return not reach.is_stored
            case Which.EVERY:
                return reach.is_stored and not self._precedes_first_send(write, reach)
        return True

    def _precedes_first_send(self, write: Write, reach: Reach) -> bool:
        """Whether every message gets this same change after it is added and before it is sent."""
        step = self._step_in_sender(write, reach)
        function = step.place.function
        send = next((call for call in self.cadence.calls_that_send(function) if call.order > step.order), None)
        if not send or set(step.place.guards()) - {*send.place.guards(), *write.place.guards()}:
            return not self.cadence.is_late(step)  # not every request is preceded by it
        appends = [each for each in self.history.mutations if each.action is Action.APPEND and each is not write]
        return not any(each.place.function is function and step.order < each.order < send.order for each in appends)

    def _step_in_sender(self, write: Write, reach: Reach) -> Fact:
        """The write, or the call that leads to it, in a function that sends the history if there is one."""
        way: list[Fact] = [write, *(site.call for site in reversed(reach.mutation.alias.sites))]
        for step in way:
            if step.place.function in self.cadence.spine:
                return step
        callers = self.graph.calls.callers(way[-1].place.function)
        return callers[0].call if len(callers) == 1 else way[-1]

    def _after_sending(self) -> Iterator[Rewrite]:
        """A new message or block that is changed through a variable of its own, once it has been sent."""
        for flow, made in (*self.history.built(Role.MESSAGE), *self.history.built(Role.BLOCK)):
            if flow.tag.phase is Phase.KEPT or made.place.function not in self.cadence.spine:
                continue
            for write, _ in self.graph.mutations.of(made, ("content", ELEMENT)):
                is_read = write.constant_key in READ_KEYS and self._is_sent_between(made, write)
                if is_read and write.value and self.alterations.first(write.value, None):
                    yield Rewrite(Which.EARLIER, write, flow, is_stored=True)

    def _is_sent_between(self, made: Value, write: Write) -> bool:
        function = made.place.function
        if write.place.function is not function:
            return False
        if write.order < made.order:  # it gets at the one from the pass before
            return any(self.cadence.is_turn_loop(loop, function) for loop in write.place.loops)
        return any(made.order < call.order < write.order for call in self.cadence.calls_that_send(function))
