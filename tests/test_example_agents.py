"""Both example agents on the offline API. Each scenario provokes one of the faulty agent's edits and no other."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import anthropic
import pytest

from ptlint.testing import redacted_thinking, text, thinking

EXAMPLES = Path(__file__).parents[1] / "examples"
PLAIN = [thinking("Some reasoning"), text("An answer")]


def notes_change(agent, api, folder):
    api.script(PLAIN, PLAIN)
    (folder / "NOTES.md").write_text("The release is planned for Monday.")
    agent.ask("When is the release?")
    (folder / "NOTES.md").write_text("The release is planned for Friday.")
    agent.ask("And now?")
    assert "Friday" in json.dumps(api.requests[-1])


def search_enabled(agent, api, folder):
    api.script(PLAIN, PLAIN)
    agent.ask("What is here?")
    agent.enable_search()
    agent.ask("Which file mentions the release?")


def long_conversation(agent, api, folder):
    for number in range(8):
        api.script(PLAIN)
        agent.ask(f"Question {number}")


def reply_with(block):
    def scenario(agent, api, folder):
        api.script([*PLAIN, block, *PLAIN], PLAIN)
        agent.ask("What is here?")
        agent.ask("Anything else?")

    return scenario


SCENARIOS = {
    "PTL101": notes_change,
    "PTL201": search_enabled,
    "PTL301": long_conversation,
    "PTL401": reply_with(thinking()),
    "PTL403": reply_with(redacted_thinking()),
}


@pytest.fixture
def new_agent(claude_api, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda package: importlib.import_module(f"{package}.agent").Agent(tmp_path)


@pytest.mark.parametrize("code", SCENARIOS)
def test_the_faulty_agent_draws_each_fault(claude_api, new_agent, tmp_path, code):
    with pytest.raises(anthropic.BadRequestError):
        SCENARIOS[code](new_agent("faulty_agent"), claude_api, tmp_path)
    assert [found.code for found in claude_api.take_breaks()] == [code]


@pytest.mark.parametrize("code", SCENARIOS)
def test_the_append_only_agent_draws_none(claude_api, new_agent, tmp_path, code):
    SCENARIOS[code](new_agent("append_only_agent"), claude_api, tmp_path)
    assert claude_api.breaks == []
    assert claude_api.checked > 0


@pytest.mark.parametrize(("package", "answers", "breaks"), [("faulty_agent", 0, 1), ("append_only_agent", 8, 0)])
def test_as_programs_with_tool_calls(claude_api, tmp_path, package, answers, breaks):
    questions = "What is here?\n/search\n" + "Go on\n" * 7
    command = [sys.executable, "-m", package, tmp_path]
    done = subprocess.run(command, cwd=EXAMPLES, input=questions, capture_output=True, text=True)
    assert (done.stdout.count("This is reply"), len(claude_api.take_breaks())) == (answers, breaks)


def test_the_linter_finds_the_same_five_edits_and_none_in_the_append_only_agent():
    command = [sys.executable, "-m", "ptlint", "--no-cache", "--output-format=json", EXAMPLES]
    findings = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    assert sorted((found["code"], Path(found["filename"]).relative_to(EXAMPLES).as_posix()) for found in findings) == [
        ("PTL101", "faulty_agent/agent.py"),
        ("PTL201", "faulty_agent/toolbox.py"),
        ("PTL301", "faulty_agent/history.py"),
        ("PTL401", "faulty_agent/blocks.py"),
        ("PTL403", "faulty_agent/blocks.py"),
    ]
