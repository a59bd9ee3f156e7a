"""Writes fixed files to disk: those that belong together are all written, or none is."""

import os
from collections.abc import Iterable, Mapping

from ptlint.files.reading import read_content
from ptlint.files.writing import write_atomically


class NotSaved(Exception):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(reason)
        self.path, self.reason = path, reason


def joined(groups: Iterable[set[str]]) -> list[set[str]]:
    """Groups that share a file, as one."""
    found: list[set[str]] = []
    for group in groups:
        found = [each for each in found if not each & group] + [group.union(*(each for each in found if each & group))]
    return found


def save(paths: Iterable[str], old: Mapping[str, bytes], new: Mapping[str, bytes]) -> None:
    paths = sorted(paths)
    for path in paths:
        if read_content(path) != old[path]:
            raise NotSaved(path, "changed while it was being fixed")
        if not os.access(path, os.W_OK):
            raise NotSaved(path, "is read-only")
    written: list[str] = []
    try:
        for path in paths:
            write_atomically(path, new[path])
            written.append(path)
    except OSError as error:
        raise NotSaved(paths[len(written)], f"cannot be written: {error.strerror}") from error
    finally:
        for path in written if len(written) < len(paths) else ():
            write_atomically(path, old[path])
