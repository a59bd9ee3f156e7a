"""The files that serve only other vendors, in a project that has a way to Claude."""

import os
from collections.abc import Collection

from ptlint.files.source import SourceFile
from ptlint.flow.project import Project
from ptlint.knowledge.senders import names_other_vendor

_IMPORTED_MODULE = r"^ *from +([\w.]+) +import"


def other_vendors_files(project: Project, senders: Collection[SourceFile]) -> set[SourceFile]:
    """Those that are named after another vendor, or lie in such a folder, unless a sending file builds on them."""
    shared = {part for source in senders for part in _parts(source)}
    modules = (module for source in senders for module in source.findall("import", _IMPORTED_MODULE))
    shared.update(part for module in modules for part in module.split("."))
    parts = {part for source in project.scope for part in _parts(source)}
    foreign = set(filter(names_other_vendor, parts - shared))
    return {source for source in project.scope if not foreign.isdisjoint(_parts(source))} if foreign else set()


def _parts(source: SourceFile) -> list[str]:
    return source.path.removesuffix(".py").split(os.sep)
