"""Where two JSON values first differ, and a short view of each."""

import json
from itertools import zip_longest
from typing import Any

ABSENT = "(nothing)"
_WIDTH = 90
_LEAD = 30


def excerpt(value: Any, start: int = 0) -> str:
    if value is None:
        return ABSENT
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    shown = f"{'...' if start else ''}{text[start : start + _WIDTH]}{'...' if len(text) > start + _WIDTH else ''}"
    return json.dumps(shown, ensure_ascii=False) if isinstance(value, str) else shown


def first_difference(before: Any, after: Any, path: str) -> tuple[str, str, str]:
    """The path, and an excerpt from each side. Lists are canonical, so a path goes no deeper than one."""
    if isinstance(before, dict) and isinstance(after, dict) and before.get("type") == after.get("type"):
        for key in sorted(before.keys() | after.keys()):
            if before.get(key) != after.get(key):
                inner = path if (key, before.get("type")) == ("text", "text") else f"{path}.{key}"
                return first_difference(before.get(key), after.get(key), inner)
    if isinstance(before, list) and isinstance(after, list):
        for old, new in zip_longest(before, after):
            if old != new:
                return path, *first_difference(old, new, path)[1:]
    start = 0
    if isinstance(before, str) and isinstance(after, str):
        differing = (index for index, (old, new) in enumerate(zip_longest(before, after)) if old != new)
        start = max(0, next(differing, 0) - _LEAD)
    return path, excerpt(_plain(before), start), excerpt(_plain(after), start)


def _plain(value: Any) -> Any:
    return value.get("text", value) if isinstance(value, dict) and value.get("type") == "text" else value
