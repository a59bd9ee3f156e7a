"""Code that changes the order of an assistant turn's blocks."""

from collections.abc import Hashable, Iterator

from ptlint.conversations.history.lists import Piece, Shape, inserts_at_front
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.walk import History, Turn
from ptlint.conversations.thinking.blocks import Blocks, Content
from ptlint.conversations.thinking.keeping import same_reads
from ptlint.conversations.thinking.origins import Origins
from ptlint.facts.describe import text_of
from ptlint.facts.outline import Function
from ptlint.facts.records import Action, Copy, Copying, Fact, Field, Mapping, Value, Write
from ptlint.flow.graph import NEARBY_STEPS, Graph

_ANSWER = frozenset({Kind.TEXT, Kind.TOOL_USE})
_NOT_THINKING = _ANSWER | {Kind.TOOL_RESULT}


def regroupings(blocks: Blocks) -> Iterator[tuple[Content, Fact]]:
    """Each content that gathers its thinking apart from its other blocks, with the piece that does so."""
    for content in blocks.contents:
        apart = _thinking_apart(blocks.graph, content) if content.flow.tag.signed else None
        if apart and not blocks.has_unsigned_thinking and not blocks.is_in_other_adapter(apart):
            yield content, _place_to_change(blocks.history, content, apart)


def texts_set_apart(origins: Origins) -> Iterator[tuple[Content, Fact]]:
    """Each content that has all of a reply's blocks but its texts, and then one text in their place."""
    for content in origins.blocks.filtered:
        match sorted(content.pieces, key=lambda each: each[0].shape is Shape.WALK):
            case [(text, made), (walk, kept)] if made == {Kind.TEXT} and walk.shape is Shape.WALK:
                lacks_only_text = kept >= {*SIGNED, Kind.OTHER} and Kind.TEXT not in kept
                if lacks_only_text and not _are_alternatives(text.fact, walk.fact) and _walks_reply(origins, walk):
                    yield content, content.flow.fact or text.fact


def _walks_reply(origins: Origins, walk: Piece) -> bool:
    flows = origins.graph.trace(*walk.source[:3], NEARBY_STEPS)
    return any(flow.fact and origins.replies.is_request(flow.fact) and flow.path == ("content",) for flow in flows)


def _thinking_apart(graph: Graph, content: Content) -> Fact | None:
    first_facts: dict[Hashable, Fact] = {}
    held: dict[Hashable, set[Kind]] = {}
    for piece, kinds in content.pieces:
        run = _run_of(graph, piece, content.flow)
        first_facts.setdefault(run, piece.fact)
        held.setdefault(run, set()).update(kinds)
    answers = [piece.fact for piece, kinds in content.pieces if kinds & _ANSWER]
    apart = (first_facts[run] for run, kinds in held.items() if Kind.THINKING in kinds and not kinds & _NOT_THINKING)
    return next((fact for fact in apart if not all(_are_alternatives(fact, each) for each in answers)), None)


def _are_alternatives(one: Fact, other: Fact) -> bool:
    """Whether they are branches of one chain in one loop, so that each block is added in its own turn."""
    tests = {(test, truth) for test, truth, _ in one.place.guards()}
    is_one_chain = any((test, not truth) in tests for test, truth, _ in other.place.guards())
    targets = {_list_of(each) if isinstance(each, Write) else each for each in (one, other)}
    return is_one_chain and len(targets) == 1 and inserts_at_front(one) == inserts_at_front(other)


def _list_of(addition: Write) -> str | None:
    target = addition.target
    return target.key if isinstance(target, Field) else target.name


def _run_of(graph: Graph, piece: Piece, content: Turn) -> Hashable:
    """What one loop adds to one list stays in order, so those pieces count as one."""
    if not content.fact:
        return piece
    inner_loops = piece.fact.place.loops[len(content.fact.place.loops) :]
    loop = piece.loop or next(iter(inner_loops), None)
    if not loop:
        return piece
    if not isinstance(write := piece.fact, Write):
        return loop
    *_, target = graph.calls.as_passed(write.target, piece.added.frame)
    return loop, target.name or target, inserts_at_front(write)


def _place_to_change(history: History, content: Content, apart: Fact) -> Fact:
    """The write that adds the thinking, or else the expression that makes the first of the separate lists."""
    target = apart.target if isinstance(apart, Write) else None
    if target and (target is content.flow.value or any(_adds_answer(each, target) for each in content.pieces)):
        return apart
    joined = next((piece.fact for piece in history.pieces(content.flow) if piece.shape is not Shape.ITEM), apart)
    return apart if text_of(joined) == "[]" else joined


def _adds_answer(held: tuple[Piece, frozenset[Kind]], target: Value) -> bool:
    piece, kinds = held
    return isinstance(piece.fact, Write) and piece.fact.target is target and bool(kinds & _ANSWER)


def sorts_by_type(history: History) -> Iterator[tuple[Turn, Value]]:
    for flow in history.of(Role.CONTENT):
        for sort, settings in _sorts(history.graph, flow) if flow.tag.signed else ():
            if (key := settings.entries.get("key")) and _reads_type(history.graph, key):
                yield flow, sort


def _sorts(graph: Graph, flow: Turn) -> Iterator[tuple[Value, Mapping]]:
    reads = same_reads(flow.value) if isinstance(flow.value, Value) and not flow.path else [flow.value]
    for write, _ in (each for read in reads for each in graph.mutations.of(read, ())):
        if write.action is Action.SORT and write.call:
            yield write.call, write.call.keywords
    match flow.value:
        case Copy(kind=Copying.SORTED, settings=Mapping() as settings) as copy:
            yield copy, settings


def _reads_type(graph: Graph, key: Value) -> bool:
    named = [target.text for target in graph.targets.of(key) if key.name and isinstance(target, Function)]
    return any("type" in text or "thinking" in text.lower() for text in (text_of(key), *named))
