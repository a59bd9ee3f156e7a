"""On-demand compaction: its requests, and how their block is joined to the turns that are kept."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.edits.assemblies import Assemblies, Assembly
from ptlint.conversations.edits.tails import Tails
from ptlint.conversations.history.lists import Piece, pieces_of
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Request
from ptlint.conversations.timing.expressions import close_operands, counts_back, is_operation, is_same_read, same_bound
from ptlint.facts.records import Action, Call, Fact, Items, Slice, Spread, Value, Write
from ptlint.flow.calls import Site

_SIGNED_KEYS = frozenset({"signature", "encrypted_content"})


class Seam(NamedTuple):
    flow: Turn
    before: list[Piece]  # what comes before the kept turns
    cut: Slice | None  # the kept turns, or those that are replaced


class Compaction:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.history, self.graph = assemblies, assemblies.history, assemblies.graph

    @cached_property
    def requests(self) -> list[Request]:
        return [request for request in self.history.route.requests if request.asks_for_compaction(self.graph)]

    @cached_property
    def seams(self) -> list[Seam]:
        """Where a compaction block is put before kept turns."""
        if not self.requests:
            return []
        found = [*map(_seam_of, self.assemblies.all), *self._splices()]
        found += [Seam(*each[:3]) for each in Tails(self.assemblies.selections).put_back()]
        return [each for each in found if any(map(self.assemblies.is_compaction, each.before))]

    def _splices(self) -> Iterator[Seam]:
        for write, [(flow, mutation), *_] in self.history.mutations.items():
            if _replaces_head(write) and write.value and isinstance(write.key, Slice) and not write.key.lower:
                frame = self.graph.mutations.frame(mutation, flow.frame)
                yield Seam(flow, pieces_of(self.graph, write.value, frame), write.key)

    @cached_property
    def keeps_turns(self) -> bool:
        """False only if the block is seen to replace the whole history."""
        comes_back = any(flow.value is request.call for request in self.requests for flow in self.history.flows)
        return bool(self.seams) or any(map(_replaces_head, self.history.mutations)) or not comes_back

    def occasions(self) -> list[Fact]:
        """Each request, or where a compaction is asked of a helper that sends other requests too."""
        found: list[Fact] = []
        for request in self.requests:
            asked = request.sets(self.graph, "compaction")[0]
            passed = [each.via.call for each in asked.onward() if isinstance(each.via, Site)]
            found.append(passed[0] if passed else request.call)
        return found

    def summaries(self) -> list[Fact]:
        """Where the whole history is replaced by one message that the project writes."""
        kept = [flow for flow in self.history.of(Role.HISTORY) if flow.tag.phase is Phase.KEPT and not flow.frame]
        found: list[Fact] = []
        for value in dict.fromkeys(flow.value for flow in kept):
            match value:
                case Items(items=[only]) if value.place.guard and not isinstance(only, Spread):
                    found.append(value)
        return list(filter(self.assemblies.cadence.resets.is_reset, found))

    def intruders(self, seam: Seam) -> list[Fact]:
        """What is put between the compaction block and the kept turns."""
        last = max(index for index, piece in enumerate(seam.before) if self.assemblies.is_compaction(piece))
        holders = self.history.at(Role.HISTORY, seam.before[last].source)
        with_block = [piece for flow in holders for piece in self.history.pieces(flow)]
        return [piece.fact for piece in (*with_block[1:], *seam.before[last + 1 :])]

    def summarised_elsewhere(self, cut: Slice) -> Value | None:
        """What was summarised, if the kept turns do not start where it ends."""
        start = cut.lower or cut.upper
        sent = [flow.value for request in self.requests for flow in request.sets(self.graph, "messages")]
        heads = [each for each in sent if isinstance(each, Slice) and each.upper]
        if not heads:
            wholes = (given for each in self.occasions() if isinstance(each, Call) for given in each.given())
            return next(
                (each for each in wholes if start and counts_back(start) and is_same_read(each, cut.base)), None
            )
        if heads[0].place.function is not cut.place.function:
            return None
        return None if any(_may_be_equal(head.upper, start) for head in heads) else heads[0]

    def rebuilt_blocks(self) -> Iterator[Value]:
        """Compaction blocks that the project makes from a summary's text."""
        if not self.requests:
            return
        for flow, block in self.history.built(Role.BLOCK):
            if label_of(self.graph, block, "type", flow.frame) == "compaction" and not self._may_be_signed(block):
                yield block

    def _may_be_signed(self, block: Value) -> bool:
        has_key = not _SIGNED_KEYS.isdisjoint(entries_of(self.graph, block))
        return has_key or bool(spreads_of(block)) or "signature" in block.place.function.text


def _replaces_head(write: Write) -> bool:
    return write.action is Action.SPLICE and isinstance(write.key, Slice) and write.key.upper is not None


def _seam_of(assembly: Assembly) -> Seam:
    tail = assembly.tail.fact if assembly.tail else None
    return Seam(assembly.flow, assembly.before, tail if isinstance(tail, Slice) else None)


def _may_be_equal(one: Value | None, other: Value | None) -> bool:
    """A bound that is worked out from a length can be another's in disguise, unless it is that one shifted."""
    if not one or not other or same_bound(one, other):
        return True
    if any(is_operation(a, "+", "-") and b in a.operands() for a, b in ((one, other), (other, one))):
        return False
    return any(is_operation(each, "len") for each in close_operands(one, other))
