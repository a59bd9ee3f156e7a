"""The features that a request uses without their beta value."""

import re
from collections.abc import Iterator
from itertools import product

from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of, label_of
from ptlint.conversations.history.walk import History
from ptlint.conversations.requests.request import Client, Request
from ptlint.facts.records import Const, Field, Items, Text, Value
from ptlint.flow.calls import ELEMENT, Site
from ptlint.flow.graph import Graph
from ptlint.flow.sources import Source
from ptlint.knowledge.api import FEATURE_BETAS

_HEADER_SPELLINGS = ("anthropic-beta", "Anthropic-Beta")
_BETA_PARTS = (("betas",), ("anthropic_beta",), *product(("extra_headers", "headers"), _HEADER_SPELLINGS))
_PARAMETER_FEATURES = (("thinking", "block_binding"), ("compaction",), ("context_management",))
_MESSAGE_FEATURES = ("clear_at", "output_config")
_DATE_AFTER_CENTURY = re.compile(r"\d\d-\d\d-\d\d$")

Features = Iterator[tuple[str, Value]]


def features_without_beta(history: History, request: Request) -> dict[str, Value]:
    """Each with where it is written. A feature is listed only if every beta value of the request is in sight."""
    if request.client not in (Client.SDK, Client.HTTP):
        return {}
    used = dict([*_parameter_features(history.graph, request), *_history_features(history)])
    return {feature: value for feature, value in used.items() if _lacks_beta(history, request, feature)}


def betas_to_extend(graph: Graph, request: Request) -> Value:
    """The request's own, or the one list that the callers of a shared transport hand in."""
    own = request.where("betas")
    sources = (source for name, *inside in _BETA_PARTS for source in request.part(name, *inside))
    flows = [flow for source in sources for flow in graph.trace(*source[:3]) if not flow.path]
    joined = [(part, flow.frame) for flow in flows if isinstance(flow.value, Text) for part in flow.value.parts]
    flows += [flow for part, frame in joined for flow in graph.trace(part, (), frame) if not flow.path]
    handed_in = [flow for flow in flows if any(isinstance(each.via, Site) for each in flow.onward())]
    lists = {flow.value for flow in handed_in if isinstance(flow.value, Items) and flow.value.items}
    return lists.pop() if len(lists) == 1 else own


def _parameter_features(graph: Graph, request: Request) -> Features:
    for path in _PARAMETER_FEATURES:
        yield from (
            (path[-1], flow.value) for flow in request.setting(graph, *path)[:1] if isinstance(flow.value, Value)
        )


def _history_features(history: History) -> Features:
    graph = history.graph
    for _, message in history.built(Role.MESSAGE):
        yield from ((key, message) for key in _MESSAGE_FEATURES if key in entries_of(graph, message))
    compaction = next((each.call for each in history.route.requests if each.asks_for_compaction(graph)), None)
    if compaction and any(flow.value is compaction for flow in history.flows):  # its block is replayed
        yield "compaction", compaction
    for flow, block in history.built(Role.BLOCK):
        match label_of(graph, block, "type", flow.frame):
            case ("tool_addition" | "tool_removal") as change:
                is_inline = "tool_definition" in graph.constants(block, ("tool", "type"), flow.frame)
                yield "tool_definition" if is_inline else change, block


def _lacks_beta(history: History, request: Request, feature: str) -> bool:
    graph = history.graph
    stems = [_DATE_AFTER_CENTURY.sub("", beta) for beta in _betas_for(graph, request, feature)]  # any version will do
    sources = [source for name, *inside in _BETA_PARTS for source in request.part(name, *inside)]
    if _may_be_set_out_of_sight(graph, request, sources) and _project_has(graph, *stems):
        return False
    flows = [flow for source in sources for flow in graph.trace(*source[:3])]
    if any(map(history.is_unknown, flows)):
        return False
    flows += [flow for source in sources for flow in graph.origins(source.value, (*source.path, ELEMENT))]
    given = [(flow.value, flow.frame) for flow in flows if not flow.path and isinstance(flow.value, Value)]
    return not any(stem in word for value, frame in given for word in graph.strings(value, frame) for stem in stems)


def _betas_for(graph: Graph, request: Request, feature: str) -> tuple[str, ...]:
    """The beta value for compaction does not switch on the edits that clear."""
    edits = request.sets(graph, feature, "edits", ELEMENT, "type") if feature == "context_management" else []
    clears = any(isinstance(each.value, Const) and str(each.value.value).startswith("clear_") for each in edits)
    return FEATURE_BETAS[feature][:1] if clears else FEATURE_BETAS[feature]


def _may_be_set_out_of_sight(graph: Graph, request: Request, betas: list[Source]) -> bool:
    if request.client is Client.HTTP or _project_has(graph, "default_headers", "with_options"):
        return True
    flows = (flow for source in betas for flow in graph.trace(source.value, (*source.path, ELEMENT)))
    return any(isinstance(flow.value, Field) and flow.value.attribute and not flow.path for flow in flows)


def _project_has(graph: Graph, *texts: str) -> bool:
    return any(map(graph.project.having, texts))
