"""Repairs of tool calls that lack a result, and of results that lack a call.

The API refuses such a history, so no thinking was ever made after the fault, and mending it edits nothing.
"""

import re

from ptlint.conversations.timing.expressions import is_operation
from ptlint.conversations.timing.picks import picks_by_age
from ptlint.conversations.timing.positions import Condition, Positions
from ptlint.facts.records import Call, Const, Fact, Field, Param, Value, Write
from ptlint.flow.calls import Frame

_LINKS = frozenset({"tool_use_id", "tool_call_id", "toolUseId", "call_id"})
_WHAT_A_CALL_DOES = frozenset({"input", "arguments", "args"})
_SHORTENS = re.compile(r"trim|compact|truncat|window")
_FAULT = re.compile(r"orphan|dangling|unpaired|unanswered|unmatched|repair|missing_tool", re.IGNORECASE)


def is_repair(positions: Positions, edit: Fact, conditions: list[Condition], frame: Frame | None) -> bool:
    if is_named_repair(edit):
        return True
    if positions.is_moving(conditions):
        return False
    if _FAULT.search(edit.place.function.docstring.partition("\n")[0]):
        return True
    added = [(edit.value, frame)] if isinstance(edit, Write) and edit.value else []
    tests = [(guard.test, at) for guard, at in conditions]
    return any(_matches_ids(positions, positions.inputs(*each)) for each in tests + added)


def is_named_repair(edit: Fact) -> bool:
    name = edit.place.function.name
    return bool(_FAULT.search(name)) and not _SHORTENS.search(name)


def _matches_ids(positions: Positions, inputs: list[Value]) -> bool:
    """Whether a test looks up the ids of calls among those of results, or the reverse, and asks nothing else."""
    keys = {each.key for each in inputs if isinstance(each, Field)}
    keys.update(each.value for each in inputs if isinstance(each, Const) and isinstance(each.value, str))
    if any(map(picks_by_age, inputs)):
        return False
    names = [each.name for each in inputs] + [each.spelled for each in inputs if isinstance(each, Call)]
    if any(_FAULT.search(name) for name in names if name):
        return True
    if keys.isdisjoint(_LINKS) or not any(is_operation(each, "in", "not in", "-") for each in inputs):
        return False
    sets = [each.operands()[-1] for each in inputs if is_operation(each, "in", "not in")]
    is_given = any(isinstance(each, Param) or (isinstance(each, Field) and each.attribute) for each in sets)
    return not is_given and keys.isdisjoint(_WHAT_A_CALL_DOES) and not any(map(_asks_for_tool, inputs))


def _asks_for_tool(test: Value) -> bool:
    compared = test.operands() if is_operation(test, "==", "!=", "in", "not in") else ()
    return any(isinstance(each, Field) and each.key in ("name", "tool_name") for each in compared)
