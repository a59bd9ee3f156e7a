"""The conversation so far."""

from .blocks import to_plain, without_blanks

MAX_QUESTIONS = 6


class History:
    def __init__(self) -> None:
        self.messages: list[dict] = []

    def add_question(self, question: str) -> None:
        self.make_room()
        self.messages.append({"role": "user", "content": question})

    def add_reply(self, content: list) -> None:
        blocks = [to_plain(block) for block in content]
        self.messages.append({"role": "assistant", "content": without_blanks(blocks)})

    def add_results(self, results: list[dict]) -> None:
        self.messages.append({"role": "user", "content": results})

    def make_room(self) -> None:
        """Keep the opening exchange, which states the task, and the latest ones."""
        starts = [index for index, message in enumerate(self.messages) if is_question(message)]
        if len(starts) >= MAX_QUESTIONS:
            del self.messages[starts[1] : starts[2]]


def is_question(message: dict) -> bool:
    return message["role"] == "user" and isinstance(message["content"], str)
