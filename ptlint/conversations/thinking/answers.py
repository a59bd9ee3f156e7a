"""Replies that are stored as their text, in a history whose other replies are stored whole."""

from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.origins import Origins
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import Action, Value, Write


def texts_among_whole_turns(origins: Origins) -> Iterator[tuple[Turn, Value]]:
    """Both are made from one reply, in one function, for one list."""
    history = origins.history
    added = {turn: flow for flow, turn in history.built(Role.MESSAGE) if flow.tag.phase is Phase.NEW}
    contents = {
        turn: content
        for turn, flow in added.items()
        if history.role_of(turn, flow.frame) == "assistant"
        and (content := entries_of(history.graph, turn).get("content"))
    }
    kept = {each.value for flow in origins.raw for each in flow.onward()}
    texts = {each.value for flow in origins.text_turns for each in flow.onward()} - kept
    whole = [turn for turn, content in contents.items() if content in kept]
    for turn, content in contents.items():
        if content in texts:
            parts = set(computed_from([content]))
            beside = [contents[each] for each in whole if _lists_of(each) & _lists_of(turn)]
            if any(parts.intersection(each.operands()) for each in beside):
                yield added[turn], turn


def _lists_of(turn: Value) -> set[str]:
    return {spelling_of(use.target) for use in turn.uses if isinstance(use, Write) and use.action is Action.APPEND}
