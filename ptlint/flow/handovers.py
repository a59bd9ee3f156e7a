"""Forward from a function or class that is used as a value, to the calls of it."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Copy,
    Each,
    Fact,
    Field,
    Index,
    Items,
    Mapping,
    Operation,
    Slice,
    Spread,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Calls, Path, Site, call_given, fits
from ptlint.flow.kinds import Method
from ptlint.flow.memo import remembered
from ptlint.flow.paths import is_same_key
from ptlint.flow.references import References
from ptlint.flow.slots import Slot, Slots
from ptlint.flow.targets import Targets

_MOST_HANDOVERS = 150
_DEEPEST_WRAPPING = 3
_DEEPEST_CALL = 6


class Held(NamedTuple):
    """A value that is, or holds, the function."""

    value: Value
    wrapped: Path = ()  # where the function lies in it
    entered: tuple[Call, ...] = ()  # the calls that a result goes back to
    partial: Call | None = None

    def at(self, value: Value, wrapped: Path | None = None) -> "Held":
        return Held(value, self.wrapped if wrapped is None else wrapped, self.entered, self.partial)

    def inside(self, value: Value, key: str | int) -> "Held":
        return self.at(value, (key, *self.wrapped))


class Handovers(Calls):
    def __init__(self, targets: Targets, referrers: References, simpler: Calls | None) -> None:
        """`simpler` is asked about a call that is given a function, if names and types do not show where it leads."""
        super().__init__(targets, referrers)
        self._simpler = simpler or self
        self.slots = Slots(self)

    def invocations(self, reference: Value) -> Iterator[Call]:
        return (call for call, _ in self._invoked(reference))

    def _calling(self, function: Function) -> Iterator[Site]:
        yield from super()._calling(function)
        if function.name == "__init__":
            return
        for reference, receiver in self._as_values(function):
            for call, partial in self._invoked(reference):
                is_known = call.function is reference and function.name != "__call__"
                if is_known or self._is_in_decorator(call, reference):
                    continue
                if sites := self._entering(call, function):
                    yield from sites
                else:
                    yield from filter(fits, [Site(call, function, receiver, partial)])
        for reference in self.references(function):
            runners = [use for use in reference.uses if isinstance(use, Call) and use.arguments[:1] == [reference]]
            yield from (site for call in runners for site in self._entering(call, function) if site.skipped)

    def _as_values(self, function: Function) -> Iterator[tuple[Value, Value | None]]:
        """Each value that stands for a function, with the receiver that it is bound to."""
        if function.owner and function.name == "__call__":
            yield from ((made, made) for made in self.constructions(function.owner))
            yield from ((given, given) for given in self.referrers.parameters_for(function.owner))
            yield from ((own, own) for own in self.referrers.receivers_in(function.owner, "self("))
            return
        if function.is_property:
            return
        for reference in self.references(function):
            bound = [each.receiver for each in self.targets.of(reference) if isinstance(each, Method)]
            if isinstance(reference, Field) and self.targets.is_untyped(reference):
                if function not in self.names.namesakes(function.name):
                    continue
                bound = [reference.base]
            yield reference, bound[0] if bound and function.takes_receiver else None
        if function.decorators and not function.outer and not function.owner:
            given = self.project.body(function.module.statements).decorated.get(function.outline)
            yield from [(given, None)] if given else []

    @staticmethod
    def _is_in_decorator(call: Call, reference: Value) -> bool:
        """A decorated function is called by its name, and its wrapper's call says nothing new but for new lists."""
        if any(isinstance(each, Items | Operation | Slice) for each in call.given()):
            return False
        closure = call.place.function
        return call.function.place.function is not closure and any(
            isinstance(use, Call) and use.decorates for use in reference.uses
        )

    @remembered()
    def _invoked(self, reference: Value) -> list[tuple[Call, Call | None]]:
        """Each call, with the `partial` on the way to it."""
        found, pending = [], [Held(reference)]
        seen = {pending[0][:2]}
        for held in pending:
            if not held.wrapped:
                found += [(call, held.partial) for call in Calls.invocations(self, held.value)]
            for onward in (*(each for use in held.value.uses for each in self._used(held, use)), *self._left(held)):
                has_room = len(pending) < _MOST_HANDOVERS and len(onward.wrapped) <= _DEEPEST_WRAPPING
                if has_room and onward[:2] not in seen:
                    seen.add(onward[:2])
                    pending.append(onward)
        return found

    def _used(self, held: Held, use: Fact) -> Iterator[Held]:
        value, wrapped = held.value, held.wrapped
        if call := call_given(value, use):
            yield from self._passed(held, call)
            return
        match use:
            case Call() if use.function is value:
                yield from [held.at(use)._replace(partial=use)] if use.deferred else []
            case Call() | Choice() | Copy() | Spread() | Slice() | Operation(operator="or" | "default" | "+" | "|"):
                yield held.at(use)
            case Field() | Each() | Index() if wrapped and use.base is value:
                is_attribute = isinstance(use, Field) and use.attribute
                key = use.key if isinstance(use, Field) else ELEMENT
                if wrapped[0] == key or (not is_attribute and is_same_key(wrapped[0], key)):
                    yield held.at(use, wrapped[1:])
            case Items():
                yield held.at(use) if isinstance(value, Spread) else held.inside(use, ELEMENT)
            case Mapping() if value in use.spreads:
                yield held.at(use)
            case Mapping():
                yield held.inside(use, next((key for key, each in use.entries.items() if each is value), ELEMENT))
            case Write() if use.value is value:
                yield from self._written(held, use)

    def _passed(self, held: Held, call: Call) -> Iterator[Held]:
        if self.targets.wrapped_by(call) is held.value and not call.decorates:
            yield held.at(call)
            return
        if len(held.entered) < _DEEPEST_CALL:
            calls = self if self.callees(call) else self._simpler
            for _, parameter, wrapped in calls.passing(call, held.value, held.wrapped):
                yield Held(parameter, wrapped, (*held.entered, call), held.partial)
        for cls, name in self.fields_given(call, held.value):
            yield from self._kept(held, self.slots.attribute(cls, name))

    def _written(self, held: Held, write: Write) -> Iterator[Held]:
        if write.action is Action.ASSIGN:
            yield from (each for slot in self.slots.written_by(write) for each in self._kept(held, slot))
            return
        key = write.constant_key if write.action is Action.STORE else None
        is_whole = write.action in (Action.EXTEND, Action.UPDATE, Action.SPLICE)
        pending = [
            held.at(write.target) if is_whole else held.inside(write.target, key if isinstance(key, str) else ELEMENT)
        ]
        for each in pending:
            yield each
            if slots := self.slots.read_by(container := each.value):
                yield from (read for slot in slots for read in self._kept(each, slot))
            elif isinstance(container, Field | Index):
                pending.append(each.inside(container.base, container.key if isinstance(container, Field) else ELEMENT))
            elif isinstance(container, Call) and container.meaning:
                pending.append(each.at(container.meaning))
            elif isinstance(container, Choice | Operation) and container.operands():
                pending.append(each.at(container.operands()[0]))

    def _kept(self, held: Held, slot: Slot | None) -> list[Held]:
        return [Held(read, held.wrapped, (), held.partial) for read in self.slots.possible_reads(slot)] if slot else []

    def _left(self, held: Held) -> Iterator[Held]:
        """Where a value goes without a use: out of its function, or into a global, a class or a parameter."""
        value, function = held.value, held.value.place.function
        body = self.project.body(function)
        if function.runs_at_import:
            for name in [name for name, bound in body.bindings.items() if value in bound] if value.name else ():
                owner = function.owner
                slot = self.slots.attribute(owner, name) if owner else self.slots.variable(function.module, name)
                yield from self._kept(held, slot)
        elif value is not body.result:
            yield from (held.at(each) for each in body.parameters.values() if each.default is value)
        elif held.entered and self._entering(call := held.entered[-1], function):
            yield from [] if call.decorates else [held.at(call)._replace(entered=held.entered[:-1])]
        else:
            results = self.references(function) if function.is_property else [s.call for s in self.callers(function)]
            yield from (Held(each, held.wrapped, (), held.partial) for each in results)
