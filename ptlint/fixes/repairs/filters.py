"""PTL401 and 402: every block of a reply gets past the filter, other than blank text."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.filters import guards_in_loop
from ptlint.conversations.history.lists import Piece
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.thinking.blocks import Content
from ptlint.facts.records import Call, Copy, Guard, Value, Write
from ptlint.fixes.editing.brackets import remove_test
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import called_name, is_pure, names_in, operand, same, strings_in
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.raw_blocks import is_read_elsewhere, require_api_blocks, type_of
from ptlint.fixes.sites.stores import has_tools

_THINKING_WORDS = frozenset({"type", "thinking", "redacted_thinking", "signature", "data", ""})


def widen_filter(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For one test that decides whether a block is passed on whole."""
    content = expect(problem.subject, Content)
    walk = only(content.walks, "loop")
    element, write = api_block(conversation, walk), expect(walk.fact, Write)
    require(_is_whole(write.value, element), "blocks that are passed on whole")
    code = patch.code(write)
    block, test, keeps = _test_of(code, write, walk)
    lost = _lost_types(conversation, content, test)
    if lost is None and Kind.BLANK_TEXT in content.kept:
        _remove_filter(patch, code, test)
    else:
        kind = type_of(conversation, code, test, block, element)
        patch.replace(code, test, _widened(code, kind, test, lost, keeps))
    return passing_through(content)


def api_block(conversation: Conversation, walk: Piece) -> Value:
    element = require(walk.element, "an element")
    require_api_blocks(conversation, element)
    return element


def _is_whole(item: Value | None, element: Value) -> bool:
    while isinstance(item, Copy | Call):
        item = item.base if isinstance(item, Copy) else item.meaning
    return item is element


def _test_of(code: Code, write: Write, walk: Piece) -> tuple[ast.expr, ast.expr, bool]:
    """The loop's variable, its one test, and whether a block is kept when that is true."""
    match write.syntax:
        case ast.ListComp(generators=[clause]) | ast.GeneratorExp(generators=[clause]):
            return expect(clause.target, ast.Name), only(clause.ifs, "test"), True
        case ast.Call(args=[ast.Lambda() as chooser, _]) if called_name(write.syntax) == "filter":
            name = only(chooser.args.args, "parameter").arg
            uses = [each for each in ast.walk(chooser.body) if isinstance(each, ast.Name) and each.id == name]
            return uses[0], chooser.body, True
    loop = expect(require(walk.loop, "a loop").syntax, ast.For)
    guard: Guard = only(guards_in_loop(write, walk.loop), "test")
    branch = only(
        (each for each in loop.body if isinstance(each, ast.If) and guard.test.syntax in ast.walk(each.test)), "branch"
    )
    skips = [type(each) for each in branch.body] == [ast.Continue]
    require(not branch.orelse and (skips or branch.body == [code.statement(write.syntax)]), "a test that only filters")
    require(not skips or loop.body[-2:] == [branch, code.statement(write.syntax)], "nothing else after the test")
    return expect(loop.target, ast.Name), branch.test, not skips


def _lost_types(conversation: Conversation, content: Content, test: ast.expr) -> list[str] | None:
    """The types to let through as well, or None if that is all but text."""
    kept = content.kept
    require(Kind.TEXT in kept, "a filter that keeps text")
    if Kind.OTHER not in kept:
        require(Kind.TOOL_USE in kept or not has_tools(conversation), "no tool calls that are left out on purpose")
        require(is_pure(test) or Kind.BLANK_TEXT not in kept, "a test that can go")
        return None
    require(Kind.THINKING in kept or not conversation.cuts.all, "no removal meant for a cut")
    if _is_only_about_thinking(test) and kept >= frozenset(Kind) - SIGNED:
        return None
    kinds = {"thinking": Kind.EMPTY_THINKING, "redacted_thinking": Kind.REDACTED}
    return [name for name, kind in kinds.items() if kind not in kept]


def _is_only_about_thinking(test: ast.expr) -> bool:
    reads_one_block = len(names_in(test) - {"getattr", "isinstance", "dict"}) == 1
    return reads_one_block and strings_in(test) <= _THINKING_WORDS and "thinking" in ast.unparse(test)


def _remove_filter(patch: Patch, code: Code, test: ast.expr) -> None:
    holder = code.parent(test)
    if isinstance(holder, ast.comprehension):
        whole = code.ancestors(test)[1]
        if isinstance(whole, ast.ListComp) and same(whole.elt, holder.target):
            patch.replace(code, whole, f"list({code.of(holder.iter)})")
        else:
            remove_test(patch, code, holder)
    elif isinstance(holder, ast.Lambda):
        call = expect(code.parent(holder), ast.Call)
        patch.replace(code, call, code.of(call.args[1]))
    elif isinstance(expect(holder, ast.If).body[0], ast.Continue):
        patch.remove(code, expect(holder, ast.If))
    else:
        patch.unwrap(code, expect(holder, ast.If))


def _widened(code: Code, kind: str, test: ast.expr, lost: list[str] | None, keeps: bool) -> str:
    if lost is None:
        passes, held = '!= "text"', '== "text"'
    elif len(lost) == 1:
        passes, held = f'== "{lost[0]}"', f'!= "{lost[0]}"'
    else:
        passes, held = (f'{word} ("thinking", "redacted_thinking")' for word in ("in", "not in"))
    joint = "or" if keeps else "and"
    return f"{kind} {code.quoted(passes if keeps else held)} {joint} {operand(code, test, joint)}"


def passing_through(content: Content) -> Offer:
    is_new = not content.kept & SIGNED or is_read_elsewhere(content.flow)
    risk = "code that reads these blocks will meet thinking blocks among them" if is_new else None
    return Offer("Pass thinking and unknown blocks through as they were returned", risk)
