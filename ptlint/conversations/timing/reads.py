"""Reads whose result differs from one request to the next: the clock, a file, a counter, the latest input."""

import re
from itertools import islice

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.requests.request import names_match, qualified
from ptlint.conversations.timing.cadence import Cadence, known_empty
from ptlint.conversations.timing.changes import Change, Reading, anchor
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Field,
    Global,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Position,
    Slice,
    Text,
    Value,
)
from ptlint.files.declarations import Declarations
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import inputs
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import DIFFERS_BETWEEN_RUNS, Changing, volatility_of

_NEAR_CALLS = 4
_MODEL_NAME = re.compile(r"(^|_)(model|provider|client)(_?(id|name|info|meta))?$", re.IGNORECASE)
_SETTINGS_FILE = re.compile(r"\.(toml|ya?ml|ini|cfg|env)$|config|settings", re.IGNORECASE)
_CAN_CHOOSE = frozenset(Changing) - {
    Changing.FILE,
    Changing.FOLDER,
    Changing.ENVIRONMENT,
    Changing.PROCESS,
    Changing.SET_ORDER,
}


class VolatileReads:
    def __init__(self, cadence: Cadence, declarations: Declarations) -> None:
        self.cadence, self.history, self.graph, self.declared = cadence, cadence.history, cadence.graph, declarations

    def is_late(self, flow: Flow[Reading]) -> bool:
        return not flow.tag.once and self.cadence.is_late(anchor(flow))

    def is_fixed(self, flow: Flow[Reading]) -> bool:
        value = flow.value
        if isinstance(value, Call):
            return self._is_declared(value, self.declared.stable)
        name = value.key if isinstance(value, Field) else value.name if isinstance(value, Param | Slot) else None
        return bool(name and _MODEL_NAME.search(name) and (not flow.path or isinstance(value, Slot))) or (
            flow.tag.once and flow.tag.chooses
        )

    def _is_declared(self, call: Call, names: tuple[str, ...]) -> bool:
        if not names:
            return False
        own = [
            *self.graph.calls.externals(call),
            *(qualified(site.function) for site in self.graph.calls.callees(call)),
        ]
        return any(names_match(each, name) for each in own for name in names)

    def reads_history(self, flow: Flow[Reading], changes: list[Change], hoists: list[Flow[Reading]]) -> bool:
        value = flow.value
        match value:
            case Field(base=Each(base=turns)) | Each(base=turns) if self.history.holds_turns(turns):
                hoists += [] if flow.tag.chooses else [flow]
                return True
            case Operation(operator="isinstance" | "hasattr"):
                return True
            case Index() | Slice() if self.history.holds_turns(value.base):
                if isinstance(value, Index) and isinstance(value.index, Const) and value.index.value == -1:
                    changes += (
                        [Change(Changing.INPUT, value, flow)] if self.is_late(flow) and not flow.tag.chooses else []
                    )
                return True
            case Operation(operator="len", parts=[counted]) if self.history.holds_turns(counted):
                if self.is_late(flow) and (not flow.tag.chooses or _is_compared_with_limit(value)):
                    changes.append(Change(Changing.COUNTER, value, flow))
                return True
        return isinstance(value, Value) and self.history.holds_turns(value)

    def change_in(self, flow: Flow[Reading], value: Value) -> Change | None:
        kind, origin = self._volatile(flow, value), value
        if isinstance(value, Choice) and not flow.tag.once and (rebound := self._rebound(value)):
            kind, origin = Changing.STATE if flow.tag.whole else Changing.COUNTER, rebound
        elif kind is Changing.FILE and self._is_saved_with_history(flow):
            return None  # saved with the history
        elif (
            (kind is Changing.ENVIRONMENT and not self._environment_can_change(flow))
            or kind is None
            or (flow.tag.chooses and kind not in _CAN_CHOOSE)
        ):
            return None
        elif kind is Changing.SET_ORDER or not (isinstance(value, Param) or self.is_late(flow)):
            return Change(kind, value, flow, between_runs=True) if kind in DIFFERS_BETWEEN_RUNS else None
        return Change(kind, origin, flow)

    def _volatile(self, flow: Flow[Reading], value: Value) -> Changing | None:
        match value:
            case Call() if self._is_declared(value, self.declared.volatile):
                return Changing.DECLARED
            case Call() if not self.graph.calls.callees(value):
                kind = next(filter(None, map(volatility_of, self.graph.calls.externals(value))), None)
                return (
                    None
                    if kind in (Changing.FILE, Changing.FOLDER) and self._reads_own_files(value, flow.frame)
                    else kind
                )
            case Field() | Index() if "os.environ" in self.graph.targets.externals(value.base):
                return Changing.ENVIRONMENT
            case Index(advances=True, base=Param() | Global() | Field()):
                return Changing.COUNTER
            case Each() | Position() if self.cadence.is_turn_loop(value.loop, value.place.function):
                return Changing.INPUT if isinstance(value, Each) else Changing.COUNTER
            case Copy(kind=Copying.UNORDERED) | Items() if _is_set(value) and _keeps_set_order(flow):
                return Changing.SET_ORDER
            case Param() if not flow.frame and not flow.tag.once and self._varies_by_caller(flow, value):
                return Changing.INPUT if _is_said(value, self) else Changing.COUNTER
        return None

    def _is_saved_with_history(self, flow: Flow[Reading]) -> bool:
        return any(each.value is load.value for each in islice(flow.onward(), 4) for load in self.history.loads)

    def _environment_can_change(self, flow: Flow[Reading]) -> bool:
        """Far from the prompt, the environment is configuration, unless the project itself changes it."""
        if (
            isinstance(flow.value, Call)
            and flow.value.spelled in ("getcwd", "cwd")
            and self.graph.project.holding("chdir")
        ):
            return True
        return sum(isinstance(each.value, Call) for each in flow.onward()) <= _NEAR_CALLS and any(
            isinstance(each.value, Text) for each in flow.onward()
        )

    def _varies_by_caller(self, flow: Flow[Reading], parameter: Param) -> bool:
        """For an argument that no caller here fills: whether it is the user's input or a per-turn switch."""
        function = parameter.place.function
        is_container = parameter.annotation and not parameter.annotation.is_scalar
        if flow.path or is_container or is_receiver(parameter) or self.graph.calls.callers(function):
            return False
        if function not in self.cadence.spine or not self.cadence.is_late(parameter):
            return False
        is_switch = (
            flow.tag.chooses and isinstance(parameter.default, Const) and isinstance(parameter.default.value, bool)
        )
        keeps_history = any(send.slots for send in self.cadence.spine[function])
        return _is_said(parameter, self) or (is_switch and keeps_history and "stream" not in (parameter.name or ""))

    def _reads_own_files(self, call: Call, frame: Frame | None) -> bool:
        """Whether a path leads to a file that ships with the code, or to its settings."""
        start = [(Source(part, (), frame), None) for part in call.operands()]
        flows = self.graph.walk(start, lambda flow: ((each.source, None) for each in inputs(self.graph, flow)), 80)
        values = [flow.value for flow in flows]
        names = [value.value for value in values if isinstance(value, Const) and isinstance(value.value, str)]
        packaged = any(
            isinstance(value, Global) and value.identifier in ("__file__", "resources", "files") for value in values
        )
        return packaged or any(map(_SETTINGS_FILE.search, names))

    def _rebound(self, variable: Choice) -> Value | None:
        """A value that a variable is given between two passes of the conversation's loop."""
        if not variable.loop or not self.cadence.is_turn_loop(variable.loop, variable.place.function):
            return None
        pending = [option.value for option in variable.options[1:]]
        for value in pending:
            if isinstance(value, Choice) and value.name == variable.name:
                pending += [each.value for each in value.options if each.value not in pending]
            elif variable.loop in value.place.loops and self.cadence.is_late(value):
                is_first_use = any(each is variable for guard in value.place.guards() for each in known_empty(guard))
                if not is_first_use:
                    return value
        return None


def _is_compared_with_limit(count: Value) -> bool:
    comparisons = [
        use for use in count.uses if isinstance(use, Operation) and use.operator in ("<", ">", "<=", ">=", "==")
    ]
    limits = [part for each in comparisons for part in each.parts if part is not count]
    return any(isinstance(limit, Global) or (isinstance(limit, Const) and limit.value != 0) for limit in limits)


def _is_set(value: Value) -> bool:
    return isinstance(value, Copy) or (isinstance(value, Items) and value.kind is set and len(value.items) != 1)


def _keeps_set_order(flow: Flow[Reading]) -> bool:
    """Whether a set's items go into text in the order that iteration gives."""
    for each in flow.onward():
        match each.value:
            case Copy(kind=Copying.SORTED) | Operation(operator="len" | "in" | "not in"):
                return False
            case Text():
                return True
            case Copy(kind=Copying.SHALLOW) if (
                each.parent and isinstance(each.parent.value, Mapping) and not each.parent.path
            ):
                return True
    return False


def _is_said(parameter: Param, reads: VolatileReads) -> bool:
    """Whether a parameter also goes into a message that is added to the history."""
    writes = [
        write for write in reads.graph.project.body(parameter.place.function).writes if write in reads.history.mutations
    ]
    added = [write.value for write in writes if write.value and write.action in (Action.APPEND, Action.EXTEND)]
    calls = [call for call in reads.graph.project.body(parameter.place.function).calls if not call.meaning]
    adders = {write.place.function for write in reads.history.mutations if write.action is Action.APPEND}
    added += [call for call in calls if any(site.function in adders for site in reads.graph.calls.callees(call))]
    sends = reads.history.route.sends
    return any(parameter in inputs for each in added if not sends.keys() & (inputs := set(computed_from([each]))))
