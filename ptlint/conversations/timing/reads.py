"""Reads whose result differs from one request to the next: the clock, a file, a counter, the latest input."""

import re
from functools import cached_property
from itertools import islice

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.requests.request import names_match, qualified
from ptlint.conversations.timing.arguments import forbids_tools, is_request_option, varying_argument
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.callbacks import is_callback
from ptlint.conversations.timing.changes import Change, Reading
from ptlint.conversations.timing.configuration import environment_can_change, reads_own_files
from ptlint.conversations.timing.expressions import (
    body_of,
    is_constant,
    root_of,
)
from ptlint.conversations.timing.history_reads import HistoryReads
from ptlint.conversations.timing.resumption import is_saved_beside_turns
from ptlint.conversations.timing.variables import rebound_by_closure, rebound_in_loop
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Call,
    Choice,
    Copy,
    Copying,
    Each,
    Field,
    Global,
    Index,
    Items,
    Loop,
    Mapping,
    Operation,
    Param,
    Position,
    Text,
    Value,
)
from ptlint.files.declarations import Declarations
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS
from ptlint.flow.slots import Slot
from ptlint.knowledge.effects import (
    DIFFERS_BETWEEN_RUNS,
    MCP_LISTING,
    REQUEST_OPTION,
    TIME_ARGUMENT,
    Changing,
    volatility_of,
)

_STEPS_TO_DECODING = 4
_QUERY = re.compile(r"f?\W*select\b", re.IGNORECASE)
_MODEL_NAME = re.compile(r"(^|_)(model|provider|backend|client)(_?(id|name|info|meta))?$", re.IGNORECASE)
# A test of one of these asks how the machine is set up, and gets the same answer each time.
_STABLE_AS_TEST = frozenset(
    {Changing.FILE, Changing.FOLDER, Changing.ENVIRONMENT, Changing.PROCESS, Changing.SET_ORDER}
)


class VolatileReads(HistoryReads):
    def __init__(self, cadence: Cadence, declarations: Declarations) -> None:
        super().__init__(cadence)
        self.declared = declarations

    def is_fixed(self, flow: Flow[Reading]) -> bool:
        """Whether a value is declared stable, names the model (on which a prompt may depend), or chooses only once."""
        match flow.value:
            case Call() as call:
                return self._is_declared(call, self.declared.stable)
            case Slot(name=name) if _names_model(name):
                return True
            case Field(key=str(name)) | Param(name=str(name)) if _names_model(name):
                return flow.tag.chooses or not flow.path
            case Choice(name=str(name)) if flow.tag.chooses and _names_model(name):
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
            case Param() | Field() if is_request_option(self.cadence, flow, value):
                return Changing.OPTION
            case Call() if self._is_declared(value, self.declared.volatile):
                return Changing.DECLARED
            case Call() if any(is_constant(each, MCP_LISTING) for each in value.given()):
                return Changing.LISTING
            case Call() if self.is_reply(flow):
                return Changing.REPLY
            case Call() if len(value.arguments) > TIME_ARGUMENT.get(value.spelled, len(value.arguments)):
                return None
            case Call(spelled="execute" | "exec" | "fetch", arguments=[query, *_]) if _QUERY.match(text_of(query)):
                return Changing.RETRIEVAL
            case Call() if not self.graph.calls.callees(value):
                otherwise = Changing.CALLBACK if is_callback(self, flow, value) else None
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
            case Position() if self._carries_on(value.loop, value):
                return Changing.COUNTER
            case Each() if len(flow.path) <= 1 and self._carries_on(value.loop, value) and self._feeds_turns(value):
                return Changing.INPUT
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

    def _feeds_turns(self, element: Each) -> bool:
        """False for a loop over agents or jobs, which leaves it to each of them to make its turns."""
        calls = [call for call in body_of(element).calls if element.loop in call.place.loops]
        helpers = {site.function for call in calls for site in self.graph.calls.callees(call)}
        return any(
            element.loop in write.place.loops or (write.place.function in helpers and _outlives_call(write.target))
            for write in self.cadence.additions.writes
        )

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
            case Changing.RETRIEVAL, _:
                return is_saved_beside_turns(self.history, flow)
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


def _outlives_call(value: Value) -> bool:
    return isinstance(root_of(value), Param | Global)


def _names_model(name: str) -> bool:
    return bool(_MODEL_NAME.search(name)) and not REQUEST_OPTION.fullmatch(name)


def _keeps_set_order(flow: Flow[Reading]) -> bool:
    """Whether a set's items go into text, or into a list in a schema, in the order that iteration gives."""
    for each in flow.onward():
        match each.value, each.parent:
            case Copy(kind=Copying.SORTED) | Operation(operator="len" | "in" | "not in"), _:
                return False
            case (Text(), _) | (Copy(kind=Copying.SHALLOW), Flow(value=Mapping(), path=())):
                return True
    return False
