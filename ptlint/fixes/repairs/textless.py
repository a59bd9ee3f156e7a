"""PTL401, where thinking blocks are rebuilt: one with no text is rebuilt too."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.thinking.blocks import Content, Rebuilt
from ptlint.facts.records import Fact, Value
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import called_name, entry, is_reference, operand
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.repair import Offer


def go_by_signature(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a thinking block that is rebuilt only if it has text: it is the signature that counts."""
    block, fact = _block_and_test(conversation, problem)
    code = patch.code(block)
    text, signature = (require(entry(block.syntax, key), f"`{key}`") for key in ("thinking", "signature"))
    require(fact.place.function is block.place.function, "one function")
    seal = signature.values[0] if isinstance(signature, ast.BoolOp) else signature
    require(is_reference(seal) or called_name(seal) == "get", "a stored signature")
    words = text.values[0] if isinstance(text, ast.BoolOp) else text
    whole = expect(fact.syntax, ast.expr)
    tested = only((each for each in _tested_parts(whole) if _is_about(each, words)), "test of the text")
    if any(_is_about(each, seal) for each in _tested_parts(whole)):
        _remove_operand(patch, code, tested)
    else:
        require(not _is_set_between(code, seal, tested, block), "a signature that is known at the test")
        _accept_signature(patch, code, tested, _if_present(code, seal))
    if words is text and (isinstance(tested, ast.Compare) or isinstance(text, ast.Subscript)):
        patch.replace(code, text, _if_present(code, text) + code.quoted(' or ""'))
    return Offer("Keep a thinking block that has a signature, whatever its text")


def _block_and_test(conversation: Conversation, problem: Problem) -> tuple[Value, Fact]:
    if not isinstance(problem.subject, Content):
        return expect(problem.subject, Rebuilt).value, problem.fact
    items = [walk.item.value for walk in problem.subject.walks if walk.item]
    blocks = conversation.blocks
    block = only((each for each in blocks.rebuilt if each.value in items and each.type == "thinking"), "block")
    return block.value, require(blocks.needs_text(block), "a test of its text")


def _is_set_between(code: Code, read: ast.expr, test: ast.expr, block: Value) -> bool:
    nodes = (each for each in ast.walk(block.place.function.syntax) if isinstance(each, ast.expr))
    targets = [each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Store)]
    return any(code.start(test) < code.start(each) < code.start(read) and _is_about(read, each) for each in targets)


def _if_present(code: Code, read: ast.expr) -> str:
    return f"{code.of(read.value)}.get({code.of(read.slice)})" if isinstance(read, ast.Subscript) else code.of(read)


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


def _accept_signature(patch: Patch, code: Code, tested: ast.expr, seal: str) -> None:
    match tested:
        case ast.Compare(ops=[ast.Is()]):
            wider = f"{code.of(tested)} and not {seal}"
        case ast.Compare(ops=[ast.IsNot()]) | ast.Name() | ast.Attribute() | ast.Subscript() | ast.Call():
            wider = f"{code.of(tested)} or {seal}"
        case _:
            raise NoFix("a test for text")
    patch.replace(code, tested, f"({wider})" if isinstance(code.parent(tested), ast.BoolOp | ast.UnaryOp) else wider)


def _remove_operand(patch: Patch, code: Code, tested: ast.expr) -> None:
    joined = expect(code.parent(tested), ast.BoolOp)
    require(isinstance(joined.op, ast.And) and not isinstance(tested, ast.Compare), "a test that can go")
    others = (operand(code, each, "and") for each in joined.values if each is not tested)
    patch.replace(code, joined, " and ".join(others))
