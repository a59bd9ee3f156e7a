"""Whether signed thinking can be replayed in a conversation, and where it is removed or lost."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.requests.request import Client
from ptlint.conversations.thinking.blocks import Blocks, Content
from ptlint.conversations.thinking.chat import CHAT_THINKING_KEYS
from ptlint.conversations.thinking.losses import Losses
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.replies import Replies
from ptlint.conversations.thinking.text_only import TextOnly
from ptlint.conversations.thinking.transcripts import Transcripts
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Const, Fact, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.memo import remembered

_CALLS_BELOW_AN_EDIT = 3  # how deep a removal of thinking may lie, and still go with it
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
        self.transcripts = Transcripts(self.origins)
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
        if self.blocks.rebuilt or losses.type_filters or losses.readers.lose_thinking or losses.chat_turns:
            return Replay.LOST
        if losses.readers.of_stream:  # they take the signature, so it is kept somewhere
            return Replay.POSSIBLE
        if losses.turns.have_tool_calls and self.text_only.offers_tools:
            return Replay.LOST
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
        return self.transcripts.is_text_only(edited) or self.transcripts.is_flattened_later(edited)

    @cached_property
    def strips(self) -> list[Content]:
        return [each for each in self.blocks.contents if each.walks and each.strips_thinking]

    def is_removed_with(self, facts: list[Fact]) -> bool:
        """Whether the functions that make an edit, the first of the facts, also remove all thinking for good."""
        lasting = _functions_of(filter(self._lasts, self.strips))
        lasting |= {write.place.function for write in self.history.mutations if _deletes_thinking(write)}
        if any(map(_deletes_thinking, self.graph.project.body(facts[0].place.function).writes)):
            return True
        return bool(lasting) and any(
            self._reached_from(fact.place.function, _CALLS_BELOW_AN_EDIT) & lasting for fact in facts
        )

    def removes_thinking(self, function: Function) -> bool:
        return bool(self._reached_from(function, _CALLS_BELOW_A_HANDLER) & _functions_of(self.strips))

    def _lasts(self, strip: Content) -> bool:
        writes = self.history.mutations
        in_place = any(each.via in writes for each in strip.flow.onward() if each.via and each.path[:1] != (ELEMENT,))
        return self.history.is_kept(strip.flow) or in_place

    @remembered(frozenset())
    def _reached_from(self, function: Function, depth: int) -> frozenset[Function]:
        calls = self.graph.project.body(function).calls if depth else []
        callees = [site.function for call in calls for site in self.graph.calls.callees(call)]
        return frozenset({function}).union(*(self._reached_from(callee, depth - 1) for callee in callees))


def _deletes_thinking(write: Write) -> bool:
    """For turns that keep their thinking under a key of its own."""
    is_deleted = write.action is Action.DELETE or isinstance(write.value, Const)
    return is_deleted and bool(write.place.loops) and write.constant_key in ("thinking", *CHAT_THINKING_KEYS)


def _functions_of(contents: Iterable[Content]) -> set[Function]:
    return {each.flow.fact.place.function for each in contents if each.flow.fact}
