"""Lists of turns that hold only what was said, as text, so that an edit of them breaks no thinking."""

from ptlint.conversations.history.lists import Shape
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import is_built, spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.chat import keys_of
from ptlint.conversations.thinking.origins import Origins
from ptlint.facts.records import Const, Items, Value
from ptlint.flow.memo import remembered

_PLAIN_KEYS = frozenset({"role", "content", "name", "timestamp", "id", "created_at"})
_MOST_STEPS_TO_TEXT = 300


class Transcripts:
    def __init__(self, origins: Origins) -> None:
        self.origins, self.history, self.graph = origins, origins.history, origins.graph

    @remembered(False)
    def is_text_only(self, turns: Turn) -> bool:
        """Whether all that is put in a list is in sight, and its assistant turns are strings."""
        lists = list(turns.upstream(lambda each: each.tag.role is Role.HISTORY))
        if any(each.is_cut_off or self.history.is_unknown(each) for each in lists):
            return False
        pieces = [piece for each in lists if not each.path for piece in self.history.pieces(each)]
        added = [piece.source for piece in pieces if piece.shape is Shape.ITEM]
        starts = [flow for source in added for flow in self.history.at(Role.MESSAGE, source) if not flow.tag.signed]
        messages = {flow for start in starts for flow in start.upstream(lambda each: each.tag.role is Role.MESSAGE)}
        answers = [self._is_text_answer(flow) for flow in messages]
        return True in answers and False not in answers

    def _is_text_answer(self, flow: Turn) -> bool | None:
        """None for a step on the way to a message, and for a turn that is the user's."""
        message = flow.value
        if flow.path or not isinstance(message, Value) or not is_built(self.graph, message):
            return None if flow.sources or isinstance(message, Const) else False
        role = self.history.role_of(message, flow.frame)
        if role in ("user", "system"):
            return None
        if role == "tool" or spreads_of(message) or not keys_of(self.graph, message) <= _PLAIN_KEYS:
            return False
        return self._has_text_content(flow)

    def _has_text_content(self, message: Turn) -> bool:
        for count, flow in enumerate(message.upstream()):
            is_blocks = isinstance(flow.value, Items) and not flow.path
            if count > _MOST_STEPS_TO_TEXT or is_blocks or flow.is_cut_off or self.origins.may_be_blocks(flow):
                return False
        return True
