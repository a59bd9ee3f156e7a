"""Whether a request through a library for many vendors can go to Claude."""

from functools import cached_property

from ptlint.facts.records import Const, Param, Text
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.senders import CLAUDE_MODEL, OTHER_MODEL

_MOST_STEPS = 20
_NAMES_MODEL = (
    ("claude-", r"claude-(?:\d|opus|sonnet|haiku|fable)"),
    ("anthropic", r"[\"']anthropic[\"':/]|_anthropic\b|models\.anthropic"),
)


class Models:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.saw_other_vendor = False

    def can_be_claude(self, model: list[Source]) -> bool:
        """False if the model is pinned to another vendor's, or is not pinned in a project that never names Claude."""
        flows = self._trace(model)
        ends = [flow.value for flow in flows if not flow.sources]
        names = [name for end in ends if isinstance(end, Const | Text) for name in self.graph.strings(end)]
        if any(map(CLAUDE_MODEL.search, names)):
            return True
        is_pinned = all(isinstance(end, Const) for end in ends) and not any(map(self._is_setting, flows))
        if is_pinned and any(map(OTHER_MODEL.search, names)):
            self.saw_other_vendor = True
            return False
        return self._project_names_claude

    def _is_setting(self, flow: Flow[None]) -> bool:
        """Whether users choose the model here, so that what the project gives is only a default."""
        if isinstance(flow.value, Slot):
            return self.graph.slots.is_record_field(flow.value)
        home = flow.value.place.function
        if home.runs_at_import and home.owner:
            return self.graph.names.is_record(home.owner) and not (flow.value.name or "").isupper()
        return isinstance(flow.value, Param) and not self.graph.calls.callers(home)

    def is_pinned_to_claude(self, model: list[Source]) -> bool:
        ends = [flow.value for flow in self._trace(model) if not flow.sources]
        return bool(ends) and all(isinstance(end, Const) and CLAUDE_MODEL.search(str(end.value)) for end in ends)

    def _trace(self, model: list[Source]) -> list[Flow[None]]:
        return [flow for source in model for flow in self.graph.trace(*source[:3], _MOST_STEPS)]

    @cached_property
    def project_names_model(self) -> bool:
        """Whether a string in the project is a Claude model's id, or the name of its vendor."""
        return any(self.graph.project.having(*question) for question in _NAMES_MODEL)

    @cached_property
    def keeps_gateway_reasoning(self) -> bool:
        return all(map(self.graph.project.having, ("anthropic/claude", "reasoning_details")))

    @cached_property
    def _project_names_claude(self) -> bool:
        return any(map(self.graph.project.having, ("claude", "nthropic", "ANTHROPIC_API_KEY")))
