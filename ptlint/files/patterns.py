"""Patterns in .gitignore syntax, as in those files and in `exclude` and `per-file-ignores`."""

import os
import re
from collections.abc import Iterable


class Patterns:
    """pathspec translates each pattern; they are joined here, as trying them one by one would dominate a run."""

    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self.prefix = os.path.join(folder, "")
        self._ignores = [False]  # by the number of a pattern, from 1
        by_name: list[str] = []
        by_path: list[str] = []
        for line in lines:
            if regex := pattern_regex(line):
                group = f"(?:{regex})(?P<n{len(self._ignores)}>)"
                (by_path if "/" in line.rstrip("/ ") else by_name).append(group)
                self._ignores.append(not line.startswith("!"))
        self._by_name, self._by_path = _last_first(by_name), _last_first(by_path)

    def __bool__(self) -> bool:
        return len(self._ignores) > 1

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if the last pattern for this very entry ignores it, False if it is a `!` one, None without one."""
        relative = path[len(self.prefix) :].replace(os.sep, "/")
        slash = "/" if is_folder else ""
        by_name = self._by_name.fullmatch(relative.rpartition("/")[2] + slash)
        by_path = self._by_path.fullmatch(relative + slash)
        if not (by_name or by_path):
            return None
        return self._ignores[max(int(found.lastgroup[1:]) for found in (by_name, by_path) if found and found.lastgroup)]

    def cover(self, path: str, is_folder: bool = False) -> bool:
        """Whether the path, or a folder on the way to it, is matched."""
        while path.startswith(self.prefix) and path != self.prefix:
            if self.verdict(path, is_folder):
                return True
            path, is_folder = os.path.dirname(path), True
        return False


def pattern_regex(line: str) -> str | None:
    """Matches the entries that a pattern names, but not their contents. None for a comment or a malformed line."""
    if not line or line.startswith("#"):
        return None
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        regex, _ = GitIgnoreSpecPattern.pattern_to_regex(re.sub(r"/\*\*(/?) *$", r"/**/*\1", line))
        if regex and "[" in line:
            re.compile(regex)  # a range can run backwards
    except (ValueError, re.error):
        return None
    if regex is None:
        return None
    regex = re.sub(r"\(\?P<\w+>", "(?:", regex)
    return regex if regex.startswith("^") else f".*{regex}"


def _last_first(groups: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(reversed(groups)) or "(?!)", re.DOTALL)
