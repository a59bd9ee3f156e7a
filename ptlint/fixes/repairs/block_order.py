"""PTL405: a turn's blocks keep their order, and its thinking keeps its text."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.thinking.blocks import Content
from ptlint.facts.records import Call, Copy, Copying, Mapping, Operation, Value, Write
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import entry, idle_without, is_reference, iterated, read_of, spreads
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.raw_blocks import is_read_elsewhere

_IN_ORDER = "Keep the blocks in the order in which they were returned"
_READ_BY_PLACE = "code that reads these blocks will find them in that order"


def stop_sorting(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    fact, code = problem.fact, patch.code(problem.fact)
    call = expect(fact.syntax, ast.Call)
    if isinstance(fact, Copy) and fact.kind is Copying.SORTED:
        patch.replace(code, call, f"list({code.of(call.args[0])})")
        flows = [flow for flow in conversation.history.of(Role.CONTENT) if flow.value is fact]
        return Offer(_IN_ORDER, _READ_BY_PLACE if any(map(is_read_elsewhere, flows)) else None)
    require(expect(fact, Call).spelled == "sort", "a sort")
    patch.remove(code, expect(code.parent(call), ast.Expr))
    return Offer(_IN_ORDER, _READ_BY_PLACE)


def stop_regrouping(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `thinking + others`, where both hold blocks of one list as they are."""
    content = expect(problem.subject, Content)
    whole = expect(content.flow.value, Value)
    require(
        len(content.walks) == len(content.pieces) and content.kept >= {Kind.TEXT, Kind.BLANK_TEXT},
        "nothing but the reply's blocks",
    )
    require(all(walk.item and walk.item.value is walk.element for walk in content.walks), "blocks as they are")
    require(all(walk.fact.place.function is whole.place.function for walk in content.walks), "one function")
    code, node = patch.code(whole), expect(whole.syntax, ast.expr)
    require(isinstance(whole, Operation) or (isinstance(node, ast.List) and node.elts), "lists that are joined")
    walked = [iterated(require(walk.loop, "a loop").syntax) for walk in content.walks]
    require(all(map(is_reference, walked)), "a list by name")
    patch.replace(code, node, f"list({only({code.of(each) for each in walked}, 'list')})")
    return Offer(_IN_ORDER, _READ_BY_PLACE if is_read_elsewhere(content.flow) else None)


def stop_altering(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For thinking text or a signature that is cut short or tidied."""
    require(problem.subject is None, "an altered block")
    fact, code = problem.fact, patch.code(problem.fact)
    if isinstance(fact, Write):
        patch.remove(code, idle_without(code, code.statement(fact.syntax)))
    else:
        expect(fact, Mapping)
        for key in ("thinking", "signature"):
            given = entry(fact.syntax, key)
            reads = [each for each in ast.walk(given) if read_of(each, key)] if given else []
            if given and given not in reads:
                original = (
                    code.of(reads[0])
                    if reads
                    else code.of(only(spreads(fact.syntax), "block")) + code.quoted(f'["{key}"]')
                )
                patch.replace(code, given, original)
    return Offer(
        "Keep the thinking text and its signature as they were returned", "the history then holds the whole text"
    )
