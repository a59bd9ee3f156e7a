"""Whether a piece of code runs once for each history, or is *late*: able to run after that history has been sent."""

import re

from ptlint.conversations.history.sends import Send, Sends
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.additions import Additions
from ptlint.conversations.timing.expressions import is_own_attribute
from ptlint.conversations.timing.first_pass import is_on_first_pass, shuts_own_gate
from ptlint.conversations.timing.guards import empty_at, exclusive, short_at
from ptlint.conversations.timing.purposes import (
    is_example,
    is_handler,
    makes_new_object,
    names_prefix,
    restores_session,
    runs_on_first_use,
    sets_up_or_tears_down,
    starts_or_ends_use,
)
from ptlint.conversations.timing.setting_up import SetUp
from ptlint.conversations.timing.spine import Spine
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Call, Choice, Fact, Field, Items, Param, Spread, Value, Write, is_called
from ptlint.files.sight import Spelling
from ptlint.flow.calls import Site
from ptlint.flow.memo import remembered
from ptlint.flow.slots import SessionEntry
from ptlint.flow.targets import is_receiver

_CONTAINER_METHODS = frozenset({*dir(dict), *dir(list), *dir(set)})
_FUNCTION_NAME = re.compile(r"f|fn|func(tion)?|handler|cls")


class Cadence(Spine):
    def __init__(self, sends: Sends, history: History) -> None:
        super().__init__(sends, history)
        self.additions = Additions(history)
        self.set_up = SetUp(self, self.is_late)

    @remembered(False)
    def is_late(self, fact: Fact) -> bool:
        function = fact.place.function
        if any(map(self.history.holds_turns, (*empty_at(fact), *short_at(fact)))):  # only before the first reply
            return False
        resets = self.resets.along_with(fact)
        if not resets and restores_session(function) and function not in self.spine:
            resets = self.resets.within(function)
        sends = self.calls_that_send(function)
        turn_loops = [loop for loop in fact.place.loops if self.is_turn_loop(loop, function)]
        turn_loops = [loop for loop in turn_loops if not is_on_first_pass(fact, loop, sends)]
        if turn_loops:
            return not any(turn_loops[-1] in reset.place.loops for reset in resets)
        for call in sends:
            is_earlier = call.order < fact.order and not exclusive(call, fact)
            if is_earlier and not any(reset.order > call.order for reset in resets):
                return True
        return not resets and self.is_entered_late(function)

    def is_late_write(self, write: Write) -> bool:
        if shuts_own_gate(write) and self.set_up.opens_each_turn(write, place=write.place.outer):
            return False
        target = write.target
        owner = target.base if isinstance(target, Field) and write.action is not Action.ASSIGN else target
        return self.is_late_use(write, owner, write.action is Action.STORE)

    @remembered(False)
    def is_late_use(self, fact: Fact, target: Value | None, can_repeat: bool = False) -> bool:
        """Whether a write or call between requests acts on an object in use, and not on one that is being set up."""
        if not self.is_between_requests(fact) or self.set_up.configures_new(fact, target):
            return False
        function, calls = fact.place.function, self.graph.calls
        if "classmethod" in function.decorators and makes_new_object(function.name) and not isinstance(target, Param):
            return False  # another constructor
        if not isinstance(target, Param) or target.place.function is not function or function in self.spine:
            return True
        for site in calls.callers(function):
            if self._is_occasion(site) and not (can_repeat and self.set_up.is_routine(site.call, site.call.given())):
                given = [value for value, _ in calls.arguments(site, target)]
                if not given or any(self.is_late_use(site.call, each, can_repeat) for each in given):
                    return True
        # A helper that only a library's users call may be given any object.
        return not calls.callers(function) and (is_receiver(target) or self._is_called_back(function))

    def is_between_requests(self, fact: Fact) -> bool:
        return self.is_late(fact) and self._may_precede_request(fact) and not self.set_up.is_on_first_use(fact)

    @remembered(False)
    def _may_precede_request(self, fact: Fact) -> bool:
        """False for what runs only once the conversation is over."""
        function = fact.place.function
        if any(self.is_turn_loop(loop, function) for loop in fact.place.loops):
            return True
        if any(call.order > fact.order for call in self.calls_that_send(function)):
            return True
        if function in self.spine and self.is_entered_late(function):
            return True
        sites = self.graph.calls.callers(function)
        if not sites:
            return function not in self.spine or function.runs_at_import
        if function in self.spine:
            return any(self._may_precede_request(site.call) for site in sites)
        return not runs_on_first_use(function) and any(self._is_occasion(site) for site in sites)

    def _is_occasion(self, site: Site) -> bool:
        """Whether a call can come between two requests, other than to make a new object."""
        caller = site.call.place.function
        is_on_own_object = site.receiver and (is_receiver(site.receiver) or is_own_attribute(site.receiver))
        is_factory = makes_new_object(caller.name) and caller not in self.spine and not is_on_own_object
        if is_factory or self.set_up.configures_new(site.call, site.receiver):
            return False
        return self.is_between_requests(site.call) or self._is_event(site)

    @remembered(False)
    def is_entered_late(self, function: Function) -> bool:
        if sets_up_or_tears_down(function):
            return function.runs_at_import and self._is_run_for_each_input(function)
        if any(function in request.hooks for request in self.history.route.requests):
            return True
        if function in self.spine and not all(send.call in self.calls_over_global for send in self.spine[function]):
            return any(map(self._is_sent_again, self.spine[function]))
        in_closures = [send for send in self.all_sends if send.function.outer is function]
        if in_closures and not any(send.parameters for send in in_closures):  # it makes the history that they send
            return False
        sites = self.graph.calls.callers(function)
        if not sites:
            return bool(in_closures) or self._runs_unprompted(function)
        late = (site for site in sites if self.is_late(site.call) or self._is_event(site))
        return any(not self.set_up.configures_new(site.call, site.receiver) for site in late)

    def _is_event(self, site: Site) -> bool:
        """Whether a conversation's handler is subscribed to something that only the project's users set off."""
        handler, announcer = site.function, site.call.place.function
        is_subscribed = site.call.spelled != handler.name and is_handler(handler) and bool(announcer.owner)
        return is_subscribed and handler.owner in self.holders and not self.graph.calls.callers(announcer)

    def _is_run_for_each_input(self, script: Function) -> bool:
        """Streamlit runs the whole script again, and keeps only the session."""
        in_session = any(isinstance(slot, SessionEntry) for send in self.spine.get(script, []) for slot in send.slots)
        return in_session and script.module.source.has("streamlit")

    def _is_sent_again(self, send: Send) -> bool:
        """Whether the function of a send can be entered with a history that was sent before."""
        if self._is_written_out(send):
            return False
        if self._comes_from_outside(send) or any(birth.place.function is not send.function for birth in send.births):
            return True
        if (send.loaded and not send.call.place.loops) or self._lends_own_turns(send):
            return True
        if not send.parameters:
            return False
        callers = [(site, outer) for site, outer in self.sends.outer(send, None) if outer.function in self.spine]
        if all(self._only_shows_use(site.call.place.function, send) for site, _ in callers):
            return True
        # A script that calls a method once only demonstrates an object that is made to be called many times.
        is_demo = all(site.call.place.function.runs_at_import and not outer.parameters for site, outer in callers)
        return (is_demo and bool(send.slots)) or any(self.is_late(site.call) for site, _ in callers)

    def _is_written_out(self, send: Send) -> bool:
        """Whether a call is given a list that its function has just spelled out, whatever the callee adds to it."""
        given = send.call.given() if isinstance(send.call, Call) and not send.parameters else []
        lists = [each for each in given if isinstance(each, Items) and each in self.history.lists]
        own = [each for each in lists if each.place.function is send.function and Spread not in map(type, each.items)]
        earlier = [write for each in own for write in each.writes() if write.order < send.call.order]
        is_loaded = any(it.action is not Action.APPEND or it.place.loops != send.call.place.loops for it in earlier)
        return any(each.items for each in own) and not is_loaded

    def _comes_from_outside(self, send: Send) -> bool:
        """False if a list is made here, and all that it has from outside is what is added while it is being sent."""
        if not send.outlives or send.slots or not send.births:
            return send.outlives
        makers = [home.place.function for home in send.homes if isinstance(home, Call)]
        return not makers or any(maker is send.function or maker not in self.spine for maker in makers)

    @staticmethod
    def _only_shows_use(caller: Function, send: Send) -> bool:
        return is_example(caller) and not is_example(send.function)

    def _runs_unprompted(self, function: Function) -> bool:
        """For a function that the project never calls: whether a user or a framework may, between two requests."""
        if self._is_decorator(function):
            return False
        project = self.graph.project
        spelling, users = Spelling(function.name, r"(?<=[@.])", r"\b"), project.holding(function.name)
        decorators = (each for user in users for each in project.findall_beside(spelling, r"@([\w.]+)", user))
        own = f"{function.name}.setter" if names_prefix(function.name) else None
        is_named_after_route = function.name in function.decorators  # `@app.delete(...)` on `def delete`
        decorates = any(function.name in each.split(".") for each in decorators if each != own)
        if function.name == "main" or (decorates and not is_named_after_route):
            return False
        if not function.outer:
            return self._is_called_back(function) or (self._is_offered(function) and self._outlasts_calls)
        if function.name == "<lambda>" or function.decorators or self.is_entered_late(function.outer):
            return True
        return self._is_handed_out(function.name, function.outer)

    def _is_decorator(self, function: Function) -> bool:
        """Whether it gives back the function that it is given, and so runs as that is defined."""
        result = self.graph.project.body(function).result
        returned = result.operands() if isinstance(result, Choice) else [result]
        given = [each for each in returned if isinstance(each, Param) and not is_receiver(each)]
        return any(_FUNCTION_NAME.fullmatch(each.name or "") for each in given)

    def _is_offered(self, function: Function) -> bool:
        """Whether a library offers a function beside those that send. A part's methods are for assembling the whole."""
        if starts_or_ends_use(function):
            return False
        if not function.owner:
            return self._is_library and not function.name.startswith("register")
        if self._is_library:
            return function.owner in self.conversing_classes
        is_fluent = function.has("return self", r"return self\b(?!\.)")
        is_holder = any(function.owner in self.graph.names.ancestors(each) for each in self.holders)
        return is_holder and not function.name.startswith("_") and not is_fluent

    @remembered(False)
    def is_seen_to_run(self, function: Function) -> bool:
        """False if a function is late only for being open to the project's users."""
        sites = self.graph.calls.callers(function)
        if function in self.spine or not sites:
            return function in self.spine or self._is_called_back(function)
        return any(self.is_late(site.call) and self.is_seen_to_run(site.call.place.function) for site in sites)

    def _is_called_back(self, function: Function) -> bool:
        """Whether a function is a handler, is handed on, or may be what a late call on an untyped value means."""
        if function.outer or is_handler(function):
            return True
        references, is_distinct = self.graph.calls.references(function), function.name not in _CONTAINER_METHODS
        return any(not is_called(each) or (is_distinct and self.is_late(each)) for each in references)

    def _is_handed_out(self, name: str, outer: Function) -> bool:
        """Whether a nested function is given to something, as a callback is, and not returned as a decorator is."""
        references = self.graph.project.body(outer).mentions.get(name, [])
        return any(not isinstance(use, Choice) for reference in references for use in reference.uses)
