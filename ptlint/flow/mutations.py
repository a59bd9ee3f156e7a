"""Forward from a value, through its aliases, to the writes that change it or something inside it."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.outline import Function
from ptlint.facts.records import (
    Action,
    Body,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Slice,
    Spread,
    Value,
    Write,
    is_called,
)
from ptlint.flow.aliases import Alias, serves_caller
from ptlint.flow.branches import can_take
from ptlint.flow.calls import ELEMENT, Frame, Path, Site, call_given
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Compartment, Slot, Slots

ANY = "*"  # in a wanted path: any key or item

_DEEPEST_CALL = 4
_MOST_ALIASES = 300
_DEEPEST_WRAPPING = 3
_MOST_CALLS_IN_GETTER = 5
_WRITES_SOME_KEY = r"\] *[+|]?=[^=]|\.\w+ *[+|]?= |\|=|\.(?:setdefault|update)\(|setattr\("
_SHARES_ITEMS = (Copying.SHALLOW, Copying.REVERSED, Copying.SORTED, Copying.UNORDERED, Copying.BOUNDED)


class Mutation(NamedTuple):
    write: Write
    alias: Alias


def key_matches(wanted: str | int, key: str | int) -> bool:
    if isinstance(wanted, int) and isinstance(key, int):
        return wanted == key
    return wanted in (ANY, key) or (_is_item(wanted) and _is_item(key))


def _is_item(key: str | int) -> bool:
    return key == ELEMENT or isinstance(key, int)


class Mutations:
    def __init__(self, slots: Slots, only_visible: bool = False) -> None:
        """With `only_visible`, a slot is taken to change only on the lines that show it."""
        self._reads = slots.mutating_reads if only_visible else slots.reads
        self.slots, self.calls, self.project = slots, slots.calls, slots.project

    def frame(self, mutation: Mutation, start: Frame | None) -> Frame | None:
        return self.frame_of(mutation.alias, start)

    def frame_of(self, alias: Alias, start: Frame | None) -> Frame | None:
        frame = None if alias.detached else start
        for site in alias.sites:
            frame = self.calls.enter(site, frame)
        return frame

    def within(self, start: Value | Slot, wanted: Path, frame: Frame | None, key: str = "") -> list[Mutation]:
        """Without the writes in branches that these calls cannot take."""
        return [each for each in self.of(start, wanted, key) if self.can_happen(each, frame)]

    def can_happen(self, mutation: Mutation, start: Frame | None) -> bool:
        facts: list[Fact] = [mutation.write, *(site.call for site in mutation.alias.sites)]
        guards = (guard for fact in facts for guard in fact.place.guards())
        return can_take(self.calls, guards, self.frame(mutation, start))

    def is_plain(self, write: Write) -> bool:
        """False if what looks like `list.append` is a method of the project."""
        return write.call is None or not self.calls.callees(write.call)

    @remembered()
    def of(self, start: Value | Slot, wanted: Path, key: str = "", into_methods: bool = False) -> tuple[Mutation, ...]:
        """The writes to `start`, and to what lies inside it along the wanted path.

        If only the writes of one key matter, a function that does not spell that key is not entered.
        """
        return self._search(self._first_aliases(start), wanted, key, into_methods)

    def _search(self, aliases: list[Alias], wanted: Path, key: str, into_methods: bool) -> tuple[Mutation, ...]:
        seen = set(map(self._identity, aliases))
        found: list[Mutation] = []
        deepest = 1 if key and aliases and isinstance(aliases[0].value, Param) else _DEEPEST_CALL
        for alias in aliases:
            value, calls_left = alias.value, deepest - len(alias.sites)
            body = value.place.function.lowered
            onward = list(self._returned(alias, body)) if body and value is body.result else []
            for use in value.uses:
                if type(use) is Field:
                    if not is_called(use):
                        onward += self._part(alias, use, use.key, wanted)
                    elif into_methods and calls_left > 0:
                        onward += self._as_receiver(alias, use)
                elif type(use) is Write and use.target is value:
                    if not (alias.wrapped or alias.copied) and self.is_plain(use):
                        found.append(Mutation(use, alias))
                elif call := call_given(value, use):
                    if calls_left > 0 and self._is_worth_entering(call, key, calls_left == 1 and not wanted):
                        onward += self._entered(alias, call)
                    onward += self._in_record(alias, call)
                else:
                    onward += self._onward(alias, use, wanted)
            for each in onward:
                if len(aliases) < _MOST_ALIASES and (identity := self._identity(each)) not in seen:
                    seen.add(identity)
                    aliases.append(each)
        return tuple(found)

    def _identity(self, alias: Alias) -> tuple[object, ...]:
        """What it is, as opposed to how it was reached."""
        is_apart = alias.sites and self._serves_caller(alias.sites[-1].function)
        return (*alias[:4], alias.sites[-1].call) if is_apart else alias[:4]

    @remembered(False)
    def _serves_caller(self, function: Function) -> bool:
        return serves_caller(self.project.body(function))

    @remembered()
    def changed_reads(self, holder: Value, key: str) -> list[Alias]:
        """The reads of a key of a dict or object, if its value or something in that is ever changed."""
        aliases = [Alias(holder, wrapped=(key,))]
        changes = self._search(aliases, (ANY, ANY, ANY, ANY), "", False)
        return [alias for alias in aliases if changes and alias.selectors == (alias.value,) and not alias.wrapped]

    def _first_aliases(self, start: Value | Slot) -> list[Alias]:
        if isinstance(start, Compartment):
            return [alias._replace(wrapped=start.path) for alias in self._first_aliases(start.whole)]
        if isinstance(start, Slot):
            return [Alias(read, detached=True) for read in self._reads(start)]
        slot = self.slots.bound_to(start)
        return [Alias(start), *(self._first_aliases(slot) if slot else ())]

    def _onward(self, alias: Alias, use: Fact, wanted: Path) -> Iterator[Alias]:
        value = alias.value
        has_parts = len(alias.inside) < len(wanted) or bool(alias.wrapped)
        match use:
            case Each() | Index() if use.base is value:
                index = use.index.value if isinstance(use, Index) and isinstance(use.index, Const) else None
                yield from self._part(alias, use, index if isinstance(index, int) else ELEMENT, wanted)
            case Choice() | Operation(operator="or" | "default") | Copy(kind=Copying.SAME):
                yield alias.becomes(use)
            case Call() if use.meaning is value:
                yield alias.becomes(use)
            case Mapping() if alias.can_be_wrapped:
                keys = [key for key, entry in use.entries.items() if entry is value]
                yield from (alias._replace(value=use, wrapped=(key,)) for key in keys)
            case Slice() | Copy() if has_parts and use.base is value:
                if isinstance(use, Slice) or use.kind in _SHARES_ITEMS:
                    yield alias._replace(value=use, copied=alias.stays_apart, selectors=(*alias.selectors, use))
            case Operation(operator="+") | Spread() if has_parts:
                for whole in use.uses if isinstance(use, Spread) else [use]:
                    if isinstance(whole, Value):
                        yield alias._replace(value=whole, copied=alias.stays_apart)
            case Items() if use.kind is tuple and len(alias.wrapped) < _DEEPEST_WRAPPING:
                yield alias._replace(value=use, wrapped=(use.items.index(value), *alias.wrapped))
            case Items() if alias.inside == (ELEMENT,) and not alias.wrapped:  # a group of turns
                yield alias._replace(value=use, wrapped=(ELEMENT,))
            case Write():
                yield from self._stored(alias, use, has_parts)

    @staticmethod
    def _part(alias: Alias, part: Value, key: str | int, wanted: Path) -> Iterator[Alias]:
        if alias.wrapped:
            if key_matches(alias.wrapped[0], key):
                yield alias._replace(value=part, wrapped=alias.wrapped[1:], selectors=(*alias.selectors, part))
        elif len(alias.inside) < len(wanted) and key_matches(wanted[len(alias.inside)], key):
            inside = (*alias.inside, ELEMENT if _is_item(key) else key)
            yield alias._replace(value=part, inside=inside, copied=False, selectors=(*alias.selectors, part))

    @remembered(False)
    def _is_worth_entering(self, call: Call, key: str, is_last: bool) -> bool:
        may_matter = self._writes_key if is_last else self._spells_key
        return any(not key or may_matter(site.function, key) for site in self.calls.callees(call))

    def _entered(self, alias: Alias, call: Call) -> list[Alias]:
        value, inside, wrapped, copied, sites, detached, selectors = alias
        return [
            Alias(parameter, inside, path, copied, (*sites, site), detached, selectors)
            for site, parameter, path in self._arrivals(call, value, wrapped)
        ]

    @remembered()
    def _arrivals(self, call: Call, value: Value, wrapped: Path) -> list[tuple[Site, Param, Path]]:
        return [
            (site, parameter, path)
            for site, parameter, path in self.calls.passing(call, value, wrapped)
            if len(path) <= _DEEPEST_WRAPPING and not (parameter.annotation and parameter.annotation.is_scalar)
        ]

    def _as_receiver(self, alias: Alias, method: Field) -> Iterator[Alias]:
        for call in [use for use in method.uses if isinstance(use, Call) and not alias.copied]:
            for site in self.calls.callees(call):
                receiver = next(iter(self.project.body(site.function).parameters.values()), None)
                if receiver and site.receiver is alias.value:
                    yield alias._replace(value=receiver, sites=(*alias.sites, site))

    def _in_record(self, alias: Alias, call: Call) -> Iterator[Alias]:
        """A list or an item that is put in a record, as it is in an event for a hook."""
        if not alias.can_be_wrapped:
            return
        if call.spelled == "SimpleNamespace":
            keys = [key for key, entry in call.keywords.entries.items() if entry is alias.value]
            yield from (alias._replace(value=call, wrapped=(key,)) for key in keys)
        for name in self._fields_given(call, alias.value):
            yield alias._replace(value=call, wrapped=(name,))

    @remembered()
    def _fields_given(self, call: Call, value: Value) -> list[str]:
        return [name for _, name in self.calls.fields_given(call, value)]

    @remembered(False)
    def _spells_key(self, function: Function, key: str) -> bool:
        return any(map(function.has, (f'"{key}"', f"'{key}'", f".{key}", f"{key}=")))

    @remembered(False)
    def _writes_key(self, function: Function, key: str) -> bool:
        """For the last function on a way down, which can only matter by a write of its own."""
        return self._spells_key(function, key) and function.has("", _WRITES_SOME_KEY)

    def _stored(self, alias: Alias, write: Write, has_parts: bool) -> Iterator[Alias]:
        key = write.constant_key
        is_dict = isinstance(write.target, Mapping) or (isinstance(write.target, Call | Copy) and isinstance(key, str))
        if is_dict and write.action is Action.STORE and not alias.wrapped:
            yield alias._replace(value=write.target, wrapped=(key if isinstance(key, str) else ELEMENT,))
        elif not isinstance(write.target, Items):
            is_far = alias.detached and not (alias.sites and write.place.function.is_constructor)
            if write.action is Action.ASSIGN and not (alias.inside or alias.wrapped or alias.copied or is_far):
                reads = [read for slot in self.slots.written_by(write) for read in self._reads(slot)]
                yield from (alias._replace(value=read, sites=(), detached=True) for read in reads)
        elif (
            write.action is Action.APPEND and (alias.inside or alias.copied) and len(alias.wrapped) < _DEEPEST_WRAPPING
        ):
            yield alias._replace(value=write.target, wrapped=(ELEMENT, *alias.wrapped))
        elif write.action is Action.EXTEND and has_parts:
            yield alias._replace(value=write.target, copied=alias.stays_apart)

    def _returned(self, alias: Alias, body: Body) -> Iterator[Alias]:
        function = alias.value.place.function
        if alias.sites:
            yield alias._replace(value=alias.sites[-1].call, sites=alias.sites[:-1])
        elif alias.detached and function.is_property:
            yield from (alias._replace(value=read) for read in self.calls.references(function))
        elif alias.detached and len(body.calls) <= _MOST_CALLS_IN_GETTER:
            yield from (alias._replace(value=site.call) for site in self.calls.callers(function))
