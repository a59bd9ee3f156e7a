"""Items of calls, dicts and lists, added and removed in the layout that the brackets already have."""

import ast
import re

from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.refusal import NoFix, only, require

_TRAILING = re.compile(r"(?P<closing>(?:\s*\))*)(?P<comma>\s*,)?[ \t]*(?:#[^\n]*)?")
_GAP = re.compile(r"[ )]*,( *)")


def add_items(patch: Patch, code: Code, node: ast.expr, *items: str) -> None:
    """Adds to the end of a call, dict, list, set or bracketed tuple."""
    closing = code.end(node) - 1
    last = max(_items(node), key=code.end, default=None)
    if last is None:
        patch.splice(code, closing, closing, ", ".join(items))
        return
    require(code.end(last) <= closing, "brackets of its own")
    tail = require(_TRAILING.match(code.text, code.end(last), closing), "a plain end")
    end = tail.end("comma") if tail["comma"] else tail.end("closing")
    closes_below = "\n" in code.text[end:closing]
    fits = _length(patch, code, last.end_lineno or 0) + len(", ".join(["", *items])) <= code.width
    if closes_below and (tail["comma"] or not fits):
        margin = code.margin(last.lineno)
        if not tail["comma"] and min(each.lineno for each in _items(node)) == last.end_lineno:
            _break_lines(patch, code, node, margin)
        patch.splice(code, end, end, "" if tail["comma"] else ",")
        patch.splice(code, tail.end(), tail.end(), "".join(f"\n{margin}{item}," for item in items))
    elif not fits and node.lineno == node.end_lineno:
        _explode(patch, code, node, items)
    else:
        patch.splice(code, end, end, ("" if tail["comma"] else ",") + " " + ", ".join(items))


def _explode(patch: Patch, code: Code, node: ast.expr, items: tuple[str, ...]) -> None:
    """One item to a line. Only the gaps are edited, so that other edits can be made inside the items."""
    outer = code.margin(node.lineno)
    inner = f"\n{outer}{code.indent}"
    last = max(_items(node), key=code.end)
    opening = code.text.index("(", code.end(node.func)) if isinstance(node, ast.Call) else code.start(node)
    patch.splice(code, opening + 1, opening + 1, inner)
    _break_lines(patch, code, node, outer + code.indent)
    closing = code.end(node) - 1
    comma = "" if "," in code.text[code.end(last) : closing] else ","
    patch.splice(code, closing, closing, comma + "".join(f"{inner}{item}," for item in items) + f"\n{outer}")


def _break_lines(patch: Patch, code: Code, node: ast.expr, margin: str) -> None:
    for item in sorted(_items(node), key=code.start)[:-1]:
        gap = require(_GAP.match(code.text, code.end(item)), "a comma")
        patch.splice(code, *gap.span(1), f"\n{margin}")


def _length(patch: Patch, code: Code, line: int) -> int:
    """With the replacements that are already planned in it."""
    first, last = code.line_start(line), code.line_start(line) + len(code.lines[line - 1])
    inside = [each for each in patch.splices.get(code, []) if first <= each.start < each.end <= last]
    return last - first + sum(len(text) - (end - start) for start, end, text in inside)


def _items(node: ast.expr) -> list[ast.expr | ast.keyword]:
    match node:
        case ast.Call():
            return [*node.args, *node.keywords]
        case ast.Dict():
            return list(node.values)
        case ast.List() | ast.Tuple() | ast.Set():
            return list(node.elts)
    raise NoFix("a call or a display")


def add_entries(patch: Patch, code: Code, node: ast.expr, entries: dict[str, str]) -> None:
    """Keywords for a call, or keys for a dict display."""
    form = code.quoted('"{}": {}') if isinstance(node, ast.Dict) else "{}={}"
    add_items(patch, code, node, *(form.format(key, value) for key, value in entries.items()))


def remove_entry(patch: Patch, code: Code, value: ast.expr) -> None:
    """Takes out the keyword or the dict entry that has this value."""
    holder = code.parent(value)
    first = holder.keys[holder.values.index(value)] if isinstance(holder, ast.Dict) else holder
    require(isinstance(holder, ast.Dict | ast.keyword) and first, "a keyword or an entry")
    assert first
    remove_item(patch, code, code.start(first), code.end(value if isinstance(holder, ast.Dict) else holder))


def remove_item(patch: Patch, code: Code, start: int, end: int) -> None:
    """Takes out an item with its comma, and its line if it has one to itself."""
    before, after = code.text[:start], require(re.compile(r" *(,?) *").match(code.text, end), "an end")
    if not before.rpartition("\n")[2].strip() and code.text.startswith("\n", after.end()):
        patch.splice(code, before.rindex("\n"), after.end(), "")
    elif after[1]:
        patch.splice(code, start, after.end(), "")
    else:
        patch.splice(code, len(before.rstrip(" ").removesuffix(",")), end, "")


def remove_test(patch: Patch, code: Code, loop: ast.comprehension, after_list: str = "") -> None:
    """Takes the one `if` out of a comprehension's loop."""
    test = only(loop.ifs, "test")
    between = require(
        re.fullmatch(r"\s*if\s*(\(*)\s*", code.text[code.end(loop.iter) : code.start(test)]), "a plain filter"
    )
    closing = require(re.compile(r"\s*\)" * len(between[1])).match(code.text, code.end(test)), "a plain filter")
    patch.splice(code, code.end(loop.iter), closing.end(), after_list)


def call_lines(code: Code, beside: ast.stmt, opening: str, *arguments: str) -> list[str]:
    """A new statement that ends in a call, on as few lines as the module's width allows."""
    room = code.width - len(code.margin(beside.lineno))
    joined = ", ".join(arguments)
    if "\n" not in joined and len(opening) + len(joined) + 2 <= room:
        return [f"{opening}({joined})"]
    if "\n" not in joined and len(code.indent + joined) <= room:
        return [f"{opening}(", code.indent + joined, ")"]
    return [f"{opening}(", *(f"{code.indent}{each}," for each in arguments), ")"]
