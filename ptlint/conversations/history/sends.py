"""From each request up through its callers to where the history lives, which groups requests into conversations."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from ptlint.conversations.history.feeders import list_sources
from ptlint.conversations.history.lists import grows, moments_in
from ptlint.conversations.history.shapes import label_of
from ptlint.conversations.requests.request import Client, Request, speaks_chat
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Call,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Index,
    Items,
    Mapping,
    Param,
    Value,
    Write,
)
from ptlint.flow.calls import Path, Site
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.memo import remembered
from ptlint.flow.mutations import ANY
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_MOST_LOCAL_STEPS = 800
MOST_FORKS = 5  # functions with several callers on one way up; past that, which caller is meant is a guess
_MOST_SENDS_KEPT_APART = 24  # above one request; past that, its conversations are analysed together


class Seeking(Enum):
    HISTORY = auto()
    HOLDER = auto()  # the object that has the history in an attribute


@dataclass(eq=False)
class Send:
    """A request, or a call that leads to one, with what the history is in the function that makes it."""

    call: Value
    parameters: list[tuple[Param, Path, Seeking]] = field(default_factory=list)
    births: list[Fact] = field(default_factory=list)  # where this function makes the list, or the object that holds it
    homes: list[Hashable] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)  # the history's own, and those of the objects around it
    outlives: bool = False  # it lives in a global variable, or comes from outside the project
    loaded: bool = False

    @property
    def is_self_contained(self) -> bool:
        """Whether its function makes the history and sends it outside any loop, as a one-shot call does."""
        return not (self.parameters or self.slots or self.outlives or self.loaded or self.call.place.loops)

    @property
    def function(self) -> Function:
        return self.call.place.function


@dataclass(eq=False)
class Route:
    """The requests of one conversation, and the calls by which its history gets to them."""

    requests: list[Request]
    sends: dict[Value, Send]

    @property
    def is_assumed(self) -> bool:
        """Whether no request is in sight, so that roles go by names and shapes."""
        return all(request.client is Client.ASSUMED for request in self.requests)

    @property
    def speaks_only_chat(self) -> bool:
        return all(map(speaks_chat, self.requests))

    @property
    def speaks_some_chat(self) -> bool:
        return any(map(speaks_chat, self.requests))

    @property
    def is_diffuse(self) -> bool:
        """Whether so many ways lead to the requests that weak evidence cannot be tied to one of them."""
        return len(self.sends) > 2 * _MOST_SENDS_KEPT_APART


class Sends:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @remembered(None)
    def at(self, call: Value, starts: tuple[tuple[Source, Seeking], ...]) -> Send:
        """Follows the history back within the function that makes the call."""
        send = Send(call)
        has_own_list = False
        outside: list[Flow[Seeking]] = []
        taken_over: list[Value] = []
        for flow in self.graph.walk(starts, self._step, _MOST_LOCAL_STEPS):
            match flow.value:
                case Slot():
                    self._note_slot(send, flow.value, flow.tag)
                case Param(annotation=annotation) if not flow.sources and not flow.frame:
                    if not (annotation and annotation.is_scalar) and not _is_saver_of(flow, call):
                        send.parameters.append((flow.value, flow.path, flow.tag))
                case Value() if self._is_made_here(flow.value):
                    if not flow.path or flow.tag is Seeking.HOLDER:
                        is_in_call = flow.frame and flow.frame.of(flow.value.place.function)  # not just captured
                        send.births.append(flow.frame.outermost if flow.frame and is_in_call else flow.value)
                        has_own_list |= flow.tag is Seeking.HISTORY
                        taken_over += [flow.value] if is_in_call and self._was_sent(flow) else []
                case Copy(kind=Copying.DECODED):
                    outside.append(flow)
                case Call() if not flow.sources:
                    outside.append(flow)
        self._note_homes(send, outside, has_own_list)
        send.homes += taken_over if send.homes else []
        return send

    def _was_sent(self, made: Flow[Seeking]) -> bool:
        """Whether the function that returns a list has carried on a conversation in it."""
        writes = made.value.writes() if isinstance(made.value, Items) and made.tag is Seeking.HISTORY else []
        added = [each.value for each in writes if each.value and grows(self.graph, each)]
        return any(label_of(self.graph, each, "role", made.frame) == "assistant" for each in added)

    def _is_made_here(self, value: Value) -> bool:
        if isinstance(value, Call):
            return bool(self.graph.calls.constructed(value))
        return isinstance(value, Items | Mapping)

    @staticmethod
    def _note_homes(send: Send, outside: list[Flow[Seeking]], has_own_list: bool) -> None:
        is_passed_in = any(seeking is Seeking.HISTORY for _, _, seeking in send.parameters)
        for flow in outside:
            if not (is_passed_in and (flow.frame or flow.path)):  # that is a step in converting what is passed
                send.loaded |= isinstance(flow.value, Copy)
                send.outlives |= isinstance(flow.value, Call)
                send.homes.append(flow.value)
        if has_own_list and not send.homes and not is_passed_in:
            send.homes += send.births

    def _note_slot(self, send: Send, slot: Slot, seeking: Seeking) -> None:
        send.slots.append(slot)
        is_global = slot.viewer is None
        if is_global and seeking is Seeking.HISTORY and not self._ever_changes(slot):
            return  # a constant, such as examples to start from
        send.outlives |= is_global
        if seeking is Seeking.HISTORY:
            send.homes.append(slot.identity)

    def _ever_changes(self, slot: Slot) -> bool:
        return bool(self.graph.slots.assignments(slot) or self.graph.mutations.of(slot, (ANY, ANY)))

    def _step(self, flow: Flow[Seeking]) -> Iterator[tuple[Source, Seeking]]:
        value = flow.value
        if isinstance(value, Slot | Const) or (isinstance(value, Param) and not flow.frame):
            return
        if flow.tag is Seeking.HOLDER and isinstance(value, Field | Index | Each):
            yield from ((Source(slot), flow.tag) for slot in self.graph.slots.read_by(value))
            yield Source(value.base, (), flow.frame), flow.tag
            return
        if flow.tag is Seeking.HISTORY:
            sources = list_sources(self.graph, flow)
        else:
            sources = self.graph.sources.direct(value, (), flow.frame)
        for source in sources:
            if not _is_written_elsewhere(source, value.place.function):
                yield source, flow.tag
            if isinstance(source.value, Slot) and isinstance(value, Field):
                yield Source(value.base, (), flow.frame), Seeking.HOLDER

    def of(self, request: Request) -> Send:
        send = self.at(request.call, tuple((source, Seeking.HISTORY) for source in request.part("messages")))
        send.outlives |= request.client is Client.ASSUMED and not request.part("messages")
        return send

    @remembered()
    def outer(self, send: Send, seeking: Seeking | None) -> list[tuple[Site, Send]]:
        """The same history in each caller: passed as a list, or in either way if `seeking` is None."""
        wanted = [each for each in send.parameters if seeking in (None, each[2])]
        found = []
        for function in dict.fromkeys(parameter.place.function for parameter, _, _ in wanted):
            for site in self.graph.calls.callers(function):
                starts = tuple(
                    (Source(given, inside + path), kind)
                    for parameter, path, kind in wanted
                    if parameter.place.function is function
                    for given, inside in self.graph.calls.arguments(site, parameter)
                )
                found.append((site, self.at(site.call, starts)))
        return found

    def routes(self, requests: list[Request]) -> list[Route]:
        by_home: dict[Hashable, Route] = {}
        homes_of: dict[Route, list[Hashable]] = {}
        for request in requests:
            with self.graph.project.isolated(request.call.place.function):
                for route, homes in self._routes_to(request):
                    for other in dict.fromkeys(by_home[home] for home in homes if home in by_home):
                        route.requests = list(dict.fromkeys(other.requests + route.requests))
                        route.sends = route.sends | other.sends
                        homes += homes_of.pop(other)
                    homes_of[route] = list(dict.fromkeys(homes))
                    by_home.update(dict.fromkeys(homes, route))
        return list(dict.fromkeys(by_home.values()))

    def _routes_to(self, request: Request) -> Iterator[tuple[Route, list[Hashable]]]:
        """A route from each place where the request's history lives. Routes that share a home are one."""
        inner = self._climb(self.of(request))
        passed_on = {each for sends in inner.values() for each in sends}
        tops = [send for send in inner if send.homes or send not in passed_on]
        for top in tops or list(inner)[-1:]:  # there is no top if the only callers are recursive
            route, homes = Route([request], {}), list(self._homes(top))
            if request.client is Client.GATEWAY:  # another adapter for the same history is used in its stead
                homes = [(home, request.client) for home in homes]
            for send in _reachable(top, inner):
                for each in (send, *self._enclosing(send)):
                    route.sends.setdefault(each.call, each)
            if len(inner) > _MOST_SENDS_KEPT_APART:
                homes.append((request, top.is_self_contained))
            yield route, homes

    @remembered()
    def _enclosing(self, send: Send) -> list[Send]:
        """A closure that sends its function's history makes that function send it, wherever it uses the closure."""
        outer = send.function.outer
        origins = [*send.births, *(parameter for parameter, _, _ in send.parameters)]
        if outer is None or any(each.place.function is send.function for each in origins):
            return []
        return [replace(send, call=moment) for moment in moments_in(outer, send.call) if isinstance(moment, Value)]

    @staticmethod
    def _homes(send: Send) -> list[Hashable]:
        return send.homes or [parameter for parameter, _, _ in send.parameters] or [send.call]

    def _climb(self, start: Send) -> dict[Send, list[Send]]:
        """Each send above a request, with those that it leads to."""
        inner: dict[Send, list[Send]] = {start: []}
        pending = [(start, 0)]
        for send, forks in pending:
            callers = self.outer(send, Seeking.HISTORY) if forks < MOST_FORKS else []
            for _, outer in callers:
                if outer not in inner:
                    pending.append((outer, forks + (len(callers) > 1)))
                inner.setdefault(outer, []).append(send)
        return inner


def _is_saver_of(parameter: Flow[Seeking], call: Value) -> bool:
    """Whether a parameter is that of another function, which saves what is loaded here."""
    is_loaded = any(isinstance(each.value, Copy) and each.value.kind is Copying.DECODED for each in parameter.onward())
    return is_loaded and parameter.fact is not None and parameter.fact.place.function is not call.place.function


def _is_written_elsewhere(source: Source, function: Function) -> bool:
    """Whether a source is added by a function that is neither this one nor called by it."""
    if source.frame or isinstance(source.value, Slot):
        return False
    return isinstance(source.via, Write) and source.via.place.function is not function


def _reachable(top: Send, inner: dict[Send, list[Send]]) -> list[Send]:
    found = {top: None}
    pending = [top]
    for send in pending:
        pending += [each for each in inner[send] if each not in found]
        found.update(dict.fromkeys(inner[send]))
    return list(found)
