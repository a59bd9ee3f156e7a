"""What a value reads that can change between two requests of one conversation."""

from collections.abc import Iterator

from ptlint.conversations.history.lists import computed_from
from ptlint.conversations.history.shapes import is_built
from ptlint.conversations.timing.arguments import tests_request_option
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Change, Reading, Survey, names_part
from ptlint.conversations.timing.expressions import depth_of, is_operation, is_same_read
from ptlint.conversations.timing.guards import tested_for_presence
from ptlint.conversations.timing.new_objects import as_made_by, late_construction
from ptlint.conversations.timing.owners import what_picks_owner
from ptlint.conversations.timing.reach import Reach, can_change_in_one_run
from ptlint.conversations.timing.reads import VolatileReads
from ptlint.conversations.timing.resumption import Resumption
from ptlint.conversations.timing.state import Found, State
from ptlint.conversations.timing.writes import is_harmless
from ptlint.facts.records import (
    Call,
    Choice,
    Const,
    Copy,
    Copying,
    Each,
    Field,
    Index,
    Operation,
    Param,
    Text,
    Value,
    Write,
)
from ptlint.files.declarations import Declarations
from ptlint.flow.calls import Frame, Site
from ptlint.flow.graph import Flow
from ptlint.flow.inputs import BODY_PARTS, Input, inputs, is_under_name
from ptlint.flow.slots import Slot
from ptlint.flow.sources import SERIALISED, Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import Changing

_MOST_STEPS = 1000  # and as many again for what can change within one run
_MOST_STEPS_ASIDE = 300  # for a filter's test, or the client
_MOST_STEPS_FOR_SAVED_TOOLS = 100
_NEAR_CALLS = 2


class Volatility:
    def __init__(self, cadence: Cadence, declarations: Declarations) -> None:
        self.cadence, self.history, self.graph = cadence, cadence.history, cadence.graph
        self.reads = VolatileReads(cadence, declarations)
        self.resumption = Resumption(cadence)
        self.state = State(self.reads, self.resumption)

    def survey(
        self,
        starts: list[Source],
        as_test: bool = False,
        of_client: bool = False,
        once: bool = False,
        deepest: int | None = None,
        only_reads: bool = False,
    ) -> Survey:
        """Walk back from the starts, and stop at each thing that changes, or `deepest` calls down.

        `only_reads` is far cheaper. It finds what is read again to go into the value, and looks at no test or state.
        """
        changes: list[Change] = []
        hoists: list[Flow[Reading]] = []
        is_brief = self.history.route.is_diffuse and not as_test  # only what is near and certain is reported there
        reach = Reach(self._steps_between_runs(starts, as_test or of_client or only_reads))

        def is_wanted(source: Source, reading: Reading) -> bool:
            if deepest is not None and depth_of(source.frame) > deepest:
                return False
            if only_reads:
                return not (reading.chooses or reading.once or isinstance(source.value, Slot))
            return not (is_brief and reading.chooses) or tests_request_option(source.value)

        def step(flow: Flow[Reading]) -> Iterator[tuple[Source, Reading]]:
            if not reach.includes(flow):
                return
            if not as_test and (change := self.reads.latest_input(flow)):
                changes.append(change)
                return
            if self.reads.walks_history(flow.value):
                if not flow.tag.chooses:
                    hoists.append(flow)
                return
            for found in self._look_at(flow, of_client):
                if isinstance(found, Change):
                    changes.append(found)
                    reach.note(found)
                elif is_wanted(*found) and reach.is_worth_a_step(*found):
                    yield found

        reading = Reading(once, chooses=as_test, whole=not as_test)
        limit = _MOST_STEPS_ASIDE if as_test or of_client or is_brief or only_reads else _MOST_STEPS
        flows = self.graph.walk([(start, reading) for start in starts], step, limit, can_change_in_one_run)
        return Survey(changes, hoists, any(map(self.resumption.brings_back, flows)))

    def _steps_between_runs(self, starts: list[Source], is_aside: bool) -> int:
        """Only a prompt is rendered from far away, and only a saved history meets another rendering."""
        keys = {key for start in starts for key in start.path}
        if is_aside or "output_config" in keys or not self.resumption.places:
            return 0
        return _MOST_STEPS_FOR_SAVED_TOOLS if "tools" in keys else _MOST_STEPS

    def _look_at(self, flow: Flow[Reading], of_client: bool) -> Iterator[Found]:
        value = flow.value
        if is_operation(value, "isinstance", "hasattr"):  # a value's type stays as it is
            return
        if self.reads.reads_history(flow):
            if change := self.reads.change_in_history(flow):
                yield change
            return
        if not of_client and self.reads.is_fixed(flow):
            return
        if isinstance(value, Slot):
            yield from self._through_slot(flow, value)
            return
        is_whole_body = not isinstance(value, Call) and bool(BODY_PARTS.intersection((*flow.path[:1], *flow.path[-1:])))
        if not is_whole_body and (change := self.reads.change_in(flow, value)):
            yield change
            if not isinstance(value, Choice) or value.loop:  # what a closure adds to may change by itself as well
                return
        if not self.reads.is_reply(flow):
            yield from self._inputs(flow, value)

    def _through_slot(self, flow: Flow[Reading], slot: Slot) -> Iterator[Found]:
        """An object that is made for each request is filled for each request too."""
        made = late_construction(self.cadence, flow.parent) if flow.parent else None
        for found in self.state.through_slot(flow, slot):
            if isinstance(found, Change) or not made or not found[1].once:
                yield found
            else:
                yield from ((source, flow.tag) for source in as_made_by(self.graph, made, found[0]))

    def _inputs(self, flow: Flow[Reading], value: Value) -> Iterator[Found]:
        as_part = self._reading_inside(flow, value)
        as_test = as_part._replace(chooses=True, whole=False, shared=False)
        yield from ((owner, as_test) for owner in what_picks_owner(self.reads, flow, value))
        keys = self._keys_of_cache(value) if not flow.tag.chooses else []
        yield from ((Source(key, (), flow.frame), as_part._replace(whole=False, shared=False)) for key in keys)
        for source, chooses in _without_presence_tests(inputs(self.graph, flow)):
            write = source.via if isinstance(source.via, Write) else None
            if (write and is_harmless(self.graph, write)) or self._is_other_keyword(flow, source):
                continue
            edits_turns = write in self.history.mutations and value in self.history.lists
            if edits_turns or self._is_other_end_of_storage(flow, source) or _is_written_in_slot(flow, source):
                continue
            if chooses and isinstance(source.value, Value) and self.cadence.resets.depends_on(source.value):
                continue
            if write and not chooses and self.state.alters(flow, write, source.frame):
                yield Change(Changing.STATE, write, flow, is_direct=flow.tag.is_sent)
            elif self.history.follows(flow, source):
                reading = as_test if chooses else as_part
                if self._hands_over_prefix(flow, source):
                    reading = reading._replace(whole=True)
                yield source, reading._replace(once=reading.once or self._is_evaluated_once(flow, value, source))
                is_near = not flow.tag.chooses or depth_of(flow.frame) <= _NEAR_CALLS
                if write and not chooses and not flow.path and is_near:
                    as_source = as_part._replace(whole=False, shared=False)
                    yield from ((walked, as_source) for walked in self._walked_to_fill(value, write, source.frame))

    def _keys_of_cache(self, call: Value) -> list[Value]:
        """A cached function runs again for other arguments."""
        sites = self.graph.calls.callees(call) if isinstance(call, Call) else ()
        return next((site.call.given() for site in sites if self.state.keeps_result(site.function)), [])

    def _walked_to_fill(self, container: Value, write: Write, frame: Frame | None) -> Iterator[Source]:
        """What a loop walks decides how much goes into the container, even if no element of it does."""
        for loop in write.place.loops:
            is_over_turns = loop.element is not None and self.reads.walks_history(loop.element)
            if loop.source and loop not in container.place.loops and not is_over_turns:
                yield Source(loop.source, (), frame)

    def _hands_over_prefix(self, flow: Flow[Reading], source: Source) -> bool:
        """Whatever an adapter makes of the prompt or tools that it is given, to its caller they are what is sent."""
        parameter, site = flow.value, source.via
        if flow.tag.chooses or not isinstance(site, Site) or not isinstance(parameter, Param):
            return False
        return site.call in self.history.route.sends and names_part(flow, parameter.name or "")

    def _is_other_keyword(self, flow: Flow[Reading], source: Source) -> bool:
        """One field of a library's record, or of what a library fetches, does not depend on all the arguments."""
        call = flow.value
        if not flow.path or source.path or not isinstance(call, Call) or call.meaning or self.graph.calls.callees(call):
            return False
        if is_built(self.graph, call):
            return source.value is call.keywords
        return is_under_name(flow.path) and source.value in (*call.arguments, call.keywords)

    def _is_other_end_of_storage(self, flow: Flow[Reading], source: Source) -> bool:
        """Whatever its module saves is only a guess at what a load gives."""
        call = flow.value
        is_load = isinstance(call, Call) and SERIALISED in flow.path and not self.graph.calls.callees(call)
        return is_load and flow.fact is not None and getattr(source.value, "place", None) is not flow.fact.place

    def _reading_inside(self, flow: Flow[Reading], value: Value) -> Reading:
        """How a value's inputs stand to the result: only some expressions hand them on whole, or uncopied."""
        reading = flow.tag
        match value:
            case Text() | Index() | Operation() if not flow.path and not _passes_on(value):
                is_whole = False
            case Copy(kind=Copying.ENCODED):
                is_whole = bool(flow.path)
            case Copy(kind=Copying.SAME):
                return reading
            case Call() if not self.graph.calls.callees(value) and not value.meaning:
                is_whole = is_built(self.graph, value)
            case Copy() | Each() | Operation(operator="+"):
                is_whole = True
            case _:
                return reading
        return reading._replace(whole=reading.whole and is_whole, shared=False)

    def _is_evaluated_once(self, flow: Flow[Reading], value: Value, source: Source) -> bool:
        """For what is passed or computed before the first request, and for what a cached function returns."""
        if isinstance(site := source.via, Site) and site.function.is_constructor:
            is_for_one_turn = site.call in self.history.route.sends and self.cadence.is_late(site.call)
            return not (is_for_one_turn or self.state.lifetimes.takes_over_turns(site.call))
        if isinstance(site, Site):
            return not (self.cadence.is_late(value) and self.cadence.is_late(site.call))
        if isinstance(value, Param) and source.value is value.default:
            return True
        entered = source.frame.site.function if source.frame and source.frame is not flow.frame else None
        if entered and self.state.keeps_result(entered):
            return True
        if isinstance(source.value, Value) and not source.via and self.state.is_cached(source.value):
            return True
        outer = value.place.function.outer
        if isinstance(source.value, Value) and source.value.place.function is outer and not (flow.frame or source.via):
            return outer not in self.cadence.spine and not isinstance(source.value, Choice)  # a closure has it ready
        is_computed = isinstance(value, Call | Text) and not flow.frame and not flow.path
        return is_computed and value.place.function in self.cadence.spine and not self.cadence.is_late(value)


def _is_written_in_slot(container: Flow[Reading], source: Source) -> bool:
    """Whether a write is made to what a slot started out as. The step through that slot has judged it already."""
    write, maker = source.via, container.fact and container.fact.place.function
    is_elsewhere = isinstance(write, Write) and maker is not None and maker is not write.place.function
    if maker and maker.runs_at_import:
        return False
    return is_elsewhere and not source.frame and any(isinstance(each.value, Slot) for each in container.onward())


def _without_presence_tests(found: list[Input]) -> Iterator[Input]:
    """In `if tools: body["tools"] = convert(tools)`, the test can change only if what it tests does."""
    parts = [each.source.value for each in found if not each.chooses and isinstance(each.source.value, Value)]
    used: list[Value] = []
    for each in found:
        tested = tested_for_presence(each.source.value) if each.chooses else []
        if not tested or tests_request_option(each.source.value):
            yield each
            continue
        used = used or computed_from(parts)
        if not all(_is_own_tools(one) or any(is_same_read(one, other) for other in used) for one in tested):
            yield each


def _is_own_tools(value: Value) -> bool:
    """An agent's tools come and go, but it seldom has none at one time and some at another."""
    return isinstance(value, Field) and value.key.lstrip("_") == "tools" and is_receiver(value.base)


def _passes_on(value: Value) -> bool:
    """Whether an operation gives one of its operands or a member of a tuple, or joins lists."""
    if isinstance(value, Index):
        return value.unpacks
    if is_operation(value, "+"):
        return not any(isinstance(part, Const | Text) for part in value.operands())
    return is_operation(value, "or", "default")
