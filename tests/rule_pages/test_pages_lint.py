"""The linter reports the marked line of a page's faulty example, and nothing in the corrected one."""

import json
import subprocess
import sys

import pytest
from rule_examples import example, marked_lines

from ptlint.knowledge.catalogue import RULES


def lint(folder, code, source):
    (folder / "example.py").write_text(source, encoding="utf-8")
    command = [sys.executable, "-m", "ptlint", "--no-cache", "--output-format=json", f"--extend-select={code}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return [(found["location"]["row"], found["code"]) for found in json.loads(done.stdout)]


@pytest.mark.parametrize("code", RULES)
def test_faulty(tmp_path, code):
    source = example(code, "Faulty")
    assert lint(tmp_path, code, source) == marked_lines(source)


@pytest.mark.parametrize("code", RULES)
def test_corrected(tmp_path, code):
    assert lint(tmp_path, code, example(code, "Corrected")) == []
