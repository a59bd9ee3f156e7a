import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from workspace import CHECKOUT, CUT, FAULTY, KEEPER, SPLIT, TRIMMER, run_module

from ptlint.cache import contents, outcomes

FINDING = [("history.py", 2, "PTL302")]


@pytest.fixture
def settled(monkeypatch):
    """As if every file had been saved long ago."""
    monkeypatch.setattr(contents, "_SETTLING_NANOSECONDS", -(10**9))


def test_a_second_run_gives_the_same_report_without_analysing(workspace, analyses):
    shutil.copytree(CHECKOUT / "examples/faulty_agent", "faulty_agent")
    workspace.write({"quiet.py": FAULTY.replace(CUT, f"{CUT}  # ptlint: ignore[PTL302, PTL101]")})
    commands = [("--output-format=json",), ("--select=ALL", "--prompt-cache"), ("requests",)]
    cached = [workspace.run(*command).output for command in commands]
    assert len(analyses) == 2  # with the advice and without
    assert cached == [workspace.run(*command, "--no-cache").output for command in commands]


def test_an_unchanged_project_is_not_read(workspace, settled, monkeypatch):
    workspace.write(SPLIT)
    workspace.run()
    for module in (contents, outcomes):
        monkeypatch.delattr(module, "read_content")
    assert workspace.found() == FINDING


def test_an_unchanged_project_does_not_import_the_analysis(workspace):
    workspace.write(SPLIT)
    command = [sys.executable, "-X", "importtime", "-m", "ptlint"]
    cold, warm = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert cold.stdout == warm.stdout
    assert "ptlint.analysis" in cold.stderr
    assert "ptlint.analysis" not in warm.stderr
    assert "libcst" not in cold.stderr


def test_edited_deleted_added_and_renamed_dependencies(workspace, settled):
    workspace.write(SPLIT)
    assert workspace.found() == FINDING
    workspace.write({"history.py": KEEPER})
    assert workspace.found() == []
    os.remove("history.py")
    assert workspace.found() == []
    workspace.write({"history.py": TRIMMER})
    assert workspace.found() == FINDING
    os.rename("history.py", "unused.py")
    assert workspace.found() == []


def test_an_edit_within_one_clock_tick(workspace, monkeypatch):
    stamp = contents.stamp
    monkeypatch.setattr(contents, "stamp", lambda path: ("never changes", stamp(path)[1]))
    workspace.write(SPLIT)
    assert workspace.found() == FINDING
    workspace.write({"history.py": KEEPER})
    assert workspace.found() == []


def test_a_changed_config_or_installation(workspace, analyses, monkeypatch):
    workspace.write(SPLIT)
    assert workspace.found() == FINDING
    workspace.configure('ignore = ["PTL302"]')
    assert (workspace.found(), len(analyses)) == ([], 1)
    workspace.configure('stable = ["now"]')
    assert (workspace.found(), len(analyses)) == (FINDING, 2)
    monkeypatch.setattr(outcomes, "_installation", lambda: ["another"])
    assert (workspace.found(), len(analyses)) == (FINDING, 3)


def test_a_buffer_does_not_stay_in_the_cache(workspace, settled):
    workspace.write(SPLIT)
    assert workspace.found("--stdin-filename", "history.py", input=KEEPER) == []
    assert workspace.found("history.py") == FINDING
    assert workspace.found("--stdin-filename", "history.py", input=KEEPER) == []


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"302", b"101")]
)
def test_a_damaged_cache(workspace, cache_folder, settled, damage):
    workspace.write(SPLIT)
    workspace.run()
    entries = [path for path in cache_folder.rglob("*") if path.is_file()]
    assert entries
    for path in entries:
        path.write_bytes(damage(path.read_bytes()))
    assert workspace.found() == FINDING


def test_a_cache_that_cannot_be_written(workspace, monkeypatch):
    workspace.write({**SPLIT, "a-file": ""})
    monkeypatch.setenv("PTLINT_CACHE_DIR", "a-file/cache")
    assert workspace.found() == workspace.found() == FINDING


def test_runs_at_once(workspace):
    workspace.write(SPLIT)
    with ThreadPoolExecutor(4) as pool:
        reports = {run.stdout for run in pool.map(run_module, ["ptlint"] * 4)}
    assert reports == {workspace.run().stdout} == {workspace.run("--no-cache").stdout}


def test_nothing_is_kept_in_the_project_and_no_cache_keeps_nothing(workspace, cache_folder):
    workspace.write(SPLIT)
    workspace.run("--no-cache")
    assert os.listdir(cache_folder) == []
    workspace.run()
    assert sorted(os.listdir()) == sorted(SPLIT)


def test_the_cache_of_a_project_is_bounded(workspace, cache_folder):
    for number in range(30):
        workspace.write({"a.py": f"x = {number}\n"})
        workspace.run()
    assert len(list(cache_folder.glob("*/*/*"))) == 16
