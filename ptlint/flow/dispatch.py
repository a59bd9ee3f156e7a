"""Backward from what is called, or from an object of no known type, to the functions and classes that arrive there."""

from collections.abc import Callable, Iterator, Sequence

from ptlint.facts.outline import Class, Function
from ptlint.facts.records import Call, Choice, Const, Field, Global, Imported, Index, Operation, Param, Value, is_called
from ptlint.flow.calls import Calls, Site, fits
from ptlint.flow.handovers import Handovers
from ptlint.flow.kinds import Container, Instance, Method, Target
from ptlint.flow.likeness import namesake_class
from ptlint.flow.memo import remembered
from ptlint.flow.mutations import Mutations
from ptlint.flow.names import External, Package
from ptlint.flow.references import References
from ptlint.flow.sources import Source, Sources
from ptlint.flow.targets import BUILTIN_METHODS, UNKNOWN, Targets

_MOST_STEPS = 120
_MOST_CLIMBS = 4  # functions whose callers one walk looks for
_LONGEST_PATH = 3
_STEPS_TO_ARGUMENT = 3  # from a read of an attribute to the parameter that its constructor stores
_MOST_CALLEES = 10  # more are a registry of unlike things, of which a key picks few


class Dispatch(Calls):
    """Its walks use a graph of their own that lacks these calls, so that no answer depends on itself."""

    def __init__(self, targets: Targets, referrers: References, simpler: Calls | None = None) -> None:
        super().__init__(targets, referrers)
        self._plain = Handovers(targets, referrers, simpler)
        self._sources = Sources(Mutations(self._plain.slots, only_visible=True))

    def invocations(self, reference: Value) -> Iterator[Call]:
        return self._plain.invocations(reference)

    def constructions(self, cls: Class) -> tuple[Call, ...]:
        return self._plain.constructions(cls)

    @remembered()
    def callees(self, call: Call) -> tuple[Site, ...]:
        known = self._plain.callees(call)
        found = [site for target in self._also_called(call) for site in self._sites(call, target, None) if fits(site)]
        entered = {site.function for site in known}
        others = {site.function: site for site in found if site.function not in entered}
        return (*known, *others.values()) if len({each.name for each in others}) <= _MOST_CALLEES else known

    def _also_called(self, call: Call) -> list[Target]:
        function, known = call.function, self.targets.called(call)
        if any(isinstance(each, External) and not each.dotted.startswith(UNKNOWN) for each in known):
            return [] if isinstance(function, Global | Imported | Field) else list(self.arrivals(function))
        if isinstance(function, Global | Imported) and known:
            return []
        if not isinstance(function, Field) or not function.attribute:
            return list(self.arrivals(function))
        if any(isinstance(each, Method) for each in known):
            return []
        if self.targets.classes(function.base):
            return list(self.arrivals(function))
        if not self.targets.is_untyped(function.base) or self.names.is_common(function.key):
            return []
        if function.key in BUILTIN_METHODS and not _may_be_object(function.base):
            return []
        held = self.arrivals(function) if not call.meaning and self.names.declarers(function.key) else ()
        return [*held, *(self._members(function) if self.names.is_defined(function.key) else ())]

    def _members(self, field: Field) -> Iterator[Target]:
        for target in self.arrivals(field.base):
            if isinstance(target, Instance):
                yield from (Method(each, field.base) for each in self.names.implementations(target.cls, field.key))
            elif isinstance(target, Package) and isinstance(member := self.names.member(target, field.key), Function):
                yield member

    @remembered()
    def callers(self, function: Function) -> tuple[Site, ...]:
        known = self._plain.callers(function)
        if (
            function.runs_at_import
            or function.outer
            or function.name.startswith("__")
            or (known and not function.owner)
        ):
            return known
        seen = {site.call for site in known}
        fields = [each for each in self.referrers.as_attribute(function) if not known or self.targets.is_untyped(each)]
        found = [
            site
            for field in fields
            for call in Calls.invocations(self, field)
            if call not in seen
            for target in self._members(field)
            for site in self._sites(call, target, None)
            if site.function is function and fits(site)
        ]
        return (*known, *dict.fromkeys(found))

    def classes_of(self, value: Value) -> list[Class]:
        if not self.targets.is_untyped(value):
            return self.targets.classes(value)
        return [each.cls for each in self.arrivals(value) if isinstance(each, Instance)]

    @remembered()
    def arrivals(self, value: Value) -> tuple[Target, ...]:
        if value.annotation and value.annotation.is_builtin:
            return ()
        found: list[Target] = []
        pending = [Source(value)]
        seen = {pending[0][:2]}
        climbed: set[Function] = set()
        for source in pending:
            if isinstance(source.value, Value) and not source.path:
                found += (targets := self.targets.of(source.value))
                if source.value is not value and _is_settled(source.value, targets):
                    continue
                found += self._by_name(source.value)
            if isinstance(source.value, Param) and not source.frame:
                climbed.add(source.value.place.function)
                if len(climbed) > _MOST_CLIMBS:
                    continue
            for earlier in self._sources.of(*source[:3]):
                if len(pending) < _MOST_STEPS and len(earlier.path) <= _LONGEST_PATH and earlier[:2] not in seen:
                    seen.add(earlier[:2])
                    pending.append(earlier)
        is_given_from_outside = isinstance(pending[-1].value, Param) and self.targets.is_untyped(pending[-1].value)
        if is_given_from_outside and len(pending) <= _STEPS_TO_ARGUMENT and self.targets.is_untyped(value):
            found += map(Instance, namesake_class(self.names, value))
        if len(pending) >= _MOST_STEPS:  # a part of a large registry is worse than none of it
            found = [each for each in found if isinstance(each, Instance)]
        return tuple(dict.fromkeys(each for each in found if not isinstance(each, External | Container)))

    def _by_name(self, value: Value) -> list[Target]:
        """What an attribute of an untyped value is: a method of that name, or what all classes keep under it."""
        if isinstance(value, Index) and value.is_attribute:
            hooks = self._strings_at(value.index)
            return [each for name in hooks for each in self._methods(value.base, name, self.names.methods_named)]
        if not (isinstance(value, Field) and value.attribute and self.targets.is_untyped(value.base)):
            return []
        if not is_called(value) and (methods := self._methods(value.base, value.key, self.names.namesakes)):
            return methods
        held = {each for cls in self.names.declarers(value.key) for each in self.targets.held(cls, value.key)}
        instances: list[Target] = [each for each in held if isinstance(each, Instance)]
        return instances if len(instances) == 1 else []

    def _methods(self, receiver: Value, name: str, by_name: Callable[[str], Sequence[Function]]) -> list[Target]:
        typed = [each for cls in self.targets.classes(receiver) for each in self.names.implementations(cls, name)]
        methods = typed or (by_name(name) if self.targets.is_untyped(receiver) else ())
        return [Method(each, receiver) for each in methods if not each.is_property]

    def _strings_at(self, name: Value) -> list[str]:
        given = [name]
        for each in given:
            if isinstance(each, Param) and len(given) < _MOST_CALLEES:
                earlier = [source.value for source in self._sources.of(each, (), None) if not source.path]
                given += [value for value in earlier if isinstance(value, Value) and value not in given]
        return [each.value for each in given if isinstance(each, Const) and isinstance(each.value, str)]


def _may_be_object(value: Value) -> bool:
    """For a receiver of `get` or `append`, which is nearly always a dict or a list unless it was given as it is."""
    return (isinstance(value, Field) and value.attribute) or (isinstance(value, Param) and not value.annotation)


def _is_settled(value: Value, targets: tuple[Target, ...]) -> bool:
    """Whether a value is plainly data, so that nothing else can arrive in it."""
    if isinstance(value, Choice | Operation):
        return False
    return bool(value.annotation and value.annotation.is_builtin) or any(
        isinstance(each, Container) for each in targets
    )


def call_graph(targets: Targets) -> Calls:
    """In two rounds, since a function can be handed to one that was handed over itself, as in a middleware chain."""
    referrers = References(targets)
    return Dispatch(targets, referrers, Dispatch(targets, referrers))
