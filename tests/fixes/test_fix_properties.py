"""Seeded mixes of faults, and the example agent."""

import importlib
import json
import random
import shutil
import subprocess
import sys

import pytest
from repairing import QUESTIONS, chat, faults, flake_codes
from workspace import CHECKOUT

from ptlint.fixes.helpers.prefix import StableTools
from ptlint.fixes.helpers.trimming import halve_tool_history

SYSTEMS = ['"Be kind."', 'f"Step {number}."', 'f"Echo {question}"']
CUTS = [("log", ""), ("log[-15:]", ""), ("log", "if len(log) > 15:\n    log = log[:2] + log[-13:]")]
STORES = [
    "reply.content",
    '[b for b in reply.content if b.type != "thinking" or b.thinking]',
    '[b for b in reply.content if b.type in ("text", "tool_use")]',
    '[b for b in reply.content if b.type in ("text", "thinking")]',
    "[{k: v for k, v in b.to_dict().items() if v} for b in reply.content]",
    'sorted(reply.content, key=lambda b: b.type == "text")',
]


def mixed(seed):
    chance = random.Random(seed)
    sent, cut = chance.choice(CUTS)
    source = chat(f"system={chance.choice(SYSTEMS)}, messages={sent}", cut, chance.choice(STORES))
    return source.replace("log", chance.choice(["log", "turns", "system", "stable_system", "kept"]))


@pytest.mark.parametrize("seed", range(20))
def test_plain_fix_brings_no_fault_and_unsafe_fixes_leave_none(workspace, claude_api, seed):
    path = workspace.root / "app.py"
    workspace.write({"app.py": mixed(seed)})
    was_faulty = bool(faults(claude_api, path))
    workspace.run("--fix")
    assert was_faulty or faults(claude_api, path) == []
    assert workspace.codes("--fix", "--unsafe-fixes") == []
    claude_api.take_breaks()
    checked = claude_api.checked
    assert faults(claude_api, path) == [] and claude_api.checked > checked
    assert QUESTIONS[-1] in json.dumps(claude_api.requests[-1]["messages"]) and flake_codes(path) == []


def random_history(chance):
    messages = []
    for number in range(chance.randint(1, 6)):
        messages.append({"role": "user", "content": f"Question {number}"})
        for step in range(chance.randint(0, 6)):
            call = f"{number}.{step}"
            messages.append({"role": "assistant", "content": [{"type": "thinking"}, {"type": "tool_use", "id": call}]})
            messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call}]})
        messages.append({"role": "assistant", "content": [{"type": "thinking"}]})
    return messages[:-1]


@pytest.mark.parametrize("seed", range(100))
def test_halving_leaves_a_history_that_the_api_takes(seed):
    chance = random.Random(seed)
    messages = random_history(chance)
    before, head = list(messages), chance.randint(0, 3)
    was_cut = halve_tool_history(messages, head, chance.randint(0, 9))
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    asked = [message for message in before if isinstance(message["content"], str)]
    assert [b["id"] for b in blocks if "id" in b] == [b["tool_use_id"] for b in blocks if "tool_use_id" in b]
    assert messages[:head] == before[:head] and messages[-1] is before[-1] and asked[-1] in messages
    assert messages[0] in asked and all(message["content"] for message in messages)
    assert was_cut == (len(messages) < len(before))
    assert {"type": "thinking"} not in blocks if was_cut else messages == before


@pytest.mark.parametrize("seed", range(30))
def test_tool_changes_are_valid_whatever_is_cut_from_the_history(seed):
    chance, stable, messages = random.Random(seed), StableTools(), []
    for _ in range(20):
        messages.append({"role": "user", "content": "Go on"})
        if chance.random() < 0.2:
            halve_tool_history(messages)
        wanted = [{"name": name, "description": chance.choice("xy")} for name in "abc" if chance.random() < 0.6]
        stable.sync(messages, wanted)
        assert stable.offered(messages) == {tool["name"]: tool for tool in wanted}
        messages.append({"role": "assistant", "content": "Done"})


def run_example(folder):
    questions = "What is here?\n/search\n" + "Go on\n" * 9
    command = [sys.executable, "-m", "faulty_agent", folder]
    return subprocess.run(command, cwd=folder, input=questions, capture_output=True, text=True).stdout


def test_the_faulty_example_is_repaired(workspace, claude_api, monkeypatch):
    shutil.copytree(CHECKOUT / "examples" / "faulty_agent", workspace.root / "faulty_agent")
    assert "This is reply" not in run_example(workspace.root) and claude_api.take_breaks()
    assert workspace.codes("--fix", "--unsafe-fixes") == []
    assert run_example(workspace.root).count("This is reply") == 10
    assert claude_api.checked > 0 and flake_codes(workspace.root) == []

    (workspace.root / "faulty_agent").rename(workspace.root / "fixed_agent")
    monkeypatch.syspath_prepend(workspace.root)
    agent = importlib.import_module("fixed_agent.agent").Agent(workspace.root)
    agent.ask("When is the release?")
    workspace.write({"NOTES.md": "The release is on Friday."})
    agent.enable_search()
    agent.ask("And now?")
    by_role = {
        role: json.dumps([m for m in claude_api.requests[-1]["messages"] if m["role"] == role])
        for role in ("user", "system")
    }
    assert "Friday" in by_role["user"] and "Friday" not in by_role["system"] and '"search"' in by_role["system"]


TYPED = """\
import anthropic
from anthropic.types import MessageParam, ToolParam

LOOK: ToolParam = {"name": "look", "input_schema": {"type": "object"}}


def main(client: anthropic.Anthropic, questions: list[str]) -> None:
    log: list[MessageParam] = []
    for number, question in enumerate(questions):
        log.append({"role": "user", "content": question})
        reply = client.messages.create(
            model="claude-fable-5-1",
            max_tokens=99,
            system=f"Step {number}.",
            tools=[{**LOOK, "description": f"Look {number}."}],
            messages=log[-9:],
        )
        log.append({"role": "assistant", "content": reply.content})
"""


def test_fixed_code_is_valid_against_the_sdks_types(workspace):
    workspace.write({"app.py": TYPED})
    assert workspace.codes() == ["PTL101", "PTL202", "PTL302"]
    assert workspace.codes("--fix", "--unsafe-fixes") == []
    checked = subprocess.run([sys.executable, "-m", "mypy", "--strict", "app.py"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
