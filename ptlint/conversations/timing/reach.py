"""How far the search for a changing input goes. Further away, a link is seldom real, and costs much to find."""

from collections import Counter
from typing import NamedTuple

from ptlint.conversations.timing.changes import Change, Reading
from ptlint.conversations.timing.purposes import names_prefix
from ptlint.facts.records import Choice, Const, Field, Mapping, Param
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_MOST_STORES = 2
_MOST_STORES_BETWEEN_RUNS = 3
_MOST_STORES_IN_TEST = 1
_LONGEST_TEST = 14
_LONGEST_PATH = 4
_MOST_VISITS = 3  # to one value, by different calls
_STEPS_AFTER_A_FIND = 200


class Distance(NamedTuple):
    stores: int = 0  # attributes and globals that hold an ingredient of the value
    stores_in_test: int = 0
    steps_in_test: int = 0


def can_change_in_one_run(reading: Reading) -> bool:
    """A private copy that is made once can differ only when a saved history is resumed."""
    return reading.shared or not reading.once


class Reach:
    """For one walk, in which each flow is asked about after its parent."""

    def __init__(self, steps_between_runs: int) -> None:
        self._steps_between_runs = steps_between_runs
        self._steps_for_ingredients: int | None = None  # limited once one of them is known to change
        self._closest: dict[object, int] = {}
        self._visits: Counter[object] = Counter()
        self._distances: dict[Flow[Reading] | None, Distance] = {None: Distance()}

    def note(self, change: Change) -> None:
        if change.between_runs:
            self._steps_between_runs = min(self._steps_between_runs, _STEPS_AFTER_A_FIND)
        elif not change.is_direct and not change.flow.tag.chooses and self._steps_for_ingredients is None:
            self._steps_for_ingredients = _STEPS_AFTER_A_FIND

    def is_worth_a_step(self, source: Source, reading: Reading) -> bool:
        if isinstance(source.value, Const) or (reading.once and reading.chooses):
            return False
        if not can_change_in_one_run(reading):
            self._steps_between_runs -= 1
            return self._steps_between_runs >= 0
        if reading.whole or self._steps_for_ingredients is None or _is_named_as_prefix(source):
            return True
        self._steps_for_ingredients -= 1
        return self._steps_for_ingredients >= 0

    def includes(self, flow: Flow[Reading]) -> bool:
        reading, distance = flow.tag, self._distance(flow)
        if self._is_repeat(flow) or _is_all_options(flow):
            return False
        if reading.chooses:
            is_near = distance.stores_in_test <= _MOST_STORES_IN_TEST and distance.steps_in_test <= _LONGEST_TEST
            return is_near and distance.stores < _MOST_STORES and not _has_fixed_truth(flow)
        most_stores = _MOST_STORES_BETWEEN_RUNS if reading.once else _MOST_STORES
        return (reading.whole or distance.stores <= most_stores) and len(flow.path) <= _LONGEST_PATH

    def _distance(self, flow: Flow[Reading]) -> Distance:
        stores, stores_in_test, steps_in_test = self._distances[flow.parent]
        is_store = isinstance(flow.value, Slot)
        if flow.tag.chooses:
            only_passes = isinstance(flow.value, Param | Choice)
            distance = Distance(stores, stores_in_test + is_store, steps_in_test + (not only_passes))
        else:
            distance = Distance(stores + (is_store and not flow.tag.whole))
        self._distances[flow] = distance
        return distance

    def _is_repeat(self, flow: Flow[Reading]) -> bool:
        """A value that was followed as what is sent has nothing more to show as a part of it."""
        once, chooses, whole, shared = flow.tag
        visit = (flow.value, flow.path, once, chooses)
        if self._closest.get((visit, flow.frame), -1) >= whole + shared:
            return True
        self._closest[visit, flow.frame] = whole + shared
        self._visits[visit, whole] += 1
        return flow.frame is not None and self._visits[visit, whole] > _MOST_VISITS


def _is_named_as_prefix(source: Source) -> bool:
    value = source.value
    return names_prefix(value.name if isinstance(value, Slot) else value.key if isinstance(value, Field) else "")


def _is_all_options(flow: Flow[Reading]) -> bool:
    """`**options` as a whole holds the rest of the request too."""
    return isinstance(flow.value, Param) and flow.value.stars == 2 and not flow.path and not flow.frame


def _has_fixed_truth(flow: Flow[Reading]) -> bool:
    """What a test finds of a literal dict seldom depends on what fills it."""
    return not flow.path and isinstance(flow.value, Mapping) and bool(flow.value.entries)
