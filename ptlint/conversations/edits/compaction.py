"""On-demand compaction: its requests, and how their block is joined to the turns that are kept."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.edits.assemblies import Assemblies, Assembly
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.requests.request import Request
from ptlint.conversations.timing.expressions import same_bound
from ptlint.facts.records import Action, Fact, Items, Slice, Spread, Value, Write

_SIGNED_KEYS = frozenset({"signature", "encrypted_content"})


class Compaction:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.history, self.graph = assemblies, assemblies.history, assemblies.graph

    @cached_property
    def requests(self) -> list[Request]:
        return [request for request in self.history.route.requests if request.asks_for_compaction(self.graph)]

    @cached_property
    def seams(self) -> list[Assembly]:
        """The lists that put a compaction block before kept turns."""
        if not self.requests:
            return []
        return [each for each in self.assemblies.all if any(map(self.assemblies.is_compaction, each.before))]

    @cached_property
    def keeps_turns(self) -> bool:
        """False only if the block is seen to replace the whole history."""
        comes_back = any(flow.value is request.call for request in self.requests for flow in self.history.flows)
        return bool(self.seams) or any(map(_replaces_head, self.history.mutations)) or not comes_back

    def summaries(self) -> list[Fact]:
        """Where the whole history is replaced by one message that the project writes."""
        kept = [flow for flow in self.history.of(Role.HISTORY) if flow.tag.phase is Phase.KEPT and not flow.frame]
        found: list[Fact] = []
        for value in dict.fromkeys(flow.value for flow in kept):
            match value:
                case Items(items=[only]) if value.place.guard and not isinstance(only, Spread):
                    found.append(value)
        return list(filter(self.assemblies.cadence.resets.is_reset, found))

    def intruders(self, seam: Assembly) -> list[Fact]:
        """What is put between the compaction block and the kept turns."""
        last = max(index for index, piece in enumerate(seam.before) if self.assemblies.is_compaction(piece))
        holders = self.history.at(Role.HISTORY, seam.before[last].source)
        with_block = [piece for flow in holders for piece in self.history.pieces(flow)]
        return [piece.fact for piece in (*with_block[1:], *seam.before[last + 1 :])]

    def summarised_elsewhere(self, seam: Assembly) -> Slice | None:
        """The slice that was summarised, if the kept turns do not start where it ends."""
        tail = seam.tail.fact if seam.tail else None
        sent = [flow.value for request in self.requests for flow in request.sets(self.graph, "messages")]
        heads = [each for each in sent if isinstance(each, Slice) and each.upper]
        if not isinstance(tail, Slice) or not heads or heads[0].place.function is not tail.place.function:
            return None
        return None if any(same_bound(head.upper, tail.lower) for head in heads) else heads[0]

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
