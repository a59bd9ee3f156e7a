"""The order in which a function adds the turns of a tool round: the reply, then its tool results."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import label_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.timing.cadence import exclusive
from ptlint.facts.records import Action, Fact, Items, Value, Write
from ptlint.flow.calls import ELEMENT, Site


class Added(Enum):
    REPLY = auto()
    RESULTS = auto()
    SYSTEM = auto()
    OTHER = auto()


class Rounds:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    @cached_property
    def additions(self) -> dict[Fact, Added]:
        found: dict[Fact, Added] = {}
        for flow, message in self.history.built(Role.MESSAGE):
            if flow.tag.phase is Phase.NEW and (fact := self._adding(flow, message)):
                role = self.history.role_of(message, flow.frame)
                blocks = self.graph.origins(message, ("content", ELEMENT), flow.frame) if role == "user" else []
                has_results = any(
                    isinstance(each.value, Value)
                    and label_of(self.graph, each.value, "type", each.frame) == "tool_result"
                    for each in blocks
                )
                kind = {"assistant": Added.REPLY, "system": Added.SYSTEM}.get(role or "", Added.OTHER)
                found.setdefault(fact, Added.RESULTS if has_results else kind)
        return found

    def of(self, kind: Added) -> Iterator[Fact]:
        return (fact for fact, added in self.additions.items() if added is kind)

    def results_after(self, fact: Fact, depth: int = 2) -> Fact | None:
        """The tool results that are still to be added when a fact runs, if it runs inside a tool round."""
        function = fact.place.function
        nearby = [each for each in self.additions if each.place.function is function and not exclusive(each, fact)]
        turns = sorted(
            (each for each in nearby if self.additions[each] in (Added.REPLY, Added.RESULTS)),
            key=lambda each: each.order,
        )
        if not turns:
            callers = self.graph.calls.callers(function) if depth else ()
            return next(filter(None, (self.results_after(site.call, depth - 1) for site in callers)), None)
        before = [
            each for each in turns if each.order < fact.order and set(each.place.guards()) <= set(fact.place.guards())
        ]
        after = [each for each in turns if each.order > fact.order]
        after = after or [each for each in turns if set(each.place.loops) & set(fact.place.loops)]  # on the next pass
        if before and after and self.additions[before[-1]] is Added.REPLY and self.additions[after[0]] is Added.RESULTS:
            return after[0]
        return None

    def _adding(self, flow: Turn, message: Value) -> Fact | None:
        """What adds a message to the history, in the function that decides what the message is."""
        for each in flow.onward():
            if isinstance(each.via, Site):
                return each.via.call
            if (
                isinstance(each.via, Write)
                and each.via in self.history.mutations
                and each.via.action is not Action.STORE
            ):
                is_listed = isinstance(each.via.value, Items) and message in each.via.value.items
                return each.frame.outermost if each.frame else message if is_listed else each.via
        return None
