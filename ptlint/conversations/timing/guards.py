"""What is known in a branch, from the tests that lead into it."""

from collections.abc import Iterator
from operator import eq, ge, gt, le, lt, ne

from ptlint.facts.records import Const, Fact, Guard, Items, Operation, Value

_COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


def _without_negations(guard: Guard) -> tuple[Value, bool]:
    match guard.test:
        case Operation(operator="not" | "bool" as operator, parts=[inner]):
            return _without_negations(Guard(inner, guard.truth == (operator == "bool")))
    return guard.test, guard.truth


def certainties(guard: Guard) -> Iterator[tuple[Value, bool]]:
    """Each test whose truth a guard makes certain: both sides of a true `and`, and of a false `or`."""
    test, truth = _without_negations(guard)
    if isinstance(test, Operation) and test.operator == ("and" if truth else "or"):
        for part in test.parts:
            yield from certainties(Guard(part, truth))
    else:
        yield test, truth


def known_empty(guard: Guard) -> Iterator[Value]:
    """The values that are `None` or empty when a guard holds."""
    for test, truth in certainties(guard):
        match test:
            case Operation(operator="==" | "!=", parts=[subject, Const(value=None | 0 | "") | Items(items=[])]):
                if truth == (test.operator == "=="):
                    yield subject.parts[0] if isinstance(subject, Operation) and subject.operator == "len" else subject
            case Operation(operator="in" | "not in", parts=[_, whole]) if truth == (test.operator == "not in"):
                yield whole
            case _ if not truth:
                yield test


def tested_for_presence(test: object) -> list[Value]:
    """The `x` of `if x`, `if not x`, `if x is None` and `if "key" in x`, or of several joined by `and`."""
    match test:
        case Operation(operator="bool" | "not" | "and"):
            each = [tested_for_presence(part) for part in test.parts]
            return [value for values in each for value in values] if all(each) else []
        case Operation(operator="==" | "!=", parts=[subject, Const(value=None)]):
            return [subject]
        case Operation(operator="in", parts=[Const(value="system" | "tools"), subject]):
            return [subject]
    return [test] if isinstance(test, Value) and not isinstance(test, Operation) else []


def empty_at(fact: Fact) -> list[Value]:
    """The values that are `None` or empty whenever a fact runs."""
    return [value for guard in fact.place.guards() for value in known_empty(guard)]


def short_at(fact: Fact) -> Iterator[Value]:
    """The lists that have no more than one item whenever a fact runs."""
    for test, truth in (each for guard in fact.place.guards() for each in certainties(guard)):
        match test:
            case Operation(parts=[Operation(operator="len", parts=[whole]), Const(value=0 | 1 | 2 as limit)]):
                compare = _COMPARISONS.get(test.operator)
                if compare and truth not in (compare(2, limit), compare(3, limit)):
                    yield whole


def parting_tests(first: Fact, second: Fact) -> list[Value]:
    """The tests that must hold for one of two facts, and fail for the other."""
    held = {certainty for guard in first.place.guards() for certainty in certainties(guard)}
    return [test for guard in second.place.guards() for test, truth in certainties(guard) if (test, not truth) in held]


def exclusive(first: Fact, second: Fact) -> bool:
    """Whether two facts of one function lie in branches of which only one runs."""
    return bool(parting_tests(first, second))


def runs_whenever(fact: Fact, other: Fact) -> bool:
    """Whether a fact needs no test to hold beyond those that the other needs."""
    return set(fact.place.guards()) <= set(other.place.guards())
