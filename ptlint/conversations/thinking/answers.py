"""Replies that are stored as their text, in a history whose other replies are stored whole."""

from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of, is_built
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.thinking.origins import Origins
from ptlint.facts.describe import spelling_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Call, Choice, Const, Field, Items, Value, Write
from ptlint.flow.calls import Site
from ptlint.flow.graph import Graph

_MOST_PARTS = 40


def texts_among_whole_turns(origins: Origins) -> Iterator[tuple[Turn, Value]]:
    """Each turn that is made from the text of a reply which, at other times, is added to the same list as it is."""
    history = origins.history
    texts = [(flow, added) for flow in origins.text_turns if (added := _addition(flow))]
    for whole in (flow for flow in origins.raw if flow.fact and origins.replies.is_request(flow.fact)):
        kept = _addition(whole)
        for text, added in texts:
            is_beside = kept and spelling_of(added.target) == spelling_of(kept.target)
            turn = _assistant_turn(history, text) if is_beside else None
            if turn and _is_text_of(whole, text, turn.place.function) and _is_sent_again(history.graph, added):
                yield text, turn


def _is_text_of(whole: Turn, text: Turn, maker: Function) -> bool:
    """Whether the turn's maker reads the text from the reply's blocks, or gives the reply to a helper that does."""
    holders = (each.fact for each in whole.onward() if each.path == ("content",))
    replies = {each for each in holders if each and each.place.function is maker}
    content = _content_of(text)
    parts = computed_from(content, _MOST_PARTS)
    read = [each.base for each in parts if isinstance(each, Field) and each.key == "content"]
    given = [argument for each in content if isinstance(each, Call) for argument in each.given()]
    is_text = any(isinstance(each, Field) and each.key == "text" for each in parts)
    return is_text and not replies.isdisjoint([*read, *given]) and set(content).isdisjoint(_content_of(whole))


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
