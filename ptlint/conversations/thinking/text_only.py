"""The signs that a whole conversation sends its assistant turns back as text."""

from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.requests.request import Client, Request, speaks_chat
from ptlint.conversations.thinking.chat import CHAT_THINKING_KEYS
from ptlint.conversations.thinking.losses import Losses
from ptlint.conversations.thinking.transcripts import Transcripts, is_stray
from ptlint.conversations.timing.escapes import Escapes
from ptlint.facts.records import Field, Param, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_MOST_STEPS_TO_TOOLS = 100
_ABOUT_A_REPLY = frozenset(
    {"id", "type", "role", "model", "index", "usage", "error", "headers", "status", "status_code"}
    | {"stop_reason", "stopReason", "finish_reason", "ResponseMetadata", "metadata", "citations"}
    | {"thinking", "reasoning_content"}  # with no signature, only to be shown
)
_TEXT_KEYS = frozenset({"text", "text_stream"})
_KEYS_OF_CALLS = frozenset({"input", "partial_json", "toolUse", "tool_calls"})
_KEYS_OF_THINKING = frozenset({"signature", "reasoningContent", *CHAT_THINKING_KEYS})
_SIGNS_OF_TOOL_RESULTS = ("tool_result", "tool_call_id", "toolResult", "ToolMessage")


class TextOnly:
    def __init__(self, losses: Losses, transcripts: Transcripts) -> None:
        self.losses, self.transcripts, self.origins = losses, transcripts, losses.origins
        self.history, self.graph, self.requests = losses.history, losses.graph, losses.requests

    @property
    def is_seen(self) -> bool:
        """True even where the turns go through a converter that could take tool calls."""
        if self.sends_no_calls or (not self.origins.raw and self.transcripts.are_all_that_is_sent):
            return True
        return self._takes_only_text or (self._makes_langchain_turns and not self.offers_tools)

    @cached_property
    def sends_no_calls(self) -> bool:
        """Whether not even tool calls are replayed, whatever is taken from the replies."""
        if self.origins.raw:
            return False
        losses = self.losses
        if self.transcripts.are_made_for_each_request:
            return True
        if self._takes_only_text and not (losses.turns.call_blocks or losses.turns.builders):
            return True
        is_own = bool(self.origins.unknown) and (self._has_only_stray_sources or self._loads_own_text)
        return is_own and not (losses.blocks.rebuilt or losses.turns.have_tool_calls or losses.filters.picking)

    @property
    def _has_only_stray_sources(self) -> bool:
        """Whether the project keeps the turns, and others could come only by way of some `**kwargs`."""
        if not all(map(is_stray, self.origins.unknown)):
            return False
        stores = filter(self.history.is_store, self.history.of(Role.HISTORY))
        return any(isinstance(each.value, Slot) for each in stores)

    @property
    def _loads_own_text(self) -> bool:
        """Whether the turns come from storage, in a project that never answers a tool call."""
        if not self.history.loads or any(isinstance(flow.value, Param) and flow.path for flow in self.origins.unknown):
            return False
        return not any(map(self.graph.project.having, _SIGNS_OF_TOOL_RESULTS))

    @cached_property
    def _takes_only_text(self) -> bool:
        """Whether nothing but text is taken from any reply, wherever the turns come from."""
        answered = [each for each in self.requests if not each.only_counts]
        return bool(answered) and all(map(self.gives_only_text, answered)) and not self.losses.blocks.rebuilt

    def gives_only_text(self, request: Request) -> bool:
        text_keys = {"content"} if speaks_chat(request) else _TEXT_KEYS
        holders = Escapes(self.graph, (), text_keys | _ABOUT_A_REPLY, ()).holders_of([request.call]) or []
        read = [use for each in holders for use in each.uses if isinstance(use, Field)]
        bodies = [each for each in read if each.base is request.call] if request.client is Client.HTTP else []
        keys = {each.key for each in read if each not in bodies}
        if keys.isdisjoint(text_keys) or keys & _KEYS_OF_THINKING:
            return False
        has_calls = keys & _KEYS_OF_CALLS or self.losses.turns.call_blocks
        return not (has_calls and self.offers_tools)

    @property
    def _makes_langchain_turns(self) -> bool:
        """Whether the project makes the assistant turns itself, and no reply is seen to be kept."""
        if any(request.client is not Client.LANGCHAIN for request in self.requests):
            return False
        roles = (self.history.role_of(turn, flow.frame) for flow, turn in self.history.built(Role.MESSAGE))
        is_kept = any(flow.fact and self.origins.replies.is_request(flow.fact) for flow in self.origins.raw)
        return "assistant" in roles and not is_kept

    @cached_property
    def offers_tools(self) -> bool:
        """If so, turns with tool calls may be added in some way that the walk does not see."""

        def step(flow: Flow[None]) -> list[tuple[Source, None]]:
            sources = self.graph.sources.of(flow.value, flow.path, flow.frame)
            return [(_walked_for(source), None) for source in sources if self.history.follows(flow, source)]

        starts = [(source, None) for request in self.requests for source in request.part("tools", ELEMENT)]
        flows = self.graph.walk(starts, step, _MOST_STEPS_TO_TOOLS)
        return any(flow.is_cut_off or not (flow.path and flow.fact) or self.history.is_unknown(flow) for flow in flows)


def _walked_for(item: Source) -> Source:
    """An item that a loop adds is there only if the loop's own list has one."""
    loops = item.via.place.loops if isinstance(item.via, Write) and not item.path else ()
    walked = loops[-1].source if loops else None
    return Source(walked, (ELEMENT,), item.frame) if walked else item
