"""One project's folder in the cache. A cache that is damaged, missing or read-only is only slower."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any

from ptlint.files.reading import read_content
from ptlint.files.writing import write_atomically

_ENTRIES_PER_PROJECT = 16
_KEPT_SECONDS = 30 * 24 * 3600

Location = tuple[int, int, str]  # offset, size and digest


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


class Store:
    """Entries are JSON, so reading one runs nothing."""

    def __init__(self, root: str) -> None:
        self.projects = os.path.join(_cache_folder(), "projects")
        self.folder = os.path.join(self.projects, digest(os.fsencode(root)))

    def get(self, name: str) -> Any:
        content = read_content(os.path.join(self.folder, name))
        if not isinstance(content, bytes):
            return None
        checksum, _, body = content.partition(b"\n")
        if checksum != _checksum(name, body):
            return None
        with suppress(OSError):
            os.utime(os.path.join(self.folder, name))  # the least recently used go first
        return json.loads(body)

    def put(self, name: str, value: object) -> None:
        body = json.dumps(value, separators=(",", ":")).encode()
        self._write(name, _checksum(name, body) + b"\n" + body)

    def put_parts(self, name: str, parts: Mapping[str, Sequence[bytes]]) -> dict[str, Location]:
        """One entry of many parts, each of which can be read alone. They are given in pieces, to spare a copy."""
        locations, offset = {}, 0
        for key, pieces in parts.items():
            part = b"".join(pieces)
            locations[key] = offset, len(part), digest(part)
            offset += len(part)
        self._write(name, *(piece for pieces in parts.values() for piece in pieces))
        return locations

    def get_part(self, name: str, location: Location) -> bytes | None:
        offset, size, checksum = location
        with suppress(OSError), open(os.path.join(self.folder, name), "rb") as file:
            file.seek(offset)
            if digest(part := file.read(size)) == checksum:
                os.utime(file.name)
                return part
        return None

    def _write(self, name: str, *pieces: bytes) -> None:
        with suppress(OSError):
            if not os.path.isdir(self.folder):
                os.makedirs(self.projects, mode=0o700, exist_ok=True)
                self._forget_old_projects()
                os.makedirs(self.folder, exist_ok=True)
            write_atomically(os.path.join(self.folder, name), *pieces)
            _keep_newest(self.folder, _ENTRIES_PER_PROJECT)

    def _forget_old_projects(self) -> None:
        for name in os.listdir(self.projects):
            with suppress(OSError):
                folder = os.path.join(self.projects, name)
                if _is_digest(name) and os.path.getmtime(folder) < time.time() - _KEPT_SECONDS:
                    _keep_newest(folder, 0)
                    os.rmdir(folder)


def _cache_folder() -> str:
    if chosen := os.environ.get("PTLINT_CACHE_DIR"):
        return chosen
    from platformdirs import user_cache_dir

    return user_cache_dir("ptlint", appauthor=False)


def _checksum(name: str, body: bytes) -> bytes:
    return digest(name.encode() + body).encode()


def _is_digest(name: str) -> bool:
    return len(name) == 32 and not name.strip("0123456789abcdef")


def _keep_newest(folder: str, count: int) -> None:
    paths = [os.path.join(folder, name) for name in os.listdir(folder)]
    for path in sorted(paths, key=os.path.getmtime, reverse=True)[count:]:
        os.unlink(path)
