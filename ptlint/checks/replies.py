"""PTL4xx: an assistant turn must go back exactly as it was returned."""

from collections.abc import Iterator

from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.requests.request import Request
from ptlint.conversations.thinking.answers import texts_among_whole_turns
from ptlint.conversations.thinking.block_keys import COMPACTION_KEY
from ptlint.conversations.thinking.fallbacks import kept_by_tool_call
from ptlint.conversations.thinking.literals import spelled_entries
from ptlint.conversations.thinking.order import regroupings, sorts_by_type, texts_set_apart
from ptlint.conversations.thinking.replies import Parser, StreamReader
from ptlint.conversations.thinking.signatures import optional_signature
from ptlint.conversations.thinking.starts import starts_for
from ptlint.conversations.thinking.textless import blocks_removed, loses_only_empty
from ptlint.conversations.thinking.thinning import single_blocks
from ptlint.facts.describe import name_of, quote
from ptlint.facts.records import Call, Fact

_TYPE_NAMES = {Kind.THINKING: "`thinking`", Kind.REDACTED: "`redacted_thinking`", Kind.OTHER: "unknown"}


def empty_thinking_filtered(conversation: Conversation) -> Iterator[Problem]:
    def problem(test: Fact, flow: Turn, subject: object = None) -> Problem:
        return _replayed(conversation, "PTL401", test, _drops_empty(test), flow, subject)

    blocks = conversation.blocks
    for content in blocks.filtered:
        if loses_only_empty(content.kept):
            yield problem(blocks.test_of_text(content), content.flow, content)
    for flow, test, kept in blocks_removed(conversation.history):
        if loses_only_empty(kept):
            yield problem(test, flow)
    for block in conversation.thinking.losses.rebuilt:
        if needed := blocks.needs_text(block):
            yield problem(needed, block.flow, block)


def block_types_filtered(conversation: Conversation) -> Iterator[Problem]:
    if conversation.thinking.sends_only_text:
        return
    losses = conversation.thinking.losses
    builders = {piece.fact: each for each in losses.builders for piece, _, _ in each.pieces}
    for content in filter(losses.loses_types, conversation.blocks.filtered):
        same = [builders[piece.fact] for piece, _ in content.pieces if piece.fact in builders]
        if not same or content.fact is same[0].fact:
            message = _only_listed(content.fact, content.kept)
            yield _replayed(conversation, "PTL402", content.fact, message, content.flow, content)
        else:
            yield _replayed(conversation, "PTL402", same[0].fact, _only_answer(same[0].fact), content.flow, content)
    for flow, test, kept in blocks_removed(conversation.history):
        if Kind.TEXT in kept and (Kind.OTHER not in kept or (Kind.THINKING in kept) != (Kind.REDACTED in kept)):
            yield _replayed(conversation, "PTL402", test, _only_listed(test, kept), flow)
    for flow, turn in texts_among_whole_turns(conversation.thinking.origins):
        message = f"{quote(turn)} keeps only a reply's text, so this turn loses its thinking while others keep theirs"
        yield _replayed(conversation, "PTL402", turn, message, flow)
    for flow, fact in (*losses.chat_turns, *losses.neutral_turns):
        yield _replayed(conversation, "PTL402", fact, _only_answer(fact), flow)
    for flow, listed in single_blocks(conversation.blocks):
        message = f"{quote(listed)} keeps one block of the reply, so its thinking is missing when the turn is replayed"
        yield _replayed(conversation, "PTL402", listed, message, flow)
    for flow, lookup in kept_by_tool_call(conversation.history):
        message = f"{quote(lookup)} has blocks only for turns with a tool call, so other turns lose their thinking"
        yield _replayed(conversation, "PTL402", lookup, message, flow)
    for key in dict.fromkeys(filter(None, (request.reasoning_key for request in conversation.requests))):
        for flow, copy in losses.turns.key_filters(key):
            yield _replayed(conversation, "PTL402", copy, f"Copying turns with {quote(copy)} loses their `{key}`", flow)


def reply_taken_apart(conversation: Conversation) -> Iterator[Problem]:
    """PTL402 in a provider's own code, which is there for tool loops whether or not one is in sight."""
    losses, request = conversation.thinking.losses, _request_step(conversation)
    open_requests = (each for each in conversation.requests if not _asks_for_form(each))
    may_be_replayed = conversation.can_continue or any(map(losses.replies.are_rebuilt, open_requests))
    if not may_be_replayed or conversation.thinking.sends_only_text:
        return
    for parser in dict.fromkeys([*losses.readers.parsers, *losses.readers.sorting_parsers]):
        code, message = _loss_in_parser(parser)
        yield Problem(code, parser.fact, message, ((parser.content, "the reply's blocks"), *request), parser)
    for reader in losses.readers.of_chat:
        source = "stream" if reader.is_stream else "reply"
        key = next(filter(None, (each.reasoning_key for each in conversation.requests)), "thinking")
        message = f"`{reader.function.name}` keeps the {source}'s text and tool calls, and leaves out its `{key}`"
        yield Problem("PTL402", reader.fact, message, request)
    for fact in (*(each.fact for each in losses.builders), *losses.unwalked_chat_turns):
        yield Problem("PTL402", fact, _only_answer(fact), request)
    for builder in losses.thinking_builders:
        if apart := builder.thinking_apart:
            yield Problem("PTL405", apart, _regrouped(apart), request, builder)
    yield from stream_loses_signature(conversation)
    yield from (Problem("PTL401", test, _drops_empty(test), request) for test in losses.kept_only_with_text)
    for signature in losses.merged_signatures:
        message = f"{quote(signature)} leaves a turn with one signature, so its thinking blocks are merged"
        yield Problem("PTL405", signature, message, request)


def _asks_for_form(request: Request) -> bool:
    """Whether it always names the tool to call, whose input is then the answer."""
    choice = request.call.keywords.entries.get("tool_choice") if isinstance(request.call, Call) else None
    return choice is not None and "name" in spelled_entries(choice)


def _loss_in_parser(parser: Parser) -> tuple[str, str]:
    if loses_only_empty(parser.kept):
        return "PTL401", _drops_empty(parser.fact)
    if parser.thinking_apart and parser.kept >= SIGNED:
        return "PTL405", _regrouped(parser.fact)
    return "PTL402", _only_listed(parser.fact, parser.kept)


def block_keys_stripped(conversation: Conversation) -> Iterator[Problem]:
    for copy in conversation.block_keys.key_filters:
        block_type = "compaction" if copy.lost == [COMPACTION_KEY] else "thinking"
        message = (
            f"Copying blocks with {quote(copy.write)} can lose {_listed(copy.lost, 'and')} from a {block_type} block"
        )
        yield _replayed(conversation, "PTL403", copy.write, message, copy.flow, copy)
    for block in conversation.thinking.losses.rebuilt:
        if missing := conversation.blocks.missing_keys(block):
            message = f"This `{block.type}` block is rebuilt without its {_listed(missing, 'or')}"
            yield _replayed(conversation, "PTL403", block.value, message, block.flow, block)
    for flow, fact, key in conversation.block_keys.dropped_keys():
        yield _replayed(
            conversation, "PTL403", fact, f"{quote(fact)} takes `{key}` out of blocks that are replayed", flow
        )


def thinking_gap(conversation: Conversation) -> Iterator[Problem]:
    for removal in conversation.removals.all:
        if removal.gap:
            message = f"{quote(removal.fact)} {removal.gap}"
            yield _replayed(conversation, "PTL404", removal.fact, message, removal.flow, removal)


def blocks_rearranged(conversation: Conversation) -> Iterator[Problem]:
    for content, fact in regroupings(conversation.blocks):
        yield _replayed(conversation, "PTL405", fact, _regrouped(fact), content.flow, content)
    for content, fact in texts_set_apart(conversation.thinking.origins):
        message = f"{quote(fact)} puts one text block in the place of a turn's own, which changes its blocks"
        yield _replayed(conversation, "PTL405", fact, message, content.flow)
    for flow, fact in sorts_by_type(conversation.history):
        yield _replayed(conversation, "PTL405", fact, f"{quote(fact)} sorts a turn's blocks", flow)
    for flow, fact in conversation.block_keys.altered():
        message = f"{quote(fact)} alters a thinking block, so its signature no longer matches"
        yield _replayed(conversation, "PTL405", fact, message, flow)


def stream_loses_signature(conversation: Conversation) -> Iterator[Problem]:
    """Also PTL402, for a reader that leaves out a whole type of block."""
    readers = conversation.thinking.losses.readers
    for reader in (*readers.of_stream, *readers.translators):
        if loss := _loss_in_stream(conversation, reader):
            code, fact, what = loss
            yield Problem(code, fact, f"`{fact.place.function.name}` {what}", _request_step(conversation), reader)


def _loss_in_stream(conversation: Conversation, reader: StreamReader) -> tuple[str, Fact, str] | None:
    opens = conversation.thinking.replies.opens_thinking(reader)
    if not reader.reads_signature and (opens or "thinking" in reader.deltas):
        return "PTL406", reader.fact, "rebuilds thinking from the stream and ignores `signature_delta`"
    if not reader.reads_signature:
        what = "keeps only text and tool calls from the stream, so thinking is missing when the turn is replayed"
        return "PTL402", reader.fact, what
    if not opens and (block := conversation.blocks.opened_by_text(reader.function)):
        what = "opens a thinking block only once its text arrives, so empty ones are lost with their signatures"
        return "PTL406", block, what
    starts = None if reader.takes_only_deltas else starts_for(conversation.graph, reader.function)
    if (Kind.REDACTED in starts.lost if starts else reader.takes_only_deltas) and not reader.names_redacted:
        what = "never reads the `data` of a `redacted_thinking` block, so that is missing when the turn is replayed"
        return "PTL402", (starts or reader).fact, what
    if starts and Kind.OTHER in starts.lost:
        return "PTL402", starts.fact, "opens only listed block types, so others are missing when the turn is replayed"
    return None


def unsigned_thinking(conversation: Conversation) -> Iterator[Problem]:
    for block in conversation.thinking.losses.rebuilt:
        if signature := conversation.blocks.made_up_signature(block):
            message = f"This `thinking` block has {name_of(signature)} as its signature, which Claude did not make"
            yield _replayed(conversation, "PTL407", block.value, message, block.flow, block)
        elif block.flow.tag.phase is Phase.WIRE and (signature := optional_signature(conversation.graph, block.value)):
            message = f"This `thinking` block is sent even when {quote(signature)} is missing, so with no signature"
            yield _replayed(conversation, "PTL407", block.value, message, block.flow, block)


def _replayed(
    conversation: Conversation, code: str, fact: Fact, message: str, flow: Turn, subject: object = None
) -> Problem:
    """A problem with the path by which the flow gets into `messages`."""
    return Problem(code, fact, message, path_to_request(conversation, flow, "messages"), subject)


def _request_step(conversation: Conversation) -> tuple[tuple[Fact, str], ...]:
    return () if conversation.is_assumed else ((conversation.requests[0].call, "the turn is replayed here"),)


def _drops_empty(test: Fact) -> str:
    return f"{quote(test)} drops thinking blocks whose text is empty, though their signature carries the reasoning"


def _regrouped(fact: Fact) -> str:
    return f"{quote(fact)} groups a turn's thinking blocks together, which changes their order"


def _only_answer(fact: Fact) -> str:
    return f"{quote(fact)} rebuilds the turn from text and tool calls, so its thinking is missing when it is replayed"


def _only_listed(test: Fact, kept: frozenset[Kind]) -> str:
    *others, last = [name for kind, name in _TYPE_NAMES.items() if kind not in kept] or ["some"]
    lost = f"{', '.join(others)} and {last}" if others else last
    return f"Only listed block types get past {quote(test)}, so {lost} blocks are missing when the turn is replayed"


def _listed(keys: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(f"`{key}`" for key in keys)
