"""The roles of the values that reach a conversation's `messages`, and whether they are kept or only sent."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from ptlint.conversations.filters import kinds_kept
from ptlint.conversations.lists import Piece, Shape, grows, pieces_of, whole_list_sources
from ptlint.conversations.samples import SIGNED
from ptlint.conversations.sends import Route
from ptlint.conversations.shapes import entries_of, is_built, label_of, spreads_of
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Field,
    Items,
    Param,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame, Site
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.memo import remembered
from ptlint.flow.mutations import ANY, Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import SERIALISED, Source, copied_entry

_MOST_STEPS = 25_000
_ADDITIONS = (Action.APPEND, Action.EXTEND, Action.INSERT)


class Role(Enum):
    HISTORY = auto()
    MESSAGE = auto()
    CONTENT = auto()
    BLOCK = auto()


class Phase(Enum):
    WIRE = auto()  # between the stored history and the request
    KEPT = auto()  # on its way to replace the stored history
    NEW = auto()  # on its way to be added to the stored history


class Tag(NamedTuple):
    role: Role
    phase: Phase = Phase.WIRE
    signed: bool = False  # a thinking block in this value would be sent


Turn = Flow[Tag]


class History:
    def __init__(self, graph: Graph, route: Route) -> None:
        self.graph, self.route = graph, route
        self._routed = {send.function for send in route.sends.values()}
        starts = [
            (source, tag)
            for request in route.requests
            for inside, tag in [
                ((), Tag(Role.HISTORY)),
                ((ELEMENT,), Tag(Role.MESSAGE, signed=True)),
                ((ELEMENT, "content"), Tag(Role.CONTENT, signed=True)),
            ]
            for source in request.part("messages", *inside)
        ]
        for request in route.requests:  # a snippet may handle only a part of a turn
            starts += [(source, Tag(Role.CONTENT, signed=True)) for source in request.parts.get("content", [])]
            starts += [(source, Tag(Role.BLOCK, signed=True)) for source in request.parts.get("block", [])]
        self.flows = graph.walk(starts, self._step, _MOST_STEPS)
        self._by_role: dict[Role, list[Turn]] = {role: [] for role in Role}
        self._at: dict[tuple[Role, Value | Slot, Frame | None], list[Turn]] = {}
        for flow in self.flows:
            if not flow.path:
                self._by_role[flow.tag.role].append(flow)
                self._at.setdefault((flow.tag.role, flow.value, flow.frame), []).append(flow)
        self.lists = {flow.value for flow in self.of(Role.HISTORY)}

    def of(self, role: Role) -> list[Turn]:
        return self._by_role[role]

    def at(self, role: Role, source: Source) -> list[Turn]:
        return self._at.get((role, source.value, source.frame), [])

    def built(self, role: Role) -> Iterator[tuple[Turn, Value]]:
        """The messages or blocks that the project makes itself."""
        for flow in self.of(role):
            if isinstance(flow.value, Value) and is_built(self.graph, flow.value):
                yield flow, flow.value

    def follows(self, flow: Flow[Any], source: Source) -> bool:
        """False for a caller that belongs to another conversation."""
        site = source.via
        if not isinstance(site, Site) or site.call in self.route.sends or site.function not in self._routed:
            return True
        return not self._is_entered_on_route(site.function)

    @remembered(False)
    def _is_entered_on_route(self, function: object) -> bool:
        return any(site.call in self.route.sends for site in self.graph.calls.callers(function))

    def _step(self, flow: Turn) -> Iterator[tuple[Source, Tag]]:
        if self.is_text(flow.value):
            return
        for source, tag in self._role_step(flow) if not flow.path else self._path_step(flow):
            if tag.phase is not Phase.WIRE or self.follows(flow, source):
                yield source, tag._replace(phase=self._phase(flow, source))

    def is_text(self, value: Value | Slot) -> bool:
        if isinstance(value, Slot):
            return self.graph.slots.is_scalar(value)
        if isinstance(value, Field) and (slots := self.graph.slots.read_by(value)):
            return all(map(self.graph.slots.is_scalar, slots))
        if isinstance(value, Call) and (sites := self.graph.calls.callees(value)):
            return all(site.function.returns and site.function.returns.is_scalar for site in sites)
        return isinstance(value, Text) or bool(value.annotation and value.annotation.is_scalar)

    def _phase(self, flow: Turn, source: Source) -> Phase:
        value, write = flow.value, source.via
        if isinstance(write, Write) and write.action in _ADDITIONS:
            if isinstance(value, Slot) or self._is_open(flow) or grows(self.graph, write):
                return Phase.NEW
        if isinstance(source.value, Slot) and not self._is_constant(source.value):
            return Phase.KEPT
        if isinstance(value, Choice) and value.loop and source.value is not value.options[0].value:
            return Phase.KEPT if flow.tag.phase is Phase.WIRE else flow.tag.phase
        return flow.tag.phase

    def _is_open(self, flow: Flow[Any]) -> bool:
        value = flow.value
        return isinstance(value, Param) and not flow.frame and not self.graph.calls.callers(value.place.function)

    def _is_constant(self, slot: Slot) -> bool:
        return slot.viewer is None and not self.graph.slots.assignments(slot) and not self.graph.slots.mutating_reads(slot)

    def _path_step(self, flow: Turn) -> Iterator[tuple[Source, Tag]]:
        tag, value = flow.tag, flow.value
        if tag.signed and flow.path[0] == "content" and isinstance(value, Value) and is_built(self.graph, value):
            tag = tag._replace(signed=self.role_of(value, flow.frame) in (None, "assistant"))
        return ((source, tag) for source in self.graph.sources.of(value, flow.path, flow.frame))

    @remembered(None)
    def role_of(self, message: Value, frame: Frame | None) -> str | None:
        return label_of(self.graph, message, "role", frame)

    def roles_of(self, message: Value, frame: Frame | None) -> list[object]:
        role = self.role_of(message, frame)
        given = entries_of(self.graph, message).get("role")
        return [role] if role else self.graph.constants(given, (), frame) if given else []

    def _role_step(self, flow: Turn) -> Iterator[tuple[Source, Tag]]:
        tag, value = flow.tag, flow.value
        if tag.role in (Role.HISTORY, Role.CONTENT):
            yield from ((source, tag) for source in whole_list_sources(self.graph, flow))
            yield from self._history_parts(flow) if tag.role is Role.HISTORY else self._content_parts(flow)
            return
        yield from ((source, tag) for source in self.graph.sources.direct(value, (), flow.frame))
        if isinstance(value, Value) and is_built(self.graph, value):
            copied = [copied_entry(use) for use in value.uses if isinstance(use, Write) and use.target is value]
            yield from ((Source(each, (), flow.frame), tag) for each in (*spreads_of(value), *filter(None, copied)))
            if tag.role is Role.MESSAGE and not tag.signed:
                yield Source(value, ("content",), flow.frame), tag._replace(role=Role.CONTENT)

    def _history_parts(self, flow: Turn) -> Iterator[tuple[Source, Tag]]:
        as_message = flow.tag._replace(role=Role.MESSAGE)
        for piece in self.pieces(flow):
            yield piece.source, as_message if piece.shape is Shape.ITEM else flow.tag
            if piece.item:
                yield piece.item, as_message
        for mutation in self.graph.mutations.of(flow.value, ()):
            if mutation.write.action is Action.STORE and mutation.write.value:
                frame = self.graph.mutations.frame(mutation, flow.frame)
                yield Source(mutation.write.value, (), frame, mutation.write), as_message

    def _content_parts(self, flow: Turn) -> Iterator[tuple[Source, Tag]]:
        for piece in self.pieces(flow):
            tag = flow.tag
            if piece.item:
                tag = tag._replace(signed=tag.signed and bool(SIGNED & self.kept_by(piece)))
                yield piece.item, tag._replace(role=Role.BLOCK)
            yield piece.source, tag._replace(role=Role.BLOCK) if piece.shape is Shape.ITEM else tag

    @remembered()
    def kept_by(self, walk: Piece) -> frozenset[object]:
        return kinds_kept(self.graph, [walk])

    def pieces(self, flow: Turn) -> list[Piece]:
        return self._pieces(flow.value, flow.frame, flow.tag.role)

    @remembered()
    def _pieces(self, value: Value | Slot, frame: Frame | None, role: Role) -> list[Piece]:
        pieces = pieces_of(self.graph, value, frame)
        if role is not Role.HISTORY:
            return pieces
        loops = {piece.loop for piece in pieces if piece.item and self._may_be_reply(piece.item)}
        return [
            piece if not piece.item or piece.loop in loops else Piece(Shape.ITEM, piece.item, piece.fact) for piece in pieces
        ]

    def _may_be_reply(self, item: Source) -> bool:
        """A loop that only ever adds user turns walks something other than a history."""
        value = item.value
        if isinstance(value, Value) and is_built(self.graph, value):
            return self.role_of(value, item.frame) in (None, "assistant", "model")
        return not isinstance(value, Text | Field)

    def is_store(self, flow: Turn) -> bool:
        """Whether this list is where the conversation is kept, as opposed to a stage on the way to the request."""
        if isinstance(flow.value, Slot):
            return not self._is_constant(flow.value)
        if self._is_open(flow) or (isinstance(flow.value, Choice) and flow.value.loop and len(flow.value.options) > 1):
            return True
        return any(isinstance(piece.fact, Write) and self._is_late_addition(piece.fact, flow) for piece in self.pieces(flow))

    def _is_late_addition(self, write: Write, flow: Turn) -> bool:
        if grows(self.graph, write):
            return True
        sends = [send for send in self.route.sends.values() if send.function is write.place.function]
        return any(send.call.order < write.order or set(send.call.place.loops) & set(write.place.loops) for send in sends)

    @cached_property
    def with_past(self) -> set[Turn]:
        """The lists that can hold turns which were sent before."""
        flows = [flow for flow in self.flows if flow.tag.role is Role.HISTORY]
        consumers: dict[Turn, list[Turn]] = {}
        for flow in flows:
            for source in flow.sources:
                if source.tag.role is Role.HISTORY:
                    consumers.setdefault(source, []).append(flow)
        pending = [flow for flow in flows if self.is_unknown(flow) or (not flow.path and self.is_store(flow))]
        found = set(pending)
        for flow in pending:
            fresh = [each for each in consumers.get(flow, []) if each not in found]
            found.update(fresh)
            pending += fresh
        return found

    def is_unknown(self, flow: Flow[Any]) -> bool:
        """Whether the value comes from a caller, a library or a file that is not in the project."""
        value = flow.value
        if self.is_text(value) or isinstance(value, Slot | Const):
            return False
        if isinstance(value, Call):
            calls = self.graph.calls
            return not (value.meaning or calls.callees(value) or is_built(self.graph, value)) or SERIALISED in flow.path
        return self._is_open(flow)

    def has_past(self, source: Source) -> bool:
        return any(flow in self.with_past for flow in self.at(Role.HISTORY, source))

    def holds_turns(self, value: Value) -> bool:
        """Whether a value is the history, another read of its slot, or a slice or copy of either."""
        while isinstance(value, Slice | Copy) and value not in self.lists:
            value = value.base
        if isinstance(value, Items | Const):
            return value in self._past_values
        return value in self._past_values or any(slot.identity in self._past_slots for slot in self.graph.slots.read_by(value))

    @cached_property
    def _past_values(self) -> set[Value | Slot]:
        return {flow.value for flow in self.with_past if not flow.path}

    @cached_property
    def _past_slots(self) -> set[object]:
        return {value.identity for value in self._past_values if isinstance(value, Slot)}

    @cached_property
    def loads(self) -> list[Turn]:
        """Where earlier turns are read back from storage."""
        return [
            flow
            for flow in (*self.of(Role.HISTORY), *self.of(Role.MESSAGE), *self.flows)
            if isinstance(flow.value, Copy)
            and flow.value.kind is Copying.DECODED
            and (flow.tag.role is Role.HISTORY or (flow.tag.role is Role.MESSAGE and not flow.path))
            and not any(isinstance(each.value, Copy) and each.value.kind is Copying.ENCODED for each in flow.sources)
        ]

    @cached_property
    def mutations(self) -> dict[Write, list[tuple[Turn, Mutation]]]:
        """Each write to the history or to something in it, with the lists that it was reached from."""
        found: dict[Write, list[tuple[Turn, Mutation]]] = {}
        for flow in self.of(Role.HISTORY):
            if flow in self.with_past and not isinstance(flow.value, Choice):
                for mutation in self.graph.mutations.of(flow.value, (ELEMENT, ANY, ANY, ANY, ANY)):
                    found.setdefault(mutation.write, []).append((flow, mutation))
        return found

    def within(self, flows: Iterable[Turn], roles: tuple[Role, ...]) -> Iterator[Turn]:
        """What these values are made of, without going back into the stored history."""
        for start in flows:
            yield from start.upstream(lambda each: each.tag.role in roles and ELEMENT not in each.path[:1])
