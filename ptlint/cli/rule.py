"""`ptlint rule [CODE_OR_NAME]`: the rules' pages."""

import click

from ptlint.files.selection import rule_prefix
from ptlint.knowledge.catalogue import RULES
from ptlint.report.rule_pages import page


@click.command()
@click.argument("code_or_name", default="ALL")
def rule(code_or_name: str) -> None:
    """Print the page of a rule. Without one, or given a prefix such as PTL3, list the rules."""
    prefix = rule_prefix(code_or_name)
    if prefix in RULES:
        click.echo(page(prefix), nl=False)
        return
    for code, each in RULES.items():
        if code.startswith(prefix):
            click.echo(f"{code}  {each.name}{'' if each.on_by_default else '  (off by default)'}")
