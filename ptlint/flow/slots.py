"""Attributes and global variables: the places where a value outlives the call that stored it."""

from collections.abc import Iterator

from ptlint.facts.outline import Class, Module
from ptlint.facts.records import (
    Action,
    Body,
    Field,
    Global,
    Imported,
    Value,
    Write,
)
from ptlint.files.sight import Spelling
from ptlint.flow.calls import Calls, Path
from ptlint.flow.kinds import Instance
from ptlint.flow.likeness import could_be, most_alike
from ptlint.flow.memo import remembered
from ptlint.flow.names import Package, Variable
from ptlint.flow.search import AFTER_DOT, MOST_LINES_SEARCHED, NOT_ON_SELF
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.containers import PARSING_METHODS
from ptlint.knowledge.effects import SESSION_STORES

_MOST_READING_LINES = 150  # past this, only lines that visibly write are read
_MUTATORS = "append|appendleft|extend|insert|pop|popleft|remove|clear|sort|reverse|update|add|discard|setdefault"
_MUTATED = rf"(?:(?:\[.*\])?\.(?:{_MUTATORS})\(|\[.*\] *(?:[-+|]?=(?!=)|$)| *[+|]=)"
_ASSIGNED = r"(?:(?:, *[\w.]+)* *|: [^=\n]+)[-+|]?=(?!=)"


class Slot:
    """An attribute as one class sees it, or a module's variable."""

    __slots__ = ("name", "owner", "viewer")

    def __init__(self, owner: Class | Module, name: str, viewer: Class | None) -> None:
        self.owner, self.name, self.viewer = owner, name, viewer

    @property
    def module(self) -> Module:
        return self.owner if isinstance(self.owner, Module) else self.owner.module

    @property
    def identity(self) -> tuple[Class | Module, str]:
        return self.owner, self.name


class SessionEntry(Slot):
    """What a module keeps under one key of a web framework's session."""

    __slots__ = ()


class Compartment(Slot):
    """What lies at a path in another slot, such as each user's list in a dict of them."""

    __slots__ = ("path", "whole")

    def __init__(self, whole: Slot, path: Path) -> None:
        super().__init__(whole.owner, whole.name, whole.viewer)
        self.whole, self.path = whole, path


class Slots:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.targets, self.names, self.project = calls, calls.targets, calls.names, calls.project

    @remembered()
    def read_by(self, value: Value) -> tuple[Slot, ...]:
        module = value.place.function.module
        match value:
            case Global():
                meanings = [self.names.lookup(module, value.identifier)]
            case Imported():
                meanings = [self.names.imported(module, value.dotted, value.level)]
            case Field() if self._is_session(value.base):
                return (self._session_entry(module, value.key),)
            case Field(attribute=True):
                return self._on(value.base, value.key)
            case _:
                return ()
        return tuple(self.variable(*meaning) for meaning in meanings if isinstance(meaning, Variable))

    def _is_session(self, value: Value) -> bool:
        return isinstance(value, Field | Global | Imported) and not SESSION_STORES.isdisjoint(
            self.targets.externals(value)
        )

    @remembered(None)
    def _session_entry(self, module: Module, key: str) -> Slot:
        return SessionEntry(module, key, None)

    def _on(self, base: Value, name: str) -> tuple[Slot, ...]:
        found: list[Slot | None] = []
        for target in self.targets.of(base):
            match target:
                case Instance(cls) | (Class() as cls):
                    found.append(self.attribute(cls, name))
                case Package() if isinstance(member := self.names.member(target, name), Variable):
                    found.append(self.variable(*member))
        return tuple(dict.fromkeys(slot for slot in found if slot))

    @remembered(None)
    def attribute(self, cls: Class, name: str) -> Slot | None:
        owner = self.names.declarer(cls, name)
        return Slot(owner, name, cls) if owner else None

    @remembered(None)
    def variable(self, module: Module, name: str) -> Slot:
        return Slot(module, name, None)

    @remembered(None)
    def compartment(self, whole: Slot, path: Path) -> Slot:
        return Compartment(whole, path)

    def bound_to(self, value: Value) -> Slot | None:
        """The global variable that a value in a module's own statements is bound to."""
        function = value.place.function
        if function.runs_at_import and not function.owner and value.name in function.module.variables:
            return self.variable(function.module, value.name or "")
        return None

    def by_name(self, name: str) -> list[Slot]:
        return [slot for cls in self.names.declarers(name) if (slot := self.attribute(cls, name))]

    def written_by(self, write: Write) -> tuple[Slot, ...]:
        name = write.constant_key
        if not isinstance(name, str):
            return self.read_by(write.target)
        is_untyped = self.targets.is_untyped(write.target)
        return tuple(self._inferred(write.target, name)) if is_untyped else self._on(write.target, name)

    @remembered()
    def defaults(self, slot: Slot) -> tuple[Value, ...]:
        """What the module's or class's own statements bind."""
        if isinstance(slot, SessionEntry):
            return ()
        if isinstance(slot.owner, Module):
            return tuple(self.project.body(slot.owner.statements).bindings.get(slot.name, []))
        classes = [cls for cls in self.names.relatives(slot.viewer or slot.owner) if slot.name in cls.fields]
        return tuple(
            value for cls in classes for value in self.project.body(cls.statements).bindings.get(slot.name, [])
        )

    @remembered()
    def constructor_arguments(self, slot: Slot) -> tuple[tuple[Value, Path], ...]:
        if not self.is_record_field(slot) or not slot.viewer:
            return ()
        given = [
            argument
            for call in self.calls.constructions(slot.viewer)
            for cls in self.calls.constructed(call)
            for argument in self.calls.field_arguments(call, cls, slot.name)
        ]
        return (*given, *((parsed, (slot.name,)) for parsed in self._parsed_into(slot.viewer)))

    @remembered()
    def _parsed_into(self, cls: Class) -> list[Value]:
        """The data that a library makes instances from, as in `Saved.model_validate_json(text)`."""
        if not cls.bases:
            return []
        users = self.calls.search.global_users(cls.module, cls.name, rf"\.(?:{'|'.join(sorted(PARSING_METHODS))})\(")
        users += [each for each in cls.functions if "classmethod" in each.decorators]
        calls = [call for body in self.project.bodies(*users) for call in body.calls if call.spelled in PARSING_METHODS]
        return [call.meaning for call in calls if call.meaning and cls in self.targets.classes(call)]

    def is_record_field(self, slot: Slot) -> bool:
        return isinstance(slot.owner, Class) and slot.name in slot.owner.fields and self.names.is_record(slot.owner)

    def is_constant(self, slot: Slot) -> bool:
        if slot.viewer or isinstance(slot, Compartment | SessionEntry):
            return False
        return not self.assignments(slot) and not self.mutating_reads(slot)

    def is_scalar(self, slot: Slot) -> bool:
        annotation = slot.owner.annotation_of(slot.name) if isinstance(slot.owner, Class) else None
        return bool(annotation and annotation.is_scalar)

    @remembered()
    def assignments(self, slot: Slot) -> tuple[Write, ...]:
        if isinstance(slot, Compartment):
            return self.assignments(slot.whole)
        if isinstance(slot, SessionEntry):
            stores = (write for body in self._bodies(slot, r"\b") for write in body.writes)
            return tuple(each for each in stores if each.constant_key == slot.name and self._is_session(each.target))
        writes = (write for body in self._bodies(slot, _ASSIGNED) for write in body.writes)
        return tuple(write for write in writes if write.action is Action.ASSIGN and self._assigns(write, slot))

    def _assigns(self, write: Write, slot: Slot) -> bool:
        if write.key is None:
            return slot in self.read_by(write.target)
        return write.constant_key == slot.name and self._belongs(write.target, slot)

    def _belongs(self, base: Value, slot: Slot) -> bool:
        """Whether the slot can be the attribute of its name on this value."""
        if any(other.identity == slot.identity for other in self._on(base, slot.name)):
            owner = base.place.function.owner
            return not (slot.viewer and owner and is_receiver(base)) or owner in self.names.relatives(slot.viewer)
        if not self.targets.is_untyped(base):
            return False
        declarers = self.names.declarers(slot.name)
        if declarers == (slot.owner,) and could_be(self.names, base, declarers[0]):
            return True
        return any(other.identity == slot.identity for other in self._inferred(base, slot.name))

    def _inferred(self, base: Value, name: str) -> list[Slot]:
        """An attribute of an untyped value, going by what arrives there or else by what it is used for."""
        slots = [slot for cls in self.calls.classes_of(base) if (slot := self.attribute(cls, name))]
        return slots or self.by_likeness(base, name)

    def by_likeness(self, base: Value, name: str) -> list[Slot]:
        classes = most_alike(self.names, base, name)
        return [slot for cls in classes if (slot := self.attribute(cls, name))]

    @remembered()
    def possible_reads(self, slot: Slot) -> tuple[Value, ...]:
        """With those on any untyped value, if few classes have such an attribute."""
        if slot.owner not in (self.names.declarers(slot.name) if slot.viewer else ()):
            return self.reads(slot)
        mentions = [each for body in self._bodies(slot, r"\b") for each in body.mentions.get(slot.name, [])]
        fields = [each for each in mentions if isinstance(each, Field) and each.attribute]
        return (*self.reads(slot), *(each for each in fields if self.targets.is_untyped(each.base)))

    @remembered()
    def reads(self, slot: Slot) -> tuple[Value, ...]:
        nearby = self._reads(self._bodies(slot, r"\b", _MOST_READING_LINES), slot)
        return tuple(dict.fromkeys([*nearby, *self.mutating_reads(slot)]))

    @remembered()
    def mutating_reads(self, slot: Slot) -> tuple[Value, ...]:
        """The reads on lines that visibly change the value, which are found without lowering the others."""
        return tuple(self._reads(self._bodies(slot, _MUTATED), slot))

    def _bodies(self, slot: Slot, followed_by: str, most: int = MOST_LINES_SEARCHED) -> list[Body]:
        """Other classes' attributes of the same name, which they reach through `self`, are passed over unread."""
        search, anywhere = self.calls.search, Spelling(slot.name, AFTER_DOT, followed_by)
        if not slot.viewer:
            return list(self.project.bodies(*search.global_users(slot.module, slot.name, followed_by, most)))
        family = (each for cls in self.names.relatives(slot.viewer) for each in cls.functions)
        methods = [each for each in family if each.spells(anywhere)]
        outside = search.attribute_users(slot.viewer, anywhere._replace(before=NOT_ON_SELF), most)
        return list(dict.fromkeys(self.project.bodies(*methods, *outside)))

    def _reads(self, bodies: list[Body], slot: Slot) -> Iterator[Value]:
        for body in bodies:
            for value in body.mentions.get(slot.name, []):
                if isinstance(value, Field) and isinstance(slot.owner, Class):
                    if value.attribute and self._belongs(value.base, slot):
                        yield value
                elif slot in self.read_by(value):
                    yield value
