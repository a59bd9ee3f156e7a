"""The pinned packages to lint, and the tools to time, fetched into a folder outside the checkout."""

import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]

PROJECTS = {
    "monorepo": ["django==5.2.20", "sympy==1.14.0", "kadmon==0.6.3"],
    "gptme": ["gptme==0.35.1"],
    "litellm": ["litellm==1.115.1"],
    "krim-sdk": ["krim-sdk==0.4.7"],
    "attocode": ["attocode==0.2.30"],
}
OTHER_HARNESSES = ("krim-sdk", "attocode")  # a small and a large one, on which speed was not tuned
FLAKE8 = "flake8==7.5.0"
PEERS = [FLAKE8, "ruff==0.17.8", "cachedrift==0.1.0"]


def project(folder: Path, name: str) -> Path:
    return unpacked(folder / name, PROJECTS[name])


def unpacked(root: Path, pins: list[str]) -> Path:
    """The wheels, side by side. They are read, never installed or run."""
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
            only_wheels = ["--no-deps", "--only-binary", ":all:", "--ignore-requires-python"]
            _pip("download", *only_wheels, "--dest", scratch, *pins)
            for wheel in Path(scratch).glob("*.whl"):
                with zipfile.ZipFile(wheel) as archive:
                    archive.extractall(Path(scratch, "files"))
            Path(scratch, "files").rename(root)
    return root


def peers(folder: Path) -> Path:
    """The scripts of an environment that has the other tools, and flake8 without the plugin."""
    return _environment(folder / "peers", PEERS)


def ptlint(folder: Path) -> Path:
    """The scripts of an environment that has this checkout, installed as a user would have it."""
    shutil.rmtree(folder / "ptlint", ignore_errors=True)
    return _environment(folder / "ptlint", [str(CHECKOUT), FLAKE8])


def _environment(folder: Path, requirements: list[str]) -> Path:
    if not folder.exists():
        venv.create(folder, symlinks=True)
    _pip("--python", str(folder / "bin/python"), "install", *requirements)
    return folder / "bin"


def _pip(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)
