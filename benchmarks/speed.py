"""Times ptlint beside ruff, cachedrift and flake8 on pinned packages: python benchmarks/speed.py"""

import argparse
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import inputs
from timing import Command, side_by_side

HARNESS_FILE = "gptme/llm/llm_anthropic.py"
BUFFER_FILE = "gptme/llm/utils.py"
SENDER = b"\ndef chat("  # in the harness file


class Row(NamedTuple):
    work: str
    ours: Command
    beside: str
    theirs: Command
    target: float | None = None
    warm_up: Command | None = None


def rows(folder: Path) -> Iterator[Row]:
    ours, peers = inputs.ptlint(folder), inputs.peers(folder)
    monorepo, gptme, litellm = (inputs.project(folder, name) for name in ("monorepo", "gptme", "litellm"))
    cache = os.environ["PTLINT_CACHE_DIR"] = str(folder / "cache")

    def empty_cache() -> None:
        shutil.rmtree(cache, ignore_errors=True)

    def cold(root: Path) -> Command:
        return Command([ours / "ptlint", "."], root, empty_cache)

    def warm(root: Path) -> Command:
        return Command([ours / "ptlint", "."], root)

    def ruff(root: Path) -> Command:
        return Command([peers / "ruff", "check", "--isolated", "--no-cache", "."], root)

    def cachedrift(root: Path) -> Command:
        return Command([peers / "cachedrift", "."], root, statuses=(0, 1, 2))

    yield Row("Monorepo, cold", cold(monorepo), "ruff", ruff(monorepo), 0.5)
    yield Row("gptme, cold", cold(gptme), "cachedrift", cachedrift(gptme), 0.5)
    yield Row("litellm, cold", cold(litellm), "cachedrift", cachedrift(litellm), 0.5)
    yield Row("litellm, unchanged", warm(litellm), "ruff", ruff(litellm), 0.5, warm(litellm))

    edited = folder / "gptme-edited"
    shutil.rmtree(edited, ignore_errors=True)
    shutil.copytree(gptme, edited)
    after_edit = warm(edited)._replace(before=lambda: edit(gptme / HARNESS_FILE, edited / HARNESS_FILE))
    yield Row("gptme, one harness file edited", after_edit, "cold ptlint", cold(edited), 0.25, warm(edited))
    in_sender = warm(edited)._replace(before=lambda: edit_sender(gptme / HARNESS_FILE, edited / HARNESS_FILE))
    yield Row("gptme, its sending function edited", in_sender, "cold ptlint", cold(edited), 0.25, warm(edited))

    piped = ["--stdin-display-name", BUFFER_FILE, "-"]
    saved = Command([ours / "flake8", *piped], gptme, stdin=gptme / BUFFER_FILE)
    plain = saved._replace(arguments=[peers / "flake8", *piped])
    yield Row("flake8, one buffer as saved", saved, "flake8 alone", plain, 2.5, warm(gptme))
    buffer = folder / "buffer.txt"
    unsaved = saved._replace(stdin=buffer, before=lambda: edit(gptme / BUFFER_FILE, buffer))
    yield Row("flake8, one edited buffer", unsaved, "flake8 alone", plain, 2.5, warm(gptme))

    everything = Command([ours / "flake8", "."], gptme, empty_cache)
    yield Row("flake8, all of gptme, cold", everything, "flake8 alone", Command([peers / "flake8", "."], gptme), 1.25)

    for name in inputs.OTHER_HARNESSES:
        root = inputs.project(folder, name)
        yield Row(f"{name}, cold", cold(root), "cachedrift", cachedrift(root), 0.5)
        for arguments in (["requests"], ["--diff", "--unsafe-fixes"]):
            command = cold(root)._replace(arguments=[ours / "ptlint", *arguments])
            yield Row(f"{name}, `{' '.join(arguments)}`", command, "cold ptlint", cold(root))
        largest = max(root.rglob("*.py"), key=lambda path: path.stat().st_size)
        hook = Command([ours / "ptlint", "check", "--force-exclude", largest], root)
        yield Row(f"{name}, the pre-commit hook's command, warm", hook, "ruff", ruff(root), None, warm(root))


def edit(original: Path, target: Path) -> None:
    """Each edit is one that no cache has seen. It adds a constant, and moves the lines after it."""
    head, anchor, tail = original.read_bytes().partition(b"\ndef ")
    target.write_bytes(head + f"\nEDIT = '{uuid.uuid4()}'\n".encode() + anchor + tail)


def edit_sender(original: Path, target: Path) -> None:
    head, anchor, tail = original.read_bytes().partition(SENDER)
    assert anchor
    target.write_bytes(head + anchor + f"  # {uuid.uuid4()}".encode() + tail)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "ptlint-benchmarks"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", metavar="TEXT", help="time only the rows that have this in their name")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Work | ptlint | Peak memory | Beside | Ratio | Target |\n|---|---|---|---|---|---|")
    for row in rows(options.folder.resolve()):
        if options.only in row.work:
            if row.warm_up:
                row.warm_up.run()
            ours, theirs = side_by_side([row.ours, row.theirs], options.runs)
            ratio = ours.seconds / theirs.seconds
            goal = f"{row.target}, {'met' if ratio <= row.target else 'missed'}" if row.target else ""
            print(
                f"| {row.work} | {ours.seconds:.2f} s | {ours.megabytes:.0f} MB | {row.beside}, {theirs.seconds:.2f} s "
                f"| {ratio:.2f} | {goal} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
