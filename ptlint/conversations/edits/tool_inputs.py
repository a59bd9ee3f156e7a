"""Changes to the arguments of a tool call that the history holds, all of which the model reads."""

from collections.abc import Iterator

from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.history.walk import History
from ptlint.facts.records import Copy, Param
from ptlint.flow.calls import ELEMENT

_FROM_REPLY = ("content", ELEMENT, "input")


def changes_through_reply(history: History) -> Iterator[Rewrite]:
    """Where the stored blocks are also those that tools get, a tool that changes its arguments changes the turn."""
    for flow in history.flows:
        is_reply = flow.path == ("content",) and flow.value in history.route.sends and flow.tag.signed
        if is_reply and flow.tag.phase is Phase.NEW:
            stored = [flow, *(each for each in flow.onward() if isinstance(each.value, Copy))][-1]
            changes = history.graph.mutations.of(stored.value, _FROM_REPLY) if stored.path == flow.path else ()
            for write, alias in changes:
                is_unpacked = isinstance(write.target, Param) and write.target.stars  # `**arguments` is a new dict
                if alias.inside == _FROM_REPLY and not is_unpacked:
                    yield Rewrite(Which.EARLIER, write, flow, is_stored=True)
