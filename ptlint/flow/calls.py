"""The call graph in both directions, and which argument each parameter receives."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.outline import Class, Function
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
    Param,
    Spread,
    Value,
    Write,
)
from ptlint.flow.memo import remembered
from ptlint.flow.names import External
from ptlint.flow.search import Search
from ptlint.flow.targets import Instance, Method, Partial, Target, Targets, is_receiver

ELEMENT = "[]"  # in a path: any item of a list, or any value of a dict
Path = tuple[str | int, ...]

_MOST_HANDOVERS = 60
_TWIN_PARAMETERS = 4  # fewer are too often alike by chance


class Site(NamedTuple):
    """One way in which a call enters a function."""

    call: Call
    function: Function
    receiver: Value | None = None
    partial: Call | None = None  # holds the arguments that were fixed earlier


class Frame:
    """The calls that were entered to reach a value. `None` stands for any caller."""

    __slots__ = ("depth", "inner", "outer", "site")

    def __init__(self, site: Site, outer: Frame | None) -> None:
        self.site, self.outer = site, outer
        self.depth: int = outer.depth + 1 if outer else 1
        self.inner: dict[Site, Frame] = {}

    def of(self, function: Function) -> Frame | None:
        frame: Frame | None = self
        while frame and frame.site.function is not function:
            frame = frame.outer
        return frame

    @property
    def outermost(self) -> Call:
        frame = self
        while frame.outer:
            frame = frame.outer
        return frame.site.call


class Calls:
    def __init__(self, targets: Targets) -> None:
        self.targets, self.names, self.project = targets, targets.names, targets.project
        self.search = Search(self.names)
        self._frames: dict[Site, Frame] = {}

    def enter(self, site: Site, outer: Frame | None) -> Frame:
        frames = outer.inner if outer else self._frames
        return frames.get(site) or frames.setdefault(site, Frame(site, outer))

    @remembered()
    def callees(self, call: Call) -> tuple[Site, ...]:
        found = [site for target in self._called(call) for site in self._sites(call, target, None)]
        return tuple(dict.fromkeys(found))

    def _called(self, call: Call) -> list[Target]:
        return [*self.targets.called(call), *self.handed_over(call.function)]

    @remembered()
    def handed_over(self, value: Value) -> tuple[Target, ...]:
        """The functions that arrive in a parameter, directly or by way of an attribute."""
        values: list[Value] = []
        match value:
            case Param() if not is_receiver(value):
                sites = self.callers(value.place.function)
                values = [given for site in sites for given, path in self.arguments(site, value) if not path]
            case Choice() | Operation(operator="or" | "default"):
                values = list(value.operands())
            case Each() | Index() | Copy():
                values = [value.base]
            case Field(attribute=True, base=base) if not any(
                isinstance(each, Method) for each in self.targets.of(value)
            ):
                values = [given for cls in self.targets.classes(base) for given in self._kept_in(cls, value.key)]
        found = [target for each in values for target in (*self.targets.of(each), *self.handed_over(each))]
        found = [target for target in found if isinstance(target, Function | Method | Partial | Instance | Class)]
        return tuple(dict.fromkeys(found)) if len(found) <= _MOST_HANDOVERS else ()

    @remembered()
    def _kept_in(self, cls: Class, name: str) -> list[Value]:
        """What a class's own methods put in an attribute, or in the list or dict that it holds."""
        owners = self.names.ancestors(cls) if self.names.declarer(cls, name) else ()
        bodies = [self.project.body(each) for owner in owners for each in owner.functions if each.has(f".{name}")]
        return [
            write.value for body in bodies for write in body.writes if write.value and _attribute_written(write) == name
        ]

    def _sites(self, call: Call, target: Target, partial: Call | None) -> Iterator[Site]:
        match target:
            case Function():
                yield Site(call, target, None, partial)
            case Method(function, receiver):
                yield Site(call, function, receiver if function.takes_receiver else None, partial)
            case Class() if constructor := self.names.method(target, "__init__"):
                yield Site(call, constructor, call, partial)
            case Instance(cls):
                for method in self.names.implementations(cls, "__call__"):
                    yield Site(call, method, call.function, partial)
            case Partial(fixed) if partial is None:
                for inner in self.targets.called(fixed):
                    yield from self._sites(call, inner, fixed)

    def constructed(self, call: Call) -> list[Class]:
        return [target for target in self.targets.called(call) if isinstance(target, Class)]

    def externals(self, call: Call) -> list[str]:
        return [target.dotted for target in self.targets.called(call) if isinstance(target, External)]

    @remembered()
    def callers(self, function: Function) -> tuple[Site, ...]:
        if function.runs_at_import:
            return ()
        if function.outer:
            references = self.project.body(function.outer).mentions.get(function.name, [])
            calls = [call for reference in references for call in self.invocations(reference)]
        elif function.owner and function.name == "__init__":
            heirs = (function.owner, *self.names.descendants(function.owner))
            calls = [*self.constructions(function.owner), *(call for heir in heirs for call in self._super_calls(heir))]
        else:
            calls = [call for reference in self.references(function) for call in self.invocations(reference)]
        sites = [site for call in dict.fromkeys(calls) for site in self.callees(call) if site.function is function]
        return tuple(sites or self._callers_of_twins(function))

    def _callers_of_twins(self, method: Function) -> Iterator[Site]:
        """A class may stand in for another by having the same methods, whatever the annotations say."""
        if not method.owner or method.name.startswith("_") or len(method.signature.names) < _TWIN_PARAMETERS:
            return
        for twin in self.names.namesakes(method.name):
            if twin is not method and twin.signature.names == method.signature.names and twin.owner is not method.owner:
                yield from (site._replace(function=method) for site in self.callers(twin))

    def _super_calls(self, cls: Class) -> list[Call]:
        constructor = cls.methods.get("__init__")
        return (
            [call for call in self.project.body(constructor).calls if call.spelled == "__init__"] if constructor else []
        )

    @remembered()
    def references(self, definition: Function | Class) -> tuple[Value, ...]:
        """The values that are spelled like a function or class, or like an alias that it is imported under."""
        if isinstance(definition, Function) and definition.owner:
            users = {definition.name: self._users_of_method(definition, definition.owner)}
        else:
            after = r"(?=[(,}]|$)" if isinstance(definition, Class) else r"\b"  # a class, but not as an annotation
            names = (definition.name, *self._aliases(definition.name))
            users = {name: self.search.global_users(definition.module, name, after) for name in names}
        return tuple(
            mention
            for name, functions in users.items()
            for body in self.project.bodies(*functions)
            for mention in body.mentions.get(name, [])
            if self._may_mean(mention, definition)
        )

    def _aliases(self, name: str) -> list[str]:
        renaming = [source for source in self.project.holding(name) if source.has(f"{name} as ")]
        return [alias for each in renaming for alias in self.project.findall_beside(name, rf"\b{name} as (\w+)", each)]

    def _users_of_method(self, method: Function, owner: Class) -> list[Function]:
        name = method.name

        def means_its_own(user: Function) -> bool:
            if not user.owner or user.has(name, rf"\.(?<!self\.){name}"):
                return False
            return self.names.method(user.owner, name) is not None and not self._is_kin(user.owner, owner)

        return [user for user in self.search.attribute_users(owner, name, rf"\.{name}\b") if not means_its_own(user)]

    def _is_kin(self, user: Class, owner: Class) -> bool:
        is_protocol = any(base.endswith("Protocol") for base in user.bases)
        return is_protocol or user in self.names.relatives(owner)

    def _may_mean(self, value: Value, definition: Function | Class) -> bool:
        targets = self.targets.of(value)
        if any(
            target is definition or (isinstance(target, Method) and target.function is definition) for target in targets
        ):
            return True
        is_method = isinstance(definition, Function) and definition.owner is not None
        return is_method and isinstance(value, Field) and value.attribute and self.targets.is_untyped(value)

    @remembered()
    def constructions(self, cls: Class) -> tuple[Call, ...]:
        calls: list[Call] = []
        for heir in (cls, *self.names.descendants(cls)):
            calls += [call for reference in self.references(heir) for call in self.invocations(reference)]
            factories = [method for method in heir.functions if "classmethod" in method.decorators]
            calls += [call for method in factories for call in self.project.body(method).calls]
        return tuple(
            call for call in dict.fromkeys(calls) if any(cls in self.names.ancestors(c) for c in self.constructed(call))
        )

    def invocations(self, reference: Value) -> Iterator[Call]:
        """The calls of a function value, wherever it is handed on to."""
        values = [reference]
        for value in values:
            yield from (use for use in value.uses if isinstance(use, Call) and use.function is value)
            for onward in (
                *(each for use in value.uses for each in self._handed_on(value, use)),
                *self._readers(value),
            ):
                if len(values) < _MOST_HANDOVERS and onward not in values:
                    values.append(onward)

    def _handed_on(self, value: Value, use: Fact) -> list[Value]:
        match use:
            case Call() if use.function is value:
                return [use] if use.deferred else []
            case Call() if use.meaning is not value:
                return [parameter for _, parameter, path in self.receivers(use, value) if not path]
            case Mapping() if any(isinstance(call, Call) and call.keywords is use for call in use.uses):
                calls = [call for call in use.uses if isinstance(call, Call)]
                return [parameter for call in calls for _, parameter, path in self.receivers(call, value) if not path]
            case Call() | Choice() | Operation(operator="or" | "default") | Each() | Index() | Items() | Mapping():
                return [use]
            case Write() if use.value is value and (name := _attribute_written(use)):
                owner = use.place.function.owner
                methods = [method for method in owner.functions if method.has(f".{name}")] if owner else []
                return [read for method in methods for read in self.project.body(method).mentions.get(name, [])]
        return []

    def _readers(self, value: Value) -> list[Value]:
        """Where the module reads the global variable that this value is bound to."""
        function = value.place.function
        if not function.runs_at_import or not value.name:
            return []
        if value not in self.project.body(function).bindings.get(value.name, []):
            return []
        bodies = self.project.bodies(*self.search.global_users(function.module, value.name, r"\b"))
        return [mention for body in bodies for mention in body.mentions.get(value.name, [])]

    def arguments(self, site: Site, parameter: Param) -> list[tuple[Value, Path]]:
        """What a parameter receives at a site: each a value, and the path to the argument inside it."""
        calls = [site.partial, site.call] if site.partial else [site.call]
        positional = [site.receiver] if site.receiver else []
        positional += [argument for call in calls for argument in call.arguments]
        if parameter.stars == 2:
            return [(call.keywords, ()) for call in calls]
        if parameter.stars == 1:
            return [(each.base, ()) for each in positional[parameter.position :] if isinstance(each, Spread)]
        return _argument(calls, positional, parameter.name or "", parameter.position)

    def field_arguments(self, call: Call, cls: Class, name: str) -> list[tuple[Value, Path]]:
        fields = self.names.record_fields(cls)
        return _argument([call], call.arguments, name, fields.index(name) if name in fields else None)

    def receivers(self, call: Call, value: Value) -> list[tuple[Site, Param, Path]]:
        """The parameters that an argument, or all the keywords, of a call arrive in."""
        return self._receivers(call).get(value, []) if self.callees(call) else []

    @remembered({})
    def _receivers(self, call: Call) -> dict[Value, list[tuple[Site, Param, Path]]]:
        found: dict[Value, list[tuple[Site, Param, Path]]] = {}
        for site in self.callees(call):
            for parameter in self.project.body(site.function).parameters.values():
                for given, path in self.arguments(site, parameter) if not is_receiver(parameter) else ():
                    found.setdefault(given, []).append((site, parameter, path))
        return found


def _attribute_written(write: Write) -> str | None:
    """The attribute that a write assigns, or adds to."""
    if write.action is Action.ASSIGN:
        return str(write.constant_key)
    return write.target.key if isinstance(write.target, Field) and write.target.attribute else None


def _argument(calls: list[Call], positional: list[Value], name: str, position: int | None) -> list[tuple[Value, Path]]:
    for call in reversed(calls):
        if name in call.keywords.entries:
            return [(call.keywords.entries[name], ())]
    found: list[tuple[Value, Path]] = [(spread, (name,)) for call in calls for spread in call.keywords.spreads]
    for index, argument in enumerate(positional if position is not None else ()):
        if isinstance(argument, Spread):
            return [(argument.base, (ELEMENT,)), *found]
        if index == position:
            return [(argument, ())]
    return found
