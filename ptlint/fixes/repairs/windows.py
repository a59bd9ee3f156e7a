"""PTL301 and 302, where the turns to keep are picked: by slices, by a budget or by a bounded deque."""

import ast
from typing import NamedTuple

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.edits.selections import Cut
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.history.walk import Turn
from ptlint.facts.outline import Class
from ptlint.facts.records import Call, Const, Copy, Index, Items, Operation, Slice, Spread, Value, Write
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import called_name, can_run_before, entry, is_pure, is_reference, same
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.halving import HALVING, cut_of, halving_call, is_by_size, limit_of, require_lasting, when_over
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.homes import constructor_line
from ptlint.fixes.sites.trails import argument_node
from ptlint.flow.slots import Slot


class Window(NamedTuple):
    """`history[:head] + history[-tail:]`, with each part as it is written."""

    base: Value
    history: ast.expr
    head: str
    tail: ast.expr


def halve_for_slices(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    cut, whole = cut_of(conversation, problem), expect(problem.fact, Value)
    code = patch.code(whole)
    window = _window(code, whole)
    history, node = code.of(window.history), _with_its_condition(code, expect(whole.syntax, ast.expr), window.history)
    require(can_run_before(code, node) and is_pure(window.tail), "a plain statement")
    statement = code.statement(node)
    is_stored_back = (
        isinstance(statement, ast.Assign) and statement.value is node and _stores(statement, window.history)
    )
    is_guarded = is_by_size(conversation, whole, cut)
    require_lasting(conversation, cut, window.base, whole, is_guarded)
    call = halving_call(conversation, patch, code, statement, history, window.head, code.of(window.tail))
    lines = call if is_guarded else when_over(code, history, limit_of(window.head, code.of(window.tail)), call)
    if is_stored_back:
        patch.replace_statement(code, statement, *lines)
    else:
        patch.before(code, statement, *lines)
        is_changed = cut.flow.tag.phase is Phase.WIRE and conversation.graph.mutations.of(whole, ())
        patch.replace(
            code, node, f"list({history})" if is_changed and not conversation.history.is_store(cut.flow) else history
        )
    return HALVING


def _window(code: Code, whole: Value) -> Window:
    *heads, tail = _parts(whole)
    last = expect(tail, Slice)
    syntax = expect(last.syntax, ast.Subscript)
    bounds = expect(syntax.slice, ast.Slice)
    lower = expect(bounds.lower, ast.UnaryOp)
    require(
        isinstance(lower.op, ast.USub) and not (bounds.upper or bounds.step) and is_reference(syntax.value),
        "the last few",
    )
    require(
        last.place.function is whole.place.function and (last is whole or len(last.uses) == 1), "a tail with one use"
    )
    head = _head(code, only(heads, "head"), syntax.value) if heads else ""
    return Window(last.base, syntax.value, head, lower.operand)


def _parts(whole: Value) -> list[Value]:
    match whole:
        case Operation(operator="+") | Items():
            return [part for each in whole.operands() for part in _parts(each)]
        case Spread():
            return _parts(whole.base)
    return [whole]


def _head(code: Code, head: Value, history: ast.expr) -> str:
    syntax = expect(head.syntax, ast.Subscript)
    require(same(syntax.value, history), "the same list")
    match head, syntax.slice:
        case Index(index=Const(value=0)), _:
            return "1"
        case Slice(), ast.Slice(lower=None | ast.Constant(value=0), upper=ast.expr() as upper) if is_pure(upper):
            return code.of(upper)
    raise NoFix("the first few")


def _with_its_condition(code: Code, node: ast.expr, history: ast.expr) -> ast.expr:
    """The whole of `window if len(history) > n else history`."""
    match code.parent(node):
        case ast.IfExp(test=ast.Compare(left=left)) as choice if called_name(left) == "len":
            require(any(same(arm, history) for arm in (choice.body, choice.orelse)), "the history as the other arm")
            return choice
    return node


def _stores(statement: ast.Assign, history: ast.expr) -> bool:
    target = only(statement.targets, "target")
    is_refill = isinstance(target, ast.Subscript) and ast.unparse(target.slice) == ":" and same(target.value, history)
    return is_refill or same(target, history)


def halve_for_walk(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a function that walks back through the history until a budget is spent."""
    cut = cut_of(conversation, problem)
    call = _call_for_window(conversation, cut)
    stored = only((each for each in call.arguments if conversation.history.holds_turns(each)), "history")
    code, node = patch.code(call), expect(call.syntax, ast.expr)
    argument = require(argument_node(call, stored), "the history by name")
    require(is_reference(argument) and can_run_before(code, node), "a plain call")
    require_lasting(conversation, cut._replace(flow=_flow_of(cut, call)), stored, call, False)
    statement, history = code.statement(node), code.of(argument)
    name = patch.fresh_name(code, code.scope(node), "fitting")
    halving = [code.indent + line for line in halving_call(conversation, patch, code, statement, history, "", name)]
    patch.before(code, statement, f"{name} = len({code.of(node)})", f"if {name} < len({history}):", *halving)
    patch.replace(code, node, history)
    return HALVING


def _call_for_window(conversation: Conversation, cut: Cut) -> Call:
    """The call that returns the newest messages as they are, in a list that nothing changes afterwards."""
    frame, graph = require(cut.flow.frame, "a function of its own"), conversation.graph
    walk, call = only(conversation.history.pieces(cut.flow), "loop"), frame.site.call
    require(walk.item and walk.item.value is walk.element, "messages that are passed on as they are")
    returned = [flow.value for flow in graph.origins(call)]
    require(returned == [cut.flow.value] and not frame.outer, "a function that returns the window")
    require(not any(isinstance(use, Write) and use.target is call for use in call.uses), "no later change")
    return call


def _flow_of(cut: Cut, call: Call) -> Turn:
    return only((flow for flow in cut.flow.onward() if flow.value is call), "use")


def halve_for_deque(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `self.history = deque(maxlen=limit)`."""
    cut, made = cut_of(conversation, problem), expect(problem.fact, Copy)
    slot = only({flow.value for flow in cut.flow.onward() if isinstance(flow.value, Slot)}, "attribute")
    assert isinstance(slot, Slot)
    owner, code = expect(slot.owner, Class), patch.code(made)
    birth, receiver = constructor_line(conversation, patch, slot)
    bound = require(entry(made.syntax, "maxlen"), "a bound by keyword")
    require(getattr(birth, "value", None) is made.syntax and code.count("maxlen") == 1, "one bounded deque")
    send = only((each.call for each in conversation.history.route.sends.values() if each.homes), "send")
    require(
        send.place.function.owner is owner and can_run_before(code, expect(send.syntax, ast.expr)),
        "a send in the same class",
    )
    statement, history, limit = code.statement(send.syntax), f"{receiver}.{slot.name}", code.of(bound)
    require(history in code.of(statement), "the deque read by the send")
    if any(
        isinstance(each, ast.Name) and each.id in conversation.graph.project.body(made.place.function).bindings
        for each in ast.walk(bound)
    ):
        require(not code.has_word(f"{slot.name}_limit"), "a free name")
        patch.after(code, birth, f"{history}_limit = {limit}")
        limit = f"{history}_limit"
    _make_list(patch, code, birth, expect(made.syntax, ast.Call))
    halving = halving_call(conversation, patch, code, statement, history, "", limit)
    patch.before(code, statement, *when_over(code, history, limit, halving))
    return HALVING


def _make_list(patch: Patch, code: Code, birth: ast.stmt, deque: ast.Call) -> None:
    require(
        not any(map(code.has_word, ("appendleft", "extendleft", "popleft", "rotate"))), "nothing that only a deque has"
    )
    patch.replace(code, deque, f"list({code.of(only(deque.args, 'list'))})" if deque.args else "[]")
    if isinstance(birth, ast.AnnAssign):
        kind = birth.annotation
        patch.replace(code, kind.value if isinstance(kind, ast.Subscript) else kind, "list")
