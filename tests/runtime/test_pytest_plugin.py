"""The fixture, in a user's own pytest run."""

import os
import subprocess
import sys

import pytest

HARNESS = """\
import anthropic

client = None


def chat(systems, keep=lambda content: content):
    messages = []
    for system in systems:
        messages.append({"role": "user", "content": "Go on"})
        reply = (client or anthropic.Anthropic()).messages.create(
            model="claude-fable-5-1", max_tokens=10, system=system, messages=messages
        )
        messages.append({"role": "assistant", "content": keep(reply.content)})
"""

TESTS = """\
import contextlib, subprocess, sys
from harness import chat

def test_sound(claude_api):
    chat("AAA")

def test_raised(claude_api):
    chat("AB")

def test_swallowed(claude_api):
    with contextlib.suppress(Exception):
        chat("AB")

def test_in_a_child_process(claude_api):
    subprocess.run([sys.executable, "-c", "import harness; harness.chat('AB')"])

def test_expected(claude_api):
    with contextlib.suppress(Exception):
        chat("AB")
    assert claude_api.take_breaks()

def test_text_only(claude_api):
    chat("AB", keep=lambda content: content[-1].text)
"""


def run_pytest(folder, **files):
    for name, source in files.items():
        (folder / f"{name}.py").write_text(source)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC")}
    command = [sys.executable, "-m", "pytest", "-rA", "--tb=short", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return run_pytest(tmp_path_factory.mktemp("project"), harness=HARNESS, test_agent=TESTS)


def test_a_break_fails_the_test_even_when_it_is_swallowed(output):
    assert "3 failed, 3 passed" in output
    for name in ("raised", "swallowed", "in_a_child_process"):
        assert f"FAILED test_agent.py::test_{name}" in output


def test_the_failure_explains_the_break_and_names_the_sending_line(output):
    failures = output.partition("warnings summary")[0]
    assert failures.count("PTL102 system-changed") == 3
    assert failures.count("at: harness.py:10 (request 2, compared with request 1)") == 2


def test_a_test_that_replays_no_thinking_gets_a_warning(output):
    assert "NothingCheckedWarning: replies were replayed without their thinking" in output
    assert "1 warning" in output


def test_the_ini_option_reaches_a_client_made_at_import(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nptlint_offline = true\n")
    harness = HARNESS.replace(
        "client = None", "client = anthropic.Anthropic()\nassert client.base_url.host == '127.0.0.1'"
    )
    assert "3 failed, 3 passed" in run_pytest(tmp_path, harness=harness, test_agent=TESTS)


def test_a_run_that_does_not_use_it_loads_only_the_plugin(tmp_path):
    test = """\
import sys

def test_modules():
    loaded = {name for name in sys.modules if name.startswith(("ptlint", "anthropic"))}
    assert loaded == {"ptlint", "ptlint.pytest_plugin"}
"""
    assert "1 passed" in run_pytest(tmp_path, test_other=test)
