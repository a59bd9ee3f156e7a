"""An `except` clause around a request: what it tests, whether it tries again, and what it changes first."""

import re

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.sends import Send
from ptlint.conversations.timing.expressions import close_operands
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import Body, Call, Fact, Handler, Jump, Value
from ptlint.flow.evaluation import Evaluator
from ptlint.knowledge.effects import LOGGING_CALL

_BOOKKEEPING = re.compile(r"delay|attempt|tr(y|ies)|wait|backoff|err|exc|^e$")


class Clause:
    def __init__(self, handler: Handler, tried: Send, sends: list[Send], body: Body) -> None:
        self.handler, self.tried, self._body = handler, tried, body
        self._bound = list(filter(self.holds, body.bound_values()))
        self._writes = list(filter(self.holds, body.writes))
        self._jumps = list(filter(self.holds, body.jumps))
        calls = list(filter(self.holds, body.calls))
        self._recursions = [call for call in calls if call.spelled == tried.function.name]
        self._resends = [send.call for send in sends if self.holds(send.call) and send.call not in self._recursions]
        self.other_calls: list[Call] = [call for call in calls if call not in (*self._recursions, *self._resends)]
        guards = [
            guard for fact in (*calls, *self._writes, *self._jumps, *self._bound) for guard in fact.place.guards()
        ]
        self.tests = list(dict.fromkeys(guard.test for guard in guards if self.holds(guard.test)))

    def holds(self, fact: Fact) -> bool:
        return fact.place.handler is self.handler

    def logs(self) -> bool:
        in_tests = close_operands(*self.tests)
        return any(LOGGING_CALL.search(call.spelled) for call in self.other_calls if call not in in_tests)

    def retries(self) -> bool:
        if self._recursions or self._resends:
            return True
        call = self.tried.call
        if not call.place.loops:
            return False
        loop = call.place.loops[-1]
        if any(write.order < call.order and loop in write.place.loops for write in self._body.writes):
            return False  # the next pass adds a turn, so it sends another request
        return any(jump.kind == "continue" for jump in self._jumps) or not any(map(self._is_certain, self._jumps))

    def _is_certain(self, jump: Jump) -> bool:
        return all(guard.early or not self.holds(guard.test) for guard in jump.place.guards())

    def gives_up_on(self, error: Evaluator) -> bool:
        """Whether it surely raises."""
        exits = [jump for jump in self._jumps if jump.kind == "raise"]
        own = ([guard for guard in jump.place.guards() if self.holds(guard.test)] for jump in exits)
        return any(guards and error.ensures(guards, None) for guards in own)

    def changes_request(self) -> bool:
        """Whether it writes to anything, sets a variable for the next try, or sends with other arguments."""
        differs = any(spelling_of(call) != spelling_of(self.tried.call) for call in self._resends)
        is_mended = bool(self._writes) or any(map(self._outlives_clause, self._bound))
        return differs or is_mended or self._tries_alternatives()

    def _tries_alternatives(self) -> bool:
        """Whether the request is made from what its loop walks, such as a list of models."""
        elements = [loop.element for loop in self.tried.call.place.loops[-1:]]
        return any(each in elements for each in computed_from([self.tried.call]))

    def _outlives_clause(self, value: Value) -> bool:
        if any(each in self._resends for each in computed_from([value])):
            return False  # the new reply
        return not all(map(self.holds, value.uses)) and not _BOOKKEEPING.search(value.name or "")
