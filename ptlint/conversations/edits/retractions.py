"""Messages that are appended for one request, and popped before its reply is stored."""

from collections.abc import Iterator

from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of, close_operands
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Operation,
    Slice,
    Write,
)

_MOST_CALLERS_UP = 2


class Retractions:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    def all(self) -> Iterator[Rewrite]:
        lists = {write: flow for write, [(flow, each), *_] in self.history.mutations.items() if not each.alias.inside}
        appends = [write for write in lists if write.action is Action.APPEND]
        for write, flow in lists.items():
            if _drops_newest(write) and not write.place.handler and self._undoes_append(write, appends):
                yield Rewrite(Which.NEWEST, write, flow, is_stored=True)

    def _undoes_append(self, pop: Write, every: list[Write]) -> bool:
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


def _drops_newest(write: Write) -> bool:
    match write:
        case Write(action=Action.SPLICE, key=Slice(lower=Operation(operator="len"), upper=None), value=None):
            return True
    return write.action is Action.DELETE and write.constant_key == -1
