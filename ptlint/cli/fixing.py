"""`--fix` and `--diff`."""

import os
import sys
from collections.abc import Mapping

import click

from ptlint.cli.inputs import Inputs, Job
from ptlint.files.projects import absolute, find_projects
from ptlint.files.reading import read_content
from ptlint.fixer import Fixed, fix, paths_of
from ptlint.fixes.saving import NotSaved, joined, save
from ptlint.linter import Options, Result
from ptlint.report.diff import unified
from ptlint.report.escaping import printable
from ptlint.report.summary import count


def apply_fixes(inputs: Inputs, options: Options, unsafe: bool) -> Result:
    """What is left afterwards. Fixed standard input goes to standard output."""
    job = inputs.job(options)
    old, fixed = _fix(job, unsafe)
    saved = set(old)
    if job.buffers:
        click.echo(b"".join(fixed.contents.values()), nl=False)
    else:
        for group in joined(map(paths_of, fixed.applied)):
            try:
                save(group, old, fixed.contents)
            except NotSaved as error:
                click.echo(f"{_name(error.path)} {error.reason}; its fixes were left out.", err=True)
                saved -= group
    if applied := [finding for finding in fixed.applied if paths_of(finding) <= saved]:
        click.echo(f"Applied {_tally(len(applied), set().union(*map(paths_of, applied)))}.", err=True)
    return fixed.result if len(saved) == len(old) else job.lint({})


def show_diff(inputs: Inputs, options: Options, unsafe: bool) -> bool:
    """Whether there is anything to change."""
    old, fixed = _fix(inputs.job(options), unsafe)
    changed = sorted(path for path in old if fixed.contents[path] != old[path])
    for path in changed:
        diff = unified(os.path.relpath(path).replace(os.sep, "/"), old[path], fixed.contents[path])
        is_shown = sys.stdout.isatty()
        click.echo(
            "\n".join(map(printable, diff.decode(errors="replace").splitlines())) if is_shown else diff, nl=is_shown
        )
    click.echo(f"Would apply {_tally(len(fixed.applied), set(changed))}." if changed else "Nothing to fix.", err=True)
    if not unsafe and (more := sum(bool(finding.fix) for finding in fixed.result.findings)):
        click.echo(f"{more:,} more with --unsafe-fixes.", err=True)
    return bool(changed)


def _fix(job: Job, unsafe: bool) -> tuple[Mapping[str, bytes], Fixed]:
    old = {absolute(path): content for path, content in job.buffers.items()} or _snapshot(job)
    fixed = fix(job.lint, old, unsafe)
    for (path, code, _), why in fixed.withdrawn.items():
        click.echo(f"The fix for {code} in {_name(path)} was left out: {printable(why)}.", err=True)
    return old, fixed


def _snapshot(job: Job) -> dict[str, bytes]:
    """Read once, so that the edits are made to the very text that was analysed."""
    projects = find_projects(job.paths, {}, job.options.config, job.options.force_exclude)
    contents = {path: read_content(path) for project in projects if project.targets for path in project.files}
    return {path: content for path, content in contents.items() if isinstance(content, bytes)}


def _name(path: str) -> str:
    return printable(os.path.relpath(path))


def _tally(fixes: int, paths: set[str]) -> str:
    return f"{fixes:,} {'fix' if fixes == 1 else 'fixes'} to {count(len(paths), 'file')}"
