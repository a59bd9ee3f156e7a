"""Where turns are read back from storage."""

from itertools import islice

from ptlint.conversations.history.roles import Role, Tag
from ptlint.facts.records import Call, Copy, Copying
from ptlint.flow.graph import Flow
from ptlint.knowledge.containers import LOADING_CALL

_MOST_STEPS_TO_FILE = 20


def is_load(flow: Flow[Tag]) -> bool:
    """A whole history that is decoded is a saved one. A single turn may be a reply, so its text must be stored."""
    is_whole = flow.tag.role is Role.HISTORY
    if isinstance(flow.value, Call):
        return is_whole and not flow.path and not flow.sources and _reads_storage(flow)
    if not _is_copy(flow, Copying.DECODED) or any(_is_copy(each, Copying.ENCODED) for each in flow.sources):
        return False  # `loads(dumps(history))` is only a deep copy
    if is_whole or (flow.tag.role is Role.MESSAGE and not flow.path):
        return True
    return flow.tag.role is Role.MESSAGE and any(map(_reads_storage, islice(flow.upstream(), _MOST_STEPS_TO_FILE)))


def _reads_storage(flow: Flow[Tag]) -> bool:
    call = flow.value
    while isinstance(call, Call) and not LOADING_CALL.fullmatch(call.spelled):  # `path.read_text().splitlines()`
        call = next(iter(call.function.operands()), call.function)
    return isinstance(call, Call)


def _is_copy(flow: Flow[Tag], kind: Copying) -> bool:
    return isinstance(flow.value, Copy) and flow.value.kind is kind
