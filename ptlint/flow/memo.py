"""Remembering the answers to questions that may depend on themselves."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_UNASKED = object()


def remembered(meanwhile: object = ()) -> Callable[[F], F]:
    """Cache a method on its object. A call that comes round to itself gets `meanwhile`."""

    def decorate(method: F) -> F:
        name = f"_remembered_{method.__qualname__}"

        @wraps(method)
        def lookup(self: object, *key: Hashable) -> object:
            answers = self.__dict__.get(name) or self.__dict__.setdefault(name, {})
            if (answer := answers.get(key, _UNASKED)) is not _UNASKED:
                return answer
            answers[key] = meanwhile
            try:
                answers[key] = answer = method(self, *key)
            except Exception:
                del answers[key]  # or the next caller would take the stand-in for the answer
                raise
            return answer

        return cast(F, lookup)

    return decorate


def remembered_in_graph(function: F) -> F:
    """Cache a function on the graph that is its first argument, so that all conversations share its answers."""
    return remembered(())(function)
