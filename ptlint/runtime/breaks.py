"""A break: what a request did wrong, what that costs, and how it is told to the user."""

from enum import StrEnum
from typing import NamedTuple

from ptlint.knowledge.catalogue import RULES
from ptlint.report.escaping import printable


class Change(NamedTuple):
    """What is wrong, under the rule that describes it best."""

    code: str
    message: str
    path: str
    before: str | None = None  # a short excerpt
    after: str | None = None


class Effect(StrEnum):
    REJECTED = "rejected"
    DROPPED = "dropped"
    ALLOWED = "allowed"


_CONSEQUENCES = {
    Effect.REJECTED: "the API answers 400",
    Effect.DROPPED: "the API drops them and goes on",
    Effect.ALLOWED: "this account lets them through; a newer one gets a 400",
}


class Break(NamedTuple):
    request: int
    change: Change
    effect: Effect = Effect.REJECTED
    lost: tuple[str, ...] = ()  # paths of the thinking blocks that fail
    origin: int | None = None  # the request that made the first of them
    sent_from: str | None = None

    @property
    def code(self) -> str:
        return self.change.code

    @property
    def is_accepted_remedy(self) -> bool:
        """`drop_block` is the documented way to keep turns after a summary that the client wrote."""
        return self.code == "PTL303" and self.effect is Effect.DROPPED

    def __str__(self) -> str:
        return self.explain()

    def explain(self, note: str | None = None) -> str:
        change, rule = self.change, RULES[self.code]
        request = f"request {self.request}"
        if self.origin not in (None, self.request):
            request += f", compared with request {self.origin}"
        cost = _CONSEQUENCES[self.effect]
        if self.lost:
            cost = f"{counted(len(self.lost), 'thinking block')} lost, from {self.lost[0]}; {cost}"
        rows = {
            "at": f"{self.sent_from} ({request})" if self.sent_from else request,
            "path": change.path,
            "before": change.before,
            "after": change.after,
            "cost": cost,
            "note": note,
            "help": rule.advice,
            "see": rule.url,
        }
        lines = [f"{rule.code} {rule.name}: {change.message}"]
        lines += [f"  {label:>6}: {value}" for label, value in rows.items() if value is not None]
        return "\n".join(map(printable, lines))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
