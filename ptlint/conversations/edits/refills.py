"""A history that is started afresh, and then given back its newest turns."""

from collections.abc import Iterator

from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.selections import Cut, Loss
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.timing.expressions import body_of, is_constant
from ptlint.conversations.timing.guards import exclusive
from ptlint.facts.records import Action, Call, Choice, Copy, Each, Fact, Items, Slice, Value, Write
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot

_MOST_FORMS = 12


def put_back(assemblies: Assemblies) -> Iterator[Cut]:
    for start, flow in _fresh_starts(assemblies.history):
        for tail in _tails_before(assemblies, start):
            additions = _additions(assemblies, start)
            forms = _forms_of(tail)
            if addition := next((each for each in additions if not forms.isdisjoint(_given_to(each))), None):
                has_summary = any(each.order < addition.order for each in additions) or _has_items(start.value)
                yield Cut(Loss.SUMMARY if has_summary else Loss.WINDOW, addition, flow, tail)


def _fresh_starts(history: History) -> Iterator[tuple[Write, Turn]]:
    for write, [(flow, mutation), *_] in history.mutations.items():
        if not mutation.alias.inside and (write.action is Action.CLEAR or _is_all_turns(write.key)):
            yield write, flow
    for flow in history.of(Role.HISTORY):
        match flow:
            case Flow(via=Write(action=Action.ASSIGN) as write, parent=Flow(value=Slot()) as store):
                yield write, store


def _is_all_turns(bounds: Value | None) -> bool:
    return isinstance(bounds, Slice) and not bounds.upper and (not bounds.lower or is_constant(bounds.lower, 1))


def _tails_before(assemblies: Assemblies, start: Write) -> Iterator[Slice]:
    held = dict.fromkeys(each for value in body_of(start).bound_values() for each in (value, *value.operands()))
    tails = [each for each in held if isinstance(each, Slice) and each.order < start.order and not each.upper]
    return (
        each
        for each in tails
        if assemblies.history.holds_turns(each.base) and assemblies.selections.starts_late(each, None)
    )


def _additions(assemblies: Assemblies, start: Write) -> list[Fact]:
    """What adds to the history after a write, in its function: another write, or a call of a function with one."""
    writes = [each for each in assemblies.history.mutations if each.action in (Action.APPEND, Action.EXTEND)]
    adders = {each.place.function for each in writes}
    later = [call for call in body_of(start).calls if call.order > start.order]
    calls = [call for call in later if any(site.function in adders for site in assemblies.graph.calls.callees(call))]
    own = [each for each in writes if each.place.function is start.place.function and each.order > start.order]
    return [each for each in (*own, *calls) if not exclusive(start, each)]


def _forms_of(tail: Slice) -> set[Value]:
    """The tail, its copies and its elements."""
    forms: list[Value] = [tail]
    for form in forms:
        if len(forms) < _MOST_FORMS:
            forms += [use for use in form.uses if isinstance(use, Choice | Copy | Each) and use not in forms]
    return set(forms)


def _given_to(addition: Fact) -> list[Value]:
    return addition.arguments if isinstance(addition, Call) else list(addition.operands()[1:])


def _has_items(value: Value | None) -> bool:
    return isinstance(value, Items) and bool(value.items)
