"""Code that forwards a caller's request, and what it leaves out."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ptlint.conversations.history.filters import guards_in_loop
from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.walk import History
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.records import Fact, Field, Mapping, Position, Value, Write
from ptlint.files.source import SourceFile
from ptlint.flow.evaluation import UNKNOWN, Evaluator
from ptlint.flow.graph import Flow
from ptlint.flow.sources import Source, copied_entry

_FORWARDS = re.compile(rb"(?i)prox(y|ies)|gateway|forward|relay|upstream|passthrough|middleware")
_USUAL_HEADERS = frozenset({"anthropic-version", "content-type", "x-api-key", "Content-Type"})
_PROMPT_KEYS = frozenset({"messages", "system"})
_BODY_KEYS = frozenset({"model", "messages", "max_tokens", "system", "tools"})


@lru_cache(maxsize=1)
def _speaks_of_forwarding(source: SourceFile) -> bool:
    return bool(_FORWARDS.search(source.data + source.path.encode()[-40:]))


class Gateways:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    def omissions(self, request: Request) -> Iterator[tuple[Fact, str]]:
        """Each place that forwards a caller's request in part, with what it loses."""
        if request.client not in (Client.SDK, Client.HTTP) or not _speaks_of_forwarding(
            request.call.place.function.module.source
        ):
            return
        for flow in self._mappings(request.part("headers")):
            yield from self._filtered(flow, "anthropic-beta", _USUAL_HEADERS, "the `anthropic-beta` header")
        for flow in self._mappings(request.bodies):
            yield from self._filtered(
                flow, "thinking", _PROMPT_KEYS, "`thinking` and the other parameters that it does not list"
            )
            yield from self._filtered(
                flow, "compaction", frozenset({"messages"}), "the parameters that it does not list"
            )
            yield from self._relisted(flow)
        for flow in self._mappings(request.part("thinking")):
            yield from self._relisted_thinking(flow)
        yield from self._own_headers(request)

    def _mappings(self, sources: list[Source]) -> Iterator[Flow[None]]:
        flows = [flow for source in sources for flow in self.graph.trace(*source[:3])]
        for flow in flows:
            if isinstance(flow.value, Mapping) and not flow.path:
                yield flow
                flows += [
                    each
                    for spread in flow.value.spreads
                    for each in self.graph.trace(spread, (), flow.frame)
                    if len(flows) < 200
                ]

    def _is_callers(self, value: Value, flow: Flow[None]) -> bool:
        flows = self.graph.trace(value, (), flow.frame)
        return any(self.history.is_unknown(each) for each in flows) or not self.graph.is_fully_known(
            value, ("x",), flow.frame
        )

    def _filtered(self, flow: Flow[None], key: str, beside: frozenset[str], what: str) -> Iterator[tuple[Fact, str]]:
        """Key-by-key copies that let one of the keys in `beside` through, and not `key`."""
        assert isinstance(flow.value, Value)
        for write in (use for use in flow.value.uses if isinstance(use, Write) and use.target is flow.value):
            if (
                copied_entry(write)
                and not self._copies(write, key, flow)
                and any(self._copies(write, each, flow) for each in beside)
            ):
                yield write, what

    def _copies(self, write: Write, key: str, flow: Flow[None]) -> bool:
        assert write.key
        evaluator = Evaluator(self.graph, lambda value: key if value is write.key else UNKNOWN)
        listed = UNKNOWN if isinstance(write.key, Position) else evaluator.value(write.key.operands()[0], flow.frame)
        is_listed = not isinstance(listed, list) or key in listed
        return is_listed and evaluator.allows(guards_in_loop(write, write.place.loops[-1]), flow.frame)

    def _relisted(self, flow: Flow[None]) -> Iterator[tuple[Fact, str]]:
        """A body made of the same keys of another body, one by one."""
        body = flow.value
        assert isinstance(body, Mapping)
        writes = {
            str(use.constant_key): use.value
            for use in body.uses
            if isinstance(use, Write) and use.target is body and use.value
        }
        entries = body.entries | writes
        copied = [
            each
            for key in _BODY_KEYS & set(entries)
            for each in computed_from([entries[key]])[:4]
            if isinstance(each, Field) and each.key == key and not each.attribute
        ]
        if (
            len(copied) >= 3
            and not body.spreads
            and "None" not in entries
            and "thinking" not in entries
            and self._is_callers(copied[0].base, flow)
        ):
            yield body, "`thinking` and the other parameters that it does not list"

    def _relisted_thinking(self, flow: Flow[None]) -> Iterator[tuple[Fact, str]]:
        setting = flow.value
        assert isinstance(setting, Mapping)
        inputs = computed_from(list(setting.entries.values()))[:12]
        if (
            "block_binding" not in setting.place.function.module.source.text
            and not setting.spreads
            and any(isinstance(each, Field) and each.key == "thinking" and not each.attribute for each in inputs)
        ):
            yield setting, "`thinking.block_binding`"

    def _own_headers(self, request: Request) -> Iterator[tuple[Fact, str]]:
        """A caller's body sent on under headers that are all the gateway's own."""
        headers = [flow.value for flow in self._mappings(request.part("headers"))]
        passes_body = any(
            self.history.is_unknown(flow) for source in request.bodies for flow in self.graph.trace(*source[:3])
        )
        names_beta = any(re.search(rb"(?i)anthropic[-_]beta", source.data) for source in self.graph.project.scope)
        is_fixed = all(
            isinstance(each, Mapping)
            and each.entries
            and not each.spreads
            and not any(isinstance(use, Write) and use.constant_key is None for use in each.uses)
            for each in headers
        )
        if (
            request.client is Client.HTTP
            and passes_body
            and headers
            and is_fixed
            and not names_beta
            and isinstance(headers[0], Value)
        ):
            yield headers[0], "the `anthropic-beta` header"
