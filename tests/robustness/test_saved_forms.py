"""The same harness, as people save it and lay it out."""

import pytest
from workspace import CUT, FAULTY, SENDER, TRIMMER

ACCENTED = "\n" + FAULTY.replace(CUT, f"note = 'déjà'; {CUT}")

SAVED = {
    "bom": ACCENTED.encode("utf-8-sig"),
    "crlf": ACCENTED.replace("\n", "\r\n"),
    "cr": ACCENTED.replace("\n", "\r"),
    "cookie": f"# -*- coding: cp1252 -*-{ACCENTED}".encode("cp1252"),
    "no final newline": ACCENTED.rstrip(),
    "other line separators": f"# \f \u2028 \x85 \x1c{ACCENTED}",
    "ascii": ACCENTED.replace("déjà", "deja"),
    "astral": ACCENTED.replace("déjà", "😀名前😀"),
}


def ranges(findings):
    return [(finding["code"], finding["location"], finding["end_location"]) for finding in findings]


@pytest.mark.parametrize("form", SAVED)
def test_the_same_finding_at_the_same_column(workspace, form):
    workspace.write({"agent.py": ACCENTED})
    expected = ranges(workspace.report())
    assert [code for code, *_ in expected] == ["PTL302"]
    workspace.write({"agent.py": SAVED[form]})
    assert ranges(workspace.report()) == expected


def test_a_tab_is_one_column(workspace):
    workspace.write({"spaces.py": FAULTY, "tabs.py": FAULTY.replace("    ", "\t")})
    spaces, tabs = workspace.report()
    assert tabs["location"]["column"] == spaces["location"]["column"] - 6


def importing(module):
    return SENDER.replace("from history import", f"from {module} import")


LAYOUTS = {
    "scripts beside each other": {"outils é/agent.py": SENDER, "outils é/history.py": TRIMMER},
    "flat": {"app/__init__.py": "", "app/agent.py": importing("app.history"), "app/history.py": TRIMMER},
    "src": {"src/app/__init__.py": "", "scripts/run.py": importing("app.history"), "src/app/history.py": TRIMMER},
    "namespace": {"acme/bot/agent.py": importing("acme.core.history"), "acme/core/history.py": TRIMMER},
    "relative": {"app/__init__.py": "", "app/bot/agent.py": importing("..history"), "app/history.py": TRIMMER},
    "re-export": {
        "agent.py": importing("app"),
        "app/__init__.py": "from .history import trim",
        "app/history.py": TRIMMER,
    },
    "star": {"agent.py": importing("app"), "app/__init__.py": "from .history import *", "app/history.py": TRIMMER},
    "import cycle": {"agent.py": SENDER, "history.py": TRIMMER + "from agent import chat\n"},
    "monorepo": {
        "services/bot/pyproject.toml": "",
        "services/bot/agent.py": importing("core.history"),
        "libs/core/pyproject.toml": "",
        "libs/core/src/core/__init__.py": "",
        "libs/core/src/core/history.py": TRIMMER,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_imports_are_followed(workspace, layout):
    workspace.write({".git/HEAD": "", **LAYOUTS[layout]})
    (history,) = [name for name in LAYOUTS[layout] if name.endswith("history.py")]
    assert workspace.found() == workspace.found(history) == [(history, 2, "PTL302")]
