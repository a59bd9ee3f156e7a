import pytest
from workspace import Workspace

from ptlint import analysis


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """No test reads or writes the developer's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("PTLINT_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty project, which is the current folder."""
    root = tmp_path.resolve() / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return Workspace(root)


@pytest.fixture
def analyses(monkeypatch):
    """One item for each time that the analysis ran."""
    calls, analyse = [], analysis.analyse
    monkeypatch.setattr(analysis, "analyse", lambda *arguments: calls.append(None) or analyse(*arguments))
    return calls
