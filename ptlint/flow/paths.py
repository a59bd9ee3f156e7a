"""Paths into a value, and the path at which an argument lies in what a call is given."""

from ptlint.facts.records import Call, Items, Mapping, Param, Spread, Value

ELEMENT = "[]"  # in a path: any item of a list, or any value of a dict
Path = tuple[str | int, ...]


def is_same_key(one: str | int, other: str | int) -> bool:
    return one == other or ELEMENT in (one, other)


def paths_to(value: Value, given: Value, parameter: Param) -> list[Path]:
    """Where an argument lies in what a parameter is given, which for `*args` and `**kwargs` holds several."""
    if given is value:
        return [()]
    if parameter.stars and isinstance(given, Items):
        return [(index,) for index, item in enumerate(given.items) if item is value]
    if parameter.stars and isinstance(given, Mapping):
        named = parameter.place.function.signature.names
        keys: list[Path] = [(key,) for key, entry in given.entries.items() if entry is value and key not in named]
        return [*keys, *(() for spread in given.spreads if spread is value)]
    return []


def argument_for(
    calls: list[Call], positional: list[Value], name: str, position: int | None
) -> list[tuple[Value, Path]]:
    for call in reversed(calls):
        if name in call.keywords.entries:
            return [(call.keywords.entries[name], ())]
    found: list[tuple[Value, Path]] = [(spread, (name,)) for call in calls for spread in call.keywords.spreads]
    if position is None:
        return found
    for index, argument in enumerate(positional):
        if isinstance(argument, Spread):
            return [(argument.base, (position - index,)), *found]
        if index == position:
            return [(argument, ())]
    return found
