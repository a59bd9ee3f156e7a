"""The conversation so far. It only grows; the server compacts it when it gets long."""

from .blocks import to_plain, without_blanks


class History:
    def __init__(self) -> None:
        self.messages: list[dict] = []

    def add_question(self, question: str) -> None:
        self.messages.append({"role": "user", "content": question})

    def add_reply(self, content: list) -> None:
        blocks = [to_plain(block) for block in content]
        self.messages.append({"role": "assistant", "content": without_blanks(blocks)})

    def add_results(self, results: list[dict]) -> None:
        self.messages.append({"role": "user", "content": results})

    def add_tool_changes(self, changes: list[dict]) -> None:
        if changes:
            self.messages.append({"role": "system", "content": changes})
