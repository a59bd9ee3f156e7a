"""The call graph as far as names and types show it, and which argument each parameter receives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.outline import Class, Function
from ptlint.facts.records import (
    Action,
    Call,
    Fact,
    Items,
    Loop,
    Mapping,
    Param,
    Spread,
    Value,
    implied_by,
    implied_call,
)
from ptlint.files.sight import Spelling
from ptlint.flow.kinds import Instance, Method, Partial, Target, accepts, may_name_function, with_variants
from ptlint.flow.memo import remembered
from ptlint.flow.names import External, stands_in_for
from ptlint.flow.paths import ELEMENT, Path, argument_for, is_same_key, paths_to
from ptlint.flow.references import References
from ptlint.flow.search import AFTER_DOT
from ptlint.flow.targets import Targets, is_receiver

__all__ = ["ELEMENT", "Calls", "Frame", "Path", "Site", "call_given", "fits", "frames_from"]

_RUNNER = re.compile(r"^$|call|retr|run|task|spawn|soon|submit|execute|enqueue|delay", re.IGNORECASE)
_OWN_CLASS = r"type\(self\)\(|self\.__class__\("


class Site(NamedTuple):
    """One way in which a call enters a function."""

    call: Call
    function: Function
    receiver: Value | None = None
    partial: Call | None = None  # holds the arguments that were fixed earlier
    skipped: int = 0  # leading arguments that are not passed on, as in `runner(function, argument)`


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


def frames_from(frame: Frame | None) -> Iterator[Frame]:
    """A frame and those around it, innermost first."""
    while frame:
        yield frame
        frame = frame.outer


def running_loops(fact: Fact, frame: Frame | None) -> set[Loop]:
    """The loops around a fact, and around the calls that lead to it."""
    return set(fact.place.loops).union(*(each.site.call.place.loops for each in frames_from(frame)))


class Calls:
    """`Handovers` and `Dispatch` add the calls of functions and objects that are passed around as values."""

    def __init__(self, targets: Targets, referrers: References) -> None:
        self.targets, self.names, self.project = targets, targets.names, targets.project
        self.referrers, self.search = referrers, referrers.search
        self._frames: dict[Site, Frame] = {}

    def enter(self, site: Site, outer: Frame | None) -> Frame:
        frames = outer.inner if outer else self._frames
        return frames.get(site) or frames.setdefault(site, Frame(site, outer))

    @remembered()
    def callees(self, call: Call) -> tuple[Site, ...]:
        found = [site for target in self.targets.called(call) for site in self._sites(call, target, None)]
        fitting = list(filter(fits, found)) if len(found) > 1 else []
        return tuple(dict.fromkeys(fitting or found or self._run_by_library(call)))

    def called_by(self, function: Function) -> list[Function]:
        return [site.function for call in self.project.body(function).calls for site in self.callees(call)]

    def given(self, value: Value, frame: Frame | None) -> Value:
        """For a parameter, its argument in the calls that were entered. Otherwise the value itself."""
        if isinstance(value, Param) and not value.stars and frame and (own := frame.of(value.place.function)):
            match self.arguments(own.site, value):
                case [(argument, ())]:
                    return self.given(argument, own.outer)
        return value

    def callees_in(self, call: Call, frame: Frame | None) -> tuple[Site, ...]:
        """A helper that is given a function calls only the one that this caller gives it."""
        given = self.given(call.function, frame)
        targets = self.targets.of(given) if given is not call.function else ()
        sites = [site for each in targets if not isinstance(each, Class) for site in self._sites(call, each, None)]
        return tuple(dict.fromkeys(sites)) or self.callees(call)

    def _run_by_library(self, call: Call) -> list[Site]:
        """A library that is given a function, and arguments that fit it, is taken to call it with them."""
        if not call.arguments or call.meaning or len(call.arguments) + len(call.keywords.operands()) < 2:
            return []
        if not _RUNNER.search(call.spelled) or not may_name_function(call.arguments[0]) or self.constructed(call):
            return []
        targets = [each for each in self.targets.of(call.arguments[0]) if isinstance(each, Function | Method)]
        sites = [site._replace(skipped=1) for target in targets for site in self._sites(call, target, None)]
        return list(filter(fits, sites))

    def _sites(self, call: Call, target: Target, partial: Call | None) -> Iterator[Site]:
        match target:
            case Function():
                yield from (Site(call, each, None, partial) for each in with_variants(target))
            case Method(function, receiver):
                bound = receiver if function.takes_receiver else None
                yield from (Site(call, each, bound, partial) for each in with_variants(function))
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

    def classes_of(self, value: Value) -> list[Class]:
        """The classes that an object is known, or else seen, to have."""
        return self.targets.classes(value)

    def references(self, definition: Function | Class) -> tuple[Value, ...]:
        return self.referrers.of(definition)

    def invocations(self, reference: Value) -> Iterator[Call]:
        """The calls of a function value."""
        return (use for use in reference.uses if isinstance(use, Call) and use.function is reference)

    @remembered()
    def callers(self, function: Function) -> tuple[Site, ...]:
        if function.runs_at_import:
            return ()
        return tuple(dict.fromkeys(list(self._calling(function)) or self._callers_of_twins(function)))

    def _calling(self, function: Function) -> Iterator[Site]:
        if function.owner and function.name == "__init__":
            for call in self.constructions(function.owner):
                yield from self._entering(call, function) or self._made_elsewhere(call, function)
            heirs = (function.owner, *self.names.descendants(function.owner))
            calls = [call for heir in heirs for call in self._super_calls(heir)]
        elif function.owner and "setter" in function.decorators:
            yield from self._setting(function, function.owner)
            return
        else:
            calls = [call for reference in self.references(function) for call in self.invocations(reference)]
        yield from (site for call in calls for site in self._entering(call, function))

    def _setting(self, setter: Function, owner: Class) -> Iterator[Site]:
        """The assignments to a property, each as the call that it amounts to."""
        name = setter.name
        for body in self.project.bodies(
            *self.search.attribute_users(owner, Spelling(name, AFTER_DOT, r" *[+|]?=[^=]"))
        ):
            for write in body.writes:
                if write.action is not Action.ASSIGN or write.constant_key != name or not write.value:
                    continue
                if set(self.targets.classes(write.target) or [owner]).intersection(self.names.relatives(owner)):
                    yield Site(implied_call(write, write.target, [write.value], name), setter, write.target)

    def _entering(self, call: Call, function: Function) -> list[Site]:
        return [site for site in self.callees(call) if site.function is function]

    def _made_elsewhere(self, call: Call, constructor: Function) -> list[Site]:
        """For a class that was handed to the place that makes an instance."""
        return [] if self.constructed(call) else list(filter(fits, [Site(call, constructor, call)]))

    def _callers_of_twins(self, method: Function) -> Iterator[Site]:
        """A class may stand in for another by having the same methods, whatever the annotations say."""
        if not method.owner or method.name.startswith("_"):
            return
        for twin in self.names.namesakes(method.name):
            if twin.owner is not method.owner and stands_in_for(method, twin):
                yield from filter(fits, (site._replace(function=method) for site in self.callers(twin)))

    def _super_calls(self, cls: Class) -> list[Call]:
        constructor = cls.methods.get("__init__")
        return (
            [call for call in self.project.body(constructor).calls if call.spelled == "__init__"] if constructor else []
        )

    @remembered()
    def constructions(self, cls: Class) -> tuple[Call, ...]:
        calls: list[Call] = []
        for heir in (cls, *self.names.descendants(cls)):
            calls += [call for reference in self.references(heir) for call in self.invocations(reference)]
            factories = [
                each for each in heir.functions if "classmethod" in each.decorators or each.has("", _OWN_CLASS)
            ]
            calls += [call for each in factories for call in self.project.body(each).calls if self.constructed(call)]
        return tuple(call for call in dict.fromkeys(calls) if self._may_make(call, cls))

    def _may_make(self, call: Call, cls: Class) -> bool:
        made = self.constructed(call)
        return any(cls in self.names.ancestors(each) for each in made) if made else not self.callees(call)

    def arguments(self, site: Site, parameter: Param) -> list[tuple[Value, Path]]:
        """What a parameter receives at a site: each a value, and the path to the argument inside it."""
        calls = [site.partial, site.call] if site.partial else [site.call]
        positional = [site.receiver] if site.receiver else []
        positional += [argument for call in calls for argument in call.arguments][site.skipped :]
        if parameter.stars == 2:
            return [(call.keywords, ()) for call in calls]
        if parameter.stars == 1:
            rest = positional[parameter.position :]
            spread: list[tuple[Value, Path]] = [(each.base, ()) for each in rest if isinstance(each, Spread)]
            return spread or ([(self._gathered(site.call, *rest), ())] if rest else [])
        return argument_for(calls, positional, parameter.name or "", parameter.position)

    def as_passed(self, value: Value, frame: Frame | None) -> Iterator[Value]:
        """A value and, for a parameter, what it stands for in each of the calls that were entered, outward."""
        yield value
        if isinstance(value, Param) and frame and frame.site.function is value.place.function:
            for given, path in self.arguments(frame.site, value):
                yield from () if path else self.as_passed(given, frame.outer)

    @remembered(None)
    def _gathered(self, call: Call, *arguments: Value) -> Value:
        """The tuple that `*args` is."""
        return implied_by(call, Items(list(arguments), tuple))

    def field_arguments(self, call: Call, cls: Class, name: str) -> list[tuple[Value, Path]]:
        fields = self.names.record_fields(cls)
        return argument_for([call], call.arguments, name, fields.index(name) if name in fields else None)

    def fields_given(self, call: Call, value: Value) -> Iterator[tuple[Class, str]]:
        """The fields in which a call that makes a record puts one of its arguments."""
        for cls in filter(self.names.is_record, self.constructed(call)):
            for name in self.names.record_fields(cls):
                if (value, ()) in self.field_arguments(call, cls, name):
                    yield cls, name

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

    def passing(self, call: Call, value: Value, wrapped: Path) -> Iterator[tuple[Site, Param, Path]]:
        """Where something that lies at a path in an argument arrives: each parameter, and the path in that."""
        for given, receivers in self._receivers(call).items() if self.callees(call) else ():
            for site, parameter, taken in receivers:
                for path in paths_to(value, given, parameter):
                    if all(map(is_same_key, taken, inside := path + wrapped)) and len(taken) <= len(inside):
                        yield site, parameter, inside[len(taken) :]


def call_given(value: Value, use: Fact) -> Call | None:
    """The call that a use hands the value to, as an argument."""
    if type(use) is Call:
        return use if use.meaning is not value and use.function is not value else None
    if type(use) is Mapping and use.uses and type(call := use.uses[0]) is Call and call.keywords is use:
        return call
    if type(use) is Spread and use.uses and type(call := use.uses[0]) is Call:
        return call
    return None


def fits(site: Site) -> bool:
    """Whether a function can take the arguments that it would get."""
    calls = [site.partial, site.call] if site.partial else [site.call]
    return accepts(site.function, calls, bool(site.receiver) - site.skipped)
