"""Replies that are stored as their text, in a history whose other replies are stored whole."""

from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, is_built
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.thinking.origins import Origins
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import Action, Choice, Const, Field, Items, Mapping, Param, Value, Write
from ptlint.flow.calls import Path, Site, frames_from
from ptlint.flow.graph import Graph
from ptlint.flow.inputs import local_inputs
from ptlint.flow.sources import Source


def texts_among_whole_turns(origins: Origins) -> Iterator[tuple[Turn, Value]]:
    """Each turn that is made from the text of a reply which, at other times, is added to the same list as it is."""
    history, graph = origins.history, origins.graph
    wholes = [(flow, _addition(flow)) for flow in origins.raw if flow.fact and origins.replies.is_request(flow.fact)]
    for text in dict.fromkeys([*origins.text_turns, *_texts(history)]) if wholes else ():
        added = _addition(text)
        if not added or added.place.handler:  # a reply that broke off has no more than its text
            continue
        beside = [(whole, kept) for whole, kept in wholes if kept and _is_same_list(graph, kept.target, added.target)]
        turn = _assistant_turn(history, text) if beside and _is_sent_again(graph, added) else None
        # Where one step adds either form of a turn, the text is a stand-in for blocks that are not there.
        others = (whole for whole, kept in beside if kept is not added or _is_given(history, whole, turn))
        if turn and any(_is_text_of(graph, whole, text) for whole in others):
            yield text, turn


def _is_given(history: History, whole: Turn, turn: Value | None) -> bool:
    """Whether a helper makes the turn of whatever its caller passes."""
    return not isinstance(turn, Mapping) or turn is _assistant_turn(history, whole)


def _texts(history: History) -> list[Turn]:
    """Less those that a converter adds. In the chat format, any `content` is only text."""
    flows = [flow for flow in history.of(Role.CONTENT) if flow.tag.signed]
    if not history.route.speaks_only_chat:
        flows = [flow for flow in flows if history.is_text(flow.value) or _reads_text(flow.value)]
    return [flow for flow in flows if flow.tag.phase is not Phase.WIRE or not _is_converted(history.graph, flow)]


def _reads_text(value: object) -> bool:
    return isinstance(value, Field) and value.key == "text"


def _is_converted(graph: Graph, flow: Turn) -> bool:
    added = _addition(flow)
    result = added and graph.project.body(added.place.function).result
    return bool(added and result and isinstance(added.target, Items) and added.target in computed_from([result]))


def _is_same_list(graph: Graph, one: Value, other: Value) -> bool:
    names = [one]
    if isinstance(one, Param):
        sites = graph.calls.callers(one.place.function)
        names += [given for site in sites for given, path in graph.calls.arguments(site, one) if not path]
    return other in names if isinstance(other, Items) else spelling_of(other) in map(spelling_of, names)


def _is_text_of(graph: Graph, whole: Turn, text: Turn) -> bool:
    """Whether it is made from the text of that reply, and is more than a stand-in for the reply's blocks."""
    parts = local_inputs(graph, Source(text.value, text.path, text.frame), lambda value: value is whole.value)
    read = [each for each in parts if each.value is whole.value and _leads_to_text(each.path)]
    sites = {frame.site for each in read for frame in frames_from(each.frame)}
    is_same_reply = bool(read) and all(frame.site in sites for frame in frames_from(whole.frame))
    return is_same_reply and set(_content_of(text)).isdisjoint(_content_of(whole))


def _leads_to_text(path: Path) -> bool:
    return "text" in path or "text_stream" in path or ("choices" in path and "content" in path)


def _content_of(flow: Turn) -> list[Value]:
    """What it is on its way to the turn, short of a helper that adds any turn."""
    found: list[Value] = []
    for each in flow.onward():
        found += [each.value] if isinstance(each.value, Value) and not each.path else []
        if found and (isinstance(each.via, Site) or each.path == ("content",)):
            break
    return found


def _addition(flow: Turn) -> Write | None:
    turns = (each for each in flow.onward() if each.path == ("content",) or each.tag.role is Role.MESSAGE)
    writes = (each.via for each in turns if isinstance(each.via, Write))
    return next((write for write in writes if write.action is Action.APPEND), None)


def _is_sent_again(graph: Graph, added: Write) -> bool:
    """False for the last turn of a list that its function makes, and then leaves behind."""
    body = graph.project.body(added.place.function)
    if not isinstance(added.target, Items) or any(isinstance(use, Choice | Items) for use in added.target.uses):
        return True
    exits = [jump for jump in body.jumps if jump.kind != "continue" and jump.order > added.order]
    return bool(added.place.loops) and not any(jump.place is added.place for jump in exits)


def _assistant_turn(history: History, content: Turn) -> Value | None:
    """The turn that a content goes into, or the call of a helper that makes one."""
    for flow in content.onward():
        if isinstance(flow.via, Site) and not flow.path:
            call = flow.via.call
            if any(isinstance(each, Const) and each.value == "assistant" for each in call.given()):
                return call
        if flow.path == ("content",) and isinstance(turn := flow.value, Value) and is_built(history.graph, turn):
            is_plain = entries_of(history.graph, turn).keys() == {"role", "content"}  # no blocks on the side
            return turn if is_plain and history.role_of(turn, flow.frame) == "assistant" else None
    return None
