"""Calls that are another spelling of a plain fact: `list(x)` is a copy, `filter()` a loop, `x.pop(0)` a write."""

import ast
import re

from ptlint.facts.builder import Builder
from ptlint.facts.methods import method_meaning, or_default
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Defined,
    Each,
    Field,
    Guard,
    Index,
    Items,
    Jump,
    Loop,
    Mapping,
    Opaque,
    Operation,
    Option,
    Position,
    Slice,
    Spread,
    Text,
    Value,
)

_BUILTIN_COPIES = {
    "frozenset": Copying.UNORDERED,
    "iter": Copying.SAME,
    "list": Copying.SHALLOW,
    "reversed": Copying.REVERSED,
    "set": Copying.UNORDERED,
    "sorted": Copying.SORTED,
    "tuple": Copying.SHALLOW,
    "vars": Copying.SAME,
}
# Copies of the first argument.
_FUNCTION_COPIES = {
    **dict.fromkeys(
        ["asdict", "deepcopy", "dump_python", "model_validate", "parse_obj", "validate_python"], Copying.DEEP
    ),
    **dict.fromkeys(["create_task", "ensure_future", "shield", "urlopen", "wait_for"], Copying.SAME),
    **dict.fromkeys(["enter_async_context", "enter_context", "run_until_complete"], Copying.SAME),
    **dict.fromkeys(["dump", "dumps", "dump_json"], Copying.ENCODED),
    **dict.fromkeys(
        ["load", "loads", "model_validate_json", "parse_raw", "safe_load", "validate_json"], Copying.DECODED
    ),
    "copy": Copying.SHALLOW,
}
# Functions that call one of their arguments with the rest, and its position.
_RUNNERS = {"run_in_executor": 1, "run_in_threadpool": 0, "run_sync": 0, "submit": 0, "to_thread": 0}
_ACCESSOR = re.compile(r"^(?!.*(?:set|has|del|drop|add|put))(?:.*(?:get|field|attr|read|val|prop|pick|lookup)|_?g$)")
_REPLY_KEYS = frozenset(
    {"arguments", "choices", "content", "content_block", "data", "delta", "function", "id", "index", "input", "message"}
    | {"name", "partial_json", "role", "signature", "stop_reason", "text", "thinking", "tool_calls", "type", "usage"}
)


def lower_call(
    at: Builder, builtin: str, function: Value, arguments: list[Value], keywords: Mapping, node: ast.AST
) -> Value:
    if builtin and (value := _builtin(at, builtin, arguments, keywords, node)):
        return value
    name = function.key if isinstance(function, Field) else function.name
    if name in ("get", "pop", "setdefault") and arguments:
        arguments = [at.as_key(arguments[0]), *arguments[1:]]
    match name, arguments:
        case "partial", [target, *rest]:
            call = at.call(target, rest, keywords, node)
            call.deferred = True
            return call
        case "Thread" | "Process", [] if "target" in keywords.entries and keywords.entries.keys() & {"args", "kwargs"}:
            _run_in_thread(at, keywords.entries, node)
        case str(), [_, *_] if len(arguments) > (skipped := _RUNNERS.get(name, len(arguments))):
            if name != "submit" or isinstance(arguments[0], Field | Defined):
                return at.call(arguments[skipped], arguments[skipped + 1 :], keywords, node)
        case "get", [Const(value=str(key)), *default] if isinstance(function, Field) and not keywords.entries:
            return or_default(at, at.field(function.base, key, False, node), default, node)
    match arguments:
        case [base, Const(value=str(key)), *default] if len(default) < 2 and _is_accessor(name, key, base):
            return or_default(at, at.field(base, key, False, node), default, node)
    call = at.call(function, arguments, keywords, node)
    call.meaning = method_meaning(at, call, function.base, node) if isinstance(function, Field) else None
    call.meaning = call.meaning or _library_function(at, call, node)
    if call.meaning:
        call.meaning.uses.append(call)
    return call


def _is_accessor(name: str | None, key: str, base: Value) -> bool:
    """Whether a call looks like that of a helper which reads a key of a dict or an object alike."""
    return key in _REPLY_KEYS and not isinstance(base, Const) and name != "get" and bool(_ACCESSOR.search(name or ""))


def _run_in_thread(at: Builder, settings: dict[str, Value], node: ast.AST) -> None:
    given, named = settings.get("args"), settings.get("kwargs")
    arguments = list(given.items) if isinstance(given, Items) else []
    if given and not isinstance(given, Items):
        arguments.append(at.emit(Spread(given), node))
    at.call(settings["target"], arguments, at.emit(Mapping({}, [named] if named else [], []), node), node)


def _builtin(at: Builder, name: str, arguments: list[Value], keywords: Mapping, node: ast.AST) -> Value | None:
    match name, arguments:
        case "len" | "isinstance" | "hasattr" | "bool" | "any" | "all", _:
            return at.emit(Operation(name, arguments), node)
        case "str" | "repr", [value]:
            return at.emit(Text([value]), node)
        case "dict", [value] if not keywords.operands():
            return at.emit(Copy(value, Copying.SHALLOW), node)
        case "dict", _:
            return at.emit(Mapping(dict(keywords.entries), arguments + keywords.spreads, []), node)
        case "list" | "set", []:
            return at.emit(Items([], list if name == "list" else set), node)
        case "getattr", [base, Const(value=str(key)), *default]:
            return or_default(at, at.field(base, key, True, node), default, node)
        case "getattr", [base, key, *default]:
            return or_default(at, at.emit(Index(base, key, is_attribute=True), node), default, node)
        case "setattr", [base, Const() as key, value]:
            at.write(node, Action.ASSIGN, base, key, value)
        case "next", [base, *default]:
            return or_default(at, at.emit(Index(base, at.const(0, node), advances=True), node), default, node)
        case "map" | "filter", [function, source]:
            return _loop_over(at, name, function, source, node)
        case _, [value] if name in _BUILTIN_COPIES:
            return at.emit(Copy(value, _BUILTIN_COPIES[name], keywords), node)
    return None


def _loop_over(at: Builder, name: str, function: Value, source: Value, node: ast.AST) -> Value:
    place, result = at.place, at.emit(Items([]), node)
    at.enter(loop := Loop(node, source))
    loop.element = element = at.emit(Each(source, loop), node)
    applied = (
        element
        if isinstance(function, Const)
        else at.call(function, [element], at.emit(Mapping({}, [], []), node), node)
    )
    if name == "takewhile":
        inside = at.place
        at.assume(Guard(applied, False))
        at.body.jumps.append(at.locate(Jump("break"), node))
        at.place = inside
    if name != "map":
        at.assume(Guard(applied, name not in ("dropwhile", "filterfalse")))
    added = applied if name == "map" else at.emit(Position(source, loop), node) if name == "dropwhile" else element
    at.write(node, Action.APPEND, result, None, added)
    at.place = place
    if name == "dropwhile":  # from the first position at which the test fails
        return at.emit(Slice(source, at.emit(Index(result, at.const(0, node), advances=True), node), None), node)
    return result


def _flattened(at: Builder, groups: Value, node: ast.AST) -> Value:
    """Groups of turns stand for the turns in them."""
    return at.emit(Copy(groups, Copying.SHALLOW), node)


def _folded(at: Builder, function: Value, source: Value, start: Value, node: ast.AST) -> Value:
    place, result = at.place, at.emit(Choice([Option(start)]), node)
    at.enter(loop := Loop(node, source))
    loop.element, result.loop = at.emit(Each(source, loop), node), loop
    result.add(Option(at.call(function, [result, loop.element], at.emit(Mapping({}, [], []), node), node)))
    at.place = place
    return result


def _made_by(at: Builder, factory: Value, node: ast.AST) -> Value:
    empty = at.emit(Mapping({}, [], []), node)
    return _builtin(at, factory.name or "", [], empty, node) or at.call(factory, [], empty, node)


def _library_function(at: Builder, call: Call, node: ast.AST) -> Value | None:
    keywords = call.keywords
    match call.spelled, call.arguments:
        case "deque", _:
            base = call.arguments[0] if call.arguments else at.emit(Items([]), node)
            bound = keywords.entries.get("maxlen") or next(iter(call.arguments[1:]), None)
            bounded = bound is not None and not (isinstance(bound, Const) and bound.value is None)
            return at.emit(Copy(base, Copying.BOUNDED if bounded else Copying.SHALLOW), node)
        case "defaultdict" | "OrderedDict", _:
            made = [_made_by(at, factory, node) for factory in call.arguments[:1] if call.spelled == "defaultdict"]
            return at.emit(Mapping({}, [], [(each, each) for each in made]), node)
        case "replace" | "evolve", [base] if keywords.operands():
            return at.emit(Mapping(dict(keywords.entries), [base, *keywords.spreads], []), node)
        case "field" | "Field" | "PrivateAttr", _:
            if factory := keywords.entries.get("default_factory"):
                return _made_by(at, factory, node)
            return keywords.entries.get("default") or next(iter(call.arguments), None)
        case "chain", _:
            return at.emit(Items([at.emit(Spread(part), node) for part in call.arguments]), node)
        case "StringIO", []:
            return at.emit(Items([]), node)
        case "gather", _:
            return at.emit(Items(list(call.arguments), list if Spread in map(type, call.arguments) else tuple), node)
        case "run", [Call() as coroutine] if isinstance(call.function, Field) and call.function.base.name == "asyncio":
            return at.emit(Copy(coroutine, Copying.SAME), node)
        case "from_iterable", [groups]:
            return _flattened(at, groups, node)
        case "sum", [groups, Items(items=[])]:
            return _flattened(at, groups, node)
        case "insort" | "insort_left" | "insort_right", [target, item]:
            at.write(node, Action.INSERT, target, at.emit(Opaque(), node), item, call)
        case "dropwhile" | "filterfalse" | "takewhile", [function, source]:
            return _loop_over(at, call.spelled, function, source, node)
        case "reduce", [function, source, start]:
            return _folded(at, function, source, start, node)
        case "islice", [base, upper]:
            return at.emit(Slice(base, None, upper), node)
        case "islice", [base, lower, upper]:
            return at.emit(
                Slice(base, lower, None if isinstance(upper, Const) and upper.value is None else upper), node
            )
        case "dedent" | "cleandoc", [text]:
            return at.emit(Text([text]), node)
        case name, [value, *_] if name in _FUNCTION_COPIES:
            return at.emit(Copy(value, _FUNCTION_COPIES[name], keywords), node)
    return None
