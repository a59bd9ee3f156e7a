"""The assistant turns with tool calls that a conversation's own code makes, in Claude's format or the chat format."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.blocks import Blocks
from ptlint.conversations.thinking.builders import Builder, is_tool_call
from ptlint.conversations.thinking.chat import calls_of, keeps_only_calls
from ptlint.conversations.thinking.fallbacks import is_fallback
from ptlint.conversations.thinking.key_copies import copies_key
from ptlint.conversations.thinking.replies import Replies
from ptlint.facts.records import Call, Const, Copy, Fact, Field, Items, Mapping, Value, Write
from ptlint.flow.keys import copied_entry


class Turns:
    def __init__(self, blocks: Blocks, replies: Replies) -> None:
        self.blocks, self.history, self.graph = blocks, blocks.history, blocks.graph
        self.replies = replies

    @cached_property
    def have_tool_calls(self) -> bool:
        """Whether the project's own code puts tool calls into the turns."""
        is_chat = self.history.route.speaks_some_chat
        return bool(self.call_blocks or self.builders or (self.with_calls if is_chat else self.made))

    @cached_property
    def call_blocks(self) -> list[Turn]:
        return [flow for flow, block in self.history.built(Role.BLOCK) if is_tool_call(self.graph, block, flow.frame)]

    @cached_property
    def builders(self) -> list[Builder]:
        """Those that the walk from the request comes to."""
        if self.history.route.speaks_only_chat:
            return []
        reached = {flow.value for flow in self.history.flows}
        return [each for each in self.replies.builders if each.content in reached]

    @cached_property
    def with_calls(self) -> list[tuple[Turn, Value]]:
        """Those in the chat format that are given tool calls and no thinking."""
        turns = self.history.built(Role.MESSAGE)
        found = {turn: flow for flow, turn in turns if self.history.role_of(turn, flow.frame) in (None, "assistant")}
        return [(flow, turn) for turn, flow in found.items() if keeps_only_calls(self.graph, turn)]

    @cached_property
    def own(self) -> list[tuple[Turn, Value]]:
        own = [(flow, turn) for flow, turn in self.with_calls if not self.blocks.is_in_other_adapter(turn)]
        return [(flow, turn) for flow, turn in own if not is_fallback(self.graph, turn)]

    @cached_property
    def made(self) -> list[tuple[Turn, Value]]:
        """Less those that only copy another turn, whatever its role."""
        return [each for each in self.own if not self._has_any_role(each[1]) or self._converts_calls(*each)]

    def _converts_calls(self, flow: Turn, turn: Value) -> bool:
        """Whether it is the router's own form of a turn, with each tool call made anew."""
        is_sent = flow.tag.phase is Phase.WIRE and self.history.route.speaks_some_chat
        return is_sent and isinstance(calls_of(self.graph, turn), Items)

    def _has_any_role(self, turn: Value) -> bool:
        role = entries_of(self.graph, turn).get("role")
        return role is not None and not isinstance(role, Const) and not self.history.role_of(turn, None)

    def has_text_content(self, turn: Value) -> bool:
        """For a framework whose turns have their thinking in `content`."""
        content = entries_of(self.graph, turn).get("content")
        read = content.function if isinstance(content, Call) else content
        is_text_of_reply = isinstance(read, Field) and read.key == "text"
        calls = computed_from(filter(None, [calls_of(self.graph, turn)]))
        was_chat_turn = any(isinstance(each, Field) and each.key == "function" for each in calls)
        return content is not None and (is_text_of_reply or was_chat_turn or self.history.is_text(content))

    def key_filters(self, key: str) -> Iterator[tuple[Turn, Fact]]:
        """Copies of a message through a list of keys that has `tool_calls` and not this one."""
        for flow in self.history.of(Role.MESSAGE):
            match flow.value:
                case Copy(settings=Mapping(entries={"include": listed})) as copy:
                    if "tool_calls" in (keys := self.graph.strings(listed)) and key not in keys:
                        yield flow, copy
                case Mapping() as copy:
                    writes = filter(copied_entry, copy.writes())
                    yield from ((flow, each) for each in writes if self._copies_only_listed(each, key, flow))

    def _copies_only_listed(self, copy: Write, key: str, flow: Turn) -> bool:
        copied = [copies_key(self.graph, copy, each, flow.frame) for each in ("tool_calls", key, "key_of_the_future")]
        return copied == [True, False, False]
