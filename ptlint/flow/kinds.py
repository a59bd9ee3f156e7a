"""The kinds of thing that a value can be, and which calls fit a function."""

from typing import NamedTuple

from ptlint.facts.outline import Class, Function
from ptlint.facts.records import (
    Call,
    Defined,
    Field,
    Global,
    Imported,
    Spread,
    Value,
)
from ptlint.flow.names import External, Package


class Instance(NamedTuple):
    cls: Class


class Method(NamedTuple):
    function: Function
    receiver: Value


class Partial(NamedTuple):
    call: Call


class Container(NamedTuple):
    """A literal list or dict, or a collection of annotated elements."""

    contents: Value | tuple["Target", ...]


Target = External | Package | Function | Class | Instance | Method | Partial | Container


def accepts(function: Function, calls: list[Call], implicit: int) -> bool:
    """Whether a function takes the arguments of some calls together, along with a number of implicit ones."""
    signature = function.signature
    arguments = [argument for call in calls for argument in call.arguments]
    keywords = {name for call in calls for name in call.keywords.entries}
    if not (signature.open or keywords <= signature.names):
        return False
    given = implicit + sum(not isinstance(argument, Spread) for argument in arguments)
    is_open = given < implicit + len(arguments) or any(call.keywords.spreads for call in calls) or calls[-1].deferred
    return (is_open or given + len(keywords) >= signature.required) and (
        signature.open or given <= len(signature.names)
    )


def may_name_function(value: Value) -> bool:
    return isinstance(value, Global | Imported | Defined) or (isinstance(value, Field) and value.attribute)


def with_variants(function: Function) -> list[Function]:
    """A function, and those that are registered with it for a type of argument."""
    if not any(name.startswith("singledispatch") for name in function.decorators):
        return [function]
    registered = [each for each in function.module.every_function() if "register" in each.decorators]
    mark = f"{function.name}.register"
    return [function, *(each for each in registered if any(text.startswith(mark) for text in each.decorator_texts))]
