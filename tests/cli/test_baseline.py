import json

import pytest
from workspace import CLEAN, CUT, CUT_LINE, FAULTY, SPLIT, TRIMMER

BASELINE = ("--baseline", "accepted.json")


def accept(workspace, *paths):
    assert workspace.run(*BASELINE, "--write-baseline", *paths).exit_code == 0
    return (workspace.root / "accepted.json").read_text()


def test_only_new_findings_fail(workspace):
    workspace.write({"old.py": FAULTY})
    accept(workspace)
    assert "1 in the baseline." in workspace.run(*BASELINE).stdout
    workspace.write({"new.py": FAULTY})
    assert workspace.found(*BASELINE) == [("new.py", CUT_LINE, "PTL302")]


def test_moved_lines_change_neither_the_result_nor_the_file(workspace):
    workspace.write({"agent.py": FAULTY})
    before = accept(workspace)
    workspace.write({"agent.py": "\n\n# A new comment.\n" + FAULTY})
    assert workspace.found(*BASELINE) == []
    assert accept(workspace) == before


def test_survives_reformatting_and_a_renamed_function(workspace):
    workspace.write({"agent.py": FAULTY})
    accept(workspace)
    workspace.write({"agent.py": FAULTY.replace("[-20:]", "[\n-20 :\n]").replace("def chat", "def talk")})
    assert workspace.found(*BASELINE) == []


def test_a_copy_of_an_accepted_edit_is_new(workspace):
    workspace.write({"agent.py": FAULTY})
    accept(workspace)
    workspace.write({"agent.py": FAULTY.replace("def chat", "def copied") + FAULTY})
    assert workspace.found(*BASELINE) == [("agent.py", CUT_LINE, "PTL302")]


def test_writing_for_some_files_keeps_the_entries_of_the_others(workspace):
    workspace.write({"kept.py": FAULTY, "mended.py": FAULTY, "gone.py": FAULTY})
    accept(workspace)
    workspace.write({"mended.py": CLEAN})
    (workspace.root / "gone.py").unlink()
    document = json.loads(accept(workspace, "mended.py"))
    (entry,) = document["findings"]
    assert (document["version"], entry["path"], entry["code"], entry["scope"]) == (1, "kept.py", "PTL302", "chat")
    assert entry["source"] in CUT


def test_writing_for_a_file_keeps_the_other_entries_of_a_file_on_its_path(workspace):
    workspace.write({**SPLIT, "history.py": TRIMMER + FAULTY})
    everything = accept(workspace)
    assert everything.count("history.py") == 2
    assert accept(workspace, "agent.py") == everything


def test_a_configured_baseline_holds_from_any_folder(workspace, monkeypatch):
    workspace.write({"src/agent.py": FAULTY})
    workspace.configure('baseline = "accepted.json"')
    assert workspace.run("--write-baseline").exit_code == 0
    monkeypatch.chdir("src")
    assert workspace.found() == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<<<<<<< HEAD", "not valid JSON"),
        ("[]", "not a ptlint baseline"),
        ('{"version": 2}', "format version 2"),
        ('{"version": 1, "findings": [{}]}', "entry 1 needs"),
    ],
)
def test_a_file_that_is_no_baseline_is_refused_and_not_overwritten(workspace, content, message):
    workspace.write({"agent.py": FAULTY, "accepted.json": content})
    assert message in workspace.error(*BASELINE)
    assert message in workspace.error(*BASELINE, "--write-baseline")
    assert (workspace.root / "accepted.json").read_text() == content


def test_a_missing_baseline_is_an_error(workspace):
    workspace.write({"agent.py": FAULTY})
    assert "`--write-baseline` creates it" in workspace.error(*BASELINE)
    assert "needs --baseline FILE" in workspace.error("--write-baseline")
