"""Reads questions from standard input. `/search` gives the agent a search tool."""

import sys
from pathlib import Path

from .agent import Agent


def main() -> None:
    agent = Agent(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
    for line in sys.stdin:
        if line.strip() == "/search":
            agent.enable_search()
        elif line.strip():
            print(agent.ask(line.strip()), flush=True)


if __name__ == "__main__":
    main()
