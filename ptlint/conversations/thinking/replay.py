"""Whether signed thinking can be replayed in a conversation, and where it is removed or lost."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.requests.request import Client
from ptlint.conversations.thinking.blocks import Blocks, Content
from ptlint.conversations.thinking.chat import CHAT_THINKING_KEYS
from ptlint.conversations.thinking.keeping import is_read_as_text
from ptlint.conversations.thinking.losses import Losses
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.replies import Replies
from ptlint.conversations.thinking.transcripts import Transcripts
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Const, Fact, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.graph import Flow
from ptlint.flow.memo import remembered
from ptlint.flow.sources import Source

_CALLS_BELOW_AN_EDIT = 3  # how deep a removal of thinking may lie, and still go with it
_CALLS_BELOW_A_HANDLER = 2
_MOST_STEPS_TO_TOOLS = 100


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

    @property
    def raw(self) -> list[Turn]:
        return self.origins.raw

    @property
    def unknown(self) -> list[Turn]:
        return self.origins.unknown

    @cached_property
    def replay(self) -> Replay:
        losses = self.losses
        if not (self._is_managed or self.raw) and self._is_text_only:
            return Replay.NONE
        if self._is_chat_without_tools or self._takes_only_text or self.sends_only_text:
            return Replay.NONE
        if self.raw or any(not self.blocks.lacks(each, "signature") for each in self.blocks.rebuilt):
            return Replay.POSSIBLE
        if self.blocks.rebuilt or losses.type_filters or losses.readers.lose_thinking or losses.chat_turns:
            return Replay.LOST
        if losses.readers.of_stream:  # they take the signature, so it is kept somewhere
            return Replay.POSSIBLE
        if losses.turns.have_tool_calls and self._offers_tools:
            return Replay.LOST
        return Replay.POSSIBLE if (self.unknown or self._is_managed) and not self.origins.text_turns else Replay.NONE

    @property
    def _is_managed(self) -> bool:
        """Whether the replies are stored by code that is out of sight."""
        return any(request.client in (Client.ASSUMED, Client.AGENT) for request in self.requests)

    @property
    def _is_text_only(self) -> bool:
        """True even where the turns go through a converter that could take tool calls."""
        return self.transcripts.are_all_that_is_sent and not self._offers_tools

    @property
    def sends_only_text(self) -> bool:
        """Whether not even tool calls are replayed, whatever is taken from the replies."""
        return not (self._is_managed or self.raw) and self.transcripts.are_made_for_each_request

    @property
    def _takes_only_text(self) -> bool:
        """Whether no tools are offered and nothing but text is taken from any reply, wherever the turns come from."""
        is_text = all(is_read_as_text(self.graph, request.call) for request in self.requests)
        return is_text and not (self._is_managed or self.blocks.rebuilt or self._offers_tools)

    @property
    def _is_chat_without_tools(self) -> bool:
        """For LangChain: the project makes the assistant turns itself, and no reply is seen to be kept."""
        if any(request.client is not Client.LANGCHAIN for request in self.requests):
            return False
        roles = (self.history.role_of(turn, flow.frame) for flow, turn in self.history.built(Role.MESSAGE))
        is_kept = any(flow.fact and self.replies.is_request(flow.fact) for flow in self.raw)
        return "assistant" in roles and not is_kept and not self._offers_tools

    @cached_property
    def _offers_tools(self) -> bool:
        """If so, turns with tool calls may be added in some way that the walk does not see."""

        def step(flow: Flow[None]) -> list[tuple[Source, None]]:
            sources = self.graph.sources.of(flow.value, flow.path, flow.frame)
            return [(source, None) for source in sources if self.history.follows(flow, source)]

        starts = [(source, None) for request in self.requests for source in request.part("tools", ELEMENT)]
        flows = self.graph.walk(starts, step, _MOST_STEPS_TO_TOOLS)
        return any(flow.is_cut_off or not flow.path or self.history.is_unknown(flow) for flow in flows)

    def is_spared_by(self, edited: Turn) -> bool:
        """Whether an edit is made to a list of text turns, though others in the conversation have thinking."""
        if self._is_managed or edited.tag.role is not Role.HISTORY:
            return False
        return self.transcripts.is_text_only(edited) or self.transcripts.is_flattened_later(edited)

    @cached_property
    def strips(self) -> list[Content]:
        return [each for each in self.blocks.contents if each.walks and each.strips_thinking]

    def is_removed_with(self, facts: list[Fact]) -> bool:
        """Whether the functions that make an edit also remove all thinking from the stored history."""
        lasting = _functions_of(filter(self._lasts, self.strips))
        lasting |= {write.place.function for write in self.history.mutations if _deletes_thinking(write)}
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
