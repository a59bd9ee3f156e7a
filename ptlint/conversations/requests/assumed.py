"""For a project with no request in sight: stand-in requests made from conventional names and shapes."""

import re
from collections.abc import Iterator

from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Function
from ptlint.facts.records import Body, Fact, Field, Mapping, Opaque, Place, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import OTHER_VENDOR_CALL

_IMPORTS_SDK = re.compile(rb"(?:import|from) anthropic\b")
_THINKING_BLOCK = re.compile(rb"[\"'](?:redacted_)?thinking[\"']")
_BLOCK_TYPE = re.compile(rb"[\"']tool_use[\"']")
_MANAGED_HISTORY = re.compile(rb"\.messages\.thread|claude_(?:agent|code)_sdk")
_NAMES = {
    "messages": re.compile(r"_*(messages|msgs|history|conversation|chat_history|message_history|conversation_history)"),
    "system": re.compile(r"_*(system|system_prompt|system_message)", re.IGNORECASE),
    "tools": re.compile(r"_*tools", re.IGNORECASE),
}
_BUILDERS = {"system": re.compile(r"(^|_)system(_prompt)?$"), "tools": re.compile(r"(^|_)tools$")}
_CONTENT = re.compile(r"content|blocks?|response|message|reply")


def snippet_files(sources: list[SourceFile]) -> list[SourceFile]:
    """The files that handle Claude's messages, unless the project is seen to send them somewhere else."""
    files = [source for source in sources if _handles_messages(source.data)]
    if files and any(OTHER_VENDOR_CALL.search(each.data) or _MANAGED_HISTORY.search(each.data) for each in sources):
        return []
    return files


def _handles_messages(data: bytes) -> bool:
    if b"anthropic" in data and _IMPORTS_SDK.search(data):
        return True
    if b"role" in data and re.search(rb"[\"']role[\"']", data) and re.search(rb"[\"'](content|assistant)[\"']", data):
        return bool(re.search(rb"[\"'](user|assistant|system)[\"']|messages", data))
    return (b"thinking" in data and bool(_THINKING_BLOCK.search(data))) or (
        b"tool_use" in data and bool(_BLOCK_TYPE.search(data))
    )


def assumed_requests(graph: Graph, files: list[SourceFile]) -> Iterator[Request]:
    for module in filter(None, map(graph.project.module, files)):
        for function in (module.statements, *module.functions):
            body = graph.project.body(function)
            parts = {part: [Source(value) for value in _named(graph, function, body, part)] for part in _NAMES}
            takes_turn = (
                any(_CONTENT.search(name) for name in body.parameters) and body.result and not parts["messages"]
            )
            if takes_turn and body.result:
                takes_block = any(name.endswith("block") for name in body.parameters)
                parts["block" if takes_block else "content"] = [Source(body.result)]
                parts.setdefault("content", []).append(Source(body.result, ("content",)))
            parts = {part: list(dict.fromkeys(sources)) for part, sources in parts.items()}
            if any(parts.values()) and not function.is_constructor:
                yield Request(_end_of(function, body, parts), Client.ASSUMED, [], parts)


def _named(graph: Graph, function: Function, body: Body, part: str) -> list[Value]:
    is_named = _NAMES[part].fullmatch
    found = [values[-1] for name, values in body.bindings.items() if is_named(name)]
    found += [
        each
        for name, values in body.mentions.items()
        if is_named(name)
        for each in values
        if isinstance(each, Field) or each.name
    ]
    found += [each.entries[part] for each in _mappings(body) if part in each.entries]
    if part == "messages":
        typed = [
            each
            for each in body.parameters.values()
            if each.annotation and "MessageParam" in " ".join(each.annotation.elements)
        ]
        found += typed
        takes_history = typed or any(map(is_named, body.parameters))
        return found + (
            [body.result]
            if found and body.result and (takes_history or "messages" in function.name or "history" in function.name)
            else []
        )
    if body.result and _BUILDERS[part].search(function.name) and not graph.calls.callers(function):
        found.append(body.result)
    return found


def _mappings(body: Body) -> list[Mapping]:
    values = [
        *(value for values in body.bindings.values() for value in values),
        *(body.result.operands() if body.result else ()),
    ]
    return [each for each in (*values, *(call.keywords for call in body.calls)) if isinstance(each, Mapping)]


def _end_of(function: Function, body: Body, parts: dict[str, list[Source]]) -> Value:
    """Where the request would be: after everything else, in the loop that adds to the history if there is one."""
    lists = {source.value for source in parts["messages"]}
    facts: list[Fact] = [
        write for write in body.writes if write.target in lists or _NAMES["messages"].fullmatch(write.target.name or "")
    ]
    facts += [
        source.value
        for source in parts["system"]
        if isinstance(source.value, Value) and source.value.place.function is function
    ]
    request = Opaque()
    request.uses, request.name, request.annotation = [], None, None
    request.syntax, request.order = function.syntax, 1 << 30
    request.place = Place(function, loops=max((fact.place.loops[:1] for fact in facts), key=len, default=()))
    return request
