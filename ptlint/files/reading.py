"""From a path to its bytes, and from those to a source file."""

import os
from typing import NamedTuple

from ptlint.files.source import SourceFile, UnreadableFile

MAX_FILE_BYTES = 200_000_000  # notebooks hold their outputs, so this is far above the limit for source


class ReadFailure(NamedTuple):
    reason: str


Content = bytes | ReadFailure


def read_content(path: str) -> Content:
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                return ReadFailure(f"larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB")
            return file.readall()
    except OSError as error:
        return ReadFailure(f"cannot be read: {error.strerror}")


def source_file(path: str, content: Content, named: bool = False) -> SourceFile:
    if isinstance(content, ReadFailure):
        return UnreadableFile(path, content.reason)
    if path.endswith(".ipynb"):
        from ptlint.files.notebook import read_notebook

        return read_notebook(path, content, named)
    return SourceFile(path, content, named)


class Sources(dict[str, SourceFile]):
    """Source files by path, each read when it is first asked for."""

    def __missing__(self, path: str) -> SourceFile:
        source = self[path] = source_file(path, read_content(path))
        return source
