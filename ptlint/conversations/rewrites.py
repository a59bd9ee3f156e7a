"""Changes inside messages: to one that was sent already, or to the newest one for a single request."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations import samples
from ptlint.conversations.cadence import is_side_task
from ptlint.conversations.cuts import Assembly, Cuts
from ptlint.conversations.filters import assuming
from ptlint.conversations.history import Turn
from ptlint.conversations.lists import Piece, Shape, computed_from, grows, pieces_of
from ptlint.conversations.positions import Condition, Timing, conditions_of, is_last_index, is_reversed, stops_early
from ptlint.conversations.roles import Phase, Role
from ptlint.conversations.samples import Kind
from ptlint.conversations.shapes import entries_of, is_built, spreads_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Global,
    Index,
    Items,
    Operation,
    Param,
    Position,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.inputs import is_cache_marker
from ptlint.flow.mutations import Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

# The keys of a message or block that the model reads.
READ_KEYS = frozenset(
    {"content", "text", "input", "source", "data", "parts", "output", "result", "arguments", "blocks", "toolResult"}
)
_DEEPEST_HELPER = 3
_SAME_TEXT = frozenset({"strip", "lstrip", "rstrip"})
_PAYLOAD = frozenset({Kind.TEXT, Kind.IMAGE, Kind.TOOL_RESULT, Kind.TOOL_USE})


class Which(Enum):
    FIRST = auto()
    NEWEST = auto()
    EARLIER = auto()
    EVERY = auto()


class Rewrite(NamedTuple):
    which: Which
    fact: Fact
    flow: Turn
    value: Source | None = None  # what is put there
    is_stored: bool = False


class Alteration(NamedTuple):
    change: Value
    frame: Frame | None
    copy: Value  # the message or block that it goes into
    conditions: list[Condition]


class Reach(NamedTuple):
    """How a write gets at a message."""

    flow: Turn
    mutation: Mutation
    frame: Frame | None
    which: Which
    is_stored: bool
    conditions: list[Condition]


class Rewrites:
    def __init__(self, cuts: Cuts) -> None:
        self.cuts, self.cadence, self.positions = cuts, cuts.cadence, cuts.positions
        self.history, self.graph = cuts.history, cuts.graph

    @cached_property
    def all(self) -> list[Rewrite]:
        found: dict[object, Rewrite] = {}
        for rewrite in (*self._in_place(), *self._after_sending(), *self._copied(), *self._transient()):
            found.setdefault((rewrite.fact.place.function, rewrite.which), rewrite)
        return list(found.values())

    @cached_property
    def reaches(self) -> dict[Write, Reach]:
        found = {}
        for write, reached in self.history.mutations.items():
            inner = [each for each in reached if each[1].alias.inside or write.action is Action.STORE]
            stored = [each for each in inner if self.history.is_store(each[0])]
            if inner and any(flow.tag.phase is not Phase.NEW for flow, _ in inner):
                flow, mutation = (stored or inner)[0]
                frame = self.graph.mutations.frame(mutation, flow.frame)
                conditions = conditions_of(write, mutation.alias.sites, frame)
                is_stored = bool(stored) or (bool(mutation.alias.inside) and not self.is_copied(flow))
                found[write] = Reach(
                    flow,
                    mutation,
                    frame,
                    self._which(write, mutation, frame, conditions, is_stored),
                    is_stored,
                    conditions,
                )
        return found

    def is_copied(self, flow: Turn) -> bool:
        """Whether the messages in a list are copies made for this request."""
        for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY and each.tag.phase is Phase.WIRE):
            if isinstance(each.value, Copy) and each.value.kind in (Copying.DEEP, Copying.DECODED):
                return True
            items = [piece.item for piece in self.history.pieces(each) if piece.item] if not each.path else []
            if any(not isinstance(item.value, Each | Index) for item in items):
                return True
        return False

    def _which(
        self, write: Write, mutation: Mutation, frame: Frame | None, conditions: list[Condition], is_stored: bool
    ) -> Which:
        selectors = mutation.alias.selectors
        picks = [each for each in selectors if isinstance(each, Each | Index)]
        index = (
            write.key
            if not mutation.alias.inside
            else picks[0].index
            if picks and isinstance(picks[0], Index)
            else None
        )
        if any(isinstance(each, Slice) and self._is_old_part(each) for each in selectors):
            return Which.EARLIER
        if isinstance(index, Const):
            return Which.FIRST if index.value == 0 else Which.NEWEST if index.value == -1 else Which.EARLIER
        if index and is_last_index(index):
            return Which.NEWEST
        timing = self.positions.timing(conditions)
        loops = (
            [each.loop for each in computed_from([index])[:12] if isinstance(each, Position | Each)] if index else []
        )
        loops += [picks[0].loop] if picks and isinstance(picks[0], Each) else []
        if timing is not Timing.MOVING and any(stops_early(loop, write) for loop in loops):
            return Which.NEWEST if is_reversed(loops[0]) else Which.FIRST
        if timing is Timing.NEWEST:
            return Which.NEWEST
        is_counted = isinstance(index, Position) and not self._is_short_range(index)
        is_by_content = (
            index is not None
            and not is_stored
            and not any(map(self.positions.picks_by_age, computed_from([index])[:30]))
        )
        return (
            Which.EVERY if timing is Timing.FIXED and (index is None or is_counted or is_by_content) else Which.EARLIER
        )

    @staticmethod
    def _is_old_part(part: Slice) -> bool:
        is_text = any(isinstance(use, Operation | Text) for use in part.uses)
        return part.upper is not None and not is_text

    @staticmethod
    def _is_short_range(position: Position) -> bool:
        values = computed_from([position.base])[:10]
        whole = any(isinstance(each, Operation) and each.operator == "len" for each in values)
        is_range = isinstance(position.base, Call) and position.base.spelled == "range"
        shortened = any(
            isinstance(each, Slice) or (isinstance(each, Operation) and each.operator == "-") for each in values
        )
        return shortened or (is_range and not whole)

    def _in_place(self) -> Iterator[Rewrite]:
        for write, reach in self.reaches.items():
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
                if (in_later_pass or any(made.order < order < write.order for order in sends)) and self.alteration(
                    write.value, None
                ):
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
            return bool(keys) and not self.cuts.names(reach.conditions[:2], "thinking")
        if write.action is Action.STORE and not isinstance(write.key, Const | Position) and len(inside) % 2:
            return False
        return bool(write.value and self.alteration(write.value, reach.frame))

    def alteration(self, value: Value, frame: Frame | None) -> Value | None:
        """The expression that makes a message, block or text read differently from the one that it replaces."""
        pending = [(value, frame)]
        for each, at in pending:
            match each:
                case Const(value=str()) | Text() | Slice() | Param() if not (isinstance(each, Param) and at):
                    if not (isinstance(each, Text) and len(each.parts) == 1) and not (
                        isinstance(each, Const) and not each.value
                    ):
                        return each
                    continue
                case Field() if each.key.isupper() or (each.key not in READ_KEYS and self.history.is_text(each)):
                    return each
                case Field() | Each() | Index() | Const():
                    continue
                case Items() if self._drops_payload(each, at):
                    return each
                case Call() if self._is_new_text(each):
                    return each
            pending += [part for part in self._parts(each, at) if part not in pending and len(pending) < 150]
        return None

    def _is_new_text(self, call: Call) -> bool:
        is_library = not (call.meaning or self.graph.calls.callees(call) or is_built(self.graph, call))
        return is_library and call.spelled not in _SAME_TEXT

    def _drops_payload(self, blocks: Items, frame: Frame | None) -> bool:
        """Whether a loop over a turn's blocks can leave out something other than thinking or blank text."""
        walks = [piece for piece in pieces_of(self.graph, blocks, frame) if piece.shape is Shape.WALK]
        if not walks:
            return False
        if len(walks) > 1 or not (element := walks[0].element):
            return not frozenset().union(*map(self.history.kept_by, walks)) >= _PAYLOAD
        guards = list(walks[0].fact.place.guards(walks[0].loop))
        evaluators = [assuming(self.graph, element, samples.block(kind, True)) for kind in _PAYLOAD]
        return not all(evaluator.ensures(guards, frame) for evaluator in evaluators) and not self.cuts.names(
            [(each, frame) for each in guards], "thinking"
        )

    def _parts(self, value: Value, frame: Frame | None) -> list[tuple[Value, Frame | None]]:
        sources = list(self.graph.sources.direct(value, (), frame))
        if isinstance(value, Global):
            sources = [Source(flow.value) for flow in self.graph.origins(value)]
        if isinstance(value, Items | Operation):
            sources += [piece.item or piece.source for piece in pieces_of(self.graph, value, frame)]
        elif is_built(self.graph, value):
            sources += [
                Source(part, (), frame)
                for key, part in entries_of(self.graph, value).items()
                if key in READ_KEYS or key == "body"
            ]
        keywords = [each for each in spreads_of(value) if isinstance(each, Param) and each.stars and frame]
        sources += [Source(each, (), frame) for each in keywords]
        if is_built(self.graph, value) or isinstance(value, Copy):
            mutations = [each for each in self.graph.mutations.of(value, ()) if each.write.constant_key in READ_KEYS]
            sources += [
                Source(each.write.value, (), self.graph.mutations.frame(each, frame))
                for each in mutations
                if each.write.value
            ]
        return [
            (source.value, source.frame) for source in sources if isinstance(source.value, Value) and not source.path
        ]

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
        is_stored = self.cuts.replaces_store(flow)
        is_for_old_turns = is_stored or self.cuts.head_of(walk) is not None or self.cuts.is_occasional(flow)
        if isinstance(walk.fact, Write) and (grows(self.graph, walk.fact) or self._is_extra(walk)):
            return
        for change, frame, copy, conditions in self._alterations(walk.item.value, walk.item.frame, walk.fact):
            timing = self.positions.timing(each for each in conditions if not self.cuts.admits_turns(walk, *each))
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

    def _alterations(self, value: Value, frame: Frame | None, write: Fact) -> Iterator[Alteration]:
        """Each altering expression in a new message, with the conditions under which it is used."""
        loop = next(iter(write.place.loops), None)
        pending = [Alteration(value, frame, value, [(guard, frame) for guard in write.place.guards(loop)])]
        seen: set[tuple[Value, Frame | None]] = set()
        for each, at, copy, conditions in pending:
            depth = (at.depth if at else 0) - (frame.depth if frame else 0)
            if (each, at) in seen or len(seen) > 200 or isinstance(each, Each | Index) or depth > _DEEPEST_HELPER:
                continue
            seen.add((each, at))
            conditions = [(guard, at) for guard in each.place.guards(loop if at is frame else None)] + conditions
            copy = each if isinstance(copy, Choice) and not isinstance(each, Choice) else copy
            is_override = is_built(self.graph, each) and spreads_of(each) and entries_of(self.graph, each)
            copy = each if is_override and depth < _DEEPEST_HELPER else copy
            if self.alteration(each, at) is each:
                yield Alteration(each, at, copy, conditions)
            guards = {option.value: option.guards for option in each.options} if isinstance(each, Choice) else {}
            for part, inner in [] if isinstance(each, Field | Text | Slice) else self._parts(each, at):
                pending.append(
                    Alteration(part, inner, copy, [(guard, inner) for guard in guards.get(part, ())] + conditions)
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
            for alteration in self._alterations(value, frame, piece.fact):
                yield Rewrite(Which.EARLIER, alteration.copy, flow, None, True)

    def _transient(self) -> Iterator[Rewrite]:
        kept = {flow.value for flow in self.history.flows if flow.tag.phase is not Phase.WIRE}
        stored = {flow.value for flow in self.history.of(Role.HISTORY) if flow.tag.phase is not Phase.WIRE}
        for assembly in self.cuts.assemblies:
            flow = assembly.flow
            if flow.value in stored or self.history.is_store(flow) or self._is_returned_or_aside(assembly):
                continue
            for piece in assembly.after + ([] if assembly.tail else assembly.between):
                if (added := self._added_text(piece, kept)) is not None:
                    yield Rewrite(Which.NEWEST, piece.fact, flow, Source(added))
        yield from self._taken_back()

    def _added_text(self, piece: Piece, kept: set[Value | Slot]) -> Value | None:
        messages = self.cuts.messages_in(piece)
        if any(message in kept for message, _ in messages) or piece.source.value in kept:
            return None
        if self.cuts.is_made_for_request(piece) and isinstance(piece.source.value, Value):
            return piece.source.value
        for message, frame in messages:
            added = self.alteration(message, frame)
            is_prefill = self.history.role_of(message, frame) == "assistant"
            if added and added not in kept and not isinstance(added, Param) and not is_prefill:
                if not (isinstance(added, Call) and added.spelled == "input"):
                    return added
        return None

    def _is_returned_or_aside(self, assembly: Assembly) -> bool:
        """Whether the list goes back to the caller with its reply, or serves a side request whose reply is no turn."""
        value = assembly.flow.value
        assert isinstance(value, Value)
        joined = [use for use in value.uses if isinstance(use, Operation | Items) or type(use).__name__ == "Spread"]
        if any(use not in self.history.lists for use in joined if isinstance(use, Value)):
            return True
        if any(
            request.method == "count_tokens" and request.call.place.function is value.place.function
            for request in self.history.route.requests
        ):
            return True
        function = assembly.flow.frame.outermost.place.function if assembly.flow.frame else value.place.function
        return is_side_task(function) or not self._reply_is_kept(function)

    def _reply_is_kept(self, function: object) -> bool:
        flows = [
            flow
            for flow in self.history.flows
            if flow.tag.signed and flow.tag.phase is not Phase.WIRE and isinstance(flow.value, Value)
        ]
        sends = {send.call for send in self.cadence.spine.get(function, [])}  # type: ignore[call-overload]
        replies = [flow for flow in flows if flow.value in self.history.route.sends]
        has_home = any(send.homes for send in self.cadence.spine.get(function, []))  # type: ignore[call-overload]
        return not replies or not has_home or any(flow.value in sends for flow in replies)

    def _taken_back(self) -> Iterator[Rewrite]:
        """A message that is appended for one request and popped before the reply is stored."""
        writes = [write for write, reached in self.history.mutations.items() if not reached[0][1].alias.inside]
        for pop in (
            each
            for each in writes
            if each.action is Action.DELETE and each.constant_key == -1 and not each.place.handler
        ):
            sends = [
                send.call.order
                for send in self.cadence.spine.get(pop.place.function, [])
                if send.call.order < pop.order
            ]
            appends = [
                each for each in writes if each.action is Action.APPEND and each.place.function is pop.place.function
            ]
            same = [
                each
                for each in appends
                if set(pop.place.guards()) <= set(each.place.guards()) or each.order < pop.order
            ]
            before = [each for each in same if sends and each.order < max(sends)]
            after = [
                each
                for each in appends
                if each.order > pop.order
                and {g for g in pop.place.guards() if not g.early}
                <= {*each.place.guards(), *(before[-1].place.guards() if before else ())}
            ]
            if before and after and not any(max(sends) < each.order < pop.order for each in appends):
                yield Rewrite(Which.NEWEST, pop, self.history.mutations[pop][0][0], None, True)
