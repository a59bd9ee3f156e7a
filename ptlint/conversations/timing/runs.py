"""The local lists that get a conversation's tool rounds, and whether the rounds can outlive them."""

from collections.abc import Hashable
from functools import cached_property

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.timing.answers import files_answer, keeper_of
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.escapes import Escapes
from ptlint.conversations.timing.expressions import is_operation
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Choice, Copy, Fact, Field, Items, Loop, Mapping, Param, Slice, Value
from ptlint.flow.calls import Site, call_given
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot

_PLAIN_KEYS = frozenset(
    {"role", "type", "text", "name", "input", "arguments", "args", "function"}
    | {"usage", "model", "stop_reason", "finish_reason"}
)
_KEYS_OF_CALLS = frozenset({"id", "call_id", "tool_calls"})


class Runs:
    """A *run* answers one question, on a *copy* of the earlier turns."""

    def __init__(self, cadence: Cadence, thinking: Thinking) -> None:
        self.cadence, self.thinking, self.history, self.graph = cadence, thinking, cadence.history, cadence.graph
        self.origins = thinking.origins

    @cached_property
    def keep_rounds_to_themselves(self) -> bool:
        """Whether another list is seen to get the answers as text, or else the rounds are seen to go nowhere."""
        if not self.copies:
            return False
        return self._has_transcript() or (bool(self._added) and self._are_own() and not self._rounds_escape())

    @cached_property
    def copies(self) -> list[Value]:
        """The local lists that get tool rounds, or the objects made to hold them. None if a lasting list does."""
        slots = [store for store in self._with_rounds if isinstance(store, Slot)]
        holders = [self._made_around_turns(slot) for slot in slots]
        if not all(holders):
            return []
        classes = {slot.viewer for slot in slots}
        local = [each for each in self._with_rounds if isinstance(each, Value)]
        own = [each for each in local if each.place.function.owner not in classes]
        return [*own, *(call for calls in holders for call in calls)]

    @remembered(False)
    def is_round(self, fact: Fact) -> bool:
        """Whether a fact is a list that spells out a reply and its tool results."""
        if not isinstance(fact, Items) or fact not in self.copies:
            return False
        turns = (flow for flow in self.history.of(Role.MESSAGE) if flow.value in fact.items)
        return any(not self.origins.rounds.isdisjoint(flow.upstream()) for flow in turns)

    def _made_around_turns(self, slot: Slot) -> tuple[Call, ...]:
        made = self.graph.calls.constructions(slot.viewer) if slot.viewer else ()
        return made if all(any(map(self.history.holds_turns, call.given())) for call in made) else ()

    @cached_property
    def _with_rounds(self) -> list[Value | Slot]:
        return [store for store, feed in self._feeds.items() if not self.origins.rounds.isdisjoint(feed)]

    @cached_property
    def _feeds(self) -> dict[Value | Slot, set[Turn]]:
        """Each list that turns are collected in, with all that goes into it."""
        stores = (flow.value for flow in self.history.of(Role.HISTORY) if self._collects_turns(flow))
        feeds: dict[Value | Slot, set[Turn]] = {store: set() for store in stores}
        for flow in self.history.flows:
            if flow.value in feeds and flow not in feeds[flow.value]:
                feeds[flow.value].update(flow.upstream())
        return feeds

    def _collects_turns(self, turns: Turn) -> bool:
        """Also for the parameter of a recursive loop, and a round that is spelled out for a second request."""
        if isinstance(turns.value, Items) and not turns.frame and self._follows_send(turns.value):
            return True
        sites = [each.via for each in turns.sources if isinstance(each.via, Site)]
        return any(site.call.place.function is site.function for site in sites) or self.history.is_store(turns)

    def _follows_send(self, literal: Items) -> bool:
        sends = self.cadence.calls_that_send(literal.place.function)
        return bool(literal.items) and any(call.order < literal.order for call in sends)

    @property
    def _are_in_objects(self) -> bool:
        return any(isinstance(store, Slot) for store in self._with_rounds)

    def _has_transcript(self) -> bool:
        if self._are_in_objects:
            return False
        sends = (call for copy in self.copies for call in self.cadence.calls_that_send(copy.place.function))
        if not self.origins.text_turns or not any(call.place.loops for call in sends):
            return False
        return any(self.origins.rounds.isdisjoint(feed) and self._is_transcript(feed) for feed in self._feeds.values())

    def _is_transcript(self, feed: set[Turn]) -> bool:
        """Whether a list gets answers, and no message with keys that are out of sight."""
        messages = [(message, flow.frame) for flow, message in self.history.built(Role.MESSAGE) if flow in feed]
        if any(spreads_of(message) for message, _ in messages):
            return False
        has_answers = any(self.history.role_of(*message) == "assistant" for message in messages)
        return has_answers or not feed.isdisjoint(self.origins.text_turns)

    @cached_property
    def _added(self) -> list[Value]:
        """What the runs add to their copies. With nothing, those are only renderings of a list that has the rounds."""
        writes = [each.write for store in self._with_rounds for each in self.graph.mutations.of(store, ())]
        written = [write.value for write in writes if write.value and self.is_within(write)]
        return [*written, *filter(self.is_round, self.copies)]

    def _are_own(self) -> bool:
        """False if one is a list that belongs to a lasting object, a library or a caller outside the project."""
        written = [store for store in self._with_rounds if self.graph.mutations.of(store, ())]
        flows = (flow for flow in self.history.of(Role.HISTORY) if flow.value in written)
        same = (each for flow in filter(_is_handed_on, flows) for each in flow.upstream(_is_handed_on))
        others = (each for each in same if each.value not in self._with_rounds or isinstance(each.value, Value))
        return not any(isinstance(each.value, Slot) or self.history.is_unknown(each) for each in others)

    def _rounds_escape(self) -> bool:
        reads = [read for each in self._with_rounds if isinstance(each, Slot) for read in self.graph.slots.reads(each)]
        parts = self._parts_of_replies() if self._keepers or self._may_start_with_rounds() else []
        plain_keys = _PLAIN_KEYS | {"content"} if self.history.route.speaks_only_chat else _PLAIN_KEYS
        escapes = Escapes(self.graph, {send.call for send in self.cadence.all_sends}, plain_keys, self._keepers)
        return escapes.holders_of([*self.copies, *reads, *self._added, *parts]) is None

    @cached_property
    def _keepers(self) -> set[Hashable]:
        """What the earlier turns are taken from, and is given the answer by a function that sends them."""
        additions = {each.write.call for store in self._with_rounds for each in self.graph.mutations.of(store, ())}
        calls = (call for function in self.cadence.spine for call in self.graph.project.body(function).calls)
        others = (call for call in calls if call not in additions and call not in self.history.route.sends)
        filing = {keeper_of(self.graph, call) for call in others if files_answer(self.graph, call)}
        reads = (flow.value for flow in self.history.flows if flow.tag.role is Role.HISTORY)
        return filing & {keeper_of(self.graph, each) for each in reads if isinstance(each, Call | Field)}

    def _may_start_with_rounds(self) -> bool:
        """Whether what a run starts from comes from outside, or is put together by code that could make rounds."""
        loaded = [flow for flow in self.thinking.unknown if flow.path or isinstance(flow.value, Call)]
        contents = set().union(*(self._feeds[store] for store in self._with_rounds))
        return any(not self.is_within(anchor(flow)) for flow in contents & {*self.origins.rounds, *loaded})

    def _parts_of_replies(self) -> list[Value]:
        """Each read of what the rounds are made from, since they may be saved in another form."""
        keeps_blocks = self.thinking.raw and not self.history.route.speaks_only_chat
        keys = _KEYS_OF_CALLS | {"content"} if keeps_blocks else _KEYS_OF_CALLS
        parts = [each for each in computed_from(self._added) if isinstance(each, Field) and each.key in keys]
        parts = [part for part in parts if self.is_within(part) and not self._is_text(part)]
        reads = (use for part in parts for use in part.base.uses if isinstance(use, Field) and use.key == part.key)
        return [*filter(self.thinking.replies.is_request, (part.base for part in parts)), *reads]

    def _is_text(self, part: Value) -> bool:
        is_in_block = any(isinstance(use, Mapping) and use.entries.get("text") is part for use in part.uses)
        return is_in_block or self.history.is_text(part)

    @remembered(False)
    def is_within(self, fact: Fact) -> bool:
        """Whether a fact can run with, or after, a request that sends a copy."""
        function = fact.place.function
        own = [copy for copy in self.copies if copy.place.function is function]
        if any(self._is_in_use(copy, fact) for copy in own):
            return True
        if own and function in self.cadence.spine and not any(isinstance(copy, Param) for copy in own):
            return False
        if self._only_starts_runs(function):
            return False
        if not own and any(each.call is fact for each in self.history.route.requests) and self._is_given_copy(function):
            return True
        calls = [site.call for site in self.graph.calls.callers(function)]
        if not calls:
            return not own and (function in self._handlers or self._is_callback(function))
        return any((own and call.place.function is function) or self.is_within(call) for call in calls)

    @remembered(False)
    def _only_starts_runs(self, function: Function) -> bool:
        """Whether it sends the earlier turns and never has a copy, so that a tool which calls it starts a new run."""
        if function.outer or function not in self.cadence.spine or self._are_in_objects:
            return False
        return not self._is_given_copy(function)

    @remembered(False)
    def _is_given_copy(self, function: Function) -> bool:
        feed: set[Turn] = set()
        for flow in self.history.flows:
            if flow.tag.role is Role.HISTORY and flow.fact and flow.fact.place.function is function:
                feed.update(flow.upstream(lambda each: each.tag.role is Role.HISTORY and each not in feed))
        return any(each.value in self.copies for each in feed)

    def _is_callback(self, function: Function) -> bool:
        """Whether a function is given to something that may call it at any time, and no list outlasts the copy."""
        references = self.graph.calls.references(function)
        return any(call_given(each, use) for each in references for use in each.uses) and not self._has_transcript()

    def _is_in_use(self, copy: Value, fact: Fact) -> bool:
        sends = self.cadence.calls_that_send(fact.place.function)
        loops = {loop for call in sends for loop in call.place.loops}.intersection(_loops_of(fact))
        if any(loop not in copy.place.loops or (isinstance(copy, Choice) and copy.loop is loop) for loop in loops):
            return True
        orders = [call.order for call in sends if call.order > copy.order or self.is_round(copy)]
        return bool(orders) and min(orders) <= fact.order <= max(orders)

    @cached_property
    def _handlers(self) -> set[object]:
        """The functions that are given a copy, whether or not their callers can be found."""
        reached = self.history.mutations.items()
        writes = [write for write, lists in reached if any(flow.value in self._with_rounds for flow, _ in lists)]
        given = [flow.value for flow in self.history.of(Role.HISTORY) if flow.frame and isinstance(flow.value, Param)]
        return {each.place.function for each in (*writes, *given)}


def _loops_of(fact: Fact) -> tuple[Loop, ...]:
    """A variable that a loop changes belongs to that loop."""
    return (*fact.place.loops, fact.loop) if isinstance(fact, Choice) and fact.loop else fact.place.loops


def _is_handed_on(turns: Turn) -> bool:
    """False where a new list is made."""
    is_new = isinstance(turns.value, Items | Copy | Slice) or is_operation(turns.value, "+")
    return turns.tag.role is Role.HISTORY and (bool(turns.path) or not is_new)
