"""The places where a request sets out: the stored history and another part of the body are both in hand there."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.requests.request import Request
from ptlint.facts.records import Action, Copy, Fact, Items, Mapping, Operation, Slice, Value
from ptlint.fixes.editing.brackets import call_lines
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import called_name, can_run_before, is_reference
from ptlint.fixes.refusal import NoFix, expect, only, require
from ptlint.fixes.sites.stores import is_stored_list, require_api_messages, require_append_is_harmless
from ptlint.fixes.sites.trails import (
    Mention,
    Trail,
    follow,
    follow_into_caller,
    is_shallow_copy,
    live_sources,
    may_be_given,
)
from ptlint.flow.sources import Source

_MOST_DEPARTURES = 6
_PLAIN_METHODS = ("create", "stream", "parse", "count_tokens")


class Store(NamedTuple):
    """The stored history, as a function spells it."""

    text: str
    value: Value


class Departure(NamedTuple):
    send: Value
    store: Store
    part: Mention  # with a path, it is the dict that holds the part


def departures(conversation: Conversation, patch: Patch, part: str) -> list[Departure]:
    """One for each way in which the history gets to a request."""
    require_api_messages(conversation)
    require_append_is_harmless(conversation)
    found = []
    for request in conversation.requests:
        require(request.method in _PLAIN_METHODS and not conversation.is_assumed, "one request for each call")
        messages, given = (trail_of(conversation, request, name) for name in ("messages", part))
        found += list(_climb(conversation, patch, request.call, messages, given, 0))
    require(len(found) <= _MOST_DEPARTURES, "few places to change")
    return list({each.part.node: each for each in found}.values())


def trail_of(conversation: Conversation, request: Request, part: str) -> Trail:
    graph = conversation.graph
    return follow(graph, only((each for each in request.part(part) if may_be_given(graph, each)), f"`{part}`"))


def _climb(
    conversation: Conversation, patch: Patch, send: Value, messages: Trail, part: Trail, depth: int
) -> Iterator[Departure]:
    """As far up as both are passed down together, which is nearest to where the history lives."""
    graph, sends = conversation.graph, conversation.history.route.sends
    sites = [site for site in graph.calls.callers(send.place.function) if site.call in sends]
    if not (messages.parameter and part.parameter and sites and _only_passes_on(conversation, send, messages, part)):
        yield _departure(conversation, patch, send, messages, part)
        return
    require(depth < _MOST_DEPARTURES, "no recursion")
    for site in sites:
        outer = [
            require(follow_into_caller(graph, end, site), "an argument") for end in (messages.parameter, part.parameter)
        ]
        yield from _climb(conversation, patch, site.call, outer[0], outer[1], depth + 1)


def _only_passes_on(conversation: Conversation, send: Value, *trails: Trail) -> bool:
    writes = conversation.history.mutations
    is_idle = not any(write.place.function is send.place.function and write.order < send.order for write in writes)
    loops = any(conversation.cadence.is_turn_loop(loop, send.place.function) for loop in send.place.loops)
    grows = any(write.place.function is send.place.function for write in writes)
    return is_idle and not (loops and grows) and all(map(_is_whole, trails))


def _is_whole(trail: Trail) -> bool:
    return not any(isinstance(each.value, Slice | Items | Operation) and each.path for each in trail.sources)


def _departure(conversation: Conversation, patch: Patch, send: Value, messages: Trail, part: Trail) -> Departure:
    candidates = [each for each in part.mentions if _runs_with(each, send) and _is_usable(conversation, each)]
    mention = min(require(candidates, "the part written out for each request"), key=lambda each: len(each.source.path))
    require(can_run_before(patch.code(mention.at), mention.node), "a plain statement")
    return Departure(send, store_at(conversation, patch, send, messages, mention.at), mention)


def _runs_with(mention: Mention, send: Value) -> bool:
    """Whether it is evaluated once for each time that the send is."""
    frame, place = mention.source.frame, mention.at.place
    if frame:
        return not place.loops and not list(place.guards()) and is_beside(frame.outermost, send)
    return is_beside(mention.at, send)


def is_beside(fact: Fact, send: Value) -> bool:
    here, there = fact.place, send.place
    return here.function is there.function and here.loops == there.loops and set(here.guards()) <= set(there.guards())


def _is_usable(conversation: Conversation, mention: Mention) -> bool:
    """The part itself, or a named dict that is sure to hold it."""
    value, path = mention.source.value, mention.source.path
    is_holder = len(path) == 1 and isinstance(value, Mapping) and path[0] in value.entries
    writes = [each.write for each in conversation.graph.mutations.of(value, ())] if is_holder else []
    return not path or (
        is_holder and is_reference(mention.node) and all(each.action is not Action.DELETE for each in writes)
    )


def store_at(conversation: Conversation, patch: Patch, send: Value, messages: Trail, moment: Fact) -> Store:
    """The stored list, provided that a message appended just before `moment` is the last one to be sent."""
    code, function = patch.code(moment), moment.place.function
    mentions = [each for each in messages.mentions if each.at.place.function is function]
    whole = [each for each in mentions if not each.source.path and is_reference(_uncopied(each.node))]
    held = [each for each in mentions if each.source.path == ("messages",) and is_reference(each.node)]
    mention = require(whole or held, "the history by name")[0]
    value = _list_in(conversation, mention)
    if _uncopied(mention.node) is not mention.node:
        require(code.start(code.statement(mention.node)) >= code.start(code.statement(moment.syntax)), "a later copy")
        value = expect(value, Copy).base
    require(is_stored_list(conversation, value, mention.source.frame), "the list that is kept")
    before = messages.sources[: messages.sources.index(mention.source)]
    require(
        all(each.path or not isinstance(each.value, Copy) or is_shallow_copy(each.value) for each in before),
        "no other form",
    )
    require_no_write_between(conversation, moment, send)
    key = code.quoted('["messages"]') if mention.source.path else ""
    return Store(code.of(_uncopied(mention.node)) + key, value)


def _list_in(conversation: Conversation, mention: Mention) -> Value:
    source: Source = mention.source
    if source.path:
        source = only(live_sources(conversation.graph, source), "list in the dict")
        require(not source.path, "a list")
    return expect(source.value, Value)


def _uncopied(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(args=[inner]) if called_name(node) == "list":
            return inner
        case ast.Call(func=ast.Attribute(value=inner, attr="copy"), args=[]):
            return inner
    return node


def require_no_write_between(conversation: Conversation, moment: Fact, send: Value) -> None:
    last = send.order if moment.place.function is send.place.function else float("inf")
    for write in conversation.history.mutations:
        if write.place.function is moment.place.function and moment.order < write.order < last:
            raise NoFix("no change to the history on the way")


def pass_through(patch: Patch, departure: Departure, name: str, function: str) -> None:
    """Sends what `function(history, part)` returns, from a line above, in place of the part."""
    code, node, path = patch.code(departure.part.at), departure.part.node, departure.part.source.path
    statement = code.statement(node)
    variable = patch.fresh_name(code, code.scope(node), name, f"first_{name}")
    given = code.of(node) + (code.quoted(f'["{name}"]') if path else "")
    patch.before(code, statement, *call_lines(code, statement, f"{variable} = {function}", departure.store.text, given))
    key = code.quoted(f'"{name}"')
    patch.replace(code, node, f"{{**{code.of(node)}, {key}: {variable}}}" if path else variable)
