"""Where the history starts over, so that `system` and `tools` are free to change."""

from functools import cached_property

from ptlint.conversations.history.lists import Shape
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.sends import Send
from ptlint.conversations.history.walk import History
from ptlint.conversations.timing.expressions import body_of, close_operands, is_constant
from ptlint.conversations.timing.instances import Instances
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Choice, Each, Fact, Guard, Items, Operation, Slice, Spread, Value, Write
from ptlint.flow.calls import Site
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_DEEPEST_HELPER = 2


class Resets:
    def __init__(self, history: History, spine: dict[Function, list[Send]], instances: Instances) -> None:
        self.history, self.graph, self.spine, self.instances = history, history.graph, spine, instances

    def is_reset(self, fact: Fact) -> bool:
        return fact in self._by_function.get(fact.place.function, [])

    def depends_on(self, test: Value) -> bool:
        """Whether the history starts over in one of the branches of a test."""
        return any(reset.place.guard and reset.place.guard.test is test for reset in self.within(test.place.function))

    def along_with(self, fact: Fact) -> list[Fact]:
        """The resets that run whenever a fact does."""
        held = set(fact.place.guards())

        def holds(guard: Guard, reset: Fact) -> bool:
            if guard.early:
                return guard in held or reset.order > fact.order
            return guard in held or (guard.truth and self.history.holds_turns(guard.test))  # or nothing is there

        resets = self.within(fact.place.function)
        return [reset for reset in resets if all(holds(guard, reset) for guard in reset.place.guards())]

    @remembered()
    def within(self, function: Function, depth: int = _DEEPEST_HELPER) -> list[Fact]:
        """A function's own resets, and its calls of helpers that always make one."""
        found = list(self._by_function.get(function, []))
        if not depth or not self._by_function:
            return found
        for call in self.graph.project.body(function).calls:
            if call.spelled not in self._helper_names(depth):
                continue
            if any(self._always_resets(site, depth - 1) for site in self.graph.calls.callees(call)):
                found.append(call)
        return found

    @remembered(frozenset())
    def _helper_names(self, depth: int) -> frozenset[str]:
        """What the functions are called that make a reset, or call one that does. Resolving every call is slow."""
        helpers = [each for each in self._by_function if not (each.is_constructor or each in self.spine)]
        if depth > 1:
            helpers += [site.call.place.function for each in helpers for site in self.graph.calls.callers(each)]
        return frozenset(each.name for each in helpers)

    def _always_resets(self, site: Site, depth: int) -> bool:
        if site.function.is_constructor or site.function in self.spine:
            return False
        resets = [each for each in self.within(site.function, depth) if all(it.early for it in each.place.guards())]
        return any(not self.instances.is_about_another(each, site.receiver) for each in resets)

    @cached_property
    def _by_function(self) -> dict[Function, list[Fact]]:
        sends = [send for sends in self.spine.values() for send in sends]
        resets = [birth for send in sends for birth in send.births if self._starts_over(birth)]
        resets += filter(_is_empty_slice, (flow.fact for flow in self.history.of(Role.HISTORY) if flow.fact))
        resets += [write for write in self.history.mutations if self._empties(write)]
        for slot in dict.fromkeys(slot for send in sends for slot in send.slots):
            writes = self.graph.slots.assignments(slot) if self._leads_to_turns(slot) else ()
            resets += [write for write in writes if self._replaces(write)]
        by_function: dict[Function, list[Fact]] = {}
        for reset in (each for each in resets if not self.instances.is_about_another(each)):
            by_function.setdefault(reset.place.function, []).append(reset)
        return by_function

    def _leads_to_turns(self, slot: Slot) -> bool:
        """False for what else a request's body is made from, such as an adapter's options."""
        is_home = any(slot.identity in send.homes for sends in self.spine.values() for send in sends)
        return not is_home or any(isinstance(it, Slot) and it.identity == slot.identity for it in self.history.lists)

    def _replaces(self, write: Write) -> bool:
        """Whether a list, or an object around one, gives way to another with none of its turns."""
        new = write.value
        if new is None or not (_is_empty_slice(new) or self._is_fresh(new)) or self.is_followed_by_old_turns(write):
            return False
        return not (isinstance(new, Items) and self._has_old_turns(new))

    def _starts_over(self, birth: Fact) -> bool:
        """Whether a new list takes the place of the history in one branch or pass of its function."""
        if not isinstance(birth, Items) or not birth.place.outer or not self._is_fresh(birth):
            return False
        return not self._has_old_turns(birth) and not _goes_into_another_list(birth)

    def _has_old_turns(self, made: Items) -> bool:
        pieces = [piece for flow in self.history.at(Role.HISTORY, Source(made)) for piece in self.history.pieces(flow)]
        return any(piece.shape is not Shape.ITEM and self.history.has_past(piece.source) for piece in pieces)

    def _is_fresh(self, value: Value) -> bool:
        """Whether a list is made without any of the stored turns."""
        for flow in self.history.at(Role.HISTORY, Source(value)):
            for each in flow.upstream(lambda each: each.tag.role is Role.HISTORY):
                comes_round = isinstance(each.value, Choice) and each.value.loop
                if each.value is not value and (comes_round or isinstance(each.value, Slot | Slice)):
                    return False
        return True

    def _empties(self, write: Write) -> bool:
        """Whether a write leaves no earlier turn in the history, but for an opening system message."""
        _, mutation = self.history.mutations[write][0]
        if mutation.alias.inside:
            return False
        match write:
            case Write(action=Action.SPLICE, key=Slice(lower=lower, upper=None)):
                keeps_turns = write.value is not None and self.history.holds_turns(write.value)
                return (lower is None or is_constant(lower, 0, 1)) and not keeps_turns
            case Write(action=Action.CLEAR):
                return not self._is_refilled(write)
        return False

    def is_followed_by_old_turns(self, assignment: Fact) -> bool:
        """Whether a new list is given old turns just after it is stored."""
        later = (each for each in body_of(assignment).writes if each.order > assignment.order)
        added = [each.value for each in later if each.action is Action.EXTEND and each in self.history.mutations]
        return any(self.history.holds_turns(part) for each in added if each for part in close_operands(each))

    def _is_refilled(self, clear: Write) -> bool:
        return any(part is clear.target or self.history.holds_turns(part) for part in _refill_of(clear))


def _is_empty_slice(fact: Fact) -> bool:
    return isinstance(fact, Slice) and is_constant(fact.upper, 0)


def _refill_of(clear: Write) -> list[Value]:
    """What a list is extended with in the block that clears it, and what that is made from."""
    extensions = [each for each in body_of(clear).writes if each.action is Action.EXTEND and each.place is clear.place]
    return [part for each in extensions if each.value for part in close_operands(each.value)]


def _goes_into_another_list(made: Items) -> bool:
    return any(
        isinstance(use, Operation | Spread | Each) or (isinstance(use, Write) and use.value is made)
        for use in made.uses
    )
