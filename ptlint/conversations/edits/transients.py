"""Messages that are added for one request and missing from the next."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile

from ptlint.conversations.edits.alterations import Alterations, is_wording
from ptlint.conversations.edits.assemblies import Assemblies, Assembly
from ptlint.conversations.edits.carriers import Carriers
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.edits.retractions import Retractions
from ptlint.conversations.edits.sides import Sides
from ptlint.conversations.history.lists import Piece, Shape, computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.timing.changes import anchor
from ptlint.conversations.timing.expressions import inserts_throughout, is_operation, root_of
from ptlint.conversations.timing.guards import empty_at, exclusive, short_at
from ptlint.conversations.timing.purposes import is_side_task
from ptlint.facts.records import (
    Action,
    Call,
    Copy,
    Each,
    Fact,
    Field,
    Global,
    Items,
    Operation,
    Param,
    Slice,
    Spread,
    Text,
    Value,
    Write,
)
from ptlint.flow.calls import Frame, frames_from
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.flow.storage import is_saved
from ptlint.flow.targets import is_receiver

_STEPS_TO_COPY = 4
_STEPS_TO_TEXT = 8
_ASKS_FOR_SUMMARY = re.compile(r"\W*(\w+ ){0,4}summar", re.IGNORECASE)
_NAMES_SUMMARY_PROMPT = re.compile(r"(summar|compact)\w*_(prompt|instruction|request)", re.IGNORECASE)


class Transients:
    def __init__(self, assemblies: Assemblies, alterations: Alterations) -> None:
        self.assemblies, self.alterations, self.cadence = assemblies, alterations, assemblies.cadence
        self.history, self.graph = assemblies.history, assemblies.graph
        self.sides, self.carriers = Sides(assemblies.cadence), Carriers(self.cadence)

    def all(self) -> Iterator[Rewrite]:
        yield from self._added_to_copy()
        yield from self._added_to_carrier()
        yield from Retractions(self.cadence).all()

    @cached_property
    def _kept(self) -> dict[Value | Slot, set[Fact | None]]:
        """Everything that also goes into the stored history, with the calls that it was made for."""
        kept: dict[Value | Slot, set[Fact | None]] = {}
        for flow in self.carriers.stored:
            kept.setdefault(flow.value, set()).add(flow.frame.site.call if flow.frame else None)
        return kept

    def _is_kept(self, message: Value, frame: Frame | None, piece: Piece) -> bool:
        """A factory makes stored messages too, so there the call decides."""
        if frame and frame is not piece.source.frame:
            return frame.site.call in self._kept.get(message, ())
        return message in self._kept

    def _added_to_copy(self) -> Iterator[Rewrite]:
        stored = {flow.value for flow in self.history.of(Role.HISTORY) if flow in self.carriers.stored}
        for assembly in self.assemblies.all:
            if assembly.value in stored or self.history.is_store(assembly.flow):
                continue
            if self._is_carried_on(assembly.value) or self._is_for_side_request(assembly):
                continue
            if self._becomes_working_list(assembly):
                continue
            if replaced := self._newest_replaced(assembly):
                yield Rewrite(Which.NEWEST, assembly.value, assembly.flow, Source(replaced))
            is_split = assembly.tail or self.assemblies.rejoined_tail(assembly, assembly.turns[-1])
            pieces = assembly.after if is_split else assembly.after + assembly.between
            for piece in pieces + self._opening_only_first(assembly):
                is_conversion = inserts_throughout(piece.fact) or self.assemblies.rejoined_tail(assembly, piece)
                if is_conversion or _is_left_over(piece, assembly) or self._outlasts_request(piece):
                    continue
                if assembly.value in empty_at(piece.fact):  # it stands in for a history with no turns
                    continue
                if added := self._unkept_text(piece):
                    yield Rewrite(Which.NEWEST, piece.fact, assembly.flow, Source(added))

    def _opening_only_first(self, assembly: Assembly) -> list[Piece]:
        """What goes in front while the history has one turn, unless later requests get an opening in another branch."""
        once = [piece for piece in assembly.before if any(map(self.history.holds_turns, short_at(piece.fact)))]
        openings = [piece for each in self.assemblies.all for piece in each.before] if once else []
        others = [piece.fact for piece in openings]
        others += [frame.site.call for piece in openings for frame in frames_from(piece.source.frame)]
        return [piece for piece in once if not any(exclusive(piece.fact, other) for other in others)]

    def _added_to_carrier(self) -> Iterator[Rewrite]:
        for flow in filter(self.history.with_past.__contains__, self.carriers.all.values()):
            for piece in self.history.pieces(flow):
                is_at_end = isinstance(piece.fact, Write) and piece.fact.action is Action.APPEND
                if is_at_end and not is_side_task(piece.fact.place.function) and (added := self._unkept_text(piece)):
                    yield Rewrite(Which.NEWEST, piece.fact, flow, Source(added))

    def _outlasts_request(self, piece: Piece) -> bool:
        """Whether the loop that sends the history adds to a list that it did not make."""
        write = piece.fact
        loops = set(write.place.loops) - set(write.target.place.loops) if isinstance(write, Write) else ()
        return any(self.cadence.is_turn_loop(loop, write.place.function) for loop in loops)

    def _becomes_working_list(self, assembly: Assembly) -> bool:
        """Whether the replies are added to this very list, which then is the history for as long as it lives."""
        same = takewhile(
            lambda each: not isinstance(each.value, Items | Copy | Operation | Slice),
            islice(assembly.flow.onward(), 1, None),
        )
        return any(not each.path and self.carriers.is_store(each) for each in same)

    def _newest_replaced(self, assembly: Assembly) -> Value | None:
        """For `turns[:i] + [changed] + turns[i + 1:]` with the latest turn of some kind at `i`, the change."""
        head = self.assemblies.head_of(assembly.turns[0])
        if not head or not head.upper or not assembly.tail or len(assembly.between) != 1:
            return None
        changed = assembly.between[0].source
        is_newest = self.assemblies.positions.finds_newest(head.upper, assembly.flow.frame)
        if not is_newest or not isinstance(changed.value, Value):
            return None
        return self.alterations.first(changed.value, changed.frame)

    def _unkept_text(self, piece: Piece) -> Value | None:
        messages = self._edited_copies(piece) or self.assemblies.messages_in(piece)
        is_kept = piece.source.value in self._kept or any(self._is_kept(*each, piece) for each in messages)
        if is_kept or _is_given(piece) or self._is_also_stored(piece):
            return None
        if isinstance(piece.source.value, Value) and self.assemblies.is_made_for_request(piece):
            return piece.source.value
        if any(self._is_recorded(message) or (self.history.loads and is_saved(message)) for message, _ in messages):
            return None
        if any(self._is_reply(*each) for each in messages):  # the conversation goes on in this list
            return None
        for message, frame in messages:
            added = self._note_in(message, frame) or self.alterations.first(message, frame)
            added = added or self._setting_in(message, frame)
            is_of_round = self.history.role_of(message, frame) in ("assistant", "tool")
            if self._asks_for_summary(message, frame) or self._joins_prompt(message, frame):
                continue
            if added and added not in self._kept and not self._is_users_input(added) and not is_of_round:
                return added
        return None

    def _is_also_stored(self, piece: Piece) -> bool:
        """Whether a helper puts the same message into its caller's history as well."""
        message = piece.source.value
        uses = message.uses if isinstance(message, Value) else []
        others = (use for use in uses if isinstance(use, Write) and use.value is message and use is not piece.fact)
        return any(map(self.history.writes_to_store, others))

    def _edited_copies(self, piece: Piece) -> list[tuple[Value, Frame | None]]:
        """The copies of a message in a piece, such as `dict(turns[-1])`, made there or by a helper."""
        value, frame = piece.source.value, piece.source.frame
        items = value.items if isinstance(value, Items) else [value] if piece.shape is Shape.ITEM else []
        flows = [flow for item in items for flow in self.graph.trace(item, (), frame, _STEPS_TO_COPY) if not flow.path]
        made = [(flow.value, flow.frame) for flow in flows if isinstance(flow.value, Value)]
        return [(each, at) for each, at in made if isinstance(each.meaning if isinstance(each, Call) else each, Copy)]

    def _is_recorded(self, message: Value) -> bool:
        """Whether a message's text also goes into a record that is made once the request has been sent."""
        text = entries_of(self.graph, message).get("content")
        sends = [each.order for each in self.cadence.calls_that_send(message.place.function)]
        later = [use for use in text.uses if use.order > max(sends)] if text and sends else []
        made = [each for use in later if isinstance(use, Value) for each in (use, *use.uses)]
        return any(isinstance(each, Call) and self.graph.calls.constructed(each) for each in made)

    def _is_reply(self, message: Value, frame: Frame | None) -> bool:
        return self.history.role_of(message, frame) == "assistant" and not self.assemblies.has_fixed_text(
            message, frame
        )

    def _asks_for_summary(self, message: Value, frame: Frame | None) -> bool:
        is_named = any(_NAMES_SUMMARY_PROMPT.search(each.name) for each in computed_from([message]) if each.name)
        return is_named or any(map(_ASKS_FOR_SUMMARY.match, self.graph.strings(message, frame)))

    def _joins_prompt(self, message: Value, frame: Frame | None) -> bool:
        """A client for the chat format moves a system message into `system`, where a fixed text changes nothing."""
        is_moved = all(request.reasoning_key for request in self.history.route.requests)
        is_system = self.history.role_of(message, frame) == "system"
        return is_moved and is_system and not message.place.guard and self.assemblies.has_fixed_text(message, frame)

    def _is_users_input(self, text: Value) -> bool:
        """The caller can be expected to store what it passes in, unless this function stores the user's turn."""
        if isinstance(text, Param) and (not self._wraps_stored_text(text) or self.sides.discards_reply(text)):
            stored = [made for flow, made in self.history.built(Role.MESSAGE) if flow.tag.phase is Phase.NEW]
            own = [made for made in stored if made.place.function is text.place.function]
            questions = [made for made in own if self.history.role_of(made, None) == "user"]
            return not questions or text in computed_from(questions)
        return isinstance(text, Call) and text.spelled == "input"

    def _wraps_stored_text(self, text: Param) -> bool:
        """Whether a caller puts words around a text, and it is the bare text that is stored."""
        made = [(flow.value, flow.frame) for flow in self.graph.origins(text) if isinstance(flow.value, Text)]
        new = [each for each in self.history.built(Role.MESSAGE) if each[0].tag.phase is Phase.NEW] if made else []
        stored = {each.value for flow, message in new for each in self.graph.trace(message, ("content",), flow.frame)}
        parts = [(part, at) for each, at in made if is_wording(each) and each not in stored for part in each.parts]
        return any(flow.value in stored for part, at in parts for flow in self.graph.trace(part, (), at))

    def _setting_in(self, message: Value, frame: Frame | None) -> Value | None:
        """A message's text, if it is an attribute of the sending object that no stored message is made from."""
        texts = [flow.value for flow in self.graph.trace(message, ("content",), frame, _STEPS_TO_TEXT) if not flow.path]
        settings = [each for each in texts if isinstance(each, Field) and is_receiver(root_of(each))]
        added = {flow.value for flow in self.history.flows if flow.tag.phase is Phase.NEW} if settings else set()
        return next((each for each in settings if added.isdisjoint(self.graph.slots.read_by(each))), None)

    def _note_in(self, message: Value, frame: Frame | None) -> Value | None:
        """The project's own words, if a message has each of a list of notes, or adds a constant to a text."""
        match text := entries_of(self.graph, message).get("content"):
            case Each() | Operation(operator="+") if text not in self._kept:
                notes = (
                    [each for each in text.parts if isinstance(each, Global)] if isinstance(text, Operation) else [text]
                )
                made = (flow.value for each in notes for flow in self.graph.origins(each, (), frame))
                return next((each for each in made if isinstance(each, Value) and is_wording(each)), None)
        return None

    def _is_carried_on(self, sent: Value) -> bool:
        """Whether a list also goes into one that is not sent here, as when it is returned with its reply."""
        joins = [use for use in sent.uses if isinstance(use, Items | Spread) or is_operation(use, "+")]
        return any(use not in self._on_the_way for use in joins)

    @cached_property
    def _on_the_way(self) -> set[Value | Slot]:
        return {flow.value for flow in self.history.flows if flow.tag.role is Role.HISTORY}

    def _is_for_side_request(self, assembly: Assembly) -> bool:
        """Whether a list serves a request whose reply is no turn of the conversation."""
        counts = [request for request in self.history.route.requests if request.only_counts]
        if any(request.call.place.function is assembly.value.place.function for request in counts):
            return True
        if self.assemblies.ends_early(assembly) or self._is_last_request(assembly.value):
            return True
        function = anchor(assembly.flow).place.function
        return is_side_task(function) or self.sides.discards_reply(anchor(assembly.flow))

    def _is_last_request(self, sent: Value) -> bool:
        """Whether the history starts over in the same branch, so that no later request has these turns."""
        resets = self.cadence.resets.within(sent.place.function)
        return any(each.place is sent.place and each.order > sent.order for each in resets)


def _is_given(piece: Piece) -> bool:
    """Whether a nested function adds what it is passed, as one that records each turn does."""
    is_closure = piece.fact.place.function.outer is not None
    return is_closure and isinstance(piece.source.value, Param) and not piece.source.frame


def _is_left_over(piece: Piece, assembly: Assembly) -> bool:
    """Whether a piece holds what a converter's loop has gathered and not yet written out."""
    loops = {each.loop for each in assembly.turns if each.loop}
    parts = computed_from([piece.source.value]) if loops and isinstance(piece.source.value, Value) else []
    return any(loops.intersection(write.place.loops) for part in parts for write in part.writes())
