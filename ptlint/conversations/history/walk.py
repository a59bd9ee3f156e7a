"""The roles of the values that reach a conversation's `messages`, and whether they are kept or only sent."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from ptlint.conversations.history.bounds import Bounds
from ptlint.conversations.history.filters import kinds_kept
from ptlint.conversations.history.lists import Piece, grows
from ptlint.conversations.history.loads import is_load, loads_behind
from ptlint.conversations.history.roles import Phase, Role, Tag, is_open, role_pieces, set_by_closures
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.history.sends import Route
from ptlint.conversations.history.shapes import entries_of, is_built, is_text, label_of
from ptlint.conversations.requests.request import Request
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Fact,
    Field,
    Index,
    Items,
    Loop,
    Operation,
    Param,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame, Site
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.mutations import ANY, Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import SERIALISED, Source

_MOST_STEPS = 10_000
_MOST_STEPS_ROUND = 400
_ROLES = ("assistant", "system", "user")


Turn = Flow[Tag]

_KEPT_TURN = Tag(Role.MESSAGE, Phase.KEPT, signed=True)


class History:
    def __init__(self, graph: Graph, route: Route) -> None:
        self.graph, self.route = graph, route
        bounds = Bounds(graph, route)
        self.follows = bounds.follows
        starts = [start for request in route.requests for start in _starts(request)]
        starts += [start for request in route.requests for start in _snippet_starts(request)]
        self.flows = graph.walk(starts, bounds.step, _MOST_STEPS, _is_vital)
        self._by_role: dict[Role, list[Turn]] = {role: [] for role in Role}
        self._at: dict[tuple[Role, Value | Slot, Frame | None], list[Turn]] = {}
        for flow in self.flows:
            if not flow.path:
                self._by_role[flow.tag.role].append(flow)
                self._at.setdefault((flow.tag.role, flow.value, flow.frame), []).append(flow)
        self.lists = {flow.value for flow in self.of(Role.HISTORY)}

    @property
    def cut_off_at(self) -> Fact | None:
        """Where a limit of the search kept the history from being followed further."""
        cut_off = (flow for flow in self.flows if flow.is_cut_off and flow.tag.role is Role.HISTORY)
        return next((each.fact for flow in cut_off for each in flow.onward() if each.fact), None)

    def of(self, role: Role) -> list[Turn]:
        return self._by_role[role]

    def at(self, role: Role, source: Source) -> list[Turn]:
        return self._at.get((role, source.value, source.frame), [])

    def built(self, role: Role) -> Iterator[tuple[Turn, Value]]:
        """The messages or blocks that the project makes itself."""
        for flow in self.of(role):
            if isinstance(flow.value, Value) and is_built(self.graph, flow.value):
                yield flow, flow.value

    def is_text(self, value: Value | Slot) -> bool:
        return is_text(self.graph, value)

    def role_of(self, message: Value, frame: Frame | None) -> str | None:
        return label_of(self.graph, message, "role", frame)

    def roles_of(self, message: Value, frame: Frame | None) -> list[object]:
        """A record may have another name for its role."""
        if role := self.role_of(message, frame):
            return [role]
        entries = entries_of(self.graph, message)
        if given := entries.get("role"):
            return self.graph.constants(given, (), frame)
        return [each.value for each in entries.values() if isinstance(each, Const) and each.value in _ROLES]

    def kept_by(self, walk: Piece) -> frozenset[Kind]:
        return kinds_kept(self.graph, walk)

    def pieces(self, flow: Turn) -> list[Piece]:
        return role_pieces(self.graph, flow.value, flow.frame, flow.tag.role)

    def is_store(self, flow: Turn) -> bool:
        """Whether this list is where the conversation is kept, as opposed to a stage on the way to the request."""
        if isinstance(flow.value, Slot):
            return not self.graph.slots.is_constant(flow.value)
        is_carried = isinstance(flow.value, Choice) and flow.value.loop and len(flow.value.options) > 1
        is_carried = is_carried or any(each.operands() for each in set_by_closures(flow.value))
        if is_carried or is_open(self.graph, flow.value, flow.frame):
            return True
        is_in_call = flow.frame is not None and flow.frame.of(flow.value.place.function) is not None
        return not is_in_call and any(
            isinstance(piece.fact, Write) and self._is_late_addition(piece.fact, flow) for piece in self.pieces(flow)
        )

    def _is_late_addition(self, write: Write, flow: Turn) -> bool:
        if grows(self.graph, write):
            return True
        sends = [send for send in self.route.sends.values() if send.function is write.place.function]
        loops = set(write.place.loops) - set(flow.value.place.loops if isinstance(flow.value, Value) else ())
        made = flow.fact.order if flow.fact and flow.fact.place.function is write.place.function else 0
        return any(made < send.call.order < write.order or loops.intersection(send.call.place.loops) for send in sends)

    @cached_property
    def with_past(self) -> set[Turn]:
        """The lists that can hold turns which were sent before."""
        flows = [flow for flow in self.flows if flow.tag.role is Role.HISTORY]
        consumers: dict[Turn, list[Turn]] = {}
        for flow in flows:
            for source in flow.sources:
                if source.tag.role is Role.HISTORY:
                    consumers.setdefault(source, []).append(flow)
        pending = [flow for flow in flows if self._is_source_of_past(flow)]
        pending += self._filled_from_storage()
        found = set(pending)
        for flow in pending:
            fresh = [each for each in consumers.get(flow, []) if each not in found]
            found.update(fresh)
            pending += fresh
        return found

    def _filled_from_storage(self) -> list[Turn]:
        """The lists that get their turns one by one from a file, or from records that the project keeps."""
        kept = [flow for flow in self.flows if flow.tag == _KEPT_TURN and flow.path and isinstance(flow.value, Slot)]
        origins = [*self._decoded, *(flow for flow in kept if flow.path[0] == ELEMENT)]
        on_the_way = dict.fromkeys(each for flow in origins for each in flow.onward() if each.path == (ELEMENT,))
        lists = [flow for each in on_the_way for flow in self.at(Role.HISTORY, Source(each.value, (), each.frame))]
        return [flow for flow in lists if flow.tag.phase is not Phase.NEW]

    def _is_source_of_past(self, flow: Turn) -> bool:
        if flow.tag.phase is Phase.NEW:
            return False
        return self.is_unknown(flow) or _comes_round(flow) or (not flow.path and self.is_store(flow))

    def is_unknown(self, flow: Flow[Any]) -> bool:
        """Whether the value comes from a caller, a library or a file that is not in the project."""
        value = flow.value
        if self.is_text(value) or isinstance(value, Slot | Const):
            return False
        if isinstance(value, Call):
            calls = self.graph.calls
            return not (value.meaning or calls.callees(value) or is_built(self.graph, value)) or SERIALISED in flow.path
        return is_open(self.graph, flow.value, flow.frame)

    def writes_to_store(self, write: Write) -> bool:
        return any(self.is_store(flow) for flow, _ in self.mutations.get(write, []))

    def is_kept(self, flow: Turn) -> bool:
        """Whether this very value also takes the stored history's place, as when a loop comes back to it."""
        same = self._at.get((flow.tag.role, flow.value, flow.frame), [flow])
        return any(each.tag.phase is not Phase.WIRE for each in same)

    def has_past(self, source: Source) -> bool:
        return any(flow in self.with_past for flow in self.at(Role.HISTORY, source))

    def holds_turns(self, value: Value) -> bool:
        """Whether a value is the history, another read of its slot, or a slice or copy of either."""
        while isinstance(value, Slice | Copy) and value not in self.lists:
            value = value.base
        if isinstance(value, Items | Const):
            return value in self._past_values
        return value in self._past_values or any(
            slot.identity in self._past_slots for slot in self.graph.slots.read_by(value)
        )

    @cached_property
    def _past_values(self) -> set[Value | Slot]:
        return {flow.value for flow in self.with_past if not flow.path}

    @cached_property
    def _past_slots(self) -> set[object]:
        return {value.identity for value in self._past_values if isinstance(value, Slot)}

    @cached_property
    def loads(self) -> list[Flow[Any]]:
        """Where earlier turns are read back from storage."""
        if self._decoded:
            return self._decoded
        stored = {turn: flow.frame for flow, turn in self.built(Role.MESSAGE) if flow.tag.phase is not Phase.WIRE}
        replies = [(turn, frame) for turn, frame in stored.items() if self.role_of(turn, frame) in (None, "assistant")]
        return [load for turn, frame in replies for load in loads_behind(self.graph, turn, frame, self.route.sends)]

    @cached_property
    def rows(self) -> frozenset[Value]:
        """The records of which one column is decoded as the history."""
        texts = (flow.value.base for flow in self.loads if isinstance(flow.value, Copy))
        return frozenset(each.base for each in texts if isinstance(each, Field | Index))

    @cached_property
    def _decoded(self) -> list[Turn]:
        return [flow for flow in self.flows if is_load(self.graph, flow)]

    @cached_property
    def mutations(self) -> dict[Write, list[tuple[Turn, Mutation]]]:
        """Each write to the history or to something in it, with the lists that it was reached from."""
        found: dict[Write, list[tuple[Turn, Mutation]]] = {}
        for flow in self.of(Role.HISTORY):
            if flow in self.with_past and not isinstance(flow.value, Choice):
                for mutation in self.graph.mutations.of(flow.value, (ELEMENT, ANY, ANY, ANY, ANY), "", True):
                    if self.graph.mutations.can_happen(mutation, flow.frame):
                        found.setdefault(mutation.write, []).append((flow, mutation))
        return found


def _starts(request: Request) -> Iterator[tuple[Source, Tag]]:
    phase = Phase.KEPT if request.is_kept else Phase.WIRE
    for role, inside in ((Role.HISTORY, ()), (Role.MESSAGE, (ELEMENT,)), (Role.CONTENT, (ELEMENT, "content"))):
        yield from ((source, Tag(role, phase, bool(inside))) for source in request.part("messages", *inside))


def _snippet_starts(request: Request) -> Iterator[tuple[Source, Tag]]:
    """A snippet may handle only a part of a turn."""
    for part, role in (("content", Role.CONTENT), ("block", Role.BLOCK)):
        yield from ((source, Tag(role, signed=True)) for source in request.parts.get(part, []))


def _is_vital(tag: Tag) -> bool:
    return tag.role is Role.HISTORY or tag.phase is Phase.NEW


def _comes_round(flow: Turn) -> bool:
    """For an object that is replaced along with the history in it, and for the parameter of a recursive loop."""
    match flow.value:
        case Choice(loop=Loop(source=None), options=[_, _, *_]):
            return bool(flow.path)
        case Slot() if flow.path:
            nearby = islice(flow.upstream(lambda each: each.tag.role is Role.HISTORY), _MOST_STEPS_ROUND)
            return any((each.value, each.path) == (flow.value, flow.path) for step in nearby for each in step.sources)
        case Param() if not flow.frame:
            longer = [each.via for each in flow.sources if isinstance(each.value, Items | Operation)]
            sites = [site for site in longer if isinstance(site, Site)]
            return any(site.call.place.function is site.function for site in sites)
    return False
