"""What a conversation's assistant turns come from: a reply as it is, its text, or something unknown."""

from functools import cached_property
from itertools import pairwise, takewhile

from ptlint.conversations.history.roles import Phase, Role, Tag
from ptlint.conversations.history.samples import TEXTS
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.vendors import calls_other_vendor
from ptlint.conversations.thinking.blocks import Blocks
from ptlint.conversations.thinking.chat import CHAT_THINKING_KEYS, keys_of
from ptlint.conversations.thinking.replies import Replies
from ptlint.conversations.thinking.tool_turns import is_of_round
from ptlint.facts.records import Call
from ptlint.flow.calls import ELEMENT
from ptlint.flow.sources import SERIALISED

_TEXT_KEYS = frozenset({"text", "text_stream", "output_text", "output", "reasoning_content"})


class Origins:
    def __init__(self, blocks: Blocks, replies: Replies) -> None:
        self.history, self.blocks, self.replies, self.graph = blocks.history, blocks, replies, blocks.graph
        self.requests = self.history.route.requests

    @cached_property
    def _ends(self) -> list[Turn]:
        """Where the way back from an assistant turn leaves the project."""
        ends = [flow for flow in self.history.flows if flow.tag.signed and self.history.is_unknown(flow)]
        return [flow for flow in ends if flow.tag.role is not Role.MESSAGE or self._is_chat_reply(flow)]

    @cached_property
    def raw(self) -> list[Turn]:
        """Where a reply, or what looks like one, reaches the history with its blocks."""
        turns = self.history.built(Role.MESSAGE)
        replays = [flow for flow, turn in turns if keys_of(self.graph, turn).intersection(CHAT_THINKING_KEYS)]
        return replays + [flow for flow in self._ends if self._is_reply(flow)]

    def _is_reply(self, flow: Turn) -> bool:
        if not isinstance(flow.value, Call) or self._is_text(flow) or _is_field_of_tool_call(flow):
            return False
        if self.replies.is_request(flow.value):
            return True
        first_key = next((key for key in flow.path if key != SERIALISED), None)
        is_loaded = SERIALISED in flow.path and bool(self.history.loads)
        if first_key not in ("content", "content_block") or is_loaded or not _is_read_as_reply(flow):
            return False
        module = flow.value.place.function.module
        is_near = any(request.call.place.function.module is module for request in self.requests)
        return is_near or not calls_other_vendor(self.graph, module)

    def _is_chat_reply(self, flow: Turn) -> bool:
        return "choices" in flow.path and self.history.route.speaks_some_chat

    def _is_text(self, flow: Turn) -> bool:
        if "choices" in flow.path:
            return flow.tag.role is not Role.MESSAGE
        return (bool(flow.path) and flow.path[-1] in _TEXT_KEYS) or "text" in flow.path or "text_stream" in flow.path

    def may_be_blocks(self, flow: Turn) -> bool:
        """Whether content comes from outside the project, and is not plainly text."""
        return self.history.is_unknown(flow) and not self._is_text(flow) and not _is_bare_call(flow)

    @cached_property
    def rounds(self) -> set[Turn]:
        """The whole replies, tool calls and tool results that go into the history."""
        built = (*self.history.built(Role.MESSAGE), *self.history.built(Role.BLOCK))
        return {*self.raw, *(flow for flow, value in built if is_of_round(self.graph, value, flow.frame))}

    @cached_property
    def unknown(self) -> list[Turn]:
        """Where turns come from outside the project."""
        return [flow for flow in self._ends if self.may_be_blocks(flow)]

    @cached_property
    def text_turns(self) -> list[Turn]:
        """Where a reply is added to the history as text."""
        added = [flow for flow in self.history.flows if _is_new_content(flow)] or self._added_by_helpers()
        texts = [flow for flow in added if (self.history.is_text(flow.value) and not flow.path) or self._is_text(flow)]
        computed = [flow for flow in added if _is_bare_call(flow) and self.history.is_unknown(flow)]
        text_blocks = [each.flow for each in self.blocks.contents if each.kept <= TEXTS]
        return [*texts, *computed, *filter(_is_new_content, text_blocks)]

    def _added_by_helpers(self) -> list[Turn]:
        """The contents of the assistant turns that only the walk along whole lists comes to."""
        added = [(flow, turn) for flow, turn in self.history.built(Role.MESSAGE) if flow.tag.phase is Phase.NEW]
        answers = [flow for flow, turn in added if self.history.role_of(turn, flow.frame) == "assistant"]
        return [each for flow in answers for each in flow.upstream() if each.tag.role is Role.CONTENT]


def _is_read_as_reply(flow: Turn) -> bool:
    """Whether `content` is read from the value itself, and not from a turn of a list that it may have got into."""
    on_the_way = takewhile(lambda each: bool(each.path), flow.onward())
    return all(each.path[0] != ELEMENT or "content_block" in each.path for each in on_the_way)


def _is_new_content(flow: Turn) -> bool:
    return flow.tag == Tag(Role.CONTENT, Phase.NEW, signed=True)


def _is_bare_call(flow: Turn) -> bool:
    """A library call's own result is taken for text, where a part of it may be a reply's blocks."""
    return isinstance(flow.value, Call) and not flow.path


def _is_field_of_tool_call(flow: Turn) -> bool:
    return any(step == ELEMENT and key in ("id", "name", "input") for step, key in pairwise(flow.path))
