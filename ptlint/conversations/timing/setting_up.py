"""Code that gets an object ready for its first request, though it lies where later requests pass too."""

from collections.abc import Callable

from ptlint.conversations.timing.expressions import (
    arguments_in,
    body_of,
    results_of,
    root_of,
)
from ptlint.conversations.timing.guards import certainties, known_empty
from ptlint.conversations.timing.purposes import makes_new_object
from ptlint.conversations.timing.spine import Spine
from ptlint.conversations.timing.writes import is_blank
from ptlint.facts.records import Call, Choice, Const, Fact, Global, Guard, Place, Value, Write
from ptlint.flow.targets import is_receiver

_DEEPEST_HELPER = 3


class SetUp:
    def __init__(self, spine: Spine, is_late: Callable[[Fact], bool]) -> None:
        self.graph, self.calls = spine.graph, spine.graph.calls
        self._sends, self._is_late = spine.calls_that_send, is_late

    def configures_new(self, fact: Fact, receiver: Value | None) -> bool:
        """Whether a call or write configures an object that its function has just made."""
        made = root_of(receiver) if receiver else None
        if made is None or not all(map(self._makes_object, made.operands() if isinstance(made, Choice) else [made])):
            return False
        if made.place.function is not fact.place.function:  # a closure runs whenever it is called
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

    def is_routine(self, fact: Fact, given: list[Value], helpers: int = 0) -> bool:
        """Whether a call or write is made alike before the requests of each turn, the first included."""
        is_plain = not fact.place.loops and not arguments_in(*given)
        return is_plain and all(guard.early for guard in fact.place.guards()) and self.opens_each_turn(fact, helpers)

    def is_on_first_use(self, fact: Fact) -> bool:
        """Whether a fact comes before the first request, and a flag keeps it from running again."""
        place: Place | None = fact.place
        while place:
            if place.guard and any(self._is_shut_for_good(*flag, fact, place) for flag in _flags_of(place.guard)):
                return True
            place = place.outer
        return False

    def _is_shut_for_good(self, flag: Value, is_open_if: bool, fact: Fact, gate: Place) -> bool:
        """Whether the test of a flag is made to fail along with a fact, and no late write lets it pass again."""
        writes = [write for slot in self.graph.slots.read_by(flag) for write in self.graph.slots.assignments(slot)]
        shutting = [each for each in writes if is_blank(each.value) == is_open_if]
        opening = (each for each in writes if each not in shutting)
        return any(self._shuts_out(each, fact, gate) for each in shutting) and not any(map(self._is_late, opening))

    def _shuts_out(self, shutting: Write, fact: Fact, gate: Place) -> bool:
        function = shutting.place.function
        if function is fact.place.function or any(call.spelled == function.name for call in body_of(fact).calls):
            return self.opens_each_turn(fact, _DEEPEST_HELPER, gate)
        return isinstance(shutting.value, Const) and self.is_routine(shutting, [])

    def opens_each_turn(self, fact: Fact, depth: int = _DEEPEST_HELPER, place: Place | None = None) -> bool:
        """Whether a fact comes before what its function sends, whatever the turn brings."""
        guards = (place or fact.place).guards()
        if fact.place.handler or not all(guard.early or _flags_of(guard) for guard in guards):
            return False
        if sends := self._sends(fact.place.function):
            return all(fact.order < each.order for each in sends)
        sites = self.calls.callers(fact.place.function) if depth else ()
        return any(self.opens_each_turn(site.call, depth - 1) for site in sites)


def _flags_of(guard: Guard) -> list[tuple[Value, bool]]:
    """The attributes and globals that a guard finds set or not, if it asks nothing else."""
    flags = []
    for test, truth in certainties(guard):
        is_set = not any(known_empty(Guard(test, truth)))
        flag = next(known_empty(Guard(test, truth != is_set)), test)
        flags.append((flag.meaning or flag if isinstance(flag, Call) else flag, is_set))
    is_plain = all(isinstance(root := root_of(flag), Global) or is_receiver(root) for flag, _ in flags)
    return flags if is_plain else []
