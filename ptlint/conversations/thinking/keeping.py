"""Whether a reply, its content or a block is kept as it is, as opposed to only being read."""

import re
from collections.abc import Callable, Iterable

from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Fact,
    Field,
    Guard,
    Items,
    Mapping,
    Operation,
    Slice,
    Value,
    Write,
)
from ptlint.files.sight import Spelling
from ptlint.flow.graph import Graph
from ptlint.knowledge.effects import LOGGING_CALL

_MOST_ALIASES = 24
_ONLY_LOOKING = re.compile(rf"^(enumerate|zip|type|items|keys)$|trace|usage|cost|{LOGGING_CALL.pattern}")

Happens = Callable[[Iterable[Guard]], bool]  # whether what runs under these guards counts


def aliases(graph: Graph, value: Value, happens: Happens | None = None) -> list[Value]:
    """The value, its copies, and the parameters of the project's functions that it is passed to."""
    found = [value]
    for each in found:
        if len(found) < _MOST_ALIASES:
            onward = (alias for use in _uses(each, happens) for alias in _aliases_by(graph, use, each))
            found += [alias for alias in dict.fromkeys(onward) if alias not in found]
    return found


def _aliases_by(graph: Graph, use: Fact, value: Value) -> list[Value]:
    match use:
        case Choice() | Copy() | Operation(operator="or" | "default" | "+") | Slice():
            return [use]
        case Call() if use.meaning is value:
            return [use]
    call = _call_given(use)
    if not call or _ONLY_LOOKING.search(call.spelled):
        return []
    return [parameter for _, parameter, path in graph.calls.receivers(call, value) if not path]


def _call_given(use: Fact) -> Call | None:
    """The call to which a use passes its value, by position or keyword."""
    if isinstance(use, Mapping):
        return next((call for call in use.uses if isinstance(call, Call) and call.keywords is use), None)
    return use if isinstance(use, Call) else None


def reads(graph: Graph, value: Value, key: str) -> list[Field]:
    """Where a key or attribute is read from the value, here or in the functions that it is passed to."""
    return [use for each in aliases(graph, value) for use in each.uses if isinstance(use, Field) and use.key == key]


def same_reads(value: Value) -> list[Value]:
    """The value, and for a key or attribute, the other places where its function reads that."""
    if not isinstance(value, Field):
        return [value]
    return [each for each in value.base.uses if isinstance(each, Field) and each.key == value.key]


def is_kept_whole(graph: Graph, value: Value, happens: Happens | None = None) -> bool:
    """Whether some use stores the value, returns it, or gives it to a library."""
    return any(_keeps(graph, use, each) for each in aliases(graph, value, happens) for use in _uses(each, happens))


def is_returned(graph: Graph, value: Value) -> bool:
    """Whether it is the result of its function, and every caller in the project gives it to its own."""
    function = value.place.function
    if graph.project.body(function).result not in aliases(graph, value):
        return False
    callers = [site.call for site in graph.calls.callers(function) if site.call.place.function is not function]
    return all(graph.project.body(call.place.function).result in aliases(graph, call) for call in callers)


def _keeps(graph: Graph, use: Fact, alias: Value) -> bool:
    if call := _call_given(use):
        if call.meaning or is_dead_end(graph, call, alias):
            return False
        return not any(not path for _, _, path in graph.calls.receivers(call, alias))
    match use:
        case Choice(uses=[], name=None):  # a function's result
            return True
        case Write():
            return use.value is alias
    return isinstance(use, Mapping | Items)


def is_dead_end(graph: Graph, call: Call, value: Value) -> bool:
    """Whether a call only logs or measures a value, or puts it in a field of the project's that nothing reads."""
    if _ONLY_LOOKING.search(call.spelled):
        return True
    key = next((key for key, given in call.keywords.entries.items() if given is value), "content")
    is_own = key != "content" and bool(graph.calls.constructed(call))
    return is_own and not graph.project.lines_spelling(Spelling(key, r"(?<=[.\"'])", r"\b"))


def _uses(value: Value, happens: Happens | None) -> list[Fact]:
    uses = [use for use in value.uses if not (_is_known_text(value, use) or resumes_pause(use))]
    return [use for use in uses if not happens or any(map(happens, _ways_to(use, value)))]


def _ways_to(use: Fact, value: Value) -> list[Iterable[Guard]]:
    if isinstance(use, Choice):
        return [option.guards for option in use.options if option.value is value]
    return [use.place.guards()]


def resumes_pause(fact: Fact) -> bool:
    """Whether it runs only for a turn that the server paused, which says nothing of how the others are kept."""
    for test, truth, _ in fact.place.guards():
        if isinstance(test, Operation) and test.operator == "not":
            test, truth = test.parts[0], not truth
        match test:
            case Operation(operator="==" | "!=" as operator, parts=[_, Const(value="pause_turn")]):
                return truth == (operator == "==")
    return False


def _is_known_text(value: Value, use: Fact) -> bool:
    """Whether the use is under `isinstance(value, str)`."""
    for guard in use.place.guards():
        match guard.test:
            case Operation(operator="isinstance", parts=[subject, Value(name="str")]) if (
                guard.truth and subject is value
            ):
                return True
    return False
