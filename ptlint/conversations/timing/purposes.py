"""What a function's name, docstring and decorators say that it is for, where the flow of values cannot tell."""

import re
from pathlib import PurePath

from ptlint.facts.outline import Function

_HANDLER_NAME = re.compile(r"_*(on|do|cmd|handle|action|execute|run|call)(_|$)")
_SIDE_TASK_NAME = re.compile(
    r"summar|compact|title|recap|digest|condens|(?<![a-z])count(?![a-z])|classif|judge|extract|suggest|reflect"
)
_SUMMARY_DOCSTRING = re.compile(r"\A[^\n]*(summari[sz]e|compact)", re.IGNORECASE)
_RESTORING_NAME = re.compile(r"(?<!re)load|restore|resume|reset|clear")
_TEARDOWN_NAME = re.compile(r"_*(on_)?(a?close|shutdown|clean_?up|tear_?down|dispose|a?exit|unmount|del__)(_all|_*)$")
_START_UP_HOOK = re.compile(r"_*(lifespan|on_(mount|ready|start_?up)|startup_event)$")
_FIRST_USE_NAME = re.compile(r"_*(ensure_|a?(initiali[sz]e|set_?up|startup)$)")
_LIFE_CYCLE_NAME = re.compile(r"a?(start|stop|(dis)?connect)$|with_|__\w+__")
_FACTORY_NAME = re.compile(r"_*a?(create|make|build|new|bootstrap|from)(_|$)")
_PREFIX_NAME = re.compile(r"_*(system(_\w+)?|instructions|(\w+_)?tools|tool_(defs|definitions|schemas|specs))")
_EXAMPLE = re.compile(r"(^|[\W_])(examples?|demos?|samples?|smoke)($|[\W_])")
_PLAIN_DECORATORS = frozenset({"abstractmethod", "classmethod", "contextmanager", "override", "setter", "staticmethod"})


def is_side_task(function: Function) -> bool:
    """Whether a function asks about the conversation, and does not carry it on."""
    names = [function.name, *([function.owner.name.lower()] if function.owner else [])]
    return any(map(_SIDE_TASK_NAME.search, names)) or bool(_SUMMARY_DOCSTRING.search(function.docstring))


def is_handler(function: Function) -> bool:
    """Whether a framework or a dispatcher can be expected to call a function."""
    return bool(set(function.decorators) - _PLAIN_DECORATORS or _HANDLER_NAME.match(function.name))


def restores_session(function: Function) -> bool:
    return bool(_RESTORING_NAME.search(function.name))


def sets_up_or_tears_down(function: Function) -> bool:
    """Whether a function runs only before an object's first request, or after its last."""
    is_set_up = function.is_constructor or function.name in ("__init_subclass__", "__enter__", "__aenter__")
    is_named_so = _START_UP_HOOK.match(function.name) or _TEARDOWN_NAME.match(function.name)
    return is_set_up or function.runs_at_import or bool(is_named_so)


def is_example(function: Function) -> bool:
    """Whether a function shows one use of the project, and so says nothing of how else it is used."""
    folder_and_file = PurePath(function.module.source.path).parts[-2:]
    return any(map(_EXAMPLE.search, (function.name, *folder_and_file)))


def makes_new_object(name: str) -> bool:
    return bool(_FACTORY_NAME.match(name))


def runs_on_first_use(function: Function) -> bool:
    return bool(_FIRST_USE_NAME.match(function.name))


def starts_or_ends_use(function: Function) -> bool:
    """Whether users can be expected to call a method only before an object's first request, or after its last."""
    return bool(_LIFE_CYCLE_NAME.match(function.name)) or runs_on_first_use(function)


def names_prefix(name: str) -> bool:
    """Whether a variable is called what a whole prompt or tool list is."""
    return bool(_PREFIX_NAME.fullmatch(name))


def names_turns(name: str) -> bool:
    return any(word in name for word in ("messages", "history", "conversation"))
