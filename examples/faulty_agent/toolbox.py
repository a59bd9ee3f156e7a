"""The agent's tools."""

from .workspace import Workspace

LIST_FILES = {"name": "list_files", "description": "List the folder's files.", "input_schema": {"type": "object"}}
READ_FILE = {
    "name": "read_file",
    "description": "Read one file.",
    "input_schema": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
}
SEARCH = {
    "name": "search",
    "description": "List the files that contain some words.",
    "input_schema": {"type": "object", "properties": {"words": {"type": "string"}}, "required": ["words"]},
}


class Toolbox:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.definitions = [LIST_FILES, READ_FILE]

    def enable_search(self) -> None:
        if SEARCH not in self.definitions:
            self.definitions.append(SEARCH)

    def run(self, name: str, arguments: dict) -> str:
        if name == "read_file":
            return self.workspace.read_file(arguments["name"])
        names = self.workspace.search(arguments["words"]) if name == "search" else self.workspace.list_files()
        return "\n".join(names) or "No files."
