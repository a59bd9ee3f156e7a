"""PTL401, where thinking blocks are rebuilt: one with no text is rebuilt too."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.blocks import Rebuilt
from ptlint.conversations.conversation import Conversation
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import called_name, entry, is_reference, operand
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.repair import Offer


def go_by_signature(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a thinking block that is rebuilt only if it has text: it is the signature that counts."""
    block = expect(problem.subject, Rebuilt).value
    code = patch.code(block)
    text, signature = (require(entry(block.syntax, key), f"`{key}`") for key in ("thinking", "signature"))
    require(problem.fact.place.function is block.place.function, "one function")
    seal = signature.values[0] if isinstance(signature, ast.BoolOp) else signature
    require(is_reference(seal) or called_name(seal) == "get", "a stored signature")
    words = text.values[0] if isinstance(text, ast.BoolOp) else text
    whole = expect(problem.fact.syntax, ast.expr)
    tested = only((each for each in _tested_parts(whole) if _is_about(each, words)), "test of the text")
    if isinstance(tested, ast.Compare):
        require(isinstance(tested.ops[0], ast.Is | ast.IsNot), "a test for None")
        tested = tested.left
    _swap(patch, code, tested, seal, whole)
    if words is text and not isinstance(text, ast.Name):
        patch.replace(code, text, code.of(text) + code.quoted(' or ""'))
    return Offer("Keep a thinking block that has a signature, whatever its text")


def _tested_parts(test: ast.expr) -> list[ast.expr]:
    match test:
        case ast.BoolOp():
            return [part for each in test.values for part in _tested_parts(each)]
        case ast.UnaryOp(op=ast.Not()):
            return _tested_parts(test.operand)
    return [test]


def _is_about(part: ast.expr, text: ast.expr) -> bool:
    def plain(node: ast.AST) -> str:
        return ast.unparse(node).replace(".get(", "[").replace("')", "']")

    return any(plain(each) == plain(text) for each in ast.walk(part) if isinstance(each, ast.expr))


def _swap(patch: Patch, code: Code, tested: ast.expr, seal: ast.expr, whole: ast.expr) -> None:
    joined = code.parent(tested)
    if not any(_is_about(each, seal) for each in _tested_parts(whole)):
        read = f"{code.of(seal.value)}.get({code.of(seal.slice)})" if isinstance(seal, ast.Subscript) else code.of(seal)
        patch.replace(code, tested, read)
    elif isinstance(joined, ast.BoolOp) and isinstance(joined.op, ast.And):
        patch.replace(
            code, joined, " and ".join(operand(code, each, "and") for each in joined.values if each is not tested)
        )
    else:
        raise NoFix("a test that can go")
