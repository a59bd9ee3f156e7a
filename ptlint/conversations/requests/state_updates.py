"""Where a project takes turns out of the history that LangGraph keeps, itself or by LangChain's middleware."""

import re

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.requests.frameworks import read_calls
from ptlint.conversations.requests.request import Client, KnownEdit, Request
from ptlint.conversations.timing.expressions import is_constant
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import Call, Each, Field, Items, Operation, Slice, Spread, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.flow.sources import Source
from ptlint.knowledge.frameworks import EDITING_MIDDLEWARE

_SUMMARISES = r"(?i)summar"
_MINDS_THINKING = r"[\"'](?:redacted_thinking|thinking|reasoning)[\"']|(?:strip|drop|remove)_\w*(?:think|reason)"

_WINDOW = KnownEdit("PTL302", "drops the oldest turns of the graph's history and keeps the rest")
_MIDDLE = KnownEdit("PTL301", "removes turns from the middle of the graph's history")
_SUMMARY = KnownEdit("PTL303", "leaves a summary before turns that still hold their thinking")


def state_edits(graph: Graph, files: list[SourceFile]) -> list[Request]:
    pattern = rf"(?:RemoveMessage|{'|'.join(EDITING_MIDDLEWARE)})\("
    return read_calls(graph, pattern, files, lambda call: _removal(graph, call) or _middleware(graph, call))


def _middleware(graph: Graph, call: Call) -> Request | None:
    if call.spelled not in EDITING_MIDDLEWARE:
        return None
    if not any(name.startswith("langchain.") for name in graph.calls.externals(call)):
        return None
    return Request(call, Client.AGENT, [], edit=KnownEdit(*EDITING_MIDDLEWARE[call.spelled]))


def _removal(graph: Graph, call: Call) -> Request | None:
    if call.spelled != "RemoveMessage":
        return None
    match call.keywords.entries.get("id") or next(iter(call.arguments), None):
        case Field(base=Each(base=removed)):
            edit = _edit_by_removing(graph, call, removed)
            return Request(call, Client.AGENT, [], edit=edit) if edit else None
        case Value() as removed if "remove_all" in spelling_of(removed).lower():
            return _replacement(call)
    return None


def _edit_by_removing(graph: Graph, call: Call, removed: Value) -> KnownEdit | None:
    """Removing all turns, the newest ones, or all but the newest message leaves no thinking out of place."""
    function = call.place.function
    values = (flow.value for flow in graph.trace(removed, (), None, NEARBY_STEPS))
    cut = next((each for each in values if isinstance(each, Slice)), None)
    if not cut or not cut.upper or is_constant(cut.upper, -1) or function.has("", _MINDS_THINKING):
        return None
    if function.has("", _SUMMARISES):
        return _SUMMARY
    return _WINDOW if not cut.lower or is_constant(cut.lower, 0) else _MIDDLE


def _replacement(remove_all: Call) -> Request | None:
    """The list that begins by removing every turn is the new history."""
    update = next((use for use in remove_all.uses if isinstance(use, Items)), None)
    if not update:
        return None
    whole: Value = update
    while joined := next((use for use in whole.uses if isinstance(use, Operation) and use.operator == "+"), None):
        whole = joined
    function = whole.place.function
    if _follows_summary_with_turns(whole, update) and not function.module.source.has("", _MINDS_THINKING):
        return Request(whole, Client.AGENT, [], edit=_SUMMARY)
    return Request(whole, Client.AGENT, [], {"messages": [Source(whole)]}, hooks=[function], is_kept=True)


def _follows_summary_with_turns(whole: Value, update: Items) -> bool:
    """The tail is often picked by a method that is inherited from the library, so its place has to tell."""
    last = whole.operands()[-1]
    is_list = not isinstance(last, Items) and (isinstance(last, Spread) or whole is not update)
    before = [each for each in (*update.items[1:], *whole.operands()[1:]) if each is not last]
    if not is_list or not before or re.search(_SUMMARISES, spelling_of(last)):
        return False
    reads_turns = any(isinstance(each, Field) and each.key == "messages" for each in computed_from([last]))
    return reads_turns and whole.place.function.has("", _SUMMARISES)
