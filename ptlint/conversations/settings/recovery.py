"""What a handler does about the 400 for a prefix mismatch."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise

from ptlint.conversations.edits.rewrites import Rewrites
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.sends import Send
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.settings.clauses import Clause
from ptlint.conversations.thinking.replay import Thinking
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Body,
    Call,
    Choice,
    Const,
    Field,
    Guard,
    Handler,
    Items,
    Jump,
    Opaque,
    Param,
    Text,
    Value,
)
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.knowledge.effects import LOGGING_CALL

_MISMATCH = re.compile(r"bound to|different conversation|signature|thinking|prefix|binding", re.IGNORECASE)
_MISMATCH_TEXT = (
    "400 invalid_request_error: messages.1.content.0: Invalid `signature` in `thinking` block, which is bound to a "
    "different conversation; see thinking.block_binding.prefix_mismatch_behavior"
)
_BAD_REQUEST = re.compile(r"BadRequest|\b400\b")


class Hidden(Enum):
    SAME_BODY = auto()
    UNLOGGED = auto()


class Recovery:
    def __init__(self, thinking: Thinking, rewrites: Rewrites) -> None:
        self.thinking, self.rewrites = thinking, rewrites
        self.history, self.graph, self.cadence = rewrites.history, rewrites.graph, rewrites.cadence

    def hidden_mismatches(self) -> Iterator[tuple[Handler, Send, Hidden]]:
        for clause in self._clauses():
            if clause.retries() and self._singles_out_mismatch(clause) and (hidden := self._judge(clause)):
                yield clause.handler, clause.tried, hidden

    def status_retries(self) -> Iterator[tuple[Value, Send]]:
        """Tests on an HTTP reply that single out the 400, and then only wait and send the same again."""
        for function, sends in self.cadence.spine.items():
            body = self.graph.project.body(function)
            for jump in body.jumps:
                guard, sent = jump.place.guard, _send_repeated_by(jump, sends)
                if guard and sent and self._tests_for_mismatch(guard.test, sent) and self._is_idle(guard, body):
                    yield guard.test, sent
            for sent, again in pairwise(sorted(sends, key=lambda send: send.call.order)):
                guard = again.call.place.guard
                if not guard or not guard.truth or spelling_of(again.call) != spelling_of(sent.call):
                    continue
                if self._tests_for_mismatch(guard.test, sent) and self._is_idle(guard, body, again):
                    yield guard.test, sent

    def _clauses(self) -> Iterator[Clause]:
        for function, sends in (*self.cadence.spine.items(), *self._wrappers()):
            body = self.graph.project.body(function)
            for handler in body.handlers:
                if tried := next((send for send in sends if send.call.order in handler.tried), None):
                    yield Clause(handler, tried, sends, body)

    def _wrappers(self) -> Iterator[tuple[Function, list[Send]]]:
        """The closures of the project's decorators on a function that sends, each with its calls of that function."""
        named = (self.graph.names.lookup(each.module, name) for each in self.cadence.spine for name in each.decorators)
        for body in self.graph.project.bodies(*(each for each in dict.fromkeys(named) if isinstance(each, Function))):
            calls = [each for each in body.calls if isinstance(each.function, Param)]
            if calls and (wrapper := calls[0].place.function).outer and wrapper not in self.cadence.spine:
                yield wrapper, [Send(each) for each in calls]

    def _tests_for_mismatch(self, test: Value, sent: Send) -> bool:
        return "400" in text_of(test) and sent.call in computed_from([test]) and self._names_mismatch(test)

    def _is_idle(self, guard: Guard, body: Body, resend: Send | None = None) -> bool:
        own_calls = [call for call in body.calls if self.graph.calls.callees(call)]
        facts = [each for each in (*body.writes, *body.bound_values(), *own_calls) if guard in each.place.guards()]
        return all(resend and each.order >= resend.call.order for each in facts)

    def _singles_out_mismatch(self, clause: Clause) -> bool:
        mismatch = self._error(400, _MISMATCH_TEXT)
        if clause.gives_up_on(mismatch):
            return False
        if clause.tests:
            is_decided = all(mismatch.truth(test, None) is not None for test in clause.tests)
            is_by_status = is_decided and all(clause.gives_up_on(self._error(status, "")) for status in (404, 500))
            return is_by_status or any(map(self._names_mismatch, clause.tests))
        caught = clause.handler.caught
        return caught is not None and bool(_BAD_REQUEST.search(text_of(caught)))

    def _error(self, status: int, text: str) -> Evaluator:
        """What the tests in a clause make of an error."""

        def given(value: Value) -> object:
            match value:
                case Field(key="status_code" | "status"):
                    return status
                case Text(parts=[Opaque()]) | Field(base=Opaque(), key="message"):
                    return text
            return UNKNOWN

        return Evaluator(self.graph, given)

    def _names_mismatch(self, test: Value) -> bool:
        constants = [each.value for each in self.rewrites.positions.inputs(test, None) if isinstance(each, Const)]
        return any(isinstance(word, str) and _MISMATCH.search(word) for word in (*constants, *self.graph.strings(test)))

    def _judge(self, clause: Clause) -> Hidden | None:
        helpers = self._helpers(clause)
        if not self._strips_thinking(clause, helpers):
            may_mend = clause.changes_request() or any(not LOGGING_CALL.search(each.name) for each in helpers)
            return None if may_mend or any(map(self._is_given_history, clause.other_calls)) else Hidden.SAME_BODY
        if any(self._is_stale_copy(flow, clause) for flow in self.history.of(Role.HISTORY)):
            return Hidden.SAME_BODY
        calls = (call for each in helpers for call in self.graph.project.body(each).calls)
        is_logged = clause.logs() or any(LOGGING_CALL.search(call.spelled) for call in calls)
        return None if is_logged else Hidden.UNLOGGED

    def _is_given_history(self, call: Call) -> bool:
        return not LOGGING_CALL.search(call.spelled) and any(map(self.history.holds_turns, call.arguments))

    def _helpers(self, clause: Clause) -> list[Function]:
        """The project's functions that the clause calls, less those that only answer one of its tests."""
        in_tests = {part for test in clause.tests for part in (test, *test.operands())}
        return [
            site.function
            for call in clause.other_calls
            for site in self.graph.calls.callees(call)
            if call not in in_tests or self.graph.project.body(site.function).writes
        ]

    def _strips_thinking(self, clause: Clause, helpers: list[Function]) -> bool:
        strips = [each.flow.fact for each in self.thinking.strips if each.flow.fact]
        unwalked = helpers if clause.tried.function in self.cadence.spine else [*helpers, clause.tried.function]
        is_named = any(each.has("redacted_thinking") for each in unwalked)
        return is_named or any(map(clause.holds, strips)) or any(map(self.thinking.removes_thinking, helpers))

    def _is_stale_copy(self, flow: Turn, clause: Clause) -> bool:
        """Whether the retry sends a copy that was made before the loop, so before the stored messages were changed."""
        copy, sent = flow.value, clause.tried.call.place
        if not isinstance(copy, Items | Call) or flow.tag.phase is not Phase.WIRE:
            return False
        if copy.place.function is not sent.function or not sent.loops or sent.loops[-1] in copy.place.loops:
            return False
        is_renewed = any(clause.holds(use) or isinstance(use, Choice) for use in copy.uses)
        return not is_renewed and self.rewrites.reaches.is_copied(flow) and not self.history.is_store(flow)


def _send_repeated_by(jump: Jump, sends: list[Send]) -> Send | None:
    if jump.kind != "continue" or jump.place.handler:
        return None
    return next((send for send in sends if send.call.place.loops[-1:] == jump.place.loops[-1:]), None)
