"""Whether a piece of code runs once for each history, or can run after that history has been sent."""

import re
from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.history.lists import Shape, computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.sends import Send, Sends
from ptlint.conversations.history.walk import History
from ptlint.facts.outline import Class, Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Fact,
    Field,
    Guard,
    Index,
    Items,
    Loop,
    Operation,
    Slice,
    Spread,
    Value,
    Write,
)
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_MOST_SPINE_SENDS = 150
_HANDLER_NAME = re.compile(r"_*(on|do|cmd|handle|action|execute|run|call)(_|$)")
_SIDE_TASK = re.compile(r"summar|compact|title|recap|digest|condens|count|classif|judge|extract|suggest|reflect")
_RESTORES = re.compile(r"load|restore|resume|reset|clear")
_SUMMARISES = re.compile(r"\A[^\n]*(summari[sz]e|compact)", re.IGNORECASE)
_PLAIN_DECORATORS = frozenset({"abstractmethod", "classmethod", "contextmanager", "override", "setter", "staticmethod"})


def plain(guard: Guard) -> tuple[Value, bool]:
    """A guard's test without its negations, and the truth that it must then have."""
    match guard.test:
        case Operation(operator="not" | "bool" as operator, parts=[inner]):
            return plain(Guard(inner, guard.truth == (operator == "bool")))
    return guard.test, guard.truth


def conditions(guard: Guard) -> Iterator[tuple[Value, bool]]:
    """All that a guard makes certain: each side of a true `and`, and of a false `or`."""
    test, truth = plain(guard)
    if isinstance(test, Operation) and test.operator == ("and" if truth else "or"):
        for part in test.parts:
            yield from conditions(Guard(part, truth))
    else:
        yield test, truth


def known_empty(guard: Guard) -> Iterator[Value]:
    """The values that are `None` or empty when a guard holds."""
    for test, truth in conditions(guard):
        match test:
            case Operation(operator="==" | "!=", parts=[subject, Const(value=None | 0 | "")]):
                if truth == (test.operator == "=="):
                    yield subject.parts[0] if isinstance(subject, Operation) and subject.operator == "len" else subject
            case Operation(operator="in" | "not in", parts=[_, whole]) if truth == (test.operator == "not in"):
                yield whole
            case _ if not truth:
                yield test


def exclusive(first: Fact, second: Fact) -> bool:
    """Whether two facts of one function lie in branches of which only one runs."""
    held = {condition for guard in first.place.guards() for condition in conditions(guard)}
    return any((test, not truth) in held for guard in second.place.guards() for test, truth in conditions(guard))


def is_side_task(function: Function) -> bool:
    """Whether a function's name or docstring says that it asks about the conversation, and does not carry it on."""
    return bool(_SIDE_TASK.search(function.name) or _SUMMARISES.search(function.docstring))


def root_of(value: Value) -> Value:
    while isinstance(value, Field | Index):
        value = value.base
    return value


class Cadence:
    def __init__(self, sends: Sends, history: History) -> None:
        self.sends, self.history, self.graph = sends, history, history.graph

    @cached_property
    def spine(self) -> dict[Function, list[Send]]:
        """The functions that send this history, or call one that does, each with those calls."""
        found = dict.fromkeys(self.history.route.sends.values())
        pending = [send for send in found if send.homes]
        for send in pending:
            for _, outer in self.sends.outer(send, None) if len(pending) < _MOST_SPINE_SENDS else ():
                if outer not in found:
                    found[outer] = None
                    pending.append(outer)
        spine: dict[Function, list[Send]] = {}
        for send in found:
            spine.setdefault(send.function, []).append(send)
        return spine

    @cached_property
    def is_open(self) -> bool:
        """Whether the conversation is driven from outside the project, as a library's is."""
        sends = [send for sends in self.spine.values() for send in sends]
        tops = [send for send in sends if not self.sends.outer(send, None)]
        return all(send.parameters or send.outlives or send.loaded for send in tops)

    def is_turn_loop(self, loop: Loop, function: Function) -> bool:
        """Whether the same history is sent on each pass of a loop."""
        return any(
            loop in send.call.place.loops and self._survives(send, loop) for send in self.spine.get(function, [])
        )

    def _survives(self, send: Send, loop: Loop) -> bool:
        if any(
            loop in reset.place.loops and self._covers(reset, send.call) for reset in self._resets_in(send.function)
        ):
            return False
        outside = [birth for birth in send.births if loop not in birth.place.loops]
        return bool(send.parameters or send.outlives or outside or (send.loaded and not send.births))

    @remembered(False)
    def is_late(self, fact: Fact) -> bool:
        function = fact.place.function
        if self._is_first_turn(fact):
            return False
        resets = [reset for reset in self._resets_in(function) if self._covers(reset, fact)]
        if not resets and _RESTORES.search(function.name) and function not in self.spine:
            resets = self._resets_in(function)
        turn_loops = [loop for loop in fact.place.loops if self.is_turn_loop(loop, function)]
        if turn_loops:
            return not any(turn_loops[-1] in reset.place.loops for reset in resets)
        sends = self.spine.get(function, [])
        earlier = [send.call for send in sends if send.call.order < fact.order and not exclusive(send.call, fact)]
        if any(not any(reset.order > call.order for reset in resets) for call in earlier):
            return True
        return not resets and self.is_entered_late(function)

    def is_reset(self, fact: Fact) -> bool:
        return fact in self._resets.get(fact.place.function, [])

    def leads_to_reset(self, test: Value) -> bool:
        """Whether the history starts over in one of the branches of a test."""
        resets = self._resets.get(test.place.function, [])
        return any(reset.place.guard and reset.place.guard.test is test for reset in resets)

    def _is_first_turn(self, fact: Fact) -> bool:
        return any(self.history.holds_turns(value) for guard in fact.place.guards() for value in known_empty(guard))

    @remembered(False)
    def is_entered_late(self, function: Function) -> bool:
        if function.is_constructor or function.runs_at_import:
            return False
        if any(function in request.hooks for request in self.history.route.requests):
            return True
        if function in self.spine:
            return any(map(self._is_sent_again, self.spine[function]))
        closures = [send for inner, sends in self.spine.items() if inner.outer is function for send in sends]
        if closures and not any(send.parameters for send in closures):
            return False
        sites = self.graph.calls.callers(function)
        if not sites:
            return bool(closures) or self._runs_unprompted(function)
        return any(self.is_late(site.call) and not self._sets_up(site.call, site.receiver) for site in sites)

    def _is_sent_again(self, send: Send) -> bool:
        if send.outlives or any(birth.place.function is not send.function for birth in send.births):
            return True
        if send.loaded and not send.call.place.loops:
            return True
        if not send.parameters:
            return False
        outer = [each for each in self.sends.outer(send, None) if each[1].function in self.spine]
        if not outer:
            return True
        is_demo = [site.call.place.function.runs_at_import and not each.parameters for site, each in outer]
        return (all(is_demo) and bool(send.slots)) or any(self.is_late(site.call) for site, _ in outer)

    def _sets_up(self, call: Fact, receiver: Value | None) -> bool:
        """Whether a call configures an object that its function has just made."""
        made = root_of(receiver) if receiver else None
        function = call.place.function
        return (
            isinstance(made, Call)
            and bool(self.graph.calls.constructed(made))
            and (function not in self.spine or made.place.loops == call.place.loops)
            and not any(send.call.order < call.order for send in self.spine.get(function, []))
        )

    def is_made_for_each_request(self, slot: Slot) -> bool:
        """Whether a slot belongs to objects that are made as the conversation goes, and so hold no lasting state."""
        if not slot.viewer or any(
            each.viewer is slot.viewer for sends in self.spine.values() for send in sends for each in send.slots
        ):
            return False
        return self._is_made_late(slot.viewer)

    @remembered(False)
    def _is_made_late(self, cls: Class) -> bool:
        made = self.graph.calls.constructions(cls)[:8]
        return 2 * sum(map(self.is_late, made)) > len(made)

    def is_late_write(self, write: Write) -> bool:
        return self.is_late(write) and not self._sets_up(write, write.target)

    def _runs_unprompted(self, function: Function) -> bool:
        """For a function that the project never calls: whether a user or a framework may, between two requests."""
        if function.name == "main" or self.graph.project.lines_matching(function.name, rf"@[\w.]*\b{function.name}\b"):
            return False
        if (
            function.outer
            and function.name != "<lambda>"
            and not function.decorators
            and not self.is_entered_late(function.outer)
        ):
            return self._is_handed_out(function)
        is_handler = bool(set(function.decorators) - _PLAIN_DECORATORS) or _HANDLER_NAME.match(function.name)
        return bool(is_handler or function.outer or self.is_open or self.graph.calls.references(function))

    def _is_handed_out(self, function: Function) -> bool:
        """Whether a nested function is given to something, as a callback is, and not returned as a decorator is."""
        assert function.outer
        references = self.graph.project.body(function.outer).mentions.get(function.name, [])
        return any(not isinstance(use, Choice) for reference in references for use in reference.uses)

    @cached_property
    def _resets(self) -> dict[Function, list[Fact]]:
        """Where the history starts over."""
        history, slots = self.history, self.graph.slots
        sends = [send for sends in self.spine.values() for send in sends]
        resets: list[Fact] = [birth for send in sends for birth in send.births if self._starts_over(birth)]
        resets += [
            write
            for write, found in history.mutations.items()
            if not found[0][1].alias.inside and _empties(write, history)
        ]
        for slot in dict.fromkeys(slot for send in sends for slot in send.slots):
            resets += [write for write in slots.assignments(slot) if write.value and self._is_fresh(write.value)]
        by_function: dict[Function, list[Fact]] = {}
        for reset in resets:
            by_function.setdefault(reset.place.function, []).append(reset)
        return by_function

    def _starts_over(self, birth: Fact) -> bool:
        """Whether a new list takes the place of the history in one branch or pass of its function."""
        if not isinstance(birth, Items) or not birth.place.outer or not self._is_fresh(birth):
            return False
        pieces = [piece for flow in self.history.at(Role.HISTORY, Source(birth)) for piece in self.history.pieces(flow)]
        if any(piece.shape is not Shape.ITEM and self.history.has_past(piece.source) for piece in pieces):
            return False
        return not any(
            isinstance(use, Operation | Spread) or (isinstance(use, Write) and use.value is birth) for use in birth.uses
        )

    def _is_fresh(self, value: Fact) -> bool:
        flows = self.history.at(Role.HISTORY, Source(value)) if isinstance(value, Value) else []
        upstream = (each for flow in flows for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY))
        return not any(
            each.value is not value
            and (isinstance(each.value, Slot | Slice) or (isinstance(each.value, Choice) and each.value.loop))
            for each in upstream
        )

    @remembered()
    def _resets_in(self, function: Function, depth: int = 2) -> list[Fact]:
        found = list(self._resets.get(function, []))
        for call in self.graph.project.body(function).calls if depth and self._resets else ():
            callees = [site.function for site in self.graph.calls.callees(call) if not site.function.is_constructor]
            resets = [
                reset for callee in callees if callee not in self.spine for reset in self._resets_in(callee, depth - 1)
            ]
            if any(all(guard.early for guard in reset.place.guards()) for reset in resets):
                found.append(call)
        return found

    @staticmethod
    def _covers(reset: Fact, fact: Fact) -> bool:
        """Whether the reset runs whenever the fact does."""
        held = set(fact.place.guards())
        return all(guard in held or (guard.early and reset.order > fact.order) for guard in reset.place.guards())


def _empties(write: Write, history: History) -> bool:
    if write.action is Action.SPLICE and isinstance(write.key, Slice) and write.key.upper is None:
        from_start = write.key.lower is None or (isinstance(write.key.lower, Const) and write.key.lower.value == 1)
        return from_start and not (write.value and history.has_past(Source(write.value)))
    if write.action is Action.CLEAR:
        refills = [each for each in history.mutations if each.place is write.place and each.action is Action.EXTEND]
        return not any(
            each.value and any(map(history.holds_turns, computed_from([each.value])[:8])) for each in refills
        )
    return False
