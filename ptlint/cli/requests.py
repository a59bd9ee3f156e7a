"""`ptlint requests [PATHS]`: what was checked."""

from typing import Any

import click

from ptlint.cli.inputs import Inputs, input_parameters
from ptlint.cli.terminal import show
from ptlint.linter import Options
from ptlint.report.places import Places
from ptlint.report.requests import as_json, as_text
from ptlint.report.summary import checked


@click.command()
@click.option("--output-format", type=click.Choice(["full", "json"]), default="full", show_default=True)
@input_parameters
def requests(output_format: str, **inputs: Any) -> None:
    """List each request to Claude in PATHS (default: .), with its verdict and the reason for it."""
    result = Inputs(**inputs).lint(Options(use_baseline=False))
    show((as_json if output_format == "json" else as_text)(result.requests, Places(result.sources)))
    click.echo(checked(result), err=output_format == "json")
