"""Runs a harness on the offline API before and after its fix."""

import json
import subprocess
import sys
import types
from contextlib import suppress
from textwrap import dedent, indent

import anthropic

MODEL = "claude-fable-5-1"
QUESTIONS = [f"Question {number}" for number in range(12)]

PRELUDE = f'''\
import json
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import anthropic

client = anthropic.Anthropic()
BASE = {{"model": "{MODEL}", "max_tokens": 99}}
LOOK = {{"name": "look", "description": "Look.", "input_schema": {{"type": "object"}}}}
TOUCH = {{"name": "touch", "description": "Touch.", "input_schema": {{"type": "object"}}}}
USED = json, deque, dataclass, field, Path


def results(reply):
    calls = [block for block in reply.content if block.type == "tool_use"]
    return [{{"type": "tool_result", "tool_use_id": call.id, "content": "Seen. " * 50}} for call in calls]

'''


def program(source):
    return f"{PRELUDE}\n{dedent(source).strip()}\n"


def chat(send="messages=log", before="", store="reply.content", after="", start="", top=""):
    """A chat with a local history, and a place for a fault at each step."""
    steps = [
        'log.append({"role": "user", "content": question})',
        dedent(before).strip(),
        f"reply = client.messages.create({send}, **BASE)",
        dedent(after).strip(),
        f'log.append({{"role": "assistant", "content": {store}}})',
    ]
    body = ["log = []", start, "for number, question in enumerate(questions):", _indented(steps), "return log, number"]
    return program(f"{dedent(top).strip()}\n\n\ndef main(questions):\n{_indented(body)}")


def agent(send="tools=[LOOK], messages=log", before="", after="", start="", top=""):
    """As `chat`, with rounds of tool calls for each question."""
    rounds = [
        dedent(before).strip(),
        f"reply = client.messages.create({send}, **BASE)",
        'log.append({"role": "assistant", "content": reply.content})',
        'if reply.stop_reason != "tool_use":\n    break',
        'log.append({"role": "user", "content": results(reply)})',
        dedent(after).strip(),
    ]
    steps = ['log.append({"role": "user", "content": question})', "while True:", _indented(rounds)]
    body = ["log = []", start, "for number, question in enumerate(questions):", _indented(steps), "return log, number"]
    return program(f"{dedent(top).strip()}\n\n\ndef main(questions):\n{_indented(body)}")


def _indented(parts):
    return indent("\n".join(filter(None, parts)), "    ")


def play(path, questions=QUESTIONS):
    module = sys.modules["harness"] = types.ModuleType("harness")
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
        return module.main(questions)
    finally:
        del sys.modules["harness"]


def faults(api, path, questions=QUESTIONS):
    """What goes wrong in a run: its breaks, and a request that was refused for another reason."""
    try:
        play(path, questions)
    except anthropic.BadRequestError as error:
        return [found.code for found in api.take_breaks()] or [error.message]
    return [found.code for found in api.take_breaks()]


def flake_codes(path):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F,E9", "--output-format=json", path]
    return sorted(found["code"] for found in json.loads(subprocess.run(command, capture_output=True).stdout))


def repair(workspace, api, source, code, flags=("--unsafe-fixes",), draws_fault=True):
    """Proves a fix by running the program, and returns the requests that the fixed one sends."""
    path = workspace.root / "app.py"
    workspace.write({"app.py": source})
    assert code in workspace.codes()
    with suppress(*() if draws_fault else (anthropic.BadRequestError,)):
        assert bool(faults(api, path)) == draws_fault
    flakes = flake_codes(path)
    assert workspace.codes("--fix", *flags) == []
    fixed = path.read_bytes()
    assert workspace.codes("--fix", *flags) == [] and path.read_bytes() == fixed
    assert flake_codes(path) == flakes
    assert not any(word in fixed for word in (b"ptlint", b"noqa")) and (b"drop_block" in fixed) == (
        "drop" in source.split('"')
    )
    first = len(api.requests)
    assert faults(api, path) == []
    requests = api.requests[first:]
    replays = ['"signature"' in json.dumps(request["messages"]) for request in requests[1:]]
    assert 2 * sum(replays) >= len(replays) > 0
    return requests


def refused(workspace, source, code):
    """Whether the program has the finding, with no fix, and is left as it is."""
    workspace.write({"app.py": source})
    found = [finding["fix"] for finding in workspace.report() if finding["code"] == code]
    workspace.run("--fix", "--unsafe-fixes", "--select", code)
    return found and not any(found) and (workspace.root / "app.py").read_text() == source


def texts(request, role):
    """All that the messages of one role say."""
    return json.dumps([message["content"] for message in request["messages"] if message["role"] == role])
