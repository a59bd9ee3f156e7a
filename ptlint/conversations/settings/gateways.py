"""Code that forwards a caller's request, and what it leaves out."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.walk import History
from ptlint.conversations.requests.request import Client, Request
from ptlint.conversations.settings.servers import (
    FORWARDED,
    NO_BETAS,
    NO_OTHER_PARAMETERS,
    NO_TRANSFORMATIONS,
    Omissions,
    serves_messages,
    translation_losses,
)
from ptlint.conversations.thinking.key_copies import copies_key
from ptlint.facts.records import Action, Call, Fact, Field, Mapping, Operation, Value, Write
from ptlint.files.source import SourceFile
from ptlint.flow.calls import Frame
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.flow.keys import copied_entry
from ptlint.flow.memo import remembered_in_graph
from ptlint.flow.sources import Source

_FORWARDING_WORDS = "proxy|proxies|gateway|forward|relay|upstream|passthrough|middleware"
_END_OF_PATH = 40  # characters, so that the folders above the project count for little
_BETA_HEADER = ("nthropic-beta", "nthropic_beta", "nthropic-Beta", "NTHROPIC_BETA")
_BODY_KEYS = ("model", "messages", "max_tokens", "system", "tools")
_FEWEST_RELISTED_KEYS = 3
_MOST_ENTRY_PARTS = 4
_MOST_SETTING_PARTS = 12
_MOST_DICTS = 80
_NO_BINDING = FORWARDED + "`thinking.block_binding`"
_CONTROLS = {"anthropic-beta": NO_BETAS, "block_binding": _NO_BINDING, "input_transformations": NO_TRANSFORMATIONS}


class _Need(NamedTuple):
    """A key that a copy must let through, if it lets one of the usual ones through."""

    key: str
    usual: tuple[str, ...]
    loss: str


_BETAS = _Need("anthropic-beta", ("anthropic-version", "content-type", "x-api-key", "Content-Type"), NO_BETAS)
_THINKING = _Need(
    "thinking", ("messages", "system"), FORWARDED + "`thinking` and the other parameters that it does not list"
)
_BINDING = _Need("block_binding", ("type",), _NO_BINDING)
_NEW_PARAMETERS = _Need("compaction", ("messages",), NO_OTHER_PARAMETERS)
_TRANSFORMATIONS = _Need("input_transformations", ("stop_reason",), NO_TRANSFORMATIONS)


class Gateways:
    def __init__(self, history: History) -> None:
        self.history, self.graph = history, history.graph

    def omissions(self, request: Request) -> Omissions:
        """Each place that passes on only a part of a caller's request or of its reply, with what is lost."""
        headers = (each for each, _ in self._dicts(request.part("headers")))
        sources = (each.place.function.module.source for each in chain([request.call], headers))
        if request.client in (Client.SDK, Client.HTTP) and any(_may_forward(self.graph, each) for each in sources):
            yield from self._from_headers(request)
            yield from self._from_body(request)
            yield from self._from_reply(request)
            yield from self._deleted(request)
        if request.client is not Client.ASSUMED:
            yield from translation_losses(self.graph)

    def _from_headers(self, request: Request) -> Omissions:
        headers = list(self._dicts(request.part("headers")))
        for mapping, frame in headers:
            yield from self._filtered(mapping.writes(), frame, _BETAS)
        are_its_own = bool(headers) and all(_has_fixed_keys(mapping) for mapping, _ in headers)
        if are_its_own and self._passes_callers_body(request) and not _names_beta_header(self.graph):
            yield headers[0][0], _BETAS.loss

    def _from_body(self, request: Request) -> Omissions:
        for body, frame in self._dicts(request.bodies):
            yield from self._filtered(body.writes(), frame, _THINKING)
            yield from self._filtered(body.writes(), frame, _NEW_PARAMETERS)
            if self._relists_callers_body(body, frame):
                yield body, _THINKING.loss
        for setting, frame in self._dicts(request.part("thinking")):
            yield from self._filtered(setting.writes(), frame, _BINDING)
            if _relists_thinking(setting):
                yield setting, _NO_BINDING

    def _from_reply(self, request: Request) -> Omissions:
        if not self._passes_callers_body(request):
            return
        body = self.graph.project.body(request.call.place.function)
        passed = [(call, each) for call in body.calls for each in call.given() if request.call in computed_from([each])]
        given = [parameter for call, each in passed for _, parameter, _ in self.graph.calls.receivers(call, each)]
        for reply in (request.call, *given):
            writes = self.graph.project.body(reply.place.function).writes
            copies = [each for each in writes if (whole := copied_entry(each)) and reply in computed_from([whole])]
            yield from self._filtered(copies, None, _TRANSFORMATIONS)

    def _deleted(self, request: Request) -> Omissions:
        """What is taken out of every request or reply, and is neither used nor put back."""
        writes = self.graph.project.body(request.call.place.function).writes
        for key, loss in _CONTROLS.items():
            match [each for each in writes if each.constant_key == key]:
                case [Write(action=Action.DELETE, call=None | Call(uses=[])) as deletion]:
                    is_routine = all(guard.early for guard in deletion.place.guards()) and not deletion.place.handler
                    if is_routine and self._passes_callers_body(request):
                        yield deletion, loss

    def _dicts(self, sources: list[Source]) -> Iterator[tuple[Mapping, Frame | None]]:
        """The dicts that the sources may be, and those that are merged into them."""
        flows = [flow for source in sources for flow in self.graph.trace(*source[:3], NEARBY_STEPS)]
        for flow in flows:
            if isinstance(flow.value, Mapping) and not flow.path:
                yield flow.value, flow.frame
                merged = [*flow.value.spreads, *filter(None, map(copied_entry, flow.value.writes()))]
                for spread in merged if len(flows) < _MOST_DICTS else ():
                    flows += self.graph.trace(spread, (), flow.frame, NEARBY_STEPS)

    def _filtered(self, writes: list[Write], frame: Frame | None, need: _Need) -> Omissions:
        if any(write.constant_key == need.key for write in writes):  # it is copied on its own
            return
        for copy in filter(copied_entry, writes):
            if isinstance(original := copied_entry(copy), Mapping) and _has_fixed_keys(original):  # the project's own
                continue
            is_lost = not any(copies_key(self.graph, each, need.key, frame) for each in _copies_beside(copy))
            if is_lost and any(copies_key(self.graph, copy, key, frame) for key in need.usual):
                yield copy, need.loss

    def _passes_callers_body(self, request: Request) -> bool:
        flows = (flow for source in request.bodies for flow in self.graph.trace(*source[:3], NEARBY_STEPS))
        outside = (flow.value for flow in flows if self.history.is_unknown(flow) and isinstance(flow.value, Value))
        return request.client is Client.HTTP and not all(map(_is_own_body, outside))

    def _relists_callers_body(self, body: Mapping, frame: Frame | None) -> bool:
        """Whether a body is made of the same keys of another, one by one, and `thinking` is not among them."""
        written = {write.constant_key: write.value for write in body.writes() if write.value}
        if body.spreads or None in written or "thinking" in body.entries or "thinking" in written:
            return False
        entries = {key: value for key in _BODY_KEYS if (value := written.get(key) or body.entries.get(key))}
        reads = [read for key, value in entries.items() for read in _reads_of(key, [value], _MOST_ENTRY_PARTS)]
        return len(reads) >= _FEWEST_RELISTED_KEYS and self._may_have_other_keys(reads[0].base, frame)

    def _may_have_other_keys(self, original: Value, frame: Frame | None) -> bool:
        is_from_outside = any(map(self.history.is_unknown, self.graph.trace(original, (), frame)))
        return is_from_outside or not self.graph.is_fully_known(original, (_NEW_PARAMETERS.key,), frame)


def _is_own_body(value: Value) -> bool:
    """Whether a library's call only encodes a body that is written out beside it."""
    return any(isinstance(each, Mapping) and "messages" in each.entries for each in computed_from([value]))


def _copies_beside(copy: Write) -> list[Write]:
    """The key-by-key copies of one dict that end up together, each of which may take what another leaves."""
    merged = [each for use in copy.target.uses if _merges(use) for each in use.operands()]
    writes = [write for target in (copy.target, *merged) for write in target.writes()]
    return [each for each in writes if copied_entry(each) is copied_entry(copy)]


def _merges(use: Fact) -> bool:
    return isinstance(use, Mapping) or (isinstance(use, Operation) and use.operator == "|")


def _reads_of(key: str, values: list[Value], most: int) -> list[Field]:
    """Where the values read that key of a dict."""
    parts = computed_from(values, most)
    return [part for part in parts if isinstance(part, Field) and part.key == key and not part.attribute]


def _relists_thinking(setting: Mapping) -> bool:
    if setting.spreads or setting.place.function.module.source.has("block_binding"):
        return False
    return bool(_reads_of("thinking", list(setting.entries.values()), _MOST_SETTING_PARTS))


def _has_fixed_keys(headers: Mapping) -> bool:
    is_literal = bool(headers.entries) and not headers.spreads
    return is_literal and not any(isinstance(use, Write) and use.constant_key is None for use in headers.uses)


@remembered_in_graph
def _may_forward(graph: Graph, source: SourceFile) -> bool:
    """A plain client's comments and options speak of proxies too, so only names count."""
    is_in_path = re.search(_FORWARDING_WORDS, source.path[-_END_OF_PATH:], re.IGNORECASE)
    is_in_name = source.has("", rf"(?i)(?:def|class) \w*(?:{_FORWARDING_WORDS})")
    return bool(is_in_path) or is_in_name or serves_messages(graph)


@remembered_in_graph
def _names_beta_header(graph: Graph) -> bool:
    return any(graph.project.having(word) for word in _BETA_HEADER)
