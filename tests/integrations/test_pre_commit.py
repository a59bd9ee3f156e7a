from workspace import CHECKOUT, FAULTY, SPLIT, git, notebook, run_module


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
