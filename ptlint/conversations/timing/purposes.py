"""What a function's name, docstring and decorators say that it is for, where the flow of values cannot tell."""

import re

from ptlint.facts.outline import Function

_HANDLER_NAME = re.compile(r"_*(on|do|cmd|handle|action|execute|run|call)(_|$)")
_SIDE_TASK_NAME = re.compile(
    r"summar|compact|title|recap|digest|condens|(?<![a-z])count(?![a-z])|classif|judge|extract|suggest|reflect"
)
_SUMMARY_DOCSTRING = re.compile(r"\A[^\n]*(summari[sz]e|compact)", re.IGNORECASE)
_RESTORING_NAME = re.compile(r"load|restore|resume|reset|clear")
_PLAIN_DECORATORS = frozenset({"abstractmethod", "classmethod", "contextmanager", "override", "setter", "staticmethod"})


def is_side_task(function: Function) -> bool:
    """Whether a function asks about the conversation, and does not carry it on."""
    return bool(_SIDE_TASK_NAME.search(function.name) or _SUMMARY_DOCSTRING.search(function.docstring))


def is_handler(function: Function) -> bool:
    """Whether a framework or a dispatcher can be expected to call a function."""
    return bool(set(function.decorators) - _PLAIN_DECORATORS or _HANDLER_NAME.match(function.name))


def restores_session(function: Function) -> bool:
    return bool(_RESTORING_NAME.search(function.name))
