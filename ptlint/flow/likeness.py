"""The class of an untyped object, going by the members that are used on it and by what it is called."""

from ptlint.facts.describe import spelling_of
from ptlint.facts.outline import Class
from ptlint.facts.records import Field, Operation, Value, is_called
from ptlint.flow.names import Names

_SHORTEST_TELLING_NAME = 4


def most_alike(names: Names, value: Value, attribute: str) -> list[Class]:
    """Of the classes with the attribute, the only one that fits, if something besides that attribute points to it."""
    if tested := [cls for cls in _tested_for(names, value) if _has(names, cls, attribute)]:
        return tested
    others = {use.key for use in _reads_of_members(value)} - {attribute}
    fitting = [cls for cls in names.declarers(attribute) if all(_has(names, cls, each) for each in others)]
    if len(fitting) > 1 or not others:
        fitting = [cls for cls in fitting if _is_named_after(value, cls)]
    return fitting if len(fitting) == 1 else []


def namesake_class(names: Names, value: Value) -> list[Class]:
    """The only class that an object is named after, and that has all the methods which are called on it."""
    called = sorted({use.key for use in _reads_of_members(value) if is_called(use)})
    owners = {each.owner for name in called[:1] for each in names.methods_named(name) if each.owner}
    fitting = [cls for cls in owners if _is_named_after(value, cls) and all(_has(names, cls, it) for it in called)]
    return fitting if len(fitting) == 1 else []


def _tested_for(names: Names, value: Value) -> list[Class]:
    tests = [use.parts[-1] for use in value.uses if isinstance(use, Operation) and use.operator == "isinstance"]
    meanings = [names.lookup(each.place.function.module, each.name) for each in tests if each.name]
    return [each for each in meanings if isinstance(each, Class)]


def could_be(names: Names, value: Value, cls: Class) -> bool:
    """False if a method is called on the object that the class neither has nor can inherit from a library."""
    family = names.relatives(cls)
    is_open = any(not isinstance(names.dotted(each.module, base), Class) for each in family for base in each.bases)
    called = {use.key for use in _reads_of_members(value) if is_called(use)}
    return is_open or _has(names, cls, "__getattr__") or all(_has(names, cls, each) for each in called)


def _reads_of_members(value: Value) -> list[Field]:
    same = [value]
    if isinstance(value, Field) and (body := value.place.function.lowered):
        same += [each for each in body.mentions.get(value.key, []) if spelling_of(each) == spelling_of(value)]
    return [use for each in same for use in each.uses if isinstance(use, Field) and use.attribute]


def _has(names: Names, cls: Class, member: str) -> bool:
    return any(member in each.methods or member in each.attributes for each in names.relatives(cls))


def _is_named_after(value: Value, cls: Class) -> bool:
    name = (value.key if isinstance(value, Field) else value.name or "").replace("_", "").lower()
    return len(name) >= _SHORTEST_TELLING_NAME and cls.name.lower().endswith(name)
