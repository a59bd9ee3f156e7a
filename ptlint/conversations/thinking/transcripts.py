"""Lists of turns that hold only what was said, as text, so that an edit of them breaks no thinking."""

import re
from functools import cached_property

from ptlint.conversations.history.lists import Shape
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of, is_built, spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.chat import keys_of
from ptlint.conversations.thinking.origins import Origins
from ptlint.conversations.thinking.replies import speaks_chat
from ptlint.conversations.timing.expressions import is_constant
from ptlint.facts.records import Const, Index, Items, Value
from ptlint.flow.calls import Site
from ptlint.flow.memo import remembered
from ptlint.flow.sources import Source

_HOLDS_MORE = re.compile(r"tool|call|think|reason|block|part|raw|native|provider|kwargs")
_MOST_STEPS_TO_TEXT = 300


class Transcripts:
    def __init__(self, origins: Origins) -> None:
        self.origins, self.history, self.graph = origins, origins.history, origins.graph

    @remembered(False)
    def is_text_only(self, turns: Turn) -> bool:
        """Whether the assistant turns that the project puts in a list are strings. What it loads, it saved before."""
        inner = [turns] if self._flattens(turns) else list(turns.upstream(self._is_list_of_whole_turns))
        flattened = [each for flow in inner for each in (flow, *flow.sources) if self._flattens(each)]
        if any(each.is_cut_off for each in inner):
            return False
        pieces = [piece for each in (*inner, *flattened) if not each.path for piece in self.history.pieces(each)]
        answers = self._answers([piece.source for piece in pieces if piece.shape is Shape.ITEM])
        is_known = bool(flattened) and not any(map(self.history.is_unknown, inner))
        return False not in answers and (True in answers or is_known)

    @cached_property
    def _sent(self) -> list[Turn]:
        return [flow for flow in self.history.flows if not flow.parent and flow.tag.role is Role.HISTORY]

    @property
    def are_all_that_is_sent(self) -> bool:
        return bool(self._sent) and all(map(self.is_text_only, self._sent))

    @cached_property
    def are_made_for_each_request(self) -> bool:
        """Whether each earlier turn is reduced to its role and text on the way to the request."""
        return all(map(self._is_reduced, self._sent)) and self.are_all_that_is_sent

    def _is_reduced(self, sent: Turn) -> bool:
        inner = [sent] if self._flattens(sent) else sent.upstream(self._is_list_of_whole_turns)
        return not any(self.history.is_store(each) or self.history.is_unknown(each) for each in inner)

    def _is_list_of_whole_turns(self, flow: Turn) -> bool:
        return flow.tag.role is Role.HISTORY and not self._flattens(flow)

    def is_flattened_later(self, turns: Turn) -> bool:
        return any(map(self._flattens, turns.onward()))

    @remembered(False)
    def _flattens(self, turns: Turn) -> bool:
        """Whether a list copies only the role and text of each turn of another."""
        if turns.tag.role is not Role.HISTORY or turns.path:
            return False
        pieces = self.history.pieces(turns)
        copies = [piece.item for piece in pieces if piece.item]
        has_whole_lists = any(piece.shape is Shape.LIST for piece in pieces)
        return bool(copies) and not has_whole_lists and all(map(self._is_plain_copy, copies))

    def _is_plain_copy(self, copy: Source) -> bool:
        message = copy.value
        if not isinstance(message, Value) or not is_built(self.graph, message):
            return False
        role, content = self.history.role_of(message, copy.frame), entries_of(self.graph, message).get("content")
        is_text = all(map(speaks_chat, self.history.route.requests)) or bool(content and self.history.is_text(content))
        return self._has_plain_keys(message) and role != "tool" and is_text

    def _has_plain_keys(self, message: Value) -> bool:
        keys = keys_of(self.graph, message)
        return not spreads_of(message) and all(isinstance(key, str) and not _HOLDS_MORE.search(key) for key in keys)

    def _answers(self, added: list[Source]) -> set[bool | None]:
        starts = [flow for source in added for flow in self.history.at(Role.MESSAGE, source) if not flow.tag.signed]
        messages = {flow for start in starts for flow in start.upstream(lambda each: each.tag.role is Role.MESSAGE)}
        return set(map(self._is_text_answer, messages))

    def _is_text_answer(self, flow: Turn) -> bool | None:
        """None for a step on the way to a message, and for a turn that is the user's."""
        message = flow.value
        if _is_opening(message):
            return None
        if flow.path or not isinstance(message, Value) or not is_built(self.graph, message):
            return None if flow.sources or isinstance(message, Const) else False
        role = self.history.role_of(message, flow.frame)
        if role in ("user", "system"):
            return None
        if role == "tool" or not self._has_plain_keys(message):
            return False
        content = entries_of(self.graph, message).get("content")
        if isinstance(content, Const):  # a made-up turn, as after a summary, says nothing of the real ones
            return None
        return content is not None and self._has_text_content(flow)

    def _has_text_content(self, message: Turn) -> bool:
        for count, flow in enumerate(message.upstream(_may_be_answer)):
            is_blocks = isinstance(flow.value, Items) and not flow.path
            if count > _MOST_STEPS_TO_TEXT or is_blocks or flow.is_cut_off or self.origins.may_be_blocks(flow):
                return False
        return True


def _may_be_answer(content: Turn) -> bool:
    """False for what a helper that adds turns of any role is given along with another role."""
    given = content.via.call.given() if isinstance(content.via, Site) else []
    return not any(isinstance(each, Const) and each.value in ("user", "system") for each in given)


def _is_opening(message: object) -> bool:
    """The first turn of a list is never a reply."""
    return isinstance(message, Index) and is_constant(message.index, 0)
