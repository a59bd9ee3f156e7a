"""The project's files as modules: searched as bytes, and parsed only when a search leads to them."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter

from ptlint.facts.lowering import body_of
from ptlint.facts.outline import Function, Module
from ptlint.facts.records import Body
from ptlint.files.scanning import containing
from ptlint.files.sight import LEADS, Overview, Question, Spelling, compiled, compiled_for_bytes, words_in
from ptlint.files.source import NotAnalysable, SourceFile
from ptlint.flow.memo import remembered
from ptlint.knowledge.senders import CLIENT_LIBRARIES

SMALL_PROJECT_BYTES = 4_000_000  # below this, narrowing the scope costs more than it saves
_MOST_SCRIPT_NAMES = 8
_IMPORT_OF = r"^[^\w\n#]*(?:from|import) +"  # after an indent or a byte order mark


class Project:
    def __init__(self, sources: Sequence[SourceFile], overview: Overview) -> None:
        self.sources = {source.path: source for source in sorted(sources, key=lambda source: source.path)}
        self.scope = list(self.sources.values())
        self.failures: dict[str, NotAnalysable] = {}
        self.skipped: dict[Function, str] = {}  # each with the reason
        self.overview = overview
        self._modules: dict[str, Module | None] = {}
        self._containers: dict[str, list[SourceFile]] = {}
        self._having: dict[Question, list[SourceFile]] = {}

    def module(self, source: SourceFile, whole: bool = False) -> Module | None:
        if source.path not in self._modules:
            try:
                self._modules[source.path] = Module(source, whole)
            except NotAnalysable as failure:
                self._modules[source.path] = None
                self.failures[source.path] = failure
        return self._modules[source.path]

    def body(self, function: Function) -> Body:
        """An empty one if the function cannot be lowered."""
        if function.lowered is None:
            with self.isolated(function):
                return body_of(function)
        return body_of(function)

    @contextmanager
    def isolated(self, function: Function) -> Iterator[None]:
        """Note a failure in the work on one function, and carry on with the rest."""
        try:
            yield
        except RecursionError:
            self.skipped.setdefault(function, "it is nested too deeply")
        except NotAnalysable as failure:
            self.failures.setdefault(function.module.source.path, failure)
        except Exception as error:
            self.skipped.setdefault(function, repr(error))

    def bodies(self, *functions: Function) -> Iterator[Body]:
        """The body of each function, and then those of the functions inside it."""
        for function in functions:
            pending = [function]
            for each in pending:
                yield (body := self.body(each))
                pending += body.nested

    @remembered()
    def holding(self, word: str, leads: tuple[str, ...] = LEADS) -> Sequence[SourceFile]:
        """The files in scope that have this word in them, after one of the leads."""
        self.overview.words.update(marked := [lead + word for lead in leads])
        found = {source for each in marked for source in self._holders.get(each.encode(), ())}
        return sorted(found, key=attrgetter("path"))

    def holding_any(self, words: Iterable[str]) -> list[SourceFile]:
        return list(dict.fromkeys(source for word in words for source in self.holding(word)))

    def having(self, word: str, pattern: str = "") -> list[SourceFile]:
        """The files in scope with this text in them, and a match for the pattern. Needs no index of their words."""
        if (question := (word, pattern)) not in self._having:
            self.overview.questions.add(question)
            self.scan_for(word)
            found = self._containers[word] if word else self.scope
            self._having[question] = [each for each in found if compiled_for_bytes(pattern).search(each.data)]
            for source in self._having[question]:
                source.sight.questions.add(question)
        return self._having[question]

    def scan_for(self, *words: str) -> None:
        """Get ready for `having` with each of these, which costs far less than one at a time."""
        if wanted := [word for word in dict.fromkeys(words) if word and word not in self._containers]:
            self._containers |= containing(wanted, self.scope)

    def is_smaller_than(self, limit: int) -> bool:
        size = sum(len(source.data) for source in self.sources.values())
        self.overview.slack = min(self.overview.slack, abs(size - limit))
        return size < limit

    def lines_spelling(
        self, spelling: Spelling, sources: Iterable[SourceFile] | None = None
    ) -> list[tuple[SourceFile, int]]:
        """In all the files that have the word, unless some are given."""
        found: list[tuple[SourceFile, int]] = []
        for source in self.holding(spelling.word) if sources is None else sources:
            if self._text(source) and (offsets := source.offsets_of(spelling)):
                found += [(source, line) for line in dict.fromkeys(map(source.line_at, offsets))]
        return found

    def findall_beside(self, spelling: Spelling, pattern: str, source: SourceFile) -> Iterator[str]:
        """What a pattern finds on the lines that have a spelling."""
        for _, line in self.lines_spelling(spelling, [source]):
            source.sight.questions.add((spelling.word, pattern))
            yield from compiled(pattern).findall(source.text, *source.bounds(line, line))

    def _text(self, source: SourceFile) -> str:
        try:
            return source.text
        except NotAnalysable as failure:
            self.failures[source.path] = failure
            return ""

    @cached_property
    def _holders(self) -> dict[bytes, list[SourceFile]]:
        holders: dict[bytes, list[SourceFile]] = defaultdict(list)
        self.overview.searched = [source.path for source in self.scope]
        for source in self.scope:
            for word in words_in(source.data):
                holders[word].append(source)
        return holders

    def matches(self, pattern: str, sources: Iterable[SourceFile]) -> list[tuple[SourceFile, int]]:
        """Each line on which a regular expression matches. Parses nothing."""
        return [(source, line) for source in sources for line in self._lines_matching(pattern, source)]

    @remembered()
    def _lines_matching(self, pattern: str, source: SourceFile) -> list[int]:
        source.sight.questions.add(("", pattern))
        return [source.line_at(match.start()) for match in compiled(pattern).finditer(self._text(source))]

    def functions_at(self, lines: Iterable[tuple[SourceFile, int]]) -> list[Function]:
        found = (module.function_at(line) for source, line in lines if (module := self.module(source)))
        return list(dict.fromkeys(found))

    def bodies_matching(self, pattern: str, sources: Iterable[SourceFile]) -> Iterator[Body]:
        return self.bodies(*self.functions_at(self.matches(pattern, sources)))

    def locate(self, importer: Module, dotted: str, level: int) -> str | None:
        """The path, less any suffix, of the module or package that an import's first name means."""
        folder = os.path.dirname(importer.source.path)
        if level:
            for _ in range(level - 1):
                folder = os.path.dirname(folder)
            return folder
        name = dotted.partition(".")[0]
        shadowing = name in sys.stdlib_module_names or name in CLIENT_LIBRARIES
        candidates = [
            path
            for path in self._paths_by_name.get(name, ())
            if (self._is_package(path) or not shadowing)
            and (not self._is_package(os.path.dirname(path)) or (os.path.dirname(path) == folder and not shadowing))
        ]
        return max(candidates, key=lambda path: self._fit(path, dotted, folder), default=None)

    def _fit(self, path: str, dotted: str, folder: str) -> tuple[bool, bool, int, int]:
        inner = os.path.join(path, *dotted.split(".")[1:2])
        importable = self._is_package(path) or f"{path}.py" in self.sources
        shared = len(os.path.commonpath([os.path.dirname(path), folder]))
        return importable or self.exists(inner), self.exists(inner), shared, -len(path)

    def exists(self, path: str) -> bool:
        return path in self._paths_by_name.get(os.path.basename(path), ())

    def module_at(self, path: str) -> Module | None:
        source = self.sources.get(f"{path}.py") or self.sources.get(os.path.join(path, "__init__.py"))
        return self.module(source) if source else None

    def _is_package(self, folder: str) -> bool:
        return os.path.join(folder, "__init__.py") in self.sources

    @cached_property
    def _paths_by_name(self) -> dict[str, dict[str, None]]:
        paths: dict[str, dict[str, None]] = {}
        for file in self.sources:
            parent, _, name = file.removesuffix(".py").rpartition(os.sep)
            while name and (path := f"{parent}{os.sep}{name}") not in paths.setdefault(name, {}):
                paths[name][path] = None
                parent, _, name = parent.rpartition(os.sep)
        return paths

    def narrow_scope(self, seeds: Iterable[SourceFile]) -> None:
        """Search only the packages that hold the seeds, their importers, and what those import."""
        if self.is_smaller_than(SMALL_PROJECT_BYTES):
            return
        packages: dict[str, list[SourceFile]] = {}
        for source in self.scope:
            packages.setdefault(self._top_of(source), []).append(source)
        pending = list(dict.fromkeys(map(self._top_of, seeds)))
        outside = {top: files for top, files in packages.items() if top not in pending}
        for top in pending:
            self._restrict([file for files in outside.values() for file in files])
            names = self._import_names(top, packages[top])
            importers = [file for name in names for file in self.having(name, rf"{_IMPORT_OF}{re.escape(name)}\b")]
            for other in dict.fromkeys(map(self._top_of, importers)):
                pending.append(other)
                del outside[other]
        if outside:
            inside = [file for top in pending for file in packages[top]]
            imported = {name for file in inside for name in file.findall("import", rf"{_IMPORT_OF}(\w+)")}
            pending += [top for top, files in outside.items() if imported.intersection(self._import_names(top, files))]
        self._restrict(sorted((file for top in pending for file in packages[top]), key=lambda file: file.path))

    def leave_out(self, sources: Collection[SourceFile]) -> None:
        """No search will lead to these, though an import can."""
        if sources:
            self._restrict([source for source in self.scope if source not in sources])

    def _restrict(self, scope: list[SourceFile]) -> None:
        self.scope, self._containers, self._having = scope, {}, {}

    def _top_of(self, source: SourceFile) -> str:
        """The outermost package around a file, or its folder if it is in none."""
        folder = source.path.rpartition(os.sep)[0]
        return self._outermost_package(folder) or folder

    @remembered()
    def _outermost_package(self, folder: str) -> str | None:
        parent = folder.rpartition(os.sep)[0]
        return (parent and self._outermost_package(parent)) or (folder if self._is_package(folder) else None)

    def _import_names(self, top: str, files: list[SourceFile]) -> list[str]:
        """The first names by which a package, or a folder of scripts, may be imported."""
        names = [os.path.basename(top)]
        if not self._is_package(top):
            names += [os.path.basename(file.path).removesuffix(".py") for file in files[:_MOST_SCRIPT_NAMES]]
        elif not self._is_root(top):
            names.append(os.path.basename(os.path.dirname(top)))
        return names

    def _is_root(self, top: str) -> bool:
        """Whether a package lies in the project's own folder or a source folder, so in no namespace package."""
        parent = os.path.dirname(top)
        return os.path.basename(parent) in ("src", "lib") or len(parent) <= len(self._common_folder)

    @cached_property
    def _common_folder(self) -> str:
        paths = list(self.sources)
        return os.path.commonpath([os.path.dirname(paths[0]), os.path.dirname(paths[-1])])
