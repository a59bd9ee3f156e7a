"""What a prompt or a tool list reads of the history itself."""

from itertools import islice

from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Change, Reading, anchor, names_part
from ptlint.conversations.timing.expressions import is_last_item, is_operation, is_reversed
from ptlint.conversations.timing.guards import known_empty
from ptlint.conversations.timing.marks import is_nothing
from ptlint.conversations.timing.picks import is_count
from ptlint.conversations.timing.purposes import names_prefix
from ptlint.conversations.timing.variables import is_lazy
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Each,
    Fact,
    Field,
    Global,
    Index,
    Items,
    Operation,
    Param,
    Position,
    Slice,
    Text,
    Value,
)
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import is_under_name
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import Changing

_MOST_FORMS_OF_ROLE = 30
_STEPS_TO_SUBSCRIPT = 5


class HistoryReads:
    def __init__(self, cadence: Cadence) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph

    def is_late(self, flow: Flow[Reading]) -> bool:
        return not flow.tag.once and self.cadence.is_late(read := anchor(flow)) and not is_lazy(self.cadence, read)

    def walks_history(self, value: Value | Slot) -> bool:
        """Whether a value is each message of the history in turn, or a field of it."""
        match value:
            case Field(base=Each() | Index(index=Position()) as message) | (Each() as message):
                return self.history.holds_turns(message.base) or _tests_for_role(message, "system")
        return False

    def is_for_prefix(self, flow: Flow[Reading]) -> bool:
        """False for a walk that began at a message, which may well be made from other turns."""
        *_, start = flow.onward()
        if start.path or not isinstance(start.value, Value):
            return any(names_prefix(str(key)) for key in start.path)
        return self.history.role_of(start.value, start.frame) == "system"

    def latest_input(self, flow: Flow[Reading]) -> Change | None:
        """For the content of a message that a walk through the history finds as the user's last."""
        content = flow.value
        if not (isinstance(content, Field) and content.key == "content" and isinstance(content.base, Each)):
            return None
        later = (each.value for each in islice(flow.onward(), _STEPS_TO_SUBSCRIPT))
        is_last = any(isinstance(each, Index) and is_last_item(each) for each in later)
        is_newest = (is_last or is_reversed(content.base.loop)) and _tests_for_role(content.base, "user")
        return Change(Changing.INPUT, content, flow) if is_newest and self.is_late(flow) else None

    def reads_history(self, flow: Flow[Reading]) -> bool:
        """Whether a value is the history, a part of it or its length."""
        match value := flow.value:
            case Index(base=turns) | Slice(base=turns) | Operation(operator="len", parts=[turns]):
                if self._is_given_turns(turns, flow.frame):
                    return True
            case Call(spelled="sum", arguments=[Items() as terms]):
                walked = [loop.source for write in terms.writes() for loop in write.place.loops if loop.source]
                return any(self._is_given_turns(each, flow.frame) for each in walked)
            case Param() | Choice() | Call() if flow.frame:  # a helper may serve the turns and the tools alike
                return self.history.has_past(Source(value, (), flow.frame))
        return isinstance(value, Value) and self.history.holds_turns(value) and not is_under_name(flow.path)

    def _is_given_turns(self, value: Value, frame: Frame | None) -> bool:
        """Also in a helper that only reads them, which the history's own walk does not enter."""
        return any(map(self.history.holds_turns, self.graph.calls.as_passed(value, frame)))

    def change_in_history(self, flow: Flow[Reading]) -> Change | None:
        """Of what can be read from the history, its newest message and its length change."""
        value, chooses = flow.value, flow.tag.chooses
        is_said = not chooses or (flow.path == ("content",) and names_part(flow, "tools"))
        if isinstance(value, Index) and is_last_item(value) and is_said and self.is_late(flow):
            return Change(Changing.INPUT, value, flow)
        if not isinstance(value, Value):
            return None
        is_length = is_operation(value, "len")
        if is_count(value) and (not chooses or _is_compared_with_limit(value)) and self.is_late(flow):
            return Change(Changing.COUNTER, value, flow)
        if chooses and flow.parent and self._picks_for_first_request(flow, value.operands()[0] if is_length else value):
            return Change(Changing.COUNTER, anchor(flow.parent), flow.parent)
        return None

    def _picks_for_first_request(self, flow: Flow[Reading], turns: Value) -> bool:
        """As in `LONG if not turns else SHORT`, before the first turn is added."""
        choice = next((each for each in flow.onward() if not each.tag.chooses), None)
        if not choice or choice.frame or not choice.tag.whole or not isinstance(made := choice.value, Choice):
            return False
        tests = [guard.test for option in made.options for guard in option.guards if turns in known_empty(guard)]
        parts = [it for each in made.operands() for it in (each.operands() if is_operation(each, "+") else [each])]
        are_fixed = all(isinstance(each, Const | Global) or is_nothing(self.graph, each) for each in parts)
        added = [each for each in self.cadence.additions.writes if each.place.function is made.place.function]
        is_before = bool(added) and any(all(_when_asked(test) < each.order for each in added) for test in tests)
        return are_fixed and is_before and not choice.tag.once and self.cadence.is_late(made)


def _when_asked(test: Value) -> int:
    """A variable keeps what a test found earlier."""
    kept = (each for each in (test, *test.operands()) if isinstance(each, Operation) and each.name)
    return next(kept, test).order


def _tests_for_role(message: Value, name: str) -> bool:
    tests = [use for use in message.uses if is_operation(use, "isinstance") and name == "system"]
    roles: list[Fact] = [use for use in message.uses if isinstance(use, Field) and use.key == "role"]
    for role in islice(roles, _MOST_FORMS_OF_ROLE):
        if isinstance(role, Field | Call | Copy | Text | Operation):
            roles += role.uses  # such as `role.value` and `str(role).lower()`
    tests += [each for each in roles if is_operation(each, "==", "!=", "in", "not in")]
    return any(name in text_of(test).lower() for test in tests)


def _is_compared_with_limit(count: Value) -> bool:
    comparisons = [use for use in count.uses if is_operation(use, "<", ">", "<=", ">=", "==")]
    limits = [part for each in comparisons for part in each.operands() if part is not count]
    return any(isinstance(limit, Global) or (isinstance(limit, Const) and limit.value != 0) for limit in limits)
