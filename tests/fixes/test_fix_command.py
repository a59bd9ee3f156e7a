"""`--fix`, `--unsafe-fixes` and `--diff`: what is written, what is kept, and what happens when writing fails."""

import json
import os
import stat

import pytest
from repairing import chat
from workspace import git, notebook

from ptlint.cli import fixing
from ptlint.fixes import saving
from ptlint.fixes.repairs import REPAIRS

FILTER = '[b for b in reply.content if b.type != "thinking" or b.thinking]'
SAFE, FIXED = chat(store=FILTER), chat(store="list(reply.content)")
UNSAFE = chat("messages=log[-9:]")
TWO_FILES = {
    "session.py": "class Session:\n    def __init__(self):\n        self.log = []\n",
    "app.py": chat('system=f"Step {number}.", messages=log', top="from session import Session")
    .replace("log = []", "session = Session()")
    .replace("log.append", "session.log.append")
    .replace("=log", "=session.log")
    .replace("return log", "return session"),
}


def contents(workspace):
    return {path.name: path.read_text() for path in workspace.root.iterdir() if path.is_file()}


def test_fix_applies_the_safe_fixes_and_reports_the_rest(workspace):
    workspace.write({"safe.py": SAFE, "unsafe.py": UNSAFE})
    marked = workspace.run("--output-format=concise").stdout
    assert "PTL401 [*]" in marked and "1 more fixable with --fix --unsafe-fixes" in marked
    result = workspace.run("--fix")
    assert (result.exit_code, result.stderr) == (1, "Applied 1 fix to 1 file.\n")
    assert "PTL302" in result.stdout and "PTL401" not in result.stdout
    assert contents(workspace) == {"safe.py": FIXED, "unsafe.py": UNSAFE}
    assert workspace.run("--fix", "--unsafe-fixes").exit_code == 0


def test_nothing_is_written_without_fix(workspace):
    workspace.write({"app.py": SAFE})
    assert workspace.run("--unsafe-fixes").exit_code == 1
    assert "cannot be used with" in workspace.error("--fix", "--write-baseline")
    assert contents(workspace) == {"app.py": SAFE}


def test_silenced_and_unselected_findings_are_left(workspace):
    files = {"a.py": SAFE.replace(f"{FILTER}}})", f"{FILTER}}})  # ptlint: ignore[PTL401]"), "b.py": UNSAFE}
    workspace.write(files)
    assert workspace.codes("--fix", "--unsafe-fixes", "--ignore=PTL302") == []
    assert contents(workspace) == files


def test_diff_writes_nothing_and_is_a_patch_for_the_same_change(workspace):
    workspace.write(TWO_FILES | {"last.py": SAFE.rstrip()})
    before = contents(workspace)
    result = workspace.run("--diff", "--unsafe-fixes")
    assert result.exit_code == 1 and contents(workspace) == before
    git("init", "-q")
    git("apply", input=result.stdout)
    patched = contents(workspace)
    workspace.write(before)
    workspace.run("--fix", "--unsafe-fixes")
    assert contents(workspace) == patched != before
    assert workspace.run("--diff").exit_code == 0


def test_the_edits_in_json_give_the_same_text(workspace):
    workspace.write({"app.py": UNSAFE})
    [finding] = workspace.report()
    lines = UNSAFE.splitlines(keepends=True)
    text = UNSAFE
    for edit in reversed(finding["fix"]["edits"]):
        start, end = (
            sum(map(len, lines[: at["row"] - 1])) + at["column"] - 1 for at in (edit["location"], edit["end_location"])
        )
        text = text[:start] + edit["content"] + text[end:]
    [result] = json.loads(workspace.run("--output-format=sarif").stdout)["runs"][0]["results"]
    assert len(result["fixes"][0]["artifactChanges"][0]["replacements"]) == len(finding["fix"]["edits"])
    workspace.run("--fix", "--unsafe-fixes")
    assert contents(workspace) == {"app.py": text}


def test_fixed_standard_input_goes_to_standard_output(workspace):
    workspace.write({"app.py": UNSAFE})
    result = workspace.run("--fix", "--stdin-filename=app.py", "-", input=SAFE)
    assert (result.exit_code, result.stdout) == (0, FIXED)
    assert contents(workspace) == {"app.py": UNSAFE}


FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_keeps_the_form_that_it_was_saved_in(workspace, form):
    source = chat('system="Café", messages=log[-9:]', before="# Déjà vu.").replace("**BASE)", "**BASE)  # où")
    workspace.write({"plain.py": source, "saved.py": FORMS[form](source)})
    assert workspace.codes("--fix", "--unsafe-fixes") == []
    fixed = (workspace.root / "plain.py").read_text(encoding="utf-8")
    assert "# Déjà vu." in fixed and "# où" in fixed
    assert (workspace.root / "saved.py").read_bytes() == FORMS[form](fixed)


def test_new_code_has_the_authors_quotes_and_takes_no_name_in_use(workspace):
    source = UNSAFE.replace('"', "'") + "\n\ndef halve_history():\n    return 'mine'\n"
    workspace.write({"app.py": source})
    assert workspace.codes("--fix", "--unsafe-fixes") == []
    fixed = contents(workspace)["app.py"]
    assert '"' not in fixed.replace('"""', "") and fixed.count("def halve_history(") == 1
    assert "halve_history2(log, at_most=9)" in fixed


def test_two_fixes_in_one_file_share_their_helpers(workspace):
    workspace.write({"app.py": UNSAFE + "\n\n" + UNSAFE[UNSAFE.index("def main") :].replace("main", "other")})
    assert workspace.codes("--fix", "--unsafe-fixes") == []
    assert contents(workspace)["app.py"].count("def halve_history") == 1


def test_a_comment_inside_the_code_to_replace_is_not_lost(workspace):
    source = chat(store=FILTER.replace(" if ", "  # all of them\n            if "))
    workspace.write({"app.py": source})
    workspace.run("--fix")
    assert "# all of them" in contents(workspace)["app.py"]


def test_a_notebook_is_reported_and_left_as_it_is(workspace):
    workspace.write({"app.ipynb": notebook(SAFE)})
    assert workspace.codes("--fix") == ["PTL401"] and contents(workspace) == {"app.ipynb": notebook(SAFE)}


def test_the_mode_and_a_link_are_kept(workspace):
    real = workspace.root.parent / "real.py"
    real.write_text(SAFE)
    real.chmod(0o751)
    (workspace.root / "app.py").symlink_to(real)
    assert workspace.codes("--fix", "app.py") == []
    assert (workspace.root / "app.py").is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (FIXED, 0o751)


def test_a_file_that_changed_meanwhile_is_skipped_with_those_of_the_same_fix(workspace, monkeypatch):
    workspace.write(TWO_FILES | {"other.py": SAFE})
    saved = {"session.py": TWO_FILES["session.py"] + "# saved in the editor\n"}
    fix = fixing.fix
    monkeypatch.setattr(fixing, "fix", lambda *arguments: (fix(*arguments), workspace.write(saved))[0])
    result = workspace.run("--fix", "--unsafe-fixes")
    assert result.exit_code == 1 and "session.py changed while it was being fixed" in result.stderr
    assert contents(workspace) == TWO_FILES | saved | {"other.py": FIXED}


def test_a_fix_across_files_is_taken_back_if_one_cannot_be_written(workspace, monkeypatch):
    workspace.write(TWO_FILES)
    write = saving.write_atomically

    def write_until_full(path, content):
        if path.endswith("session.py"):
            raise OSError(28, os.strerror(28))
        write(path, content)

    monkeypatch.setattr(saving, "write_atomically", write_until_full)
    result = workspace.run("--fix", "--unsafe-fixes")
    assert result.exit_code == 1 and "session.py cannot be written" in result.stderr
    assert contents(workspace) == TWO_FILES


def raises(conversation, problem, patch):
    raise KeyError("a fault in the repair")


def replacing_with(text):
    def repair(conversation, problem, patch):
        offer = REPAIRS["PTL402"][0](conversation, problem, type(patch)({}))
        patch.replace(patch.code(problem.fact), problem.fact.syntax, text)
        return offer

    return repair


@pytest.mark.parametrize(
    ("repair", "remark"),
    [
        (raises, ""),
        (replacing_with("b b"), "would not be valid"),
        (replacing_with('b.thinking or b.type != "thinking"'), "would remain"),
    ],
    ids=["raises", "is no Python", "does not help"],
)
def test_a_faulty_repair_costs_only_its_own_fix(workspace, monkeypatch, repair, remark):
    monkeypatch.setitem(REPAIRS, "PTL401", (repair,))
    workspace.write({"a.py": SAFE, "b.py": UNSAFE})
    result = workspace.run("--fix", "--unsafe-fixes", "--output-format=json")
    assert [(finding["code"], finding["fix"]) for finding in json.loads(result.stdout)] == [("PTL401", None)]
    assert remark in result.stderr and contents(workspace)["a.py"] == SAFE
