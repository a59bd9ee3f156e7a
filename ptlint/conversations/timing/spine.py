"""The functions and classes that take part in sending one history."""

from dataclasses import replace
from functools import cached_property

from ptlint.conversations.history.sends import Send, Sends
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.expressions import is_own_attribute, results_of
from ptlint.conversations.timing.instances import Instances
from ptlint.conversations.timing.resets import Resets
from ptlint.facts.outline import Class, Function
from ptlint.facts.records import Call, Loop, Value
from ptlint.flow.slots import Slot

_MOST_SPINE_SENDS = 150


class Spine:
    def __init__(self, sends: Sends, history: History) -> None:
        self.sends, self.history, self.graph = sends, history, history.graph
        self.instances = Instances(history)
        self.calls_over_global: set[Value] = set()  # they send the history without being given it

    @cached_property
    def spine(self) -> dict[Function, list[Send]]:
        """The functions that send this history, or call one that does, each with those calls."""
        found = dict.fromkeys(self.history.route.sends.values())
        pending = [send for send in found if send.homes]
        for send in pending:
            if len(pending) >= _MOST_SPINE_SENDS:
                break
            for outer in [outer for _, outer in self.sends.outer(send, None)] or self._callers_over_global(send):
                if outer not in found:
                    found[outer] = None
                    pending.append(outer)
        spine: dict[Function, list[Send]] = {}
        for send in found:
            spine.setdefault(send.function, []).append(send)
        return spine

    def _callers_over_global(self, send: Send) -> list[Send]:
        if send.parameters or all(slot.viewer for slot in send.slots) or not send.outlives:
            return []
        calls = [site.call for site in self.graph.calls.callers(send.function)]
        calls = [call for call in calls if call not in self.calls_over_global and call not in self.history.route.sends]
        self.calls_over_global.update(calls)
        return [replace(send, call=call, births=[]) for call in calls]

    @cached_property
    def all_sends(self) -> list[Send]:
        return [send for sends in self.spine.values() for send in sends]

    @cached_property
    def resets(self) -> Resets:
        return Resets(self.history, self.spine, self.instances)

    def calls_that_send(self, function: Function) -> list[Value]:
        return [send.call for send in self.spine.get(function, [])]

    def is_turn_loop(self, loop: Loop, function: Function) -> bool:
        """Whether the same history is sent on each pass of a loop."""
        sends = self.spine.get(function, [])
        return any(loop in send.call.place.loops and self._survives(send, loop) for send in sends)

    def _survives(self, send: Send, loop: Loop) -> bool:
        if any(loop in reset.place.loops for reset in self.resets.along_with(send.call)):
            return False
        is_made_outside = any(loop not in birth.place.loops for birth in send.births)
        is_only_loaded = send.loaded and not send.births
        return bool(send.parameters) or send.outlives or is_made_outside or is_only_loaded

    @cached_property
    def holders(self) -> set[Class]:
        """The classes that keep the history, or an object that does."""
        lenders = [send.function.owner for send in self.all_sends if self._lends_own_turns(send)]
        return set(filter(None, (*lenders, *(slot.viewer for send in self.all_sends for slot in send.slots))))

    @cached_property
    def conversing_classes(self) -> set[Class]:
        classes = {*self.holders, *(function.owner for function in self.spine)}
        return {each for cls in classes if cls for each in self.graph.names.relatives(cls)}

    def _lends_own_turns(self, send: Send) -> bool:
        """Whether a method makes an object to send with, around turns that its own object keeps."""
        made = [birth for birth in send.births if isinstance(birth, Call)]
        made += [each for call in made for each in results_of(self.graph, call) if isinstance(each, Call)]
        return any(is_own_attribute(each) and self.has_turns(each) for call in made for each in call.given())

    def has_turns(self, value: Value) -> bool:
        """Whether a value is the history, or an attribute that has the object around it."""
        classes = self.graph.targets.classes(value) if is_own_attribute(value) else []
        relatives = (kin for cls in classes for kin in self.graph.names.relatives(cls))
        return not self._list_owners.isdisjoint(relatives) or self.history.holds_turns(value)

    @cached_property
    def _list_owners(self) -> set[Class | None]:
        return {each.viewer for each in self.history.lists if isinstance(each, Slot)}

    @cached_property
    def _is_library(self) -> bool:
        """Whether the conversation is driven from outside the project."""
        outermost = [send for send in self.all_sends if not self.sends.outer(send, None)]
        return all(send.parameters or send.outlives or send.loaded for send in outermost)

    @cached_property
    def _outlasts_calls(self) -> bool:
        """False if every way to a request starts the history over, so that a user has no moment to change anything."""
        requests = {request.call for request in self.history.route.requests}
        pending = [send for send in self.all_sends if send.call in requests]
        for send in pending:
            if not any(reset.order < send.call.order for reset in self.resets.along_with(send.call)):
                callers = [outer for _, outer in self.sends.outer(send, None)]
                is_outermost = all(each.function is send.function for each in callers)
                if is_outermost or send.outlives or len(pending) > _MOST_SPINE_SENDS:
                    return True
                pending += [each for each in callers if each not in pending]
        return not pending
