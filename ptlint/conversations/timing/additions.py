"""Where turns are added to the stored history."""

from functools import cached_property

from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.expressions import body_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Choice, Fact, Loop, Write

_DEEPEST_HELPER = 4


class Additions:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    @cached_property
    def writes(self) -> list[Write]:
        return [
            write
            for write, reached in self.history.mutations.items()
            if write.action in (Action.APPEND, Action.EXTEND)
            and any(not mutation.alias.inside and self.history.is_store(flow) for flow, mutation in reached)
        ]

    @cached_property
    def adders(self) -> set[Function]:
        return {write.place.function for write in self.writes}

    def may_happen_in(self, loop: Loop, inside: Fact) -> bool:
        """False for a loop that sends the same turns again, as a retry or a poll of several models does."""
        if any(loop in write.place.loops and not _is_on_way_out(write) for write in self.writes):
            return True
        if any(isinstance(each, Choice) and each.loop is loop for each in self.history.lists):
            return True
        calls = [call for call in body_of(inside).calls if loop in call.place.loops]
        sites = [site for call in calls for site in self.graph.calls.callees(call)]
        return any(site.function in self._leading_to_additions for site in sites)

    @cached_property
    def _leading_to_additions(self) -> set[Function]:
        found, newest = set(self.adders), self.adders
        for _ in range(_DEEPEST_HELPER):
            newest = {site.call.place.function for each in newest for site in self.graph.calls.callers(each)} - found
            found |= newest
        return found


def _is_on_way_out(write: Write) -> bool:
    return any(jump.kind == "return" and jump.place is write.place for jump in body_of(write).jumps)
