"""Images and documents that are sent by a URL whose content evidently changes."""

import re
from collections.abc import Iterator

from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, label_of
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import anchor
from ptlint.facts.records import Const, Global, Mapping, Text, Value
from ptlint.flow.calls import ELEMENT, Frame
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.knowledge.effects import MUTABLE_URL

_NAMES_A_VIEW = re.compile(r"cam(era)?|feed|frame|image|img|photo|picture|screen(shot)?|still|view|\d{1,2}")


def changing_urls(cadence: Cadence) -> Iterator[tuple[Turn, Value, Value]]:
    """Each such block's flow, the block, and its URL."""
    graph = cadence.graph
    for flow, block, frame in _blocks(cadence.history):
        if "source" not in entries_of(graph, block):
            continue
        if label_of(graph, block, "type", frame) not in ("image", "document"):
            continue
        for url in graph.origins(block, ("source", "url"), frame):
            if isinstance(url.value, Value) and _changes(cadence, flow, url.value, url.frame):
                yield flow, block, url.value
                break


def _blocks(history: History) -> Iterator[tuple[Turn, Value, Frame | None]]:
    """Those that the project makes, in a turn or in a tool result."""
    graph = history.graph
    for flow, block in history.built(Role.BLOCK):
        yield flow, block, flow.frame
        if label_of(graph, block, "type", flow.frame) == "tool_result" and graph.project.holding("url"):
            inner = graph.trace(block, ("content", ELEMENT), flow.frame, NEARBY_STEPS)
            yield from ((flow, each.value, each.frame) for each in inner if isinstance(each.value, Mapping))


def _changes(cadence: Cadence, block: Turn, url: Value, frame: Frame | None) -> bool:
    """By what the URL says, or because it is added again and again, which has a point only if its content is new."""
    texts = cadence.graph.strings(url, frame)
    if any("/" in part and _says_it_changes(part) for part in texts):
        return True
    made = anchor(block)
    is_made_once = isinstance(url, Text) and url.place.function is made.place.function and not cadence.is_late(url)
    is_fixed = is_made_once or (any("/" in each for each in texts) and _is_of_constants(cadence.graph, url, frame))
    return is_fixed and block.tag.phase is Phase.NEW and cadence.is_late(made)


def _is_of_constants(graph: Graph, url: Value, frame: Frame | None) -> bool:
    named = [part for part in (url.parts if isinstance(url, Text) else [url]) if not isinstance(part, Const)]
    return all(isinstance(part, Global) and len(graph.constants(part, (), frame)) == 1 for part in named)


def _says_it_changes(url: str) -> bool:
    """For `/live/`, `current-frame.jpg` and `latest_report.pdf`, but not for `live-music.jpg` or a host's name."""
    for segment in re.split(r"[/?&=]", re.sub(r"^\w+://[^/]*", "", url.lower())):
        words = re.findall(r"[a-z]+|\d+", segment.partition(".")[0])
        telling = [word for word in words if not _NAMES_A_VIEW.fullmatch(word)]
        says = [word for word in telling if MUTABLE_URL.fullmatch(word) or MUTABLE_URL.fullmatch(f"/{word}")]
        if "latest" in says or (says and says == telling):
            return True
    return False
