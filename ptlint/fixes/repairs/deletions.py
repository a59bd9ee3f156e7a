"""PTL301 and 302, where turns are deleted from the stored list."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.facts.records import Action, Value, Write
from ptlint.fixes.editing.borrowing import borrow
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import called_name, is_pure, is_reference, same, strings_in
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.halving import HALVING, cut_of, halving_call, is_by_size, limit_of, own_guards, when_over
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.stores import has_tools, is_stored_list


def halve_for_deletion(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `del` and `pop` on the stored list, once it has grown too long."""
    cut, write = cut_of(conversation, problem), expect(problem.fact, Write)
    code = patch.code(write)
    statement = code.statement(write.syntax)
    history, head, tail = _deletion(code, write, statement)
    _require_stored_list(conversation, write)
    outer, repeats, name = code.parent(statement), _repeats(code, statement), code.of(history)
    if isinstance(outer, ast.While):
        require(len(outer.body) == len(repeats) + 1 and not outer.orelse, "a loop that only deletes")
        if limit := _limit_in(code, outer.test, history):
            call = halving_call(conversation, patch, code, outer, name, head, limit)
            patch.replace_statement(code, outer, *when_over(code, name, limit, call))
            return HALVING
    call = halving_call(conversation, patch, code, statement, name, head, tail)
    if not is_by_size(conversation, write, cut):
        call = when_over(code, name, limit_of(head, require(tail, "a cut by size")), call)
    elif isinstance(outer, ast.While):
        call = [f"if not {only(call, 'line')}:", f"{code.indent}break"]
    else:
        loops, function = write.place.loops, write.place.function
        require(all(conversation.cadence.is_turn_loop(loop, function) for loop in loops), "no other loop")
    patch.replace_statement(code, statement, *call)
    for repeat in repeats:
        patch.remove(code, repeat)
    return HALVING


def _require_stored_list(conversation: Conversation, write: Write) -> None:
    require(is_stored_list(conversation, write.target), "the list that is kept")
    made = [each.syntax for each in conversation.history.lists if isinstance(each, Value)]
    require("deque" not in map(called_name, made), "a list, which can be sliced")


def _limit_in(code: Code, test: ast.expr, history: ast.expr) -> str | None:
    """The `n` of `len(history) > n`. A test that a user turn comes first may go with it, as a halving sees to that."""
    match test:
        case ast.BoolOp(op=ast.Or(), values=[size, ast.Compare() as first]) if strings_in(first) <= {
            "role",
            "user",
            "assistant",
        }:
            return _limit_in(code, size, history) if "role" in strings_in(first) else None
        case ast.Compare(left=ast.Call(args=[counted]) as size, ops=[ast.Gt()], comparators=[limit]):
            is_count = called_name(size) == "len" and same(counted, history)
            return code.of(limit) if is_count and is_pure(limit) else None
    return None


def _deletion(code: Code, write: Write, statement: ast.stmt) -> tuple[ast.expr, str, str]:
    """The list, how many of its first messages stay, and how many of its last if that is written."""
    start: ast.expr | None
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=history, attr="pop"), args=[ast.Constant() as index])):
            start, end = index, None
        case ast.Delete(targets=[ast.Subscript(value=history, slice=ast.Constant() as index)]):
            start, end = index, None
        case ast.Delete(targets=[ast.Subscript(value=history, slice=ast.Slice(lower=lower, upper=end, step=None))]):
            start = lower
        case _:
            raise NoFix("a plain deletion")
    require(is_reference(history) and (start is None or is_pure(start)), "a list by name")
    head = code.of(start) if start and code.of(start) != "0" else ""
    return history, head, code.of(end.operand) if isinstance(end, ast.UnaryOp) and is_pure(end) else ""


def _repeats(code: Code, statement: ast.stmt) -> list[ast.stmt]:
    """The same deletion again, as when a question and its answer are popped."""
    return [each for each in code.block(statement) if each is not statement and same(each, statement)]


def strip_after_command(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a deletion that the user asks for: it stays as it is."""
    cut, write = cut_of(conversation, problem), expect(problem.fact, Write)
    code = patch.code(write)
    statement = code.statement(write.syntax)
    history, _, _ = _deletion(code, write, statement)
    require(write.action is Action.SPLICE and is_stored_list(conversation, write.target), "a range of the stored list")
    require(_is_occasional(conversation, write) and not is_by_size(conversation, write, cut), "an occasional edit")
    patch.after(code, statement, f"{borrow(patch, code, 'drop_thinking')}({code.of(history)})")
    return Offer("Remove the thinking once, at the cut", "the turns that are kept lose their thinking")


def _is_occasional(conversation: Conversation, write: Write) -> bool:
    """Neither on every request nor between two tool rounds."""
    callers = [site.call for site in conversation.graph.calls.callers(write.place.function)]
    on_spine = [each for each in (write, *callers) if each.place.function in conversation.cadence.spine]
    in_rounds = has_tools(conversation) and any(each.place.loops for each in on_spine)
    return not (write.place.loops or in_rounds) and all(own_guards(conversation, each) for each in on_spine)
