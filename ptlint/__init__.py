"""A linter for the edits that break Claude's preserved thinking."""

__version__ = "0.1.0"
