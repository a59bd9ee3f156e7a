"""Which of the vendors' implementations of a method a walk enters."""

from collections.abc import Sequence

from ptlint.flow.calls import Site
from ptlint.knowledge.senders import CLAUDE_ADAPTER, names_other_vendor

_MANY_VENDORS = 12


def for_claude(sites: tuple[Site, ...]) -> Sequence[Site]:
    """Of one method's implementations for several vendors, leave out those that are not for Claude."""
    if len(sites) < 2:
        return sites
    owners = {site: site.function.owner.name if site.function.owner else "" for site in sites}
    claudes = [site for site in sites if CLAUDE_ADAPTER.search(owners[site])]
    if not claudes:
        return sites
    if len(sites) >= _MANY_VENDORS:
        return claudes
    return [site for site in sites if site in claudes or not names_other_vendor(owners[site])]
