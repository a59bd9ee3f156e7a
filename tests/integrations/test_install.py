import subprocess
import venv

import pytest
from workspace import SPLIT, run_module


def wheel(repository, folder):
    """Built from the source archive, so that both are known to be complete."""
    run_module("build", "--outdir", folder, repository, check=True)
    return next(folder.glob("*.whl"))


def git_url(repository, _folder):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_installs_and_runs_outside_the_checkout(workspace, repository, tmp_path, requirement):
    scripts = tmp_path / "environment/bin"
    venv.create(scripts.parent, symlinks=True)
    run_module(
        "pip", "--python", scripts / "python", "install", "--no-compile", requirement(repository, tmp_path), check=True
    )
    workspace.write({**SPLIT, "newer.py": "lazy import json\n"})
    for arguments in (["--output-format=sarif"], ["rule", "PTL302"]):
        run = subprocess.run([scripts / "ptlint", *arguments], capture_output=True, text=True)
        assert "Error" not in run.stderr
        assert run.stdout == workspace.run(*arguments).stdout
        assert run.returncode == (arguments == ["--output-format=sarif"])
