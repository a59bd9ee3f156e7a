"""What a module-level name means, and how the project's classes are related."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptlint.facts.outline import Class, Function, Module
from ptlint.files.sight import AS_FUNCTION, INDENTED_ONCE, ON_SELF, Spelling
from ptlint.files.source import SourceFile
from ptlint.flow.memo import remembered
from ptlint.flow.project import Project

MOST_NAMESAKES = 8  # unrelated classes that a method or attribute of an untyped value may belong to
_FEWEST_SHARED_PARAMETERS = 3  # with `self`; fewer are too often alike by chance
_MOST_FILES_DEFINING = 40
_MOST_FILES_MENTIONING = 200
_PASSES_KEYWORDS = r"super\(\)\.__init__\([^)]*\*\*"
_ON_SELF_OR_IN_CLASS = r"(?:(?<=self\.)|(?<=\n    ))"
_IS_DECLARED = r"(?:, *self\.\w+)* *(?::|=[^=]).*(?<!,)$"
_BASES = r"class [^\s(\[:]+(?:\[[^\]]*\])?\(([^)]*)"


class External(NamedTuple):
    """Something outside the project. `?` stands for an unknown value, `()` for the result of a call."""

    dotted: str


class Package(NamedTuple):
    path: str


class Variable(NamedTuple):
    module: Module
    name: str


Meaning = External | Package | Variable | Function | Class


def stands_in_for(method: Function, other: Function) -> bool:
    """Whether two methods have so many parameters in common that they serve the same calls."""
    own = method.signature.names
    return len(own & other.signature.names) >= max(_FEWEST_SHARED_PARAMETERS, len(own) - 2)


class Names:
    def __init__(self, project: Project) -> None:
        self.project = project

    @remembered(None)
    def lookup(self, module: Module, name: str) -> Meaning | None:
        module.source.sight.names.add(name)
        if name in module.definitions:
            return module.definitions[name]
        if name in module.imports:
            found = self.imported(module, *module.imports[name])
            fallback = module.fallback_imports.get(name) if isinstance(found, External) else None
            other = self.imported(module, *fallback) if fallback else None
            return found if isinstance(other, External | None) else other
        if name in module.variables:
            return Variable(module, name)
        for star in module.star_imports:
            source = self.imported(module, *star)
            if isinstance(source, Package) and (found := self.member(source, name)):
                return found
        return None

    @remembered(None)
    def imported(self, module: Module, dotted: str, level: int) -> Meaning | None:
        path = self.project.locate(module, dotted, level)
        if path is None:
            return External(dotted)
        parts = [part for part in dotted.split(".")[0 if level else 1 :] if part]
        while len(parts) > 1 and self.project.exists(os.path.join(path, parts[0])):
            path = os.path.join(path, parts.pop(0))
        found: Meaning | None = Package(path)
        for part in parts:
            found = self.member(found, part) if isinstance(found, Package) else None
        return found or External(dotted)

    def member(self, package: Package, name: str) -> Meaning | None:
        module = self.project.module_at(package.path)
        found = self.lookup(module, name) if module else None
        path = os.path.join(package.path, name)
        if self.project.exists(path) and isinstance(found, External | None):
            return Package(path)
        is_lazy = found is None and module and "__getattr__" in module.definitions
        return self._exported_lazily(package, name) if is_lazy else found

    def _exported_lazily(self, package: Package, name: str) -> Meaning | None:
        """The one definition of a name inside a package that looks its members up on demand."""
        inside = [each for each in self.project.holding(name) if each.path.startswith(package.path + os.sep)]
        defining = [each for each in inside if each.has(f"class {name}") or each.has(f"def {name}(")]
        found = {self.lookup(module, name) for module in map(self.project.module, defining) if module} - {None}
        return found.pop() if len(found) == 1 else None

    def dotted(self, module: Module, dotted: str) -> Meaning | None:
        first, *rest = dotted.split(".")
        found = self.lookup(module, first)
        for part in rest:
            match found:
                case Package():
                    found = self.member(found, part)
                case External():
                    found = External(f"{found.dotted}.{part}")
                case _:
                    return None
        return found

    @remembered()
    def ancestors(self, cls: Class) -> tuple[Class, ...]:
        """The class and its bases in the project, nearest first."""
        bases = [base for name in cls.bases if isinstance(base := self.dotted(cls.module, name), Class)]
        lineage = [cls, *(ancestor for base in bases for ancestor in self.ancestors(base))]
        return tuple(dict.fromkeys(lineage[::-1]))[::-1]

    @remembered()
    def descendants(self, cls: Class) -> tuple[Class, ...]:
        children = [
            child
            for source in self.project.holding(cls.name)
            if (spellings := self._base_names(source).intersection([cls.name, *self.aliases_in(source, cls.name)]))
            if (module := self.project.module(source))
            for child in module.classes
            if any(self.dotted(module, base) is cls for base in child.bases if base.endswith(tuple(spellings)))
        ]
        return tuple(dict.fromkeys([*children, *(each for child in children for each in self.descendants(child))]))

    def aliases_in(self, source: SourceFile, name: str) -> list[str]:
        """What a file imports a name as."""
        return [alias for original, alias in self.renamings(source) if original == name]

    @remembered()
    def renamings(self, source: SourceFile) -> list[tuple[str, str]]:
        """Each `name as alias` of a file's imports."""
        found = self.project.findall_beside(Spelling(" as ", after=r"\w+ *(?:[,)#;\\]|$)"), r"\b\w+ as \w+", source)
        return [each.partition(" as ")[::2] for each in found]

    @remembered()
    def _base_names(self, source: SourceFile) -> set[str]:
        """The words in the headers of a file's classes, found without parsing it."""
        return set(re.findall(r"\w+", " ".join(source.findall("", _BASES))))

    @remembered()
    def relatives(self, cls: Class) -> tuple[Class, ...]:
        """Every class whose methods can run on an instance of this one, mixins of subclasses included."""
        family = (cls, *self.descendants(cls))
        return tuple(dict.fromkeys(ancestor for member in family for ancestor in self.ancestors(member)))

    def method(self, cls: Class, name: str) -> Function | None:
        return next((each.methods[name] for each in self.ancestors(cls) if name in each.methods), None)

    @remembered()
    def implementations(self, cls: Class, name: str) -> tuple[Function, ...]:
        """The method as the class has it, its overrides, and for a Protocol those of the classes that fit."""
        found = [self.method(member, name) for member in (cls, *self.descendants(cls))]
        if any(base.endswith("Protocol") for base in cls.bases) and name in cls.methods and name != "__call__":
            required = [each for each, method in cls.methods.items() if not method.is_property]
            found += [
                method
                for method in self.methods_named(name)
                if (method.owner and 2 * sum(not self.method(method.owner, each) for each in required) < len(required))
                or stands_in_for(method, cls.methods[name])
            ]
        return tuple(dict.fromkeys(method for method in found if method))

    def is_common(self, name: str) -> bool:
        """Whether so many files have the word that it cannot identify a member by itself."""
        return len(self.project.holding(name)) > _MOST_FILES_MENTIONING

    @remembered()
    def methods_named(self, name: str) -> tuple[Function, ...]:
        if self.is_common(name):
            return ()
        defining = self.project.holding(name, (AS_FUNCTION,))
        lines = self.project.lines_spelling(Spelling(name, "(?<= def )", r"[(\[]"), defining)
        if len({source for source, _ in lines}) > _MOST_FILES_DEFINING:
            return ()
        return tuple(each for each in self.project.functions_at(lines) if each.owner and each.name == name)

    def is_defined(self, name: str) -> bool:
        """Whether the project has a function or method of this name."""
        return bool(self.project.holding(name, (AS_FUNCTION,)))

    @remembered(False)
    def is_property(self, name: str) -> bool:
        """Whether one of the few classes that have such a member has it as a property."""
        return (
            not self.is_common(name)
            and self.is_defined(name)
            and any(each.is_property for each in self.namesakes(name))
        )

    @remembered()
    def namesakes(self, name: str) -> tuple[Function, ...]:
        """The methods that a call on an untyped value may mean, if few unrelated classes have one."""
        methods = self.methods_named(name)
        families = {self.ancestors(method.owner)[-1] for method in methods if method.owner}
        return methods if len(families) <= MOST_NAMESAKES else ()

    @remembered()
    def declarers(self, attribute: str) -> tuple[Class, ...]:
        """The classes that an attribute of an untyped value may belong to, if they are few."""
        if self.is_common(attribute):
            return ()
        declaring = self.project.holding(attribute, (ON_SELF, INDENTED_ONCE))
        lines = self.project.lines_spelling(Spelling(attribute, _ON_SELF_OR_IN_CLASS, _IS_DECLARED), declaring)
        if len({source for source, _ in lines}) > _MOST_FILES_DEFINING // 2:
            return ()
        modules = dict.fromkeys(self.project.module(source) for source, _ in lines)
        classes = (cls for module in modules if module for cls in module.classes if attribute in cls.attributes)
        owners = tuple(dict.fromkeys(self.declarer(cls, attribute) or cls for cls in classes))
        return owners if len(owners) <= MOST_NAMESAKES else ()

    @remembered(None)
    def declarer(self, cls: Class, attribute: str) -> Class | None:
        """The topmost class that gives instances of this one the attribute."""
        found = next(filter(None, (self._topmost(each, attribute) for each in self._family(cls))), None)
        if found is None:
            return None
        # A mixin shares the attribute with the classes that it is mixed with.
        return next(filter(None, (self._topmost(heir, attribute) for heir in self._mixtures(found))), found)

    def _family(self, cls: Class) -> Iterator[Class]:
        yield cls
        yield from self.descendants(cls)

    def _topmost(self, cls: Class, attribute: str) -> Class | None:
        return next((each for each in self.ancestors(cls)[::-1] if attribute in each.attributes), None)

    @remembered()
    def _mixtures(self, cls: Class) -> list[Class]:
        return [heir for heir in self.descendants(cls) if len(heir.bases) > 1][:1]

    def is_record(self, cls: Class) -> bool:
        """Whether the class takes its fields as arguments, like a dataclass, TypedDict or pydantic model."""
        constructor = self.method(cls, "__init__")
        return constructor is None or self._hands_fields_to_library(constructor)

    @remembered(False)
    def _hands_fields_to_library(self, constructor: Function) -> bool:
        owner = constructor.owner
        if not owner or not self.record_fields(owner) or not constructor.has("super().__init__(", _PASSES_KEYWORDS):
            return False
        return all(map(self.is_record, self.ancestors(owner)[1:]))

    @remembered()
    def record_fields(self, cls: Class) -> tuple[str, ...]:
        lineage = self.ancestors(cls)[::-1]
        return tuple(dict.fromkeys(name for each in lineage for name, typed in each.fields.items() if typed))
