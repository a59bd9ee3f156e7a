"""PTL303: a summary leaves room for several more turns, and the turns kept after it lose their thinking."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.selections import Cut
from ptlint.conversations.history.roles import Phase
from ptlint.facts.outline import Function
from ptlint.facts.records import Copy, Slice, Value, Write
from ptlint.fixes.editing.borrowing import borrow
from ptlint.fixes.editing.brackets import call_lines
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import is_pure, is_reference, same
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.stores import has_tools, require_api_messages


def strip_tail(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    require_api_messages(conversation)
    cut = expect(problem.subject, Cut)
    tail = expect(cut.tail or expect(problem.fact, Write).key, Slice)  # the part that stays, or the part that goes
    function, code = tail.place.function, patch.code(tail)
    is_stored = any(conversation.history.is_store(flow) for flow in cut.flow.onward() if not flow.path)
    require(cut.flow.tag.phase is Phase.KEPT or is_stored, "a summary that is stored")
    require(not any(isinstance(use, Copy) for use in tail.uses), "the stored messages themselves")
    require(function is problem.fact.place.function and not _runs_in_background(conversation, function), "one step")
    node = expect(tail.syntax, ast.Subscript)
    bounds = expect(node.slice, ast.Slice)
    lower = require(bounds.lower if cut.tail else bounds.upper, "a tail")
    require(is_reference(node.value), "a list by name")
    helper = borrow(patch, code, "round_start" if has_tools(conversation) else "cut_point")
    if isinstance(lower, ast.Name):
        _move_named_cut(
            patch, code, function, node.value, expect(tail.lower if cut.tail else tail.upper, Value), helper
        )
    else:
        _name_cut(patch, code, function, node.value, lower, helper)
    statement, strip = code.statement(problem.fact.syntax), borrow(patch, code, "drop_thinking")
    is_stored_back = isinstance(statement, ast.Assign) and same(statement.targets[0], node.value)
    put = patch.after if is_stored_back or not cut.tail else patch.before
    put(code, statement, f"{strip}({code.of(node.value)})")
    risk = "less than half of the history is kept after the summary, and it loses its thinking"
    return Offer("Summarise in steps, and remove the kept turns' thinking", risk)


def _runs_in_background(conversation: Conversation, function: Function) -> bool:
    """A reply that is on its way during the swap would still be bound to the old turns."""
    calls = conversation.graph.calls
    sites = calls.callers(function)
    is_handed_over = len(calls.references(function)) > len(sites) or any(site.call.deferred for site in sites)
    texts = [site.call.place.function.text for site in sites]
    is_task = isinstance(function.syntax, ast.AsyncFunctionDef) and any(
        "_task(" in text or "ensure_future" in text for text in texts
    )
    return is_handed_over or is_task or any("Thread(" in text or ".submit(" in text for text in texts)


def _cut_point(code: Code, history: ast.expr, keep: ast.expr) -> tuple[str, str]:
    require(is_pure(keep), "a plain count")
    whole = code.of(history)
    count = f"({code.of(keep)})" if isinstance(keep, ast.BinOp) else code.of(keep)
    return whole, f"max(len({whole}) - {count}, len({whole}) // 2 + 1)"


def _name_cut(patch: Patch, code: Code, function: Function, history: ast.expr, lower: ast.expr, helper: str) -> None:
    """For `history[:-keep]` and `history[-keep:]`."""
    keep = expect(lower, ast.UnaryOp).operand
    slices = [
        each for each in ast.walk(function.syntax) if isinstance(each, ast.Subscript) and same(each.value, history)
    ]
    bounds = [
        bound
        for each in slices
        if isinstance(each.slice, ast.Slice)
        for bound in (each.slice.lower, each.slice.upper)
        if bound and same(bound, lower)
    ]
    require(len(bounds) > 1, "the summarised part cut at the same place")
    first = code.statement(min(bounds, key=code.start))
    later = code.block(first)
    require(all(any(each in later for each in code.ancestors(bound)) for bound in bounds), "one block")
    name = patch.fresh_name(code, code.scope(first), "cut", "cut_at")
    patch.before(code, first, *call_lines(code, first, f"{name} = {helper}", *_cut_point(code, history, keep)))
    for bound in bounds:
        patch.replace(code, bound, name)


def _move_named_cut(patch: Patch, code: Code, function: Function, history: ast.expr, cut: Value, helper: str) -> None:
    """For `cut = len(history) - keep`."""
    node = expect(cut.syntax, ast.BinOp)
    require(
        isinstance(node.op, ast.Sub) and ast.unparse(node.left) == f"len({ast.unparse(history)})",
        "a count from the end",
    )
    statement = expect(code.parent(node), ast.Assign)
    lines = call_lines(
        code,
        statement,
        f"{code.of(only(statement.targets, 'name'))} = {helper}",
        *_cut_point(code, history, node.right),
    )
    patch.replace_statement(code, statement, *lines)
