"""The messages and blocks that belong to a tool round, going by what they are given where they are made."""

import re
from collections.abc import Container

from ptlint.conversations.history.shapes import entries_of, label_of
from ptlint.conversations.thinking.chat import keys_of
from ptlint.facts.records import Const, Items, Param, Value
from ptlint.flow.calls import Frame
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph

_ROUND_KEYS = frozenset({"tool_call_id", "tool_calls", "tool_use_id", "toolResult", "toolUse"})
_HOLDS_MORE = re.compile("tool|call|think|reason|block|part|raw|native|provider|kwargs")


def is_of_round(graph: Graph, made: Value, frame: Frame | None) -> bool:
    keys = _ROUND_KEYS.intersection([*entries_of(graph, made), *(write.constant_key for write in made.writes())])
    return (
        any(_is_filled(graph, made, key, frame) for key in keys) or label_of(graph, made, "type", frame) == "tool_use"
    )


def has_plain_keys(graph: Graph, message: Value, frame: Frame | None, with_blocks: Container[object]) -> bool:
    keys = keys_of(graph, message)
    others = (key for key in keys if not isinstance(key, str) or key in with_blocks or _HOLDS_MORE.search(key))
    return not any(_is_filled(graph, message, key, frame) for key in others)


def _is_filled(graph: Graph, made: Value, key: object, frame: Frame | None) -> bool:
    """False where a helper that makes any turn is given nothing for the key."""
    written = [each.write.value for each in graph.mutations.of(made, ()) if each.write.constant_key == key]
    given = [each for each in (entries_of(graph, made).get(str(key)), *written) if each]
    flows = (flow for each in given for flow in graph.trace(each, (), frame, NEARBY_STEPS))
    return not given or not all(_brings_nothing(graph, flow) for flow in flows)


def _brings_nothing(graph: Graph, flow: Flow[None]) -> bool:
    match flow.value:
        case Const() | Items() if not flow.path:
            is_empty = not (flow.value.value if isinstance(flow.value, Const) else flow.value.items)
            return is_empty and not graph.mutations.of(flow.value, ())
        case Param() if not flow.frame and not graph.calls.callers(flow.value.place.function):
            return False
    return bool(flow.fact and flow.sources) and not flow.path
