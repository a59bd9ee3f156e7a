"""Whether signed thinking can be replayed in a conversation, and where it is removed or lost."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.requests.request import Client
from ptlint.conversations.thinking.blocks import Blocks, Content
from ptlint.conversations.thinking.flattening import Flattening, strips_among
from ptlint.conversations.thinking.losses import Losses
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.replies import Replies
from ptlint.conversations.thinking.text_only import TextOnly
from ptlint.conversations.thinking.transcripts import Transcripts
from ptlint.conversations.timing.expressions import body_of
from ptlint.conversations.timing.guards import exclusive
from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Each, Fact, Field, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.memo import remembered

_CALLS_BELOW_AN_EDIT = 2  # how deep a removal of thinking may lie, and still go with it
_CALLS_BELOW_A_HANDLER = 2


class Replay(Enum):
    POSSIBLE = auto()  # seen, or not ruled out
    LOST = auto()  # by accident
    NONE = auto()  # assistant turns are text


class Thinking:
    def __init__(self, history: History, blocks: Blocks, replies: Replies) -> None:
        self.history, self.blocks, self.replies, self.graph = history, blocks, replies, history.graph
        self.requests = history.route.requests
        self.origins = Origins(blocks, replies)
        self.losses = Losses(self.origins)
        self.flattening = Flattening(self.losses)
        self.transcripts = Transcripts(self.flattening)
        self.text_only = TextOnly(self.losses, self.transcripts)

    @property
    def raw(self) -> list[Turn]:
        return self.origins.raw

    @property
    def unknown(self) -> list[Turn]:
        return self.origins.unknown

    @cached_property
    def replay(self) -> Replay:
        losses = self.losses
        if not self._is_managed and self.text_only.is_seen:
            return Replay.NONE
        if self.raw or any(not self.blocks.lacks(each, "signature") for each in self.blocks.rebuilt):
            return Replay.POSSIBLE
        if self.blocks.rebuilt:
            return Replay.LOST
        if losses.type_filters or losses.readers.lose_thinking or losses.chat_turns:
            return (
                Replay.LOST if self.text_only.offers_tools or self._is_managed or losses.type_filters else Replay.NONE
            )
        if losses.readers.of_stream:  # they take the signature, so it is kept somewhere
            return Replay.POSSIBLE
        has_results = any(each.tag.role is Role.BLOCK for each in self.origins.rounds)  # they need the calls replayed
        if (losses.turns.have_tool_calls or has_results) and self.text_only.offers_tools:
            return Replay.LOST if losses.turns.have_tool_calls else Replay.POSSIBLE
        return Replay.POSSIBLE if (self.unknown or self._is_managed) and not self.origins.text_turns else Replay.NONE

    @property
    def _is_managed(self) -> bool:
        """Whether the replies are stored by code that is out of sight."""
        return any(request.client in (Client.ASSUMED, Client.AGENT) for request in self.requests)

    @property
    def sends_only_text(self) -> bool:
        return not self._is_managed and self.text_only.sends_no_calls

    def is_spared_by(self, edited: Turn) -> bool:
        """Whether an edit is made to a list of text turns, though others in the conversation have thinking."""
        if self._is_managed or edited.tag.role is not Role.HISTORY:
            return False
        return self.transcripts.spare(edited)

    @cached_property
    def strips(self) -> list[Content]:
        return strips_among(self.blocks)

    def is_removed_with(self, facts: list[Fact]) -> bool:
        """Whether an edit, the first of the facts, goes with a removal of all thinking for good."""
        edit = facts[0]
        writes = self.graph.project.body(edit.place.function).writes
        removals = [*self._lasting_removals, *filter(self._empties_turns, writes)]
        if not removals:
            return False
        if any(_is_beside(moment, fact) for fact in facts for moment in self._moments(removals, fact)):
            return True
        calls = [site.call for site in self.graph.calls.callers(edit.place.function)]
        return bool(calls) and all(
            any(_follows(each, call) for each in self._moments(removals, call)) for call in calls
        )

    @cached_property
    def _lasting_removals(self) -> list[Fact]:
        strips = [each.flow.fact for each in self.strips if each.flow.fact and self._lasts(each)]
        return [*strips, *filter(self._empties_turns, self.history.mutations)]

    def _empties_turns(self, write: Write) -> bool:
        """Whether a loop deletes each turn's thinking, or puts a string in the place of all its content."""
        if not (loops := write.place.loops):
            return False
        if write.constant_key != "content":
            return self.flattening.deletes_thinking(write)
        turn = write.target
        is_for_all = isinstance(turn, Each) and isinstance(turn.base, Field) and self.history.holds_turns(turn.base)
        is_text = write.value is not None and self.history.is_text(write.value)
        return is_text and is_for_all and not any(write.place.guards(loops[-1]))

    def _moments(self, removals: list[Fact], beside: Fact) -> list[Fact]:
        """The removals in a fact's function, and its calls that lead to one."""
        function, removing = beside.place.function, {each.place.function for each in removals}
        sends = () if self.history.route.is_assumed else self.history.route.sends
        calls = (call for call in self.graph.project.body(function).calls if call not in sends)
        sites = (site for call in calls for site in self.graph.calls.callees(call))
        leading = [site.call for site in sites if self._reached_from(site.function, _CALLS_BELOW_AN_EDIT) & removing]
        return [*leading, *(each for each in removals if each.place.function is function)]

    def removes_thinking(self, function: Function) -> bool:
        return bool(self._reached_from(function, _CALLS_BELOW_A_HANDLER) & _functions_of(self.strips))

    def _lasts(self, strip: Content) -> bool:
        """False for what is done to a new reply, which leaves the earlier ones as they are."""
        writes = self.history.mutations
        ways = (each.via for each in strip.flow.onward() if isinstance(each.via, Write))
        if any(each in writes and _ends_its_loop(each) for each in ways):
            return False
        in_place = any(each.via in writes for each in strip.flow.onward() if each.via and each.path[:1] != (ELEMENT,))
        return in_place or (self.history.is_kept(strip.flow) and strip.flow.tag.phase is not Phase.NEW)

    @remembered(frozenset())
    def _reached_from(self, function: Function, depth: int) -> frozenset[Function]:
        callees = self.graph.calls.called_by(function) if depth else []
        return frozenset({function}).union(*(self._reached_from(callee, depth - 1) for callee in callees))


def _ends_its_loop(write: Write) -> bool:
    return any(each.kind == "break" and each.place is write.place for each in body_of(write).jumps)


def _is_beside(removal: Fact, edit: Fact) -> bool:
    """False for a removal in another branch, or one that only an error brings about."""
    return removal.place.handler in (None, edit.place.handler) and not exclusive(removal, edit)


def _follows(removal: Fact, edit: Call) -> bool:
    """Whether a removal comes after a call whenever that is made, or whenever its result says so."""
    tests = (guard.test for guard in removal.place.guards() if guard not in edit.place.guards() and not guard.early)
    return (
        removal.order > edit.order
        and _is_beside(removal, edit)
        and all(edit in computed_from([test]) for test in tests)
    )


def _functions_of(contents: Iterable[Content]) -> set[Function]:
    return {each.flow.fact.place.function for each in contents if each.flow.fact}
