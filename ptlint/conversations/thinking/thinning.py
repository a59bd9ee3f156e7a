"""Filters and slices that keep some of a turn's thinking blocks and drop the others."""

from collections.abc import Iterator

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, guards_in_loop, kinds_kept
from ptlint.conversations.history.lists import Piece, Shape, computed_from, pieces_of
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.samples import SIGNED, Kind
from ptlint.conversations.history.shapes import is_built, label_of
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.thinking.blocks import Blocks
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Each,
    Field,
    Guard,
    Index,
    Items,
    Operation,
    Position,
    Slice,
    Value,
    Write,
)
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Graph
from ptlint.knowledge.api import THINKING_TYPES

_MOST_TEST_PARTS = 20
_TOLD_APART = (Kind.TOOL_USE, Kind.THINKING)


def thinned_turns(blocks: Blocks) -> Iterator[tuple[Turn, Value]]:
    """Each test or slice that tells one thinking block of a turn from another."""
    for content in blocks.contents:
        if content.flow.tag.signed and Kind.TEXT in content.kept:
            for walk in content.walks:
                yield from ((content.flow, test) for test in _thinning_tests(blocks.graph, walk))
    for flow in blocks.history.of(Role.CONTENT):
        if (
            flow.tag.signed
            and isinstance(flow.value, Slice)
            and _is_all_thinking(blocks.graph, flow.value.base, flow.frame)
        ):
            yield flow, flow.value


def single_blocks(blocks: Blocks) -> Iterator[tuple[Turn, Value]]:
    """Each turn's content that is one block picked from a reply, with at most some text beside it."""
    for content in blocks.contents:
        if content.flow.tag.signed and isinstance(listed := content.flow.value, Items) and not listed.writes():
            taken = [each for each in listed.items if not is_built(blocks.graph, each)]
            is_single = len(taken) == 1 and not _builds_thinking(blocks.graph, listed)
            if is_single and _is_picked(blocks.graph, taken[0], list(listed.place.guards())):
                yield content.flow, listed


def _builds_thinking(graph: Graph, listed: Items) -> bool:
    return any(label_of(graph, each, "type", None) in THINKING_TYPES for each in listed.items)


def _is_picked(graph: Graph, block: Value, guards: list[Guard]) -> bool:
    """Whether it is the block at a fixed position, or a loop's block under a test that thinking fails."""
    while isinstance(block, Copy) or (isinstance(block, Call) and block.meaning):
        block = block.operands()[-1]
    match block:
        case Index(base=Field(key="content", attribute=True), index=Const()):
            return True
        case Each(base=Field(key="content")):
            passes = [assuming(graph, block, samples.block(kind, False)).allows(guards, None) for kind in _TOLD_APART]
            return passes == [True, False]
    return False


def _thinning_tests(graph: Graph, walk: Piece) -> Iterator[Value]:
    assert isinstance(walk.fact, Write)
    if "fallback" in walk.fact.place.function.text:  # the API asks for the blocks before that one to be left out
        return
    for guard in guards_in_loop(walk.fact, walk.loop):
        if _excludes_some_thinking(graph, walk, guard.test) or (
            _is_open_for_thinking_only(graph, walk, guard) and _goes_by_position(walk, guard.test)
        ):
            yield guard.test


def _excludes_some_thinking(graph: Graph, walk: Piece, test: Value) -> bool:
    """For `block not in thoughts[1:]`."""
    match test:
        case Operation(operator="not in", parts=[block, Slice(base=listed)]) if block is walk.element:
            return _is_all_thinking(graph, listed, walk.source.frame)
        case Operation(operator="not in", parts=[Position(), Slice(base=listed) | Copy(base=Slice(base=listed))]):
            return any(_is_only_for_thinking(graph, write) for write in listed.writes())
    return False


def _is_only_for_thinking(graph: Graph, write: Write) -> bool:
    loop = write.place.loops[-1] if write.place.loops else None
    if not loop or not (block := loop.element):
        return False
    evaluators = (assuming(graph, block, samples.block(kind, True)) for kind in _TOLD_APART)
    return [each.allows(write.place.guards(loop), None) for each in evaluators] == [False, True]


def _is_all_thinking(graph: Graph, blocks: Value, frame: Frame | None) -> bool:
    if "think" in (blocks.name or ""):
        return True
    pieces = pieces_of(graph, blocks, frame)
    if not pieces or any(piece.shape is not Shape.WALK for piece in pieces):
        return False
    kept = kinds_kept(graph, *pieces)
    return bool(kept) and kept <= SIGNED


def _is_open_for_thinking_only(graph: Graph, walk: Piece, guard: Guard) -> bool:
    """Whether text always gets past a test, while for a thinking block it depends on something else."""

    def truth(kind: Kind) -> bool | None:
        assert walk.element and walk.item
        return assuming(graph, walk.element, samples.block(kind, as_dict=True)).truth(guard.test, walk.item.frame)

    return truth(Kind.THINKING) is None and truth(Kind.TEXT) is guard.truth


def _goes_by_position(walk: Piece, test: Value) -> bool:
    """Whether a test reads a counter or a flag of the loop, or compares the block with a chosen one."""
    walked = computed_from(filter(None, [walk.element]))
    for part in set(computed_from([test], _MOST_TEST_PARTS)).difference(walked):
        match part:
            case Position():
                return True
            case Choice() if part.loop:
                return True
            case Operation(operator="==" | "!=") if walk.element in part.parts:
                return True
    return False
