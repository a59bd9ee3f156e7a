"""Thinking that is removed on purpose, and whether the removal leaves a gap."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptlint.conversations.edits.rewrites import Rewrites
from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, guards_in_loop
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.blocks import Content
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.timing.positions import Condition, Timing, conditions_along
from ptlint.conversations.timing.volatility import Volatility
from ptlint.facts.describe import text_of
from ptlint.facts.records import (
    Const,
    Each,
    Fact,
    Field,
    Index,
    Operation,
    Param,
    Position,
    Slice,
    Value,
    Write,
)
from ptlint.flow.sources import Source
from ptlint.knowledge.api import model_version

FOR_ONE_REQUEST = "removes thinking for some requests only, so later ones send it again"
FROM_THE_MIDDLE = "removes thinking from some turns while earlier and later turns keep theirs"
PART_OF_A_TURN = "keeps only part of a turn's thinking"
_STRUCTURAL = frozenset({"role", "content", "get", "type"})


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
        strips = [self._judge(strip) for strip in self.thinking.strips if strip.flow.tag.signed]
        return [*strips, *self._partial()]

    def _judge(self, strip: Content) -> Removal:
        flows = list(strip.flow.onward())
        conditions = conditions_along(flows) + [
            (guard, each.frame) for each in flows[:1] if each.fact for guard in each.fact.place.guards()
        ]
        reach = next(
            (self.rewrites.reaches.by_write[each.via] for each in flows if each.via in self.rewrites.reaches.by_write),
            None,
        )
        conditions += reach.conditions if reach else []
        is_lasting = reach.is_stored if reach else self.history.is_kept(strip.flow)
        own = [each for each in conditions if not each[0].early or each[1] or self._is_in_walk(each[0].test)]
        fact = reach.mutation.write if reach else strip.fact
        if switch := next(
            (guard.test for guard, _ in self._with_callers(own, fact) if re.search(r"model", text_of(guard.test))), None
        ):
            return Removal(fact, strip.flow, None if is_lasting else FOR_ONE_REQUEST, on_model_switch=bool(switch))
        outermost = strip.flow.frame.outermost if strip.flow.frame else fact
        if is_lasting and self._sets_model_too(outermost):
            return Removal(outermost, strip.flow, on_model_switch=True)
        is_old = strip.flow.tag.phase is not Phase.NEW
        if is_old and (any(map(self._picks_turns, own)) or (reach and self._is_inner(reach.mutation.alias.selectors))):
            return Removal(fact, strip.flow, FROM_THE_MIDDLE)
        if not is_lasting:
            if occasion := next(filter(None, map(self._occasion, own)), None):
                return Removal(occasion, strip.flow, FOR_ONE_REQUEST)
            if handled := next((each.fact for each in flows if each.fact and each.fact.place.handler), None):
                return Removal(handled, strip.flow, FOR_ONE_REQUEST)
        is_plain = self.positions.timing(own) is Timing.FIXED and all(self._is_about_message(each) for each in own)
        return Removal(fact, strip.flow, always=is_plain and not reach)

    def _sets_model_too(self, fact: Fact) -> bool:
        body = self.graph.project.body(fact.place.function)
        assigned: list[Fact] = [write for write in body.writes if "model" in str(write.constant_key)]
        assigned += [
            each
            for values in body.bindings.values()
            for each in values
            if isinstance(each, Const) and each.place.guard and model_version(str(each.value))
        ]
        return any(set(each.place.guards()) <= set(fact.place.guards()) for each in assigned)

    def _is_in_walk(self, test: Value) -> bool:
        """Whether a test is in a loop over messages or blocks, and not just in the conversation's own loop."""
        return any(not self.volatility.cadence.is_turn_loop(loop, test.place.function) for loop in test.place.loops)

    def _with_callers(self, conditions: list[Condition], fact: Fact) -> list[Condition]:
        sites = self.graph.calls.callers(fact.place.function)
        return conditions + [(guard, None) for site in sites for guard in site.call.place.guards() if not guard.early]

    def _is_about_message(self, condition: Condition) -> bool:
        inputs = self.positions.inputs(condition[0].test, condition[1])
        elements = computed_from([each for each in inputs if isinstance(each, Each | Index | Position)])[:20]
        return any(self.positions.is_message(each) or self.positions.counts_messages(each) for each in elements)

    def _picks_turns(self, condition: Condition) -> bool:
        """Whether a test sorts assistant turns by what is in them, which has nothing to do with their age."""
        inputs = self.positions.inputs(condition[0].test, condition[1])
        if not self._is_about_message(condition) or self.positions.timing([condition]) is not Timing.FIXED:
            return False
        words = {each.value for each in inputs if isinstance(each, Const)} | {
            each.key for each in inputs if isinstance(each, Field)
        }
        by_size = any(isinstance(each, Operation) and each.operator in (">", "<", "%") for each in inputs)
        return by_size or bool(words & {"tool_use", "tool_calls", "stop_reason"})

    @staticmethod
    def _is_inner(selectors: tuple[Value, ...]) -> bool:
        first = selectors[0] if selectors else None
        if isinstance(first, Slice):
            return bool(first.upper and first.lower) and not (isinstance(first.lower, Const) and first.lower.value == 1)
        if isinstance(first, Index):
            return isinstance(first.index, Param) or (
                isinstance(first.index, Const) and first.index.value not in (-2, -1, 0, 1)
            )
        return False

    def _occasion(self, condition: Condition) -> Value | None:
        """The test, if it holds for some requests and not for later ones."""
        guard, frame = condition
        if self._is_about_message(condition):
            return None
        changes = self.volatility.survey([Source(guard.test, (), frame)], as_test=True).changes
        return guard.test if any(not each.between_runs for each in changes) else None

    def _partial(self) -> Iterator[Removal]:
        """Filters that tell one thinking block of a turn from another, by its position or size."""
        for content in self.thinking.blocks.contents:
            for walk in content.walks if content.flow.tag.signed and Kind.TEXT in content.kept else ():
                assert walk.element and walk.item and isinstance(walk.fact, Write)
                if "fallback" in walk.fact.place.function.text:  # the API asks for the blocks before it to be left out
                    continue
                for guard in guards_in_loop(walk.fact, walk.loop):
                    kinds = (Kind.THINKING, Kind.TEXT)
                    thinking, text = (
                        assuming(self.graph, walk.element, samples.block(kind, True)).truth(guard.test, walk.item.frame)
                        for kind in kinds
                    )
                    inputs = computed_from([guard.test])[:20]
                    is_counted = any(
                        isinstance(each, Position) or (getattr(each, "loop", None) and not isinstance(each, Each))
                        for each in inputs
                    )
                    picks_one = any(
                        isinstance(each, Operation) and each.operator in ("==", "!=") and walk.element in each.parts
                        for each in inputs
                    )
                    if thinking is None and text is guard.truth and (is_counted or picks_one):
                        yield Removal(guard.test, content.flow, PART_OF_A_TURN)
        for flow in self.history.of(Role.CONTENT):
            if flow.tag.signed and isinstance(flow.value, Slice) and "think" in (flow.value.base.name or ""):
                yield Removal(flow.value, flow, PART_OF_A_TURN)
