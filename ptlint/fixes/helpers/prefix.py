"""Helpers that keep the start of a request as it was first sent."""

from copy import deepcopy
from typing import Any

# Copied code must fit the 88 columns that most projects allow.
# fmt: off


def prompt_lines(prompt: Any) -> list[str]:
    """The lines of a string, a text block, a message, or a list of these."""
    if isinstance(prompt, str):
        return prompt.splitlines()
    if isinstance(prompt, dict):
        return prompt_lines(prompt.get("text") or prompt.get("content") or "")
    return [line for part in prompt for line in prompt_lines(part)]


class StablePrompt:
    """Keeps a prompt as first sent, since editing it voids earlier thinking."""

    HEADING = "The system prompt as it is now, compared with its first version:"

    def __init__(self) -> None:
        self.first: Any = None

    def sync(self, messages: list[Any], prompt: Any) -> Any:
        """Append a note if the prompt has changed, and return its first version."""
        sent = self.first if len(messages) > 1 else None  # a new history starts afresh
        if sent is None:
            self.first = deepcopy(prompt)
        old, new = prompt_lines(self.first), prompt_lines(prompt)
        changes = [f"Removed: {line}" for line in old if line not in new]
        changes += [f"Added: {line}" for line in new if line not in old]
        note = "\n".join([self.HEADING, *(changes or ["No changes."])])
        told = [prompt_lines(m) for m in messages if m["role"] == "system"]
        told = [lines for lines in told if lines[:1] == [self.HEADING]]
        is_news = told[-1] != note.splitlines() if told else bool(changes)
        if is_news and messages[-1]["role"] != "assistant":
            messages.append({"role": "system", "content": note})
        return self.first


def state_instructions(messages: list[Any], instructions: Any) -> None:
    """Append changed instructions, since editing `system` voids earlier thinking."""
    told = [m["content"] for m in messages if m["role"] == "system"]
    if told[-1:] != [instructions]:
        messages.append({"role": "system", "content": instructions})


class StableTools:
    """Keeps `tools` as first sent, since editing them voids earlier thinking."""

    def __init__(self) -> None:
        self.first: Any = None

    def sync(self, messages: list[Any], tools: Any) -> Any:
        """Append any additions and removals, and return the first tools."""
        wanted = {tool["name"]: deepcopy(tool) for tool in tools or []}
        sent = self.first if len(messages) > 1 else None  # a new history starts afresh
        if sent is None:
            self.first = list(wanted.values())
        offered = self.offered(messages)
        changes: list[Any] = [
            {"type": "tool_removal", "tool": {"type": "tool_reference", "name": name}}
            for name, tool in offered.items()
            if wanted.get(name) != tool
        ]
        for name, tool in wanted.items():
            if offered.get(name) != tool:
                inline = {"type": "tool_definition", "definition": tool}
                changes.append({"type": "tool_addition", "tool": inline})
        if changes and messages[-1]["role"] != "assistant":
            messages.append({"role": "system", "content": changes})
        return self.first

    def offered(self, messages: list[Any]) -> dict[str, Any]:
        """The tools that the model has at the end of these messages, by name."""
        tools = {tool["name"]: tool for tool in self.first}
        for message in messages:
            if message["role"] == "system" and isinstance(message["content"], list):
                for block in message["content"]:
                    if block["type"] == "tool_addition":
                        tool = block["tool"]["definition"]
                        tools[tool["name"]] = tool
                    elif block["type"] == "tool_removal":
                        tools.pop(block["tool"]["name"], None)
        return tools
