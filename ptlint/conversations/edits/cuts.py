"""Edits to the list of messages: turns dropped from its start or middle, replaced by a summary, or moved."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from ptlint.conversations.edits.assemblies import Assemblies, Assembly, meet
from ptlint.conversations.edits.mutations import ListMutations
from ptlint.conversations.edits.pairing import is_repair
from ptlint.conversations.edits.selections import Cut, Loss
from ptlint.conversations.edits.tails import Tails
from ptlint.conversations.history.lists import Piece, Shape, computed_from
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.expressions import body_of, close_operands, is_constant, is_same_read, same_bound
from ptlint.conversations.timing.guards import exclusive
from ptlint.conversations.timing.positions import conditions_at, explicit
from ptlint.facts.outline import Function
from ptlint.facts.records import Each, Fact, Guard, Operation, Position, Slice, Value, Write

_STEPS_TO_SLICE = 4


class Cuts:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.selections, self.positions = assemblies, assemblies.selections, assemblies.positions
        self.history, self.graph = assemblies.history, assemblies.graph

    @cached_property
    def all(self) -> list[Cut]:
        """At most one on each way through a function: its other cuts tidy up after that one."""
        found: list[Cut] = []
        for cut in sorted(self._candidates(), key=_precedence):
            nearby = [each.fact for each in found if each.fact.place.function is cut.fact.place.function]
            if all(self._are_apart(cut.fact, each) for each in nearby) and not self._follows_compaction(cut.fact):
                found.append(cut)
        return found

    def _are_apart(self, one: Fact, other: Fact) -> bool:
        """Whether no run of a function comes to both, or a turn's request lies between them."""
        first, second = sorted((one, other), key=lambda each: each.order)
        returns = [jump for jump in body_of(first).jumps if jump.kind == "return" and jump.place is first.place]
        sends = [each for each in self.assemblies.cadence.calls_that_send(first.place.function) if each.place.loops]
        return exclusive(one, other) or any(first.order < each.order < second.order for each in (*returns, *sends))

    def _candidates(self) -> Iterator[Cut]:
        explained: set[Fact] = set()  # the tails that are sent only as part of an assembly
        for assembly in self.assemblies.all:
            explained.update(filter(None, (self.assemblies.rejoined_tail(assembly, each) for each in assembly.turns)))
            tail = assembly.tail
            if not tail and self.positions.gets_compaction_blocks:
                explained.update(self._kept_after_compaction(assembly))
            if not tail or (cut := self._joined(assembly, tail)) is tail:
                continue
            if cut:
                yield cut
            on_the_wire = self.selections.occasions.on_the_wire
            is_also_sent_alone = tail.flow.tag.phase is Phase.KEPT and tail.flow.value in on_the_wire
            if not is_also_sent_alone:
                explained.add(tail.fact)
        yield from filter(None, (self._insertion(each) or self._gap(each) for each in self.assemblies.all))
        yield from filter(None, map(self._partition, self.assemblies.all))
        yield from (cut for cut in self.selections.all.values() if cut.fact not in explained)
        tails = Tails(self.selections)
        for flow, before, rest, fact in tails.put_back():
            if not any(map(self.assemblies.is_compaction, before)):
                yield Cut(Loss.SUMMARY if before else Loss.WINDOW, fact, flow, rest)
        yield from (*tails.picked_one_by_one(), *tails.handed_back(), *tails.left_in_storage())
        yield from ListMutations(self.assemblies).cuts()

    def _kept_after_compaction(self, assembly: Assembly) -> list[Slice]:
        """Where the turns behind a compaction block were split off, however far away that is."""
        lists = self.assemblies.unjoined(assembly.turns[-1])
        tails = (flow.value for flow in lists if isinstance(flow.value, Slice))
        return list(islice(tails, 1)) if any(map(self.assemblies.is_compaction, assembly.before)) else []

    @cached_property
    def _asking_for_compaction(self) -> set[Function]:
        asked = (flow for request in self.history.route.requests for flow in request.sets(self.graph, "compaction"))
        return {anchor(step).place.function for flow in asked for step in flow.onward()}

    def _follows_compaction(self, fact: Fact) -> bool:
        """Whether the turns that go are those which a compaction block now stands for."""
        if fact.place.function in self._asking_for_compaction:
            return True
        passed = [(guard, frame) for guard, frame in explicit(conditions_at(fact)) if guard.truth]
        return self.positions.asks_for_compaction_block(passed)

    def _joined(self, assembly: Assembly, tail: Cut) -> Cut | None:
        """What a tail of the history amounts to, given what is put before it."""
        heads = list(filter(None, map(self.assemblies.head_of, assembly.turns[:-1])))
        match tail.fact:
            case Slice() as rest if any(meet(head, rest) for head in heads):
                return None  # split, and joined again
            case Slice(lower=Operation(parts=[at, *_])) if any(same_bound(head.upper, at) for head in heads):
                return self._around_one_message(assembly, at)
        added = [piece for piece in assembly.before + assembly.between if not self.assemblies.is_kept_message(piece)]
        if any(map(self.assemblies.is_compaction, added)):
            return None
        last = assembly.turns[-1]
        fact = last.fact if isinstance(last.fact, Write) and last.shape is Shape.LIST else assembly.value
        if any(map(self.assemblies.is_summary, added)) or any(map(self.assemblies.holds_summary, assembly.turns[:-1])):
            return Cut(Loss.SUMMARY, fact, assembly.flow, tail.fact)
        if heads or any(map(self.assemblies.has_kept_message, assembly.before)):
            return Cut(Loss.MIDDLE, fact, assembly.flow, tail.fact)
        return tail

    def _around_one_message(self, assembly: Assembly, index: Value) -> Cut | None:
        """`turns[:i] + ... + turns[i + 1:]`, unless it is a helper's treatment of every request."""
        flow = assembly.flow
        if assembly.between and self.positions.finds_newest(index, flow.frame):
            return None
        conditions = conditions_at(assembly.value, flow.frame)
        if is_repair(self.positions, assembly.value, conditions, flow.frame):
            return None
        conditions += conditions_at(flow.frame.site.call, flow.frame.outer) if flow.frame else []
        if flow.tag.phase is Phase.KEPT or not flow.frame or self.positions.is_moving(conditions):
            return Cut(Loss.REPLACED if assembly.between else Loss.MIDDLE, assembly.value, flow)
        return None

    def _gap(self, assembly: Assembly) -> Cut | None:
        """`turns[:i] + turns[j:]`, where a search by role has found `i`, and `j` lies some way after it."""
        if assembly.tail or assembly.between or len(assembly.turns) != 2:
            return None
        head, flow = self.assemblies.head_of(assembly.turns[0]), assembly.flow
        near = (each.value for each in islice(self.assemblies.unjoined(assembly.turns[1]), _STEPS_TO_SLICE))
        rest = next((each for each in near if isinstance(each, Slice)), None)
        if not (head and isinstance(at := head.upper, Position) and rest and rest.lower and not rest.upper):
            return None
        if at not in close_operands(rest.lower)[1:] or self.positions.names(conditions_at(rest, flow.frame), "system"):
            return None
        is_late = self.selections.occasions.is_made_afterwards(flow, assembly.value)
        return self._around_one_message(assembly, at) if is_late else None

    def _partition(self, assembly: Assembly) -> Cut | None:
        """`pinned + others`, where two filters have each taken their turns from one list."""
        match [self._filter_behind(piece) for piece in assembly.turns]:
            case [Piece(element=Each(base=one)) as first, Piece(element=Each(base=other))] if is_same_read(one, other):
                tests = [(guard, first.added.frame) for guard in first.fact.place.guards(first.loop)]
                is_prompt_or_age = self.positions.names(tests, "system") or self.positions.is_moving(tests)
                picks = any(self.selections.filters.is_selective(first, *each) for each in tests)
                return Cut(Loss.ORDER, assembly.value, assembly.flow) if picks and not is_prompt_or_age else None
        return None

    def _filter_behind(self, piece: Piece) -> Piece | None:
        """The loop that fills a list with some turns as they are."""
        lists = islice(self.assemblies.unjoined(piece), _STEPS_TO_SLICE) if piece.shape is Shape.LIST else ()
        walks = (each for flow in lists for each in self.history.pieces(flow) if each.shape is Shape.WALK)
        return next((each for each in islice(walks, 1) if each.added.value is each.element), None)

    def _insertion(self, assembly: Assembly) -> Cut | None:
        """Something put between the two halves of the history."""
        head = self.assemblies.head_of(assembly.turns[0])
        if not head or not head.upper:
            return None
        rest = [flow.value for flow in islice(self.assemblies.unjoined(assembly.turns[-1]), _STEPS_TO_SLICE)]
        if not any(isinstance(each, Slice) and same_bound(head.upper, each.lower) for each in rest):
            return None
        inserted = [piece for piece in assembly.turns[1:-1] if not self.assemblies.head_of(piece)]
        is_at_start = is_constant(head.upper, 1) or self.positions.is_boundary(head.upper, assembly.flow.frame)
        inserted += [piece for piece in assembly.between if not is_at_start or self._depends_on_turns(piece)]
        where = [(Guard(head.upper, True), assembly.flow.frame)]
        if not inserted or is_repair(self.positions, assembly.value, where, None):
            return None
        is_variable = isinstance(inserted[0].fact, Value) and inserted[0].fact.name  # made on another line
        return Cut(Loss.ORDER, assembly.value if is_variable else inserted[0].fact, assembly.flow)

    def _depends_on_turns(self, piece: Piece) -> bool:
        """Whether a list is filled by what the history holds now, as with passages that are retrieved for it."""
        filled = piece.source.value
        if piece.shape is not Shape.LIST or not isinstance(filled, Value):
            return False
        loops = [loop for use in filled.uses if isinstance(use, Write) for loop in use.place.loops]
        inputs = computed_from([filled, *(loop.source for loop in loops if loop.source)])
        return any(map(self.history.holds_turns, inputs))


def _precedence(cut: Cut) -> tuple[bool, bool, int]:
    """Of one function's cuts, a summary says most about what it does, and a change of order least."""
    return cut.loss is Loss.ORDER, cut.loss is not Loss.SUMMARY, cut.fact.order
