"""Where the project around a path begins."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from ptlint.files.config import has_config

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_INSTALL_FOLDERS = ("site-packages", "dist-packages")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def ancestors(folder: str) -> Iterator[str]:
    """The folder, then each one above it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def repository_root(folder: str) -> str | None:
    return next((above for above in ancestors(folder) if _has(above, ".git")), None)


def marked_root(folder: str) -> str | None:
    """The nearest folder with a repository or a `[tool.ptlint]` table."""
    return next((above for above in ancestors(folder) if _has(above, ".git") or has_config(above)), None)


def unmarked_root(folder: str, is_named: bool, ceiling: str | None) -> str:
    """A guess, no higher than `ceiling`, for a folder that was named or that holds a named file."""
    allowed = [above for above in ancestors(folder) if ceiling is None or is_within(above, ceiling)]
    private = list(takewhile(lambda above: not is_common_folder(above), allowed))
    for above in private:
        if any(_has(above, name) for name in _BUILD_FILES) and not _has(above, "__init__.py"):
            return above
    start = os.getcwd() if not is_named and os.getcwd() in private else folder
    outside_packages = (above for above in allowed[allowed.index(start) :] if not _is_package(above))
    return next(outside_packages, allowed[-1])


def is_common_folder(folder: str) -> bool:
    """Whether a folder holds unrelated things, so that it is searched only when asked."""
    return folder in _common_folders() or os.path.basename(folder) in ("", *_INSTALL_FOLDERS)


@cache
def _common_folders() -> frozenset[str]:
    home = os.path.realpath(os.path.expanduser("~"))
    personal = [os.path.join(home, name) for name in ("Desktop", "Documents", "Downloads")]
    temporary = ["/tmp", "/var/tmp", *filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP")))]
    return frozenset([*ancestors(home), *personal, *map(os.path.realpath, temporary)])


def _is_package(folder: str) -> bool:
    return _has(folder, "__init__.py") and not is_common_folder(folder)


def _has(folder: str, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name))
