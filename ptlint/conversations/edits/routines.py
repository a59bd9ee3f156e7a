"""Whether a step that treats all messages alike gets at each one before it is first sent."""

from functools import cached_property

from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Client
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import close_operands, root_of
from ptlint.conversations.timing.guards import exclusive, tested_for_presence
from ptlint.facts.records import Action, Call, Fact, Field, Guard, Items, Mapping, Value, Write
from ptlint.flow.calls import frames_from
from ptlint.flow.targets import is_receiver

_DEEPEST_CALL = 4
_NEAR_CALLS = 3
_MOST_CALLERS = 5


def way_to(fact: Fact, flow: Turn) -> list[Fact]:
    """A fact, and then the calls by which a flow has entered its function."""
    return [fact, *(frame.site.call for frame in frames_from(flow.frame))]


class Routines:
    """Each question takes a step followed by the calls that lead to it."""

    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    def precedes_first_send(self, way: list[Fact]) -> bool:
        return self.is_routine(way) or not self.cadence.is_late(self._in_sender(way))

    def is_routine(self, way: list[Fact], depth: int = _DEEPEST_CALL) -> bool:
        """Whether a step runs before every request, with nothing added in between. Other calls then change nothing."""
        step = next((each for each in way if each.place.function in self.cadence.spine), None)
        requests = self.history.route.requests
        senders = {request.call.place.function for request in requests if not request.hooks}
        if any(request.hooks for request in requests) and senders.isdisjoint(each.place.function for each in way):
            return not any(self._occasional_tests(each, early=False) for each in way[:_NEAR_CALLS])
        if not step:
            callers = self.graph.calls.callers(way[-1].place.function)[:_MOST_CALLERS] if depth else ()
            return any(self.is_routine([*way, site.call], depth - 1) for site in callers)
        send = self._next_send(step)
        if not send or self._occasional_tests(step, early=True) - set(send.place.guards()):
            return False
        inner = [each for each in way if each.place.function is not step.place.function]
        tests = [guard for each in inner for guard in self._occasional_tests(each, early=False)]
        if not all(map(self.precedes_request, tests)) or any(map(self._adds_after, inner)):
            return False
        later = (each for each in self.appends if each is not way[0] and _is_between(step, each, send))
        return not any(later) and not self._runs_tools(send, step)

    def precedes_request(self, guard: Guard) -> bool:
        """Whether the request itself has to pass a test, as that of a loop with a limit on its turns."""
        sends = self.cadence.calls_that_send(guard.test.place.function)
        return bool(sends) and all(guard in send.place.guards() for send in sends)

    def skips_tool_rounds(self, way: list[Fact]) -> bool:
        """Whether a step runs once for each user turn, so that tool results are sent before it gets at them."""
        step = self._in_sender(way)
        send = self._next_send(step)
        return send is not None and self._runs_tools(send, step)

    def is_second_try(self, way: list[Fact]) -> bool:
        """Whether a function sends the history without the step, and then again with it."""
        step = way[-1]
        again = self._next_send(step)
        if len(way) > _NEAR_CALLS or not isinstance(again, Call):
            return False
        sends = [each for each in self.cadence.calls_that_send(step.place.function) if isinstance(each, Call)]
        alike = [each for each in sends if each.spelled == again.spelled]
        return any(each.order < step.order and not exclusive(each, step) for each in alike)

    def _occasional_tests(self, fact: Fact, early: bool) -> set[Guard]:
        """Those that decide when a step runs. The tests in its loops over messages only pick what it gets at."""
        loops = [loop for loop in fact.place.loops if not self.cadence.is_turn_loop(loop, fact.place.function)]
        guards = set(fact.place.guards()).difference(fact.place.guards(loops[0]) if loops else ())
        return {each for each in guards if (early or not each.early) and not self._is_setting(each.test)}

    def _is_setting(self, test: Value) -> bool:
        """Whether a test only asks for attributes of the agent that it is given when it is made."""
        tested = tested_for_presence(test)
        if not tested or not all(isinstance(each, Field) and is_receiver(root_of(each)) for each in tested):
            return False
        slots = [slot for each in close_operands(*tested) for slot in self.graph.slots.read_by(each)]
        writes = [write for slot in slots for write in self.graph.slots.assignments(slot)]
        is_filled_later = any(isinstance(write.value, Items | Mapping) for write in writes)
        return bool(writes) and all(write.place.function.is_constructor for write in writes) and not is_filled_later

    @cached_property
    def appends(self) -> list[Write]:
        """Those of new messages, as opposed to those by which a copy is filled."""
        return [write for write in self.cadence.additions.writes if write.action is Action.APPEND and write.call]

    def _adds_after(self, fact: Fact) -> bool:
        """Whether a helper goes on to add a message, which is then sent before the step has got at it."""
        function = fact.place.function
        later = [each for each in self.appends if each.place.function is function and each.order > fact.order]
        return function not in self.cadence.spine and any(not each.place.loops for each in later)

    def _next_send(self, step: Fact) -> Value | None:
        sends = self.cadence.calls_that_send(step.place.function)
        return min((call for call in sends if call.order > step.order), key=lambda call: call.order, default=None)

    def _runs_tools(self, send: Value, step: Fact, depth: int = _DEEPEST_CALL) -> bool:
        """Whether a send stands for several requests, with messages added between them, for one run of a step."""
        loops = [loop for loop in send.place.loops if loop not in step.place.loops]
        if any(loop in write.place.loops for loop in loops for write in self.appends):
            return True
        if any(request.call is send and request.client is Client.AGENT for request in self.history.route.requests):
            return not any(step.place.function in request.hooks for request in self.history.route.requests)
        sites = self.graph.calls.callees(send) if isinstance(send, Call) and depth else ()
        inner = [each for site in sites for each in self.cadence.calls_that_send(site.function)]
        return any(self._runs_tools(each, step, depth - 1) for each in inner)

    def _in_sender(self, way: list[Fact]) -> Fact:
        """The step, or the call that leads to it, in a function that sends the history if there is one."""
        for step in way:
            if step.place.function in self.cadence.spine:
                return step
        callers = self.graph.calls.callers(way[-1].place.function)
        return callers[0].call if len(callers) == 1 else way[-1]


def _is_between(first: Fact, fact: Fact, last: Fact) -> bool:
    return fact.place.function is first.place.function and first.order < fact.order < last.order
