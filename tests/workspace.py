"""Small harnesses, and a folder in which to lint them."""

import json
import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from ptlint.cli import main

CHECKOUT = Path(__file__).parents[1]

CLEAN = """\
import anthropic

client = anthropic.Anthropic()


def chat(questions):
    messages = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=99, messages=messages)
        messages.append({"role": "assistant", "content": reply.content})
"""
CUT = "messages = messages[-20:]"
FAULTY = f"{CLEAN}        {CUT}\n"
CUT_LINE = FAULTY.count("\n")
TEXT_ONLY = FAULTY.replace("reply.content", "reply.content[0].text")

# The edit is in one module, and the request in another.
SENDER = CLEAN.replace("import anthropic", "import anthropic\nfrom history import trim") + "        trim(messages)\n"
TRIMMER = "def trim(turns):\n    del turns[:-20]\n"
KEEPER = "def trim(turns):\n    print(turns[:-20])\n"
SPLIT = {"agent.py": SENDER, "history.py": TRIMMER}


def notebook(*cells):
    """A cell is its code, or a pair of its type and its text."""
    pairs = [("code", cell) if isinstance(cell, str) else cell for cell in cells]
    cells = [{"cell_type": kind, "metadata": {}, "source": text.splitlines(keepends=True)} for kind, text in pairs]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def run_module(*arguments, **options):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True, **options)


def git(*arguments, **options):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True, **options).stdout


class Workspace:
    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def configure(self, settings):
        self.write({"pyproject.toml": f"[tool.ptlint]\n{settings}\n"})

    def run(self, *arguments, **options):
        return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)

    def report(self, *arguments, **options):
        result = self.run("--output-format=json", *arguments, **options)
        assert result.exit_code in (0, 1), result.stderr
        findings = json.loads(result.stdout)
        assert result.exit_code == bool(findings)
        return findings

    def found(self, *arguments, **options):
        """The file, line and code of each finding."""
        return [
            (
                Path(os.path.relpath(finding["filename"], self.root)).as_posix(),
                finding["location"]["row"],
                finding["code"],
            )
            for finding in self.report(*arguments, **options)
        ]

    def codes(self, *arguments, **options):
        return [finding["code"] for finding in self.report(*arguments, **options)]

    def error(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 2
        assert "internal error" not in result.stderr
        return result.stderr
