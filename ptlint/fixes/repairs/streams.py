"""PTL406: a stream reader keeps the signature, and the blocks that have no text."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.replies import StreamReader
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import is_reference, read_of, strings_in
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer


def read_signature(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """Adds a branch like the one for `thinking_delta`, where the block was opened by its start event."""
    reader = expect(problem.subject, StreamReader)
    require(not reader.reads_signature and conversation.thinking.replies.opens_thinking(reader), "a block that is open")
    code = patch.code(reader.function.module)
    branch = only((each for each in ast.walk(reader.function.syntax) if _is_for(each, "thinking_delta")), "branch")
    body: list[ast.stmt] = branch.body  # type: ignore[attr-defined]
    addition = only(
        (each for each in body if isinstance(each, ast.AugAssign) and read_of(each.target, "thinking")), "addition"
    )
    assert isinstance(addition, ast.AugAssign)
    require(read_of(addition.value, "thinking") and is_reference(addition.target), "text that is added as it comes")
    bound = {
        each.id
        for line in body
        for each in ast.walk(line)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }
    require(
        not any(isinstance(each, ast.Name) and each.id in bound for each in ast.walk(addition)),
        "a block found outside the branch",
    )
    store = " = ".join(_for_signature(code, each) for each in (addition.target, addition.value))
    if isinstance(branch, ast.If):
        heading, line = f"elif {code.of(branch.test)}:", branch.lineno
    else:
        pattern = expect(branch, ast.match_case).pattern
        heading, line = f"case {code.of(pattern)}:", pattern.lineno
    require(
        code.starts_line(body[0]) and code.rest_of_line(body[-1]).strip()[:1] in ("", "#"),
        "a branch on lines of its own",
    )
    at = code.line_start(body[-1].end_lineno or 0) + len(code.lines[(body[-1].end_lineno or 0) - 1])
    heading = heading.replace("thinking_delta", "signature_delta")
    patch.splice(code, at, at, f"\n{code.margin(line)}{heading}\n{code.margin(body[0].lineno)}{store}")
    return Offer("Keep `signature_delta`")


def _is_for(node: ast.AST, delta: str) -> bool:
    match node:
        case (
            ast.If(test=ast.Compare(ops=[ast.Eq()]) as test)
            | ast.match_case(pattern=ast.MatchValue() as test, guard=None)
        ):
            return delta in strings_in(test)
    return False


def _for_signature(code: Code, read: ast.expr) -> str:
    before, _, after = code.of(read).rpartition("thinking")
    return f"{before}signature{after}"


def open_at_start(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a reader that opens every block at its start event, other than a thinking block."""
    reader = expect(problem.subject, StreamReader)
    require(reader.reads_signature, "a reader of signatures")
    code = patch.code(reader.function.module)
    start = only((each for each in ast.walk(reader.function.syntax) if _is_for(each, "content_block_start")), "branch")
    branch = only((each for each in start.body if isinstance(each, ast.If)), "test")  # type: ignore[attr-defined]
    test = expect(branch.test, ast.Compare)
    require(
        isinstance(test.ops[0], ast.NotEq) and strings_in(test.comparators[0]) == {"thinking"},
        "a test that skips thinking",
    )
    require(
        isinstance(code.parent(problem.fact.syntax), ast.Call)
        and "setdefault" in code.of(code.statement(problem.fact.syntax)),
        "a block that is opened only if missing",
    )
    patch.unwrap(code, branch)
    return Offer("Open a thinking block at its start event, so that an empty one is kept")
