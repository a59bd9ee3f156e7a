"""Finds a project's outcome by everything that it depends on, or has it made and keeps it."""

import os
import sys
from collections.abc import Callable, Mapping
from functools import cache

import ptlint
from ptlint.cache.contents import content_digest, digests_of, stamp
from ptlint.cache.decoding import decode_outcome
from ptlint.cache.store import Store, digest
from ptlint.files.projects import Project
from ptlint.files.reading import Content, read_content
from ptlint.outcome import Outcome


def cached_outcome(
    project: Project, buffers: Mapping[str, bytes], make: Callable[[Mapping[str, Content]], Outcome]
) -> Outcome:
    store = Store(project.root)
    digests, contents = digests_of(project.files, buffers, store)
    if stored := store.get(_key(project, digests)):
        return decode_outcome(stored)
    for path in digests.keys() - contents.keys():
        contents[path] = read_content(path)
        digests[path] = content_digest(contents[path])  # it may have been saved a moment ago
    outcome = make(contents)
    store.put(_key(project, digests), outcome)
    return outcome


def _key(project: Project, digests: dict[str, str]) -> str:
    return digest(ascii((_installation(), project.config.declarations, sorted(project.named), digests)).encode())


@cache
def _installation() -> list[str]:
    """The version alone would miss a change to an install from a checkout."""
    marks = [ptlint.__version__, sys.version]
    for folder, _, names in os.walk(os.path.dirname(ptlint.__file__)):
        marks += [f"{name} {stamp(os.path.join(folder, name))[0]}" for name in names if name.endswith(".py")]
    return sorted(marks)
