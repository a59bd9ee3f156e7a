"""What a value is, as far as calls and attributes need to know: a function, a class, an instance, a container."""

import ast
from collections.abc import Iterable, Iterator

from ptlint.facts.annotations import Annotation, read_annotation
from ptlint.facts.outline import Class, Function, Module
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Defined,
    Each,
    Field,
    Global,
    Imported,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Slice,
    Spread,
    Text,
    Value,
)
from ptlint.flow.kinds import Container, Instance, Method, Partial, Target, accepts, may_name_function
from ptlint.flow.memo import remembered
from ptlint.flow.names import External, Meaning, Names, Package, Variable
from ptlint.knowledge.containers import PARSING_METHODS, holds_objects
from ptlint.knowledge.senders import SDK_METHODS, SDK_RESOURCES

UNKNOWN = "?"
_MOST_TARGETS = 48
_VAGUE_TYPES = ("typing.", "typing_extensions.", "collections.", "types.")
BUILTIN_METHODS = frozenset(name for kind in (str, list, dict, set) for name in dir(kind)) | {
    *("close", "debug", "error", "exception", "exists", "flush", "group", "info", "match", "open", "put"),
    *("resolve", "set", "start", "wait", "warning", "write"),
}


class Targets:
    def __init__(self, names: Names) -> None:
        self.names, self.project = names, names.project

    @remembered()
    def of(self, value: Value) -> tuple[Target, ...]:
        declared = self.annotated(value.annotation, value.place.function.module)
        if declared and isinstance(value, Param):
            return declared
        return tuple(dict.fromkeys([*declared, *self._infer(value)]))[:_MOST_TARGETS]

    def classes(self, value: Value) -> list[Class]:
        return [target.cls for target in self.of(value) if isinstance(target, Instance)]

    def externals(self, value: Value) -> list[str]:
        return [target.dotted for target in self.of(value) if isinstance(target, External)]

    def is_untyped(self, value: Value) -> bool:
        return all(isinstance(target, External) and target.dotted.startswith(UNKNOWN) for target in self.of(value))

    def _infer(self, value: Value) -> Iterable[Target]:
        function = value.place.function
        match value:
            case Field(base=base, key="__class__") | Call(function=Global(identifier="type"), arguments=[base]):
                return self.classes(base)
            case Call(spelled="import_module", arguments=[Const(value=str(dotted))]):
                return self._meant(self.names.imported(function.module, dotted, 0))
            case Call(spelled="import_module" | "__import__" | "import_string" | "module_from_spec"):
                return ()  # any of the project's modules
            case Field(attribute=True):
                return self._attribute(value)
            case Global():
                found = self.names.lookup(function.module, value.identifier)
                return self._meant(found) if found else [External(f"builtins.{value.identifier}")]
            case Call(function=Field(base=holder, key="get"), arguments=[]) if held := self._elements(holder):
                return held  # of a context variable or a queue
            case Call():
                return [Partial(value)] if value.deferred else self._result(value)
            case Param() if function.owner and is_receiver(value):
                return [function.owner if "classmethod" in function.decorators else Instance(function.owner)]
            case Choice() | Operation(operator="or" | "default"):
                return [target for part in value.operands() for target in self.of(part)]
            case Imported():
                return self._meant(self.names.imported(function.module, value.dotted, value.level))
            case Defined():
                return [value.definition]
            case Items() | Mapping():
                return [Container(value)]
            case Copy() | Slice() | Spread():
                return self.of(value.base)
            case Index(
                index=Text(parts=[Const(value=str(start)), *_]) | Operation(parts=[Const(value=str(start)), *_])
            ):
                return [*self._methods_starting(value.base, start), *self._elements(value.base)]
            case Each() | Index() | Field():
                return self._elements(value.base)
        return ()

    def _methods_starting(self, receiver: Value, start: str) -> list[Target]:
        family = [kin for cls in self.classes(receiver) for kin in self.names.relatives(cls)]
        return [
            Method(each, receiver) for kin in family for name, each in kin.methods.items() if name.startswith(start)
        ]

    def _meant(self, meaning: Meaning | None) -> Iterable[Target]:
        if isinstance(meaning, Variable):
            values = self.project.body(meaning.module.statements).bindings.get(meaning.name, [])
            return [target for value in values for target in self.of(value)]
        return [meaning] if meaning else ()

    @remembered()
    def annotated(self, annotation: Annotation | None, module: Module) -> tuple[Target, ...]:
        if annotation is None:
            return ()
        found: list[Target] = []
        for name in annotation.names:
            match self.names.dotted(module, name):
                case Class() as cls:
                    found.append(Instance(cls))
                case External(dotted) if not dotted.startswith(_VAGUE_TYPES):
                    found.append(External(f"{dotted}()"))
                case Variable(home, alias) if alias in home.aliases:
                    found += self.annotated(home.aliases[alias], home)
                case Variable(home, variable):
                    found += self.annotated(self._bound_of(home, variable), home)
        if elements := self.annotated(Annotation(annotation.elements), module) if annotation.elements else ():
            found.append(Container(elements))
        return tuple(found)

    def _bound_of(self, module: Module, variable: str) -> Annotation | None:
        match self.project.body(module.statements).bindings.get(variable):
            case [Call(spelled="TypeVar", keywords=Mapping(entries={"bound": Value(syntax=ast.expr() as bound)}))]:
                return read_annotation(bound)
        return None

    @remembered()
    def _elements(self, base: Value) -> tuple[Target, ...]:
        return tuple(dict.fromkeys(self._contents(base)))[:_MOST_TARGETS]

    def _contents(self, base: Value) -> Iterator[Target]:
        for target in self.of(base):
            match target:
                case Container(Value() as literal):
                    added = [write.value for write in literal.writes()]
                    for item in (*literal.operands(), *filter(None, added))[:_MOST_TARGETS]:
                        yield from self._elements(item) if isinstance(item, Spread) else self.of(item)
                case Container(tuple(elements)):
                    yield from elements

    def _attribute(self, field: Field) -> list[Target]:
        found: list[Target] = []
        name, base = field.key, field.base
        if isinstance(base, Call) and base.spelled == "super" and (owner := field.place.function.owner):
            inherited = [each.methods[name] for each in self.names.ancestors(owner)[1:] if name in each.methods]
            receiver = next(iter(self.project.body(field.place.function).parameters.values()), base)
            return [Method(inherited[0], receiver)] if inherited else [External(f"super().{name}")]
        for target in self.of(base):
            match target:
                case External(dotted):
                    found.append(External(f"{UNKNOWN if holds_objects(dotted) else dotted}.{name}"))
                case Package():
                    found += self._meant(self.names.member(target, name))
                case Instance(cls):
                    found += self._member(cls, name, base)
                case Class():
                    method = self.names.method(target, name)
                    if method:
                        found.append(Method(method, base) if "classmethod" in method.decorators else method)
                    else:
                        found += self.held(target, name)
        if name == "completions" and isinstance(base, Field) and base.key == "chat":  # an adapter may pose as that SDK
            posing = [cls for cls in self.names.declarers(name) if cls.module is not field.place.function.module]
            found += [each for cls in posing for each in self.held(cls, name)]
        return found or [External(f"{UNKNOWN}.{name}")]

    def _member(self, cls: Class, name: str, receiver: Value) -> Iterator[Target]:
        for method in self.names.implementations(cls, name):
            yield from self._returned(method) if method.is_property else [Method(method, receiver)]
        yield from self.held(cls, name)

    @remembered()
    def held(self, cls: Class, name: str) -> tuple[Target, ...]:
        """What an attribute holds, by its annotation and by what the class's own methods assign."""
        found: list[Target] = []
        if not self.names.declarer(cls, name):
            return ()
        for each in self.names.relatives(cls):
            if name not in each.attributes:
                continue
            found += self.annotated(each.annotation_of(name), each.module)
            values = list(self.project.body(each.statements).bindings.get(name, [])) if name in each.fields else []
            for function in each.functions_assigning(name):
                writes = self.project.body(function).writes
                values += [w.value for w in writes if w.action is Action.ASSIGN and w.constant_key == name and w.value]
            found += [target for value in values for target in self.of(value)]
        return tuple(dict.fromkeys(found))

    def _result(self, call: Call) -> Iterator[Target]:
        if wrapped := self.wrapped_by(call):
            yield from self.of(wrapped)
            return
        if call.spelled in PARSING_METHODS and isinstance(call.function, Field):
            yield from (Instance(each) for each in self.of(call.function.base) if isinstance(each, Class))
        resolved = False
        for target in self.called(call):
            match target:
                case Class():
                    yield Instance(target)
                case (Function() as function) | Method(function):
                    yield from self._asked_for(call, function) or self._returned(function)
                case Partial(inner):
                    yield from self._result(inner) if inner.order < call.order else ()
                case External(dotted) if not call.meaning:
                    yield External(f"{dotted}()")
                    continue
                case _:
                    continue
            resolved = True
        if call.meaning and not resolved:
            yield from self.of(call.meaning)

    def _asked_for(self, call: Call, function: Function) -> list[Target]:
        """For `def get(kind: type[T]) -> T`, an instance of the class that is passed."""
        returns = function.returns
        if not returns or returns.is_builtin or not any(map(may_name_function, call.given())):
            return []
        if all(each.annotation != returns for each in self.project.body(function).parameters.values()):
            return []
        passed = (target for each in call.given() if may_name_function(each) for target in self.of(each))
        return [Instance(each) for each in passed if isinstance(each, Class)]

    @remembered(None)
    def wrapped_by(self, call: Call) -> Value | None:
        """The function that a call's result stands for, as that of a decorator which only passes arguments on."""
        if not call.arguments or call.meaning or not may_name_function(given := call.arguments[0]):
            return None
        called = [each.function if isinstance(each, Method) else each for each in self.of(call.function)]
        if called and all(isinstance(each, Function) and self._only_forwards(each) for each in called):
            return given
        is_library = all(isinstance(each, External) for each in called) and len(call.arguments) == 1
        return given if is_library and any(isinstance(each, Function | Method) for each in self.of(given)) else None

    @remembered(False)
    def _only_forwards(self, function: Function) -> bool:
        """Whether a function returns a closure that calls its first argument with `*args` or `**kwargs`."""
        if not function.has("def ", r"def \w+\([^)]*\*") or not (body := self.project.body(function)).nested:
            return False
        first = next((each for each in body.parameters.values() if not is_receiver(each)), None)
        calls = [use for use in first.uses if isinstance(use, Call) and use.function is first] if first else []
        spreading = [call for call in calls if call.keywords.spreads or Spread in map(type, call.arguments)]
        as_given = [call for call in spreading if not any(isinstance(each, Mapping) for each in call.keywords.spreads)]
        returned = self.of(body.result) if body.result else ()
        return any(call.place.function in returned for call in as_given)

    @remembered()
    def _returned(self, function: Function) -> tuple[Target, ...]:
        if function.returns and (function.returns.is_scalar or function.returns.names == ("dict",)):
            return self.annotated(function.returns, function.module)
        result = self.project.body(function).result
        return self.annotated(function.returns, function.module) or (self.of(result) if result else ())

    @remembered()
    def called(self, call: Call) -> tuple[Target, ...]:
        """What a call may run. A method of an untyped value is looked for by name."""
        function = call.function
        found = self.of(function)
        if not isinstance(function, Field) or call.meaning or function.key in BUILTIN_METHODS:
            return found
        if not self.is_untyped(function) or function.key.startswith("__") or self.is_sdk_method(function):
            return found
        methods = [method for method in self.names.namesakes(function.key) if not method.is_property]
        fitting = [method for method in methods if accepts(method, [call], method.takes_receiver)]
        return (*found, *(Method(method, function.base) for method in fitting))

    @staticmethod
    def is_sdk_method(function: Field) -> bool:
        """As in `client.messages.stream`, which is not the `stream` of the provider that calls it."""
        resource = function.base
        return isinstance(resource, Field) and resource.key in SDK_RESOURCES and function.key in SDK_METHODS


def is_receiver(value: Value) -> bool:
    """Whether a value is a method's `self` or `cls`."""
    return isinstance(value, Param) and value.position == 0 and not value.stars and value.place.function.takes_receiver
