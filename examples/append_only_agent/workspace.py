"""The folder that the agent may read."""

from pathlib import Path

MAX_CHARACTERS = 20_000


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def notes(self) -> str:
        path = self.root / "NOTES.md"
        return path.read_text(encoding="utf-8") if path.exists() else "(none)"

    def list_files(self) -> list[str]:
        return sorted(path.name for path in self.root.iterdir() if path.is_file() and not path.name.startswith("."))

    def read_file(self, name: str) -> str:
        if name not in self.list_files():
            return f"There is no file {name}."
        return (self.root / name).read_text(encoding="utf-8", errors="replace")[:MAX_CHARACTERS]

    def search(self, words: str) -> list[str]:
        return [name for name in self.list_files() if words in self.read_file(name)]
