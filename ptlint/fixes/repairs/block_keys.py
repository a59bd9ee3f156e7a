"""PTL403: a thinking block keeps all of its keys."""

import ast

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.thinking.block_keys import KeyFilter
from ptlint.conversations.thinking.blocks import Rebuilt
from ptlint.facts.outline import Class
from ptlint.facts.records import Copy, Field, Value, Write
from ptlint.fixes.editing.brackets import add_entries, add_items, remove_entry, remove_item, remove_test
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import entry, idle_without, is_reference, names_in, operand, read_of, same, strings_in
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.raw_blocks import read_key

_SIGNED_KEYS = frozenset({"signature", "thinking", "data", "encrypted_content", "tool_changes"})


def _keeping(keys: list[str]) -> Offer:
    return Offer("Keep " + " and ".join(f"`{key}`" for key in keys))


def copy_signed_keys(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a dict comprehension that goes by a list of keys, or leaves out empty values."""
    copy = expect(problem.subject, KeyFilter)
    code, whole = patch.code(copy.write), expect(copy.write.syntax, ast.DictComp)
    loop, key = only(whole.generators, "loop"), expect(whole.key, ast.Name)
    if isinstance(code.parent(whole), ast.keyword):
        _add_fields(conversation, patch, copy)
    elif isinstance(loop.target, ast.Name) and key.id in names_in(loop.target) and _may_be_absent(loop, key):
        require(len(loop.ifs) == 1 and isinstance(loop.ifs[0], ast.Compare), "only a test of presence")
        _extend_listing(conversation, patch, copy.write, loop.iter, copy.lost)
    else:
        _widen_test(conversation, patch, copy, key, only(loop.ifs, "test"), whole)
    return _keeping(copy.lost)


def _may_be_absent(loop: ast.comprehension, key: ast.Name) -> bool:
    match loop.ifs:
        case [ast.Compare(left=ast.Name(id=name), ops=[ast.In()])]:
            return name == key.id
    return False


def _widen_test(
    conversation: Conversation, patch: Patch, copy: KeyFilter, key: ast.Name, test: ast.expr, whole: ast.DictComp
) -> None:
    code, value = patch.code(copy.write), whole.value
    match test:
        case ast.Compare(left=ast.Name(id=name), ops=[ast.In()], comparators=[listing]) if name == key.id:
            _extend_listing(conversation, patch, copy.write, listing, copy.lost)
        case ast.Compare(left=ast.Name(id=name), ops=[ast.NotEq()], comparators=[ast.Constant()]) if name == key.id:
            remove_test(patch, code, whole.generators[0])
        case ast.Compare(left=ast.Name(id=name), ops=[ast.NotIn()], comparators=[listing]) if name == key.id:
            _shorten_listing(patch, code, _own_display(conversation, code, listing) or listing, copy.lost)
        case ast.Name() if same(test, value):  # a tool call's empty `input` must stay as well
            patch.replace(code, test, f"{test.id} is not None")
        case _ if copy.lost == ["thinking"] and isinstance(value, ast.Name) and value.id in names_in(test):
            empty = code.quoted(f'({key.id}, {value.id}) == ("thinking", "")')
            patch.replace(code, test, f"{operand(code, test, 'or')} or {empty}")
        case _:
            require(
                "thinking" not in copy.lost or names_in(test).isdisjoint(names_in(value)), "one reason for the loss"
            )
            listed = ", ".join(f'"{each}"' for each in copy.lost)
            named = code.quoted(f"{key.id} == {listed}" if len(copy.lost) == 1 else f"{key.id} in ({listed})")
            patch.replace(code, test, f"{operand(code, test, 'or')} or {named}")


def _extend_listing(conversation: Conversation, patch: Patch, write: Write, listing: ast.expr, keys: list[str]) -> None:
    """In the display itself, unless other code uses that too."""
    code = patch.code(write)
    quoted = [code.quoted(f'"{key}"') for key in keys]
    display = _own_display(conversation, code, listing) or listing
    if isinstance(display, ast.List | ast.Set) or (isinstance(display, ast.Tuple) and code.of(display).endswith(")")):
        add_items(patch, code, display, *quoted)
    else:
        require(is_reference(listing), "a listing by name")
        patch.replace(code, listing, f"(*{code.of(listing)}, {', '.join(quoted)})")


def _shorten_listing(patch: Patch, code: Code, listing: ast.expr, keys: list[str]) -> None:
    items: list[ast.expr] = require(getattr(listing, "elts", None), "a display")
    kept = [code.of(each) for each in items if not strings_in(each).intersection(keys)]
    if len(kept) > 1 and len(items) == len(kept) + 1:
        item = only((each for each in items if strings_in(each).intersection(keys)), "key")
        remove_item(patch, code, code.start(item), code.end(item))
    else:
        listed = ", ".join(require(kept, "another key"))
        patch.replace(code, listing, f"{{{listed}}}" if isinstance(listing, ast.Set) else f"[{listed}]")


def _own_display(conversation: Conversation, code: Code, listing: ast.expr) -> ast.expr | None:
    if not isinstance(listing, ast.Name) or len(conversation.graph.project.holding(listing.id)) > 1:
        return None
    names = [each for each in ast.walk(code.tree) if isinstance(each, ast.Name) and each.id == listing.id]
    value = getattr(code.parent(names[0]), "value", None) if len(names) == 2 and names[0] is not listing else None
    return value.args[0] if isinstance(value, ast.Call) and len(value.args) == 1 else value


def _add_fields(conversation: Conversation, patch: Patch, copy: KeyFilter) -> None:
    """For a dataclass that takes the keys for which it has a field, and gives back those that are set."""
    owner: Class = require(copy.write.place.function.owner, "a class")
    syntax, text = expect(owner.statements.syntax, ast.ClassDef), owner.statements.text
    require(
        "fields(" in copy.write.place.function.text and "asdict(self)" in text and "is not None" in text,
        "a round trip by field",
    )
    code = patch.code(owner.module)
    fields = [each for each in syntax.body if isinstance(each, ast.AnnAssign)]
    like = next(
        (each for each in fields if code.of(each).endswith("= None") and "str" in names_in(each.annotation)), None
    )
    annotation = code.of(require(like, "an optional field").annotation)
    patch.after(code, fields[-1], *(f"{key}: {annotation} = None" for key in copy.lost))


def add_missing_key(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For a block that is rebuilt from the one that the API returned."""
    block = expect(problem.subject, Rebuilt)
    code, node = patch.code(block.value), expect(block.value.syntax, ast.expr)
    needed = ("thinking", "signature") if block.type == "thinking" else ("data",)
    missing = [key for key in needed if conversation.blocks.lacks(block, key)]
    original, value = _original(conversation, block)
    require(is_reference(original) and not conversation.graph.targets.classes(value), "the API's block")
    sources = [flow.value for flow in conversation.graph.trace(value)]
    is_raw = conversation.is_assumed or any(
        isinstance(each, Value) and _is_reply(conversation, each) for each in sources
    )
    require(is_raw, "a block that comes from a reply")
    around = block.value.place.function.syntax
    add_entries(patch, code, node, {key: read_key(code, around, original, key) for key in missing})
    return _keeping(missing)


def _is_reply(conversation: Conversation, value: Value) -> bool:
    return conversation.thinking.replies.is_request(value) or getattr(value, "spelled", "") in (
        "get_final_message",
        "json",
    )


def _original(conversation: Conversation, block: Rebuilt) -> tuple[ast.expr, Value]:
    """The block whose text is copied, or whose type is tested."""
    text = entries_of(conversation.graph, block.value).get("thinking")
    require(block.type != "thinking" or text is None or isinstance(text, Field), "text that is copied, not collected")
    tests = [
        guard.test
        for guard in block.value.place.guards()
        if guard.truth and block.type in conversation.graph.strings(guard.test)
    ]
    for read in [text] if text else [part for test in tests[:1] for part in test.operands()]:
        if isinstance(read, Field) and read.key in ("thinking", "type") and (base := read_of(read.syntax, read.key)):
            require("delta" not in ast.unparse(base), "a whole block")
            return base, read.base
    raise NoFix("the original block")


def stop_dropping(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """For `block.pop("signature")`, `del block["signature"]` and `exclude={"signature"}`."""
    require(problem.subject is None, "a key that is taken out")
    code, fact = patch.code(problem.fact), problem.fact
    if isinstance(fact, Copy):
        excluded = require(entry(fact.syntax, "exclude"), "an exclusion")
        keys = sorted(strings_in(excluded) & _SIGNED_KEYS)
        items = require(getattr(excluded, "elts", None), "a display")
        if len(items) == len(keys):
            remove_entry(patch, code, excluded)
        else:
            _shorten_listing(patch, code, excluded, keys)
        return _keeping(keys)
    key = expect(expect(fact, Write).constant_key, str)
    statement = code.statement(fact.syntax)
    require(
        isinstance(statement, ast.Delete) or expect(statement, ast.Expr).value is fact.syntax, "a statement of its own"
    )
    patch.remove(code, idle_without(code, statement))
    return _keeping([key])
