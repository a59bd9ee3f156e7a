"""Works out what tests and converters do with a sample value, without running any of the project's code."""

from collections.abc import Callable, Iterable, Iterator

from ptlint.facts.outline import Class, Function
from ptlint.facts.records import (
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
    Items,
    Loop,
    Mapping,
    Operation,
    Param,
    Place,
    Spread,
    Text,
    Value,
    Write,
)
from ptlint.flow.arithmetic import UNKNOWN, Sample, agreed, apply, combine, item_of, string_method
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Graph
from ptlint.flow.kinds import Container
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.names import External
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.api import BLOCK_TYPES

__all__ = ["UNKNOWN", "Evaluator", "Sample"]

_MOST_STEPS = 200
_MOST_OUTCOMES = 60
_THINKING_KEYS = ("thinking", "signature")


class Evaluator:
    def __init__(
        self,
        graph: Graph,
        given: Callable[[Value], object],
        home: Function | None = None,
        affected: frozenset[Value] = frozenset(),
    ) -> None:
        """`given` says what a value is assumed to be, or returns `UNKNOWN`.

        `affected` holds all that is made from the sample in its `home`. No other call there is entered.
        """
        self.graph, self.given, self._home, self._affected = graph, given, home, affected
        self.has_looked = False  # whether anything so far depended on what is in the sample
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
        if self._affected and value not in self._affected and value.place.function is self._home:
            truth, read = _without_sample(self.graph, value, frame)
            if self._affected.isdisjoint(read):
                return truth
        if isinstance(value, Operation) and value.operator in ("and", "or"):
            return combine([self.truth(part, frame) for part in value.parts], decisive=value.operator == "or")
        if isinstance(value, Choice | Call) and self.given(value) is UNKNOWN and not self._is_plain(value):
            if self._is_given_nothing_known(value, frame):
                return None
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

    def _is_given_nothing_known(self, value: Value, frame: Frame | None) -> bool:
        """Such a call is not worth entering."""
        if not isinstance(value, Call) or not isinstance(value.function, Global | Field | Imported):
            return False
        given = [each for each in (*value.arguments, *value.keywords.operands()) if not isinstance(each, Const)]
        receivers = value.function.operands()
        return bool(given) and all(self.value(each, frame) is UNKNOWN for each in (*given, *receivers))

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
                sources = self._of_own_class(each, at, list(self.graph.sources.direct(each, (), at)))
                onward = [(source.value, source.frame) for source in sources if isinstance(source.value, Value)]
            else:
                yield each, at
            pending += [step for step in onward if step not in pending]

    def _of_own_class(self, call: Call, frame: Frame | None, results: list[Source]) -> list[Source]:
        """Of a method's implementations, that of the class which is named after the sample."""
        sample = self.value(call.function.base, frame) if results[1:] and isinstance(call.function, Field) else None
        if not isinstance(sample, Sample):
            return results
        self.has_looked = True
        owners = ((each, each.frame and each.frame.site.function.owner) for each in results)
        return [each for each, cls in owners if cls and sample.is_instance(cls)] or results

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
                return item_of(base, self.value(value.index, frame), False)
            case Global() | Imported():
                return self._constant(value)
            case Param() if frame and frame.of(value.place.function):
                given = [source for source in self.graph.sources.direct(value, (), frame) if not source.path]
                return agreed(self.value(s.value, s.frame) for s in given if isinstance(s.value, Value))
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
            case Choice() | Call() if not self._is_given_nothing_known(value, frame):
                return agreed(
                    UNKNOWN if end is value else self.value(end, at) for end, at in self.outcomes(value, frame)
                )
        return UNKNOWN

    def _field(self, field: Field, frame: Frame | None) -> object:
        base = self.value(field.base, frame)
        self.has_looked |= isinstance(base, Sample) and base.knows(field.key)
        if isinstance(base, Sample) and not base.knows(field.key) and field.attribute:
            return self._of_wrapper(base, field, frame)
        if isinstance(base, Sample | dict):
            return item_of(base, field.key, field.attribute)
        if field.key == "value" and isinstance(base, str):  # of an enum's member
            return base
        constant = self._constant(field)
        is_member = field.key.lower() in BLOCK_TYPES and (field.base.name or "")[:1].isupper()
        return field.key.lower() if constant is UNKNOWN and is_member else constant

    def _of_wrapper(self, sample: Sample, field: Field, frame: Frame | None) -> object:
        """An object of the project's may have a property, or hold the dict that it stands for."""
        if self.graph.sources.readers.getters(field):
            results = self.graph.sources.direct(field, (), frame)
            return agreed(self.value(each.value, each.frame) for each in results if isinstance(each.value, Value))
        is_subscripted = any(isinstance(use, Field) and use.key in _THINKING_KEYS for use in field.uses)
        return sample if is_subscripted and is_receiver(field.base) else UNKNOWN

    def _items(self, items: Items, frame: Frame | None) -> object:
        results: list[object] = []
        for item in items.items:
            is_empty = isinstance(item, Items | Mapping) and not item.operands() and item.uses == [items]
            result = [] if is_empty and not item.name else self.value(item, frame)
            results += result if isinstance(item, Spread) and isinstance(result, list | dict) else [result]
        return UNKNOWN if UNKNOWN in results else results

    def _constant(self, value: Value) -> object:
        return agreed(map(self._always_held_by, self.graph.slots.read_by(value)))

    def _always_held_by(self, slot: Slot) -> object:
        slots = self.graph.slots
        if slots.is_record_field(slot) and slots.is_scalar(slot):  # its default says nothing of any one instance
            return UNKNOWN
        default = agreed(self.value(each, None) for each in slots.defaults(slot))
        return UNKNOWN if default is UNKNOWN or slots.assignments(slot) else default

    def _library_call(self, call: Call, frame: Frame | None) -> object:
        if call.meaning and not self.graph.calls.callees(call):
            return self.value(call.meaning, frame)
        base = self.value(call.function.base, frame) if isinstance(call.function, Field) else UNKNOWN
        if isinstance(base, str):
            return string_method(base, call.spelled, [self.value(argument, frame) for argument in call.arguments])
        return list(base) if isinstance(base, dict) and call.spelled == "keys" else UNKNOWN

    def _operation(self, operation: Operation, frame: Frame | None) -> object:
        match operation.operator, operation.parts:
            case "not" | "bool", [operand, *_]:
                truth = self.truth(operand, frame)
                return UNKNOWN if truth is None else truth == (operation.operator == "bool")
            case "isinstance", [subject, classes]:
                return self._isinstance(self.value(subject, frame), classes)
            case "==" | "in" | "!=" | "not in", [Call(spelled="type", arguments=[subject]), classes]:
                answer = self._isinstance(self.value(subject, frame), classes)
                return UNKNOWN if answer is UNKNOWN else answer == (operation.operator in ("==", "in"))
            case "default", [read, default, *_]:
                found = None if self._is_absent(read, frame) else self.value(read, frame)
                return self.value(default, frame) if found is None else found
            case "any" | "all", [Items(items=[]) as generated]:
                return self._quantified(generated, frame, operation.operator == "any")
            case "and" | "or", _:
                return self._short_circuit(operation, frame)
        parts = [self.value(part, frame) for part in operation.parts]
        self.has_looked |= any(isinstance(part, Sample) for part in parts)
        return apply(operation.operator, parts)

    def _quantified(self, generated: Items, frame: Frame | None, decisive: bool) -> object:
        """For `any` or `all` of a test that is made for each item of a constant list."""
        match generated.writes():
            case [Write(value=Value() as test, place=Place(loops=[*_, Loop(element=Each() as each)], guard=None))]:
                if isinstance(items := self.value(each.base, frame), list):
                    answer = combine([self._truth_for(test, each, item, frame) for item in items], decisive)
                    return UNKNOWN if answer is None else answer
        return UNKNOWN

    def _truth_for(self, test: Value, element: Each, item: object, frame: Frame | None) -> bool | None:
        affected = self._affected | {element} if self._home else self._affected
        inner = Evaluator(
            self.graph, lambda value: item if value is element else self.given(value), self._home, affected
        )
        truth = inner.truth(test, frame)
        self.has_looked |= inner.has_looked
        return truth

    def _is_absent(self, read: Value, frame: Frame | None) -> bool:
        if not isinstance(read, Field):
            return False
        base = self.value(read.base, frame)
        is_absent = isinstance(base, Sample) and read.key in base.absent
        self.has_looked |= is_absent
        return is_absent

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
        answer = combine(answers or [None], decisive=True)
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


@remembered_in_graph
def _without_sample(graph: Graph, test: Value, frame: Frame | None) -> tuple[bool | None, list[Value]]:
    """A test's truth when nothing is assumed, and the values that it went by. Most tests do not turn on a sample."""
    read: list[Value] = []

    def given(value: Value) -> object:
        read.append(value)
        return UNKNOWN

    return Evaluator(graph, given, test.place.function).truth(test, frame), read
