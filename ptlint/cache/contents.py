"""A digest of each file of a project, without reading the files that have not changed since the last run."""

import os
import time
from collections.abc import Iterable, Mapping

from ptlint.cache.store import Store, digest
from ptlint.files.reading import Content, read_content

_INDEX = "index"
# A file changed this recently can change again under the same timestamps. FAT counts in steps of two seconds.
_SETTLING_NANOSECONDS = 2_500_000_000


def stamp(path: str) -> tuple[str, int]:
    """What changes when a file does, and when it last did."""
    try:
        status = os.stat(path)
    except OSError:
        return "", time.time_ns()
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}", changed


def content_digest(content: Content) -> str:
    return digest(content) if isinstance(content, bytes) else content.reason


def digests_of(
    paths: Iterable[str], buffers: Mapping[str, bytes], store: Store
) -> tuple[dict[str, str], dict[str, Content]]:
    """The digest of each file, and the contents of those that had to be read for it."""
    known: dict[str, list[str]] = store.get(_INDEX) or {}
    settled_before = time.time_ns() - _SETTLING_NANOSECONDS
    index, digests = {}, {}
    contents: dict[str, Content] = {}
    for path in paths:
        current, changed = stamp(path)
        entry = known.get(path)
        if entry and entry[0] == current:
            index[path] = entry
            digests[path] = entry[1]
        elif path not in buffers:
            content = contents[path] = read_content(path)
            digests[path] = content_digest(content)
            if changed < settled_before and isinstance(content, bytes):
                index[path] = [current, digests[path]]
        if path in buffers:
            contents[path] = buffers[path]
            digests[path] = digest(buffers[path])
    if index != known:
        store.put(_INDEX, index)
    return digests, contents
