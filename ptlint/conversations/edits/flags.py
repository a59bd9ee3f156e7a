"""Marks that are seen to be put on a message once it has aged, or say so by their name."""

import re
from collections.abc import Container

from ptlint.conversations.timing.expressions import close_operands
from ptlint.conversations.timing.positions import Condition
from ptlint.facts.records import Field

_AGED = re.compile(r"compacted|pruned|evicted|elided|masked|stubbed|stale|superseded|summari[sz]ed|condensed|expired")


def reads_late_mark(conditions: list[Condition], known: Container[object] = ()) -> bool:
    parts = (part for guard, _ in conditions for part in close_operands(guard.test))
    return any(isinstance(part, Field) and (part.key in known or _AGED.search(part.key)) for part in parts)
