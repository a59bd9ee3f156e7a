"""What a handler does about the 400 for a prefix mismatch."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from ptlint.conversations.edits.rewrites import Rewrites
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.sends import Send
from ptlint.conversations.thinking.replay import Thinking
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.records import Body, Call, Fact, Handler, Items, Value
from ptlint.knowledge.effects import LOGGING_CALL

_MISMATCH = re.compile(r"bound to|different conversation|signature|thinking|prefix|binding", re.IGNORECASE)
_BAD_REQUEST = re.compile(r"BadRequest|\b400\b")


class Hidden(Enum):
    SAME_BODY = auto()
    UNLOGGED = auto()


class Recovery:
    def __init__(self, thinking: Thinking, rewrites: Rewrites) -> None:
        self.thinking, self.rewrites = thinking, rewrites
        self.history, self.graph, self.cadence = rewrites.history, rewrites.graph, rewrites.cadence

    def hidden_mismatches(self) -> Iterator[tuple[Handler, Send, Hidden]]:
        for function, sends in self.cadence.spine.items():
            body = self.graph.project.body(function)
            for handler in body.handlers:
                tried = next((send for send in sends if send.call.order in handler.tried), None)
                if tried and (hidden := self._judge(handler, tried, sends, body)):
                    yield handler, tried, hidden

    def status_retries(self) -> Iterator[tuple[Value, Send]]:
        """Tests on an HTTP reply that single out the 400, and then only wait and go round the loop again."""
        for function, sends in self.cadence.spine.items():
            body = self.graph.project.body(function)
            for jump in (each for each in body.jumps if each.kind == "continue" and not each.place.handler):
                guard = jump.place.guard
                sent = next((send for send in sends if send.call.place.loops[-1:] == jump.place.loops[-1:]), None)
                if (
                    not guard
                    or not sent
                    or sent.call not in computed_from([guard.test])
                    or "400" not in text_of(guard.test)
                ):
                    continue
                facts = [*body.writes, *(value for values in body.bindings.values() for value in values)]
                calls = [call for call in body.calls if self.graph.calls.callees(call)]
                is_idle = not any(guard in each.place.guards() for each in (*facts, *calls))
                if is_idle and any(map(_MISMATCH.search, self._words(guard.test))):
                    yield guard.test, sent

    def _judge(self, handler: Handler, tried: Send, sends: list[Send], body: Body) -> Hidden | None:
        bound = [value for values in body.bindings.values() for value in values]
        facts = [each for each in (*body.calls, *body.writes, *body.jumps, *bound) if each.place.handler is handler]
        tests = {guard.test for fact in facts for guard in fact.place.guards() if guard.test.place.handler is handler}
        words = [word for test in tests for word in self._words(test)]
        is_mismatch = any(map(_MISMATCH.search, words))
        is_any_400 = bool(handler.caught and _BAD_REQUEST.search(text_of(handler.caught))) and not tests
        if not (is_mismatch or is_any_400) or not self._retries(handler, tried, sends, body):
            return None
        own = [
            each
            for each in facts
            if isinstance(each, Call)
            and all(each is not send.call for send in sends)
            and each.spelled != tried.function.name
        ]
        in_tests = {value for test in tests for value in test.operands()} | tests
        callees = [
            site.function
            for call in own
            for site in self.graph.calls.callees(call)
            if call not in in_tests or self.graph.project.body(site.function).writes
        ]
        is_logged = any(LOGGING_CALL.search(each.spelled) for each in own) or any(
            "log" in each.text for each in callees
        )
        strips = any(each.flow.fact and each.flow.fact.place.handler is handler for each in self.thinking.strips)
        if strips or any(map(self.thinking.removes_thinking, callees)):
            return (
                Hidden.SAME_BODY if self._sends_stale_copy(handler, tried) else None if is_logged else Hidden.UNLOGGED
            )
        rebinds = any(
            value.place.handler is handler
            and any(use.place.handler is not handler for use in value.uses)
            and not self._is_delay(value)
            for value in bound
        )
        writes = any(each.place.handler is handler for each in body.writes)
        retries = [send.call for send in sends if send.call.place.handler is handler]
        differs = any(
            spelling_of(call) != spelling_of(tried.call) and getattr(call, "spelled", "") != tried.function.name
            for call in retries
        )
        changes = rebinds or writes or differs or any(not LOGGING_CALL.search(each.name) for each in callees)
        return None if changes else Hidden.SAME_BODY

    def _words(self, test: Value) -> list[str]:
        inputs = self.rewrites.positions.inputs(test, None)
        return [
            word for value in inputs if isinstance(word := getattr(value, "value", None), str)
        ] + self.graph.strings(test)

    @staticmethod
    def _is_delay(value: Value) -> bool:
        return bool(re.search(r"delay|attempt|tr(y|ies)|wait|backoff|err|exc|^e$", value.name or ""))

    @staticmethod
    def _retries(handler: Handler, tried: Send, sends: list[Send], body: Body) -> bool:
        again = [call for call in body.calls if call.place.handler is handler and call.spelled == tried.function.name]
        if again or any(send.call.place.handler is handler for send in sends):
            return True
        exits = [jump for jump in body.jumps if jump.place.handler is handler]
        leaves = any(
            jump.kind != "continue" and all(g.early or g.test.place.handler is not handler for g in jump.place.guards())
            for jump in exits
        )
        continues = any(jump.kind == "continue" for jump in exits)
        loops = tried.call.place.loops
        adds_turn = any(
            write.order < tried.call.order and loops and loops[-1] in write.place.loops for write in body.writes
        )
        return bool(loops) and not adds_turn and (continues or not leaves)

    def _sends_stale_copy(self, handler: Handler, tried: Send) -> bool:
        """Whether the retry sends copies that were made before the handler changed the stored messages."""
        loops = tried.call.place.loops
        for flow in self.history.of(Role.HISTORY):
            copy: Fact | None = flow.fact
            if (
                copy
                and flow.tag.phase is Phase.WIRE
                and copy.place.function is tried.function
                and loops
                and loops[-1] not in copy.place.loops
            ):
                is_touched = isinstance(copy, Value) and any(
                    use.place.handler is handler or hasattr(use, "options") for use in copy.uses
                )
                if (
                    isinstance(copy, Items | Call)
                    and self.rewrites.reaches.is_copied(flow)
                    and not is_touched
                    and not self.history.is_store(flow)
                ):
                    return True
        return False
