import pytest
from workspace import CLEAN, CUT, FAULTY, TEXT_ONLY

INDENT = "\n        "


@pytest.mark.parametrize(
    "statement",
    [
        f"{CUT}  # ptlint: ignore[PTL302]",
        f"{CUT}  # ptlint: ignore[history-window] the old turns hold no thinking",
        f"{CUT}  # type: ignore  #ptlint:ignore[PTL3]",
        f"{CUT}  # ptlint: ignore",
        f"# ptlint: ignore[PTL302]{INDENT}{CUT}",
        f"messages = messages[{INDENT}-20:{INDENT}]  # ptlint: ignore[PTL302]",
        f"messages = (  # ptlint: ignore[PTL302]{INDENT}messages[-20:]{INDENT})",
        f"{CUT}\n# ptlint: ignore-file[history-window]",
        f"{CUT}  # noqa",
        f"{CUT}  # NOQA:E501,PTL302",
        f"{CUT}  # noqa: PTL3",
        f"messages = messages[-20:] \\{INDENT}+ []  # noqa: PTL302",
        f"{CUT}\n# flake8: noqa",
    ],
)
def test_silences(workspace, statement):
    workspace.write({"agent.py": FAULTY.replace(CUT, statement)})
    assert workspace.codes() == []
    assert "1 silenced by comments." in workspace.run().stdout


@pytest.mark.parametrize(
    ("statement", "codes"),
    [
        (f"{CUT}  # noqa: E501", ["PTL302"]),
        (f'{CUT}; note = "# ptlint: ignore[PTL302]"', ["PTL302"]),
        (f"{CUT}  # ptlint: ignore[PTL101]", ["PTL002", "PTL302"]),
        (f"{CUT}  # ptlint: ignore[]", ["PTL002", "PTL302"]),
        (f"{CUT}{INDENT}print()  # ptlint: ignore[PTL302]", ["PTL002", "PTL302"]),
        (f"if question:  # ptlint: ignore[PTL302]{INDENT}    {CUT}", ["PTL002", "PTL302"]),
        (f"{CUT}  # ptlint: ignore[PTL302, PTL101]", ["PTL002"]),
    ],
)
def test_silences_no_more_than_it_says(workspace, statement, codes):
    workspace.write({"agent.py": FAULTY.replace(CUT, statement)})
    assert sorted(workspace.codes()) == codes


def test_an_unknown_rule_is_named_with_the_nearest(workspace):
    workspace.write({"agent.py": CLEAN, "other.py": "é = 1  # ptlint: ignore[history-windw]\n"})
    (finding,) = workspace.report()
    assert (finding["code"], finding["location"]) == ("PTL002", {"row": 1, "column": 8})
    assert "unknown rule `history-windw`; did you mean `history-window`?" in finding["message"]


@pytest.mark.parametrize("source", [FAULTY, TEXT_ONLY])
def test_a_comment_for_a_rule_that_is_off_is_not_unused(workspace, source):
    workspace.write({"agent.py": source.replace(CUT, f"{CUT}  # ptlint: ignore[PTL302]")})
    assert workspace.codes("--ignore", "PTL302") == []


def test_a_file_that_cannot_be_parsed_keeps_its_comments(workspace):
    workspace.write({"agent.py": "x = 1  # ptlint: ignore[PTL302]\ndef (\n"})
    assert workspace.codes() == ["PTL001"]
    workspace.write({"agent.py": "# ptlint: ignore-file[not-analysed]\ndef (\n"})
    assert workspace.codes() == []
