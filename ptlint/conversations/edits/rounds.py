"""The order in which a function adds the turns of a tool round: the reply, then its tool results."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, label_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.expressions import body_of
from ptlint.conversations.timing.guards import exclusive, runs_whenever
from ptlint.facts.records import Action, Fact, Items, Param, Value, Write
from ptlint.flow.calls import ELEMENT, Frame, Site

_MOST_CALLERS_UP = 2


class Added(Enum):
    REPLY = auto()
    RESULTS = auto()
    SYSTEM = auto()
    OTHER = auto()


class Rounds:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    @cached_property
    def additions(self) -> dict[Fact, Added]:
        found: dict[Fact, Added] = {}
        for flow, message in self.history.built(Role.MESSAGE):
            if self._joins_history(flow) and (fact := self._adding(flow, message)):
                sites = [] if flow.frame else self._deciding_callers(message)
                for site in sites:
                    found.setdefault(site.call, self._kind_of(message, self.graph.calls.enter(site, None)))
                if not sites:
                    found.setdefault(fact, self._kind_of(message, flow.frame))
        return found

    def _joins_history(self, message: Turn) -> bool:
        """Also where a hook adds to the local list that its caller keeps sending."""
        if message.tag.phase is Phase.NEW:
            return True
        return bool(message.frame) and isinstance(message.via, Write) and self.history.writes_to_store(message.via)

    def _deciding_callers(self, message: Value) -> tuple[Site, ...]:
        """Those of a helper that only wraps what it is given, so that each call adds a turn of its own kind."""
        given = {key for key, each in entries_of(self.graph, message).items() if isinstance(each, Param)}
        is_helper = "content" in given and ("role" in given or message.place.function not in self.cadence.spine)
        return self.graph.calls.callers(message.place.function) if is_helper else ()

    def of(self, kind: Added) -> Iterator[Fact]:
        return (fact for fact, added in self.additions.items() if added is kind)

    def results_after(self, fact: Fact, depth: int = _MOST_CALLERS_UP, has_added: bool = False) -> Fact | None:
        """The tool results that are still to be added when a fact runs, if it runs inside a tool round.

        `has_added` is for the call of a helper that adds a turn first, and then comes to the fact.
        """
        turns = self._turns_around(fact)
        if not turns:
            callers = self.graph.calls.callers(fact.place.function) if depth else ()
            adds = any(each.order < fact.order and each in self.history.mutations for each in body_of(fact).writes)
            return next(filter(None, (self.results_after(site.call, depth - 1, adds) for site in callers)), None)
        before = [turn for turn in turns if turn.order < fact.order and runs_whenever(turn, fact)]
        before += [fact] if has_added and fact in turns else []
        later = [turn for turn in turns if turn.order > fact.order]
        on_next_pass = [turn for turn in turns if set(turn.place.loops) & set(fact.place.loops)]
        after = later or on_next_pass
        if not after or turns[after[0]] is not Added.RESULTS:
            return None
        if before:
            return after[0] if turns[before[-1]] is Added.REPLY else None
        sends = self.cadence.calls_that_send(fact.place.function)
        is_next = later and not any(fact.order <= each.order < after[0].order for each in sends)
        return after[0] if is_next else None

    def _turns_around(self, fact: Fact) -> dict[Fact, Added]:
        """The replies and results that a fact's function can add along with it, itself or by a helper, in order."""
        turns = {turn: kind for kind in (Added.REPLY, Added.RESULTS) for turn in self.of(kind)}
        for turn in sorted(turns, key=lambda turn: turn.order):  # a helper's last turn counts
            turns |= {site.call: turns[turn] for site in self.graph.calls.callers(turn.place.function)}
        nearby = [turn for turn in turns if turn.place.function is fact.place.function and not exclusive(turn, fact)]
        return {turn: turns[turn] for turn in sorted(nearby, key=lambda turn: turn.order)}

    def _kind_of(self, message: Value, frame: Frame | None) -> Added:
        match self.history.role_of(message, frame):
            case "assistant":
                return Added.REPLY
            case "system":
                return Added.SYSTEM
            case "user" if self._has_results(message, frame):
                return Added.RESULTS
        return Added.OTHER

    def _has_results(self, message: Value, frame: Frame | None) -> bool:
        return any(
            isinstance(block.value, Value) and label_of(self.graph, block.value, "type", block.frame) == "tool_result"
            for block in self.graph.origins(message, ("content", ELEMENT), frame)
        )

    def _adding(self, flow: Turn, message: Value) -> Fact | None:
        """What adds a message to the history, in the function that decides what the message is."""
        for step in flow.onward():
            match step.via:
                case Site(call=call):
                    return call
                case Write() as write if write in self.history.mutations and write.action is not Action.STORE:
                    if step.frame:
                        return step.frame.outermost
                    is_one_of_several = isinstance(write.value, Items) and message in write.value.items
                    return message if is_one_of_several else write
        return None
