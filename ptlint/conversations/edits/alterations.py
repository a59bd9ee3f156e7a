"""Whether a new message, block or text reads differently from the one that it replaces."""

from collections.abc import Iterator
from typing import NamedTuple

from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming
from ptlint.conversations.history.lists import Shape, pieces_of
from ptlint.conversations.history.samples import Kind
from ptlint.conversations.history.shapes import entries_of, is_built, spreads_of
from ptlint.conversations.timing.positions import (
    Condition,
    Positions,
)
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Each,
    Fact,
    Field,
    Global,
    Index,
    Items,
    Operation,
    Param,
    Slice,
    Text,
    Value,
)
from ptlint.flow.calls import Frame
from ptlint.flow.sources import Source

# The keys of a message or block that the model reads.
READ_KEYS = frozenset(
    {"content", "text", "input", "source", "data", "parts", "output", "result", "arguments", "blocks", "toolResult"}
)
_DEEPEST_HELPER = 3
_SAME_TEXT = frozenset({"strip", "lstrip", "rstrip"})
_PAYLOAD = frozenset({Kind.TEXT, Kind.IMAGE, Kind.TOOL_RESULT, Kind.TOOL_USE})


class Alteration(NamedTuple):
    change: Value
    frame: Frame | None
    copy: Value  # the message or block that it goes into
    conditions: list[Condition]


class Alterations:
    def __init__(self, positions: Positions) -> None:
        self.positions, self.history, self.graph = positions, positions.history, positions.graph

    def first(self, value: Value, frame: Frame | None) -> Value | None:
        """The expression that makes a message, block or text read differently from the one that it replaces."""
        pending = [(value, frame)]
        for each, at in pending:
            match each:
                case Const(value=str()) | Text() | Slice() | Param() if not (isinstance(each, Param) and at):
                    if not (isinstance(each, Text) and len(each.parts) == 1) and not (
                        isinstance(each, Const) and not each.value
                    ):
                        return each
                    continue
                case Field() if each.key.isupper() or (each.key not in READ_KEYS and self.history.is_text(each)):
                    return each
                case Field() | Each() | Index() | Const():
                    continue
                case Items() if self._drops_payload(each, at):
                    return each
                case Call() if self._is_new_text(each):
                    return each
            pending += [part for part in self._parts(each, at) if part not in pending and len(pending) < 150]
        return None

    def _is_new_text(self, call: Call) -> bool:
        is_library = not (call.meaning or self.graph.calls.callees(call) or is_built(self.graph, call))
        return is_library and call.spelled not in _SAME_TEXT

    def _drops_payload(self, blocks: Items, frame: Frame | None) -> bool:
        """Whether a loop over a turn's blocks can leave out something other than thinking or blank text."""
        walks = [piece for piece in pieces_of(self.graph, blocks, frame) if piece.shape is Shape.WALK]
        if not walks:
            return False
        if len(walks) > 1 or not (element := walks[0].element):
            return not frozenset().union(*map(self.history.kept_by, walks)) >= _PAYLOAD
        guards = list(walks[0].fact.place.guards(walks[0].loop))
        evaluators = [assuming(self.graph, element, samples.block(kind, True)) for kind in _PAYLOAD]
        return not all(evaluator.ensures(guards, frame) for evaluator in evaluators) and not self.positions.names(
            [(each, frame) for each in guards], "thinking"
        )

    def _parts(self, value: Value, frame: Frame | None) -> list[tuple[Value, Frame | None]]:
        sources = list(self.graph.sources.direct(value, (), frame))
        if isinstance(value, Global):
            sources = [Source(flow.value) for flow in self.graph.origins(value)]
        if isinstance(value, Items | Operation):
            sources += [piece.item or piece.source for piece in pieces_of(self.graph, value, frame)]
        elif is_built(self.graph, value):
            sources += [
                Source(part, (), frame)
                for key, part in entries_of(self.graph, value).items()
                if key in READ_KEYS or key == "body"
            ]
        keywords = [each for each in spreads_of(value) if isinstance(each, Param) and each.stars and frame]
        sources += [Source(each, (), frame) for each in keywords]
        if is_built(self.graph, value) or isinstance(value, Copy):
            mutations = [each for each in self.graph.mutations.of(value, ()) if each.write.constant_key in READ_KEYS]
            sources += [
                Source(each.write.value, (), self.graph.mutations.frame(each, frame))
                for each in mutations
                if each.write.value
            ]
        return [
            (source.value, source.frame) for source in sources if isinstance(source.value, Value) and not source.path
        ]

    def all(self, value: Value, frame: Frame | None, write: Fact) -> Iterator[Alteration]:
        """Each altering expression in a new message, with the conditions under which it is used."""
        loop = next(iter(write.place.loops), None)
        pending = [Alteration(value, frame, value, [(guard, frame) for guard in write.place.guards(loop)])]
        seen: set[tuple[Value, Frame | None]] = set()
        for each, at, copy, conditions in pending:
            depth = (at.depth if at else 0) - (frame.depth if frame else 0)
            if (each, at) in seen or len(seen) > 200 or isinstance(each, Each | Index) or depth > _DEEPEST_HELPER:
                continue
            seen.add((each, at))
            conditions = [(guard, at) for guard in each.place.guards(loop if at is frame else None)] + conditions
            copy = each if isinstance(copy, Choice) and not isinstance(each, Choice) else copy
            is_override = is_built(self.graph, each) and spreads_of(each) and entries_of(self.graph, each)
            copy = each if is_override and depth < _DEEPEST_HELPER else copy
            if self.first(each, at) is each:
                yield Alteration(each, at, copy, conditions)
            guards = {option.value: option.guards for option in each.options} if isinstance(each, Choice) else {}
            for part, inner in [] if isinstance(each, Field | Text | Slice) else self._parts(each, at):
                pending.append(
                    Alteration(part, inner, copy, [(guard, inner) for guard in guards.get(part, ())] + conditions)
                )
