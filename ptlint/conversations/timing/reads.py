"""Reads whose result differs from one request to the next: the clock, a file, a counter, the latest input."""

import re
from functools import cached_property
from itertools import islice

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.requests.request import names_match, qualified
from ptlint.conversations.timing.arguments import forbids_tools, is_request_option, varying_argument
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Change, Reading, anchor
from ptlint.conversations.timing.configuration import environment_can_change, reads_own_files
from ptlint.conversations.timing.expressions import (
    is_constant,
    is_last_item,
    is_operation,
    is_reversed,
    is_same_read,
)
from ptlint.conversations.timing.guards import known_empty
from ptlint.conversations.timing.marks import is_nothing
from ptlint.conversations.timing.variables import is_lazy, rebound_by_closure, rebound_in_loop
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Global,
    Index,
    Items,
    Loop,
    Mapping,
    Operation,
    Param,
    Position,
    Slice,
    Text,
    Value,
)
from ptlint.files.declarations import Declarations
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS
from ptlint.flow.slots import Slot
from ptlint.knowledge.effects import DIFFERS_BETWEEN_RUNS, MCP_LISTING, TIME_ARGUMENT, Changing, volatility_of

_STEPS_TO_DECODING = 4
_MOST_FORMS_OF_ROLE = 30
_MODEL_NAME = re.compile(r"(^|_)(model|provider|backend|client)(_?(id|name|info|meta))?$", re.IGNORECASE)
# A test of one of these asks how the machine is set up, and gets the same answer each time.
_STABLE_AS_TEST = frozenset(
    {Changing.FILE, Changing.FOLDER, Changing.ENVIRONMENT, Changing.PROCESS, Changing.SET_ORDER}
)


class VolatileReads:
    def __init__(self, cadence: Cadence, declarations: Declarations) -> None:
        self.cadence, self.history, self.graph, self.declared = cadence, cadence.history, cadence.graph, declarations

    def is_late(self, flow: Flow[Reading]) -> bool:
        return not flow.tag.once and self.cadence.is_late(read := anchor(flow)) and not is_lazy(self.cadence, read)

    def is_fixed(self, flow: Flow[Reading]) -> bool:
        """Whether a value is declared stable, names the model (on which a prompt may depend), or chooses only once."""
        match flow.value:
            case Call() as call:
                return self._is_declared(call, self.declared.stable)
            case Slot(name=name) if _MODEL_NAME.search(name):
                return True
            case Field(key=str(name)) | Param(name=str(name)) if not flow.path and _MODEL_NAME.search(name):
                return True
            case Choice(name=str(name)) if flow.tag.chooses and not flow.path and _MODEL_NAME.search(name):
                return True
        return flow.tag.once and flow.tag.chooses

    def _is_declared(self, call: Call, names: tuple[str, ...]) -> bool:
        if not names:
            return False
        calls = self.graph.calls
        called = [*calls.externals(call), *(qualified(site.function) for site in calls.callees(call))]
        return any(names_match(each, name) for each in called for name in names)

    def is_reply(self, flow: Flow[Reading]) -> bool:
        call = flow.value
        is_sent = isinstance(call, Call) and call in self.history.route.sends and not self.graph.calls.callees(call)
        return is_sent and BODY_PARTS.isdisjoint(flow.path)

    def walks_history(self, value: Value | Slot) -> bool:
        """Whether a value is each message of the history in turn, or a field of it."""
        match value:
            case Field(base=Each() as message) | (Each() as message):
                return self.history.holds_turns(message.base) or _tests_for_role(message, "system")
        return False

    def latest_input(self, flow: Flow[Reading]) -> Change | None:
        """For the content of a message that a walk back through the history finds as the user's."""
        content = flow.value
        if not (isinstance(content, Field) and content.key == "content" and isinstance(content.base, Each)):
            return None
        is_newest = is_reversed(content.base.loop) and _tests_for_role(content.base, "user")
        return Change(Changing.INPUT, content, flow) if is_newest and self.is_late(flow) else None

    def reads_history(self, value: Value | Slot) -> bool:
        """Whether a value is the history, a part of it or its length."""
        match value:
            case Index(base=turns) | Slice(base=turns) | Operation(operator="len", parts=[turns]):
                if self.history.holds_turns(turns):
                    return True
        return isinstance(value, Value) and self.history.holds_turns(value)

    def change_in_history(self, flow: Flow[Reading]) -> Change | None:
        """Of what can be read from the history, its newest message and its length change."""
        value, chooses = flow.value, flow.tag.chooses
        if isinstance(value, Index) and is_last_item(value) and not chooses and self.is_late(flow):
            return Change(Changing.INPUT, value, flow)
        if not isinstance(value, Value):
            return None
        is_length = is_operation(value, "len")
        if is_length and (not chooses or _is_compared_with_limit(value)) and self.is_late(flow):
            return Change(Changing.COUNTER, value, flow)
        if chooses and flow.parent and self._picks_for_first_request(flow, value.operands()[0] if is_length else value):
            return Change(Changing.COUNTER, anchor(flow.parent), flow.parent)
        return None

    def _picks_for_first_request(self, flow: Flow[Reading], turns: Value) -> bool:
        """As in `LONG if not turns else SHORT`, before the first turn is added."""
        choice = next((each for each in flow.onward() if not each.tag.chooses), None)
        if not choice or choice.frame or not choice.tag.whole or not isinstance(made := choice.value, Choice):
            return False
        is_tested = any(turns in known_empty(guard) for option in made.options for guard in option.guards)
        are_fixed = all(isinstance(each, Const | Global) or is_nothing(self.graph, each) for each in made.operands())
        added = [each for each in self.cadence.additions.writes if each.place.function is made.place.function]
        is_before = bool(added) and all(made.order < each.order for each in added)
        return is_tested and are_fixed and is_before and not choice.tag.once and self.cadence.is_late(made)

    def change_in(self, flow: Flow[Reading], value: Value) -> Change | None:
        if isinstance(value, Choice) and not flow.tag.once and (rebound := self._rebound(value)):
            kind_of_variable = Changing.STATE if flow.tag.whole else Changing.COUNTER
            return Change(kind_of_variable, rebound, flow, is_direct=flow.tag.is_sent)
        kind = self._kind_of(flow, value)
        if kind is None or self._is_steady(flow, kind):
            return None
        if kind is not Changing.SET_ORDER and (isinstance(value, Param) or self.is_late(flow)):
            return Change(kind, value, flow)
        return Change(kind, value, flow, between_runs=True) if kind in DIFFERS_BETWEEN_RUNS else None

    def _kind_of(self, flow: Flow[Reading], value: Value) -> Changing | None:
        match value:
            case Param() | Field() if flow.tag.chooses and is_request_option(self.cadence, flow, value):
                return Changing.OPTION
            case Call() if self._is_declared(value, self.declared.volatile):
                return Changing.DECLARED
            case Call() if any(is_constant(each, MCP_LISTING) for each in value.given()):
                return Changing.LISTING
            case Call() if self.is_reply(flow):
                return Changing.REPLY
            case Call() if len(value.arguments) > TIME_ARGUMENT.get(value.spelled, len(value.arguments)):
                return None
            case Call() if not self.graph.calls.callees(value):
                otherwise = Changing.CALLBACK if not flow.tag.chooses and _stands_in_for_text(value) else None
                return next(filter(None, map(volatility_of, self.graph.calls.externals(value))), otherwise)
            case Field() | Index() if "os.environ" in self.graph.targets.externals(value.base):
                return Changing.ENVIRONMENT
            case Field(attribute=False) if value.key.startswith(("/", "http")):  # `get(url)`, lowered as a look-up
                clients = self.graph.targets.externals(value.base)
                return next(filter(None, (volatility_of(f"{each}.get") for each in clients)), None)
            case Index(advances=True, base=Param() | Global() | Field()):
                return Changing.COUNTER
            case Index(advances=True, base=Call() as made) if len(made.place.loops) < len(value.place.loops):
                return Changing.COUNTER
            case Each() | Position() if len(flow.path) <= 1 and self._carries_on(value.loop, value):
                return Changing.INPUT if isinstance(value, Each) else Changing.COUNTER
            case Copy(kind=Copying.UNORDERED) if _keeps_set_order(flow):
                return Changing.SET_ORDER
            case Items() if value.kind is set and len(value.items) != 1 and _keeps_set_order(flow):
                return Changing.SET_ORDER
            case Operation(operator="==" | "!=") if flow.tag.chooses and forbids_tools(self.cadence, value, flow.frame):
                return Changing.INPUT
            case Param() if not flow.frame and not flow.tag.once:
                return varying_argument(self.cadence, flow, value)
        return None

    def _carries_on(self, loop: Loop, inside: Value) -> bool:
        """Whether each pass of a loop adds turns to one history, and does not bring a history of its own."""
        is_sent = loop.element not in self.holding_history and self.cadence.is_turn_loop(loop, inside.place.function)
        return is_sent and self.cadence.additions.may_happen_in(loop, inside)

    @cached_property
    def holding_history(self) -> set[Value | Slot]:
        return {
            flow.value for flow in self.history.flows if flow.tag.role is Role.HISTORY and flow.tag.phase is Phase.WIRE
        }

    def _is_steady(self, flow: Flow[Reading], kind: Changing) -> bool:
        """Whether a read of a kind that can change gives the same here on every request."""
        if flow.tag.chooses and kind in _STABLE_AS_TEST:
            return True
        match kind, flow.value:
            case Changing.ENVIRONMENT, _:
                return not environment_can_change(self.graph, flow)
            case Changing.FILE, _ if self._is_saved_with_history(flow):
                return True
            case Changing.FILE | Changing.FOLDER, Call() as call:
                return reads_own_files(self.graph, call, flow.frame)
        return False

    def _is_saved_with_history(self, flow: Flow[Reading]) -> bool:
        loads = {load.value for load in self.history.loads}
        readers = {load.place.function for load in loads if isinstance(load, Value)}
        if flow.frame and flow.frame.site.function in readers:
            return True
        return any(each.value in loads for each in islice(flow.onward(), _STEPS_TO_DECODING))

    def _rebound(self, variable: Choice) -> Value | None:
        if not variable.loop:
            return rebound_by_closure(self.cadence, variable)
        return rebound_in_loop(self.cadence, variable) if self._carries_on(variable.loop, variable) else None


def _stands_in_for_text(call: Call) -> bool:
    """As in `prompt() if callable(prompt) else prompt`, which is there to let the result vary."""
    options = [each for use in call.uses if isinstance(use, Choice) for each in use.operands()]
    return isinstance(call.function, Field | Param) and any(is_same_read(each, call.function) for each in options)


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


def _keeps_set_order(flow: Flow[Reading]) -> bool:
    """Whether a set's items go into text, or into a list in a schema, in the order that iteration gives."""
    for each in flow.onward():
        match each.value, each.parent:
            case Copy(kind=Copying.SORTED) | Operation(operator="len" | "in" | "not in"), _:
                return False
            case (Text(), _) | (Copy(kind=Copying.SHALLOW), Flow(value=Mapping(), path=())):
                return True
    return False
