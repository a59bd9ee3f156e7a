"""The check itself: does each thinking block in a request still follow what it was made from?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ptlint.knowledge import api
from ptlint.runtime import diagnosis, shape
from ptlint.runtime.breaks import Break, Change, Effect
from ptlint.runtime.excerpts import excerpt, first_difference
from ptlint.runtime.ledger import Binding, Context, Ledger, Summary
from ptlint.runtime.prompt import START, Item, Prompt, running_digests
from ptlint.runtime.request import Json, Request

_COMPACTIONS_FOLLOWED = 32  # a turn is taken not to be kept through more compactions than this
_GAP_FOLLOWED = 64


class Mismatch(NamedTuple):
    position: int  # in the prompt's items
    binding: Binding
    previous: bytes  # signature of the thinking block that stands before it now


@dataclass
class Outcome:
    refusal: Change | None = None  # a 400 in every mode
    mismatches: list[Mismatch] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # path and reason of each block dropped quietly
    replayed: int = 0
    checked: int = 0  # replayed blocks whose prefix was compared
    last_thinking: bytes = b""


class Check:
    """One request, held against the ledger."""

    def __init__(self, ledger: Ledger, request: Request) -> None:
        self.ledger, self.request = ledger, request
        self.prompt = Prompt(request.body)
        self._expansions: dict[bytes, list[bytes]] = {}

    @property
    def summary(self) -> Summary | None:
        block = self.prompt.compaction
        return self.ledger.summary(block.signature) if block and block.signature else None

    def prefixes_from(self, covered: bytes) -> list[bytes]:
        """The prefix before each item, with the summarised turns put back in place of the compaction block."""
        if covered not in self._expansions:
            self._expansions[covered] = [START, *running_digests(covered, self.prompt.items[1:])]
        return self._expansions[covered]

    @cached_property
    def outcome(self) -> Outcome:
        outcome = Outcome(refusal=shape.refused_setting(self.request))
        if self.request.continues_thread:
            return outcome
        last_checked = b""
        for position, item in enumerate(self.prompt.items):
            if not item.is_thinking:
                continue
            outcome.replayed += 1
            binding = self.ledger.binding(item.signature)
            if binding is None or binding.digest != item.digest:
                outcome.refusal = outcome.refusal or _invalid_signature(item, binding)
                continue
            made = binding.context
            if reason := self._skip_reason(made):
                outcome.skipped.append((item.path, reason))
            elif api.runs_check(self.request.model) and api.runs_check(made.model):
                outcome.checked += 1
                chained = not last_checked or made.previous in (last_checked, outcome.last_thinking)
                if not (chained and self._prefix_holds(made, position)):
                    outcome.mismatches.append(Mismatch(position, binding, outcome.last_thinking))
                    continue
                last_checked = item.signature
            outcome.last_thinking = item.signature
        if self.request.compacts:  # what compaction breaks shows only in the next ordinary request
            outcome.mismatches.clear()
        outcome.refusal = outcome.refusal or self._altered_compaction()
        return outcome

    def breaks(self, enforced: bool = True) -> list[Break]:
        """What is wrong with the request. `enforced` is whether the account rejects a mismatch by default."""
        number, outcome = self.request.number, self.outcome
        if outcome.refusal:
            of_a_block = outcome.refusal.code.startswith("PTL4")
            return [Break(number, outcome.refusal, lost=(outcome.refusal.path,) if of_a_block else ())]
        found = []
        if outcome.mismatches:
            first = outcome.mismatches[0]
            lost = tuple(self.prompt.items[mismatch.position].path for mismatch in outcome.mismatches)
            found.append(
                Break(number, self._diagnose(first), self._effect(enforced), lost, first.binding.context.request)
            )
            if found[0].effect is Effect.REJECTED:
                return found
        if self.request.generates and not self.request.continues_thread:
            found += [Break(number, change) for change in [shape.broken_tool_round(self.request)] if change]
        return found

    def context(self) -> Context:
        """Keep the prompt, and give what a reply to it is bound to."""
        request, prompt = self.request, self.prompt
        self.ledger.keep_prompt(prompt)
        previous = self.outcome.last_thinking
        return Context(
            request.number, request.model, request.account, prompt.head, prompt.root, prompt.prefixes[-1], previous
        )

    def new_summary(self) -> Summary:
        """Keep the prompt, and give what a compaction block that answers it stands for."""
        prompt, earlier = self.prompt, self.summary
        self.ledger.keep_prompt(prompt)
        covered = {prompt.root: prompt.prefixes[-1]}
        if earlier and not self._broken_condition(earlier):
            for root, prefix in list(earlier.covered.items())[:_COMPACTIONS_FOLLOWED]:
                covered[root] = self.ledger.keep_items(prefix, prompt.items[1:])
        last_role = prompt.items[-1].role if prompt.items else ""
        return Summary(self.request.number, self.request.model, prompt.head, last_role, covered)

    def bind_reply(self, content: Sequence[Json], model: str) -> None:
        """Enter the reply that `model` gave into the ledger."""
        messages = self.request.body["messages"]
        index = len(messages) - (bool(messages) and messages[-1]["role"] == "assistant")
        items = list(self.prompt.message_items({"role": "assistant", "content": list(content)}, index))
        if not self.request.compacts:
            self.ledger.bind_reply(self.context()._replace(model=model), items)
        elif items and items[0].kind == "compaction":
            self.ledger.bind_summary(items[0], self.new_summary())

    def _effect(self, enforced: bool) -> Effect:
        behavior = (self.request.binding or {}).get(api.MISMATCH_KEY)
        if behavior == "drop_block":
            return Effect.DROPPED
        return Effect.REJECTED if behavior or enforced else Effect.ALLOWED

    def _skip_reason(self, made: Context) -> str | None:
        if not api.reads_thinking_of(self.request.model, made.model):
            return "model_binding_mismatch"
        if made.account != self.request.account and api.binds_to_account(made.model):
            return "organization_binding_mismatch"
        return None

    def _prefix_holds(self, made: Context, position: int) -> bool:
        if made.head != self.prompt.head:
            return False
        if made.root == self.prompt.root:
            return made.prefix == self.prompt.prefixes[position]
        summary = self.summary
        if summary is None or self._broken_condition(summary):
            return False
        if not summary.covered:  # the compaction request was not captured, so nothing can be said against it
            return True
        return made.root in summary.covered and made.prefix == self.prefixes_from(summary.covered[made.root])[position]

    def _broken_condition(self, summary: Summary) -> Change | None:
        """Why no turn kept after this compaction holds, whatever it contains."""
        prompt = self.prompt
        if not api.runs_check(summary.model):
            message = f"request {summary.request} compacted on a model that does not run the check"
            return Change("PTL501", message, "model", excerpt(self.request.model), excerpt(summary.model))
        for name, sent, compacted in zip(("system", "tools"), prompt.head, summary.head, strict=True):
            if sent != compacted:
                text, other = getattr(prompt, name), self.ledger.text(compacted)
                change = (
                    diagnosis.tools_change(text, other) if name == "tools" else diagnosis.system_change(text, other, ())
                )
                return change._replace(
                    code="PTL501", message=f"request {summary.request} compacted with other `{name}`"
                )
        if len(prompt.items) > 1 and (kept := prompt.items[1]).role in ("system", summary.last_role):
            message = f"the first kept message has the role `{kept.role}`, so it joins the summarised turns"
            return Change("PTL502", message, *first_difference(None, kept.block, kept.path))
        return None

    def _altered_compaction(self) -> Change | None:
        block, summary = self.prompt.compaction, self.summary
        if block and summary and summary.digest != block.digest:
            return Change("PTL502", "the compaction block is not as it was returned", block.path)
        return None

    def _diagnose(self, mismatch: Mismatch) -> Change:
        made, prompt, ledger = mismatch.binding.context, self.prompt, self.ledger
        rest = prompt.items[mismatch.position :]
        if made.head.system != prompt.head.system:
            return diagnosis.system_change(ledger.text(made.head.system), prompt.system, ledger.items(made.prefix))
        if made.head.tools != prompt.head.tools:
            return diagnosis.tools_change(ledger.text(made.head.tools), prompt.tools)
        if self._prefix_holds(made, mismatch.position):
            return diagnosis.gap_change(self._missing_thinking(mismatch), mismatch.binding, rest[0])
        sent = [item for item in prompt.items[: mismatch.position] if not item.is_thinking]
        if prompt.compaction and made.root != prompt.root:
            return self._diagnose_kept_turn(made, sent, rest)
        return diagnosis.history_change(ledger.items(made.prefix), sent, rest)

    def _diagnose_kept_turn(self, made: Context, sent: list[Item], rest: list[Item]) -> Change:
        summary = self.summary
        if summary is None:
            message = "thinking is kept after a compaction block that on-demand compaction did not sign"
            return Change("PTL502", message, *first_difference(None, sent[0].block, sent[0].path))
        if condition := self._broken_condition(summary):
            return condition
        if made.root not in summary.covered:
            return Change("PTL501", "an earlier compaction did not meet the conditions for kept thinking", sent[0].path)
        before, summarised = self.ledger.items(made.prefix), self.ledger.items(summary.covered[made.root])
        after = summarised + sent[1:]
        change = diagnosis.history_change(before, after, rest)
        if diagnosis.common_length(before, after) > len(summarised):
            return change
        message = f"the kept turns do not follow on from what request {summary.request} summarised"
        return change._replace(code="PTL502", message=message, path=(*sent, *rest)[1].path)

    def _missing_thinking(self, mismatch: Mismatch) -> list[Binding]:
        missing: list[Binding] = []
        signature = mismatch.binding.context.previous
        while signature != mismatch.previous and len(missing) < _GAP_FOLLOWED:
            if (binding := self.ledger.binding(signature)) is None:
                return []
            missing.append(binding)
            signature = binding.context.previous
        return missing


def _invalid_signature(item: Item, binding: Binding | None) -> Change:
    block = item.block
    required = ("data",) if item.kind == "redacted_thinking" else ("signature", "thinking")
    shown = (item.path, None, excerpt(block))
    if missing := [key for key in required if key not in block]:
        return Change("PTL403", f"a `{item.kind}` block has lost its `{missing[0]}` key", *shown)
    if not item.signature:
        return Change("PTL406", f"a `{item.kind}` block has an empty `{required[0]}`", *shown)
    if binding is None:
        return Change("PTL407", f"a `{item.kind}` block has a `{required[0]}` that the API did not issue", *shown)
    return Change("PTL405", f"a `{item.kind}` block is not as it was returned", *shown)
