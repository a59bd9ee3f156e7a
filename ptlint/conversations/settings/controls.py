"""The request's settings that bear on the check: beta values, `block_binding` and the model."""

import re
from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of, label_of
from ptlint.conversations.history.walk import History
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.records import Const, Value, Write
from ptlint.flow.calls import ELEMENT
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import deciding_guards
from ptlint.flow.sources import Source
from ptlint.knowledge.api import FEATURE_BETAS, MISMATCH_KEY

_BETA_PARTS = (("betas",), ("anthropic_beta",), ("extra_headers", "anthropic-beta"), ("headers", "anthropic-beta"))
_DATED = re.compile(r"-\d{4}-\d\d-\d\d$")


class Controls:
    def __init__(self, history: History) -> None:
        self.history, self.graph, self.requests = history, history.graph, history.route.requests

    def setting(self, request: Request, name: str, *inside: str) -> list[Flow[None]]:
        """A body parameter, given by name or through the SDK's `extra_body`."""
        return request.sets(self.graph, name, *inside) + request.sets(self.graph, "extra_body", name, *inside)

    def words(self, request: Request, name: str, *inside: str) -> list[tuple[str, Value]]:
        values = [flow.value for flow in self.setting(request, name, *inside)]
        return [(value.value, value) for value in values if isinstance(value, Const) and isinstance(value.value, str)]

    def drop_settings(self, request: Request) -> list[Value]:
        return [
            value
            for word, value in self.words(request, "thinking", "block_binding", MISMATCH_KEY)
            if word == "drop_block"
        ]

    @cached_property
    def always_drops_blocks(self) -> bool:
        behaviours = [
            {word for word, _ in self.words(each, "thinking", "block_binding", MISMATCH_KEY)} for each in self.requests
        ]
        flows = [
            each
            for request in self.requests
            for flow in self.setting(request, "thinking", "block_binding", MISMATCH_KEY)
            for each in flow.onward()
        ]
        conditional = any(
            isinstance(flow.via, Write)
            and flow.parent
            and deciding_guards(flow.parent.value, Source(flow.value, via=flow.via))
            for flow in flows
        )
        return all(words == {"drop_block"} for words in behaviours) and not conditional

    def features(self, request: Request) -> Iterator[tuple[str, Value]]:
        """What a request uses that needs a beta value, each with where it is written."""
        for feature, *path in (
            ("block_binding", "thinking", "block_binding"),
            ("compaction",) * 2,
            ("context_management",) * 2,
        ):
            yield from (
                (feature, flow.value) for flow in self.setting(request, *path)[:1] if isinstance(flow.value, Value)
            )
        for _, message in self.history.built(Role.MESSAGE):
            yield from (
                (key, message) for key in ("clear_at", "output_config") if key in entries_of(self.graph, message)
            )
        compactions = [each.call for each in self.requests if each.asks_for_compaction(self.graph)]
        yield from (
            ("compaction", call) for call in compactions[:1] if any(flow.value is call for flow in self.history.flows)
        )
        for flow, block in self.history.built(Role.BLOCK):
            if (label := label_of(self.graph, block, "type", flow.frame)) in ("tool_addition", "tool_removal"):
                is_inline = "tool_definition" in self.graph.constants(block, ("tool", "type"), flow.frame)
                yield "tool_definition" if is_inline else label or "", block

    def lacks_beta(self, request: Request, feature: str) -> bool:
        """True only where every beta value that the request can carry is in sight."""
        if request.client not in (Client.SDK, Client.HTTP):
            return False
        names = [_DATED.sub("", beta) + "-20" for beta in FEATURE_BETAS[feature]]
        holders = [source for source in self.graph.project.scope if any(name.encode() in source.data for name in names)]
        on_client = any(
            b"default_headers" in source.data or b"with_options" in source.data for source in self.graph.project.scope
        )
        if holders and (on_client or request.client is Client.HTTP):
            return False
        sources = [source for name, *inside in _BETA_PARTS for source in request.part(name, *inside)]
        flows = [flow for source in sources for flow in self.graph.trace(*source[:3])]
        given = [flow for flow in flows if not flow.path and isinstance(flow.value, Value)]
        given += [flow for source in sources for flow in self.graph.origins(source.value, (*source.path, ELEMENT))]
        words = [word for flow in given for word in self.graph.strings(flow.value, flow.frame)]  # type: ignore[arg-type]
        is_open = any(self.history.is_unknown(flow) for flow in flows)
        return not is_open and not any(name in word for name in names for word in words)
