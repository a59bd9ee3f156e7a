"""What a fix must know of the stored history before it changes that list."""

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.lists import Piece
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.history.shapes import entries_of, spreads_of
from ptlint.conversations.requests.request import Client
from ptlint.facts.describe import text_of
from ptlint.facts.records import Action, Call, Choice, Copy, Copying, Items, Operation, Param, Slice, Value
from ptlint.fixes.refusal import require
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Flow
from ptlint.flow.slots import Slot
from ptlint.flow.sources import Source
from ptlint.knowledge.api import refuses_system_messages

_MESSAGE_KEYS = frozenset({"role", "content", "clear_at", "output_config", "cache_control"})
_API_ROLES = frozenset({"user", "assistant", "system"})
_ADDITIONS = (Action.APPEND, Action.EXTEND)


def require_api_messages(conversation: Conversation) -> None:
    """The history holds dicts in the API's own format, all the way from where it is kept."""
    history, graph = conversation.history, conversation.graph
    clients = {request.client for request in conversation.requests}
    require(clients <= {Client.SDK, Client.HTTP, Client.ASSUMED}, "the Messages API")
    for flow, message in history.built(Role.MESSAGE):
        keys = set(entries_of(graph, message))
        is_record = isinstance(message, Call) and not _is_typed_dict(conversation, message)
        require(not is_record and keys <= _MESSAGE_KEYS, "messages in the API's format")
        require(set(history.roles_of(message, flow.frame)) <= _API_ROLES, "the API's roles")
        is_converted = flow.tag.phase is Phase.WIRE and message.place.loops and not spreads_of(message)
        copies_role = "role" in keys and '"role"' in text_of(entries_of(graph, message)["role"]).replace("'", '"')
        require(not is_converted or copies_role or not _is_walked(conversation, message), "no converter")


def _is_walked(conversation: Conversation, message: Value) -> bool:
    history = conversation.history
    pieces = (piece for flow in history.of(Role.HISTORY) for piece in history.pieces(flow))
    return any(
        piece.item and piece.loop in message.place.loops and not _is_turn_loop(conversation, piece) for piece in pieces
    )


def _is_turn_loop(conversation: Conversation, walk: Piece) -> bool:
    return any(walk.loop in send.place.loops for send in conversation.history.route.sends)


def _is_typed_dict(conversation: Conversation, message: Call) -> bool:
    classes = conversation.graph.calls.constructed(message)
    if not classes:
        return message.spelled.endswith("MessageParam")
    return all(any(base.endswith("TypedDict") for base in cls.bases) for cls in classes)


def require_system_messages(conversation: Conversation) -> None:
    controls = conversation.controls
    models = [model for request in conversation.requests for model, _ in controls.words(request, "model")]
    require(not any(map(refuses_system_messages, models)), "a model that takes system messages")


def require_append_is_harmless(conversation: Conversation) -> None:
    """Code that takes back the newest message, or moves system messages, would get hold of the added one."""
    for write, reached in conversation.history.mutations.items():
        is_on_list = not reached[0][1].alias.inside
        require(not (is_on_list and write.constant_key == -1), "nothing that takes back the newest message")
    require(not conversation.survey("system").hoists, "no adapter that hoists system messages")


def is_stored_list(conversation: Conversation, value: Value, frame: Frame | None = None) -> bool:
    """Whether a value is the very list that is kept, so that a change to it lasts."""
    history, graph = conversation.history, conversation.graph

    def step(flow: Flow[None]) -> list[tuple[Source, None]]:
        if isinstance(flow.value, Slot) or (isinstance(flow.value, Copy) and flow.value.kind is not Copying.SAME):
            return []
        sources = graph.sources.direct(flow.value, flow.path, flow.frame)
        return [(source, None) for source in sources if history.follows(flow, source)]

    ends = [flow for flow in graph.walk([(Source(value, (), frame), None)], step, 200) if not flow.sources]
    is_found = any(isinstance(flow.value, Slot | Param) or _grows(conversation, flow.value) for flow in ends)
    is_grown_here = _grows(conversation, value)
    return (is_found or is_grown_here) and all(_is_original(conversation, flow, value) for flow in ends)


def _is_original(conversation: Conversation, end: Flow[None], stored: Value) -> bool:
    value = end.value
    if isinstance(value, Copy) and value.kind is Copying.DECODED:
        return any(isinstance(use, Copy) and use.kind is Copying.ENCODED for use in _uses(stored))
    if end.path or isinstance(value, Slot | Param) or _is_next_history(conversation, value):
        return True
    if isinstance(value, Items):
        pieces = [
            piece
            for flow in conversation.history.at(Role.HISTORY, Source(value, (), end.frame))
            for piece in conversation.history.pieces(flow)
        ]
        return not any(
            conversation.history.has_past(piece.source) and not _is_turn_loop(conversation, piece) for piece in pieces
        )
    is_copy = isinstance(value, Copy | Slice | Operation)
    return not is_copy or not conversation.history.has_past(Source(value, (), end.frame))


def _is_next_history(conversation: Conversation, value: Value) -> bool:
    """Whether a value is bound to the variable that carries the history round its loop."""
    joins = [value]
    for each in joins:
        joins += [use for use in each.uses if isinstance(use, Choice) and use not in joins]
    carriers = [each for each in joins if isinstance(each, Choice) and each in conversation.history.lists]
    return any(each.loop in value.place.loops for each in carriers)


def _uses(value: Value) -> list[object]:
    return [*value.uses, *(use for each in value.uses if isinstance(each, Choice) for use in each.uses)]


def _grows(conversation: Conversation, value: Value | Slot) -> bool:
    if isinstance(value, Slot):
        return False
    writes = conversation.graph.project.body(value.place.function).writes
    direct = [each.write for each in conversation.graph.mutations.of(value, ())]
    return any(write.action in _ADDITIONS for write in direct) or any(
        write.action in _ADDITIONS and text_of(write.target) == text_of(value) for write in writes
    )


def has_tools(conversation: Conversation) -> bool:
    """True unless the conversation is known to have none."""
    graph = conversation.graph
    sources = [source for request in conversation.requests for source in request.part("tools")]
    is_open = any(
        not graph.is_fully_known(source.value, source.path) for source in sources if isinstance(source.value, Value)
    )
    return conversation.is_assumed or is_open or any(request.sets(graph, "tools") for request in conversation.requests)
