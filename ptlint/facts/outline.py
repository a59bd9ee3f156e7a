"""What a module defines and imports, read without entering any function."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from ptlint.facts.annotations import Annotation, dotted_name, read_annotation
from ptlint.facts.records import Body
from ptlint.facts.skeleton import FunctionSyntax, Skeleton
from ptlint.facts.statements import Import, bound_names, flatten, imported_names
from ptlint.files.sight import WHOLE_FILE, Spelling, compiled
from ptlint.files.source import SourceFile

BodySyntax = FunctionSyntax | ast.Lambda | ast.ClassDef | ast.Module

_FIRST_PARAMETER = re.compile(r"[^(]*\(\s*(\w+)")
_ASSIGNED_ATTRIBUTE = r"\.(?<=\W{receiver}\.)(\w+)(?= *(?::[^=\n]+|(?:, *[\w.]+)* *)=[^=])"


class Signature(NamedTuple):
    names: frozenset[str]
    required: int
    open: bool  # takes *args or **kwargs


class Function:
    """A function, a lambda, or the statements of a module or class."""

    def __init__(
        self, module: Module, name: str, syntax: BodySyntax, owner: Class | None = None, outer: Function | None = None
    ) -> None:
        self.module, self.name, self.owner, self.outer = module, name, owner, outer
        self.outline = syntax  # the functions in it may not be parsed yet
        self.decorators = _decorators(syntax) if isinstance(syntax, FunctionSyntax) else ()
        self.runs_at_import = isinstance(syntax, ast.Module | ast.ClassDef)
        self.lowered: Body | None = None

    @property
    def syntax(self) -> BodySyntax:
        """The tree with everything in it parsed."""
        self._note_as_read()
        if isinstance(self.outline, FunctionSyntax):
            self.module.skeleton.fill(self.outline)
        elif self.runs_at_import:
            self.module.skeleton.fill_all()
        return self.outline

    @cached_property
    def lines(self) -> range:
        if isinstance(self.outline, ast.Module):
            return range(1, len(self.module.source.line_starts))
        return range(self.outline.lineno, (self.outline.end_lineno or 0) + 1)

    @cached_property
    def text(self) -> str:
        self._note_as_read()
        return self.module.source.text[slice(*self._bounds)]

    @cached_property
    def _bounds(self) -> tuple[int, int]:
        return self.module.source.bounds(self.lines.start, self.lines.stop - 1)

    def _note_as_read(self) -> None:
        prefix = f"{self.owner.name}." if self.owner and not self.runs_at_import else ""
        self.module.source.sight.read.add(prefix + self.name)

    def has(self, word: str, pattern: str = "") -> bool:
        """For asking of many functions, since the result then depends on no more of their text than this."""
        source, (start, end) = self.module.source, self._bounds
        source.sight.questions.add((word, pattern))
        text = source.text
        return text.find(word, start, end) >= 0 and (not pattern or bool(compiled(pattern).search(text, start, end)))

    def spells(self, spelling: Spelling) -> bool:
        offsets = self.module.source.offsets_of(spelling)
        return bool(offsets) and bisect_right(offsets, self._bounds[0]) < bisect_right(offsets, self._bounds[1])

    def findall(self, word: str, pattern: str) -> list[str]:
        self.module.source.sight.questions.add((word, pattern))
        text = self.module.source.text
        return compiled(pattern).findall(text, *self._bounds) if text.find(word, *self._bounds) >= 0 else []

    @cached_property
    def _header(self) -> BodySyntax:
        return (
            self.module.skeleton.header_of(self.outline) if isinstance(self.outline, FunctionSyntax) else self.outline
        )

    @cached_property
    def returns(self) -> Annotation | None:
        return read_annotation(self._header.returns) if isinstance(self._header, FunctionSyntax) else None

    @cached_property
    def assigned_attributes(self) -> set[str]:
        """Those of `self`, `cls`, or the receiver under whatever name it has."""
        if not isinstance(self.outline, FunctionSyntax):
            return set()
        first = _FIRST_PARAMETER.match(self.module.source.text, *self._bounds) if self.takes_receiver else None
        receivers = {"self", "cls", *(first.groups() if first else ())}
        return {name for each in receivers for name in self.findall(each, _ASSIGNED_ATTRIBUTE.format(receiver=each))}

    @property
    def docstring(self) -> str:
        syntax = None if self.runs_at_import else self.syntax
        return (isinstance(syntax, FunctionSyntax) and ast.get_docstring(syntax)) or ""

    @property
    def decorator_texts(self) -> list[str]:
        if isinstance(self.outline, ast.Module | ast.Lambda):
            return []
        return [ast.unparse(each) for each in self.outline.decorator_list]

    @cached_property
    def signature(self) -> Signature:
        if isinstance(self._header, ast.Module | ast.ClassDef):
            return Signature(frozenset(), 0, False)
        given = self._header.args
        positional = given.posonlyargs + given.args
        names = frozenset(argument.arg for argument in positional + given.kwonlyargs)
        return Signature(names, len(positional) - len(given.defaults), bool(given.vararg or given.kwarg))

    @property
    def is_property(self) -> bool:
        return "property" in self.decorators or "cached_property" in self.decorators

    @property
    def takes_receiver(self) -> bool:
        return self.owner is not None and not self.runs_at_import and "staticmethod" not in self.decorators

    @property
    def is_constructor(self) -> bool:
        return self.name in ("__init__", "__post_init__", "model_post_init", "__new__")


class Class:
    def __init__(self, module: Module, syntax: ast.ClassDef) -> None:
        self.module, self.name = module, syntax.name
        self.bases = [name for base in syntax.bases if (name := dotted_name(base))]
        self.statements = Function(module, syntax.name, syntax, self)
        self.methods: dict[str, Function] = {}
        self.functions: list[Function] = []  # also the setters and overloads that `methods` leaves out
        self.fields: dict[str, ast.expr | None] = {}  # each with its annotation, in order
        for statement in flatten(syntax.body):
            match statement:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self.functions.append(method := Function(module, statement.name, statement, self))
                    if not {"setter", "deleter", "overload"}.intersection(method.decorators):
                        self.methods[method.name] = method
                case ast.AnnAssign(target=ast.Name(id=name)):
                    self.fields[name] = statement.annotation
                case ast.Assign(targets=[ast.Name(id=name)]):
                    self.fields.setdefault(name, None)

    @cached_property
    def attributes(self) -> set[str]:
        """The fields, and the attributes that methods seem to assign."""
        return {*self.fields, *(name for function in self.functions for name in function.assigned_attributes)}

    def functions_assigning(self, attribute: str) -> list[Function]:
        return [function for function in self.functions if attribute in function.assigned_attributes]

    def annotation_of(self, field: str) -> Annotation | None:
        return read_annotation(self.fields.get(field))


class Module:
    def __init__(self, source: SourceFile, whole: bool = False) -> None:
        """With `whole`, a syntax error is raised at once wherever it is, and not only once that body is needed."""
        self.source = source
        self.skeleton = Skeleton(source, whole)
        tree = self.skeleton.tree
        self.statements = Function(self, WHOLE_FILE, tree)
        self.definitions: dict[str, Function | Class] = {}
        self.imports: dict[str, Import] = {}
        self.fallback_imports: dict[str, Import] = {}  # as under `except ImportError`
        self.star_imports: list[Import] = []
        self.variables: set[str] = set()
        self.strings: dict[str, str] = {}  # the variables that are bound once, to a string literal
        self.aliases: dict[str, Annotation] = {}  # the variables that may be another name for a type
        self.classes: list[Class] = []
        self._functions: list[Function] = []  # every one that is not inside another, in source order
        for statement in flatten(tree.body):
            self._read(statement)
        self._starts = [function.lines.start for function in self._functions]

    def _read(self, statement: ast.stmt) -> None:
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._functions.append(function := Function(self, statement.name, statement))
                self.definitions[statement.name] = function
            case ast.ClassDef():
                self.classes.append(cls := Class(self, statement))
                self.definitions[statement.name] = cls
                self._functions += cls.functions
            case ast.Import() | ast.ImportFrom():
                for name, imported in imported_names(statement):
                    if name == "*":
                        self.star_imports.append(imported)
                    elif self.imports.setdefault(name, imported) != imported:
                        self.fallback_imports[name] = imported
            case _:
                self._read_variables(statement)

    def _read_variables(self, statement: ast.stmt) -> None:
        for name in bound_names(statement):
            self.strings.pop(name, None)
            match statement:
                case (
                    ast.Assign(value=ast.Constant(value=str(text))) | ast.AnnAssign(value=ast.Constant(value=str(text)))
                ):
                    self.strings.update({} if name in self.variables else {name: text})
                case ast.Assign(value=given) | ast.AnnAssign(value=given) if _may_be_type(name, given):
                    self.aliases[name] = read_annotation(given) or Annotation(())
            self.variables.add(name)

    def every_function(self) -> list[Function]:
        self.source.sight.read.add(WHOLE_FILE)
        return self._functions

    def function_at(self, line: int) -> Function:
        """The outermost function that holds the line, or else the statements of its class or module."""
        index = bisect_right(self._starts, line) - 1
        if index >= 0 and line in self._functions[index].lines:
            return self._functions[index]
        return next((cls.statements for cls in self.classes if line in cls.statements.lines), self.statements)


def _may_be_type(name: str, value: ast.expr | None) -> bool:
    return isinstance(value, ast.BinOp | ast.Subscript | ast.Name) and name.lstrip("_")[:1].isupper()


def _decorators(syntax: FunctionSyntax) -> tuple[str, ...]:
    return tuple((dotted_name(decorator) or "").rpartition(".")[2] for decorator in syntax.decorator_list)
