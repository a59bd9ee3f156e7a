from workspace import CHECKOUT, CLEAN, FAULTY, SPLIT, git, notebook, run_module


def test_the_manifest_is_valid(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path))
    assert run_module("pre_commit", "validate-manifest", CHECKOUT / ".pre-commit-hooks.yaml").returncode == 0


def test_a_staged_file_brings_up_the_findings_that_pass_through_it(workspace, repository, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    git("init")
    workspace.configure('exclude = ["old"]')
    workspace.write({"history.py": SPLIT["history.py"], "untouched.py": FAULTY})
    git("add", ".")
    git("commit", "--message=Start")
    workspace.write({"agent.py": SPLIT["agent.py"], "old/agent.py": FAULTY, "try.ipynb": notebook(FAULTY)})
    git("add", ".")
    run = run_module("pre_commit", "try-repo", repository, "ptlint")
    assert run.returncode == 1, run.stdout
    flagged = [line.split()[1].split(":")[0] for line in run.stdout.splitlines() if line.startswith(" --> ")]
    assert flagged == ["history.py", "try.ipynb"]


def test_the_fix_hook_applies_only_the_safe_fixes(workspace, repository, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    git("init")
    lossy = CLEAN.replace("reply.content", '[b for b in reply.content if b.type != "thinking" or b.thinking]')
    workspace.write({"lossy.py": lossy, "cut.py": FAULTY})
    git("add", ".")
    run = run_module("pre_commit", "try-repo", repository, "ptlint-fix")
    assert run.returncode == 1 and "files were modified" in run.stdout, run.stdout
    assert (workspace.root / "lossy.py").read_text() == CLEAN.replace("reply.content", "list(reply.content)")
    assert (workspace.root / "cut.py").read_text() == FAULTY
