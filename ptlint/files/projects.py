"""From the paths that were asked for to the projects that hold them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ptlint.errors import UsageError
from ptlint.files.config import Config, config_in
from ptlint.files.roots import is_common_folder, is_within, marked_root, unmarked_root
from ptlint.files.walk import Tree, last_skipped_folder, walk

STDIN = "-"  # the path of a buffer that has no name, and so no project around it


class Project(NamedTuple):
    """Files that are analysed together. Paths are absolute."""

    root: str
    config: Config
    files: list[str]  # sorted
    targets: frozenset[str]  # those that were asked for, by name or by folder
    named: frozenset[str]


class _Home(NamedTuple):
    root: str
    config: Config


def absolute(path: str) -> str:
    """The one spelling of a path: links to folders are resolved, and a file keeps its own name."""
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def find_projects(
    paths: Iterable[str], buffers: Mapping[str, bytes], config: Config | None, force_exclude: bool
) -> Iterator[Project]:
    """`buffers` is keyed by absolute path. `config`, if given, is used in place of each project's own."""
    pending = [_existing(path, buffers) for path in paths]
    homes: dict[tuple[str, bool], _Home] = {}
    asked: dict[_Home, set[str]] = {}
    trees: dict[_Home, Tree] = {}
    while pending:
        path = pending.pop()
        is_folder = os.path.isdir(path)
        place = (path if is_folder else os.path.dirname(path), is_folder)
        home = homes.get(place) or homes.setdefault(place, _home(*place, config))
        exclude = home.config.patterns(home.config.exclude)
        if force_exclude and exclude.cover(path, is_folder):
            continue
        if os.path.basename(path) == STDIN and path in buffers:
            yield Project(path, home.config, [path], frozenset([path]), frozenset([path]))
            continue
        asked.setdefault(home, set()).add(path)
        if path == home.root or not is_common_folder(home.root):
            tree = trees.get(home) or trees.setdefault(home, walk(home.root, exclude))
            pending += [inner for inner in tree.inner_projects if is_within(inner, path)]
    for home in sorted(asked, key=lambda home: home.root):
        yield _project(home, asked[home], trees.get(home), buffers)


def _existing(path: str, buffers: Mapping[str, bytes]) -> str:
    resolved = absolute(path)
    if not (path and (resolved in buffers or os.path.lexists(resolved))):
        raise UsageError(f"{path}: no such file or folder")
    if resolved not in buffers and os.path.exists(resolved) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError(f"{path}: not a regular file; use `-` to read standard input")
    return resolved


def _home(folder: str, is_named: bool, given: Config | None) -> _Home:
    root = marked_root(folder)
    config = given or (config_in(root) if root else Config())
    if root is None or is_common_folder(root):
        root = unmarked_root(folder, is_named, ceiling=None)
    config = config._replace(folder=config.folder or root)
    # What the project leaves out, but was asked for all the same, is a project of its own.
    if skipped := last_skipped_folder(root, folder, config.patterns(config.exclude)):
        root = unmarked_root(folder, is_named, ceiling=skipped)
    return _Home(root, config)


def _project(home: _Home, asked: set[str], tree: Tree | None, buffers: Mapping[str, bytes]) -> Project:
    folders = {path for path in asked if os.path.isdir(path)}
    named = asked - folders
    if tree:
        found = set(tree.files)
    else:
        from ptlint.files.neighbours import connected_files

        found = connected_files(home.root, asked, buffers, home.config.patterns(home.config.exclude))
    prefixes = tuple(os.path.join(folder, "") for folder in folders)
    targets = named | {path for path in found if path.startswith(prefixes) or path in folders}
    return Project(home.root, home.config, sorted(found | named), frozenset(targets), frozenset(named))
