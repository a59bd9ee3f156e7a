"""Another name for a value, or for a part of it, and how it was come by."""

from typing import NamedTuple

from ptlint.facts.records import Body, Each, Index, Items, Slice, Value
from ptlint.flow.calls import ELEMENT, Path, Site


class Alias(NamedTuple):
    value: Value
    inside: Path = ()  # where it lies in the value that the search began with
    wrapped: Path = ()  # where that part lies in this value
    copied: bool = False  # a new container that holds the same items
    sites: tuple[Site, ...] = ()
    detached: bool = False  # reached through a slot, so `sites` starts from no known caller
    selectors: tuple[Value, ...] = ()  # the slices, subscripts and loop elements that picked it out

    def becomes(self, value: Value) -> "Alias":
        return Alias(value, *self[1:])

    @property
    def stays_apart(self) -> bool:
        """Whether a write to it misses the original, once the value that is or holds it has been copied."""
        return self.copied or not self.wrapped

    @property
    def can_be_wrapped(self) -> bool:
        """False for a field, which goes into a new dict when its message is converted."""
        return not self.wrapped and self.inside[-1:] in ((), (ELEMENT,))


def serves_caller(body: Body) -> bool:
    """Whether each call counts on its own, as for a helper that picks out some items or sets one key."""
    is_setter = bool(body.writes) and not (body.loops or body.calls)
    returned = body.result.operands() if body.result else ()
    return is_setter or any(isinstance(each, Items | Slice | Each | Index) for each in returned)
