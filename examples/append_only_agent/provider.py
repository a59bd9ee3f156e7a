"""The one place that talks to the API."""

import anthropic

BETAS = ["compact-2026-01-12", "mid-conversation-tool-changes-2026-07-01"]
COMPACT_WHEN_LONG = {"edits": [{"type": "compact_20260112"}]}


class Claude:
    def __init__(self, model: str = "claude-fable-5-1") -> None:
        self.client = anthropic.Anthropic()
        self.model = model

    def complete(self, system: str, tools: list[dict], messages: list[dict]):
        request = {"model": self.model, "max_tokens": 4096, "system": system, "tools": tools, "messages": messages}
        return self.client.beta.messages.create(**request, betas=BETAS, context_management=COMPACT_WHEN_LONG)
