"""The flow graph of a project, grown on demand by walking backward from the values that are asked about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

from ptlint.facts.records import Call, Const, Fact, Items, Mapping, Operation, Param, Text, Value
from ptlint.flow.calls import Frame, Path, Site
from ptlint.flow.dispatch import call_graph
from ptlint.flow.memo import remembered
from ptlint.flow.mutations import Mutations
from ptlint.flow.names import Names
from ptlint.flow.project import Project
from ptlint.flow.slots import Slot, Slots
from ptlint.flow.sources import Source, Sources
from ptlint.flow.targets import Targets

Tag = TypeVar("Tag", bound=Hashable)

_MOST_CONTEXTS = 6  # times that one walk enters a function for the same purpose
_DEEPEST_CALL = 500
_MOST_ORIGIN_STEPS = 150
NEARBY_STEPS = 40
_MOST_STRING_STEPS = 60
_DEEPEST_STRING_CALL = 2


class Flow(Generic[Tag]):
    """One step of a backward walk. The tag says what the walk is looking for there."""

    __slots__ = ("frame", "guards", "is_cut_off", "parent", "path", "sources", "tag", "value", "via")

    def __init__(self, source: Source, tag: Tag, parent: Flow[Tag] | None) -> None:
        self.value, self.path, self.frame, self.via, self.guards = source
        self.tag, self.parent = tag, parent
        self.sources: list[Flow[Tag]] = []
        self.is_cut_off = False  # the walk came to a limit before it had followed all the sources

    def onward(self) -> Iterator[Flow[Tag]]:
        """This step and those after it, up to where the walk began."""
        flow: Flow[Tag] | None = self
        while flow:
            yield flow
            flow = flow.parent

    def upstream(self, keep: Callable[[Flow[Tag]], bool] = lambda _: True) -> Iterator[Flow[Tag]]:
        """This step and all that feed it, going no further than `keep` allows."""
        flows, seen = [self], {self}
        for flow in flows:
            yield flow
            for source in flow.sources:
                if source not in seen and keep(source):
                    seen.add(source)
                    flows.append(source)

    @property
    def fact(self) -> Fact | None:
        return None if isinstance(self.value, Slot) else self.value


Step = Callable[[Flow[Tag]], Iterable[tuple[Source, Tag]]]


class Graph:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.names = Names(project)
        self.targets = Targets(self.names)
        self.calls = call_graph(self.targets)
        self.slots = Slots(self.calls)
        self.mutations = Mutations(self.slots)
        self.sources = Sources(self.mutations)

    def walk(
        self,
        starts: Iterable[tuple[Source, Tag]],
        step: Step[Tag],
        limit: int,
        is_vital: Callable[[Tag], bool] = lambda _: False,
    ) -> list[Flow[Tag]]:
        """Breadth first, so that each flow's parents are a shortest way to a start.

        Past the limit only vital flows are followed, and past twice the limit none.
        """
        known: dict[Hashable, Flow[Tag]] = {}
        for source, tag in starts:
            known.setdefault((*source[:3], tag), Flow(source, tag, None))
        flows = list(known.values())
        entries: defaultdict[Hashable, int] = defaultdict(int)
        for flow in flows:
            if len(flows) > limit and (len(flows) > 2 * limit or not is_vital(flow.tag)):
                flow.is_cut_off = True
                continue
            for source, tag in step(flow):
                if isinstance(flow.value, Call) and source.frame and source.frame.site.call is flow.value:
                    entries[purpose := (source.value, source.path, tag)] += 1
                    is_too_deep = source.frame.depth > _DEEPEST_CALL
                    if (is_too_deep or entries[purpose] > _MOST_CONTEXTS) and flow.value.arguments:
                        source = self.sources.passed_through(flow.value, source.path, flow.frame)[0]
                        flow.is_cut_off |= is_too_deep
                key = (source.value, source.path, source.frame, tag)
                if (found := known.get(key)) is None:
                    known[key] = found = Flow(source, tag, flow)
                    flows.append(found)
                flow.sources.append(found)
        return flows

    @remembered()
    def trace(
        self, value: Value | Slot, path: Path = (), frame: Frame | None = None, limit: int = _MOST_ORIGIN_STEPS
    ) -> list[Flow[None]]:
        def step(flow: Flow[None]) -> list[tuple[Source, None]]:
            return [(source, None) for source in self.sources.of(flow.value, flow.path, flow.frame)]

        return self.walk([(Source(value, path, frame), None)], step, limit)

    def origins(self, value: Value | Slot, path: Path = (), frame: Frame | None = None) -> list[Flow[None]]:
        """The expressions that make the value, or its part at the path."""
        return [flow for flow in self.trace(value, path, frame) if not flow.path and not flow.sources and flow.fact]

    def is_fully_known(self, value: Value, path: Path = (), frame: Frame | None = None) -> bool:
        """Whether every way back ends in the project's own literals."""
        flows = self.trace(value, path, frame)
        return all(flow.sources or isinstance(flow.value, Const | Items | Mapping | Text | Operation) for flow in flows)

    def constants(self, value: Value, path: Path = (), frame: Frame | None = None) -> list[object]:
        return [flow.value.value for flow in self.origins(value, path, frame) if isinstance(flow.value, Const)]

    @remembered()
    def strings(self, value: Value, frame: Frame | None = None) -> list[str]:
        """The string literals nearby that go into a value: its keys, its items and the parts of its text."""

        def step(flow: Flow[None]) -> Iterator[tuple[Source, None]]:
            if _is_nearby(flow, frame):
                yield from ((source, None) for source in self._string_sources(flow))

        found: list[str] = []
        for flow in self.walk([(Source(value, (), frame), None)], step, _MOST_STRING_STEPS):
            if isinstance(flow.value, Const) and isinstance(flow.value.value, str):
                found.append(flow.value.value)
            elif isinstance(flow.value, Mapping) and not flow.path:
                found += flow.value.entries
        return found

    def _string_sources(self, flow: Flow[None]) -> list[Source]:
        value = flow.value
        sources = list(self.sources.direct(value, flow.path, flow.frame))
        if isinstance(value, Slot) or flow.path:
            return sources
        operands = () if sources else value.operands()
        written = [part for write in value.writes() for part in (write.key, write.value) if part]
        return [*sources, *(Source(part, (), flow.frame) for part in (*operands, *written))]


def _is_nearby(flow: Flow[None], start: Frame | None) -> bool:
    """No further from the start than one caller up, or a few calls down."""
    if isinstance(flow.value, Param) and any(isinstance(each.via, Site) for each in flow.onward()):
        return False
    return not flow.frame or flow.frame.depth <= _DEEPEST_STRING_CALL + (start.depth if start else 0)
