"""`ptlint [PATHS]`: report the findings."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import click

from ptlint import __version__
from ptlint.cli.inputs import Inputs, input_parameters
from ptlint.cli.terminal import show
from ptlint.errors import UsageError
from ptlint.files.projects import absolute
from ptlint.files.selection import Selection, rule_prefix
from ptlint.findings import Finding
from ptlint.linter import Options, Result
from ptlint.report.escaping import printable
from ptlint.report.places import Places
from ptlint.report.summary import count, summary

# The module in ptlint.report and the function of each format.
_FORMATS = {
    "full": ("text", "full"),
    "concise": ("text", "concise"),
    "json": ("json_format", "render"),
    "sarif": ("sarif", "render"),
    "github": ("github", "render"),
    "gitlab": ("gitlab", "render"),
}
_FOR_PEOPLE = ("full", "concise")

_OTHER_COMMANDS = """\b
Other commands:
  ptlint requests [PATHS]     List each request to Claude, with its verdict.
  ptlint rule [CODE_OR_NAME]  Explain a rule, or list them all.
  ptlint trace FILE...        Find the breaks in captured requests.
"""


def _rules(_context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    selectors = " ".join(values).replace(",", " ").split()
    if values and not selectors and option.name == "select":
        raise UsageError("--select names no rule")
    try:
        return tuple(map(rule_prefix, selectors))
    except UsageError as error:
        raise UsageError(f"{option.opts[0]}: {error}") from error


@click.command(epilog=_OTHER_COMMANDS)
@click.option("--select", metavar="RULES", multiple=True, callback=_rules, help="Only these codes, prefixes or names.")
@click.option("--extend-select", metavar="RULES", multiple=True, callback=_rules, help="These rules as well.")
@click.option("--ignore", metavar="RULES", multiple=True, callback=_rules, help="Not these rules.")
@click.option("--prompt-cache", is_flag=True, help="Also warn of edits that only restart the prompt cache.")
@click.option("--fix", is_flag=True, help="Apply the safe fixes, and report what is left.")
@click.option("--unsafe-fixes", is_flag=True, help="Also those that change what the model is told, or need a beta.")
@click.option("--diff", is_flag=True, help="Print what --fix would change, and write nothing.")
@click.option("--output-format", type=click.Choice(list(_FORMATS)), default="full", show_default=True)
@click.option("--output-file", "-o", metavar="FILE", help="Write the report here.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule.")
@click.option("--baseline", metavar="FILE", help="Report only the findings that are not in this file.")
@click.option("--write-baseline", is_flag=True, help="Accept today's findings into the baseline.")
@click.option("--exit-zero", "-e", is_flag=True, help="Exit with 0 even if there are findings.")
@input_parameters
@click.version_option(__version__, "--version", "-V", message="ptlint %(version)s")
def check(
    select: tuple[str, ...],
    extend_select: tuple[str, ...],
    ignore: tuple[str, ...],
    prompt_cache: bool,
    fix: bool,
    unsafe_fixes: bool,
    diff: bool,
    output_format: str,
    output_file: str | None,
    statistics: bool,
    baseline: str | None,
    write_baseline: bool,
    exit_zero: bool,
    **inputs: Any,
) -> None:
    """Find the edits that break Claude's preserved thinking.

    `check` may be left out. PATHS are files, folders or - (default: .); the project around them is their context.
    Exits with 0 if clean, 1 on findings, and 2 on an error.
    """
    if statistics and output_format not in (*_FOR_PEOPLE, "json"):
        raise UsageError(f"--statistics cannot be written as {output_format}")
    if write_baseline and (fix or diff):
        raise UsageError("--write-baseline cannot be used with --fix or --diff")
    selection = Selection(select or None, extend_select, ignore)
    options = Options(selection, baseline=baseline, use_baseline=not write_baseline, prompt_cache=prompt_cache)
    given = Inputs(**inputs)
    if diff:
        from ptlint.cli.fixing import show_diff

        click.get_current_context().exit(int(show_diff(given, options, unsafe_fixes) and not exit_zero))
    result = _fixed(given, options, unsafe_fixes) if fix else given.lint(options)
    if write_baseline:
        _write_baseline(result, baseline)
        return
    prints_source = fix and given.reads_stdin
    show(_report(result, output_format, statistics), output_file, err=prints_source)
    click.echo(summary(result), err=prints_source or output_format not in _FOR_PEOPLE)
    click.get_current_context().exit(int(bool(result.findings) and not exit_zero))


def _fixed(inputs: Inputs, options: Options, unsafe: bool) -> Result:
    from ptlint.cli.fixing import apply_fixes

    return apply_fixes(inputs, options, unsafe)


def _report(result: Result, output_format: str, statistics: bool) -> str:
    module_name, function_name = _FORMATS[output_format]
    module = import_module(f"ptlint.report.{module_name}")
    if statistics:
        return str(module.statistics(result.findings))
    render: Callable[[Sequence[Finding], Places], str] = getattr(module, function_name)
    return render(result.findings, Places(result.sources))


def _write_baseline(result: Result, chosen: str | None) -> None:
    from ptlint.filters.baseline import write_baseline

    owners: dict[str, set[str]] = {absolute(chosen): set()} if chosen else {}
    checked = result.checked_files
    for project in result.projects:
        if not (baseline := chosen or project.config.baseline):
            raise UsageError("--write-baseline needs --baseline FILE, or `baseline` in [tool.ptlint]")
        owners.setdefault(absolute(baseline), set()).update(project.files)
    for path, files in owners.items():
        findings = [finding for finding in result.findings if finding.span.path in files]
        write_baseline(path, findings, files & checked, result.sources)
        click.echo(f"Accepted {count(len(findings), 'finding')} in {printable(chosen or path)}.", err=True)
