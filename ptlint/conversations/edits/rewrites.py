"""Changes inside messages: to one that was sent already, or to the newest one for a single request."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import islice

from ptlint.conversations.edits.alterations import Alterations, is_wording
from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.copies import Copies
from ptlint.conversations.edits.fresh import is_fresh
from ptlint.conversations.edits.pairing import is_repair
from ptlint.conversations.edits.parts import READ_KEYS
from ptlint.conversations.edits.reaches import Reach, Reaches, Rewrite, Which, statement_of
from ptlint.conversations.edits.rereads import rereads
from ptlint.conversations.edits.tool_inputs import changes_through_reply
from ptlint.conversations.edits.traces import Traces
from ptlint.conversations.edits.transients import Transients
from ptlint.conversations.history.lists import Piece, Shape
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import is_built
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import body_of, close_operands
from ptlint.conversations.timing.guards import exclusive, runs_whenever
from ptlint.conversations.timing.picks import is_by_key
from ptlint.conversations.timing.purposes import is_side_task
from ptlint.facts.records import Action, Const, Field, Index, Items, Mapping, Position, Slice, Spread, Value, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.inputs import is_cache_marker
from ptlint.flow.mutations import Mutation
from ptlint.flow.sources import Source

_REMOVALS = (Action.DELETE, Action.REMOVE, Action.CLEAR, Action.SPLICE)
_NEAREST_TESTS = 2
_STEPS_TO_DICT = 3


class Rewrites:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.occasions = assemblies, assemblies.selections.occasions
        self.positions, self.cadence = assemblies.positions, assemblies.cadence
        self.history, self.graph = assemblies.history, assemblies.graph
        self.reaches, self.alterations = Reaches(self.occasions), Alterations(self.positions)
        self.copies = Copies(assemblies, self.alterations, self.reaches)
        self.routines, self.traces = self.occasions.routines, Traces(self.reaches, self.alterations)
        self.transients = Transients(assemblies, self.alterations)

    @cached_property
    def all(self) -> list[Rewrite]:
        """Of one loop's or branch's changes to the same messages, only the first."""
        found: dict[Hashable, Rewrite] = {}
        in_place = (*self._in_place(), *self._after_sending(), *self.traces.rewrites())
        changes = (each for each in (*in_place, *self.copies.all()) if not is_fresh(self.history, each.flow))
        for rewrite in (*changes, *changes_through_reply(self.history), *self.transients.all()):
            place = rewrite.fact.place
            where = place if rewrite.which is Which.FIRST else place.loops[:1]
            found.setdefault((place.function, rewrite.which, where), rewrite)
        return list(found.values())

    def _in_place(self) -> Iterator[Rewrite]:
        for reach in self.reaches.all:
            write, edit = reach.mutation.write, statement_of(reach.mutation)
            if not self._changes_content(write, reach) or self._merges(write):
                continue
            if reach.which is Which.EVERY and not reach.is_stored:
                yield from rereads(self.graph, reach.flow, next(iter(reach.mutation.alias.selectors), None), None)
            if is_repair(self.positions, write, reach.conditions, reach.frame) or _keeps_records(write, reach):
                continue
            value = Source(write.value, (), reach.frame) if write.value else None
            if reach.which is Which.EVERY and value and self._is_by_age(write, reach, value):
                yield Rewrite(Which.EARLIER, edit, reach.flow, value, reach.is_stored)
            elif reach.which is Which.NEWEST and reach.is_stored and self._follows_its_send(write):
                yield Rewrite(Which.EARLIER, write, reach.flow, value, is_stored=True)
            elif self._can_differ(write, reach) and not self._is_rewound_to(write, reach):
                yield Rewrite(reach.which, edit, reach.flow, value, reach.is_stored)

    def _is_by_age(self, write: Write, reach: Reach, value: Source) -> bool:
        """For a write to every message of a list: whether the list or the new value spares the newer ones."""
        if self.alterations.drops_by_age(value) or self.alterations.changes_by_age(value, write):
            return True
        flow = reach.flow
        if not isinstance(flow.value, Value):
            return False
        if self.assemblies.is_old_part(Piece(Shape.LIST, Source(flow.value, (), flow.frame), flow.value)):
            return True
        return not reach.is_stored and self.occasions.is_made_afterwards(flow, write)

    def _changes_content(self, write: Write, reach: Reach) -> bool:
        inside = reach.mutation.alias.inside
        keys = [each for each in (*inside, write.constant_key) if isinstance(each, str) and each != ELEMENT]
        if is_cache_marker(reach.mutation) or not self.alterations.parts.is_read(keys):
            return False
        if not inside and (is_by_key(write) or _is_dict(reach.flow) or self._fills_placeholder(write, reach)):
            return False
        if keys == ["source"] and len(inside) == 1:  # a block's is read, a message's is not
            return False
        if not write.value:
            is_removal = write.action in _REMOVALS and bool(keys)
            return is_removal and not self.positions.names(reach.conditions[:_NEAREST_TESTS], "thinking")
        is_into_dict = len(inside) % 2 == 1  # lists and dicts alternate on the way down
        if write.action is Action.STORE and is_into_dict and not isinstance(write.key, Const | Position):
            return False  # a computed key, which the model may never read
        return self.alterations.overwrites(write, reach.frame)

    def _fills_placeholder(self, write: Write, reach: Reach) -> bool:
        """Whether a message that is given, and owes nothing to the history, goes to a place that was noted for it."""
        if not write.value or isinstance(write.key, Const | Position) or self.positions.is_moving(reach.conditions):
            return False
        parts = close_operands(write.value)
        is_made_here = any(is_built(self.graph, each) for each in parts[:1]) or any(map(is_wording, parts))
        is_noted = isinstance(write.key, Field) or (isinstance(write.key, Index) and write.key.unpacks)
        return is_noted and not is_made_here and not any(map(self.positions.growth.holds_turns, parts))

    def _merges(self, write: Write) -> bool:
        """Whether a write is part of the loop that builds a list, as when neighbours of one role are joined."""
        if _joins_last(write, self.history.mutations[write][0][1]):
            return True
        pieces = [piece for flow, _ in self.history.mutations[write] for piece in self.history.pieces(flow)]
        walks = [piece for piece in pieces if piece.item and piece.fact.place.function is write.place.function]
        return any(walk.loop in write.place.loops or not walk.fact.place.loops for walk in walks)

    def _follows_its_send(self, write: Write) -> bool:
        """Whether the newest message is changed once it has been sent, and before its reply is added."""
        function = write.place.function
        sends = self.cadence.calls_that_send(function)
        if not sends or write.place.handler or not all(each.order < write.order for each in sends):
            return False
        last = max(sends, key=lambda each: each.order)
        appends = [each for each in self.routines.appends if each.place.function is function]
        reply = min((each for each in appends if each.order > last.order), key=lambda each: each.order, default=None)
        if not reply or reply.order < write.order:
            return False
        return runs_whenever(last, write) and not exclusive(write, reply)

    def _is_rewound_to(self, write: Write, reach: Reach) -> bool:
        """Whether one message is changed, and what follows it is dropped along with that."""
        if write.place.loops or reach.which is not Which.EARLIER:
            return False
        writes = [each for each in body_of(write).writes if runs_whenever(each, write) and not each.place.loops]
        return any(self._drops_end(each) for each in writes)

    def _drops_end(self, write: Write) -> bool:
        match write:
            case Write(action=Action.DELETE, key=Const(value=-1)) | Write(key=Slice(upper=None), value=None):
                return write in self.history.mutations and not self.history.mutations[write][0][1].alias.inside
            case Write(action=Action.ASSIGN, value=Slice(lower=None) as head):
                return self.history.holds_turns(head)
        return False

    def _can_differ(self, write: Write, reach: Reach) -> bool:
        """Whether a message can be sent once with the change and once without."""
        match reach.which:
            case Which.NEWEST:
                return not reach.is_stored and not is_side_task(write.place.function)
            case Which.EVERY:
                if not reach.is_stored or self._is_followed_by_note(write):
                    return reach.is_stored
                change = write.value and self.alterations.first(write.value, reach.frame)
                if isinstance(change, Items | Slice) and self.occasions.is_only_saved(reach.flow):
                    return True
                calls = [site.call for site in reversed(reach.mutation.alias.sites)]
                return not _only_wraps(write) and not self.routines.precedes_first_send([write, *calls])
        return True

    def _is_followed_by_note(self, write: Write) -> bool:
        """Whether a function that has cleaned every message then adds to the newest, for its next run to clean."""
        later = [each for each in body_of(write).writes if each.order > write.order and not exclusive(each, write)]
        notes = [(each, self.reaches.by_write[each]) for each in later if each in self.reaches.by_write]
        return any(reach.which is Which.NEWEST and self._changes_content(each, reach) for each, reach in notes)

    def _after_sending(self) -> Iterator[Rewrite]:
        """A new message or block that is changed through a variable of its own, once it has been sent."""
        for flow, made in (*self.history.built(Role.MESSAGE), *self.history.built(Role.BLOCK)):
            if flow.tag.phase is Phase.KEPT or made.place.function not in self.cadence.spine:
                continue
            lists = [use.target for use in made.uses if isinstance(use, Write) and isinstance(use.target, Items)]
            groups = [each for each in lists if each not in self.history.lists]  # the results of one round
            in_groups = (it for each in groups for it in self.graph.mutations.of(each, (ELEMENT,)) if it.alias.inside)
            for mutation in (*self.graph.mutations.of(made, ("content", ELEMENT)), *in_groups):
                write = mutation.write
                new = _given_to_read_keys(write)
                if any(self.alterations.first(each, None) for each in new) and self._is_sent_between(made, mutation):
                    yield Rewrite(Which.EARLIER, write, flow, is_stored=True)

    def _is_sent_between(self, made: Value, mutation: Mutation) -> bool:
        function, write = made.place.function, mutation.write
        if write.place.function is not function:
            return False
        if write.order < made.order or _is_noted_for_later(mutation):  # it gets at the one from the pass before
            return any(self.cadence.is_turn_loop(loop, function) for loop in write.place.loops)
        if not set(made.place.loops) <= set(write.place.loops):  # the last pass may have made it after its send
            return False
        return any(made.order < call.order < write.order for call in self.cadence.calls_that_send(function))


def _given_to_read_keys(write: Write) -> list[Value]:
    if write.action is Action.UPDATE and isinstance(write.value, Mapping):
        return [each for key, each in write.value.entries.items() if key in READ_KEYS]
    return [write.value] if write.value and write.constant_key in READ_KEYS else []


def _only_wraps(write: Write) -> bool:
    """Whether a write puts a turn's whole text in a block, to bring it into a format."""
    blocks = write.value.items[:1] if isinstance(write.value, Items) else []
    parts = close_operands(*(each for each in blocks if not isinstance(each, Spread)))
    has_old = any(isinstance(each, Field) and each.key == write.constant_key for each in parts)
    return has_old and not any(isinstance(each, Slice) for each in parts)


def _is_dict(turns: Turn) -> bool:
    """Whether turns are filed by key, so that to store one is to add it."""
    wholes = turns.upstream(lambda each: each.tag.role is Role.HISTORY and not each.path)
    return any(isinstance(each.value, Mapping) for each in islice(wholes, _STEPS_TO_DICT))


def _is_noted_for_later(mutation: Mutation) -> bool:
    """Whether a write finds a block in a table that outlasts its loops, and that gets this pass's block afterwards."""
    tables = [each.base for each in mutation.alias.selectors[:1] if isinstance(each, Index)]
    notes = [note for table in tables if not table.place.loops for note in table.writes()]
    return bool(notes) and all(note.order > mutation.write.order for note in notes)


def _keeps_records(write: Write, reach: Reach) -> bool:
    """Whether a write belongs to a store that files messages by id, and fills in their parts as they arrive."""
    inside = reach.mutation.alias.inside
    if not inside:
        name = write.key.key if isinstance(write.key, Field) else write.key and write.key.name
        return bool(name) and f"_{name}".endswith("_id")
    is_to_parts = "parts" in (write.constant_key, *inside) and reach.frame is None
    function = write.place.function.outer or write.place.function
    return is_to_parts and any(name.endswith("_id") or name == "part" for name in function.signature.names)


def _joins_last(write: Write, mutation: Mutation) -> bool:
    """`out[-1]["content"] += ...` in a loop that otherwise appends to the new list `out`."""
    match mutation.alias.selectors:
        case [Index(base=made, index=Const(value=-1)), *_]:
            filling = set(write.place.loops) - set(made.place.loops)
            return any(not filling.isdisjoint(each.place.loops) for each in made.writes())
    return False
