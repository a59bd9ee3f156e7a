"""Code that gets an object ready for its first request, though it lies where later requests pass too."""

from collections.abc import Callable

from ptlint.conversations.timing.expressions import (
    arguments_in,
    body_of,
    results_of,
    root_of,
)
from ptlint.conversations.timing.guards import empty_at, known_empty, tested_for_presence
from ptlint.conversations.timing.purposes import makes_new_object, sets_up_or_tears_down
from ptlint.conversations.timing.writes import is_blank
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Choice, Const, Fact, Field, Guard, Value, Write
from ptlint.flow.graph import Graph
from ptlint.flow.slots import Slot
from ptlint.flow.targets import is_receiver

_DEEPEST_HELPER = 3


class SetUp:
    def __init__(self, graph: Graph, calls_that_send: Callable[[Function], list[Value]]) -> None:
        self.graph, self.calls, self._sends = graph, graph.calls, calls_that_send

    def configures_new(self, fact: Fact, receiver: Value | None) -> bool:
        """Whether a call or write configures an object that its function has just made."""
        made = root_of(receiver) if receiver else None
        if made is None or not all(map(self._makes_object, made.operands() if isinstance(made, Choice) else [made])):
            return False
        sends = self._sends(fact.place.function)
        loops = [loop for loop in fact.place.loops if loop not in made.place.loops]
        if any(not loop.source or any(loop in each.place.loops for each in sends) for loop in loops):  # over inputs
            return False
        return not any(made.order < each.order < fact.order for each in sends)

    def _makes_object(self, call: Value) -> bool:
        if not isinstance(call, Call):
            return False
        if self.calls.constructed(call) or makes_new_object(call.spelled) or call.spelled.endswith("copy"):
            return True
        made = results_of(self.graph, call)
        return bool(made) and all(isinstance(each, Call) and self.calls.constructed(each) for each in made)

    def is_routine(self, fact: Fact, given: list[Value]) -> bool:
        """Whether a call or write is made alike before the requests of each turn, the first included."""
        is_plain = not fact.place.loops and not arguments_in(*given)
        return is_plain and all(guard.early for guard in fact.place.guards()) and self._opens_each_turn(fact, 0)

    def is_on_first_use(self, fact: Fact) -> bool:
        """Whether a fact comes before the first request, and a flag keeps it from running again."""
        flags = [slot for each in empty_at(fact) for slot in self.graph.slots.read_by(each)]
        return any(self._shuts_out(raising, fact) for flag in flags for raising in self._raisings(flag))

    def _raisings(self, flag: Slot) -> list[Write]:
        """The writes to a flag, if none of them lowers it again."""
        writes = [each for each in self.graph.slots.assignments(flag) if not sets_up_or_tears_down(each.place.function)]
        return [] if any(is_blank(each.value) for each in writes) else writes

    def _shuts_out(self, raising: Write, fact: Fact) -> bool:
        raiser = raising.place.function
        if raiser is fact.place.function or any(call.spelled == raiser.name for call in body_of(fact).calls):
            return self._opens_each_turn(fact)
        return isinstance(raising.value, Const) and self.is_routine(raising, [])

    def _opens_each_turn(self, fact: Fact, depth: int = _DEEPEST_HELPER) -> bool:
        """Whether a fact comes before what its function sends, and depends on nothing that the turn brings."""
        if not all(guard.early or _tests_own_attributes(guard) for guard in fact.place.guards()):
            return False
        if sends := self._sends(fact.place.function):
            return all(fact.order < each.order for each in sends)
        sites = self.calls.callers(fact.place.function) if depth else ()
        return any(self._opens_each_turn(site.call, depth - 1) for site in sites)


def _tests_own_attributes(guard: Guard) -> bool:
    tested = tested_for_presence(guard.test) or list(known_empty(guard))
    return bool(tested) and all(isinstance(each, Field) and is_receiver(root_of(each)) for each in tested)
