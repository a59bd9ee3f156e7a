"""Where turns are read back from storage."""

from collections.abc import Container
from itertools import islice
from typing import Any

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Role, Tag
from ptlint.facts.records import Call, Copy, Copying, Field, Index, Value, is_called
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Flow, Graph
from ptlint.knowledge.containers import DOCUMENT_STORES, LOADING_CALL, SHELVES

_MOST_STEPS_TO_FILE = 20
_MOST_STEPS_TO_RECORD = 120
_MOST_FIELDS = 4


def is_load(graph: Graph, flow: Flow[Tag]) -> bool:
    """A whole history that is decoded is a saved one. A single turn may be a reply, so its text must be stored."""
    is_whole = flow.tag.role is Role.HISTORY
    if isinstance(flow.value, Field | Index):
        return is_whole and not flow.path and reads_shelf(graph, flow.value)
    if isinstance(flow.value, Call) and flow.value.spelled in DOCUMENT_STORES and not graph.calls.callees(flow.value):
        return bool(flow.sources)
    if isinstance(flow.value, Call):
        return is_whole and not flow.path and not flow.sources and reads_storage(flow.value)
    if not _is_copy(flow, Copying.DECODED) or any(_is_copy(each, Copying.ENCODED) for each in flow.sources):
        return False  # `loads(dumps(history))` is only a deep copy
    if "messages" in flow.path and not is_read_by_name(flow):
        return False
    if is_whole or (flow.tag.role is Role.MESSAGE and not flow.path):
        return True
    return flow.tag.role is Role.MESSAGE and _is_from_storage(flow)


def is_read_by_name(flow: Flow[Any]) -> bool:
    """False for extra options, in which `messages` is sought only because they are merged into the body."""
    names = (each.value.key if isinstance(each.value, Field) else each.value.name for each in flow.onward())
    return "messages" in names


def loads_behind(graph: Graph, message: Value, frame: Frame | None, sends: Container[object]) -> list[Flow[None]]:
    """Where the data comes from, for a turn that is made again from a stored record and not from a reply."""
    fields = [each for each in computed_from([message]) if isinstance(each, Field)]
    found: list[Flow[None]] = []
    for field in [each for each in fields if not is_called(each)][:_MOST_FIELDS]:
        flows = graph.trace(field, (), frame, _MOST_STEPS_TO_RECORD)
        if any(flow.value in sends for flow in flows):
            return []
        found += [flow for flow in flows if _is_copy(flow, Copying.DECODED) and _is_from_storage(flow)]
    return found


def _is_from_storage(decoded: Flow[Any]) -> bool:
    return any(reads_storage(each.value) for each in islice(decoded.upstream(), _MOST_STEPS_TO_FILE))


def reads_shelf(graph: Graph, read: object) -> bool:
    return isinstance(read, Field | Index) and not SHELVES.isdisjoint(graph.targets.externals(read.base))


def reads_storage(call: object) -> bool:
    while isinstance(call, Call) and not LOADING_CALL.fullmatch(call.spelled):  # `path.read_text().splitlines()`
        call = next(iter(call.function.operands()), call.function)
    return isinstance(call, Call)


def _is_copy(flow: Flow[Any], kind: Copying) -> bool:
    return isinstance(flow.value, Copy) and flow.value.kind is kind
