"""Messages that are added for one request and missing from the next."""

from collections.abc import Iterator

from ptlint.conversations.edits.alterations import Alterations
from ptlint.conversations.edits.assemblies import Assemblies, Assembly
from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.lists import Piece
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.timing.cadence import is_side_task
from ptlint.facts.records import (
    Action,
    Call,
    Items,
    Operation,
    Param,
    Value,
)
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source


class Transients:
    def __init__(self, assemblies: Assemblies, alterations: Alterations) -> None:
        self.assemblies, self.alterations = assemblies, alterations
        self.positions, self.cadence = assemblies.positions, assemblies.selections.cadence
        self.history, self.graph = assemblies.history, assemblies.graph

    def all(self) -> Iterator[Rewrite]:
        kept = {flow.value for flow in self.history.flows if flow.tag.phase is not Phase.WIRE}
        stored = {flow.value for flow in self.history.of(Role.HISTORY) if flow.tag.phase is not Phase.WIRE}
        for assembly in self.assemblies.all:
            flow = assembly.flow
            if flow.value in stored or self.history.is_store(flow) or self._is_returned_or_aside(assembly):
                continue
            for piece in assembly.after + ([] if assembly.tail else assembly.between):
                if (added := self._added_text(piece, kept)) is not None:
                    yield Rewrite(Which.NEWEST, piece.fact, flow, Source(added))
        yield from self._taken_back()

    def _added_text(self, piece: Piece, kept: set[Value | Slot]) -> Value | None:
        messages = self.assemblies.messages_in(piece)
        if any(message in kept for message, _ in messages) or piece.source.value in kept:
            return None
        if self.assemblies.is_made_for_request(piece) and isinstance(piece.source.value, Value):
            return piece.source.value
        for message, frame in messages:
            added = self.alterations.first(message, frame)
            is_prefill = self.history.role_of(message, frame) == "assistant"
            is_users = isinstance(added, Param) or (isinstance(added, Call) and added.spelled == "input")
            if added and added not in kept and not is_users and not is_prefill:
                return added
        return None

    def _is_returned_or_aside(self, assembly: Assembly) -> bool:
        """Whether the list goes back to the caller with its reply, or serves a side request whose reply is no turn."""
        value = assembly.flow.value
        assert isinstance(value, Value)
        joined = [use for use in value.uses if isinstance(use, Operation | Items) or type(use).__name__ == "Spread"]
        if any(use not in self.history.lists for use in joined if isinstance(use, Value)):
            return True
        if any(
            request.method == "count_tokens" and request.call.place.function is value.place.function
            for request in self.history.route.requests
        ):
            return True
        function = assembly.flow.frame.outermost.place.function if assembly.flow.frame else value.place.function
        return is_side_task(function) or not self._reply_is_kept(function)

    def _reply_is_kept(self, function: object) -> bool:
        flows = [
            flow
            for flow in self.history.flows
            if flow.tag.signed and flow.tag.phase is not Phase.WIRE and isinstance(flow.value, Value)
        ]
        sends = {send.call for send in self.cadence.spine.get(function, [])}  # type: ignore[call-overload]
        replies = [flow for flow in flows if flow.value in self.history.route.sends]
        has_home = any(send.homes for send in self.cadence.spine.get(function, []))  # type: ignore[call-overload]
        return not replies or not has_home or any(flow.value in sends for flow in replies)

    def _taken_back(self) -> Iterator[Rewrite]:
        """A message that is appended for one request and popped before the reply is stored."""
        writes = [write for write, reached in self.history.mutations.items() if not reached[0][1].alias.inside]
        for pop in (
            each
            for each in writes
            if each.action is Action.DELETE and each.constant_key == -1 and not each.place.handler
        ):
            sends = [
                send.call.order
                for send in self.cadence.spine.get(pop.place.function, [])
                if send.call.order < pop.order
            ]
            appends = [
                each for each in writes if each.action is Action.APPEND and each.place.function is pop.place.function
            ]
            same = [
                each
                for each in appends
                if set(pop.place.guards()) <= set(each.place.guards()) or each.order < pop.order
            ]
            before = [each for each in same if sends and each.order < max(sends)]
            after = [
                each
                for each in appends
                if each.order > pop.order
                and {g for g in pop.place.guards() if not g.early}
                <= {*each.place.guards(), *(before[-1].place.guards() if before else ())}
            ]
            if before and after and not any(max(sends) < each.order < pop.order for each in appends):
                yield Rewrite(Which.NEWEST, pop, self.history.mutations[pop][0][0], None, True)
