"""Finds the functions that may mention a name, by their text, so that the others are never parsed or lowered."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise, zip_longest

from ptlint.facts.outline import Class, Function, Module
from ptlint.files.sight import AS_MEMBER, ON_SELF, Spelling
from ptlint.files.source import SourceFile
from ptlint.flow.memo import remembered
from ptlint.flow.names import Names

AFTER_DOT = r"(?<=\.)"
NOT_ON_SELF = r"(?<=\.)(?<!self\.)"
MOST_LINES_SEARCHED = 40
_MOST_FILES_SEARCHED = 150
_LISTS_NAMES = r"import .*|^[\w ,\t]+(?=\)?\s*(?:#.*)?$)"
_IS_LISTED = r"(?: *[,);#]| as |\s*$)"
_TEST_FILE = re.compile(r"(test_.*|.*_test|tests|conftest)\.py")


class Search:
    """Of very many functions, each search gives those nearest to a module.

    A name that is all over the project says little, so a file must then name its class or module too.
    """

    def __init__(self, names: Names) -> None:
        self.names, self.project = names, names.project

    def attribute_users(self, owner: Class, spelling: Spelling, most: int = MOST_LINES_SEARCHED) -> list[Function]:
        leads = (AS_MEMBER,) if spelling.before == NOT_ON_SELF else (AS_MEMBER, ON_SELF)
        among = set(self.project.holding(spelling.word, leads))
        if self.names.is_common(spelling.word):
            among &= self._naming_family(owner)
        return self._nearest(owner.module, spelling.word, among, lambda _: spelling, most)

    def member_users(self, home: Module, name: str) -> list[Function]:
        """The functions that call `.name()` on anything."""
        if self.names.is_common(name):
            return []
        among = set(self.project.holding(name, (AS_MEMBER, ON_SELF)))
        return self._nearest(home, name, among, lambda _: Spelling(name, AFTER_DOT, r"\("), MOST_LINES_SEARCHED)

    @remembered()
    def _naming_family(self, cls: Class) -> set[SourceFile]:
        return set(self.project.holding_any(each.name for each in self.names.relatives(cls)))

    def global_users(self, home: Module, name: str, after: str, most: int = MOST_LINES_SEARCHED) -> list[Function]:
        """The functions that can see a module's own name, and have it followed by a pattern."""
        among = self._naming_module(home) if self.names.is_common(name) else None

        def spelling_in(source: SourceFile) -> Spelling | None:
            if source is home.source or self._imports(source, name):
                return Spelling(name, r"(?<!\w)(?<!def )(?<!import )", after)
            qualifiers = self._qualifiers(source, name)
            is_qualified = qualifiers and not qualifiers.isdisjoint(self._module_names(home, source))
            return Spelling(name, AFTER_DOT, after) if is_qualified else None

        return self._nearest(home, name, among, spelling_in, most)

    @remembered()
    def _naming_module(self, module: Module) -> set[SourceFile]:
        path = module.source.path.removesuffix(".py").removesuffix(f"{os.sep}__init__")
        return {module.source, *self.project.holding(os.path.basename(path))}

    def _nearest(
        self,
        home: Module,
        word: str,
        among: set[SourceFile] | None,
        spelling_in: Callable[[SourceFile], Spelling | None],
        most: int,
    ) -> list[Function]:
        found: list[tuple[SourceFile, int]] = []
        with_tests = self._is_test(home.source)  # how tests drive the code says nothing of how it runs
        for source in islice(_nearest_first(self.project.holding(word), home.source.path), _MOST_FILES_SEARCHED):
            is_searched = (among is None or source in among) and (with_tests or not self._is_test(source))
            if is_searched and (spelling := spelling_in(source)):
                found += self.project.lines_spelling(spelling, [source])
            if len(found) >= most:
                break
        return self.project.functions_at(found)

    @remembered(False)
    def _imports(self, source: SourceFile, name: str) -> bool:
        """Whether a file seems to import the name: after `import`, in a bracketed list of names, or with a star."""
        listings = self.project.findall_beside(Spelling(name, r"(?<![\w.])", _IS_LISTED), _LISTS_NAMES, source)
        return any(name in re.findall(r"\w+", each) for each in listings) or self._has_star_import(source)

    @remembered(False)
    def _has_star_import(self, source: SourceFile) -> bool:
        return source.has("import *")

    def _qualifiers(self, source: SourceFile, name: str) -> set[str]:
        """The words that a file has before `.name`."""
        chains = self.project.findall_beside(Spelling(name, AFTER_DOT, r"\b"), r"[\w.]+", source)
        return {before for chain in chains for before, each in pairwise(chain.split(".")) if each == name}

    def _module_names(self, module: Module, user: SourceFile) -> set[str]:
        """What another file may call a module, or a package that exports its names."""
        aliases = (alias for _, alias in self.names.renamings(user))
        return {*module.source.path.removesuffix(".py").split(os.sep), *aliases}

    @remembered(False)
    def _is_test(self, source: SourceFile) -> bool:
        is_named_so = _TEST_FILE.fullmatch(os.path.basename(source.path))
        return bool(is_named_so) and (source.has("def test") or source.has("pytest"))


def _nearest_first(sources: Sequence[SourceFile], path: str) -> Iterator[SourceFile]:
    """Outward from a path, in files sorted by path."""
    middle = bisect_left(sources, path, key=lambda source: source.path)
    for pair in zip_longest(sources[middle:], sources[:middle][::-1]):
        yield from filter(None, pair)
