"""One step backward: where a value, or the part of it at a path, comes from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.outline import Class
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Field,
    Global,
    Guard,
    Imported,
    Index,
    Mapping,
    Operation,
    Param,
    Spread,
    Value,
    Write,
)
from ptlint.flow.adapters import for_claude
from ptlint.flow.branches import can_take
from ptlint.flow.calls import ELEMENT, Frame, Path, Site
from ptlint.flow.keys import copied_entry, is_written_at, key_of, leaves_out, parts_at, string_in
from ptlint.flow.memo import remembered
from ptlint.flow.mutations import Mutations, key_matches
from ptlint.flow.readers import Readers
from ptlint.flow.slots import Compartment, Slot
from ptlint.flow.storage import Storage, document_read
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.containers import ROW_QUERIES
from ptlint.knowledge.senders import MESSAGE_CLASSES

SERIALISED = "<json>"  # in a path: what the text decodes to

_LONGEST_PATH = 6
_MOST_NAMESAKES = 3
_MESSAGE_FIELDS = frozenset({"content", "text", "role", "type"})


class Source(NamedTuple):
    value: Value | Slot
    path: Path = ()
    frame: Frame | None = None
    via: Write | Site | None = None  # the write that put it there, or the caller that passed it
    guards: tuple[Guard, ...] = ()


class Sources:
    def __init__(self, mutations: Mutations) -> None:
        self.mutations, self.slots, self.calls = mutations, mutations.slots, mutations.calls
        self.targets, self.names, self.project = self.calls.targets, self.calls.names, self.calls.project
        self.storage, self.readers = Storage(self.calls), Readers(self.calls)

    @remembered()
    def of(self, value: Value | Slot, path: Path, frame: Frame | None) -> tuple[Source, ...]:
        if len(path) > _LONGEST_PATH:
            return ()
        found = list(self.direct(value, path, frame))
        if path and path[0] != SERIALISED and self._may_be_written(value):
            found += self.written(value, path, frame)
        if path[:1] == ("messages",) and len(found) > 1 and any(_names_key(each, path) for each in found):
            return tuple(each for each in found if _names_key(each, path) or not _is_merged(each, value))
        return tuple(found)

    @staticmethod
    def _may_be_written(value: Value | Slot) -> bool:
        return not (is_receiver(value) if isinstance(value, Param) else isinstance(value, Const | Choice | Compartment))

    def direct(self, value: Value | Slot, path: Path, frame: Frame | None) -> Iterator[Source]:
        """The sources that the value's own expression gives, without what is written into it later."""
        match value:
            case Compartment():
                yield from self.of(value.whole, value.path + path, None)
                return
            case Slot():
                yield from self._slot(value, path)
                return
            case Choice():
                options = [each for each in value.options if can_take(self.calls, each.guards, frame)]
                yield from (Source(option.value, path, frame, None, option.guards) for option in options)
            case Param():
                yield from self._parameter(value, path, frame)
            case Index() | Field(attribute=False) if sites := self.readers.subscripts(value):
                yield from (source for site in sites for source in self._result(site, path, frame))
            case Field():
                yield from self._field(value, path, frame)
            case Call():
                yield from self._call(value, path, frame)
            case Each() | Index():
                named = self._key_named(value.index, frame) if isinstance(value, Index) else None
                yield Source(value.base, (named or key_of(value), *path), frame)
            case Global() | Imported():
                yield from (Source(slot, path) for slot in self.slots.read_by(value))
            case Operation(operator="or" | "default"):
                yield from (Source(part, path, frame) for part in value.parts)
            case Operation(operator="and") if value.parts:
                yield Source(value.parts[-1], path, frame)
            case Copy(kind=Copying.DECODED):
                yield Source(value.base, (SERIALISED, *path), frame)
            case Copy(kind=Copying.ENCODED) if path[:1] == (SERIALISED,):
                yield Source(value.base, path[1:], frame)
            case Copy() | Spread():
                yield Source(value.base, path, frame)
            case _ if path:
                yield from (Source(part, rest, frame) for part, rest in parts_at(self.targets, value, path))
        if (slot := self.slots.bound_to(value)) and self.slots.assignments(slot):
            yield Source(slot, path)

    def _key_named(self, key: Value, frame: Frame | None) -> str | None:
        """The string that a subscript is, by a named constant or by the argument of this call."""
        key = self.calls.given(key, frame)
        return key.value if isinstance(key, Const) and isinstance(key.value, str) else string_in(self.targets, key)

    def _parameter(self, parameter: Param, path: Path, frame: Frame | None) -> Iterator[Source]:
        function = parameter.place.function
        if parameter.stars == 2 and path and path[0] in function.signature.names:
            return  # a named parameter takes that keyword
        own = frame.of(function) if frame else None
        defaulted = False
        sites = [own.site] if own else self.calls.callers(function)
        for site in sites:
            arguments = self.calls.arguments(site, parameter)
            for given, inside in arguments:
                yield Source(given, inside + path, own.outer if own else None, None if own else site)
            defaulted |= not site.call.deferred and all(inside for _, inside in arguments)
        if parameter.default and (defaulted or not sites):
            yield Source(parameter.default, path, frame)
        if not sites and not is_receiver(parameter) and self.names.is_defined("__iter__"):
            yield from self._iterated(self.calls.classes_of(parameter), path)
        if not sites and path and isinstance(path[0], str):
            classes = self.targets.classes(parameter)
            slots = [self.slots.attribute(cls, path[0]) for cls in classes]
            yield from (Source(slot, path[1:]) for slot in slots if slot and not self.slots.is_scalar(slot))

    def _field(self, field: Field, path: Path, frame: Frame | None) -> Iterator[Source]:
        slots = self.slots.read_by(field)
        getters = self.readers.getters(field) if field.attribute else []
        for site in getters:
            yield from self._result(site, path, frame)
        if not slots and not getters:
            yield Source(field.base, (field.key, *path), frame)
            if field.attribute and self.targets.is_untyped(field.base):
                yield from (Source(slot, path) for slot in self._state_read_by(field))
        for slot in slots:
            unknown_receiver = is_receiver(field.base) and not (frame and frame.of(field.place.function))
            if self.slots.is_record_field(slot) and not unknown_receiver and not self._is_stateful(slot):
                yield Source(field.base, (field.key, *path), frame)
            else:
                yield Source(slot, path)

    def _state_read_by(self, field: Field) -> list[Slot]:
        """For an attribute of an untyped value, the one changing attribute of that name that it can be."""
        named = [] if field.key in _MESSAGE_FIELDS else self.slots.by_name(field.key)
        stateful = list(filter(self._is_stateful, named)) if len(named) <= _MOST_NAMESAKES else []
        if len(stateful) == 1 or not named:
            return stateful
        return list(filter(self._is_stateful, self.slots.by_likeness(field.base, field.key)))

    @remembered(False)
    def _is_stateful(self, slot: Slot) -> bool:
        reads = self.slots.mutating_reads(slot)
        return bool(self.slots.assignments(slot)) or any(isinstance(use, Write) for read in reads for use in read.uses)

    def _call(self, call: Call, path: Path, frame: Frame | None) -> Iterator[Source]:
        if call.deferred:
            return
        if classes := self.calls.constructed(call):
            yield from self._iterated(classes, path)
            for name, rest in self._fields_meant(classes[0], path) if path else ():
                yield from (source for cls in classes for source in self._built(call, cls, name, rest, frame))
        elif sites := self.calls.callees_in(call, frame):
            entered = for_claude(self._named_here(call.function, sites, frame))
            yield from (source for site in entered for source in self._result(site, path, frame))
        elif call.meaning:
            yield Source(call.meaning, path, frame)
            if call.spelled == "get" and SERIALISED in path:  # of a dict, or of a key-value store
                yield from self._saved(call, path, frame)
        elif SERIALISED in path:
            yield from self._saved(call, path, frame)
        elif path and (read := document_read(call)):
            yield from (Source(*each) for each in self.storage.documents_for(read, path))
        elif path[:1] == (ELEMENT,) and len(path) > 1 and call.spelled in ROW_QUERIES:
            yield from (Source(row, path[1:]) for row in self.storage.rows_for(call))
        elif path and call.spelled[:1].isupper():  # a library's record, such as `MessageParam(role=...)`
            if path[0] == "content" and call.arguments and call.spelled in MESSAGE_CLASSES:
                yield Source(call.arguments[0], path[1:], frame)
            yield Source(call.keywords, path, frame)

    def _named_here(self, function: Value, sites: tuple[Site, ...], frame: Frame | None) -> tuple[Site, ...]:
        """Of the hooks that `getattr(plugin, event)` can be, those for the event that this caller names."""
        looked_up = function.parts[0] if isinstance(function, Operation) and function.parts else function
        name = self._key_named(looked_up.index, frame) if isinstance(looked_up, Index) else None
        return tuple(site for site in sites if site.function.name == name) or sites

    def _saved(self, load: Call, path: Path, frame: Frame | None) -> list[Source]:
        rest = path[path.index(SERIALISED) + 1 :]
        return [Source(saved, rest) for saved in self.storage.saved_for(load, rest, frame)]

    def _fields_meant(self, cls: Class, path: Path) -> list[tuple[str, Path]]:
        """A named tuple can also be unpacked or looped over, and as a group of turns it stands for those."""
        key, rest = path[0], path[1:]
        if isinstance(key, int):
            return [(name, rest) for index, name in enumerate(self.names.record_fields(cls)) if index == key]
        fields = self.names.record_fields(cls) if any(base.endswith("NamedTuple") for base in cls.bases) else ()
        if key == ELEMENT or (key == "content" and key not in fields):
            return [(name, rest if key == ELEMENT else path) for name in fields] or [(key, rest)]
        return [(key, rest)]

    def _iterated(self, classes: list[Class], path: Path) -> Iterator[Source]:
        """An object that can be looped over stands for its items."""
        for cls in classes if not path or key_matches(ELEMENT, path[0]) else ():
            if (method := self.names.method(cls, "__iter__")) and (items := self.project.body(method).result):
                yield Source(items, path)

    def _built(self, call: Call, cls: Class, name: str, rest: Path, frame: Frame | None) -> Iterator[Source]:
        slot = self.slots.attribute(cls, name)
        if not self.names.is_record(cls):
            yield from [Source(slot, rest)] if slot else []
            return
        arguments = self.calls.field_arguments(call, cls, name)
        yield from (Source(given, inside + rest, frame) for given, inside in arguments)
        yield from (Source(result, rest) for result in self._validated(cls, name))
        if slot and all(inside for _, inside in arguments):
            yield from (Source(default, rest) for default in self.slots.defaults(slot))

    @remembered()
    def _validated(self, cls: Class, name: str) -> list[Value]:
        """What a model's validators give for a field."""
        pattern = rf"validator\([^)]*[\"']{re.escape(name)}[\"'][^)]*\)\s*(?:@classmethod\s*)?def (\w+)"
        has_any = any(each.endswith("validator") for method in cls.methods.values() for each in method.decorators)
        own = filter(None, map(cls.methods.get, re.findall(pattern, cls.statements.text) if has_any else ()))
        return [body.result for body in self.project.bodies(*own) if body.result]

    def _result(self, site: Site, path: Path, frame: Frame | None) -> Iterator[Source]:
        if frame and frame.of(site.function):
            yield from self.passed_through(site.call, path, frame)
        elif result := self.project.body(site.function).result:
            yield Source(result, path, self.calls.enter(site, frame))

    @staticmethod
    def passed_through(call: Call, path: Path, frame: Frame | None) -> list[Source]:
        """For a call that is not entered: take it to return its first argument."""
        return [Source(argument, path, frame) for argument in call.arguments[:1]]

    def _slot(self, slot: Slot, path: Path) -> Iterator[Source]:
        yield from (Source(default, path) for default in self.slots.defaults(slot))
        yield from (Source(given, inside + path) for given, inside in self.slots.constructor_arguments(slot))
        yield from (Source(write.value, path, None, write) for write in self.slots.assignments(slot) if write.value)

    def written(self, value: Value | Slot, path: Path, frame: Frame | None) -> Iterator[Source]:
        """What later writes put at the path."""
        key = path[0] if isinstance(path[0], str) and path[0] != ELEMENT else ""
        for mutation in self.mutations.within(value, path[:-1], frame, key):
            write, rest = mutation.write, path[len(mutation.alias.inside) :]
            if not write.value:
                continue
            if write.action in (Action.EXTEND, Action.UPDATE, Action.SPLICE):
                source = Source(write.value, rest)
            elif (original := copied_entry(write)) and original is not write.target:
                if leaves_out(write, rest[0]):
                    continue
                source = Source(original, rest)
            elif is_written_at(self.targets, write, rest[0]):
                source = Source(write.value, rest[1:])
            else:
                continue
            yield source._replace(frame=self.mutations.frame(mutation, frame), via=write)


def _names_key(source: Source, path: Path) -> bool:
    return len(source.path) < len(path) or (isinstance(source.value, Mapping) and path[0] in source.value.entries)


def _is_merged(source: Source, body: Value | Slot) -> bool:
    """Whether a dict is laid over a request's body, as its extra options are."""
    is_update = isinstance(source.via, Write) and source.via.action is not Action.ASSIGN
    return is_update or (isinstance(body, Mapping) and source.value in body.spreads[1:])
