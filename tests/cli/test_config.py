import pytest
from workspace import CUT_LINE, FAULTY, SPLIT, TEXT_ONLY

from ptlint.files.config import config_in
from ptlint.files.declarations import Declarations, DeclaredSender


def test_names_work_wherever_codes_do_and_flags_override(workspace):
    workspace.write({"agent.py": FAULTY})
    workspace.configure('ignore = ["history-window"]')
    assert workspace.codes() == []
    assert workspace.codes("--select", "PTL3") == workspace.codes("--isolated") == ["PTL302"]


def test_advice_is_off_until_selected(workspace):
    workspace.write({"agent.py": TEXT_ONLY})
    assert workspace.codes() == []
    workspace.configure('extend-select = ["thinking-discarded"]')
    assert workspace.codes() == ["PTL701"]


def test_exclude_is_relative_to_the_project_and_forced_on_request(workspace, monkeypatch):
    workspace.write({"src/old/agent.py": FAULTY, "src/new.py": FAULTY})
    workspace.configure('exclude = ["./src/old"]')
    monkeypatch.chdir("src")
    assert workspace.found() == [("src/new.py", CUT_LINE, "PTL302")]
    assert workspace.found("old/agent.py") == workspace.found("old") == [("src/old/agent.py", CUT_LINE, "PTL302")]
    assert workspace.found("--force-exclude", "old/agent.py", "old") == []


def test_per_file_ignores_go_by_the_file_of_the_edit(workspace):
    workspace.write(SPLIT)
    workspace.configure('per-file-ignores = {"agent.py" = ["PTL3"]}')
    assert workspace.codes() == ["PTL302"]
    workspace.configure('per-file-ignores = {"hist*.py" = ["history-window"]}')
    assert workspace.codes() == []


@pytest.mark.parametrize("table", ["", "[tool.ptlint]\n"])
def test_config_flag_replaces_the_projects_own(workspace, table):
    workspace.write({"agent.py": FAULTY, "old/agent.py": FAULTY, "ci/lint.toml": f'{table}exclude = ["/old"]'})
    workspace.configure('ignore = ["ALL"]')
    assert workspace.found("--config", "ci/lint.toml") == [("agent.py", CUT_LINE, "PTL302")]


def test_an_inner_project_keeps_its_own_settings(workspace):
    workspace.write({"a/agent.py": FAULTY, "b/agent.py": FAULTY, "b/pyproject.toml": "[tool.ptlint]\n"})
    workspace.configure('ignore = ["PTL302"]')
    assert workspace.found() == workspace.found("b/agent.py") == [("b/agent.py", CUT_LINE, "PTL302")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('selct = ["PTL1"]', "unknown key `selct`; did you mean `select`?"),
        ("extend_select = []", "did you mean `extend-select`?"),
        ('ignore = ["volatile-sistem"]', "`ignore`: unknown rule `volatile-sistem`; did you mean `volatile-system`?"),
        ('select = "PTL1"', "`select`: expected a list, found 'PTL1'"),
        ('prompt-cache = "yes"', "expected true or false"),
        ('exclude = ["[z-a]"]', "expected a pattern"),
        ('per-file-ignores = {"a.py" = ["PTL9"]}', "unknown rule `PTL9`"),
        ('senders = [{function = "ask", mesages = 0}]', "did you mean `messages`?"),
        ("senders = [{messages = 0}]", "needs a `function`"),
        ('senders = [{function = "ask", tools = -1}]', "position from 0"),
        ('volatile = ["now()"]', "dotted name"),
        ("select = [", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(workspace, settings, message):
    workspace.configure(settings)
    error = workspace.error()
    assert message in error
    assert "pyproject.toml" in error


def test_another_tools_broken_pyproject_is_no_concern(workspace):
    workspace.write({"agent.py": FAULTY, "template/pyproject.toml": '{{ name }}\ndependencies = ["ptlint"]'})
    assert workspace.codes() == ["PTL302"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_declarations_are_read(workspace, encoding):
    settings = """[tool.ptlint]\r
        volatile = ["flags.current"]\r
        stable = ["load_prompt"]\r
        senders = [{ function = "gateway.ask", messages = 0, system = "instructions" }]"""
    workspace.write({"pyproject.toml": settings.encode(encoding)})
    sender = DeclaredSender("gateway.ask", 0, "instructions")
    assert config_in(str(workspace.root)).declarations == Declarations((sender,), ("flags.current",), ("load_prompt",))


def test_a_declared_sender_is_checked(workspace):
    source = FAULTY.replace("client.messages.create", "gateway.ask").replace("messages=messages", "turns=messages")
    workspace.write({"agent.py": source.replace("import anthropic", "import gateway")})
    assert "no Claude request" in workspace.run().stdout
    workspace.configure('senders = [{ function = "gateway.ask", messages = "turns" }]')
    assert workspace.found() == [("agent.py", CUT_LINE, "PTL302")]
    assert "1 Claude request" in workspace.run().stdout
