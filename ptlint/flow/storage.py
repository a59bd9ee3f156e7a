"""What the project serialises and keeps: the other end of whatever it loads."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.describe import spelling_of
from ptlint.facts.outline import Class, Module
from ptlint.facts.records import (
    Action,
    Call,
    Copy,
    Copying,
    Field,
    Global,
    Imported,
    Items,
    Mapping,
    Operation,
    Param,
    Spread,
    Text,
    Value,
    Write,
)
from ptlint.files.source import SourceFile
from ptlint.flow.addresses import Address, address_of, parts_of
from ptlint.flow.calls import Calls, Frame, Path
from ptlint.flow.memo import remembered
from ptlint.knowledge.containers import DOCUMENT_STORES, LOADING_CALL, NOT_FOR_RESUMING, SAVING_NAME
from ptlint.knowledge.effects import LOG_FILE, STORING_METHODS

_ENCODING = r"dumps?\(|dump_json\(|to_json\(|(?:seriali[sz]e|encode|pack)\w*\((?![\"')])"
_MOST_NEIGHBOURS = 12


class Save(NamedTuple):
    value: Value
    address: Address


class Storage:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.project = calls, calls.project

    def saved_for(self, load: Call, path: Path, frame: Frame | None) -> list[Value]:
        """Of what is saved nearby, all that may go to the place that is loaded."""
        if not (saves := self._saved_near(load.place.function.module, path)):
            return []
        parts = parts_of(self.calls, [load], frame)
        wanted = address_of(parts)
        if not any(isinstance(each, Call) and _loads(each) for each in parts):  # it may be a request's body
            saves = [each for each in saves if each.address.words & wanted.words]
        addresses = [each.address for each in saves]
        return [each.value for each in saves if wanted.may_be(each.address, addresses)]

    def documents_for(self, load: Call, path: Path) -> Iterator[tuple[Value, Path]]:
        """What the module of a read from a document store writes to the same table or collection."""
        writers = DOCUMENT_STORES[load.spelled]
        path = path[1:] if load.spelled == "find" else path
        for body in self.project.bodies_matching("|".join(writers), [load.place.function.module.source]):
            for call in (each for each in body.calls if each.spelled in writers and _is_on_same_object(each, load)):
                position, inside = writers[call.spelled]
                given = [call.keywords] if position is None else call.arguments[position : position + 1]
                yield from ((each, inside + path) for each in given)

    @remembered()
    def rows_for(self, query: Call) -> list[Value]:
        """Where the project makes objects of the mapped class that a query names."""
        names = (each for each in parts_of(self.calls, [query], None) if isinstance(each, Global | Imported))
        classes = [cls for each in names for cls in self.calls.targets.of(each) if isinstance(cls, Class) and cls.bases]
        references = (each for cls in classes[:1] for each in self.calls.references(cls))
        created = [call.keywords for each in references for call in _creations_by_manager(each)]
        return [*(made for cls in classes[:1] for made in self.calls.constructions(cls)), *created]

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
        calls = (call for body in self.project.bodies_matching(_ENCODING, [source]) for call in body.calls)
        return [
            save
            for call in calls
            for encoded in self._encoded_by(call)
            if (keeper := _keeper(call.meaning or call)) and not LOG_FILE.search(call.place.function.text)
            if not only_for_resuming or _is_for_resuming(call.place.function.name)
            for save in self._saves(encoded, keeper)
        ]

    def _encoded_by(self, call: Call) -> list[Value]:
        """What a call turns into text, itself or in the project's function that it means."""
        sites = self.calls.callees(call) if re.search(_ENCODING, f"{call.spelled}(_") else ()
        results = filter(None, (self.project.body(site.function).result for site in sites))
        returned = [each for result in results for each in (result, *result.operands()) if isinstance(each, Call)]
        return [base for each in returned for base in _encoded(each)] or _encoded(call)

    def _saves(self, saved: Value, keeper: Call | Write) -> Iterator[Save]:
        """A function that is given both what to save and where makes one save for each of its callers."""
        where = [*keeper.operands(), *([keeper.key] if isinstance(keeper, Write) and keeper.key else [])]
        sites = self.calls.callers(saved.place.function) if isinstance(saved, Param) else ()
        parts = {site: parts_of(self.calls, where, self.calls.enter(site, None), saved) for site in sites}
        if isinstance(saved, Param) and len(set(map(address_of, parts.values()))) > 1:
            for site in sites:
                given = [each for each, inside in self.calls.arguments(site, saved) if not inside]
                yield from (Save(each, address_of(parts[site])) for each in given)
        else:
            yield Save(saved, address_of(parts[sites[0]] if sites else parts_of(self.calls, where, None, saved)))


def _encoded(call: Call) -> list[Value]:
    return [call.meaning.base] if isinstance(call.meaning, Copy) and call.meaning.kind is Copying.ENCODED else []


def document_read(call: Call) -> Call | None:
    """The read that a call is, or that it only orders and fetches, as in `find(...).sort(...).to_list()`."""
    match call:
        case Call(spelled="limit" | "sort" | "to_list", function=Field(base=Call() as earlier)):
            return document_read(earlier)
    return call if call.spelled in DOCUMENT_STORES else None


def is_saved(value: Value) -> bool:
    """Whether a value is encoded and kept, other than in a log."""
    encodings = (use for use in value.uses if isinstance(use, Copy) and use.kind is Copying.ENCODED)
    return any(map(_keeper, encodings)) and not LOG_FILE.search(value.place.function.text)


def _creations_by_manager(model: Value) -> list[Call]:
    """Django's `Model.objects.create(...)`."""
    methods = [method for use in model.uses if isinstance(use, Field) and use.key == "objects" for method in use.uses]
    calls = (use for method in methods if isinstance(method, Field) for use in method.uses)
    return [each for each in calls if isinstance(each, Call) and each.spelled in ("acreate", "create")]


def _is_on_same_object(one: Call, other: Call) -> bool:
    return [*map(spelling_of, one.function.operands())] == [*map(spelling_of, other.function.operands())]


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
                case Write(action=Action.APPEND, target=Items() as listed) if listed not in values:
                    values.append(listed)
                case Call() if use.meaning is not value and not use.spelled[:1].isupper():
                    pass
                case Call() | Items() | Mapping() | Copy() | Spread() | Operation(operator="+") | Text():
                    values += [use] if use not in values else []
    return None


def _stores(call: Call) -> bool:
    """A library's method, or a helper such as one that writes atomically."""
    if call.spelled == "print":
        return isinstance(call.keywords.entries.get("file"), Call)
    return call.spelled in STORING_METHODS or (len(call.arguments) > 1 and _is_for_resuming(call.spelled))
