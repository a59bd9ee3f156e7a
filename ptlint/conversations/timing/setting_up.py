"""Code that gets an object ready for its first request, though it lies where later requests pass too."""

from collections.abc import Callable

from ptlint.conversations.timing.expressions import body_of, root_of, wider_operands
from ptlint.conversations.timing.guards import empty_at, tested_for_presence
from ptlint.conversations.timing.purposes import makes_new_object, sets_up_or_tears_down
from ptlint.conversations.timing.writes import is_blank
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Choice, Fact, Field, Param, Value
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
        if not isinstance(made, Call) or not self._makes_object(made):
            return False
        if any(not loop.source and loop not in made.place.loops for loop in fact.place.loops):  # a loop over inputs
            return False
        sends = self._sends(fact.place.function)
        return not sends or (made.place.loops == fact.place.loops and all(fact.order <= each.order for each in sends))

    def _makes_object(self, call: Call) -> bool:
        if self.calls.constructed(call) or makes_new_object(call.spelled) or call.spelled.endswith("copy"):
            return True
        results = [self.graph.project.body(site.function).result for site in self.calls.callees(call)]
        made = [each for result in results for each in (result.operands() if isinstance(result, Choice) else [result])]
        return bool(made) and all(isinstance(each, Call) and self.calls.constructed(each) for each in made)

    def is_routine(self, call: Call) -> bool:
        """Whether a call is made alike before the requests of each turn, the first included."""
        is_plain = not call.place.loops and not any(map(_is_argument, wider_operands(*call.given())))
        return is_plain and all(guard.early for guard in call.place.guards()) and self._opens_each_turn(call, 0)

    def is_on_first_use(self, fact: Fact) -> bool:
        """Whether a fact comes before the first request, and a flag keeps it from running again."""
        flags = [slot for each in empty_at(fact) for slot in self.graph.slots.read_by(each)]
        return any(self._is_raised_for_good(flag, fact) for flag in flags) and self._opens_each_turn(fact)

    def _is_raised_for_good(self, flag: Slot, fact: Fact) -> bool:
        writes = [each for each in self.graph.slots.assignments(flag) if not sets_up_or_tears_down(each.place.function)]
        if not writes or any(is_blank(each.value) for each in writes):
            return False
        raisers = {each.place.function for each in writes}
        names = {each.name for each in raisers}
        return fact.place.function in raisers or any(call.spelled in names for call in body_of(fact).calls)

    def _opens_each_turn(self, fact: Fact, depth: int = _DEEPEST_HELPER) -> bool:
        """Whether a fact comes before what its function sends, and depends on nothing that the turn brings."""
        if not all(guard.early or _tests_own_attributes(guard.test) for guard in fact.place.guards()):
            return False
        if sends := self._sends(fact.place.function):
            return all(fact.order < each.order for each in sends)
        sites = self.calls.callers(fact.place.function) if depth else ()
        return any(self._opens_each_turn(site.call, depth - 1) for site in sites)


def _tests_own_attributes(test: Value) -> bool:
    tested = tested_for_presence(test)
    return bool(tested) and all(isinstance(each, Field) and is_receiver(root_of(each)) for each in tested)


def _is_argument(value: Value) -> bool:
    return isinstance(value, Param) and not is_receiver(value)
