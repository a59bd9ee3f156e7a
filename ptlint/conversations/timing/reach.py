"""How far the search for a changing input goes. Further away, a link is seldom real, and costs much to find."""

from typing import NamedTuple

from ptlint.conversations.timing.changes import Reading
from ptlint.facts.records import Mapping
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot

_MOST_STORES = 2
_MOST_STORES_BETWEEN_RUNS = 3
_MOST_STORES_IN_TEST = 1
_LONGEST_TEST = 14
_LONGEST_PATH = 4


class Distance(NamedTuple):
    stores: int = 0  # attributes and globals that hold an ingredient of the value
    stores_in_test: int = 0
    steps_in_test: int = 0


class Reach:
    """For one walk, in which each flow is asked about after its parent."""

    def __init__(self) -> None:
        self._distances: dict[Flow[Reading] | None, Distance] = {None: Distance()}

    def includes(self, flow: Flow[Reading]) -> bool:
        stores, stores_in_test, steps_in_test = self._distances[flow.parent]
        is_store, reading = isinstance(flow.value, Slot), flow.tag
        if reading.chooses:
            distance = Distance(stores, stores_in_test + is_store, steps_in_test + 1)
        else:
            distance = Distance(stores + (is_store and not reading.whole))
        self._distances[flow] = distance
        if reading.chooses:
            is_near = distance.stores_in_test <= _MOST_STORES_IN_TEST and distance.steps_in_test <= _LONGEST_TEST
            return is_near and not _has_fixed_truth(flow)
        most_stores = _MOST_STORES_BETWEEN_RUNS if reading.once else _MOST_STORES
        return reading.whole or (distance.stores <= most_stores and len(flow.path) <= _LONGEST_PATH)


def _has_fixed_truth(flow: Flow[Reading]) -> bool:
    """What a test finds of a literal dict seldom depends on what fills it."""
    value = flow.value
    return not flow.path and isinstance(value, Mapping) and bool(value.entries)
