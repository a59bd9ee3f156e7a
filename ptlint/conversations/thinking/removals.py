"""Thinking that is removed on purpose, and whether the removal leaves a gap."""

from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.edits.reaches import Reach
from ptlint.conversations.edits.rewrites import Rewrites
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.blocks import Content
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.thinking.thinning import thinned_turns
from ptlint.conversations.timing.expressions import is_operation, is_own_attribute
from ptlint.conversations.timing.guards import certainties
from ptlint.conversations.timing.positions import Condition, Timing, conditions_along
from ptlint.conversations.timing.volatility import Volatility
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Each,
    Fact,
    Field,
    Guard,
    Index,
    Items,
    Operation,
    Param,
    Position,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import frames_from
from ptlint.flow.sources import Source
from ptlint.flow.targets import BUILTIN_METHODS
from ptlint.knowledge.api import model_version

FOR_ONE_REQUEST = "removes thinking for some requests only, so later ones send it again"
FROM_THE_MIDDLE = "removes thinking from some turns while earlier and later turns keep theirs"
PART_OF_A_TURN = "keeps only part of a turn's thinking"

_SIGNS_OF_TOOL_CALL = frozenset({"tool_use", "tool_calls", "stop_reason"})
_OUTER_POSITIONS = (0, 1, -2, -1)  # the first and the last assistant turn lie at one of these
_MOST_SUBJECTS = 20


class Removal(NamedTuple):
    fact: Fact
    flow: Turn
    gap: str | None = None  # how it breaks the chain of thinking blocks, if it does
    on_model_switch: bool = False
    always: bool = False


class Removals:
    def __init__(self, thinking: Thinking, rewrites: Rewrites, volatility: Volatility) -> None:
        self.thinking, self.rewrites, self.volatility = thinking, rewrites, volatility
        self.history, self.graph, self.positions = rewrites.history, rewrites.graph, rewrites.positions

    @cached_property
    def all(self) -> list[Removal]:
        whole = [self._judge(strip) for strip in self.thinking.strips if strip.flow.tag.signed]
        partial = [Removal(fact, flow, PART_OF_A_TURN) for flow, fact in thinned_turns(self.thinking.blocks)]
        return whole + partial

    def _judge(self, strip: Content) -> Removal:
        flow, reach = strip.flow, self._reach_of(strip)
        fact = reach.mutation.write if reach else strip.fact
        is_lasting = reach.is_stored if reach else self.history.is_kept(flow) and not _is_for_retry(flow)
        conditions = self._conditions(strip, reach)
        if self._depends_on_model(fact, conditions):
            return Removal(fact, flow, None if is_lasting else FOR_ONE_REQUEST, on_model_switch=True)
        outermost = flow.frame.outermost if flow.frame else fact
        if is_lasting and self._sets_model_too(outermost):
            return Removal(outermost, flow, on_model_switch=True)
        if flow.tag.phase is not Phase.NEW and self._takes_inner_turns(conditions, reach):
            return Removal(fact, flow, FROM_THE_MIDDLE)
        if not is_lasting and (occasion := self._occasion(flow, conditions)):
            return Removal(occasion, flow, FOR_ONE_REQUEST)
        return Removal(fact, flow, always=not reach and self._holds_for_every_request(conditions))

    def _reach_of(self, strip: Content) -> Reach | None:
        """The write that puts the stripped content into a message that already exists."""
        by_write = self.rewrites.reaches.by_write
        writes = (flow.via for flow in strip.flow.onward() if isinstance(flow.via, Write))
        return next((by_write[write] for write in writes if write in by_write), None)

    def _conditions(self, strip: Content, reach: Reach | None) -> list[Condition]:
        """The tests that decide whether the strip happens, less the early exits of the conversation's own loop."""
        flow = strip.flow
        conditions = conditions_along(flow.onward())
        if flow.fact:
            conditions += [(guard, flow.frame) for guard in flow.fact.place.guards()]
        if reach:
            conditions += reach.conditions
        return [
            (guard, frame) for guard, frame in conditions if not guard.early or frame or self._is_in_walk(guard.test)
        ]

    def _is_in_walk(self, test: Value) -> bool:
        """Whether a test is in a loop over messages or blocks, and not just in the conversation's own loop."""
        return any(not self.volatility.cadence.is_turn_loop(loop, test.place.function) for loop in test.place.loops)

    def _depends_on_model(self, fact: Fact, conditions: list[Condition]) -> bool:
        sites = self.graph.calls.callers(fact.place.function)
        guards = [guard for guard, _ in conditions]
        guards += [guard for site in sites for guard in site.call.place.guards() if not guard.early]
        return any("model" in text_of(guard.test) for guard in guards)

    def _sets_model_too(self, fact: Fact) -> bool:
        body = self.graph.project.body(fact.place.function)
        settings: list[Fact] = [write for write in body.writes if "model" in str(write.constant_key)]
        settings += [each for each in body.bound_values() if each.place.guard and _is_model_id(each)]
        return any(set(each.place.guards()) <= set(fact.place.guards()) for each in settings)

    def _takes_inner_turns(self, conditions: list[Condition], reach: Reach | None) -> bool:
        selectors = reach.mutation.alias.selectors if reach else ()
        slices = [each for each in selectors[1:] if isinstance(each, Slice) and each.lower and each.upper]
        replaced = reach.mutation.write.key if reach and not selectors else None
        if slices or any(map(self._is_inner, selectors[:1])) or self._counts_through_middle(replaced):
            return True
        if any(_is_between(guard) for guard, _ in conditions):
            return True
        return any(self._picks_by_content(condition, selectors) for condition in conditions)

    def _is_inner(self, selector: Value) -> bool:
        """Whether a slice or subscript of the history leaves assistant turns on both sides."""
        match selector:
            case Slice(lower=Const(value=1)):
                return False
            case Slice(lower=Value(), upper=Value()) | Index(index=Param()):
                return True
            case Index(index=Const(value=position)):
                return position not in _OUTER_POSITIONS
        return isinstance(selector, Index) and self._counts_through_middle(selector.index)

    def _counts_through_middle(self, index: Value | None) -> bool:
        match index:
            case Position(base=Call(spelled="range", arguments=[start, end])) if is_operation(end, "-"):
                starts = self.graph.constants(start)
                return bool(starts) and all(isinstance(each, int) and each > 1 for each in starts)
        return False

    def _picks_by_content(self, condition: Condition, selectors: tuple[Value, ...]) -> bool:
        """Whether a test sorts assistant turns by what is in them, which has nothing to do with their age."""
        guard, frame = condition
        inputs = self.positions.inputs(guard.test, frame)
        is_about_turn = any(each in selectors for each in inputs) or self._is_about_message(condition)
        if not is_about_turn or self.positions.timing([condition]) is not Timing.FIXED:
            return False
        return any(map(_tells_turns_apart, inputs))

    def _is_about_message(self, condition: Condition) -> bool:
        guard, frame = condition
        picked = [
            each for each in self.positions.inputs(guard.test, frame) if isinstance(each, Each | Index | Position)
        ]
        subjects = computed_from(picked, _MOST_SUBJECTS)
        return any(self.positions.is_message(each) or self.positions.counts_messages(each) for each in subjects)

    def _holds_for_every_request(self, conditions: list[Condition]) -> bool:
        return self.positions.timing(conditions) is Timing.FIXED and all(map(self._is_about_message, conditions))

    def _occasion(self, flow: Turn, conditions: list[Condition]) -> Fact | None:
        """The step, under a test or in an `except` clause, that is taken for some requests and not for later ones."""
        steps = [each.fact for each in flow.onward() if each.fact]
        around = [None, *frames_from(flow.frame)]  # not the helpers that the result only passes through
        for guard, _ in filter(self._comes_and_goes, (each for each in conditions if each[1] in around)):
            return next((step for step in steps[::-1] if guard in step.place.guards()), guard.test)
        return next((step for step in steps if step.place.handler), None)

    def _comes_and_goes(self, condition: Condition) -> bool:
        guard, frame = condition
        if any(map(self._is_latest_input, self.positions.inputs(guard.test, frame))):
            return True
        if self._is_about_message(condition):
            return False
        if self._is_choice_for_one_call(guard.test) or any(self._is_probe(test) for test, _ in certainties(guard)):
            return True
        changes = self.volatility.survey([Source(guard.test, (), frame)], as_test=True).changes
        return any(not change.between_runs for change in changes)

    def _is_choice_for_one_call(self, test: Value) -> bool:
        """Whether it is an optional flag of an entry point that sends one request, and adds to its caller's history."""
        match test:
            case Operation(operator="bool" | "not", parts=[Param(default=Const(value=bool())) as flag]):
                function = flag.place.function
                given = self.graph.project.body(function).parameters.values()
                is_continued = any(each.writes() and self.history.holds_turns(each) for each in given)
                return is_continued and not test.place.loops and not self.graph.calls.callers(function)
        return False

    def _is_probe(self, test: Value) -> bool:
        """Whether an object from outside the project is asked afresh, as in `self.link.is_metered()`."""
        match test:
            case Call(function=Field(base=asked), arguments=[], meaning=None) if is_own_attribute(asked):
                return test.spelled not in BUILTIN_METHODS and not self.graph.calls.callees(test)
        return False

    def _is_latest_input(self, value: Value) -> bool:
        return isinstance(value, Each) and self.volatility.cadence.is_turn_loop(value.loop, value.place.function)


def _is_for_retry(flow: Turn) -> bool:
    """Whether an `except` clause only rebinds a parameter for the next attempt, so the caller's list stays as it is."""
    steps = [each.fact for each in flow.onward() if each.fact]
    carried = [each for each in steps if isinstance(each, Choice) and each.loop]
    given = [each for each in carried if isinstance(each.options[0].value, Param) and not _is_handed_on(each)]
    return bool(given) and any(step.place.handler for step in steps)


def _is_handed_on(turns: Value) -> bool:
    """Whether a list is added to, stored or returned."""
    same = [turns, *(use for use in turns.uses if isinstance(use, Choice))]
    result = turns.place.function.lowered.result if turns.place.function.lowered else None
    is_written = any(isinstance(use, Write | Items) for each in same for use in each.uses)
    return is_written or any(each is result or result in each.uses for each in same)


def _is_model_id(value: Value) -> bool:
    return isinstance(value, Const) and model_version(str(value.value)) is not None


def _tells_turns_apart(value: Value) -> bool:
    """Whether a part of a test asks for a turn's size, or for its tool calls."""
    match value:
        case Operation(operator=">" | "<" | "%"):
            return True
        case Const(value=word) | Field(key=word):
            return word in _SIGNS_OF_TOOL_CALL
    return False


def _is_between(guard: Guard) -> bool:
    """For `2 < position < end`."""
    for test, truth in certainties(guard):
        match test:
            case Operation(operator="<", parts=[Const(value=int(start)), Position(), _]) if truth:
                return start > 1
    return False
