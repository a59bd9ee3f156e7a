"""Problems whose evidence is too weak to report, whichever rule found them."""

import re
from itertools import islice
from typing import Any

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.reaches import Rewrite
from ptlint.conversations.edits.selections import Cut
from ptlint.conversations.timing.changes import Change
from ptlint.conversations.timing.variants import Variant
from ptlint.facts.outline import Function
from ptlint.flow.calls import Site
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.knowledge.effects import Changing

_MANY_SENDS = 20  # a program with so many has callers of its own for each kind of request
_STEPS_TO_OWN_LIST = 3
_DECODER = re.compile(r"_*(from_(dict|json)|deserial)")
_QUEUE = re.compile(r"queue|pending|inbox|mailbox", re.IGNORECASE)


def is_doubtful(conversation: Conversation, problem: Problem) -> bool:
    match problem.subject:
        case (Variant(call=call, is_compaction=False), _):
            return conversation.route.is_diffuse and not conversation.cadence.is_late(call)
        case Change(kind=Changing.OPTION):
            return len(conversation.route.sends) > _MANY_SENDS
        case Cut(flow=flow) | Rewrite(flow=flow):
            return _decodes(problem.fact.place.function) or _is_of_queue(flow) or _has_strayed(conversation, flow)
        case Change(flow=read):
            return _has_strayed(conversation, read)
    return False


def _decodes(function: Function) -> bool:
    """Whether a function only turns saved data back into the objects that were saved."""
    return bool(_DECODER.match(function.name))


def _is_of_queue(edited: Flow[Any]) -> bool:
    """Whether a list holds messages that wait for their first request."""
    slots = [each.value for each in islice(edited.onward(), _STEPS_TO_OWN_LIST) if isinstance(each.value, Slot)]
    return any(_QUEUE.search(slot.name) or (slot.viewer and _QUEUE.search(slot.viewer.name)) for slot in slots[:1])


def _has_strayed(conversation: Conversation, flow: Flow[Any]) -> bool:
    """Whether a search that met its limit came here through several attributes, and a function passed as a value."""
    way = list(flow.onward())
    if len({each.value.identity for each in way if isinstance(each.value, Slot)}) < 2:
        return False
    sites = [each.via for each in way if isinstance(each.via, Site)] + [each.frame.site for each in way if each.frame]
    return any(site.call.spelled != site.function.name for site in sites) and bool(conversation.history.cut_off_at)
