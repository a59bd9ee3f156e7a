"""What a value reads that can change between two requests of one conversation."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ptlint.conversations.cadence import Cadence, conditions, known_empty
from ptlint.conversations.lists import computed_from
from ptlint.conversations.requests import Client, names_match, qualified
from ptlint.conversations.shapes import entries_of, is_built
from ptlint.facts.describe import spelling_of, text_of
from ptlint.facts.records import (
    Action,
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
    Mapping,
    Operation,
    Param,
    Position,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.files.declarations import Declarations
from ptlint.flow.calls import ELEMENT, Frame, Path, Site
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS, inputs, is_cache_marker
from ptlint.flow.mutations import ANY, Mutation
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.api import refuses_system_messages
from ptlint.knowledge.effects import CACHING_DECORATORS, DIFFERS_BETWEEN_RUNS, Changing, volatility_of

_MOST_STEPS = 3000
_NEAR_CALLS = 4
_LONGEST_CHOICE = 14  # steps from a test to what it reads; further away, a link is seldom real
_MODEL_NAME = re.compile(r"(^|_)(model|provider|client)(_?(id|name|info|meta))?$", re.IGNORECASE)
_SETTINGS_FILE = re.compile(r"\.(toml|ya?ml|ini|cfg|env)$|config|settings", re.IGNORECASE)
_CAN_CHOOSE = frozenset(Changing) - {
    Changing.FILE,
    Changing.FOLDER,
    Changing.ENVIRONMENT,
    Changing.PROCESS,
    Changing.SET_ORDER,
}


class Reading(NamedTuple):
    """How the walk came to a value."""

    once: bool = False  # evaluated once for the conversation, whatever the code around it does
    chooses: bool = False  # it picks the result, and is no part of it
    whole: bool = True  # it is the result itself, or an item in it
    shared: bool = True  # and it is the same object, not a copy


class Change(NamedTuple):
    kind: Changing
    origin: Fact  # the volatile call, or the write that changes state
    flow: Flow[Reading]
    between_runs: bool = False  # only from one process to the next

    @property
    def is_direct(self) -> bool:
        """The value that is sent is itself reassigned or mutated."""
        return self.kind is Changing.STATE and self.flow.tag.whole and not self.flow.tag.chooses


class Survey(NamedTuple):
    changes: list[Change]
    hoists: list[Flow[Reading]]  # elements of the history that it is made from
    is_saved: bool  # it can come from storage


def anchor(flow: Flow[Reading]) -> Fact:
    """The expression that leads to a flow's value in the outermost function on its way."""
    while isinstance(flow.value, Slot) and flow.parent:
        flow = flow.parent
    assert flow.fact
    return flow.frame.outermost if flow.frame else flow.fact


class Volatility:
    def __init__(self, cadence: Cadence, declarations: Declarations) -> None:
        self.cadence, self.history, self.graph, self.declared = cadence, cadence.history, cadence.graph, declarations

    def survey(self, starts: list[Source], as_test: bool = False, of_client: bool = False) -> Survey:
        changes: list[Change] = []
        hoists: list[Flow[Reading]] = []

        def step(flow: Flow[Reading]) -> Iterator[tuple[Source, Reading]]:
            if self._reads_history(flow, changes, hoists) or (not of_client and self._is_fixed(flow)):
                return
            if flow.tag.chooses and _is_far_from_choice(flow):
                return
            if isinstance(flow.value, Slot):
                yield from self._slot(flow, flow.value, changes)
            elif (isinstance(flow.value, Call) or not BODY_PARTS.intersection(flow.path[:1])) and (
                found := self._change(flow, flow.value)
            ):
                changes.append(found)
            else:
                yield from self._inputs(flow, flow.value, changes)

        flows = self.graph.walk(
            [(start, Reading(chooses=as_test, whole=not as_test)) for start in starts],
            step,
            _MOST_STEPS // (10 if as_test or of_client else 1),
        )
        saved = any(
            flow.tag.whole and isinstance(flow.value, Copy) and flow.value.kind is Copying.DECODED for flow in flows
        )
        return Survey(changes, hoists, saved)

    def is_new(self, write: Write) -> bool:
        """Whether a write gives something other than what was there: an argument, or the old value extended."""
        values = computed_from([write.value])[:30] if write.value else []
        extends = any(isinstance(each, Field) and each.key == write.constant_key for each in values)
        is_given = any(
            isinstance(each, Param) and not is_receiver(each) and not self.history.holds_turns(each) for each in values
        )
        is_literal = isinstance(write.value, Const | Global) or write.action not in (Action.STORE, Action.ASSIGN)
        return extends or is_literal or (is_given and write.place.function not in self.cadence.spine)

    def _is_late(self, flow: Flow[Reading]) -> bool:
        return not flow.tag.once and self.cadence.is_late(anchor(flow))

    def _is_fixed(self, flow: Flow[Reading]) -> bool:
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

    def _reads_history(self, flow: Flow[Reading], changes: list[Change], hoists: list[Flow[Reading]]) -> bool:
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
                        [Change(Changing.INPUT, value, flow)] if self._is_late(flow) and not flow.tag.chooses else []
                    )
                return True
            case Operation(operator="len", parts=[counted]) if self.history.holds_turns(counted):
                if self._is_late(flow) and (not flow.tag.chooses or _is_compared_with_limit(value)):
                    changes.append(Change(Changing.COUNTER, value, flow))
                return True
        return isinstance(value, Value) and self.history.holds_turns(value)

    def _change(self, flow: Flow[Reading], value: Value) -> Change | None:
        kind, origin = self._volatile(flow, value), value
        if isinstance(value, Choice) and not flow.tag.once and (rebound := self._rebound(value)):
            kind, origin = Changing.STATE if flow.tag.whole else Changing.COUNTER, rebound
        elif kind is Changing.FILE and self._is_saved_with_history(flow):
            return None  # saved with the history
        elif kind is Changing.ENVIRONMENT and not self._environment_can_change(flow):
            return None
        elif kind is None or (flow.tag.chooses and kind not in _CAN_CHOOSE):
            return None
        elif kind is Changing.SET_ORDER or not (isinstance(value, Param) or self._is_late(flow)):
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
        """For an argument of a function that nothing here calls: whether it is the user's input or a per-turn switch."""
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
                if not any(each is variable for guard in value.place.guards() for each in known_empty(guard)):
                    return value
        return None

    def _inputs(self, flow: Flow[Reading], value: Value, changes: list[Change]) -> Iterator[tuple[Source, Reading]]:
        tag = flow.tag
        if isinstance(value, Text | Index | Operation) and not flow.path and not _passes_on(value):
            tag = tag._replace(whole=False, shared=False)
        elif isinstance(value, Copy) and value.kind is not Copying.SAME:
            tag = tag._replace(shared=False, whole=tag.whole and (bool(flow.path) or value.kind is not Copying.ENCODED))
        elif isinstance(value, Call) and not self.graph.calls.callees(value) and not value.meaning:
            tag = tag._replace(whole=tag.whole and is_built(self.graph, value), shared=False)
        elif isinstance(value, Each) or (isinstance(value, Operation) and value.operator == "+"):
            tag = tag._replace(shared=False)
        for source, chooses in inputs(self.graph, flow):
            onward = tag._replace(chooses=True, whole=False, shared=False) if chooses else tag
            if isinstance(source.via, Write) and self._is_harmless(source.via):
                continue
            if chooses and isinstance(source.value, Value) and self.cadence.leads_to_reset(source.value):
                continue
            if isinstance(source.via, Write) and not chooses and self._alters(flow, value, source):
                changes.append(Change(Changing.STATE, source.via, flow))
            elif not self.history.follows(flow, source):
                continue
            elif isinstance(source.via, Site):
                yield source, onward._replace(once=tag.once or self._is_given_once(value))
            else:
                entered = source.frame.site.function if source.frame and source.frame is not flow.frame else None
                cached = entered and CACHING_DECORATORS.intersection(entered.decorators)
                yield source, onward._replace(once=True) if cached else onward

    def _is_given_once(self, parameter: Value) -> bool:
        return not self.cadence.is_late(parameter)

    def _alters(self, flow: Flow[Reading], container: Value, source: Source) -> bool:
        """Whether a write changes a container between requests, as opposed to helping to build it."""
        write = source.via
        assert isinstance(write, Write)
        if write.action is Action.UPDATE and flow.path and not isinstance(write.value, Mapping):
            return False
        made, written = anchor(flow), source.frame.outermost if source.frame else write
        if (flow.tag.once and not flow.tag.shared) or isinstance(container, Field):
            return False
        if isinstance(container, Param):  # in a snippet, the caller's own `tools`
            return all(each.client is Client.ASSUMED for each in self.history.route.requests) and self.cadence.is_late(
                written
            )
        if made.place.function is written.place.function:
            function = made.place.function
            loops = [loop for loop in written.place.loops if loop not in made.place.loops]
            sent = [send.call.order for send in self.cadence.spine.get(function, [])]
            between = any(made.order < order < written.order for order in sent) and max(sent) > written.order
            if not between and not any(self.cadence.is_turn_loop(loop, function) for loop in loops):
                return False
            return self.cadence.is_late(written) and not (flow.path and _is_set_for_every_request(write))
        return made.place.function.runs_at_import and self.cadence.is_late(written)

    def _is_harmless(self, write: Write) -> bool:
        if write.action in (Action.SORT, Action.REVERSE):
            return True
        origins = (
            self.graph.origins(write.value) if write.value and write.action in (Action.APPEND, Action.INSERT) else []
        )
        return bool(origins) and all(
            "defer_loading" in entries_of(self.graph, each.value) for each in origins if isinstance(each.value, Value)
        )

    def _is_for_older_models(self, write: Write) -> bool:
        """Whether a write is in a branch for the models that refuse system messages, which run no check."""
        tests = [test for guard in write.place.guards() for test, truth in conditions(guard) if truth]
        models = [word for test in tests for word in self.graph.strings(test) if word.startswith("claude-")]
        return bool(models) and all(map(refuses_system_messages, models))

    def _slot(self, flow: Flow[Reading], slot: Slot, changes: list[Change]) -> Iterator[tuple[Source, Reading]]:
        is_read_late = self._is_late(flow)
        yield from self._assigned(flow, slot, changes, is_read_late)
        if is_read_late or flow.tag.shared:
            yield from self._mutated(flow, slot, changes)

    def _assigned(
        self, flow: Flow[Reading], slot: Slot, changes: list[Change], is_read_late: bool
    ) -> Iterator[tuple[Source, Reading]]:
        once, again = flow.tag._replace(once=True), flow.tag._replace(shared=False)
        assignments = self.graph.slots.assignments(slot)
        late = [write for write in assignments if is_read_late and self.cadence.is_late_write(write)]
        late = [] if late and self.cadence.is_made_for_each_request(slot) else late
        is_cache = any(_fills_in(write, slot.name) for write in assignments)
        sources = list(self.graph.sources.direct(slot, flow.path, None))
        for source in sources:
            write = source.via
            if write not in late or not isinstance(write, Write):
                yield source, once
            elif _fills_in(write, slot.name):
                yield source, again if any(_is_blank(each.value) for each in late) else once
            elif _repeats_another(write, [each.value for each in sources if each is not source]) or self._only_holds(
                write, flow.path
            ):
                yield source, again
            elif not (self._is_for_older_models(write) or (is_cache and _is_blank(write.value))):
                changes.append(Change(Changing.STATE, write, flow))

    def _only_holds(self, write: Write, path: Path) -> bool:
        """Whether what is assigned is a computed object around the wanted part, which may well be the same as before."""
        value = write.value
        if not path or path[0] == ELEMENT or value is None:
            return False
        if is_built(self.graph, value):
            return str(path[0]) not in entries_of(self.graph, value)
        return isinstance(value, Call | Copy | Field) or path[0] in BODY_PARTS

    def _mutated(self, flow: Flow[Reading], slot: Slot, changes: list[Change]) -> Iterator[tuple[Source, Reading]]:
        tag, slots = flow.tag, self.graph.slots
        reads = slots.reads(slot) if tag.whole and not flow.path[1:] else slots.mutating_reads(slot)
        wanted = flow.path + (ANY,) * (3 if tag.whole else 1)
        for mutation in (each for read in reads for each in self.graph.mutations.of(read, wanted)):
            write, sites = mutation.write, mutation.alias.sites
            if _is_beside(mutation, flow.path) or is_cache_marker(mutation) or self._is_harmless(write):
                continue
            is_late = self.cadence.is_late(sites[0].call) if sites else self.cadence.is_late_write(write)
            is_state = not (is_late and self.cadence.is_made_for_each_request(slot))
            if is_state and is_late and not _fills_in(write, slot.name):
                changes.append(Change(Changing.STATE, write, flow))
            elif write.value:
                source = Source(write.value, (), self.graph.mutations.frame(mutation, None), write)
                yield source, tag._replace(once=tag.once or is_state)


def _passes_on(value: Value) -> bool:
    return isinstance(value, Operation) and value.operator in ("or", "default", "+") and not _is_textual(value)


def _is_textual(value: Operation) -> bool:
    return value.operator == "+" and any(isinstance(part, Const | Text) for part in value.parts)


def _is_set_for_every_request(write: Write) -> bool:
    """A key of a reused request dict that is stored on every pass is as stable as what is stored."""
    return write.action is Action.STORE and all(
        guard.early or isinstance(guard.test, Const) for guard in write.place.guards()
    )


def _is_blank(value: Value | None) -> bool:
    return isinstance(value, Const) and not value.value


def _fills_in(write: Write, name: str) -> bool:
    """Whether a write happens only while its slot is still empty, as in a cache filled on first use."""
    if write.action not in (Action.ASSIGN, Action.STORE):
        return False
    if (write.call and write.call.uses) or (
        isinstance(write.value, Operation) and write.value.operator == "or" and name in text_of(write.value.parts[0])
    ):
        return True
    tested = computed_from([value for guard in write.place.guards() for value in known_empty(guard)])
    names = {each.key if isinstance(each, Field) else each.name for each in tested}
    flags = (
        {each.constant_key for each in write.place.function.lowered.writes if _is_flag(each)}
        if write.place.function.lowered
        else set()
    )
    return (
        name in names
        or bool(names & flags - {None})
        or any(isinstance(each, Const) and each.value == name for each in tested)
    )


def _is_flag(write: Write) -> bool:
    return write.action is Action.ASSIGN and isinstance(write.value, Const) and write.value.value is True


def _repeats_another(write: Write, values: list[Value | Slot]) -> bool:
    """Whether an assignment builds the value in the usual way, so that only its inputs can make it differ."""
    value = write.value
    if not isinstance(value, Call | Text | Items | Choice) or any(
        isinstance(each, Field) and each.key == write.constant_key for each in computed_from([value])
    ):
        return False
    others = [each for each in values if isinstance(each, Value) and not _is_blank(each)]
    others = [each for each in others if not (isinstance(each, Items | Mapping) and not each.operands())]
    if isinstance(value, Call) and any(isinstance(argument, Const | Param) for argument in value.arguments):
        return not others
    return not others or any(spelling_of(other) == spelling_of(value) for other in others)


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


def _is_said(parameter: Param, volatility: Volatility) -> bool:
    """Whether a parameter also goes into a message that is added to the history."""
    writes = [
        write
        for write in volatility.graph.project.body(parameter.place.function).writes
        if write in volatility.history.mutations
    ]
    added = [write.value for write in writes if write.value and write.action in (Action.APPEND, Action.EXTEND)]
    calls = [call for call in volatility.graph.project.body(parameter.place.function).calls if not call.meaning]
    adders = {write.place.function for write in volatility.history.mutations if write.action is Action.APPEND}
    added += [call for call in calls if any(site.function in adders for site in volatility.graph.calls.callees(call))]
    sends = volatility.history.route.sends
    return any(parameter in inputs for each in added if not sends.keys() & (inputs := set(computed_from([each]))))


def _is_far_from_choice(flow: Flow[Reading]) -> bool:
    beyond = next(islice(flow.onward(), _LONGEST_CHOICE, None), None)
    return beyond is not None and beyond.tag.chooses


def _is_beside(mutation: Mutation, path: Path) -> bool:
    """Whether a write is to another part of a value than the one at the path."""
    write, depth = mutation.write, len(mutation.alias.inside)
    if depth >= len(path):
        return write.action is Action.ASSIGN and not depth
    if write.action is Action.UPDATE:
        return not (isinstance(write.value, Mapping) and path[depth] in (*write.value.entries, ELEMENT))
    return isinstance(write.constant_key, str) and path[depth] not in (write.constant_key, ELEMENT)
