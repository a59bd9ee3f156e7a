"""Works out what tests and converters do with a sample value, without running any of the project's code."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ptlint.facts.outline import Class
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Field,
    Global,
    Guard,
    Imported,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Spread,
    Text,
    Value,
)
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Graph
from ptlint.flow.kinds import Container
from ptlint.flow.names import External
from ptlint.flow.slots import Slot
from ptlint.knowledge.api import BLOCK_TYPES


class Unknown:
    """A result that depends on more than the sample."""


UNKNOWN = Unknown()
_MOST_STEPS = 200
_MOST_OUTCOMES = 60
_STRING_METHODS: dict[str, Callable[[str], object]] = {
    "strip": str.strip,
    "lstrip": str.lstrip,
    "rstrip": str.rstrip,
    "lower": str.lower,
    "isspace": str.isspace,
}
_AFFIX_TESTS = {"startswith": str.startswith, "endswith": str.endswith}


class Sample(NamedTuple):
    """A stand-in for a dict or object of some kind."""

    fields: dict[str, object]
    absent: frozenset[str]  # keys that it is known to lack; others are unknown
    is_a: Callable[[str], bool | None]  # given a class name
    is_own: Callable[[Class], bool | None] | None = None  # given a class of the project, if its name is not enough

    def is_instance(self, cls: Class | str) -> bool | None:
        if isinstance(cls, str):
            return self.is_a(cls)
        return self.is_own(cls) if self.is_own else self.is_a(cls.name)

    def read(self, key: str) -> object:
        return self.fields.get(key, None if key in self.absent else UNKNOWN)

    def knows(self, key: str) -> bool:
        return key in self.fields or key in self.absent

    def has(self, key: object) -> object:
        return key in self.fields if isinstance(key, str) and self.knows(key) else UNKNOWN


class Evaluator:
    def __init__(
        self, graph: Graph, given: Callable[[Value], object], affected: frozenset[Value] = frozenset()
    ) -> None:
        """`given` says what a value is assumed to be, or returns `UNKNOWN`.

        `affected` holds all that depends on the sample in its own function. No other call there is entered.
        """
        self.graph, self.given, self._affected = graph, given, affected
        self.has_looked = False  # whether anything so far depended on what is in the sample
        self._home = next((value.place.function for value in affected), None)
        self._results: dict[tuple[Value, Frame | None], object] = {}
        self._truths: dict[tuple[Value, Frame | None], bool | None] = {}

    def allows(self, guards: Iterable[Guard], frame: Frame | None) -> bool:
        return all(self.truth(guard.test, frame) in (None, guard.truth) for guard in guards)

    def ensures(self, guards: Iterable[Guard], frame: Frame | None) -> bool:
        return all(self.truth(guard.test, frame) is guard.truth for guard in guards)

    def truth(self, value: Value, frame: Frame | None) -> bool | None:
        key = (value, frame)
        if key not in self._truths:
            self._truths[key] = None
            self._truths[key] = self._truth(value, frame) if len(self._truths) < _MOST_STEPS else None
        return self._truths[key]

    def _truth(self, value: Value, frame: Frame | None) -> bool | None:
        if isinstance(value, Operation) and value.operator in ("and", "or"):
            return _combine([self.truth(part, frame) for part in value.parts], decisive=value.operator == "or")
        if isinstance(value, Choice | Call) and self.given(value) is UNKNOWN and not self._is_plain(value):
            ends = [(end, inner) for end, inner in self.outcomes(value, frame) if end is not value]
            truths = {self.truth(end, inner) for end, inner in ends if not isinstance(end, Choice)}
            return truths.pop() if len(truths) == 1 else None
        result = self.value(value, frame)
        return None if result is UNKNOWN else bool(result)

    def _is_plain(self, value: Value) -> bool:
        """Whether a value is a call that is not entered: a library's, or one that cannot depend on the sample."""
        if not isinstance(value, Call):
            return False
        is_unaffected = value.place.function is self._home and value not in self._affected
        return is_unaffected or not self.graph.calls.callees(value)

    def outcomes(self, value: Value, frame: Frame | None) -> Iterator[tuple[Value, Frame | None]]:
        """The expressions that a value may turn out to be, past the branches and calls that the sample decides."""
        pending = [(value, frame)]
        for each, at in pending:
            onward: list[tuple[Value, Frame | None]] = []
            if (
                len(pending) > _MOST_OUTCOMES
                or self.given(each) is not UNKNOWN
                or (isinstance(each, Choice) and each.loop)
            ):
                yield each, at
            elif isinstance(each, Choice):
                onward = [(option.value, at) for option in each.options if self.allows(option.guards, at)]
            elif isinstance(each, Call) and not self._is_plain(each) and not self.graph.calls.constructed(each):
                sources = self.graph.sources.direct(each, (), at)
                onward = [(source.value, source.frame) for source in sources if isinstance(source.value, Value)]
            else:
                yield each, at
            pending += [step for step in onward if step not in pending]

    def value(self, value: Value, frame: Frame | None) -> object:
        key = (value, frame)
        if key not in self._results:
            self._results[key] = given = self.given(value)
            if given is UNKNOWN and len(self._results) < _MOST_STEPS:
                self._results[key] = self._evaluate(value, frame)
        return self._results[key]

    def _evaluate(self, value: Value, frame: Frame | None) -> object:
        match value:
            case Const():
                return value.value
            case Operation():
                return self._operation(value, frame)
            case Field():
                return self._field(value, frame)
            case Index():
                self.has_looked |= isinstance(base := self.value(value.base, frame), Sample)
                return _item(base, self.value(value.index, frame), False)
            case Global() | Imported():
                return self._constant(value)
            case Param() if frame and frame.of(value.place.function):
                given = [source for source in self.graph.sources.direct(value, (), frame) if not source.path]
                return _agreed(self.value(s.value, s.frame) for s in given if isinstance(s.value, Value))
            case Copy() if value.kind not in (Copying.ENCODED, Copying.DECODED):
                return self.value(value.base, frame)
            case Items() if value.items:
                return self._items(value, frame)
            case Spread() | Text(parts=[_]):
                return self.value(value.operands()[0], frame)
            case Mapping() if value.entries and not value.spreads:
                return {key: self.value(item, frame) for key, item in value.entries.items()}
            case Call() if self._is_plain(value):
                return self._library_call(value, frame)
            case Choice() | Call():
                return _agreed(
                    UNKNOWN if end is value else self.value(end, at) for end, at in self.outcomes(value, frame)
                )
        return UNKNOWN

    def _field(self, field: Field, frame: Frame | None) -> object:
        base = self.value(field.base, frame)
        self.has_looked |= isinstance(base, Sample) and base.knows(field.key)
        if isinstance(base, Sample | dict):
            return _item(base, field.key, field.attribute)
        if field.key == "value" and isinstance(base, str):  # of an enum's member
            return base
        constant = self._constant(field)
        is_member = field.key.lower() in BLOCK_TYPES and (field.base.name or "")[:1].isupper()
        return field.key.lower() if constant is UNKNOWN and is_member else constant

    def _items(self, items: Items, frame: Frame | None) -> object:
        results: list[object] = []
        for item in items.items:
            result = self.value(item, frame)
            results += result if isinstance(item, Spread) and isinstance(result, list | dict) else [result]
        return UNKNOWN if UNKNOWN in results else results

    def _constant(self, value: Value) -> object:
        return _agreed(map(self._always_held_by, self.graph.slots.read_by(value)))

    def _always_held_by(self, slot: Slot) -> object:
        slots = self.graph.slots
        if slots.is_record_field(slot) and slots.is_scalar(slot):  # its default says nothing of any one instance
            return UNKNOWN
        default = _agreed(self.value(each, None) for each in slots.defaults(slot))
        return UNKNOWN if default is UNKNOWN or slots.assignments(slot) else default

    def _library_call(self, call: Call, frame: Frame | None) -> object:
        if call.meaning and not self.graph.calls.callees(call):
            return self.value(call.meaning, frame)
        if isinstance(call.function, Field) and isinstance(text := self.value(call.function.base, frame), str):
            return _string_method(text, call.spelled, [self.value(argument, frame) for argument in call.arguments])
        return UNKNOWN

    def _operation(self, operation: Operation, frame: Frame | None) -> object:
        match operation.operator, operation.parts:
            case "not" | "bool", [operand, *_]:
                truth = self.truth(operand, frame)
                return UNKNOWN if truth is None else truth == (operation.operator == "bool")
            case "isinstance", [subject, classes]:
                return self._isinstance(self.value(subject, frame), classes)
            case "default", [read, default, *_]:
                found = None if self._is_absent(read, frame) else self.value(read, frame)
                return self.value(default, frame) if found is None else found
            case "and" | "or", _:
                return self._short_circuit(operation, frame)
        parts = [self.value(part, frame) for part in operation.parts]
        self.has_looked |= any(isinstance(part, Sample) for part in parts)
        return _apply(operation.operator, parts)

    def _is_absent(self, read: Value, frame: Frame | None) -> bool:
        if not isinstance(read, Field):
            return False
        base = self.value(read.base, frame)
        return isinstance(base, Sample) and read.key in base.absent

    def _short_circuit(self, operation: Operation, frame: Frame | None) -> object:
        for part in operation.parts[:-1]:
            if (truth := self.truth(part, frame)) is None:
                return UNKNOWN
            if truth == (operation.operator == "or"):
                return self.value(part, frame)
        return self.value(operation.parts[-1], frame) if operation.parts else True

    def _isinstance(self, subject: object, classes: Value) -> object:
        if not isinstance(subject, Sample | str):
            return UNKNOWN
        self.has_looked = True
        answers = [
            subject.is_instance(cls) if isinstance(subject, Sample) else cls == "str" for cls in self._classes(classes)
        ]
        answer = _combine(answers or [None], decisive=True)
        return UNKNOWN if answer is None else answer

    def _classes(self, classes: Value) -> list[Class | str]:
        if isinstance(classes, Items | Operation):
            return [name for part in classes.operands() for name in self._classes(part)]
        listed = [target.contents for target in self.graph.targets.of(classes) if isinstance(target, Container)]
        if listed and isinstance(listed[0], Items):
            return self._classes(listed[0])
        names: list[Class | str] = [
            target if isinstance(target, Class) else target.dotted.rpartition(".")[2]
            for target in self.graph.targets.of(classes)
            if isinstance(target, Class | External)
        ]
        return names or ["?"]


def _combine(truths: list[bool | None], decisive: bool) -> bool | None:
    """Three-valued `or` if True is decisive, and `and` if False is."""
    if decisive in truths:
        return decisive
    return None if None in truths else not decisive


def _agreed(results: Iterable[object]) -> object:
    first, *rest = list(results) or [UNKNOWN]
    return first if all(other == first for other in rest) else UNKNOWN


def _string_method(text: str, name: str, arguments: list[object]) -> object:
    match arguments:
        case [] if name in _STRING_METHODS:
            return _STRING_METHODS[name](text)
        case [str(affix)] if name in _AFFIX_TESTS:
            return _AFFIX_TESTS[name](text, affix)
        case [list(affixes)] if name in _AFFIX_TESTS and all(isinstance(each, str) for each in affixes):
            return _AFFIX_TESTS[name](text, tuple(affixes))
    return UNKNOWN


def _item(base: object, key: object, attribute: bool) -> object:
    if isinstance(base, Sample) and isinstance(key, str):
        # An attribute that the SDK's own class lacks belongs to some other class, of which nothing is known.
        return UNKNOWN if attribute and key in base.absent else base.read(key)
    if isinstance(base, dict) and isinstance(key, str):
        return base.get(key, UNKNOWN if attribute else None)
    return UNKNOWN


def _apply(operator: str, parts: list[Any]) -> object:
    if any(part is UNKNOWN for part in parts):
        return UNKNOWN
    match operator, parts:
        case "==" | "!=", [left, right]:
            return (left == right) == (operator == "==")
        case "hasattr", [Sample() as sample, key]:
            return sample.has(key)
        case "in" | "not in", [key, Sample() as sample]:
            return UNKNOWN if (has := sample.has(key)) is UNKNOWN else has == (operator == "in")
        case "in" | "not in", [item, list() | dict() as whole]:
            return (item in list(whole)) == (operator == "in")
        case "in" | "not in", [str(item), str(whole)]:
            return (item in whole) == (operator == "in")
        case "len", [str() | list() as sized]:
            return len(sized)
        case ">", [int(left), int(right)]:
            return left > right
        case "+" | "|", [list(), *_] if all(isinstance(part, list) for part in parts):
            return [item for part in parts for item in part]
    return UNKNOWN
