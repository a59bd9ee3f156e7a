"""The one place that talks to the API."""

import anthropic


class Claude:
    def __init__(self, model: str = "claude-fable-5-1") -> None:
        self.client = anthropic.Anthropic()
        self.model = model

    def complete(self, system: str, tools: list[dict], messages: list[dict]):
        request = {"model": self.model, "max_tokens": 4096, "system": system, "tools": tools, "messages": messages}
        return self.client.messages.create(**request)
