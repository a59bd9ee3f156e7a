"""The Python files under a folder, without those that git ignores or that belong to installed packages."""

import os
from typing import NamedTuple

from ptlint.files.config import has_config
from ptlint.files.patterns import Patterns
from ptlint.files.reading import read_content

SUFFIXES = (".py", ".ipynb")

_SKIPPED_FOLDERS = frozenset({
    ".bzr", ".direnv", ".eggs", ".git", ".hg", ".ipynb_checkpoints", ".mypy_cache", ".nox", ".pytest_cache",
    ".ruff_cache", ".svn", ".tox", ".venv", "__pycache__", "__pypackages__", "dist-packages", "node_modules",
    "site-packages", "venv",
})  # fmt: skip
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_MARKS = frozenset({*_ENVIRONMENT_MARKS, ".git", ".gitignore", "pyproject.toml"})

_Ignores = tuple[Patterns, ...]  # the innermost first


class Tree(NamedTuple):
    files: list[str]  # and the folders that cannot be listed, so that they are reported
    inner_projects: list[str]  # folders with a repository or a configuration of their own; not entered


def walk(root: str, exclude: Patterns) -> Tree:
    tree = Tree([], [])
    pending: list[tuple[str, _Ignores]] = [(root, ())]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
        except OSError:
            tree.files.append(folder)
            continue
        if marks := _MARKS.intersection([entry.name for entry in entries]):
            if folder != root and marks.intersection(_ENVIRONMENT_MARKS):
                continue
            if folder != root and (".git" in marks or has_config(folder)):
                tree.inner_projects.append(folder)
                continue
            ignores = _ignores_in(folder) + ignores
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _SKIPPED_FOLDERS and not _is_left_out(entry.path, True, exclude, ignores):
                    pending.append((entry.path, ignores))
            elif (
                entry.name.endswith(SUFFIXES)
                and _is_own_file(entry, root)
                and not _is_left_out(entry.path, False, exclude, ignores)
            ):
                tree.files.append(entry.path)
    return tree


def last_skipped_folder(root: str, folder: str, exclude: Patterns) -> str | None:
    """The deepest folder on the way from `root` down to `folder` that a walk from above would not enter."""
    skipped, ignores, current = None, _ignores_in(root), root
    for name in folder[len(root) :].split(os.sep):
        if not name:
            continue
        current = os.path.join(current, name)
        is_environment = any(os.path.exists(os.path.join(current, mark)) for mark in _ENVIRONMENT_MARKS)
        if name in _SKIPPED_FOLDERS or is_environment or _is_left_out(current, True, exclude, ignores):
            skipped, ignores = current, ()
        ignores = _ignores_in(current) + ignores
    return skipped


def _ignores_in(folder: str) -> _Ignores:
    paths = (os.path.join(folder, ".gitignore"), os.path.join(folder, ".git", "info", "exclude"))
    contents = (read_content(path) for path in paths if os.path.isfile(path))
    return tuple(
        Patterns(folder, content.decode("utf-8-sig", "surrogateescape").splitlines())
        for content in contents
        if isinstance(content, bytes)
    )


def _is_left_out(path: str, is_folder: bool, exclude: Patterns, ignores: _Ignores) -> bool:
    if exclude and exclude.verdict(path, is_folder):
        return True
    for patterns in ignores:
        if patterns and (verdict := patterns.verdict(path, is_folder)) is not None:
            return verdict
    return False


def _is_own_file(entry: os.DirEntry[str], root: str) -> bool:
    """Not a pipe, a dangling link, or a second name for a file that the walk finds anyway."""
    if not entry.is_symlink():
        return entry.is_file()
    target = os.path.realpath(entry.path)
    return os.path.isfile(target) and not (target.startswith(os.path.join(root, "")) and target.endswith(SUFFIXES))
