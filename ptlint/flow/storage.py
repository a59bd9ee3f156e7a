"""What the project serialises and keeps: the other end of whatever it loads."""

import os

from ptlint.facts.outline import Module
from ptlint.facts.records import Action, Call, Copy, Copying, Items, Mapping, Operation, Text, Value, Write
from ptlint.files.source import SourceFile
from ptlint.flow.calls import Path
from ptlint.flow.memo import remembered
from ptlint.flow.project import Project
from ptlint.knowledge.containers import NOT_FOR_RESUMING, SAVING_NAME
from ptlint.knowledge.effects import LOG_FILE, STORING_METHODS

_ENCODING = r"dumps?\(|dump_json\(|to_json\("
_MOST_NEIGHBOURS = 12


class Storage:
    def __init__(self, project: Project) -> None:
        self.project = project

    def saved_for(self, loader: Module, path: Path) -> list[Copy]:
        """What the loading module saves. If that is nothing, what its neighbours save under the wanted key."""
        key = next((each for each in path if isinstance(each, str) and each.isidentifier()), None)
        if (own := self._saved_in(loader.source)) or key is None:
            return own
        folder = os.path.dirname(loader.source.path)
        neighbours = [each for each in self.project.holding(key) if os.path.dirname(each.path) == folder]
        saved = [each for source in neighbours[:_MOST_NEIGHBOURS] for each in self._saved_in(source)]
        return [each for each in saved if _is_for_resuming(each.place.function.name)]

    @remembered()
    def _saved_in(self, source: SourceFile) -> list[Copy]:
        encoded = (call.meaning for body in self.project.bodies_matching(_ENCODING, [source]) for call in body.calls)
        return [
            each
            for each in encoded
            if isinstance(each, Copy) and each.kind is Copying.ENCODED and _is_kept(each) and not _is_logged(each)
        ]


def _is_for_resuming(name: str) -> bool:
    return bool(SAVING_NAME.search(name)) and not NOT_FOR_RESUMING.search(name)


def _is_logged(encoded: Value) -> bool:
    return bool(LOG_FILE.search(encoded.place.function.text))


def _is_kept(encoded: Value) -> bool:
    values = [encoded]
    for value in values:
        for use in value.uses:
            match use:
                case Call(spelled="dump") if use.meaning is value:
                    return True
                case Call() if use.meaning is not value and _stores(use):
                    return True
                case Write(action=Action.STORE | Action.ASSIGN):
                    return True
                case Call() if use.meaning is not value and not use.spelled[:1].isupper():
                    pass
                case Call() | Items() | Mapping() | Copy() | Operation(operator="+") | Text() if use not in values:
                    values.append(use)
    return False


def _stores(call: Call) -> bool:
    """A library's method, or a helper such as one that writes atomically."""
    return call.spelled in STORING_METHODS or (len(call.arguments) > 1 and _is_for_resuming(call.spelled))
