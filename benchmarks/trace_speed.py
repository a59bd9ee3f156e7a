"""Times `ptlint trace` on generated captures: python benchmarks/trace_speed.py MEGABYTES..."""

import base64
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CONVERSATIONS_AT_ONCE = 20


class Shape(NamedTuple):
    name: str
    turns: int
    words: int  # in a message
    volatile_system: bool = False


SHAPES = (
    Shape("50-turn conversations", turns=50, words=100),
    Shape("the same, a break in every request", turns=50, words=100, volatile_system=True),
    Shape("3-turn conversations", turns=3, words=15),
)


def request_bodies(shape: Shape) -> Iterator[str]:
    chance = random.Random(0)
    vocabulary = [f"word{number}" for number in range(5000)]

    def words(count: int) -> str:
        return " ".join(chance.choices(vocabulary, k=count))

    system = words(5 * shape.words)
    histories: list[list[str]] = [[] for _ in range(CONVERSATIONS_AT_ONCE)]
    while True:
        history = chance.choice(histories)
        if len(history) >= 2 * shape.turns - 1:
            history.clear()
        if history:
            signature = base64.b64encode(chance.randbytes(6 * shape.words)).decode()
            blocks = [
                {"type": "thinking", "thinking": "", "signature": signature},
                {"type": "text", "text": words(shape.words)},
            ]
            history.append(json.dumps({"role": "assistant", "content": blocks}))
        history.append(json.dumps({"role": "user", "content": words(shape.words)}))
        prompt = f"{system} {words(2)}" if shape.volatile_system else system
        yield f'{{"model":"claude-fable-5-1","max_tokens":9,"system":"{prompt}","messages":[{",".join(history)}]}}\n'


def measure(shape: Shape, megabytes: int, folder: Path) -> str:
    capture, report = folder / "capture.jsonl", folder / "report.txt"
    with capture.open("wb") as file:
        for body in request_bodies(shape):
            file.write(body.encode())
            if file.tell() >= megabytes * 1_000_000:
                break
    with report.open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "ptlint", "trace", capture], stdout=output)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - started
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    with report.open(encoding="utf-8") as lines:
        summary = next(line for line in lines if line.startswith("Checked"))
    return f"{shape.name}, {megabytes} MB: {seconds:.1f} s, {peak:.0f} MB of memory. {summary.strip()}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for each in SHAPES:
            for size in sys.argv[1:] or ["100"]:
                print(measure(each, int(size), Path(scratch)), flush=True)
