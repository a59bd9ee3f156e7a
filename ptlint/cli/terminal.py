"""Where output goes: colour, files, and the progress line."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ptlint.errors import UsageError
from ptlint.outcome import Progress

_QUIET_SECONDS = 1.0
_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 10.0


def show(text: str, output_file: str | None = None, err: bool = False) -> None:
    if output_file is None:
        colour = False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
        click.echo(text, nl=False, err=err, color=colour)
        return
    try:
        os.makedirs(os.path.dirname(output_file) or ".", exist_ok=True)
        with open(output_file, "w", encoding="utf-8") as file:
            file.write(click.unstyle(text))
    except OSError as error:
        raise UsageError(f"{output_file}: cannot be written: {error.strerror}") from error


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Silent on a short run. A terminal gets one line that is rewritten, and a log a line now and then."""
    on_terminal = sys.stderr.isatty()
    due = time.monotonic() + (_QUIET_SECONDS if on_terminal else _LOG_INTERVAL)
    line = ""

    def report(done: int, total: int) -> None:
        nonlocal due, line
        if time.monotonic() >= due:
            due = time.monotonic() + (_TERMINAL_INTERVAL if on_terminal else _LOG_INTERVAL)
            line = f"Analysing: {done} of {total} conversations".ljust(len(line))
            click.echo(f"\r{line}" if on_terminal else line, nl=not on_terminal, err=True)

    try:
        yield report
    finally:
        if on_terminal and line:
            click.echo(f"\r{' ' * len(line)}\r", nl=False, err=True)
