"""What the methods of lists, dicts, strings and models amount to."""

import ast

from ptlint.facts.builder import Builder
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Index,
    Mapping,
    Operation,
    Option,
    Text,
    Value,
)

# Copies of the receiver.
_METHOD_COPIES = {
    **dict.fromkeys(["dict", "model_dump", "to_dict", "to_param"], Copying.DEEP),
    **dict.fromkeys(["decode", "encode", "get_final_message", "get_final_response", "json", "parse"], Copying.SAME),
    **dict.fromkeys(["aread", "read", "result", "until_done", "values", "__enter__", "__aenter__"], Copying.SAME),
    **dict.fromkeys(["model_dump_json", "to_json"], Copying.ENCODED),
    "copy": Copying.SHALLOW,
}


def method_meaning(at: Builder, call: Call, base: Value, node: ast.AST) -> Value | None:
    def write(action: Action, key: Value | None = None, value: Value | None = None) -> None:
        at.write(node, action, base, key, value, call)

    def item(key: Value) -> Value:
        if isinstance(key, Const) and isinstance(key.value, str):
            return at.field(base, key.value, False, node)
        return at.emit(Index(base, key), node)

    keywords = call.keywords
    match call.spelled, call.arguments:
        case "append" | "add", [value]:
            write(Action.APPEND, None, value)
        case "write", [value] if isinstance(base, Call) and base.spelled == "StringIO":
            write(Action.APPEND, None, value)
        case "getvalue", []:
            return at.emit(Text([base]), node)
        case "extend", [value]:
            write(Action.EXTEND, None, value)
        case "insert", [index, value]:
            write(Action.INSERT, index, value)
        case "appendleft", [value]:
            write(Action.INSERT, at.const(0, node), value)
        case "update", _:
            write(Action.UPDATE, None, call.arguments[0] if call.arguments else keywords)
        case "remove" | "discard", [value]:
            write(Action.REMOVE, value)
        case "clear" | "sort" | "reverse", []:
            write(Action[call.spelled.upper()])
        case "pop" | "popleft", _:
            key = call.arguments[0] if call.arguments else at.const(-1 if call.spelled == "pop" else 0, node)
            write(Action.DELETE, key)
            return or_default(at, item(key), call.arguments[1:], node)
        case "popitem", _ if call.given():  # `last=False`
            write(Action.DELETE, at.const(0, node))
        case "set", [Const(value=str()) as key, value]:
            write(Action.STORE, key, value)
        case "decode" | "encode", [Const(), *_]:
            return at.emit(Copy(base, Copying.SAME), node)
        case "setdefault", [key, value]:
            write(Action.STORE, key, value)
            return at.emit(Choice([Option(item(key)), Option(value)]), node)
        case "get", [key, *default]:
            return or_default(at, item(key), default, node)
        case "join", [parts]:
            return at.emit(Text([base, parts]), node)
        case "format" | "render" | "substitute" | "safe_substitute" | "format_map", _:
            return at.emit(Text([base, *call.arguments, *keywords.operands()]), node)
        case "model_copy" | "copy", [] if update := keywords.entries.get("update"):
            entries = dict(update.entries) if isinstance(update, Mapping) else {}
            return at.emit(Mapping(entries, [base] if entries else [base, update], []), node)
        case "_replace" | "replace" | "override", [] if keywords.operands():
            return at.emit(Mapping(dict(keywords.entries), [base, *keywords.spreads], []), node)
        case "model_copy", []:
            return at.emit(Copy(base, Copying.DEEP if "deep" in keywords.entries else Copying.SHALLOW), node)
        case name, [] if name in _METHOD_COPIES:
            return at.emit(Copy(base, _METHOD_COPIES[name], keywords), node)
    return None


def or_default(at: Builder, value: Value, default: list[Value], node: ast.AST) -> Value:
    return at.emit(Operation("default", [value, default[0]]), node) if default else value
