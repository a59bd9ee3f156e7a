"""Finds the files that contain some pieces of text, in one pass that is many times as fast as `in` for each."""

from collections.abc import Iterable, Sequence

import hyperscan

from ptlint.files.source import SourceFile


def containing(texts: Sequence[str], sources: Iterable[SourceFile]) -> dict[str, list[SourceFile]]:
    """No text may be empty."""
    scanner = hyperscan.Database()
    literals = [text.encode(errors="replace") for text in texts]
    scanner.compile(literals, list(range(len(texts))), flags=hyperscan.HS_FLAG_SINGLEMATCH, literal=True)
    found: dict[str, list[SourceFile]] = {text: [] for text in texts}

    def note(index: int, _start: int, _end: int, _flags: int, source: object) -> None:
        assert isinstance(source, SourceFile)
        found[texts[index]].append(source)

    for source in sources:
        scanner.scan(source.data, note, context=source)
    return found
