"""PTL103: only the leading system messages go into `system`."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.lists import Piece
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.requests.request import Client
from ptlint.facts.records import Field, Mapping, Write
from ptlint.fixes.editing.brackets import call_lines, remove_test
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import can_run_before, is_reference, read_of, same
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.stores import require_system_messages

_OFFER = Offer("Hoist only the leading system messages", "later ones stay in `messages`, which older models refuse")


def stop_at_first_turn(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For one loop that sorts the messages into two lists."""
    code = patch.code(problem.fact)
    test, walk = expect(problem.fact.syntax, ast.Compare), _walk_of_turns(conversation, problem)
    require(walk.loop in problem.fact.place.loops, "one loop")
    branch = expect(code.parent(test), ast.If)
    turns = expect(expect(expect(walk.fact.syntax, ast.Call).func, ast.Attribute).value, ast.Name)
    guards = list(walk.fact.place.guards(walk.loop))
    require(branch.test is test and all(guard.test is problem.fact for guard in guards), "no other test")
    is_system = _picks_system(test)
    patch.replace(code, test, code.of(test) + (f" and not {turns.id}" if is_system else f" or {turns.id}"))
    return _OFFER


def split_at_first_turn(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For two comprehensions, one of which takes what the other leaves."""
    code, walk = patch.code(problem.fact), _walk_of_turns(conversation, problem)
    require(walk.fact.place.function is problem.fact.place.function, "one function")
    taken = expect(code.parent(problem.fact.syntax), ast.comprehension)
    left = only(expect(walk.fact.syntax, ast.ListComp).generators, "loop")
    picks, skips = (expect(only(each.ifs, "test"), ast.Compare) for each in (taken, left))
    require(_picks_system(picks) and not _picks_system(skips), "opposite tests")
    require(same(taken.iter, left.iter) and is_reference(taken.iter), "one list by name")
    first = min(taken.iter, left.iter, key=code.start)
    statement = code.statement(first)
    require(can_run_before(code, expect(code.ancestors(first)[1], ast.expr)), "a plain statement")
    require(all(code.statement(each.iter) in code.block(statement) for each in (taken, left)), "one block")
    name, whole = patch.fresh_name(code, code.scope(statement), "leading"), code.of(taken.iter)
    index = patch.fresh_name(code, left, "i", "index")
    search = f"({index} for {index}, {code.of(left.target)} in enumerate({whole}) if {code.of(skips)})"
    patch.before(code, statement, *call_lines(code, statement, f"{name} = next", search, f"len({whole})"))
    remove_test(patch, code, taken, f"[:{name}]")
    if expect(walk.fact, Write).value is walk.element:
        patch.replace(code, walk.fact.syntax, f"{whole}[{name}:]")
    else:
        remove_test(patch, code, left, f"[{name}:]")
    return _OFFER


def _walk_of_turns(conversation: Conversation, problem: Problem) -> Piece:
    """The one loop on the way to the request, which must pass a system message on as it is."""
    require_system_messages(conversation)
    require(
        {request.client for request in conversation.requests} <= {Client.SDK, Client.HTTP, Client.ASSUMED},
        "the Messages API",
    )
    history = conversation.history
    walks = {piece.fact: piece for flow in history.of(Role.HISTORY) for piece in history.pieces(flow) if piece.item}
    walk = only(walks.values(), "loop over the history")
    item = expect(walk.fact, Write).value
    role = entries_of(conversation.graph, item).get("role") if isinstance(item, Mapping) else None
    require(item is walk.element or (isinstance(role, Field) and role.base is walk.element), "roles that are passed on")
    return walk


def _picks_system(test: ast.Compare) -> bool:
    match test:
        case ast.Compare(ops=[ast.Eq() | ast.NotEq() as operator], comparators=[ast.Constant(value="system")]):
            require(read_of(test.left, "role"), "a test of the role")
            return isinstance(operator, ast.Eq)
    raise NoFix("a comparison with `system`")
