"""Wall time and peak memory of whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Measurement(NamedTuple):
    seconds: float
    megabytes: float


class Command(NamedTuple):
    arguments: Sequence[str | Path]
    folder: Path
    before: Callable[[], object] = lambda: None  # not timed
    stdin: Path = Path(os.devnull)
    statuses: tuple[int, ...] = (0, 1)  # of a run that finished

    def run(self) -> Measurement:
        self.before()
        with self.stdin.open("rb") as stdin, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                self.arguments, cwd=self.folder, stdin=stdin, stdout=subprocess.DEVNULL, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(0)
            complaint = errors.read().decode(errors="replace")
        if process.returncode not in self.statuses or "Traceback" in complaint:
            sys.exit(f"{self.arguments[0]} exited with {process.returncode} in {self.folder}:\n{complaint}")
        return Measurement(seconds, usage.ru_maxrss * _BYTES_PER_RSS_UNIT / 1e6)


def side_by_side(commands: Sequence[Command], runs: int) -> list[Measurement]:
    """The median time and the highest peak of each. They take turns, so that other load falls on all alike."""
    rounds = [[command.run() for command in commands] for _ in range(runs)]
    return [
        Measurement(median(run.seconds for run in each), max(run.megabytes for run in each))
        for each in zip(*rounds, strict=True)
    ]
