"""Keeps a conversation's walks out of the callers, adapters and stored entries that belong to others."""

from typing import Any

from ptlint.conversations.history.roles import Phase, Tag, steps_back
from ptlint.conversations.history.sends import MOST_FORKS, Route
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Call,
    Index,
    Param,
    Write,
)
from ptlint.flow.addresses import address_of, parts_of
from ptlint.flow.calls import Site
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.memo import remembered
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver


class Bounds:
    def __init__(self, graph: Graph, route: Route) -> None:
        self.graph, self.route = graph, route
        self._routed = {send.function for send in route.sends.values()}
        self._routed.update(each.place.function for send in route.sends.values() for each, _, _ in send.parameters)

    def step(self, flow: Flow[Tag]) -> list[tuple[Source, Tag]]:
        steps = steps_back(self.graph, flow.value, flow.path, flow.frame, flow.tag)
        if not isinstance(flow.value, Param | Call):
            return steps
        if isinstance(store := flow.via, Write) and isinstance(store.key, Param):
            steps = [step for step in steps if not self._is_other_entry(flow, store, step[0].via)]
        followed = [(source, tag) for source, tag in steps if tag.phase is not Phase.WIRE or self.follows(flow, source)]
        if isinstance(flow.value, Param) and len(followed) < len(steps):
            flow.is_cut_off = self._forks_behind(flow) >= MOST_FORKS
        return followed

    def follows(self, flow: Flow[Any], source: Source) -> bool:
        """False for a caller that belongs to another conversation, or a method of another vendor's adapter."""
        site = source.via
        if source.frame and source.frame.site.call is flow.value and self._is_other_vendors(source.frame.site):
            return False
        if isinstance(site, Site) and self._forks_behind(flow) >= MOST_FORKS:
            return False
        if not isinstance(site, Site) or site.call in self.route.sends or site.function not in self._routed:
            return True
        return not self._is_entered_on_route(site.function)

    def _forks_behind(self, flow: Flow[Any]) -> int:
        return sum(
            len(self.graph.calls.callers(each.via.function)) > 1 for each in flow.onward() if isinstance(each.via, Site)
        )

    @remembered(False)
    def _is_other_vendors(self, site: Site) -> bool:
        """Whether a method overrides one of the sending class's base, in a sibling that sends nothing to Claude."""
        owner, names = site.function.owner, self.graph.names
        base = site.call.place.function.owner
        if not (owner and base and site.receiver and is_receiver(site.receiver)):
            return False
        senders = [each.owner for each in self._routed if each.owner and each.owner in names.descendants(base)]
        return bool(senders) and not any(owner in names.relatives(each) for each in senders)

    @remembered(False)
    def _is_entered_on_route(self, function: Function) -> bool:
        return any(site.call in self.route.sends for site in self.graph.calls.callers(function))

    def _is_other_entry(self, flow: Flow[Tag], store: Write, caller: object) -> bool:
        """Whether a caller puts something in a key-value store under another key than the history's."""
        read = next((each for each in flow.onward() if isinstance(each.value, Index)), None)
        if not (read and isinstance(read.value, Index) and store.key and isinstance(caller, Site)):
            return False
        calls = self.graph.calls
        wanted = address_of(parts_of(calls, [read.value.index], read.frame))
        key = parts_of(calls, [store.key], calls.enter(caller, None))
        given = address_of([each for each in key if not isinstance(each, Param)]).words
        return wanted.has_literal and bool(given) and wanted.words.isdisjoint(given)
