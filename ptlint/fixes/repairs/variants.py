"""PTL102, 203 and 501: every request of a conversation gets the same `system` and `tools`."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.timing.variants import Variant
from ptlint.facts.records import Action, Choice, Value
from ptlint.fixes.editing.brackets import add_entries
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import entry, is_reference, names_in, negation, spreads
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.departures import trail_of
from ptlint.fixes.sites.settings import is_given

_NO_TOOL, _ANY_TOOL = '{"type": "none"}', '{"type": "auto"}'
_SEES_TOOLS = "the model sees the tools there too, and may not call them"
_ALWAYS_SEND = Offer('Always send `tools`, with `tool_choice={"type": "none"}` in place of none', _SEES_TOOLS)


def give_usual_value(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    odd, usual = (expect(each, Variant) for each in expect(problem.subject, tuple))
    part = "system" if (odd, usual) in conversation.variants.conflicts("system") else "tools"
    require(odd.call is odd.request.call or entry(odd.call.syntax, part), "a value given at the call")
    require(problem.code != "PTL203" or odd.call is odd.request.call, "a call that takes `tool_choice`")
    require(problem.code == "PTL501" or not odd.marks, "no instructions that would be lost")
    code, call = patch.code(odd.call), expect(odd.call.syntax, ast.Call)
    entries = {part: _usual_value(conversation, patch, usual, part, odd.call)}
    if problem.code == "PTL203":
        require(not is_given(conversation, odd.request, "tool_choice"), "no `tool_choice` yet")
        entries["tool_choice"] = code.quoted(_NO_TOOL)
    if given := entry(call, part):
        patch.replace(code, given, entries.pop(part))
    else:
        require(not is_given(conversation, odd.request, part), "a parameter that is left out")
    if entries:
        add_entries(patch, code, call, entries)
    if problem.code == "PTL203":
        return Offer('Send the same `tools`, with `tool_choice={"type": "none"}`', _SEES_TOOLS)
    return Offer(
        f"Send the conversation's own `{part}`", f"this request gets that in place of {'its own' if given else 'none'}"
    )


def _usual_value(conversation: Conversation, patch: Patch, usual: Variant, part: str, target: Value) -> str:
    if given := entry(usual.call.syntax, part):
        return _spelling_at(conversation, patch, usual.call, given, target)
    settings = only(spreads(usual.call.syntax), "dict of settings")
    require(usual.call is usual.request.call and usual.request.sets(conversation.graph, part), "the part among them")
    return _spelling_at(conversation, patch, usual.call, settings, target) + patch.code(target).quoted(f'["{part}"]')


def _spelling_at(conversation: Conversation, patch: Patch, call: Value, node: ast.expr, target: Value) -> str:
    """An argument of one call, provided that it means the same at another."""
    code, here, there = patch.code(call), call.place.function, target.place.function
    require(
        patch.code(target) is code and not any(isinstance(each, ast.Call) for each in ast.walk(node)), "a plain value"
    )
    require(is_reference(node) or isinstance(node, ast.List | ast.Constant), "a name or a literal")
    bodies = [conversation.graph.project.body(function) for function in (here, there)]
    for name in names_in(node):
        if here is there:
            bound = bodies[0].bindings.get(name, [])
            require(
                len(bound) <= 1 and all(each.order < target.order and not each.place.loops for each in bound),
                "one value",
            )
        elif name == "self":
            require(here.owner is there.owner and there.takes_receiver, "the same object")
        else:
            require(
                not any(name in body.bindings or name in body.parameters for body in bodies) and not here.outer,
                "a global",
            )
    return code.of(node)


def choose_no_tool(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `tools=TOOLS if test else []`, and for `if test: body["tools"] = TOOLS`."""
    request = only(conversation.requests, "request")
    require(not is_given(conversation, request, "tool_choice"), "no `tool_choice` yet")
    mention = require(
        [each for each in trail_of(conversation, request, "tools").mentions if not each.source.path], "`tools`"
    )[0]
    code, holder = patch.code(mention.at), mention.at.syntax
    if isinstance(holder, ast.Call | ast.Dict):
        chosen = expect(mention.source.value, Choice)
        node = expect(chosen.syntax, ast.IfExp)
        tools, choice = _tools_and_choice(code, node)
        patch.replace(code, node, code.of(tools))
        if node is not mention.node:
            require(chosen.place.function is mention.at.place.function and len(chosen.uses) == 1, "one use")
            name = patch.fresh_name(code, code.scope(node), "tool_choice")
            patch.after(code, expect(code.parent(node), ast.Assign), f"{name} = {choice}")
            choice = name
        add_entries(patch, code, holder, {"tool_choice": choice})
    else:
        _always_store(patch, code, expect(holder, ast.Assign))
    return _ALWAYS_SEND


def forbid_in_place_of_removing(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `body.pop("tools")` and `del body["tools"]`, where nothing puts them back."""
    request = only(conversation.requests, "request")
    require(not is_given(conversation, request, "tool_choice"), "no `tool_choice` yet")
    writes = conversation.graph.project.body(problem.fact.place.function).writes
    write = only((each for each in writes if each.constant_key == "tools"), "write to `tools`")
    require(write.action is Action.DELETE, "a removal")
    code = patch.code(write)
    match statement := code.statement(write.syntax):
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=body))) | ast.Delete(targets=[ast.Subscript(value=body)]):
            patch.replace(code, statement, code.of(body) + code.quoted(f'["tool_choice"] = {_NO_TOOL}'))
            return _ALWAYS_SEND
    raise NoFix("a statement of its own")


def _tools_and_choice(code: Code, node: ast.IfExp) -> tuple[ast.expr, str]:
    allowed, forbidden, test = code.quoted(_ANY_TOOL), code.quoted(_NO_TOOL), code.of(node.test)
    for tools, other, choice in (
        (node.body, node.orelse, (allowed, forbidden)),
        (node.orelse, node.body, (forbidden, allowed)),
    ):
        if _is_nothing(other) and code.of(tools) not in test:
            return tools, f"{choice[0]} if {test} else {choice[1]}"
    raise NoFix("tools or none")


def _is_nothing(node: ast.expr) -> bool:
    return ast.unparse(node).rpartition(".")[2] in ("[]", "()", "None", "NOT_GIVEN", "omit")


def _always_store(patch: Patch, code: Code, store: ast.Assign) -> None:
    branch, target = expect(code.parent(store), ast.If), expect(only(store.targets, "target"), ast.Subscript)
    require(branch.body == [store] and not branch.orelse and code.of(branch).startswith("if"), "a plain if")
    require(code.of(store.value) not in code.of(branch.test) and is_reference(store.value), "a test of something else")
    patch.before(code, branch, code.of(store))
    patch.replace(code, branch.test, negation(code, branch.test))
    patch.replace(code, store, code.of(target.value) + code.quoted(f'["tool_choice"] = {_NO_TOOL}'))
