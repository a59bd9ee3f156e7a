"""Bad input gives the normal result or a PTL001 that names the cause, and the rest is still checked."""

import builtins
import os

import pytest
from workspace import CUT, CUT_LINE, FAULTY, run_module

from ptlint.conversations.history.sends import Sends
from ptlint.conversations.requests.clients import DirectRequests
from ptlint.facts.lowering import Lowering
from ptlint.files import reading

GOOD = ("good.py", CUT_LINE, "PTL302")

REFUSED = {
    "syntax error": (FAULTY + "def (:\n", "syntax error"),
    "python 2": (FAULTY + 'print "hello"\n', "syntax error"),
    "nul": (FAULTY + "\0", "NUL byte"),
    "latin-1 with no cookie": (FAULTY.encode() + b"x = '\xe9'\n", "cannot be decoded"),
    "utf-16": (FAULTY.encode("utf-16"), "cannot be decoded"),
    "unknown cookie": ("# coding: klingon\n" + FAULTY, "cannot be decoded"),
    "cookie of no text encoding": ("# coding: hex\n" + FAULTY, "cannot be decoded"),
    "brackets": (FAULTY + "x = " + "(" * 5000 + ")" * 5000 + " +", "nested"),
    "endless sum": (FAULTY + "x = 1" + "+1" * 200_000, "nested too deeply"),
    "endless sum after an error": (FAULTY + "x = 1 1\nx = 1" + "+1" * 30_000, "syntax error"),
    "too large": (FAULTY + "#" * 10_000_000, "limit of 10 MB"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refused_with_the_cause(workspace, kind):
    content, cause = REFUSED[kind]
    workspace.write({"bad.py": content, "good.py": FAULTY})
    run = run_module("ptlint", "--output-format=concise", "bad.py", "good.py")
    bad, good, *_ = run.stdout.splitlines()
    assert (run.returncode, run.stderr) == (1, "")
    assert bad.startswith("bad.py:")
    assert " PTL001 " in bad
    assert cause in bad
    assert good.startswith(f"good.py:{CUT_LINE}:")


def before_the_cut(lines):
    return FAULTY.replace(CUT, "\n        ".join([*lines, CUT]))


AWKWARD = {
    "400 branches": before_the_cut(
        ["if question == 0: pass", *(f"elif question == {n}: print({n})" for n in range(400))]
    ),
    "900 terms": FAULTY.replace('"content": question', '"content": question' + " + question" * 900),
    "long method chain": FAULTY.replace('"content": question', '"content": question' + ".strip()" * 300),
    "recursion": before_the_cut(["messages = ping(messages)"])
    + "def ping(m): return pong(m) if m else m\ndef pong(m): return ping(m)\n",
    "deep calls": before_the_cut(["messages = f0(messages)"])
    + "".join(f"def f{n}(m): return f{n + 1}(m)\n" for n in range(500))
    + "def f500(m): return m\n",
    "inheritance cycle": FAULTY + "class A(B): pass\nclass B(A): pass\nA().go(chat)\n",
    "parser warnings": FAULTY + 'x = "\\d" is 1\n',
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_code_gives_the_normal_result(workspace, kind):
    workspace.write({"awkward.py": AWKWARD[kind], "good.py": FAULTY})
    assert workspace.codes() == ["PTL302", "PTL302"]


def test_what_cannot_be_read_is_reported(workspace, monkeypatch):
    """The refusals are staged, since permissions do not bind root."""

    def refusing(function):
        def call(path, *arguments, **options):
            if "secret" in os.path.basename(path):
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments, **options)

        return call

    workspace.write({"secret.py": FAULTY, "secrets/a.py": FAULTY, "good.py": FAULTY})
    monkeypatch.setattr(reading, "open", refusing(builtins.open), raising=False)
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    assert workspace.found() == [GOOD, ("secret.py", 1, "PTL001"), ("secrets", 1, "PTL001")]
    assert workspace.run().stdout.count("Permission denied") == 2


def test_a_named_link_to_itself_is_reported(workspace):
    os.symlink("loop.py", "loop.py")
    assert workspace.found("loop.py") == [("loop.py", 1, "PTL001")]


def test_linted_code_is_never_run(workspace):
    workspace.write({"agent.py": 'open("ran", "w")\n' + FAULTY, "conftest.py": 'open("ran", "w")\n'})
    assert workspace.codes() == ["PTL302"]
    assert not os.path.exists("ran")


STAGES = {
    "lowering": (Lowering, "run", lambda lowering: lowering.function),
    "discovery": (DirectRequests, "_sdk_requests", lambda finder, method: method.place.function),
    "routing": (Sends, "of", lambda sends, request: request.call.place.function),
}


@pytest.mark.parametrize("stage", STAGES)
def test_a_failure_in_one_function_is_reported_and_the_rest_still_runs(workspace, monkeypatch, stage):
    owner, name, function_of = STAGES[stage]
    original = getattr(owner, name)

    def failing(*arguments):
        if function_of(*arguments).name == "cursed":
            raise ValueError("staged")
        return original(*arguments)

    monkeypatch.setattr(owner, name, failing)
    cursed = "def cursed(client, turns):\n    return client.messages.create(messages=turns)\n"
    workspace.write({"good.py": FAULTY + cursed})
    assert workspace.found() == [GOOD, ("good.py", FAULTY.count("\n") + 1, "PTL001")]
    assert "`cursed` was not fully analysed: ValueError('staged')" in workspace.run().stdout


def test_a_history_past_the_limit_of_the_search_is_not_called_append_only(workspace):
    helpers = "".join(f"def f{n}(m): return f{n + 1}(m)\n" for n in range(600)) + "def f600(m): return m[-9:]\n"
    workspace.write({"deep.py": FAULTY.replace(CUT, "messages = f0(messages)") + helpers})
    run = run_module("ptlint", "requests")
    assert "could not be followed" in run.stdout
    assert "came to a limit" in run.stdout
