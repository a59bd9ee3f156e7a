"""The agent's instructions."""

from .workspace import Workspace

INSTRUCTIONS = "You answer questions about the files in one folder. Read a file before you describe it."


def system_prompt(workspace: Workspace) -> str:
    return f"{INSTRUCTIONS}\n\n<project_notes>\n{workspace.notes()}\n</project_notes>"
