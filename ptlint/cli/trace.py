"""`ptlint trace`: apply the API's check to captured requests."""

import sqlite3
from contextlib import closing
from textwrap import indent

import click

from ptlint.errors import UsageError
from ptlint.report.json_format import dump
from ptlint.runtime import trace_report
from ptlint.runtime.breaks import Break
from ptlint.runtime.trace import Trace


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--output-format", type=click.Choice(["full", "concise", "json"]), default="full", show_default=True)
@click.option("--model", metavar="ID", help="Check every request as if it named this model, to try an upgrade.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even if there are breaks.")
def trace(files: tuple[str, ...], output_format: str, model: str | None, exit_zero: bool) -> None:
    """Find the breaks in captured requests, offline.

    Each FILE holds Messages API request bodies in the order sent, as JSON Lines or a JSON array. - is standard input.
    """
    with closing(Trace(model)) as captures:
        for name in files:
            try:
                with click.open_file(name, "rb") as stream:
                    captures.read(name, stream)
            except OSError as error:
                raise UsageError(f"{name}: cannot be read: {error.strerror}") from error
            except sqlite3.OperationalError as error:
                raise UsageError(f"cannot write to the temporary folder (set TMPDIR): {error}") from error
        found_any = _print(captures, output_format)
    click.get_current_context().exit(int(found_any and not exit_zero))


def _print(captures: Trace, output_format: str) -> bool:
    breaks = count = 0
    for count, found in enumerate(captures.findings(), start=1):
        breaks += isinstance(found.what, Break)
        if output_format == "json":
            element = indent(dump(trace_report.as_json(found)).rstrip(), "  ")
            click.echo(("[\n" if count == 1 else ",\n") + element, nl=False)
        else:
            click.echo(trace_report.concise(found) if output_format == "concise" else f"{trace_report.full(found)}\n")
    if output_format == "json":
        click.echo("\n]" if count else "[]")
    click.echo(trace_report.summary(captures.totals, breaks, count - breaks), err=output_format == "json")
    return count > 0
