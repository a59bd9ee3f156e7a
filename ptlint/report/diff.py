"""The change to a file, in the form that `patch` and `git apply` take."""

from collections.abc import Iterator
from difflib import diff_bytes, unified_diff
from io import BytesIO
from os import fsencode


def unified(path: str, old: bytes, new: bytes) -> bytes:
    names = fsencode(f"a/{path}"), fsencode(f"b/{path}")
    return b"".join(_ended(diff_bytes(unified_diff, BytesIO(old).readlines(), BytesIO(new).readlines(), *names)))


def _ended(lines: Iterator[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
