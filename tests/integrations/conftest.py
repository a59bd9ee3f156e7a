import shutil

import pytest
from workspace import CHECKOUT, git


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """What is needed to install ptlint, as it is now, committed to a new repository."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("ptlint", "rules"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, folder)
    git("init", cwd=folder)
    git("add", ".", cwd=folder)
    git("commit", "--message=Snapshot", cwd=folder)
    return folder
