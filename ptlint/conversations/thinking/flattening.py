"""Loops that copy a list of turns and leave all thinking behind, by keeping only text or by taking it out."""

import re
from functools import cached_property

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, goes_by_type, guards_in_loop
from ptlint.conversations.history.lists import Piece, Shape
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import is_built, spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.blocks import Blocks, Content
from ptlint.conversations.thinking.chat import CHAT_THINKING_KEYS
from ptlint.conversations.thinking.key_copies import copies_key
from ptlint.conversations.thinking.losses import Losses
from ptlint.conversations.thinking.tool_turns import has_plain_keys
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Copy,
    Copying,
    Each,
    Fact,
    Field,
    Index,
    Items,
    Mapping,
    Operation,
    Slice,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.evaluation import Evaluator, Sample
from ptlint.flow.keys import copied_entry
from ptlint.flow.memo import remembered

_CONTENTS = (ELEMENT, "content")
_THINKING_KEYS = frozenset({"thinking", *CHAT_THINKING_KEYS})


class Flattening:
    def __init__(self, losses: Losses) -> None:
        self.losses, self.blocks, self.history, self.graph = losses, losses.blocks, losses.history, losses.graph

    @cached_property
    def content_is_text(self) -> bool:
        """Whether the project's turns have their tool calls or the reply's blocks beside the content, and not in it."""
        if raw := self.losses.origins.raw:
            return all(any(self._is_beside_content(each) for each in reply.onward()) for reply in raw)
        return not self.blocks.rebuilt and bool(self.losses.turns.with_calls)

    def _is_beside_content(self, flow: Turn) -> bool:
        is_apart = len(flow.path) > 1 and flow.path[0] == ELEMENT and flow.path[1] in self.thinking_keys
        return is_apart and any(each.value == flow.value and each.path == _CONTENTS for each in self.history.flows)

    @remembered(False)
    def makes(self, turns: Turn) -> bool:
        if turns.tag.role is not Role.HISTORY or turns.path:
            return False
        if isinstance(turns.value, Value) and self._is_stripped_copy(turns.value, turns.frame):
            return True
        copies = [piece for piece in self.history.pieces(turns) if piece.shape is not Shape.ITEM]
        return bool(copies) and all(map(self._leaves_thinking, copies))

    def _is_stripped_copy(self, turns: Value, frame: Frame | None) -> bool:
        """Whether a loop takes the thinking out of each turn of a deep copy."""
        copy = turns.meaning if isinstance(turns, Call) else turns
        if not isinstance(copy, Copy) or copy.kind is not Copying.DEEP:
            return False
        for turn in (use for use in turns.uses if isinstance(use, Each)):
            evaluator = assuming(self.graph, turn, self._answer)
            ways = (each.place.guards(turn.loop) for each in self._removals(turn) if turn.loop in each.place.loops)
            if any(all(_asks_for_form(evaluator, guard.test, frame) for guard in guards) for guards in ways):
                return True
        return False

    def _leaves_thinking(self, walk: Piece) -> bool:
        """Goes by what becomes of an assistant turn that has blocks."""
        if not (walk.item and walk.element and isinstance(walk.fact, Write) and isinstance(walk.item.value, Value)):
            return False
        evaluator = assuming(self.graph, walk.element, self._answer)
        if not evaluator.allows(guards_in_loop(walk.fact, walk.loop), walk.item.frame):
            return walk.item.value is walk.element or self._is_no_answer(walk.item.value, walk.item.frame)
        made = list(evaluator.outcomes(walk.item.value, walk.item.frame))
        return all(self._is_plain(evaluator, *each) for each in made) or self._takes_out(evaluator, walk)

    def _is_no_answer(self, made: Value, frame: Frame | None) -> bool:
        """False for a group of turns, and for an answer whose role the project calls something else."""
        return is_built(self.graph, made) and self.history.role_of(made, frame) != "assistant"

    @cached_property
    def _answer(self) -> Sample:
        """Where thinking has a key of its own, the content beside it may be a string."""
        answer = samples.message("assistant")
        has_own_key = self.history.route.speaks_only_chat or self.blocks.rebuilt or self.content_is_text
        fields = {"role": "assistant"} | {str(key): answer.fields["content"] for key in self.thinking_keys}
        return answer._replace(fields=fields) if has_own_key else answer

    def _is_plain(self, evaluator: Evaluator, message: Value, frame: Frame | None) -> bool:
        if self._is_copy_without_thinking(message.meaning or message if isinstance(message, Call) else message, frame):
            return True
        if not is_built(self.graph, message) or not has_plain_keys(self.graph, message, frame, self.thinking_keys):
            return False
        if self.history.route.speaks_only_chat:
            return not spreads_of(message) and self.history.role_of(message, frame) != "tool"
        if spreads_of(message) and self.blocks.rebuilt:  # from a key of their own
            return False
        contents = self.graph.sources.of(message, ("content",), frame)
        return bool(contents) and all(
            not each.path and isinstance(each.value, Value) and self._is_words(evaluator, each.value, each.frame)
            for each in contents
        )

    def _is_copy_without_thinking(self, copy: Value, frame: Frame | None) -> bool:
        if isinstance(copy, Mapping) and copy.spreads:
            return any(key in self.thinking_keys and _is_empty(value) for key, value in copy.entries.items())
        writes = list(filter(copied_entry, copy.writes()))
        keys = ("key_of_the_future", *CHAT_THINKING_KEYS)
        copied = [any(copies_key(self.graph, write, key, frame) for write in writes) for key in keys]
        return copied[0] and not all(copied)

    def _is_words(self, evaluator: Evaluator, content: Value, frame: Frame | None) -> bool:
        if self.history.is_text(content):
            return True
        for each, at in evaluator.outcomes(content, frame):
            match each:
                case Slice() | Operation(operator="+" | "or" | "default"):
                    parts = [each.base] if isinstance(each, Slice) else each.operands()
                    is_words = all(self._is_words(evaluator, part, at) for part in parts)
                case Call(meaning=Text() | Copy(kind=Copying.ENCODED)) | Field(key="text"):
                    is_words = True
                case Field(base=Index(base=Items(items=[]))):  # of the last turn made, to which the next is joined
                    is_words = True
                case Field(key="content") if self.content_is_text:
                    is_words = True
                case Items(items=[_, *_]) if not self.graph.mutations.of(each, ()):
                    is_words = all(isinstance(block, Mapping) and "text" in block.entries for block in each.items)
                case _:
                    is_words = isinstance(each, Const) or self.history.is_text(each) or each in self._stripped
            if not is_words:
                return False
        return True

    @cached_property
    def _stripped(self) -> list[Fact]:
        return [each.flow.fact for each in strips_among(self.blocks) if each.flow.fact]

    def _takes_out(self, evaluator: Evaluator, walk: Piece) -> bool:
        """Whether the loop or its helper removes what thinking it finds, and so may pass other turns as they are."""
        assert walk.item
        item, frame = walk.item.value, walk.item.frame
        own = [each for each in self._removals(walk.fact) if walk.loop in each.place.loops]
        ways = [(each.place.guards(walk.loop), frame) for each in own]
        for site in self.graph.calls.callees(item) if isinstance(item, Call) else ():
            if result := self.graph.project.body(site.function).result:
                ways += [(each.place.guards(), self.graph.calls.enter(site, frame)) for each in self._removals(result)]
        return any(all(_asks_for_form(evaluator, guard.test, at) for guard in guards) for guards, at in ways)

    def deletes_thinking(self, write: Write) -> bool:
        """For turns that keep their thinking, or all the reply's blocks, under a key of its own."""
        if not (write.action is Action.DELETE or _is_empty(write.value)) or (write.call and write.call.uses):
            return False
        keys = self.graph.strings(write.key.base) if isinstance(write.key, Each) else [write.constant_key]
        return not self.thinking_keys.isdisjoint(keys)

    @cached_property
    def thinking_keys(self) -> frozenset[object]:
        """With the keys from which a turn's whole content is taken."""
        paths = (flow.path for flow in self.history.flows if flow.tag.signed and flow.tag.role is Role.CONTENT)
        keys = {path[1] for path in paths if len(path) > 1 and path[0] == ELEMENT}
        return _THINKING_KEYS | {key for key in keys if not re.search("content|text|tool|call", str(key))}

    def _removals(self, beside: Fact) -> list[Fact]:
        function = beside.place.function
        deletions = [each for each in self.graph.project.body(function).writes if self.deletes_thinking(each)]
        return [*deletions, *(each for each in self._stripped if each.place.function is function)]


def strips_among(blocks: Blocks) -> list[Content]:
    """The contents that pick blocks by type, and keep all but thinking."""
    bare = (each for each in blocks.contents if each.strips_thinking)
    return [each for each in bare if any(goes_by_type(blocks.graph, walk) for walk in each.walks)]


def _is_empty(value: Value | None) -> bool:
    return isinstance(value, Const) or (isinstance(value, Items) and not (value.items or value.writes()))


def _asks_for_form(evaluator: Evaluator, test: Value, frame: Frame | None) -> bool:
    """False for a test of a turn's age, or of a setting."""
    match test:
        case Operation(operator="not" | "and" | "or"):
            return all(_asks_for_form(evaluator, part, frame) for part in test.parts)
        case Operation(operator="isinstance") | Operation(operator="in" | "not in", parts=[Const() | Each(), _]):
            return True
        case Operation(operator="any") if "thinking" in evaluator.graph.strings(test):
            return True
    return evaluator.truth(test, frame) is not None
