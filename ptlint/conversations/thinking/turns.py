"""Assistant turns in the chat format, or in a framework's, that go back without their thinking."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.blocks import Blocks
from ptlint.conversations.thinking.chat import keeps_only_calls
from ptlint.conversations.thinking.key_copies import copies_key
from ptlint.facts.records import Call, Const, Copy, Fact, Field, Mapping, Value, Write
from ptlint.flow.sources import copied_entry


class Turns:
    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.history, self.graph = blocks, blocks.history, blocks.graph

    @cached_property
    def with_calls(self) -> list[tuple[Turn, Value]]:
        """Those that are given tool calls and no thinking."""
        turns = self.history.built(Role.MESSAGE)
        found = {turn: flow for flow, turn in turns if self.history.role_of(turn, flow.frame) in (None, "assistant")}
        return [(flow, turn) for turn, flow in found.items() if keeps_only_calls(self.graph, turn)]

    @cached_property
    def own(self) -> list[tuple[Turn, Value]]:
        return [(flow, turn) for flow, turn in self.with_calls if not self.blocks.is_in_other_adapter(turn)]

    @cached_property
    def made(self) -> list[tuple[Turn, Value]]:
        """Less those that only copy another turn, whatever its role."""
        return [(flow, turn) for flow, turn in self.own if not self._has_any_role(turn)]

    def _has_any_role(self, turn: Value) -> bool:
        role = entries_of(self.graph, turn).get("role")
        return role is not None and not isinstance(role, Const) and not self.history.role_of(turn, None)

    def has_text_content(self, turn: Value) -> bool:
        """For a framework whose turns have their thinking in `content`."""
        content = entries_of(self.graph, turn).get("content")
        read = content.function if isinstance(content, Call) else content
        is_text_of_reply = isinstance(read, Field) and read.key == "text"
        return content is not None and (is_text_of_reply or self.history.is_text(content))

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
