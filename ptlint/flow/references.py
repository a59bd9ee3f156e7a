"""The places where a function or class is named."""

from ptlint.facts.outline import Class, Function
from ptlint.facts.records import Field, Index, Value
from ptlint.files.sight import Spelling
from ptlint.flow.kinds import Method
from ptlint.flow.memo import remembered
from ptlint.flow.search import AFTER_DOT, NOT_ON_SELF, Search
from ptlint.flow.targets import Targets

_ENDS_ANNOTATION = r"[\"'\]]*(?:[,)]| [=|])"
_MOST_TYPED = 120  # lines with a class in an annotation


class References:
    def __init__(self, targets: Targets) -> None:
        self.targets, self.names, self.project = targets, targets.names, targets.project
        self.search = Search(self.names)

    @remembered()
    def of(self, definition: Function | Class) -> tuple[Value, ...]:
        if isinstance(definition, Function) and definition.outer:
            return tuple(self.project.body(definition.outer).mentions.get(definition.name, []))
        found = [value for value in self.spelled_like(definition) if self._may_mean(value, definition)]
        return (*found, *self._by_computed_name(definition))

    @remembered()
    def spelled_like(self, definition: Function | Class) -> tuple[Value, ...]:
        """The values that have its name, or an alias that it is imported under."""
        if isinstance(definition, Function) and definition.owner:
            users = {definition.name: self._users_of_method(definition, definition.owner)}
        else:
            # A class is called or handed on. Each has its own search, or annotations would crowd out the calls.
            endings = (r"\(", r"(?=[,}]|$)") if isinstance(definition, Class) else (r"\b",)
            users = {
                name: [user for end in endings for user in self.search.global_users(definition.module, name, end)]
                for name in (definition.name, *self._aliases(definition.name))
            }
        return tuple(
            dict.fromkeys(
                mention
                for name, functions in users.items()
                for body in self.project.bodies(*functions)
                for mention in (*body.mentions.get(name, []), *body.mentions.get(definition.name, []))
            )
        )

    def parameters_for(self, cls: Class) -> list[Value]:
        """Those that are annotated with a class, or with a base of it."""
        family = self.names.ancestors(cls)
        search = self.search.global_users
        users = [user for each in family for user in search(each.module, each.name, _ENDS_ANNOTATION, _MOST_TYPED)]
        given = [each for body in self.project.bodies(*users) for each in body.parameters.values() if each.annotation]
        return [each for each in given if set(family).intersection(self.targets.classes(each))]

    def as_attribute(self, function: Function) -> list[Field]:
        """Every `x.name`, for a function whose module or class is itself handed around."""
        if function.owner:
            values = list(self.spelled_like(function))
        else:
            bodies = self.project.bodies(*self.search.member_users(function.module, function.name))
            values = [value for body in bodies for value in body.mentions.get(function.name, [])]
        return [value for value in values if isinstance(value, Field) and value.attribute]

    def _aliases(self, name: str) -> list[str]:
        return [alias for source in self.project.holding(name) for alias in self.names.aliases_in(source, name)]

    def _users_of_method(self, method: Function, owner: Class) -> list[Function]:
        name = method.name

        def means_its_own(user: Function) -> bool:
            if not user.owner or user.spells(Spelling(name, NOT_ON_SELF)):
                return False
            return self.names.method(user.owner, name) is not None and not self._is_kin(user.owner, owner)

        users = self.search.attribute_users(owner, Spelling(name, AFTER_DOT, r"\b"))
        return [user for user in users if not means_its_own(user)]

    def _is_kin(self, user: Class, owner: Class) -> bool:
        is_protocol = any(base.endswith("Protocol") for base in user.bases)
        return is_protocol or user in self.names.relatives(owner)

    def _by_computed_name(self, definition: Function | Class) -> list[Value]:
        if not isinstance(definition, Function) or not definition.owner:
            return []
        return [value for value in self._computed_members(definition.owner) if self._may_mean(value, definition)]

    @remembered()
    def _computed_members(self, cls: Class) -> list[Value]:
        """Such as `getattr(self, f"on_{event}")`."""
        return [use for own in self.receivers_in(cls, "getattr(self,") for use in own.uses if isinstance(use, Index)]

    def receivers_in(self, cls: Class, text: str) -> list[Value]:
        """The `self` of each of a class's methods that has some text."""
        methods = [each for kin in self.names.relatives(cls) for each in kin.functions if each.has(text)]
        return [own for each in methods for own in list(self.project.body(each).parameters.values())[:1]]

    def _may_mean(self, value: Value, definition: Function | Class) -> bool:
        for target in self.targets.of(value):
            if target is definition or (isinstance(target, Method) and target.function is definition):
                return True
        is_method = isinstance(definition, Function) and definition.owner is not None
        return is_method and isinstance(value, Field) and value.attribute and self.targets.is_untyped(value)
