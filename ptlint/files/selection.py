"""Which rules are on: codes, names and prefixes, combined as ruff combines them."""

from typing import NamedTuple

from ptlint.errors import UsageError, nearest_hint
from ptlint.knowledge.catalogue import RULES

_CODES_BY_NAME = {rule.name: code for code, rule in RULES.items()}


class Selection(NamedTuple):
    """Prefixes of codes, from the configuration or from the command line."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


def rule_prefix(selector: str) -> str:
    """The start of the codes that a code, a name, a prefix or `ALL` stands for."""
    prefix = "" if selector.upper() == "ALL" else _CODES_BY_NAME.get(selector.lower(), selector.upper())
    if not selector or not any(code.startswith(prefix) for code in RULES):
        raise UsageError(f"unknown rule `{selector}`{nearest_hint(selector, [*RULES, *_CODES_BY_NAME])}")
    return prefix


def enabled_codes(*layers: Selection) -> frozenset[str]:
    """A later layer overrides an earlier one. Within a layer the longest prefix wins, and `ignore` wins a tie."""
    enabled = {code for code, rule in RULES.items() if rule.on_by_default}
    for layer in layers:
        if layer.select is not None:
            enabled = set()
        steps = [(prefix, True) for prefix in (*(layer.select or ()), *layer.extend_select)]
        steps += [(prefix, False) for prefix in layer.ignore]
        for prefix, on in sorted(steps, key=lambda step: len(step[0])):
            codes = {code for code in RULES if code.startswith(prefix)}
            enabled = enabled | codes if on else enabled - codes
    return frozenset(enabled)
