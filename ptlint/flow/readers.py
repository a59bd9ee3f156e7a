"""The methods that reading an attribute or a subscript runs, each as the call that it amounts to."""

import ast

from ptlint.facts.outline import Class
from ptlint.facts.records import Const, Field, Index, Text, Value, implied_by, implied_call
from ptlint.flow.calls import Calls, Site
from ptlint.flow.memo import remembered


class Readers:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.targets, self.names = calls, calls.targets, calls.names

    @remembered()
    def getters(self, field: Field) -> list[Site]:
        classes = self.targets.classes(field.base)
        if not classes and self.names.is_property(field.key):
            classes = self.calls.classes_of(field.base)
        return [site for site in self._sites(field, classes, field.key, []) if site.function.is_property]

    @remembered()
    def subscripts(self, read: Field | Index) -> list[Site]:
        """`get("key")` is lowered as a subscript, but may be the project's own method."""
        if not (classes := self.targets.classes(read.base)):
            return []
        is_subscript = isinstance(read.syntax, ast.Subscript)
        if isinstance(read, Index):
            return self._sites(read, classes, "__getitem__", [read.index]) if is_subscript else []
        return self._sites(read, classes, "__getitem__" if is_subscript else "get", [implied_by(read, Const(read.key))])

    @remembered()
    def renderings(self, text: Text) -> list[Site]:
        """The `__str__` of each object that is put into a text."""
        return [
            Site(implied_call(text, part, [], "__str__"), method, part)
            for part in text.parts
            for cls in self.targets.classes(part)
            if (method := self.names.method(cls, "__str__"))
        ]

    def _sites(self, read: Field | Index, classes: list[Class], name: str, arguments: list[Value]) -> list[Site]:
        methods = [each for cls in classes for each in self.names.implementations(cls, name)]
        if not methods:
            return []
        call = implied_call(read, read, arguments, name)
        call.uses = read.uses
        return [Site(call, method, read.base) for method in dict.fromkeys(methods)]
