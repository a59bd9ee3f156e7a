"""Forward from a list of turns: whether it, or anything in it, is kept or handed to code that is out of sight."""

from collections.abc import Collection, Container, Iterable, Iterator

from ptlint.conversations.history.shapes import is_built, is_text
from ptlint.conversations.thinking.keeping import is_dead_end
from ptlint.conversations.timing.answers import keeper_of
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import Call, Copy, Copying, Field, Items, Operation, Position, Text, Value, Write
from ptlint.flow.calls import call_given
from ptlint.flow.graph import Graph

_MOST_VALUES = 400


class Escapes:
    """It is no escape to be passed to one of `sends`, or to have one of `plain_keys` read.

    If the `keepers` of the conversation are known, only they count. Anything else is taken to show or measure it.
    """

    def __init__(
        self, graph: Graph, sends: Container[object], plain_keys: Container[str], keepers: Collection[object]
    ) -> None:
        self.graph, self.calls = graph, graph.calls
        self.sends, self.plain_keys, self.keepers = sends, plain_keys, keepers

    def holders_of(self, starts: Iterable[Value]) -> list[Value] | None:
        """The values and all that get a part of them, unless one escapes."""
        found = dict.fromkeys(starts)
        pending = list(found)
        for value in pending:
            if self.keepers and self._is_given_to_keeper(value):
                return None
            for holder in self._holders(value, found):
                if (holder is None and not self.keepers) or len(found) > _MOST_VALUES:
                    return None
                if holder and holder not in found:
                    found[holder] = None
                    pending.append(holder)
        return pending

    def _is_given_to_keeper(self, value: Value) -> bool:
        calls = filter(None, (call_given(value, use) for use in value.uses))
        targets = (use.target for use in value.uses if isinstance(use, Write) and use.value is value)
        if any(spelling_of(each) in self.keepers for each in targets):
            return True
        return any(call not in self.sends and keeper_of(self.graph, call) in self.keepers for call in calls)

    def _holders(self, value: Value, known: Container[object]) -> Iterator[Value | None]:
        """The values that get it next. `None` stands for one that lasts, or cannot be seen."""
        function = value.place.function
        if function.lowered and value is function.lowered.result:
            sites = self.calls.callers(function)
            yield from (site.call for site in sites) if sites else (None,)
        for use in value.uses:
            if call := call_given(value, use):
                yield from () if call in self.sends else self._receivers(call, value)
            elif isinstance(use, Write):
                if use.value is value and use.target not in known and self.graph.mutations.is_plain(use):
                    yield use.target if isinstance(use.target, Items) or is_built(self.graph, use.target) else None
            elif isinstance(use, Value) and self._can_hold_blocks(use, value):
                yield use

    def _receivers(self, call: Call, given: Value) -> list[Value | None]:
        if is_built(self.graph, call):
            return [] if is_dead_end(self.graph, call, given) else [call]
        if self.calls.callees(call):
            return [parameter for _, parameter, _ in self.calls.passing(call, given, ())]
        is_write = any(isinstance(use, Write) and use.call is call for use in given.uses)
        only_looks = is_dead_end(self.graph, call, given) or self.calls.externals(call) == [f"builtins.{call.spelled}"]
        return [] if (call.meaning and call.uses) or is_write or only_looks else [None]

    def _can_hold_blocks(self, use: Value, held: Value) -> bool:
        match use:
            case Operation():
                return use.operator in ("+", "|", "or", "default")
            case Field():
                return use.key not in self.plain_keys and not is_text(self.graph, use)
            case Text():
                return isinstance(held, Copy) and held.kind is Copying.ENCODED
        return not isinstance(use, Position) and use not in self.sends
