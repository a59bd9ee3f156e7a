"""For a project with no request in sight: stand-in requests made from conventional names and shapes."""

import re

from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.outline import Function
from ptlint.facts.records import Body, Fact, Field, Mapping, Opaque, Place, Value
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.flow.project import Project
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import OTHER_VENDOR_CALLS

# Each a word, and a pattern with it.
_CLAUDES_OWN = (
    ("anthropic", r"(?:import|from) anthropic\b"),
    ("thinking", r"[\"'](?:redacted_)?thinking[\"']"),
    ("tool_use", r"[\"']tool_use[\"']"),
)
_ROLE_KEY = r"[\"']role[\"']"
_CONTENT_KEY = r"[\"'](?:content|assistant)[\"']"
_SPEAKER = r"[\"'](?:user|assistant|system)[\"']|messages"
_MANAGED_HISTORY = (".messages.thread", "claude_agent_sdk", "claude_code_sdk")
_NAMES = {
    "messages": re.compile(r"_*(messages|msgs|history|conversation|chat_history|message_history|conversation_history)"),
    "system": re.compile(r"_*(system|system_prompt|system_message)", re.IGNORECASE),
    "tools": re.compile(r"_*tools", re.IGNORECASE),
}
_BUILDERS = {"system": re.compile(r"(^|_)system(_prompt)?$"), "tools": re.compile(r"(^|_)tools$")}
_AFTER_EVERYTHING = 1 << 30
_CONTENT = re.compile(r"content|blocks?|response|message|reply")


def snippet_files(project: Project) -> list[SourceFile]:
    """The files that handle Claude's messages, unless the project is seen to send them somewhere else."""
    project.scan_for("role", *(word for word, _ in _CLAUDES_OWN))
    files = {source for question in _CLAUDES_OWN for source in project.having(*question)}
    with_roles = project.having("role", _ROLE_KEY)
    files.update(source for source in with_roles if source.has("", _CONTENT_KEY) and source.has("", _SPEAKER))
    if files and any(map(project.having, (*OTHER_VENDOR_CALLS, *_MANAGED_HISTORY))):
        return []
    return [source for source in project.scope if source in files]


def assumed_requests(graph: Graph, files: list[SourceFile]) -> list[Request]:
    """A request at the end of each function that has something to send."""
    project = graph.project
    requests: list[Request] = []
    for module in filter(None, map(project.module, files)):
        for function in (module.statements, *module.every_function()):
            with project.isolated(function):
                body = project.body(function)
                parts = _parts(graph, function, body)
                if any(parts.values()) and not function.is_constructor:
                    requests.append(Request(_end_of(function, body, parts), Client.ASSUMED, [], parts))
    return requests


def _parts(graph: Graph, function: Function, body: Body) -> dict[str, list[Source]]:
    values = {part: _prefix_values(graph, function, body, part) for part in _BUILDERS}
    values["messages"] = _histories(function, body)
    parts = {part: [Source(value) for value in dict.fromkeys(found)] for part, found in values.items()}
    if body.result and not parts["messages"] and any(map(_CONTENT.search, body.parameters)):
        # It converts a reply or a piece of one, and returns a block, a turn's content or a whole turn.
        takes_block = any(name.endswith("block") for name in body.parameters)
        parts["block" if takes_block else "content"] = [Source(body.result)]
        parts.setdefault("content", []).append(Source(body.result, ("content",)))
    return parts


def _histories(function: Function, body: Body) -> list[Value]:
    typed = list(filter(_is_typed_as_history, body.parameters.values()))
    found = [*_named(body, "messages"), *typed]
    takes_history = typed or any(map(_NAMES["messages"].fullmatch, body.parameters))
    is_named_for_it = "messages" in function.name or "history" in function.name
    if found and body.result and (takes_history or is_named_for_it):
        found.append(body.result)
    return found


def _is_typed_as_history(value: Value) -> bool:
    return value.annotation is not None and any("MessageParam" in name for name in value.annotation.elements)


def _prefix_values(graph: Graph, function: Function, body: Body, part: str) -> list[Value]:
    """What goes by the name of `system` or `tools`, and the result of a builder that nothing calls."""
    found = _named(body, part)
    if body.result and _BUILDERS[part].search(function.name) and not graph.calls.callers(function):
        found.append(body.result)
    return found


def _named(body: Body, part: str) -> list[Value]:
    """The variables, attributes and dict entries that have a conventional name for the part."""
    is_named = _NAMES[part].fullmatch
    variables = [values[-1] for name, values in body.bindings.items() if is_named(name)]
    mentions = [each for name, values in body.mentions.items() if is_named(name) for each in values]
    entries = [each.entries[part] for each in _mappings(body) if part in each.entries]
    return [*variables, *(each for each in mentions if isinstance(each, Field) or each.name), *entries]


def _mappings(body: Body) -> list[Mapping]:
    returned = body.result.operands() if body.result else ()
    values = [*body.bound_values(), *returned, *(call.keywords for call in body.calls)]
    return [each for each in values if isinstance(each, Mapping)]


def _end_of(function: Function, body: Body, parts: dict[str, list[Source]]) -> Value:
    """Where the request would be: after everything else, in the loop that adds to the history if there is one."""
    lists = {source.value for source in parts["messages"]}
    is_named = _NAMES["messages"].fullmatch
    facts: list[Fact] = [write for write in body.writes if write.target in lists or is_named(write.target.name or "")]
    prompts = [source.value for source in parts["system"] if isinstance(source.value, Value)]
    facts += [prompt for prompt in prompts if prompt.place.function is function]
    request = Opaque()
    request.uses, request.name, request.annotation = [], None, None
    request.syntax, request.order = function.outline, _AFTER_EVERYTHING
    request.place = Place(function, loops=max((fact.place.loops[:1] for fact in facts), key=len, default=()))
    return request
