"""A request to Claude, and where it has its `messages`, `system` and `tools`."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ptlint.facts.outline import Function
from ptlint.facts.records import Call, Const, Mapping, Value
from ptlint.flow.graph import NEARBY_STEPS, Flow, Graph
from ptlint.flow.sources import Source


class Client(Enum):
    SDK = auto()
    HTTP = auto()
    CONVERSE = auto()
    LITELLM = auto()
    GATEWAY = auto()  # an OpenAI-compatible service in front of Claude
    LANGCHAIN = auto()
    AGENT = auto()  # a framework runs the tool loop, and keeps each reply whole
    DECLARED = auto()
    ASSUMED = auto()  # no request is in sight; names and shapes stand in for one


_REASONING_KEYS = {Client.LITELLM: "thinking_blocks", Client.GATEWAY: "reasoning_details"}


class KnownEdit(NamedTuple):
    """What a call of a framework does to the conversation."""

    code: str
    effect: str


@dataclass(eq=False)
class Request:
    call: Value
    client: Client
    bodies: list[Source]
    parts: dict[str, list[Source]] = field(default_factory=dict)  # those that are not in the body under their name
    method: str = "create"
    hooks: list[Function] = field(default_factory=list)  # what a framework runs for every request
    hooked: dict[str, list[Source]] = field(default_factory=dict)  # the `system` and `tools` that a hook gives
    is_resumed: bool = False  # a framework loads the history from storage that outlasts the process
    is_kept: bool = False  # its messages also replace the history that a framework keeps
    edit: KnownEdit | None = None

    @property
    def reasoning_key(self) -> str | None:
        """For a request in OpenAI's chat format, the key under which an assistant turn has its signed thinking."""
        return _REASONING_KEYS.get(self.client)

    @property
    def only_counts(self) -> bool:
        return self.method == "count_tokens"

    def part(self, name: str, *inside: str | int) -> list[Source]:
        """Where to look for a parameter of the body, or for something inside it."""
        found = self.parts.get(name)
        if found is None:
            found = [body._replace(path=(*body.path, name)) for body in self.bodies]
        return [source._replace(path=source.path + inside) for source in found]

    def sets(self, graph: Graph, name: str, *inside: str | int) -> list[Flow[None]]:
        """The expressions that the project gives as a part of the body."""
        flows = [flow for source in self.part(name, *inside) for flow in graph.origins(*source[:3])]
        return [flow for flow in flows if not (isinstance(flow.value, Const) and flow.value.value is None)]

    def setting(self, graph: Graph, name: str, *inside: str) -> list[Flow[None]]:
        """A body parameter, given by name or through the SDK's `extra_body`."""
        return self.sets(graph, name, *inside) + self.sets(graph, "extra_body", name, *inside)

    def may_have_messages(self, graph: Graph) -> bool:
        """False only if the body is in sight and has no such key."""
        flows = [flow for source in self.part("messages") for flow in graph.trace(*source[:3], NEARBY_STEPS)]
        is_open = any(not flow.sources and not isinstance(flow.value, Const | Mapping) for flow in flows)
        return is_open or any(not flow.path for flow in flows)

    def where(self, name: str) -> Value:
        """A parameter's value in the call itself, or else the call."""
        return self.call.keywords.entries.get(name, self.call) if isinstance(self.call, Call) else self.call

    def asks_for_compaction(self, graph: Graph) -> bool:
        return bool(self.sets(graph, "compaction"))


def speaks_chat(request: Request) -> bool:
    """Whether the request and its reply are in the chat-completions format."""
    return request.reasoning_key is not None


def qualified(function: Function) -> str:
    """A function's dotted name, from the root of the file system down."""
    module = re.sub(r"(.__init__)?\.py$", "", function.module.source.path).replace("\\", ".").replace("/", ".")
    return ".".join([module, *([function.owner.name] if function.owner else []), function.name])


def names_match(dotted: str, declared: str) -> bool:
    """Whether a declared name is the end of a dotted one, or the dotted one is a method of an untyped value."""
    dotted = dotted.replace("()", "")
    return f".{dotted}".endswith(f".{declared}") or (dotted.startswith("?") and declared.endswith(dotted[1:]))
