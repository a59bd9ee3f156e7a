"""The agent's instructions."""

from .workspace import Workspace

INSTRUCTIONS = "You answer questions about the files in one folder. Read a file before you describe it."


class Notes:
    """The project's notes are a file's text, so they go in a user turn: at first, and whenever they change."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.last_sent: str | None = None

    def news(self) -> str:
        notes = self.workspace.notes()
        if notes == self.last_sent:
            return ""
        self.last_sent = notes
        return f"<project_notes>\n{notes}\n</project_notes>\n\n"
