"""PTL406: a stream reader keeps the signature, and the blocks that have no text."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.thinking.replies import StreamReader
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import called_name, is_reference, names_in, read_of, strings_in
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer

Branch = ast.If | ast.match_case


def read_signature(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """Adds a branch like the one for `thinking_delta`, where the block was opened by its start event."""
    reader = expect(problem.subject, StreamReader)
    require(not reader.reads_signature and conversation.thinking.replies.opens_thinking(reader), "a block that is open")
    require(_opens_every_block(reader), "no loss of redacted thinking, which would leave a gap")
    code, branch = patch.code(reader.function.module), _branch(reader, "thinking_delta")
    addition, last = _addition(branch), branch.body[-1]
    require(code.starts_line(branch.body[0]) and code.rest_of_line(last).strip()[:1] in ("", "#"), "lines of its own")
    keyword, test = ("elif", branch.test) if isinstance(branch, ast.If) else ("case", branch.pattern)
    heading = f"{keyword} {code.of(test)}:".replace("thinking_delta", "signature_delta")
    store = " = ".join(_for_signature(code, each) for each in (addition.target, addition.value))
    at = code.end(last) + len(code.rest_of_line(last))
    patch.splice(code, at, at, f"\n{code.margin(test.lineno)}{heading}\n{code.margin(addition.lineno)}{store}")
    return Offer("Keep `signature_delta`")


def _branch(reader: StreamReader, word: str) -> Branch:
    branches = (each for each in ast.walk(reader.function.syntax) if isinstance(each, Branch))
    return only((each for each in branches if _is_for(each, word)), f"branch for `{word}`")


def _is_for(branch: Branch, word: str) -> bool:
    match branch:
        case ast.If(test=ast.Compare(ops=[ast.Eq()]) as test):
            return word in strings_in(test)
        case ast.match_case(pattern=ast.MatchValue() as pattern, guard=None):
            return word in strings_in(pattern)
    return False


def _opens_every_block(reader: StreamReader) -> bool:
    body = _branch(reader, "content_block_start").body
    words = {word for statement in body for word in strings_in(statement)}
    tests = [each for statement in body for each in ast.walk(statement) if isinstance(each, ast.If)]
    has_else = any(each.orelse and not isinstance(each.orelse[0], ast.If) for each in tests)
    return has_else or "redacted_thinking" in words or "thinking" not in words


def _addition(branch: Branch) -> ast.AugAssign:
    """The `block["thinking"] += delta.thinking`, of names that another branch can use too."""
    additions = (each for each in branch.body if isinstance(each, ast.AugAssign) and read_of(each.target, "thinking"))
    addition = only(additions, "addition")
    require(read_of(addition.value, "thinking") and is_reference(addition.target), "text that is added as it comes")
    names = (each for statement in branch.body for each in ast.walk(statement) if isinstance(each, ast.Name))
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    require(bound.isdisjoint(names_in(addition)), "a block found outside the branch")
    return addition


def _for_signature(code: Code, read: ast.expr) -> str:
    before, _, after = code.of(read).rpartition("thinking")
    return f"{before}signature{after}"


def open_at_start(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a reader that opens every block at its start event, other than a thinking block."""
    reader = expect(problem.subject, StreamReader)
    require(reader.reads_signature, "a reader of signatures")
    code = patch.code(reader.function.module)
    branch = only((each for each in _branch(reader, "content_block_start").body if isinstance(each, ast.If)), "test")
    test = expect(branch.test, ast.Compare)
    require(isinstance(test.ops[0], ast.NotEq) and strings_in(test.comparators[0]) == {"thinking"}, "thinking skipped")
    require(called_name(code.parent(problem.fact.syntax)) == "setdefault", "a block that is opened only if missing")
    patch.unwrap(code, branch)
    return Offer("Open a thinking block at its start event, so that an empty one is kept")
