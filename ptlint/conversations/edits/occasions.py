"""Whether a list is made from turns that were sent before without passing through it."""

from functools import cached_property
from itertools import chain, islice, takewhile

from ptlint.conversations.edits.routines import Routines, way_to
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of, close_operands
from ptlint.conversations.timing.positions import Positions, conditions_along, conditions_at
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Fact,
    Guard,
    Value,
    Write,
)
from ptlint.flow.calls import frames_from
from ptlint.flow.slots import Slot

_NEAR_CALLS = 4


class Occasions:
    def __init__(self, cadence: Cadence, positions: Positions) -> None:
        self.cadence, self.positions, self.routines = cadence, positions, Routines(cadence)
        self.history, self.graph = positions.history, positions.graph

    def is_made_afterwards(self, flow: Turn, step: Fact) -> bool:
        """Whether the turns of a list were sent before without passing through the step that fills it."""
        way = way_to(step, flow)
        if self.is_occasional(flow) or self._is_only_for_retries(flow, step):
            return True
        return self.replaces_store(flow) and not self.routines.is_routine(way)

    def is_only_saved(self, flow: Turn) -> bool:
        """Whether a list goes through storage to a later run, while this run sends the one that it is made from."""
        way = list(flow.onward())
        if not any(each in way for each in self.history.loads):
            return False
        originals = {each.value for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY)}
        stores = [each for each in self.history.of(Role.HISTORY) if each.value in originals]
        sent = [each for each in stores if set(each.onward()).isdisjoint(self.history.loads)]
        return any(map(self.history.is_store, sent))

    def _is_only_for_retries(self, flow: Turn, step: Fact) -> bool:
        same = (each for each in self.history.of(Role.HISTORY) if each.value is flow.value)
        return all(self.routines.is_second_try(way_to(step, each)) for each in chain([flow], same))

    def is_occasional(self, flow: Turn) -> bool:
        """Whether a list is made only once the history has grown, by a test in its function or a near caller."""
        frames = (flow.frame, flow.frame.outer) if flow.frame else (None,)
        nearby = takewhile(lambda each: each.frame in frames and not isinstance(each.value, Slot), flow.onward())
        conditions = conditions_along(nearby)
        for frame in islice(frames_from(flow.frame), _NEAR_CALLS):
            conditions += conditions_at(frame.site.call, frame.outer)
        moving = (guard for guard, frame in conditions if self.positions.is_moving([(guard, frame)]))
        return any(self._has_alternative(guard, flow) for guard in moving)

    def _has_alternative(self, guard: Guard, flow: Turn) -> bool:
        """False for a test that the request itself has to pass."""
        function = guard.test.place.function
        sends = self.cadence.calls_that_send(function)
        if self.routines.precedes_request(guard) or _only_refuses(guard):
            return False
        steps = [each.fact for each in flow.onward() if each.fact and each.fact.place.function is function]
        is_joined = any(guard not in step.place.guards() for step in steps)
        picks_a_send = len(sends) > 1 and not guard.early and not guard.test.place.loops
        return flow.tag.phase is Phase.KEPT or is_joined or picks_a_send

    def replaces_store(self, flow: Turn) -> bool:
        """Whether the list is made from the stored history and then takes its place, while the conversation lives."""
        if flow.value in self.on_the_wire:  # it is done for every request anyway
            return False
        if isinstance(flow.value, Value) and self._is_only_inspected(flow.value):
            return False
        for step in flow.onward():
            match step.via:
                case Write(action=Action.SPLICE) as write:
                    return self.cadence.is_late(write)
                case Write(action=Action.ASSIGN) as write:
                    is_from_store = any(
                        isinstance(each.value, Slot)
                        for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY)
                    )
                    return is_from_store and self.cadence.is_late(write)
        return flow.tag.phase is Phase.KEPT and self._comes_back(flow)

    def _comes_back(self, flow: Turn) -> bool:
        """Whether a variable takes a list on to the next request, and not just to the next stage of a pipeline."""
        way = list(flow.onward())
        if any(isinstance(each.value, Slot) for each in way):
            return False
        turn = next((each.value for each in way if each.tag.phase is Phase.WIRE), None)
        if not isinstance(turn, Choice) or not turn.loop:
            return True
        return turn.place.function in self.cadence.spine

    def _is_only_inspected(self, turns: Value) -> bool:
        """Whether a list is wrapped in an object of the history's class just to be shown to a query."""
        wrappers = [use for use in turns.uses if isinstance(use, Call) and self.graph.calls.constructed(use)]
        uses = [use for wrapper in wrappers for use in wrapper.uses]
        return bool(uses) and all(map(self._is_query, uses))

    def _is_query(self, use: Fact) -> bool:
        """Whether a use is a call of a function that returns a plain value, and stores and sends nothing."""
        functions = [site.function for site in self.graph.calls.callees(use)] if isinstance(use, Call) else []
        writes = [write for function in functions for write in self.graph.project.body(function).writes]
        if not functions or any(write.action is Action.ASSIGN for write in writes):
            return False
        return all(each.returns and each.returns.is_scalar and each not in self.cadence.spine for each in functions)

    @cached_property
    def on_the_wire(self) -> set[Value | Slot]:
        """The lists that helpers make between the stored history and a request."""
        return {flow.value for flow in self.history.of(Role.HISTORY) if flow.frame and not self.history.is_kept(flow)}


def _only_refuses(guard: Guard) -> bool:
    """Whether a guard holds because the code would otherwise have raised."""
    raises = [jump.place.guard for jump in body_of(guard.test).jumps if jump.kind == "raise"]
    return guard.early and not {each.test for each in raises if each}.isdisjoint(close_operands(guard.test))
