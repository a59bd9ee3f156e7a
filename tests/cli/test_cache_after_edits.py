"""An edit to what the analysis did not see keeps its result, and any other edit brings a new one."""

import random
import re

import pytest
from rule_examples import example
from workspace import CHECKOUT, FAULTY, SENDER, TRIMMER

from ptlint import analysis
from ptlint.flow import project
from ptlint.knowledge.catalogue import RULES

UNUSED = "def greet(name):\n    return name.title()\n\n\n"
HISTORY = f"{UNUSED}class Log:\n    def show(self):\n        print(self)\n\n\ndef trim(turns):\n    turns.pop(0)\n"
UNSIGNED = {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm", "signature": ""}]}
FILES = {"agent.py": SENDER, "history.py": HISTORY, "other.py": UNUSED}


def reports(workspace, *flags):
    return [workspace.run(*command, *flags).output for command in (["--output-format=json"], ["requests"])]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("history.py", "def trim", "# A comment.\n\n\ndef trim"),
        ("history.py", "def trim", "import os\nLIMIT = 4\n\n\ndef trim"),
        ("history.py", "def trim", "def extra():\n    return 1\n\n\ndef trim"),
        ("history.py", "return name.title()", "name = name.strip()\n    return name"),
        ("history.py", "print(self)", "print(1)\n        print(2)"),
        ("history.py", UNUSED, ""),
        ("history.py", "def trim", "# ptlint: ignore-file[PTL302]\ndef trim"),
        ("other.py", "title", "lower"),
    ],
)
def test_an_unseen_edit_is_not_analysed(workspace, analyses, path, old, new):
    workspace.write(FILES)
    workspace.run()
    workspace.write({path: FILES[path].replace(old, new)})
    cached = reports(workspace)
    assert len(analyses) == 1
    assert cached == reports(workspace, "--no-cache")


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("history.py", "pop(0)", "pop()"),
        ("history.py", "pop(0)\n", f"pop(0)\n    turns.append({UNSIGNED})\n"),
        ("history.py", "pop(0)\n", "pop(0)\n\n\ndef trim(turns):\n    pass\n"),
        ("history.py", "name.title()", "name.title("),
        ("other.py", "return name.title()", "name.messages.create(messages=name.turns[-3:])"),
    ],
)
def test_an_edit_that_matters_changes_the_report(workspace, path, old, new):
    workspace.write(FILES)
    before = reports(workspace)
    workspace.write({path: FILES[path].replace(old, new)})
    assert before != reports(workspace) == reports(workspace, "--no-cache")


def test_a_fix_follows_its_file(workspace):
    workspace.write({"agent.py": FAULTY})
    assert workspace.report()[0]["fix"]
    workspace.write({"agent.py": f"# {'wide ' * 23}\n{FAULTY}"})
    assert reports(workspace) == reports(workspace, "--no-cache")


def test_a_package_outside_the_scope_comes_into_it(workspace, analyses, monkeypatch):
    monkeypatch.setattr(project, "SMALL_PROJECT_BYTES", 0)
    monkeypatch.setattr(analysis, "FULLY_PARSED_BYTES", 0)
    sender = "def send(client, turns):\n    return client.messages.create(messages=turns)\n"
    workspace.write({"core/__init__.py": sender, "shop/__init__.py": UNUSED})
    assert workspace.codes() == []
    workspace.write({"shop/__init__.py": UNUSED * 2})
    assert (workspace.codes(), len(analyses)) == ([], 1)
    user = "from core import send\n\n\ndef ask(client, turns):\n    send(client, turns[-4:])\n"
    workspace.write({"shop/__init__.py": user})
    assert workspace.codes() == ["PTL302"]


def test_naming_other_files_reuses_the_result_unless_one_is_broken(workspace, analyses, monkeypatch):
    monkeypatch.setattr(analysis, "FULLY_PARSED_BYTES", 0)
    workspace.write({"agent.py": SENDER, "history.py": TRIMMER, "broken.py": "def f():\n    (\n", ".git/HEAD": ""})
    assert workspace.codes() == workspace.codes("history.py") == workspace.codes("agent.py") == ["PTL302"]
    assert len(analyses) == 1
    assert workspace.codes("broken.py") == ["PTL001"]


def edited(files, chance):
    """One line is taken out, or is copied from anywhere to the indent of another, or gets a new neighbour."""
    path = chance.choice([*sorted(files), *["history.py", "other.py"] * 3])
    lines = files[path].split("\n")
    at = chance.randrange(len(lines))
    indent = re.match(" *", lines[at])[0]
    copied = chance.choice("\n".join(files.values()).split("\n")).strip()
    added = [[], [indent + copied, lines[at]], ["", f"{indent}# note", lines[at]], [f"{indent}spare = 1", lines[at]]]
    lines[at : at + 1] = chance.choice(added)
    return files | {path: "\n".join(lines)}


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_give_the_uncached_result(workspace, analyses, seed):
    chance = random.Random(seed)
    agent = CHECKOUT / "examples/faulty_agent"
    files = {str(path.relative_to(agent.parent)): path.read_text() for path in agent.rglob("*.py")}
    code = chance.choice([code for code in RULES if "PTL1" < code < "PTL7"])
    files |= {"page.py": example(code, "Faulty"), "history.py": HISTORY, "other.py": UNUSED * 9}
    carried = 0
    for _ in range(15):
        workspace.write(files)
        workspace.run()
        workspace.write(edited(files, chance))
        before = len(analyses)
        cached = reports(workspace)
        carried += len(analyses) == before
        assert cached == reports(workspace, "--no-cache")
    assert carried


def test_the_analysis_reads_files_only_through_what_notes_it():
    stages = [CHECKOUT / "ptlint" / name for name in ("conversations", "checks", "flow")]
    texts = {path.name: path.read_text() for stage in stages for path in stage.rglob("*.py")}
    readers = [name for name, text in texts.items() if re.search(r"source\.(data|text|lines)\b", text)]
    assert readers == ["project.py"]
