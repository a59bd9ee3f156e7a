"""Edits to the list of messages: turns dropped from its start or middle, replaced by a summary, or moved."""

from functools import cached_property
from itertools import islice

from ptlint.conversations.edits.assemblies import Assemblies, Assembly, same_bound
from ptlint.conversations.edits.selections import Cut, Loss
from ptlint.conversations.history.lists import Piece, Shape, computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.positions import (
    Timing,
    conditions_of,
    is_last_index,
    subtracts,
)
from ptlint.facts.records import (
    Action,
    Const,
    Copy,
    Fact,
    Operation,
    Slice,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.mutations import Mutation
from ptlint.flow.sources import Source


class Cuts:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.selections, self.positions = assemblies, assemblies.selections, assemblies.positions
        self.cadence, self.history, self.graph = self.selections.cadence, assemblies.history, assemblies.graph

    @cached_property
    def all(self) -> list[Cut]:
        """At most one for each function: its other cuts tidy up after that one."""
        explained: set[Turn] = set()
        found: list[Cut] = []
        for assembly in self.assemblies.all:
            if assembly.tail and (cut := self._joined(assembly, assembly.tail)) is not assembly.tail:
                explained.update(self._selected_with(assembly.tail))
                found += [cut] if cut else []
        found += filter(None, map(self._splice, self.assemblies.all))
        found += [cut for cut in self.selections.all.values() if cut.flow not in explained]
        found += [cut for write, reached in self.history.mutations.items() if (cut := self._mutation(write, reached))]
        found = [cut for cut in found if not self._follows_compaction(cut.fact)]
        by_function: dict[object, Cut] = {}
        for cut in sorted(
            found, key=lambda cut: (cut.loss is Loss.ORDER, cut.loss is not Loss.SUMMARY, cut.fact.order)
        ):
            by_function.setdefault(cut.fact.place.function, cut)
        return list(by_function.values())

    def _selected_with(self, tail: Cut) -> list[Turn]:
        """The flows of a tail that an assembly accounts for: none, if it also goes to requests by itself."""
        if tail.flow.tag.phase is Phase.KEPT and tail.flow.value in self.selections.on_the_wire:
            return []
        return [flow for flow, cut in self.selections.all.items() if cut.fact is tail.fact]

    def _follows_compaction(self, fact: Fact) -> bool:
        """Whether the turns that go are those which a compaction block now stands for."""
        requests = self.history.route.requests
        here = [each for each in requests if each.call.place.function is fact.place.function]
        guards = [(guard, None) for guard in fact.place.guards() if guard.truth and not guard.early]
        return any(each.asks_for_compaction(self.graph) for each in here) or self.positions.names(guards, "compaction")

    def _joined(self, assembly: Assembly, tail: Cut) -> Cut | None:
        """What a tail of the history amounts to, given what is put before it."""
        flow, fact = assembly.flow, assembly.flow.fact
        assert fact
        heads = [head for piece in assembly.turns[:-1] if (head := self.assemblies.head_of(piece))]
        if isinstance(tail.fact, Slice) and any(same_bound(head.upper, tail.fact.lower) for head in heads):
            return None
        next_one = tail.fact.lower if isinstance(tail.fact, Slice) else None
        if isinstance(next_one, Operation) and any(same_bound(head.upper, next_one.parts[0]) for head in heads):
            is_lasting = flow.tag.phase is Phase.KEPT or not flow.frame or self.selections.is_occasional(flow)
            return Cut(Loss.REPLACED if assembly.between else Loss.MIDDLE, fact, flow) if is_lasting else None
        added = [piece for piece in assembly.before + assembly.between if not self.assemblies.is_kept_message(piece)]
        if any(map(self.assemblies.is_compaction, added)):
            return None
        if isinstance(assembly.turns[-1].fact, Write) and assembly.turns[-1].shape is Shape.LIST:
            fact = assembly.turns[-1].fact
        if any(map(self.assemblies.is_summary, added)) or any(map(self.assemblies.holds_summary, assembly.turns[:-1])):
            return Cut(Loss.SUMMARY, fact, flow, tail.fact)
        if heads or any(self.assemblies.is_kept_message(piece) for piece in assembly.before):
            return Cut(Loss.MIDDLE, fact, flow, tail.fact)
        return tail

    def _splice(self, assembly: Assembly) -> Cut | None:
        """Something put between the two halves of the history."""
        head = self.assemblies.head_of(assembly.turns[0])
        rest = [
            flow.value
            for flow in islice(self.assemblies.unjoined(assembly.turns[-1]), 4)
            if isinstance(flow.value, Slice)
        ]
        if not head or not head.upper or not any(same_bound(head.upper, each.lower) for each in rest):
            return None
        inserted = [each for each in assembly.turns[1:-1] if not self.assemblies.head_of(each)]
        is_at_start = isinstance(head.upper, Const) and head.upper.value == 1
        inserted += (
            [] if is_at_start or self.positions.is_boundary(head.upper, assembly.flow.frame) else assembly.between
        )
        return Cut(Loss.ORDER, inserted[0].fact, assembly.flow) if inserted else None

    def _mutation(self, write: Write, reached: list[tuple[Turn, Mutation]]) -> Cut | None:
        whole = [
            (flow, mutation)
            for flow, mutation in reached
            if not mutation.alias.inside and flow.tag.phase is not Phase.NEW
        ]
        if not whole:
            return None
        stored = [each for each in whole if self.history.is_store(each[0])]
        flow, mutation = (stored or whole)[0]
        frame = self.graph.mutations.frame(mutation, flow.frame)
        conditions = conditions_of(write, mutation.alias.sites, frame)
        is_moving = self.positions.timing(conditions) is Timing.MOVING
        if (
            not is_moving
            and self.positions.names([each for each in conditions if not each[0].early][:2], "system")
            and write.constant_key == 0
        ):
            return None
        loss = self._loss(write, frame, bool(stored), is_moving)
        return Cut(loss, write, flow) if loss else None

    def _loss(self, write: Write, frame: Frame | None, is_stored: bool, is_moving: bool) -> Loss | None:
        key = write.key
        match write.action:
            case Action.DELETE if key and not is_last_index(key) and not isinstance(write.constant_key, str):
                if (write.constant_key == 0 and self._drains(write)) or not (is_stored or is_moving):
                    return None
                return Loss.WINDOW if write.constant_key == 0 else Loss.MIDDLE
            case Action.REMOVE if not write.place.handler and (is_stored or is_moving):
                return Loss.MIDDLE
            case Action.SPLICE if isinstance(key, Slice) and key.upper and not _is_empty_range(key):
                if write.value and not (isinstance(write.value, Const) or not write.value.operands()):
                    piece = Piece(Shape.LIST, Source(write.value, (), frame), write)
                    return (
                        None
                        if self.assemblies.is_compaction(piece) or self.history.has_past(piece.source)
                        else Loss.SUMMARY
                    )
                return Loss.MIDDLE if key.lower else Loss.WINDOW
            case Action.INSERT | Action.SPLICE if key and write.value and not self._refills(write):
                if (isinstance(key, Slice) and not key.upper) or self._answers_tool_call(write, frame):
                    return None
                if is_last_index(key):
                    return None
                if is_stored:
                    return Loss.ORDER if self.cadence.is_late(write) and self._outlives(write) else None
                from_end = any(map(subtracts, computed_from([key])[:8]))
                return Loss.ORDER if from_end and not self.positions.is_boundary(key, frame) else None
            case Action.SORT if write.call and self.selections.reorders(write.call.keywords):
                return Loss.ORDER
        return None

    def _answers_tool_call(self, insert: Write, frame: Frame | None) -> bool:
        """Whether an insert supplies a missing tool result, without which nothing after it was ever accepted."""
        words = self.graph.strings(insert.value, frame) if insert.value else []
        return not {"tool_result", "toolResult", "tool", "function"}.isdisjoint(words)

    def _outlives(self, write: Write) -> bool:
        """False for an insert into a working copy that is made anew for each turn."""
        target = write.target
        return not isinstance(target, Copy | Operation) or target.place.loops != write.place.loops

    def _refills(self, write: Write) -> bool:
        flows = self.history.of(Role.HISTORY)
        return any(
            piece.fact is write and piece.shape is Shape.WALK for flow in flows for piece in self.history.pieces(flow)
        )

    def _drains(self, write: Write) -> bool:
        """Whether each message that is popped goes on into the next list."""
        popped = write.call
        return popped is not None and any(flow.value is popped for flow in self.history.of(Role.MESSAGE))


def _is_empty_range(bounds: Slice) -> bool:
    return same_bound(bounds.lower, bounds.upper) or (isinstance(bounds.upper, Const) and bounds.upper.value == 0)
