"""Messages that are appended for one request, and popped before its reply is stored."""

from collections.abc import Iterator

from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of, close_operands, is_last_index
from ptlint.conversations.timing.guards import runs_whenever
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Fact, Slice, Value, Write

_MOST_CALLERS_UP = 2


class Retractions:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    def all(self) -> Iterator[Rewrite]:
        lists = {write: flow for write, [(flow, each), *_] in self.history.mutations.items() if not each.alias.inside}
        appends = [write for write in lists if write.action in (Action.APPEND, Action.EXTEND)]
        kept = [flow for flow in self.history.of(Role.HISTORY) if flow.tag.phase is Phase.KEPT and not flow.frame]
        slices = {flow.value: flow for flow in kept if isinstance(flow.value, Slice)}
        for pop, flow in (*lists.items(), *slices.items()):
            if not _drops_newest(pop) or pop.place.handler:
                continue
            if self._undoes_append(pop, appends) or self._ends_scope(pop, appends) or self._is_a_step(pop, appends):
                yield Rewrite(Which.NEWEST, pop, flow, is_stored=True)

    def _ends_scope(self, pop: Fact, appends: list[Write]) -> bool:
        """For a context manager that appends and pops: whether its user sends, and then appends."""
        function = pop.place.function
        if not any("contextmanager" in name for name in function.decorators):
            return False
        added = [each for each in appends if each.place.function is function and each.order < pop.order]
        if not any(runs_whenever(pop, each) for each in added):
            return False
        return any(
            site.call.order < send.order < reply.order and reply.place.function is send.place.function
            for site in self.graph.calls.callers(function)
            for send in self.cadence.calls_that_send(site.call.place.function)
            for reply in appends
        )

    def _is_a_step(self, pop: Fact, appends: list[Write]) -> bool:
        """For a helper that only pops: whether its caller always adds, sends, calls it, and adds again."""
        calls, adders = self.graph.calls, {each.place.function for each in appends}
        added = [*appends, *(site.call for adder in adders for site in calls.callers(adder))]
        for site in calls.callers(pop.place.function) if pop.place.function not in adders else ():
            step, place = site.call, site.call.place
            sent = [each.order for each in self.cadence.calls_that_send(place.function) if each.place is place]
            orders = [each.order for each in added if each.place is place and each.order not in sent]
            earlier = [order for order in orders if order < step.order]
            if earlier and any(max(earlier) < order < step.order < max(orders) for order in sent):
                return True
        return False

    def _undoes_append(self, pop: Fact, every: list[Write]) -> bool:
        """Whether the order is append, send, pop, append. Without the last, the pop is only a rewind."""
        function = pop.place.function
        sent = [call.order for call in self.cadence.calls_that_send(function) if call.order < pop.order]
        appends = [each for each in every if each.place.function is function]
        before = sorted((each for each in appends if each.order < pop.order), key=lambda each: each.order)
        if not sent or not before or any(each.order > max(sent) for each in before):
            return False
        needed = {guard for guard in pop.place.guards() if not guard.early} - set(before[-1].place.guards())
        if any(each.order > pop.order and needed <= set(each.place.guards()) for each in appends):
            return True
        is_unconditional = all(before[-1].value in close_operands(guard.test) for guard in needed)
        return is_unconditional and self._caller_adds_turn(function, every)

    def _caller_adds_turn(self, function: Function, appends: list[Write], depth: int = _MOST_CALLERS_UP) -> bool:
        """Whether what a function returns goes into a message that a caller appends."""
        for site in self.graph.calls.callers(function) if depth else ():
            caller = site.call.place.function
            added = [each.value for each in appends if each.place.function is caller and each.value]
            if site.call in computed_from(added):
                return True
            result = body_of(site.call).result
            if result and site.call in computed_from([result]) and self._caller_adds_turn(caller, appends, depth - 1):
                return True
        return False


def _drops_newest(fact: Fact) -> bool:
    match fact:
        case Write(action=Action.SPLICE, key=Slice(lower=Value() as end, upper=None), value=None):
            return is_last_index(end)
        case Slice(lower=None, upper=Value() as end):
            return is_last_index(end)
    return isinstance(fact, Write) and fact.action is Action.DELETE and fact.constant_key == -1
