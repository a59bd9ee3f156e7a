"""Finds a project's outcome by everything that it depends on, or has it made and keeps it."""

import os
import sys
from collections.abc import Mapping
from functools import cache

import ptlint
from ptlint.cache.carrying import LastAnalysis
from ptlint.cache.contents import content_digest, digests_of, stamp
from ptlint.cache.decoding import decode_outcome
from ptlint.cache.store import Store, digest
from ptlint.files.projects import Project
from ptlint.files.reading import Content, read_content, source_file
from ptlint.outcome import Outcome, Progress, Wants, examine


def cached_outcome(project: Project, buffers: Mapping[str, bytes], wants: Wants, progress: Progress) -> Outcome:
    store = Store(project.root)
    digests, contents = digests_of(project.files, buffers, store)
    setting = digest(ascii((_installation(), project.config.declarations, wants.advice)).encode())

    def key() -> str:
        return digest(ascii((setting, sorted(project.named), digests)).encode())

    def read(path: str) -> Content:
        if path not in contents:
            contents[path] = read_content(path)
            digests[path] = content_digest(contents[path])  # it may have been saved a moment ago
        return contents[path]

    if stored := store.get(before := key()):
        return decode_outcome(stored)
    last = LastAnalysis(store, setting, digests, project.named)
    if (outcome := last.carried_over(read, wants.fixes)) and key() == before:
        if wants.fixes:
            store.put(before, outcome)
        return outcome
    sources = [source_file(path, read(path), path in project.named) for path in project.files]
    outcome, overview = examine(sources, project.config.declarations, wants.advice, progress)
    store.put(key(), outcome)
    last.keep(outcome, overview, sources, contents)
    return outcome


@cache
def _installation() -> list[str]:
    """The version alone would miss a change to an install from a checkout."""
    marks = [ptlint.__version__, sys.version]
    for folder, _, names in os.walk(os.path.dirname(ptlint.__file__)):
        marks += [f"{name} {stamp(os.path.join(folder, name))[0]}" for name in names if name.endswith(".py")]
    return sorted(marks)
