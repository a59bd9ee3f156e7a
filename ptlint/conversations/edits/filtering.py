"""Loops that copy a history and leave some of its turns out."""

import re
from collections.abc import Iterator
from functools import cached_property

from ptlint.conversations.edits.parts import READ_KEYS
from ptlint.conversations.edits.presence import asks_converter, checks_lookup, is_precondition
from ptlint.conversations.edits.queries import is_stored_order
from ptlint.conversations.history import samples
from ptlint.conversations.history.filters import assuming, guards_in_loop
from ptlint.conversations.history.lists import Piece, computed_from
from ptlint.conversations.history.refills import refills
from ptlint.conversations.history.roles import Phase, Role
from ptlint.conversations.timing.expressions import (
    body_of,
    close_operands,
    is_constant,
    is_operation,
    is_reversed,
    root_of,
    stops_early,
    wider_operands,
)
from ptlint.conversations.timing.guards import certainties, known_empty
from ptlint.conversations.timing.positions import Positions
from ptlint.conversations.timing.volatility import Volatility
from ptlint.facts.records import (
    Action,
    Call,
    Choice,
    Const,
    Each,
    Fact,
    Field,
    Guard,
    Index,
    Items,
    Loop,
    Operation,
    Param,
    Position,
    Slice,
    Text,
    Value,
    Write,
    is_called,
)
from ptlint.flow.calls import Frame
from ptlint.flow.sources import Source
from ptlint.flow.targets import is_receiver
from ptlint.knowledge.effects import Changing

_TURNS = (samples.message("user"), samples.message("assistant"))
_TOOL_USE = ("tool_use", "tool_result", "tool_calls")
_OF_TEXT = frozenset({"group", "groups", "split", "strip", "startswith"})
_NOT_OF_TURNS = re.compile(r"(session|thread|conversation|chat|user)_id|\w*summary")
SEARCHES = frozenset({"split", "search", "match", "find", "startswith", "endswith"})
_ROLES = ("assistant", "user")
_READ_FOR_PRESENCE = frozenset({"content", "parts", "blocks", "role", "tool_calls", "strip", "get"})
_NO_MARKS = _READ_FOR_PRESENCE.union(_ROLES, _TOOL_USE, SEARCHES, ["", "metadata", "system", "text", "tool", "type"])
_DIFFERS_BY_REQUEST = (Changing.INPUT, Changing.CLOCK, Changing.RETRIEVAL)


class Filters:
    def __init__(self, volatility: Volatility, positions: Positions) -> None:
        self.volatility, self.positions, self.cadence = volatility, positions, volatility.cadence
        self.history, self.graph = positions.history, positions.graph

    def admits_turns(self, walk: Piece, guard: Guard, frame: Frame | None) -> bool:
        """Whether a guard holds for every user and assistant turn with content, and so is about other messages."""
        if not walk.element:
            return False
        emptied = filter(_is_content, known_empty(guard._replace(truth=not guard.truth)))
        if any(not self.positions.is_picked_by_age(each, frame) for each in emptied):
            return True
        if not all(assuming(self.graph, walk.element, turn).ensures([guard], frame) for turn in _TURNS):
            return False
        return not self.positions.is_moving([(guard, frame)]) and not self._drops_results(walk, guard, frame)

    def _drops_results(self, walk: Piece, guard: Guard, frame: Frame | None) -> bool:
        if not walk.element or not walk.item or walk.item.value is not walk.element:  # a converter moves them
            return False
        is_refused = not assuming(self.graph, walk.element, samples.message("tool")).allows([guard], frame)
        return is_refused and self.positions.names([(guard, frame)], "tool")

    def open_ended_tests(self, walk: Piece, write: Write, frame: Frame | None) -> list[Guard]:
        """Where a filter has a branch for each role, its tests of age or for tool use that have no `else`."""
        additions = _additions(write, walk.loop)
        ways = [guards_in_loop(each, walk.loop) for each in additions]
        taken = {guard[:2] for way in ways for guard in way}
        unchanged = [way for way, each in zip(ways, additions, strict=True) if way and each.value is walk.element]
        open_ended = [way for way in unchanged if (way[0].test, not way[0].truth) not in taken]
        by_age = [way[0] for way in open_ended if way[1:] and self.positions.is_moving([(way[0], frame)])]
        if any(each.value is not walk.element for each in additions):
            return by_age
        tests = [way[0] for way in open_ended]
        return by_age + [each for each in tests if not self.positions.words(each.test, frame).isdisjoint(_TOOL_USE)]

    def drops_a_role(self, walk: Piece, guards: list[Guard], frame: Frame | None) -> bool:
        """Whether all user turns or all assistant turns go, so that what is left replays no conversation."""
        if not walk.element:
            return False
        return not all(assuming(self.graph, walk.element, turn).allows(guards, frame) for turn in _TURNS)

    def drops_only_the_end(self, guard: Guard, frame: Frame | None) -> bool:
        """Whether a test only leaves out the newest run of one role, which is a rewind."""
        match guard.test:
            case Operation(operator="<" | "<=" | ">" | ">=" as operator, parts=[Position(loop=loop), _]):
                return guard.truth == operator.startswith("<") and not is_reversed(loop)
            case Operation(operator="<" | "<=", parts=[Field(base=Each()) as stamp, Param() | Field()]):
                return guard.truth and is_stored_order(stamp)
            case Operation(operator="in" | "not in" as operator, parts=[_, run]) if guard.truth == (operator != "in"):
                walks = [each for each in self.positions.inputs(run, frame) if isinstance(each, Each | Position)]
                exits = [
                    (stop, frame) for each in walks if is_reversed(each.loop) for stop in stops_early(each.loop, each)
                ]
                return self.positions.names(exits, "role") and not self.positions.is_moving(exits)
        return False

    def is_selective(self, walk: Piece, guard: Guard, frame: Frame | None) -> bool:
        """Whether a test picks among the messages, and does more than leave out empty or malformed ones."""
        if walk.element not in computed_from([guard.test]) or asks_converter(walk, guard):
            return False
        tests = [test for test, truth in certainties(guard) if not (truth and is_precondition(walk, test))]
        tests = [test for test in tests if not checks_lookup(test)]
        tested = [each for test in tests for each in self.positions.inputs(test, frame)]
        keys = {each.key for each in tested if isinstance(each, Field) and each.base is walk.element}
        if keys and all(map(_NOT_OF_TURNS.fullmatch, keys)):
            return False
        is_about_type = keys == {"role"} or any(is_operation(each, "isinstance") for each in tested)
        if is_about_type and not any(self.positions.names([(guard, frame)], word) for word in ("tool", *_TOOL_USE)):
            return False
        reads_flag = any(isinstance(each, Index) and each.base is walk.element for each in tests)
        return reads_flag or any(map(_asks_more_than_presence, tested))

    def can_change_its_mind(self, guards: list[Guard], frame: Frame | None) -> bool:
        """Whether a filter goes by the latest input, the clock, or a mark that is set on a message later."""
        if any(each in self._questions for guard in guards for each in self.positions.inputs(guard.test, frame)):
            return True
        survey = self.volatility.survey([Source(guard.test, (), frame) for guard in guards], as_test=True)
        if any(change.kind in _DIFFERS_BY_REQUEST for change in survey.changes):
            return True
        keys = {each.key for guard in guards for each in wider_operands(guard.test) if isinstance(each, Field)}
        return self._is_marked_later(keys - {"content", "role"})

    def finds_own_mark(self, guards: list[Guard], frame: Frame | None) -> bool:
        """Whether a filter looks for a key or a text by which the project marks a message that it adds later on."""
        tested = [each for guard in guards for each in self.positions.inputs(guard.test, frame)]
        marks = {each.key for each in tested if isinstance(each, Field)}
        marks.update(each.value for each in tested if isinstance(each, Const) and isinstance(each.value, str))
        starts = tuple(marks - _NO_MARKS)
        added = self._notes_added_after(guards[0].test) if starts else ()
        return any(text.startswith(starts) for note in added for text in self.graph.strings(*note))

    def _notes_added_after(self, test: Value) -> Iterator[tuple[Value, Frame | None]]:
        for flow, message in self.history.built(Role.MESSAGE):
            is_later = message.place.function is not test.place.function or message.order > test.order
            is_note = self.history.role_of(message, flow.frame) in ("user", "system")
            if is_later and is_note and flow.tag.phase is not Phase.WIRE:
                yield message, flow.frame

    @cached_property
    def _questions(self) -> set[Value]:
        """The parameters that become the content of a new message."""
        added = [flow.value for flow in self.history.of(Role.CONTENT) if flow.tag.phase is Phase.NEW and not flow.frame]
        return {each for each in added if isinstance(each, Param)}

    def _is_marked_later(self, keys: set[str]) -> bool:
        for write, [(_, mutation), *_] in self.history.mutations.items():
            is_on_message = bool(mutation.alias.inside) and READ_KEYS.isdisjoint(mutation.alias.inside)
            if write.constant_key in keys and is_on_message and self.cadence.is_late(write):
                return True
        return False


def walks_messages(walk: Piece) -> bool:
    """False if a loop neither reads its element as a message nor hands it on, so that it walks something else."""
    if not walk.element:
        return True
    if adds_to_given_list(walk.fact):
        return False
    members = [use for use in walk.element.uses if isinstance(use, Index) and use.unpacks]
    uses = [use for each in members for use in each.uses if not isinstance(use, Call | Text)]
    uses += [use for use in walk.element.uses if use not in members]
    return any(not _is_method(use) for use in uses)


def adds_to_given_list(fact: object) -> bool:
    """Whether a list that a function did not make gets a round's results, or the new part of a working list."""
    match fact:
        case Write(action=Action.APPEND, target=target) if fact.place.loops:
            return isinstance(target, Param) or (isinstance(target, Field) and is_receiver(target.base))
        case Write(action=Action.EXTEND, target=Param(), value=Slice(lower=Value(name=str()), name=None) as part):
            return isinstance(part.base, Call | Items) and not refills(fact)
    return False


def _is_method(use: Fact) -> bool:
    """Whether a use calls a method that no message has."""
    return isinstance(use, Field) and use.key in _OF_TEXT and is_called(use)


def _is_content(value: Value) -> bool:
    """Whether a value is a message's content, or a variable that holds it in another form."""
    parts = computed_from([value]) if isinstance(value, Items | Choice) else [value]
    return any(isinstance(each, Field) and each.key == "content" for each in parts)


def _asks_more_than_presence(part: Value) -> bool:
    match part:
        case Const():
            return bool(part.value) and part.value not in _ROLES
        case Call(spelled=name):
            return name in SEARCHES
        case Field():
            return part.key not in _READ_FOR_PRESENCE and not _NOT_OF_TURNS.fullmatch(part.key)
    return is_operation(part, "in", "not in", "!=")


def dropping_guards(write: Write, loop: Loop) -> list[Guard]:
    """The tests that a message must pass to get into the list in any form, merged into another included."""
    body = body_of(write)
    additions = [each for each in _additions(write, loop) if not _is_added_once(each, loop)]
    ways_in = [guards_in_loop(each, loop) for each in additions or [write]]
    skips = [jump for jump in body.jumps if jump.kind == "continue" and jump.place.loops[-1:] == (loop,)]
    drops = [jump for jump in skips if not any(set(way) <= set(jump.place.guards(loop)) for way in ways_in)]
    common = [guard for guard in ways_in[0] if all(guard in way for way in ways_in)]
    if len(drops) < len(skips):  # some `continue` follows an addition, so passing it is no condition for getting in
        common = [guard for guard in common if not guard.early]
    innermost = [guard for jump in drops if (guard := next(jump.place.guards(loop), None))]
    return common or [guard._replace(truth=not guard.truth) for guard in innermost]


def _is_added_once(addition: Write, loop: Loop) -> bool:
    """Whether a flag lets a write run for only one of the messages, as that of a summary in their place does."""
    flags = [test for guard in addition.place.guards(loop) for test, truth in certainties(guard) if not truth]
    values = close_operands(*(each for each in flags if isinstance(each, Choice) and each.loop is loop))
    return any(is_constant(each, True) and each.place is addition.place for each in values)


def _additions(write: Write, loop: Loop | None) -> list[Write]:
    in_loop = [each for each in body_of(write).writes if loop in each.place.loops]
    return [each for each in in_loop if each.value and _same_list(each, write)]


def _same_list(first: Write, second: Write) -> bool:
    one, other = root_of(first.target), root_of(second.target)
    return one is other or (one.name is not None and one.name == other.name)
