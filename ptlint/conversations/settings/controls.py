"""The request's settings that bear on the check: `block_binding` and the model."""

from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import History
from ptlint.conversations.requests.request import Request
from ptlint.facts.records import Const, Field, Value, Write
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import deciding_guards
from ptlint.flow.sources import Source
from ptlint.knowledge.api import MISMATCH_KEY, binding_thinking_types

BEHAVIOR = ("thinking", "block_binding", MISMATCH_KEY)


class Controls:
    def __init__(self, history: History) -> None:
        self.graph, self.requests = history.graph, history.route.requests

    def setting(self, request: Request, name: str, *inside: str) -> list[Flow[None]]:
        return request.setting(self.graph, name, *inside)

    def words(self, request: Request, name: str, *inside: str) -> list[tuple[str, Value]]:
        """The string literals that a setting can be."""
        values = [flow.value for flow in self.setting(request, name, *inside)]
        return [(value.value, value) for value in values if isinstance(value, Const) and isinstance(value.value, str)]

    def models(self, request: Request) -> list[tuple[str, Value]]:
        """Where users hand in the settings, the default of the field that names the model."""
        flows = (flow for source in request.part("model") for flow in self.graph.trace(*source[:3]))
        slots = (
            slot for flow in flows if isinstance(flow.value, Field) for slot in self.graph.slots.read_by(flow.value)
        )
        defaults = (each for slot in slots for each in self.graph.slots.defaults(slot))
        return self.words(request, "model") or [
            (str(it.value), it) for it in defaults if isinstance(it, Const) and it.value
        ]

    def drop_settings(self, request: Request) -> list[Value]:
        return [value for word, value in self.words(request, *BEHAVIOR) if word == "drop_block"]

    @cached_property
    def always_drops_blocks(self) -> bool:
        return all(map(self._always_drops, self.requests))

    def _always_drops(self, request: Request) -> bool:
        steps = (step for flow in self.setting(request, *BEHAVIOR) for step in flow.onward())
        behaviors = {word for word, _ in self.words(request, *BEHAVIOR)}
        return behaviors == {"drop_block"} and not any(map(_is_conditional_write, steps))

    @cached_property
    def reads_transformations(self) -> bool:
        """Whether anything in the project, other than a comment, reads `input_transformations`."""
        project = self.graph.project
        return bool(project.matches(r"^[^#\n]*[.\"']input_transformations", project.holding("input_transformations")))

    def binding_entries(self, request: Request) -> Iterator[tuple[str, Value]]:
        for flow in self.setting(request, "thinking", "block_binding"):
            if isinstance(flow.value, Value):
                yield from entries_of(self.graph, flow.value).items()

    def types_refusing_binding(self, request: Request) -> Iterator[tuple[object, Value]]:
        """Each `thinking` that has `block_binding`, with a `type` of it for which the model refuses that."""
        models = [model for model, _ in self.words(request, "model")] or [""]
        accepted = {kind for model in models for kind in binding_thinking_types(model)}
        for flow in self.setting(request, "thinking"):
            bindings = self.graph.origins(flow.value, ("block_binding",), flow.frame)
            if isinstance(flow.value, Value) and bindings:
                kinds = self.graph.constants(flow.value, ("type",), flow.frame)
                is_optional = all(any(map(_is_conditional_write, each.onward())) for each in bindings)
                if not is_optional or accepted.isdisjoint(kinds):
                    yield from ((kind, flow.value) for kind in kinds if kind not in accepted)


def _is_conditional_write(flow: Flow[None]) -> bool:
    if not isinstance(flow.via, Write) or not flow.parent:
        return False
    return bool(deciding_guards(flow.parent.value, Source(flow.value, via=flow.via)))
