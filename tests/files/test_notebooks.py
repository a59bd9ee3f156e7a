import json

import pytest
from workspace import CUT, CUT_LINE, FAULTY, SENDER, TRIMMER, notebook

from ptlint.files.reading import source_file


def test_findings_are_placed_by_cell_and_line(workspace):
    imports, _, rest = FAULTY.partition("def chat")
    cells = [("markdown", "# Title"), f"%pip install anthropic\n{imports}", f"%%time\ndef chat{rest}"]
    workspace.write({"agent.ipynb": notebook(*cells)})
    (finding,) = workspace.report()
    assert (finding["code"], finding["cell"], finding["location"]["row"]) == ("PTL302", 3, 8)
    report = workspace.run().stdout
    assert "--> agent.ipynb:cell 3:8:" in report
    assert f"8 |         {CUT}" in report


def test_a_notebook_imports_the_modules_beside_it(workspace):
    workspace.write({"agent.ipynb": notebook(SENDER), "history.py": TRIMMER})
    assert workspace.found("agent.ipynb") == [("history.py", 2, "PTL302")]


def test_comments_silence_findings_in_a_cell(workspace):
    workspace.write({"agent.ipynb": notebook("!ls", FAULTY)})
    assert workspace.found() == [("agent.ipynb", CUT_LINE, "PTL302")]
    workspace.write({"agent.ipynb": notebook("!ls", FAULTY.replace(CUT, f"{CUT}  # ptlint: ignore[PTL302]"))})
    assert workspace.found() == []


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("!echo don't (\nx = 1", "...\nx = 1"),
        ("if x:\n    %cd there", "if x:\n    ..."),
        ("files = !ls\nclient.messages?", "files = ...\n..."),
        ("!pip install \\\n  anthropic\nx = 1", "...\n\nx = 1"),
        ("pip install anthropic", "..."),
        ("%time reply = ask()", "pass; reply = ask()"),
        ("%%bash\necho $x", "\n"),
        ("%%capture\nx = 1", "...\nx = 1"),
        ("x = (a\n  % b\n  != c)\n%ls", "x = (a\n  % b\n  != c)\n..."),
        ('x = """\n!important\n"""', 'x = """\n!important\n"""'),
        ("await ask()", "await ask()"),
    ],
)
def test_magics_are_blanked_and_python_is_not(cell, python):
    source = source_file("/a.ipynb", notebook(cell).encode())
    assert source.text == python + "\n"
    source.parse()


def test_a_notebook_in_another_language_is_empty(workspace):
    document = {**json.loads(notebook("x <- function() {")), "metadata": {"kernelspec": {"language": "R"}}}
    workspace.write({"r.ipynb": json.dumps(document)})
    assert workspace.found() == []


@pytest.mark.parametrize("content", ["{", "[]", '{"worksheets": []}', '{"cells": [1]}', "[" * 100_000], ids=range(5))
def test_a_damaged_notebook_is_reported(workspace, content):
    workspace.write({"a.ipynb": content})
    (finding,) = workspace.report()
    assert finding["code"] == "PTL001"
    assert "not a notebook" in finding["message"]
