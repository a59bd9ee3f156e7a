"""The `[tool.ptlint]` table of pyproject.toml."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from ptlint.errors import UsageError, nearest_hint
from ptlint.files.declarations import Declarations, DeclaredSender
from ptlint.files.patterns import Patterns, pattern_regex
from ptlint.files.reading import read_content
from ptlint.files.selection import Selection, rule_prefix


class Config(NamedTuple):
    selection: Selection = Selection()
    exclude: tuple[str, ...] = ()
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()  # a pattern, and prefixes of codes
    prompt_cache: bool = False
    baseline: str | None = None
    declarations: Declarations = Declarations()
    folder: str = ""  # what the patterns are relative to

    def patterns(self, lines: tuple[str, ...]) -> Patterns:
        return _patterns(self.folder, lines)


@cache
def _patterns(folder: str, lines: tuple[str, ...]) -> Patterns:
    return Patterns(folder, (line.removeprefix("./") for line in lines))


def has_config(folder: str) -> bool:
    """Whether the folder's pyproject.toml has a table for ptlint, valid or not."""
    path = os.path.join(folder, "pyproject.toml")
    content = read_content(path) if os.path.isfile(path) else b""
    if not isinstance(content, bytes) or b"ptlint" not in content:
        return False
    try:
        return _tool_table(_document(path, content)) is not None
    except UsageError:
        return b"tool.ptlint" in content


def config_in(folder: str) -> Config:
    if not has_config(folder):
        return Config()
    return config_from(os.path.join(folder, "pyproject.toml"))._replace(folder=folder)


def config_from(path: str) -> Config:
    """The `[tool.ptlint]` table of a file, or its top level if it is not a pyproject.toml."""
    content = read_content(path)
    if not isinstance(content, bytes):
        raise UsageError(f"{path}: {content.reason}")
    document = _document(path, content)
    table = _tool_table(document)
    if table is None:
        table = {} if os.path.basename(path) == "pyproject.toml" else document
    return _config(os.path.abspath(path), table)


def _document(path: str, content: bytes) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML in UTF-8: {error}") from error


def _tool_table(document: dict[str, Any]) -> object:
    tools = document.get("tool")
    return tools.get("ptlint") if isinstance(tools, dict) else None


def _config(path: str, table: object) -> Config:
    try:
        values = _fields(table, _KEYS)
    except UsageError as error:
        raise UsageError(f"{path}: [tool.ptlint]: {error}") from error
    baseline = values.get("baseline")
    return Config(
        Selection(values.get("select"), values.get("extend-select", ()), values.get("ignore", ())),
        values.get("exclude", ()),
        values.get("per-file-ignores", ()),
        values.get("prompt-cache", False),
        baseline and os.path.join(os.path.dirname(path), baseline),
        Declarations(values.get("senders", ()), values.get("volatile", ()), values.get("stable", ())),
    )


def _fields(table: object, readers: Mapping[str, Callable[[object], object]]) -> dict[str, Any]:
    values = {}
    for key, value in _table(table).items():
        if key not in readers:
            hint = nearest_hint(key, list(readers)) or f"; the keys are {', '.join(readers)}"
            raise UsageError(f"unknown key `{key}`{hint}")
        try:
            values[key] = readers[key](value)
        except UsageError as error:
            raise UsageError(f"`{key}`: {error}") from error
    return values


def _expected(what: str, value: object) -> UsageError:
    return UsageError(f"expected {what}, found {value!r}")


def _table(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise _expected("a table", value)
    return value


def _list_of(read: Callable[[object], object]) -> Callable[[object], tuple[Any, ...]]:
    def read_list(value: object) -> tuple[Any, ...]:
        if not isinstance(value, list):
            raise _expected("a list", value)
        return tuple(map(read, value))

    return read_list


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise _expected("true or false", value)
    return value


def _text(value: object) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise _expected("a string", value)
    return value


def _pattern(value: object) -> str:
    if not pattern_regex(pattern := _text(value)):
        raise _expected("a pattern in .gitignore syntax", value)
    return pattern


def _function(value: object) -> str:
    if not all(part.isidentifier() for part in _text(value).split(".")):
        raise _expected("the dotted name of a function", value)
    return _text(value)


def _argument(value: object) -> str | int:
    if (type(value) is int and value >= 0) or (isinstance(value, str) and value.isidentifier()):
        return value
    raise _expected("the name of an argument, or its position from 0", value)


def _sender(value: object) -> DeclaredSender:
    fields = _fields(value, {"function": _function, "messages": _argument, "system": _argument, "tools": _argument})
    if "function" not in fields:
        raise UsageError("each sender needs a `function`")
    return DeclaredSender(**fields)


_rules = _list_of(lambda value: rule_prefix(_text(value)))

_KEYS: dict[str, Callable[[object], object]] = {
    "select": _rules,
    "extend-select": _rules,
    "ignore": _rules,
    "exclude": _list_of(_pattern),
    "per-file-ignores": lambda value: tuple((_pattern(key), _rules(rules)) for key, rules in _table(value).items()),
    "prompt-cache": _flag,
    "baseline": _text,
    "senders": _list_of(_sender),
    "volatile": _list_of(_function),
    "stable": _list_of(_function),
}
