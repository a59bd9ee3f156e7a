"""The files, functions and branches that serve only other vendors, in a project that has a way to Claude."""

import os
import re
from collections.abc import Collection, Iterator

from ptlint.conversations.timing.guards import exclusive, runs_whenever
from ptlint.facts.describe import spelling_of
from ptlint.facts.outline import Class, Function, Module
from ptlint.facts.records import Call, Const, Fact, Field, Guard, Items, Operation, Value
from ptlint.files.source import SourceFile
from ptlint.flow.branches import can_take
from ptlint.flow.graph import Graph
from ptlint.flow.memo import remembered, remembered_in_graph
from ptlint.flow.names import stands_in_for
from ptlint.flow.project import Project
from ptlint.knowledge.senders import CLAUDE_ADAPTER, OTHER_MODEL, OTHER_VENDOR_CALLS, names_other_vendor

_IMPORTED_MODULE = r"^ *from +([\w.]+) +import"
_STAND_IN = re.compile(r"mock|fake|stub|(?<![a-z])test|scripted")
_CLAUDES_PROVIDER = re.compile(r"(?i)(_*(is|uses?)_)?(anthropic|claude)([-/]|_?(adapter|backend|client|provider))?")
_ADAPTER = re.compile(r"Adapter|Agent|Backend|Chat|Client|Connector|LLM|Model|Provider|Service|Transport")
_FORMAT = re.compile(r"format|fmt|protocol|dialect|inbound|source|target")
_CALLERS_UP = 2


def other_vendors_files(project: Project, senders: Collection[SourceFile]) -> set[SourceFile]:
    """Those that are named after another vendor, or lie in such a folder, unless a sending file builds on them."""
    shared = {part for source in senders for part in _parts(source)}
    modules = (module for source in senders for module in source.findall("import", _IMPORTED_MODULE))
    shared.update(part for module in modules for part in module.split("."))
    parts = {part for source in project.scope for part in _parts(source)}
    foreign = set(filter(names_other_vendor, parts - shared))
    return {source for source in project.scope if not foreign.isdisjoint(_parts(source))} if foreign else set()


def _parts(source: SourceFile) -> list[str]:
    return source.path.removesuffix(".py").split(os.sep)


def makes_replies_up(source: SourceFile) -> bool:
    folder, name = os.path.split(source.path)
    return bool(_STAND_IN.search(name)) or os.path.basename(folder).startswith(("mock", "fake"))


@remembered_in_graph
def calls_other_vendor(_: Graph, module: Module) -> bool:
    return any(map(module.source.has, OTHER_VENDOR_CALLS))


def is_other_adapter(graph: Graph, function: Function, senders: list[Function]) -> bool:
    """Whether a function's turns and blocks are not Claude's. `senders` make a request to Claude, or lead to one."""
    module = function.module
    if all(each.module is not module for each in senders):
        is_named = names_other_vendor(os.path.basename(module.source.path))
        return is_named or makes_replies_up(module.source) or calls_other_vendor(graph, module)
    if function in senders:
        return False
    return _is_in_other_class(graph, function, senders) or any(map(function.has, OTHER_VENDOR_CALLS))


def _is_in_other_class(graph: Graph, function: Function, senders: list[Function]) -> bool:
    """A class that a sending one builds on is Claude's too, whatever it is called."""
    if function.outer and not function.owner:
        return _is_in_other_class(graph, function.outer, senders)
    owner = function.owner
    if not owner or (CLAUDE_ADAPTER.search(owner.name) and not OTHER_MODEL.search(owner.name)):
        return False
    is_named = names_other_vendor(owner.name) and _ADAPTER.search(owner.name)
    if not (is_named or any(_is_rival(graph, owner, each) for each in senders)):
        return False
    return all(owner not in graph.names.ancestors(each.owner) for each in senders if each.owner)


def _is_rival(graph: Graph, cls: Class, sender: Function) -> bool:
    """Whether a class has its own version of the method by which Claude's adapter sends."""
    own, ours = cls.methods.get(sender.name), sender.owner
    if not (own and ours and CLAUDE_ADAPTER.search(ours.name)) or ours in graph.names.ancestors(cls):
        return False
    return stands_in_for(own, sender) or not set(graph.names.ancestors(cls)).isdisjoint(graph.names.ancestors(ours))


class OtherVendors:
    """What never runs for a conversation with Claude, though values may seem to flow through it."""

    def __init__(self, graph: Graph, sends: Collection[Fact]) -> None:
        self.graph, self.sends = graph, sends
        self._senders = [send.place.function for send in sends]

    @remembered(False)
    def have(self, fact: Fact, callers_up: int = _CALLERS_UP) -> bool:
        function = fact.place.function
        if any(_rules_out_claude(guard) and not self._also_sends(guard) for guard in fact.place.guards()):
            return True
        if self._is_for_other_callers(fact) or self._is_in_rival_branch(fact):
            return True
        if function in self._senders:
            return False
        sites = self.graph.calls.callers(function) if callers_up else ()
        is_only_theirs = bool(sites) and all(self.have(site.call, callers_up - 1) for site in sites)
        return is_only_theirs or _is_in_other_class(self.graph, function, self._senders)

    def _is_for_other_callers(self, fact: Fact) -> bool:
        """Whether the arguments rule a branch out. A public function's option that none uses is for outside callers."""
        calls, function = self.graph.calls, fact.place.function
        guards = list(fact.place.guards())
        has_options = function.signature.required < len(function.signature.names)
        sites = calls.callers(function) if guards and has_options else ()
        taking = [site for site in sites if can_take(calls, guards, calls.enter(site, None))]
        if not taking:
            return bool(sites) and function.name.startswith("_") and not function.name.endswith("__")
        return any(site.call in self.sends for site in sites) and not any(site.call in self.sends for site in taking)

    def _is_in_rival_branch(self, fact: Fact) -> bool:
        """Whether one test picks between a request to Claude and, along with the fact, a request to another vendor."""
        calls = self.graph.project.body(fact.place.function).calls if any(fact.place.guards()) else []
        ours = [call for call in calls if call in self.sends or not set(self._callees(call)).isdisjoint(self._senders)]
        if not ours or not all(exclusive(fact, call) for call in ours):
            return False
        return any(runs_whenever(call, fact) and self._asks_other(call) for call in calls)

    def _asks_other(self, call: Call) -> bool:
        is_request = spelling_of(call.function).endswith(OTHER_VENDOR_CALLS)
        return is_request or any(each.has(words) for each in self._callees(call) for words in OTHER_VENDOR_CALLS)

    def _callees(self, call: Call) -> list[Function]:
        return [site.function for site in self.graph.calls.callees(call)]

    def _also_sends(self, guard: Guard) -> bool:
        """A router or a compatible endpoint reaches Claude from such a branch."""
        return any(guard in send.place.guards() for send in self.sends)


def _rules_out_claude(guard: Guard) -> bool:
    test, truth, _ = guard
    match test:
        case Operation(operator="not" | "bool", parts=[inner]):
            return _rules_out_claude(Guard(inner, truth == (test.operator == "bool")))
        case Operation(operator="and" | "or"):
            parts = [_rules_out_claude(Guard(part, truth)) for part in test.parts]
            return any(parts) if truth == (test.operator == "and") else all(parts)
        case Operation(operator="!=" | "not in"):
            truth = not truth
    names = list(_names_tested(test))
    if truth:
        return bool(names) and all(names_other_vendor(each) or OTHER_MODEL.match(each) for each in names)
    return any(map(_CLAUDES_PROVIDER.fullmatch, names))


def _names_tested(test: Value) -> Iterator[str]:
    """The strings, members and classes that a test compares with, or the name of the flag that it is."""
    match test:
        case Operation(operator="==" | "!=" | "in" | "not in" | "isinstance") if not _is_about_format(test):
            yield from (name for part in test.parts for name in _spelled_out(part))
        case Call(spelled="startswith"):
            yield from (name for part in test.arguments for name in _spelled_out(part))
        case _:
            name = test.spelled if isinstance(test, Call) else test.key if isinstance(test, Field) else test.name
            if name and name.lstrip("_").startswith(("is_", "use_", "uses_")):
                yield name


def _is_about_format(test: Operation) -> bool:
    """A gateway's callers may speak one vendor's format to another's model."""
    names = (part.key if isinstance(part, Field) else part.name for part in test.parts)
    return any(_FORMAT.search(name or "") for name in names)


def _spelled_out(value: Value) -> Iterator[str]:
    match value:
        case Const(value=str(text)):
            yield text
        case Items():
            yield from (name for item in value.items for name in _spelled_out(item))
        case Field(key=name) | Value(name=str(name)) if name[:1].isupper():
            yield name
