"""Turns that are taken out of a list, put into it or moved, in place."""

from collections.abc import Iterator

from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.fresh import is_fresh
from ptlint.conversations.edits.pairing import is_repair
from ptlint.conversations.edits.queries import reorders
from ptlint.conversations.edits.rewinds import is_rewind
from ptlint.conversations.edits.selections import Cut, Loss
from ptlint.conversations.edits.shrinking import shrinks_to_fit
from ptlint.conversations.history.lists import Piece, Shape, inserts_at_front, moments_in
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import (
    body_of,
    close_operands,
    counts_back,
    inserts_throughout,
    is_constant,
    is_last_index,
    is_operation,
    is_same_read,
    same_bound,
    stops_early,
)
from ptlint.conversations.timing.picks import is_by_key, picks_by_age
from ptlint.conversations.timing.positions import Condition, conditions_at, conditions_of, explicit
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Copy,
    Each,
    Field,
    Index,
    Items,
    Operation,
    Param,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.mutations import Mutation
from ptlint.flow.sources import Source

_TOOL_RESULT_WORDS = frozenset({"tool_result", "toolResult", "tool", "function", "tool_call_id", "tool_use_id"})
_NEAREST_TESTS = 2


class ListMutations:
    def __init__(self, assemblies: Assemblies) -> None:
        self.assemblies, self.positions, self.cadence = assemblies, assemblies.positions, assemblies.cadence
        self.history, self.graph = assemblies.history, assemblies.graph

    def cuts(self) -> Iterator[Cut]:
        for write, reached in self.history.mutations.items():
            ways = [(flow, each) for flow, each in reached if not each.alias.inside and flow.tag.phase is not Phase.NEW]
            stored = [(flow, each) for flow, each in ways if self.history.is_store(flow)]
            for flow, mutation in (stored or ways)[:1]:
                if (loss := self._loss(flow, mutation, bool(stored))) and not is_fresh(self.history, flow):
                    yield Cut(loss, write, flow)

    def _loss(self, flow: Turn, mutation: Mutation, is_stored: bool) -> Loss | None:
        write, frame = mutation.write, self.graph.mutations.frame(mutation, flow.frame)
        conditions = conditions_of(write, mutation.alias.sites, frame)
        if flow.fact and (outer := flow.fact.place.function) is write.place.function.outer:
            conditions += [each for call in moments_in(outer, write) for each in conditions_at(call, frame)]
        is_from_front = write.action is Action.DELETE and is_constant(write.key, 0, 1, 2)
        shrinks = is_from_front and shrinks_to_fit(self.positions, write, write.target, frame)
        is_moving = shrinks or self.positions.is_moving(conditions)
        nearest = explicit(conditions)[:_NEAREST_TESTS]
        is_once = write.constant_key == 0 or any(stops_early(loop, write) for loop in write.place.loops[-1:])
        if is_once and not is_moving and self.positions.names(nearest, "system") and not _is_repeated(write):
            return None  # the prompt travels as the first system message
        if write.constant_key == 0 and not is_moving and self._tests_first_role(nearest):
            return None  # a history that does not open with a user turn was never accepted
        if is_by_key(write) or self._is_primitive(write) or self._arranges_opening(write, flow):
            return None
        may_repair = write.action is not Action.SORT and not shrinks
        if may_repair and is_repair(self.positions, write, conditions, frame):
            return None
        hits_sent_turns = is_stored or is_moving or (isinstance(write.key, Each) and picks_by_age(write.key))
        match write:
            case Write(action=Action.DELETE | Action.SPLICE) if is_rewind(self.cadence, write):
                return None
            case Write(action=Action.DELETE, key=Value() as index) if hits_sent_turns:
                return self._of_deletion(write, index)
            case Write(action=Action.STORE, value=Const(value=None)) if hits_sent_turns:  # to be filtered out later
                return Loss.MIDDLE
            case Write(action=Action.STORE) if hits_sent_turns and _swaps(write):
                return Loss.ORDER
            case Write(action=Action.REMOVE) if hits_sent_turns and not write.place.handler:
                return self._of_removal(write)
            case Write(action=Action.SPLICE, key=Slice() as bounds) if not _is_empty_range(bounds):
                return self._of_replacement(write, bounds, frame)
            case Write(action=Action.INSERT | Action.SPLICE, key=Value() as index, value=Value() as added):
                is_edit = not self._answers_tool_call(added, frame) and self._displaces(write, index, frame, is_stored)
                return Loss.ORDER if is_edit else None
            case Write(action=Action.SORT, call=Call(keywords=keywords)) if reorders(keywords):
                return Loss.ORDER
        return None

    def _arranges_opening(self, write: Write, flow: Turn) -> bool:
        """Whether a list has just been made from new messages, and has not been sent yet."""
        made = write.target
        if made is not flow.value or not isinstance(made, Items) or made.place.function is not write.place.function:
            return False
        sends = self.cadence.calls_that_send(write.place.function)
        if not sends or any(each.order < write.order or {*each.place.loops} & {*write.place.loops} for each in sends):
            return False
        added = [piece for piece in self.history.pieces(flow) if piece.fact.order < write.order]
        roles = {self.history.role_of(*each) for piece in added for each in self.assemblies.messages_in(piece)}
        return roles == {"user"} and all(piece.shape is Shape.ITEM for piece in added)

    def _is_primitive(self, write: Write) -> bool:
        """Whether a method that the project never calls only removes whichever message it is told to."""
        is_told = isinstance(write.key, Param) and write.action in (Action.DELETE, Action.REMOVE)
        return is_told and len(body_of(write).writes) == 1 and not self.graph.calls.callers(write.place.function)

    def _tests_first_role(self, conditions: list[Condition]) -> bool:
        parts = [part for guard, _ in conditions for part in close_operands(guard.test)]
        roles = [each.base for each in parts if isinstance(each, Field) and each.key == "role"]
        return any(isinstance(each, Index) and is_constant(each.index, 0) for each in roles)

    def _of_deletion(self, write: Write, index: Value) -> Loss | None:
        if isinstance(write.constant_key, str) or self.positions.is_last_reply(index, None):
            return None
        if write.constant_key != 0:
            return Loss.MIDDLE
        goes_into_next_list = any(flow.value is write.call for flow in self.history.of(Role.MESSAGE))
        return None if goes_into_next_list else Loss.WINDOW

    def _of_removal(self, removal: Write) -> Loss | None:
        """To take out what the same function has added is a rollback, if it takes a further test."""
        earlier = [each for each in body_of(removal).writes if each.order < removal.order]
        removed = removal.key or removal.value
        for addition in (each for each in earlier if each in self.history.mutations):
            parts = (addition.value, *addition.value.operands()) if addition.value else ()
            if any(same_bound(removed, part) for part in parts):
                further = set(removal.place.guards()) - set(addition.place.guards())
                is_always = all(each.early or removed in close_operands(each.test) for each in further)
                return Loss.TAKEN_BACK if is_always else None
        return None if is_rewind(self.cadence, removal) else Loss.MIDDLE

    def _of_replacement(self, write: Write, bounds: Slice, frame: Frame | None) -> Loss | None:
        if is_constant(bounds.upper, -1):  # only the newest message stays, and no thinking follows that
            return None
        if not write.value or not write.value.operands():
            return Loss.MIDDLE if bounds.lower else Loss.WINDOW
        piece = Piece(Shape.LIST, Source(write.value, (), frame), write)
        return None if self.assemblies.is_compaction(piece) or self.history.has_past(piece.source) else Loss.SUMMARY

    def _answers_tool_call(self, added: Value, frame: Frame | None) -> bool:
        """Whether an insert supplies a missing tool result, without which nothing after it was ever accepted."""
        return not _TOOL_RESULT_WORDS.isdisjoint([*self.graph.strings(added, frame), *entries_of(self.graph, added)])

    def _displaces(self, insert: Write, index: Value, frame: Frame | None, is_stored: bool) -> bool:
        """Whether an insert puts something before turns that were sent without it."""
        if is_operation(index, "len") or self._fills_new_list(insert):
            return False
        if is_last_index(index):
            return not is_stored
        if inserts_at_front(insert) and insert.value and self._is_prompt(insert.value, frame):
            return False
        if is_stored:
            return self.cadence.is_late(insert) and not _is_into_working_copy(insert)
        if inserts_throughout(insert):
            return False
        is_from_end = any(map(counts_back, close_operands(index))) or self.positions.finds_newest(index, frame)
        return is_from_end and not self.positions.is_boundary(index, frame)

    def _is_prompt(self, added: Value, frame: Frame | None) -> bool:
        messages = added.items if isinstance(added, Items) else [added]
        return bool(messages) and all(self.history.role_of(each, frame) == "system" for each in messages)

    def _fills_new_list(self, insert: Write) -> bool:
        pieces = (piece for flow in self.history.of(Role.HISTORY) for piece in self.history.pieces(flow))
        return any(piece.fact is insert and piece.shape is Shape.WALK for piece in pieces)


def _is_into_working_copy(insert: Write) -> bool:
    """Whether the list is made anew for each turn."""
    return isinstance(insert.target, Copy | Operation) and insert.target.place.loops == insert.place.loops


def _swaps(store: Write) -> bool:
    """`turns[i], turns[j] = turns[j], turns[i]`, other than for the last two, which may both be new."""
    moved = store.value
    if not isinstance(moved, Index) or not is_same_read(moved.base, store.target):
        return False
    is_filled = any(each.place is store.place and same_bound(each.key, moved.index) for each in body_of(store).writes)
    return is_filled and not all(is_constant(each, -1, -2) for each in (store.key, moved.index))


def _is_empty_range(bounds: Slice) -> bool:
    return same_bound(bounds.lower, bounds.upper) or is_constant(bounds.upper, 0)


def _is_repeated(write: Write) -> bool:
    """Whether the innermost test around a write is that of a `while` loop."""
    loops = [loop for loop in write.place.loops[-1:] if not loop.source]
    return any(sum(not guard.early for guard in write.place.guards(loop)) == 1 for loop in loops)
