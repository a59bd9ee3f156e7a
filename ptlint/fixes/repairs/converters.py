"""PTL402, where the known types of block are rebuilt: the others are added as they are."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.thinking.blocks import Content
from ptlint.facts.records import Call, Value, Write
from ptlint.fixes.editing.brackets import remove_test
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import is_pure, read_of, same, strings_in
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.filters import api_block, passing_through
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.raw_blocks import type_of
from ptlint.fixes.sites.stores import has_tools

_NAMED_KINDS = (Kind.TEXT, Kind.TOOL_USE, Kind.THINKING, Kind.REDACTED)


def keep_other_blocks(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a loop that rebuilds the types it knows: the rest are added as they are."""
    content = expect(problem.subject, Content)
    _require_known_types(conversation, content)
    walk = content.walks[0]
    only({(each.loop, expect(each.fact, Write).target) for each in content.walks}, "loop and list")
    element, code = api_block(conversation, walk), patch.code(walk.fact)
    loop = require(walk.loop, "a loop").syntax
    handled = [kind.value for kind in _NAMED_KINDS if kind in content.kept]
    if isinstance(walk.fact.syntax, ast.ListComp):
        _convert_the_rest(conversation, patch, code, walk.fact.syntax, content, element)
        return passing_through(content)
    loop = expect(loop, ast.For)
    block = expect(loop.target, ast.Name)
    kind = type_of(conversation, code, loop, block, element)
    target = expect(expect(expect(walk.fact.syntax, ast.Call).func, ast.Attribute).value, ast.Name)
    addition = f"{target.id}.append({_as_stored(conversation, content, element, block.id, kind)})"
    tested = _tested_types(loop, block)
    require(tested <= {each.value for each in _NAMED_KINDS}, "only the usual types")
    if _is_open_chain(code, loop, kind) and tested == set(handled):
        patch.after(code, loop.body[-1], "else:", code.indent + addition)
    else:
        listed = code.quoted(", ".join(f'"{name}"' for name in handled))
        test = f"{kind} not in ({listed})" if len(handled) > 1 else f"{kind} != {listed}"
        patch.before(code, loop.body[0], f"if {test}:", code.indent + addition)
    return passing_through(content)


def _require_known_types(conversation: Conversation, content: Content) -> None:
    kept = content.kept
    require(Kind.OTHER not in kept and len(content.walks) == len(content.pieces), "a list of known types")
    require((Kind.THINKING in kept) == (Kind.EMPTY_THINKING in kept), "no test of the thinking text")
    require(Kind.TEXT in kept and (Kind.TOOL_USE in kept or not has_tools(conversation)), "all that the reply says")


def _tested_types(around: ast.AST, block: ast.Name) -> set[str]:
    comparisons = [each for each in ast.walk(around) if isinstance(each, ast.Compare)]
    tests = [
        test for each in comparisons if same(read_of(each.left, "type") or each, block) for test in each.comparators
    ]
    patterns = [each for each in ast.walk(around) if isinstance(each, ast.MatchValue)]
    return {word for each in (*tests, *patterns) for word in strings_in(each)}


def _is_open_chain(code: Code, loop: ast.For, kind: str) -> bool:
    """Whether the loop ends in an `if` chain on the type alone that has no `else`."""
    branch = loop.body[-1]
    if any(isinstance(each, ast.Continue) for each in ast.walk(loop)):
        return False
    while isinstance(branch, ast.If) and isinstance(branch.test, ast.Compare) and code.of(branch.test.left) == kind:
        if not branch.orelse:
            return True
        if not code.of(branch := branch.orelse[0]).startswith("elif"):
            break
    return False


def _as_stored(conversation: Conversation, content: Content, element: Value, block: str, kind: str) -> str:
    """The block itself, or a plain dict where the list holds those."""
    graph = conversation.graph
    stored = (flow.value for each in content.walks if each.item for flow in graph.origins(*each.item[:3]))
    require(not any(isinstance(each, Call) and graph.calls.constructed(each) for each in stored), "plain blocks")
    is_object = kind.endswith(".type")
    if not is_object or all(each.item and each.item.value is element for each in content.walks):
        return block
    replies = [flow.value for flow in graph.trace(element) if isinstance(flow.value, Value)]
    is_sdk = any(
        conversation.thinking.replies.is_request(each) or getattr(each, "spelled", "") == "get_final_message"
        for each in replies
    )
    require(is_sdk or conversation.is_assumed, "the SDK's blocks")
    return f"{block}.to_dict()"


def _convert_the_rest(
    conversation: Conversation, patch: Patch, code: Code, whole: ast.ListComp, content: Content, element: Value
) -> None:
    loop = only(whole.generators, "loop")
    block, test = expect(loop.target, ast.Name), only(loop.ifs, "test")
    require(Kind.BLANK_TEXT in content.kept and is_pure(test), "a test of the type alone")
    other = _as_stored(conversation, content, element, block.id, type_of(conversation, code, whole, block, element))
    known = f"({code.of(whole.elt)})" if isinstance(whole.elt, ast.IfExp) else code.of(whole.elt)
    joint = f"\n{code.margin(whole.elt.lineno)}" if code.starts_line(whole.elt) else " "
    patch.replace(code, whole.elt, joint.join([known, f"if {code.of(test)}", f"else {other}"]))
    remove_test(patch, code, loop)


def return_other_blocks(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a converter that returns `None`, or raises, for the types that it does not know."""
    content = expect(problem.subject, Content)
    _require_known_types(conversation, content)
    walk = only(content.walks, "loop")
    element, calls = api_block(conversation, walk), conversation.graph.calls
    call = expect(expect(walk.fact, Write).value, Call)
    site, parameter, _ = only(calls.receivers(call, element), "converter")
    only(calls.callers(site.function), "caller")
    sources = conversation.graph.trace(element, (), walk.source.frame)
    require(any(map(conversation.history.is_unknown, sources)), "blocks that can be of other types")
    code, function = patch.code(parameter), expect(site.function.syntax, ast.FunctionDef)
    last = only(filter(_gives_up, ast.walk(function)), "way to give up")
    require(last is function.body[-1], "a converter that ends by giving up")
    block = next(each for each in ast.walk(function) if isinstance(each, ast.Name) and each.id == parameter.name)
    kind = type_of(conversation, code, function, block, parameter)
    patch.replace(code, last, f"return {_as_stored(conversation, content, element, block.id, kind)}")
    return passing_through(content)


def _gives_up(node: ast.AST) -> bool:
    match node:
        case ast.Raise() | ast.Return(value=None | ast.Constant(value=None)):
            return True
    return False
