"""The `ptlint` command. Each subcommand is a module of its name, imported only when it is used."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from ptlint.errors import UsageError
from ptlint.report.escaping import printable

_COMMANDS = ("check", "requests", "rule", "trace")


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"ptlint.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args and args[0] in _COMMANDS else ["check", *args])

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except UsageError as error:
            raise _Failure(printable(str(error))) from error
        except Exception as error:
            if os.environ.get("PTLINT_TRACEBACK"):
                import traceback

                traceback.print_exc()
            raise _Failure(printable(f"internal error: {error!r}; set PTLINT_TRACEBACK=1 for details")) from error


main = _Commands("ptlint", context_settings={"help_option_names": ["-h", "--help"]})
