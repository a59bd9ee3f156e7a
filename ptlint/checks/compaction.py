"""PTL309 and PTL5xx: the conditions under which kept turns survive an on-demand compaction."""

from collections.abc import Iterator

from ptlint.checks.problem import Problem, path_to_request
from ptlint.conversations.conversation import Conversation
from ptlint.facts.describe import quote
from ptlint.knowledge.api import runs_check


def compaction_mid_tool_round(conversation: Conversation) -> Iterator[Problem]:
    for fact in conversation.compaction.occasions() or conversation.compaction.summaries():
        if results := conversation.rounds.results_after(fact):
            message = "This compaction runs after a `tool_use` and before its `tool_result` is added"
            yield Problem("PTL309", fact, message, ((results, "the results are added only here"),))


def compaction_model(conversation: Conversation) -> Iterator[Problem]:
    compaction = conversation.compaction
    if not compaction.requests or not compaction.keeps_turns:
        return
    others = [each for each in conversation.requests if each not in compaction.requests]
    usual = {model for request in others for model, _ in conversation.controls.models(request)}
    for request in compaction.requests:
        for model, value in conversation.controls.models(request):
            if not runs_check(model) and model not in usual:
                message = (
                    f"Compacting on `{model}`, which does not run the check, invalidates the thinking of the kept turns"
                )
                yield Problem("PTL501", request.where("model"), message, ((value, "the model"),))


def compaction_seam(conversation: Conversation) -> Iterator[Problem]:
    compaction = conversation.compaction
    for seam in compaction.seams:
        steps = path_to_request(conversation, seam.flow, "messages")
        for fact in compaction.intruders(seam)[:1]:
            yield Problem("PTL502", fact, f"{quote(fact)} comes between the compaction block and the kept turns", steps)
        if seam.cut and (head := compaction.summarised_elsewhere(seam.cut)):
            kept = f"The kept turns {quote(seam.cut)}" if seam.cut.lower else "The kept turns"
            message = f"{kept} do not start where the summarised ones {quote(head)} end"
            yield Problem("PTL502", seam.cut, message, ((head, "summarised"), *steps))
    for block in compaction.rebuilt_blocks():
        yield Problem("PTL502", block, "This compaction block is rebuilt from its text, without its signature")
