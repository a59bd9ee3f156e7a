"""What the project serialises and keeps: the other end of whatever it loads."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.outline import Module
from ptlint.facts.records import (
    Action,
    Call,
    Const,
    Copy,
    Copying,
    Field,
    Global,
    Index,
    Items,
    Mapping,
    Operation,
    Param,
    Text,
    Value,
    Write,
    is_called,
)
from ptlint.files.source import SourceFile
from ptlint.flow.calls import Calls, Frame, Path, Site
from ptlint.flow.memo import remembered
from ptlint.knowledge.containers import LOADING_CALL, NOT_FOR_RESUMING, SAVING_NAME
from ptlint.knowledge.effects import LOG_FILE, STORING_METHODS

_ENCODING = r"dumps?\(|dump_json\(|to_json\("
_MOST_NEIGHBOURS = 12
_MOST_ADDRESS_PARTS = 60
_TABLE = re.compile(r"(?i)\b(?:from|into|update)\s+(\w+)")
_WORD = re.compile(r"[A-Za-z_]{4,}")


class Save(NamedTuple):
    value: Value
    address: frozenset[str]  # the words that say where it goes: a table, a key, a file, or a variable with one


class Storage:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.project = calls, calls.project

    def saved_for(self, load: Call, path: Path, frame: Frame | None) -> list[Value]:
        """Of what is saved nearby, all but that which goes elsewhere while something fits the load's address better."""
        if not (saves := self._saved_near(load.place.function.module, path)):
            return []
        parts = self._parts([load], frame)
        address = _address(parts)
        if not any(isinstance(each, Call) and _loads(each) for each in parts):  # it may be a request's body
            saves = [each for each in saves if each.address & address]
        shared = {each.address & address for each in saves}
        return [
            each.value
            for each in saves
            if each.address <= address or not any(each.address & address < other for other in shared)
        ]

    def is_other_entry(self, read: Index, frame: Frame | None, store: Write, caller: Site) -> bool:
        """Whether a getter's and a setter's keys are made of different literals, as `f"chat:{id}"` and `"log"` are."""
        keys = (([read.index], frame), ([store.key] if store.key else [], self.calls.enter(caller, None)))
        wanted, given = (_address([each for each in self._parts(*key) if isinstance(each, Const)]) for key in keys)
        return bool(wanted and given) and wanted.isdisjoint(given)

    def _saved_near(self, loader: Module, path: Path) -> list[Save]:
        """What the loading module saves. If that is nothing, what its neighbours save under the wanted key."""
        key = next((each for each in path if isinstance(each, str) and each.isidentifier()), None)
        if (own := self._saved_in(loader.source, False)) or key is None:
            return own
        folder = os.path.dirname(loader.source.path)
        neighbours = [each for each in self.project.holding(key) if os.path.dirname(each.path) == folder]
        return [each for source in neighbours[:_MOST_NEIGHBOURS] for each in self._saved_in(source, True)]

    @remembered()
    def _saved_in(self, source: SourceFile, only_for_resuming: bool) -> list[Save]:
        made = (call.meaning for body in self.project.bodies_matching(_ENCODING, [source]) for call in body.calls)
        return [
            save
            for each in made
            if isinstance(each, Copy) and each.kind is Copying.ENCODED and (keeper := _keeper(each))
            if not LOG_FILE.search(each.place.function.text)
            if not only_for_resuming or _is_for_resuming(each.place.function.name)
            for save in self._saves(each.base, keeper)
        ]

    def _saves(self, saved: Value, keeper: Call | Write) -> Iterator[Save]:
        """A function that is given both what to save and where makes one save for each of its callers."""
        where = [*keeper.operands(), *([keeper.key] if isinstance(keeper, Write) and keeper.key else [])]
        sites = self.calls.callers(saved.place.function) if isinstance(saved, Param) else ()
        addresses = {site: _address(self._parts(where, self.calls.enter(site, None), saved)) for site in sites}
        if isinstance(saved, Param) and len(set(addresses.values())) > 1:
            for site, address in addresses.items():
                yield from (Save(given, address) for given, inside in self.calls.arguments(site, saved) if not inside)
        else:
            yield Save(saved, _address(self._parts(where, None, saved)).union(*addresses.values()))

    def _parts(self, values: list[Value], frame: Frame | None, saved: Value | None = None) -> list[Value]:
        """What some values are computed from, here and in the calls that were entered, apart from what is saved."""
        found = list(values)
        for value in found:
            parts = [] if isinstance(value, Mapping) else value.operands()
            if isinstance(value, Param) and frame and (own := frame.of(value.place.function)):
                parts = [given for given, _ in self.calls.arguments(own.site, value)]
            if value is not saved and len(found) < _MOST_ADDRESS_PARTS:
                found += [part for part in parts if part not in found]
        return [each for each in found if each is not saved]


def _address(parts: list[Value]) -> frozenset[str]:
    words: list[str] = []
    for part in parts:
        match part:
            case Const(value=str(text)):
                words += _TABLE.findall(text) or _WORD.findall(text)
            case Field(key=name) | Global(identifier=name) if name.startswith("_") or not is_called(part):
                words.append(name)
    return frozenset(words)


def _loads(call: Call) -> bool:
    return call.spelled == "get" or bool(LOADING_CALL.fullmatch(call.spelled))


def _is_for_resuming(name: str) -> bool:
    return bool(SAVING_NAME.search(name)) and not NOT_FOR_RESUMING.search(name)


def _keeper(encoded: Value) -> Call | Write | None:
    """What puts some text in a file, a database or a container."""
    values: list[Value] = [encoded]
    for value in values:
        for use in value.uses:
            match use:
                case Call(spelled="dump") if use.meaning is value:
                    return use
                case Call() if use.meaning is not value and _stores(use):
                    return use
                case Write(action=Action.STORE | Action.ASSIGN):
                    return use
                case Call() if use.meaning is not value and not use.spelled[:1].isupper():
                    pass
                case Call() | Items() | Mapping() | Copy() | Operation(operator="+") | Text() if use not in values:
                    values.append(use)
    return None


def _stores(call: Call) -> bool:
    """A library's method, or a helper such as one that writes atomically."""
    return call.spelled in STORING_METHODS or (len(call.arguments) > 1 and _is_for_resuming(call.spelled))
