"""Harnesses that keep only questions and answers as text, and run each turn's tool rounds on a copy of those.

No thinking outlives the copy, so the prefix is free to change from one copy to the next.
"""

from collections.abc import Iterable

from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Change, anchor
from ptlint.conversations.timing.runs import Runs
from ptlint.facts.records import Fact, Write
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot


class ToolRounds:
    def __init__(self, runs: Runs) -> None:
        self.runs = runs

    def spares(self, change: Change) -> bool:
        """Whether a change shows only from one copy to the next."""
        stores = [flow for flow in change.flow.onward() if isinstance(flow.value, Slot)]
        if stores and not change.is_direct and self.are_outside(anchor(stores[-1])):  # whenever it was fetched
            return True
        if not isinstance(change.origin, Write):
            moment = change.origin if change.is_direct else anchor(change.flow)
            return self.spare_all([] if change.between_runs else [moment])
        reads = [anchor(change.flow)] if isinstance(change.flow.value, Slot) else []
        return self.are_outside(change.origin, *reads)

    def spare_all(self, edits: Iterable[Fact]) -> bool:
        """To let go of a run's own rounds is no edit."""
        is_within = (self.runs.is_within(each) for each in edits if not self.runs.is_round(each))
        return self.runs.keep_rounds_to_themselves and not any(is_within)

    def are_outside(self, *facts: Fact) -> bool:
        """Whether there are such copies, and one of the facts never runs while a copy is in use."""
        return self.runs.keep_rounds_to_themselves and not all(map(self.runs.is_within, facts))


@remembered(None)
def tool_rounds(cadence: Cadence, thinking: Thinking) -> ToolRounds:
    return ToolRounds(Runs(cadence, thinking))
