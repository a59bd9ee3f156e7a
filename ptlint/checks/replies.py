"""PTL4xx: an assistant turn must go back exactly as it was returned."""

from collections.abc import Iterator

from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.lists import Shape, computed_from
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.thinking.blocks import Content, Rebuilt
from ptlint.facts.describe import name_of, quote, text_of
from ptlint.facts.records import Action, Call, Const, Copy, Copying, Fact, Mapping, Text, Value

_NAMES = {Kind.THINKING: "`thinking`", Kind.REDACTED: "`redacted_thinking`", Kind.OTHER: "unknown"}


def _lost_types(kept: frozenset[Kind]) -> str:
    *others, last = [name for kind, name in _NAMES.items() if kind not in kept] or ["some"]
    return f"{', '.join(others)} and {last}" if others else last


def _sent(conversation: Conversation) -> tuple[tuple[Fact, str], ...]:
    return () if conversation.is_assumed else ((conversation.requests[0].call, "the turn is replayed here"),)


def _signed_contents(conversation: Conversation) -> Iterator[Content]:
    return (each for each in conversation.blocks.contents if each.flow.tag.signed and each.walks)


def empty_thinking_filtered(conversation: Conversation) -> Iterator[Problem]:
    message = "{} drops thinking blocks whose text is empty, though their signature carries the reasoning"
    for content in _signed_contents(conversation):
        if Kind.THINKING in content.kept and Kind.EMPTY_THINKING not in content.kept:
            steps = path_to_request(conversation, content.flow, "messages")
            yield Problem("PTL401", content.fact, message.format(quote(content.fact)), steps, content)
    for flow, picking, kept in conversation.blocks.removed_in_place():
        if Kind.THINKING in kept and Kind.EMPTY_THINKING not in kept:
            yield Problem(
                "PTL401", picking, message.format(quote(picking)), path_to_request(conversation, flow, "messages")
            )
    for block in conversation.blocks.rebuilt:
        if not conversation.blocks.lacks(block, "signature") and (test := conversation.blocks.needs_text(block)):
            yield Problem(
                "PTL401",
                test,
                message.format(quote(test)),
                path_to_request(conversation, block.flow, "messages"),
                block,
            )


def block_types_filtered(conversation: Conversation) -> Iterator[Problem]:
    thinking = conversation.thinking
    message = "Only listed block types get past {}, so {} blocks are missing when the turn is replayed"
    for content in _signed_contents(conversation):
        if thinking.loses_types(content):
            steps = path_to_request(conversation, content.flow, "messages")
            yield Problem(
                "PTL402", content.fact, message.format(quote(content.fact), _lost_types(content.kept)), steps, content
            )
    for parser in thinking.parsers:
        steps = ((parser.content, "the reply's blocks"), *_sent(conversation))
        yield Problem(
            "PTL402", parser.fact, message.format(quote(parser.fact), _lost_types(parser.kept)), steps, parser
        )
    for flow, turn in thinking.chat_turns:
        message = f"{quote(turn)} keeps the reply's text and tool calls, and leaves out its `thinking_blocks`"
        yield Problem("PTL402", turn, message, path_to_request(conversation, flow, "messages"))


def block_keys_stripped(conversation: Conversation) -> Iterator[Problem]:
    blocks, block_keys = conversation.blocks, conversation.block_keys
    for each in block_keys.key_filters:
        lost = " and ".join(f"`{key}`" for key in each.lost)
        message = f"Copying blocks with {quote(each.write)} can lose {lost} from a thinking block"
        yield Problem("PTL403", each.write, message, path_to_request(conversation, each.flow, "messages"), each)
    for block in blocks.rebuilt:
        needed = ("signature", "thinking") if block.type == "thinking" else ("data",)
        if lost := " or ".join(f"`{key}`" for key in needed if blocks.lacks(block, key)):
            message = f"This `{block.type}` block is rebuilt without its {lost}"
            yield Problem("PTL403", block.value, message, path_to_request(conversation, block.flow, "messages"), block)
    for flow, fact, key in block_keys.dropped_keys():
        message = f"{quote(fact)} takes `{key}` out of blocks that are replayed"
        yield Problem("PTL403", fact, message, path_to_request(conversation, flow, "messages"))


def thinking_gap(conversation: Conversation) -> Iterator[Problem]:
    for removal in conversation.removals.all:
        if removal.gap:
            steps = path_to_request(conversation, removal.flow, "messages")
            yield Problem("PTL404", removal.fact, f"{quote(removal.fact)} {removal.gap}", steps, removal)


def blocks_rearranged(conversation: Conversation) -> Iterator[Problem]:
    for content in conversation.blocks.contents:
        if content.flow.tag.signed and (fact := _regrouping(conversation, content)):
            message = f"{quote(fact)} groups a turn's thinking blocks together, which changes their order"
            yield Problem("PTL405", fact, message, path_to_request(conversation, content.flow, "messages"), content)
    for flow in conversation.history.of(Role.CONTENT):
        value = flow.value
        sorts = [
            each.write.call for each in conversation.graph.mutations.of(value, ()) if each.write.action is Action.SORT
        ]
        keys: list[tuple[Value, Mapping | None]] = [(call, call.keywords) for call in sorts if call]
        keys += [(value, value.settings)] if isinstance(value, Copy) and value.kind is Copying.SORTED else []
        for fact, settings in keys if flow.tag.signed else ():
            if settings and "key" in settings.entries and _sorts_by_type(conversation, settings.entries["key"]):
                yield Problem(
                    "PTL405",
                    fact,
                    f"{quote(fact)} sorts a turn's blocks",
                    path_to_request(conversation, flow, "messages"),
                )
    for flow, fact in conversation.block_keys.altered():
        message = f"{quote(fact)} alters a thinking block, so its signature no longer matches"
        yield Problem("PTL405", fact, message, path_to_request(conversation, flow, "messages"))


def _sorts_by_type(conversation: Conversation, key: Value) -> bool:
    texts = [getattr(target, "text", "") for target in conversation.graph.targets.of(key) if key.name]
    return any(word in text for text in (text_of(key), *texts) for word in ("type", "hinking"))


def _regrouping(conversation: Conversation, content: Content) -> Fact | None:
    """The piece that holds a turn's thinking apart from its other blocks."""
    by_loop: dict[object, tuple[Fact, frozenset[Kind]]] = {}
    for piece, kinds in content.pieces:
        loop = (
            piece.loop or next(iter(piece.fact.place.loops[len(content.flow.fact.place.loops) :]), None)
            if content.flow.fact
            else None
        )
        group = (loop, getattr(piece.fact, "target", None)) if loop else piece
        fact, earlier = by_loop.get(group, (piece.fact, frozenset()))
        by_loop[group] = fact, earlier | kinds
    apart = [
        fact for fact, kinds in by_loop.values() if Kind.THINKING in kinds and not kinds & {Kind.TEXT, Kind.TOOL_USE}
    ]
    has_others = any(kinds & {Kind.TEXT, Kind.TOOL_USE} for _, kinds in by_loop.values())
    is_unsigned = any(
        conversation.blocks.lacks(each, "signature") or _has_made_up_signature(conversation, each)
        for each in conversation.blocks.rebuilt
        if each.type == "thinking"
    )
    if not apart or not has_others or is_unsigned:
        return None
    is_here = (
        content.flow.fact
        and apart[0].place.function is content.flow.fact.place.function
        and content.flow.value is getattr(apart[0], "target", None)
    )
    own = [
        piece.fact for piece in conversation.history.pieces(content.flow) if piece.shape is not Shape.ITEM or is_here
    ]
    return apart[0] if is_here or not own else own[0]


def stream_loses_signature(conversation: Conversation) -> Iterator[Problem]:
    thinking = conversation.thinking
    for reader in thinking.stream_readers:
        name, steps = f"`{reader.function.name}`", _sent(conversation)
        opens = thinking.replies.opens_thinking(reader)
        if not reader.reads_signature and ("thinking" in reader.deltas or opens):
            yield Problem(
                "PTL406",
                reader.fact,
                f"{name} rebuilds thinking from the stream and ignores `signature_delta`",
                steps,
                reader,
            )
        elif not reader.reads_signature:
            message = f"{name} keeps only text and tool calls from the stream, so thinking is missing when the turn is replayed"
            yield Problem("PTL402", reader.fact, message, steps, reader)
        elif not opens and (late := _opened_by_text(conversation, reader.function)):
            message = f"{name} opens a thinking block only once its text arrives, so empty ones are lost with their signatures"
            yield Problem("PTL406", late, message, steps, reader)


def _opened_by_text(conversation: Conversation, function: object) -> Value | None:
    made = [
        block.value
        for block in conversation.blocks.rebuilt
        if block.value.place.function is function and block.type == "thinking"
    ]
    graph = conversation.graph
    on_text = [
        each
        for each in made
        if any("thinking_delta" in graph.strings(test) for test, truth, _ in each.place.guards() if truth)
    ]
    return made[0] if made and on_text == made else None


def unsigned_thinking(conversation: Conversation) -> Iterator[Problem]:
    for block in conversation.blocks.rebuilt:
        if block.type == "thinking" and _has_made_up_signature(conversation, block):
            message = f"This `thinking` block has {name_of(entries_of(conversation.graph, block.value)['signature'])} as its signature, which Claude did not make"
            yield Problem("PTL407", block.value, message, path_to_request(conversation, block.flow, "messages"), block)


def _has_made_up_signature(conversation: Conversation, block: Rebuilt) -> bool:
    signature = entries_of(conversation.graph, block.value).get("signature")
    if signature is None or conversation.blocks.writes_of(block, "signature"):
        return False
    origins = conversation.graph.origins(signature, (), block.flow.frame)
    is_literal = all(isinstance(flow.value, Const | Text) for flow in origins) and conversation.graph.is_fully_known(
        signature, (), block.flow.frame
    )
    made_by = [
        name
        for each in computed_from([signature])[:6]
        if isinstance(each, Call)
        for name in conversation.graph.calls.externals(each)
    ]
    return (bool(origins) and is_literal) or any(name.startswith(("uuid.", "secrets.", "hashlib.")) for name in made_by)
