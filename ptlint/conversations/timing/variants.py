"""The different values of `system` or `tools` that one history is sent with from different places."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

from ptlint.conversations.history.sends import Seeking, Send
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.timing.cadence import Cadence, exclusive, is_side_task
from ptlint.facts.describe import span_of, spelling_of, text_of
from ptlint.facts.records import Call, Const, Field, Global, Imported, Items, Mapping, Operation, Param, Text, Value
from ptlint.flow.calls import Frame, Path, Site
from ptlint.flow.graph import Flow
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_OMITTED = ("NOT_GIVEN", "omit", "Omit()", "NotGiven()")
_MOST_STEPS = 200


class Variant(NamedTuple):
    request: Request
    call: Value  # the call at which the value is decided
    value: Value | None  # as that call gives it
    marks: frozenset[object]  # what it can be; empty if it is left out
    is_compaction: bool


class Variants:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    @cached_property
    def _sends(self) -> dict[Value, Send]:
        return {send.call: send for sends in self.cadence.spine.values() for send in sends}

    def conflicts(self, part: str) -> list[tuple[Variant, Variant]]:
        """Each variant that departs from the conversation's usual one, with that one."""
        variants = [
            each
            for request in self.history.route.requests
            if request.client is not Client.ASSUMED
            for each in self._of(request, part)
        ]
        found: dict[Value, tuple[Variant, Variant]] = {}
        ranked = sorted(variants, key=lambda each: self._rank(each, variants))
        for usual, odd in permutations(ranked, 2):
            if ranked.index(usual) < ranked.index(odd) and usual.call not in found and self._conflict(usual, odd):
                found.setdefault(odd.call, (odd, usual))
        counts = [pair for pair in found.values() if pair[0].request.method == "count_tokens"]
        return [pair for pair in found.values() if pair not in counts[1:]]

    def _rank(self, variant: Variant, variants: list[Variant]) -> tuple[bool, bool, int, int]:
        alike = sum(bool(other.marks & variant.marks) for other in variants)
        is_aside = (
            variant.is_compaction
            or variant.request.method == "count_tokens"
            or is_side_task(variant.call.place.function)
        )
        return is_aside, not variant.marks, -alike, span_of(variant.call).line

    def _conflict(self, usual: Variant, odd: Variant) -> bool:
        if (
            usual.marks & odd.marks
            or usual.marks == odd.marks
            or usual.call is odd.call
            or None in usual.marks | odd.marks
        ):
            return False
        mine, theirs = self._owners(self._sends[usual.call]), self._owners(self._sends[odd.call])
        are_apart = mine and theirs and all(each.call in self.history.route.sends for each in (usual, odd))
        if not mine & theirs and (
            are_apart or not all(self._is_through_holder(self._sends[each.call]) for each in (usual, odd))
        ):
            return False
        first, second = usual.call.place.function, odd.call.place.function
        if first is second:
            return (
                not exclusive(usual.call, odd.call)
                or bool(usual.call.place.loops)
                or self.cadence.is_entered_late(first)
            )
        related = first.owner and second.owner and second.owner in self.graph.names.relatives(first.owner)
        are_providers = first.owner is not second.owner and first.name == second.name
        at_home = any(self._sends[each.call].slots or self._sends[each.call].homes for each in (usual, odd))
        return bool(related or first.module is second.module or at_home) and not are_providers

    def _is_through_holder(self, send: Send) -> bool:
        """Whether a call is to a method of the object that keeps the history, or is in one."""
        return send.call not in self.history.route.sends or any(slot.viewer for slot in send.slots)

    @remembered(frozenset())
    def _owners(self, send: Send) -> frozenset[Hashable]:
        outer = self.cadence.sends.outer(send, Seeking.HISTORY)
        given = (
            []
            if outer
            else [parameter for parameter, path, seeking in send.parameters if seeking is Seeking.HISTORY and not path]
        )
        return frozenset([*send.homes, *given]).union(
            *(self._owners(each) for _, each in outer if each.call in self._sends)
        )

    def may_be_nothing(self, value: Value, frame: Frame | None) -> bool:
        return any(
            self._is_nothing(flow.value, ())
            for flow in self.graph.trace(value, (), frame)
            if isinstance(flow.value, Value) and not flow.path
        )

    def _of(self, request: Request, part: str) -> Iterator[Variant]:
        pending = [(request.call, request.part(part))]
        for call, starts in pending:
            marks, parameters = self._marks(starts)
            callers: dict[Site, list[Source]] = {}
            for parameter, path in parameters:
                for site in self.graph.calls.callers(parameter.place.function):
                    if site.call in self._sends:
                        given = self.graph.calls.arguments(site, parameter)
                        callers.setdefault(site, []).extend(Source(value, inside + path) for value, inside in given)
            if callers:
                pending += [
                    (site.call, given)
                    for site, given in callers.items()
                    if all(site.call is not each for each, _ in pending)
                ]
            else:
                value = next(
                    (flow.value for start in starts for flow in self.graph.trace(*start[:3]) if not flow.path), None
                )
                own = value if isinstance(value, Value) and value.place.function is call.place.function else None
                unknown = {None} if parameters else set()
                yield Variant(
                    request,
                    call,
                    own,
                    frozenset(marks | unknown),
                    self._is_compaction(request, call),
                )

    def _is_compaction(self, request: Request, call: Value) -> bool:
        """Where requests share a helper, only the caller that asks for a compaction is one."""
        asking = {
            flow.value.place.function
            for flow in request.sets(self.graph, "compaction")
            if isinstance(flow.value, Value)
        }
        return bool(asking) and (call is request.call or call.place.function in asking)

    def _marks(self, starts: list[Source]) -> tuple[set[object], list[tuple[Param, Path]]]:
        def step(flow: Flow[None]) -> Iterator[tuple[Source, None]]:
            if isinstance(flow.value, Slot) and flow.value.viewer and not flow.path:
                return
            if not (isinstance(flow.value, Param) and not flow.frame):
                yield from ((source, None) for source in self.graph.sources.of(flow.value, flow.path, flow.frame))
            if not flow.path and (wrapped := self._wrapped(flow.value)):
                yield from ((Source(each, (), flow.frame), None) for each in wrapped)

        marks: set[object] = set()
        parameters: list[tuple[Param, Path]] = []
        for flow in self.graph.walk([(start, None) for start in starts], step, _MOST_STEPS):
            value = flow.value
            if isinstance(value, Slot):
                marks |= {value.identity} if not flow.path and value.viewer else set()
            elif isinstance(value, Param) and not flow.frame:
                parameters.append((value, flow.path))
            elif not flow.sources and not self._is_nothing(value, flow.path):
                marks.add(None if flow.path else (spelling_of(value), self._arguments(flow)))
        return marks, parameters

    def _wrapped(self, value: Value | Slot) -> list[Value]:
        """The same prompt or tools in another form: one text block, or a conversion of each tool."""
        if isinstance(value, Mapping):
            return [value.entries["text"]] if "text" in value.entries else value.spreads
        if not isinstance(value, Items):
            return []
        writes = [each.write for each in self.graph.mutations.of(value, ())]
        converted = [
            loop.source for write in writes for loop in write.place.loops[-1:] if not list(write.place.guards(loop))
        ]
        single = (
            value.items
            if len(value.items) == 1 and isinstance(value.items[0], Mapping) and "text" in value.items[0].entries
            else []
        )
        return [*filter(None, converted), *single]

    def _is_nothing(self, value: Value, path: Path) -> bool:
        if isinstance(value, Const):
            return not value.value or bool(path)
        if isinstance(value, Items | Mapping):
            return bool(path) or not (value.operands() or self.graph.mutations.of(value, ()))
        return text_of(value).endswith(_OMITTED) or (bool(path) and isinstance(value, Text | Operation))

    @staticmethod
    def _arguments(flow: Flow[None]) -> tuple[str, ...]:
        """The constants that pick what a builder makes."""
        call = flow.frame.outermost if flow.frame else None
        given = [*call.arguments, *call.keywords.entries.values()] if isinstance(call, Call) else []
        fixed = [
            each
            for each in given
            if isinstance(each, Const | Global | Imported | Field) and text_of(each).rpartition(".")[2].isupper()
        ]
        return tuple(
            map(text_of, fixed + [each for each in given if isinstance(each, Const) and isinstance(each.value, str)])
        )
