import os
import random
from pathlib import Path

import pytest
from workspace import git

from ptlint.files import roots
from ptlint.files.projects import find_projects


def seen(workspace, *paths):
    """The files of each project."""
    projects = find_projects(paths, {}, None, force_exclude=False)
    return [[Path(file).relative_to(workspace.root).as_posix() for file in project.files] for project in projects]


def touch(workspace, names):
    workspace.write(dict.fromkeys(names.split(), ""))


def test_environments_and_other_files_are_skipped(workspace):
    touch(workspace, "a.py b.ipynb c.pyi d.txt .venv/x.py env/pyvenv.cfg env/x.py base/conda-meta/history base/x.py")
    touch(workspace, "node_modules/x.py .ipynb_checkpoints/b.ipynb lib/site-packages/x.py .scripts/e.py")
    assert seen(workspace, ".") == [[".scripts/e.py", "a.py", "b.ipynb"]]


@pytest.mark.parametrize("seed", range(25))
def test_gitignore_means_what_it_means_to_git(workspace, seed):
    chance = random.Random(seed)
    folders = ["", "a/", "b/", "a/b/", "a/a/", "b/gen/", "a/b/gen/"]
    touch(workspace, " ".join(folder + name for folder in folders for name in ("x.py", "y.py", "gen_z.py")))
    patterns = "a b/ /a /b/ gen gen/ gen* *.py x.py /x.py a/b a/* a/** a/**/ **/b **/b/x.py a/**/y.py [xy].py * */ #a"
    for folder in ("", "a/"):
        lines = [chance.choice(["", "", "!"]) + pattern for pattern in chance.sample(patterns.split(), 3)]
        workspace.write({f"{folder}.gitignore": "\r\n".join(lines) + "\r\n"})
    git("init")
    tracked = git("ls-files", "--others", "--exclude-per-directory=.gitignore", "*.py").split()
    assert seen(workspace, ".") == [sorted(tracked)]


def test_a_folder_that_an_outer_repository_ignores_is_its_own_project(workspace, monkeypatch):
    git("init")
    workspace.write({".gitignore": "*\n"})
    touch(workspace, "outer.py scratch/a.py scratch/sub/b.py")
    monkeypatch.chdir("scratch")
    assert seen(workspace, ".") == seen(workspace, "sub/b.py") == [["scratch/a.py", "scratch/sub/b.py"]]


def test_an_ignored_file_is_checked_when_named(workspace):
    workspace.write({".gitignore": "local.py\n"})
    touch(workspace, "a.py local.py")
    assert seen(workspace, ".") == [["a.py"]]
    assert seen(workspace, "local.py") == [["a.py", "local.py"]]


def test_the_repository_is_the_context_in_a_monorepo(workspace, monkeypatch):
    git("init")
    touch(workspace, "app/pyproject.toml app/a.py lib/pyproject.toml lib/b.py clone/.git/HEAD clone/c.py")
    assert seen(workspace, ".") == [["app/a.py", "lib/b.py"], ["clone/c.py"]]
    monkeypatch.chdir("app")
    assert seen(workspace, "a.py") == [["app/a.py", "lib/b.py"]]


def test_without_a_repository_the_build_file_or_the_package_marks_the_root(workspace):
    touch(workspace, "one/setup.py one/src/a.py two/main.py two/pkg/__init__.py two/pkg/b.py")
    assert seen(workspace, "one/src/a.py") == [["one/setup.py", "one/src/a.py"]]
    assert seen(workspace, "two/pkg") == [["two/main.py", "two/pkg/__init__.py", "two/pkg/b.py"]]


@pytest.mark.parametrize("has_dotfiles_repository", [False, True])
def test_a_script_in_the_home_folder_brings_only_what_imports_connect(workspace, monkeypatch, has_dotfiles_repository):
    monkeypatch.setattr(roots, "_common_folders", lambda: set(map(str, [workspace.root, *workspace.root.parents])))
    if has_dotfiles_repository:
        git("init")
    touch(workspace, "helper.py unrelated.py pkg/__init__.py pkg/a.py work/deep/b.py")
    workspace.write({"script.py": "import os, helper\nfrom pkg.a import b\n", "caller.py": "import script\n"})
    assert seen(workspace, "script.py") == [["caller.py", "helper.py", "pkg/__init__.py", "pkg/a.py", "script.py"]]
    assert len(seen(workspace, ".")[0]) == 7


def test_links_and_pipes_neither_repeat_files_nor_hang(workspace):
    touch(workspace, "src/a.py")
    for name, target in {"src/loop": "..", "self.py": "self.py", "dangling.py": "gone", "b.py": "src/a.py"}.items():
        os.symlink(target, name)
    os.mkfifo("pipe.py")
    assert seen(workspace, ".") == seen(workspace, "src/loop/src/a.py") == [["src/a.py"]]
    assert "not a regular file" in workspace.error("pipe.py")
