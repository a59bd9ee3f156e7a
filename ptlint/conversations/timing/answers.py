"""Where a harness files its answers, which shows where the next run's turns come from."""

from collections.abc import Hashable

from ptlint.conversations.history.shapes import is_built, label_of
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import Call, Const, Field
from ptlint.flow.graph import Graph


def files_answer(graph: Graph, call: Call) -> bool:
    """As `add("assistant", text)`, `add_assistant(text)` and `add({"role": "assistant", ...})` do."""
    given = call.given()
    if not given or is_built(graph, call):
        return False
    roles = [each.value if isinstance(each, Const) else label_of(graph, each, "role", None) for each in given]
    return "assistant" in roles or ("assistant" in call.spelled and not call.uses)


def keeper_of(graph: Graph, access: Call | Field) -> Hashable:
    """The attribute that is read, the object that a method is called on, or the module of a function."""
    if isinstance(access, Field):
        return spelling_of(access)
    if isinstance(access.function, Field):
        return spelling_of(access.function.base)
    return next((site.function.module for site in graph.calls.callees(access)), access.spelled)
