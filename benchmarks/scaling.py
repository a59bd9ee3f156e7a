"""Times the installed ptlint on generated projects of one and ten times a size: python benchmarks/scaling.py"""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import Command, side_by_side

Files = dict[str, str]


def harness(name: str, trimmed: str = "messages[-20:]") -> str:
    return f"""
def {name}(client, questions):
    messages = []
    for question in questions:
        messages.append({{"role": "user", "content": question}})
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=99, messages=messages)
        messages.append({{"role": "assistant", "content": reply.content}})
        messages = {trimmed}
"""


def filler(number: int) -> str:
    return f"def total{number}(items):\n    return sum(item.price * {number} for item in items)\n\n"


def many_files(size: int) -> Files:
    return {"agent.py": harness("chat"), **{f"module{n}.py": filler(n) * 20 for n in range(size)}}


def one_long_file(size: int) -> Files:
    return {"agent.py": "".join(map(filler, range(size))) + harness("chat")}


def deep_call_chain(size: int) -> Files:
    steps = "".join(f"def step{n}(turns):\n    return step{n + 1}(turns)\n" for n in range(size))
    return {"agent.py": f"{steps}def step{size}(turns):\n    return turns[-20:]\n{harness('chat', 'step0(messages)')}"}


def many_requests(size: int) -> Files:
    return {"agent.py": "".join(harness(f"chat{n}") for n in range(size))}


def notebook_cells(size: int) -> Files:
    sources = [*(f"!echo {n}\n{filler(n)}" for n in range(size)), harness("chat")]
    return {"agent.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]})}


SHAPES: list[tuple[Callable[[int], Files], int]] = [
    (many_files, 1000),
    (one_long_file, 2000),
    (deep_call_chain, 50),
    (many_requests, 100),
    (notebook_cells, 200),
]


def command(files: Files, folder: Path) -> Command:
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return Command([sys.executable, "-m", "ptlint", "--no-cache", "."], folder)


def main() -> None:
    print("| Shape | Size | Time | Memory | Time at ten times the size | Memory |\n|---|---|---|---|---|---|")
    for shape, size in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            commands = [command(shape(each), Path(scratch, str(each))) for each in (size, 10 * size)]
            figures = [f"{each.seconds:.2f} s | {each.megabytes:.0f} MB" for each in side_by_side(commands, runs=3)]
        print(f"| {shape.__name__.replace('_', ' ')} | {size} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
