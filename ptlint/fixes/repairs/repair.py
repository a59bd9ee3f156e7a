"""What a repair is given, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.fixes.editing.patch import Patch


class Offer(NamedTuple):
    action: str
    risk: str | None = None  # what else changes, which makes the fix unsafe


# Writes its edits into the patch, or raises `NoFix`.
Repair = Callable[[Conversation, Problem, Patch], Offer]
