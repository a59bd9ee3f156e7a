"""How a function spells the blocks of a reply, and whether more of them can safely get past it."""

import ast

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import label_of
from ptlint.conversations.history.walk import Turn
from ptlint.facts.records import Call, Each, Field, Index, Value
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.syntax import called_name, read_of, same
from ptlint.fixes.refusal import NoFix, only, require

_API_TYPES = frozenset(
    {"text", "image", "document", "tool_use", "tool_result", "thinking", "redacted_thinking", "search_result"}
    | {"compaction", "tool_addition", "tool_removal", "server_tool_use"}
)
_BLOCK_KEYS = ("type", "text", "thinking", "signature", "data", "id", "name", "input")
_BLOCK_BY_PLACE = r"""\]\[["']content["']\]\[-?\d"""


def read_key(code: Code, around: ast.AST, block: ast.expr, key: str) -> str:
    """`block.key` or `block["key"]`, as the code around it reads that block."""
    reads = [(each, read_of(each, name)) for name in (key, *_BLOCK_KEYS) for each in ast.walk(around)]
    for read in (each for each, base in reads if base and same(base, block)):
        return _spelled_like(code, read, block, key)
    raise NoFix("a block that is read by key")


def type_of(conversation: Conversation, code: Code, around: ast.AST, block: ast.expr, element: Value) -> str:
    """As `read_key`, also where only a function that the block is passed to reads it."""
    spellings = {read_key(code, each, block, "type") for each in ast.walk(around) if _reads(each, block)}
    return only(spellings or _spellings_in_callees(conversation, code, block, element), "form of block")


def _spellings_in_callees(conversation: Conversation, code: Code, block: ast.expr, element: Value) -> set[str]:
    calls = [use for use in element.uses if isinstance(use, Call)]
    received = [found for call in calls for found in conversation.graph.calls.receivers(call, element)]
    uses = [use for _, parameter, path in received if not path for use in parameter.uses]
    reads = [use.syntax for use in uses if isinstance(use, Field) and use.key in _BLOCK_KEYS]
    return {_spelled_like(code, read, block, "type") for read in reads}


def _spelled_like(code: Code, read: ast.AST, block: ast.expr, key: str) -> str:
    is_attribute = isinstance(read, ast.Attribute) or called_name(read) == "getattr"
    return code.of(block) + (f".{key}" if is_attribute else code.quoted(f'["{key}"]'))


def _reads(node: ast.AST, block: ast.expr) -> bool:
    return any((base := read_of(node, key)) and same(base, block) for key in _BLOCK_KEYS)


def require_api_blocks(conversation: Conversation, element: Value) -> None:
    """A filter may be there to hold back blocks of the project's own making."""
    graph = conversation.graph
    require(not graph.targets.classes(element), "the API's blocks")
    labels = {label_of(graph, block, "type", flow.frame) for flow, block in conversation.history.built(Role.BLOCK)}
    require(labels - {None} <= _API_TYPES, "no blocks of the project's own")


def is_read_elsewhere(flow: Turn) -> bool:
    """Whether a turn's blocks are indexed or walked, by code that may not expect a thinking block there."""
    values = [each.value for each in flow.onward() if isinstance(each.value, Value)]
    lists = [each.value for each in flow.onward() if each.tag.role is Role.CONTENT and not each.path]
    walked = {use.base for each in values if each in lists for use in each.uses if isinstance(use, Index | Each)}
    passed_on = {each.value.base for each in flow.onward() if isinstance(each.value, Each)}
    sources = {value.place.function.module.source for value in values}
    return bool(walked - passed_on) or any(source.has("content", _BLOCK_BY_PLACE) for source in sources)
