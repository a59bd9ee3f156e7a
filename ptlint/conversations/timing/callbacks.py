"""Calls of functions that come from outside the project, and are there to let a prompt or the tools vary."""

from ptlint.conversations.timing.changes import Reading
from ptlint.conversations.timing.expressions import is_own_attribute, is_same_read
from ptlint.conversations.timing.guards import certainties
from ptlint.conversations.timing.history_reads import HistoryReads
from ptlint.facts.records import Call, Choice, Each, Field, Param
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import is_under_name


def is_callback(reads: HistoryReads, flow: Flow[Reading], call: Call) -> bool:
    """For a call with no callee in sight."""
    return _stands_in_for_value(call) or (_is_asked_afresh(reads, flow, call) and reads.is_for_prefix(flow))


def _stands_in_for_value(call: Call) -> bool:
    """As in `prompt() if callable(prompt) else prompt`."""
    options = [each for use in call.uses if isinstance(use, Choice) for each in use.operands()]
    held = (test for guard in call.place.guards() for test, truth in certainties(guard) if truth)
    tested = [each for test in held if isinstance(test, Call) and test.spelled == "callable" for each in test.arguments]
    is_given = isinstance(call.function, Param | Each) or is_own_attribute(call.function)  # not a method that may exist
    is_given = is_given and not call.keywords.spreads  # nor whatever a general wrapper is handed
    return any(is_same_read(each, call.function) for each in (options + tested if is_given else options))


def _is_asked_afresh(reads: HistoryReads, flow: Flow[Reading], call: Call) -> bool:
    """Whether it is given the history, or is kept to be called with nothing, and not as a class is."""
    if call.meaning or reads.graph.calls.constructed(call):
        return False
    is_kept = isinstance(call.function, Field) and bool(reads.graph.slots.read_by(call.function))
    if call.arguments or call.keywords.operands():
        is_supplied = is_kept or isinstance(call.function, Param | Each)
        return is_supplied and any(map(reads.history.holds_turns, call.given()))
    is_object = is_under_name(flow.path) or any(isinstance(use, Field) for use in call.uses)
    return is_kept and not is_object and not flow.tag.chooses
