import os

import pytest
from workspace import CUT, CUT_LINE, FAULTY, KEEPER, SPLIT, TEXT_ONLY, TRIMMER, run_module

from ptlint.knowledge.catalogue import RULES

# Leaves a mark each time that any process analyses the project.
COUNTER = """\
import ptlint.analysis
analyse = ptlint.analysis.analyse
def counted(*arguments):
    with open("analyses", "a") as marks:
        marks.write("x")
    return analyse(*arguments)
ptlint.analysis.analyse = counted
"""


def flake8(*arguments, **options):
    run = run_module("flake8", "--select=PTL", *arguments, **options)
    assert run.stderr == ""
    assert run.returncode == bool(run.stdout)
    return [line.removeprefix("./") for line in run.stdout.splitlines()]


def places(*arguments, **options):
    return flake8("--format=%(path)s:%(row)d %(code)s", *arguments, **options)


@pytest.mark.parametrize("arguments", [[], ["-j2", "."], ["-j1", "agent.py", "history.py"], ["history.py"]])
def test_the_same_finding_as_the_command_line_with_its_link(workspace, arguments):
    workspace.write(SPLIT)
    (finding,) = workspace.report()
    place = f"history.py:2:{finding['location']['column']}"
    assert flake8(*arguments) == [f"{place}: PTL302 {finding['message']} ({RULES['PTL302'].url})"]


def test_the_project_is_analysed_once_for_all_files_and_workers(workspace, tmp_path):
    workspace.write({f"agent{number}.py": FAULTY for number in range(8)})
    (tmp_path / "sitecustomize.py").write_text(COUNTER)
    assert len(flake8("-j2", env={**os.environ, "PYTHONPATH": str(tmp_path)})) == 8
    assert (workspace.root / "analyses").read_text() == "x"


def test_the_unsaved_buffer_is_laid_over_the_project(workspace):
    buffer = ("--stdin-display-name", "history.py", "-")
    workspace.write(SPLIT)
    assert places(*buffer, input=TRIMMER) == ["history.py:2 PTL302"]
    assert places(*buffer, input=KEEPER) == []
    os.remove("history.py")
    assert places(*buffer, input="\n" + TRIMMER) == ["history.py:3 PTL302"]


def test_a_buffer_with_no_name_and_a_coding_cookie(workspace):
    source = "# coding: latin-1\n" + FAULTY.replace(CUT, f"é = 1; {CUT}")
    workspace.write({"agent.py": source.encode("latin-1")})
    assert flake8("-", input=source, encoding="latin-1") == [line.replace("agent.py", "stdin") for line in flake8()]
    assert places() == [f"agent.py:{CUT_LINE + 1} PTL302"]


def test_noqa_is_left_to_flake8(workspace):
    workspace.write({"a.py": FAULTY.replace(CUT, f"{CUT}  # noqa: PTL302")})
    workspace.write({"b.py": FAULTY.replace(CUT, f"{CUT}  # ptlint: ignore[PTL302]")})
    assert places() == []
    assert places("--disable-noqa") == [f"a.py:{CUT_LINE} PTL302"]


def test_settings_come_from_pyproject(workspace):
    workspace.write({"text.py": TEXT_ONLY, "old/agent.py": FAULTY})
    workspace.configure('exclude = ["old"]')
    assert places() == places("old/agent.py") == []
    workspace.configure('exclude = ["old"]\nextend-select = ["PTL701"]')
    assert [place.split()[1] for place in places()] == ["PTL701"]


def test_a_mistake_in_the_settings_does_not_abort_flake8(workspace):
    workspace.write({"a.py": "import os\n"})
    workspace.configure("selct = []")
    report = "\n".join(flake8("--extend-select=F"))
    assert "F401" in report
    assert "PTL001 ptlint could not run" in report
    assert "did you mean `select`?" in report
