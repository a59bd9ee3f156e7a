"""The loop: ask, run the tools that Claude calls, and go on until it answers."""

from pathlib import Path

from .history import History
from .prompt import INSTRUCTIONS, Notes
from .provider import Claude
from .toolbox import Toolbox
from .workspace import Workspace


class Agent:
    def __init__(self, root: Path) -> None:
        self.workspace = Workspace(root)
        self.notes = Notes(self.workspace)
        self.toolbox = Toolbox(self.workspace)
        self.history = History()
        self.claude = Claude()

    def enable_search(self) -> None:
        self.toolbox.enable_search()

    def ask(self, question: str) -> str:
        self.history.add_question(self.notes.news() + question)
        self.history.add_tool_changes(self.toolbox.take_changes())
        while True:
            reply = self.claude.complete(INSTRUCTIONS, self.toolbox.definitions, self.history.messages)
            self.history.add_reply(reply.content)
            calls = [block for block in reply.content if block.type == "tool_use"]
            if not calls:
                return "\n".join(block.text for block in reply.content if block.type == "text")
            self.history.add_results([self.result_of(call) for call in calls])

    def result_of(self, call) -> dict:
        return {"type": "tool_result", "tool_use_id": call.id, "content": self.toolbox.run(call.name, call.input)}
