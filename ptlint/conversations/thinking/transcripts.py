"""Lists of turns that hold only what was said, as text, so that an edit of them breaks no thinking."""

from functools import cached_property
from itertools import dropwhile, pairwise

from ptlint.conversations.history.lists import Shape
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, is_built, spreads_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.flattening import Flattening
from ptlint.conversations.thinking.tool_turns import has_plain_keys
from ptlint.conversations.timing.expressions import is_constant, is_first_turn
from ptlint.facts.outline import Function
from ptlint.facts.records import Const, Fact, Index, Items, Param, Value, Write
from ptlint.flow.calls import Site
from ptlint.flow.memo import remembered
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source

_MOST_STEPS_TO_TEXT = 300


class Transcripts:
    def __init__(self, flattening: Flattening) -> None:
        self.origins, self.history, self.graph = flattening.losses.origins, flattening.history, flattening.graph
        self.flattening, self._flattens = flattening, flattening.makes

    @remembered(False)
    def is_text_only(self, turns: Turn) -> bool:
        """Whether the assistant turns that the project puts in a list are strings. What it loads, it saved before."""
        inner = [turns] if self._flattens(turns) else list(turns.upstream(self._is_list_of_whole_turns))
        flattened = [each for flow in inner for each in (flow, *flow.sources) if self._flattens(each)]
        if any(each.is_cut_off for each in inner):
            return False
        pieces = [piece for each in (*inner, *flattened) if not each.path for piece in self.history.pieces(each)]
        if not any(isinstance(each.value, Slot) for each in inner):  # what it gets once it is stored comes later
            pieces = [piece for piece in pieces if not self._is_added_to_slot(piece.fact)]
        answers = self._answers([piece.source for piece in pieces if piece.shape is Shape.ITEM])
        is_known = bool(flattened) and not any(map(self._is_unknown, inner))
        return False not in answers and (True in answers or is_known)

    def _is_added_to_slot(self, fact: Fact) -> bool:
        return isinstance(fact, Write) and bool(self.graph.slots.read_by(fact.target))

    @cached_property
    def _sent(self) -> list[Turn]:
        return [flow for flow in self.history.flows if not flow.parent and flow.tag.role is Role.HISTORY]

    @property
    def are_all_that_is_sent(self) -> bool:
        return bool(self._sent) and all(map(self.is_text_only, self._sent))

    @cached_property
    def are_made_for_each_request(self) -> bool:
        """Whether each earlier turn is reduced to its role and text on the way to the request."""
        return bool(self._sent) and all(map(self._is_reduced, self._sent))

    def are_made_for(self, call: Value) -> bool:
        """The same for one request, or for one call that leads to it."""
        requests = (request for request in self.origins.requests if request.call is call)
        starts = [source[:3] for request in requests for source in request.part("messages")]
        lists = [flow for flow in self._sent if (flow.value, flow.path, flow.frame) in starts]
        lists += [flow for flow in self.history.with_past if isinstance(flow.via, Site) and flow.via.call is call]
        return bool(lists) and all(map(self._is_reduced, lists))

    def are_made_in(self, function: Function) -> bool:
        """The same for one adapter's converter."""
        walks = [flow for flow in self.history.of(Role.HISTORY) if isinstance(flow.value, Items) and flow.sources]
        own = [flow for flow in walks if flow.fact and flow.fact.place.function is function]
        has_rounds = any(flow.fact and flow.fact.place.function is function for flow in self.origins.rounds)
        return bool(own) and not has_rounds and all(map(self._flattens, own))

    def _is_reduced(self, sent: Turn) -> bool:
        inner = [sent] if self._flattens(sent) else sent.upstream(self._is_list_of_whole_turns)
        is_whole = any(self.history.is_store(each) or self._is_unknown(each) for each in inner)
        return not is_whole and self.is_text_only(sent)

    def _is_unknown(self, turns: Turn) -> bool:
        return self.history.is_unknown(turns) and not is_stray(turns)

    def _is_list_of_whole_turns(self, flow: Turn) -> bool:
        return _is_list(flow) and not is_first_turn(flow.value) and not self._flattens(flow)

    def spare(self, edited: Turn) -> bool:
        """Whether no thinking is sent in a list, or behind it."""
        is_flattened = any(map(self._flattens, edited.onward())) and edited.value not in self._sent_whole
        if not (is_flattened or self.is_text_only(edited)):
            return False
        return not any(self._adds_rest(*step) for step in pairwise(edited.onward()))

    @cached_property
    def _sent_whole(self) -> set[object]:
        """The lists whose turns have some way to a request on which they are not flattened."""
        starts = filter(self._is_list_of_whole_turns, self._sent)
        return {flow.value for start in starts for flow in start.upstream(self._is_list_of_whole_turns)}

    def _adds_rest(self, part: Turn, joined: Turn) -> bool:
        """Whether a part of a history is followed by another part of it, which has its thinking."""
        pieces = [] if joined.path else self.history.pieces(joined)
        later = list(dropwhile(lambda each: each.source.value is not part.value, pieces))[1:]
        rest = (flow for each in later if not each.item for flow in self.history.at(Role.HISTORY, each.source))
        signed = (flow for flow in rest if not self.is_text_only(flow))
        whole = [each for flow in signed for each in flow.upstream(self._is_list_of_whole_turns)]
        return bool(whole) and not set(whole).isdisjoint(part.upstream(_is_list))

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
            return False if message in self._with_results else None
        if role == "tool" or spreads_of(message):
            return False
        if not has_plain_keys(self.graph, message, flow.frame, self.flattening.thinking_keys):
            return False
        content = entries_of(self.graph, message).get("content")
        if isinstance(content, Const):  # a made-up turn, as after a summary, says nothing of the real ones
            return None
        return content is not None and self._has_text_content(flow)

    @cached_property
    def _with_results(self) -> set[object]:
        """The turns that are added with tool results, which the API takes only after the replayed calls."""
        blocks = (flow for flow in self.origins.rounds if flow.tag[:2] == (Role.BLOCK, Phase.NEW))
        return {each.value for flow in blocks for each in flow.onward()}

    def _has_text_content(self, message: Turn) -> bool:
        for count, flow in enumerate(message.upstream(_may_be_answer)):
            is_blocks = isinstance(flow.value, Items) and not flow.path
            is_unknown = self.origins.may_be_blocks(flow) and not self.flattening.content_is_text
            if count > _MOST_STEPS_TO_TEXT or is_blocks or flow.is_cut_off or is_unknown:
                return False
        return True


def _may_be_answer(content: Turn) -> bool:
    """False for what a helper that adds turns of any role is given along with another role."""
    given = content.via.call.given() if isinstance(content.via, Site) else []
    return not any(isinstance(each, Const) and each.value in ("user", "system") for each in given)


def is_stray(turns: Turn) -> bool:
    """Whether they could only come by way of some `**kwargs`."""
    return isinstance(turns.value, Param) and bool(turns.value.stars)


def _is_list(flow: Turn) -> bool:
    return flow.tag.role is Role.HISTORY


def _is_opening(message: object) -> bool:
    """The first turn of a list is never a reply."""
    return isinstance(message, Index) and is_constant(message.index, 0)
