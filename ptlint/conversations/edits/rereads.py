"""Attachments that a message holds by their path or URL, and that are read again for each request."""

from collections.abc import Iterator

from ptlint.conversations.edits.reaches import Rewrite, Which
from ptlint.conversations.history.roles import Phase
from ptlint.conversations.history.walk import Turn
from ptlint.conversations.timing.expressions import body_of, depth_of, is_operation
from ptlint.facts.records import Call, Choice, Copy, Each, Field, Index, Operation, Slice, Text, Value
from ptlint.flow.calls import Frame, call_given, frames_from
from ptlint.flow.graph import Graph
from ptlint.flow.sources import Source
from ptlint.knowledge.effects import CACHING_DECORATORS, Changing, volatility_of

_DEEPEST_CALL = 5
_MOST_STEPS = 600
_BUILDS_MEDIA = r"""["'](?:source|image_url)["']: """

Held = tuple[Value, Frame | None]


def rereads(graph: Graph, turns: Turn, message: Value | None, start: Frame | None) -> Iterator[Rewrite]:
    """Follows a message forward through its conversion, to the first read of a file that it names, or else a URL."""
    pending: list[Held] = [(message, start)] if message and turns.tag.phase is Phase.WIRE else []
    seen = {message}
    for value, frame in pending:
        for onward, at in _uses(graph, value, frame, start):
            if onward not in seen and len(pending) < _MOST_STEPS and depth_of(at) - depth_of(start) <= _DEEPEST_CALL:
                seen.add(onward)
                pending.append((onward, at))
    kinds = {(each, at): _kind_of_read(graph, each) for each, at in pending if isinstance(each, Call)}
    if reads := [step for step, kind in kinds.items() if kind]:
        read, at = _in_block_builder(*min(reads, key=lambda step: kinds[step] is not Changing.FILE), start)
        yield Rewrite(Which.EVERY, read, turns, Source(read, (), at))


def _uses(graph: Graph, value: Value, frame: Frame | None, start: Frame | None) -> Iterator[Held]:
    """A name that is joined to a folder is not followed: the files of a project's own store stay as they are."""
    if frame and frame is not start and value is body_of(value).result:
        yield frame.site.call, frame.outer
    for use in value.uses:
        if isinstance(use, Call) and use.function is value and isinstance(value, Field):
            yield from _called(graph, use, value.base, frame)
        elif call := call_given(value, use):
            yield from _called(graph, call, value, frame)
        elif isinstance(use, Call | Choice | Copy | Each | Field | Slice | Index):
            yield from [] if isinstance(use, Index) and use.base is not value else [(use, frame)]
        elif isinstance(use, Operation | Text) and (is_operation(use, "or", "default") or use.parts == [value]):
            yield use, frame


def _called(graph: Graph, call: Call, given: Value, frame: Frame | None) -> Iterator[Held]:
    sites = graph.calls.callees(call)
    if not sites and call.spelled not in ("join", "joinpath"):
        yield call, frame
    for site in sites:
        if CACHING_DECORATORS.isdisjoint(site.function.decorators):
            parameters = graph.project.body(site.function).parameters.values()
            receivers = (each for each in parameters if (given, ()) in graph.calls.arguments(site, each))
            yield from ((each, graph.calls.enter(site, frame)) for each in receivers)


def _kind_of_read(graph: Graph, call: Call) -> Changing | None:
    wanted = (Changing.FILE, Changing.RETRIEVAL) if call.spelled in ("get", "urlopen") else (Changing.FILE,)
    return next((kind for kind in map(volatility_of, graph.calls.externals(call)) if kind in wanted), None)


def _in_block_builder(read: Call, frame: Frame | None, start: Frame | None) -> Held:
    """The step on the way to a read that is in the function which makes the image or document."""
    calls = [(each.site.call, each.outer) for each in frames_from(frame) if each.depth > depth_of(start)]
    steps: list[Held] = [(read, frame), *calls]
    return next((each for each in steps if each[0].place.function.has("", _BUILDS_MEDIA)), steps[0])
