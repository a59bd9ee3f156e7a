"""On-demand compaction: its requests, and how their block is joined to the turns that are kept."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.edits.assemblies import Assemblies, Assembly, same_bound
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, label_of, spreads_of
from ptlint.conversations.requests.request import Request
from ptlint.facts.records import Action, Fact, Items, Slice, Spread, Value


class Compaction:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.history, self.graph = assemblies, assemblies.history, assemblies.graph

    @cached_property
    def requests(self) -> list[Request]:
        return [request for request in self.history.route.requests if request.asks_for_compaction(self.graph)]

    @cached_property
    def seams(self) -> list[Assembly]:
        return [
            each
            for each in self.assemblies.all
            if self.requests and any(map(self.assemblies.is_compaction, each.before))
        ]

    @cached_property
    def keeps_turns(self) -> bool:
        """False only if the block is seen to replace the whole history."""
        splices = any(
            write.action is Action.SPLICE and getattr(write.key, "upper", None) for write in self.history.mutations
        )
        comes_back = any(flow.value is request.call for request in self.requests for flow in self.history.flows)
        return bool(self.seams) or splices or not comes_back

    def summaries(self) -> list[Fact]:
        """Where the whole history is replaced by one message that the project writes."""
        lists = [
            flow.value for flow in self.history.of(Role.HISTORY) if flow.tag.phase is Phase.KEPT and not flow.frame
        ]
        written = [each for each in lists if isinstance(each, Items) and len(each.items) == 1 and each.place.guard]
        return [
            each
            for each in dict.fromkeys(written)
            if not isinstance(each.items[0], Spread) and self.assemblies.selections.cadence.is_reset(each)
        ]

    def intruders(self, seam: Assembly) -> list[Fact]:
        """What is put between the compaction block and the kept turns."""
        last = max(index for index, piece in enumerate(seam.before) if self.assemblies.is_compaction(piece))
        inner = [
            piece
            for flow in self.history.at(Role.HISTORY, seam.before[last].source)
            for piece in self.history.pieces(flow)
        ]
        return [piece.fact for piece in (*inner[1:], *seam.before[last + 1 :])]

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
        for flow, block in self.history.built(Role.BLOCK):
            is_whole = spreads_of(block) or {"signature", "encrypted_content"} & set(entries_of(self.graph, block))
            if (
                self.requests
                and not is_whole
                and "signature" not in block.place.function.text
                and label_of(self.graph, block, "type", flow.frame) == "compaction"
            ):
                yield block
