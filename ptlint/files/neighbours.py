"""The context for a script in a folder of unrelated things: the modules that imports connect it to."""

import os
import re
from collections.abc import Iterable, Mapping

from ptlint.files.patterns import Patterns
from ptlint.files.reading import read_content
from ptlint.files.walk import walk

_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def connected_files(folder: str, seeds: Iterable[str], buffers: Mapping[str, bytes], exclude: Patterns) -> set[str]:
    """`seeds` and, in turn, the scripts and packages in `folder` that they import, and the scripts that import them."""
    modules = {name.removesuffix(".py"): os.path.join(folder, name) for name in _names_in(folder)}
    scripts = {path for path in modules.values() if path.endswith(".py") and os.path.isfile(path)}
    imports = {path: _imported(path, buffers) for path in scripts}
    pending = {os.path.join(folder, os.path.relpath(seed, folder).split(os.sep)[0]) for seed in seeds}
    seen: set[str] = set()
    files: set[str] = set()
    while pending:
        seen.add(module := pending.pop())
        members = walk(module, exclude).files if os.path.isdir(module) else [module]
        files.update(members)
        for name in modules.keys() & set().union(*(_imported(member, buffers) for member in members)):
            if modules[name] in scripts or os.path.isfile(os.path.join(modules[name], "__init__.py")):
                pending.add(modules[name])
        own_name = os.path.basename(module).removesuffix(".py")
        pending.update(script for script in scripts if own_name in imports[script])
        pending -= seen
    return files


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _imported(path: str, buffers: Mapping[str, bytes]) -> set[str]:
    content = buffers[path] if path in buffers else read_content(path)
    statements = _IMPORT.findall(content) if isinstance(content, bytes) else []
    return {os.fsdecode(name) for statement in statements for name in re.findall(rb"\w+", b" ".join(statement))}
