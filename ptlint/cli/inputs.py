"""The arguments that say what to analyse, shared by `check` and `requests`."""

import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import click

from ptlint.cli.terminal import progress_line
from ptlint.errors import UsageError
from ptlint.files.config import Config, config_from
from ptlint.files.projects import STDIN
from ptlint.linter import Options, Result, lint

_Command = TypeVar("_Command", bound=Callable[..., None])

_PARAMETERS = (
    click.argument("paths", nargs=-1, type=click.Path(allow_dash=True, readable=False)),
    click.option("--config", metavar="FILE", help="Read the settings from this TOML file."),
    click.option("--isolated", is_flag=True, help="Ignore all configuration files."),
    click.option("--force-exclude", is_flag=True, help="Apply `exclude` to the paths given here too."),
    click.option("--stdin-filename", metavar="PATH", help="Read standard input in place of this file."),
    click.option("--no-cache", "-n", is_flag=True, help="Neither read nor write the cache."),
)


def input_parameters(command: _Command) -> _Command:
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command


class Job(NamedTuple):
    paths: list[str]
    options: Options
    buffers: dict[str, bytes]  # standard input, if it was read

    def lint(self, contents: Mapping[str, bytes]) -> Result:
        """With `contents` in place of the files on disk."""
        with progress_line() as progress:
            return lint(self.paths, self.options, contents, progress)


class Inputs(NamedTuple):
    paths: tuple[str, ...]
    config: str | None
    isolated: bool
    force_exclude: bool
    stdin_filename: str | None
    no_cache: bool

    @property
    def reads_stdin(self) -> bool:
        return bool(self.stdin_filename) or STDIN in self.paths

    def lint(self, options: Options) -> Result:
        job = self.job(options)
        return job.lint(job.buffers)

    def job(self, options: Options) -> Job:
        if self.config and self.isolated:
            raise UsageError("--config and --isolated cannot be used together")
        config = config_from(self.config) if self.config else Config() if self.isolated else None
        options = options._replace(config=config, force_exclude=self.force_exclude, use_cache=not self.no_cache)
        paths, buffers = [path for path in self.paths if path != STDIN], {}
        if self.reads_stdin:
            paths.append(name := self.stdin_filename or STDIN)
            buffers[name] = sys.stdin.buffer.read()
        return Job(paths or ["."], options, buffers)
