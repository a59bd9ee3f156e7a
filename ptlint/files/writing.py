"""Writes a file whole or not at all."""

import os
from contextlib import suppress


def write_atomically(path: str, *parts: bytes) -> None:
    """A link is written through, and an existing file keeps its mode."""
    path = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(path), f".ptlint-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            file.writelines(parts)
        with suppress(FileNotFoundError):
            os.chmod(draft, os.stat(path).st_mode)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
