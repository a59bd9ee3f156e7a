import json

import pytest
from workspace import CHECKOUT, CLEAN, CUT, CUT_LINE, FAULTY, SPLIT, TEXT_ONLY, run_module

from ptlint import __version__
from ptlint.cli import terminal
from ptlint.knowledge.catalogue import RULES


def last_line(result):
    return result.stdout.splitlines()[-1]


def test_full_report_shows_the_code_the_path_the_advice_and_the_link(workspace):
    workspace.write(SPLIT)
    result = workspace.run()
    assert result.exit_code == 1
    assert result.stdout.startswith("error[PTL302]: ")
    for part in ("--> history.py:2:", "2 |     del turns[:-20]", "agent.py:11:", RULES["PTL302"].advice):
        assert part in result.stdout
    assert RULES["PTL302"].url in result.stdout
    assert last_line(result) == "Found 1 error. Checked 2 files and 1 Claude request."


def test_runs_as_a_module(workspace):
    workspace.write({"agent.py": FAULTY})
    run = run_module("ptlint", "--output-format", "concise")
    assert (run.returncode, run.stderr) == (1, "")
    assert run.stdout.startswith(f"agent.py:{CUT_LINE}:")
    assert run_module("ptlint", "--version").stdout == f"ptlint {__version__}\n"


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (CLEAN, "No findings. Checked 1 file and 1 Claude request."),
        ("print(1)\n", "No findings. Checked 1 file; no Claude request was found."),
        ("def (", "Found 1 error. Checked 1 file (1 not analysed); no Claude request was found."),
        (
            TEXT_ONLY,
            "No findings. Checked 1 file and 1 Claude request. "
            "1 edit left unreported as harmless to thinking (see --prompt-cache).",
        ),
    ],
)
def test_last_line_tells_silence_from_blindness(workspace, source, line):
    workspace.write({"agent.py": source})
    assert last_line(workspace.run()) == line


def test_prompt_cache_reports_harmless_edits_as_warnings(workspace):
    workspace.write({"agent.py": TEXT_ONLY})
    assert [(f["code"], f["severity"]) for f in workspace.report("--prompt-cache")] == [("PTL302", "warning")]
    workspace.configure("prompt-cache = true")
    assert workspace.codes() == ["PTL302"]


def test_a_file_is_checked_with_its_project_as_context(workspace):
    workspace.write({**SPLIT, "other.py": "x = 1\n"})
    assert workspace.found("history.py") == workspace.found("agent.py") == [("history.py", 2, "PTL302")]
    assert last_line(workspace.run("other.py")).endswith("1 file against 1 Claude request elsewhere in the project.")
    assert workspace.found("other.py") == []


def test_standard_input_stands_in_for_the_file_on_disk(workspace):
    workspace.write(SPLIT)
    assert workspace.found("--stdin-filename", "history.py", input="def trim(turns): pass\n") == []
    moved = "\n" + SPLIT["history.py"]
    assert workspace.found("--stdin-filename", "history.py", "-", input=moved) == [("history.py", 3, "PTL302")]


def test_standard_input_without_a_name_is_checked_alone(workspace):
    workspace.write(SPLIT)
    assert workspace.found("-", input=FAULTY) == [("-", CUT_LINE, "PTL302")]
    assert CUT in workspace.run("-", input=FAULTY).stdout


@pytest.mark.parametrize(
    ("flags", "reported"),
    [
        ("--select PTL302", True),
        ("--select history-window,PTL101", True),
        ("--select ptl3", True),
        ("--select PTL1", False),
        ("--select PTL1 --extend-select PTL302", True),
        ("--ignore history-window", False),
        ("--select PTL302 --ignore PTL3", True),
        ("--select PTL302 --ignore PTL302", False),
    ],
)
def test_selection(workspace, flags, reported):
    workspace.write({"agent.py": FAULTY})
    assert workspace.codes(*flags.split()) == ["PTL302"] * reported


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.py", "missing.py: no such file or folder"),
        ("--select PTL999", "unknown rule `PTL999`"),
        ("--ignore history-windw", "did you mean `history-window`?"),
        ("--select=", "names no rule"),
        ("--config missing.toml", "missing.toml: cannot be read"),
        ("--config a.toml --isolated", "cannot be used together"),
        ("--statistics --output-format sarif", "--statistics"),
        ("--output-file .", "cannot be written"),
        ("rule volatile-sistem", "did you mean `volatile-system`?"),
    ],
)
def test_usage_errors(workspace, arguments, message):
    assert message in workspace.error(*arguments.split())


def test_an_internal_error_is_one_line_and_status_2(workspace, monkeypatch):
    monkeypatch.setattr("ptlint.analysis.analyse", lambda *_: 1 / 0)
    workspace.write({"agent.py": FAULTY})
    result = workspace.run()
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: internal error: ZeroDivisionError")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("output_format", ["full", "concise", "json", "sarif", "github", "gitlab"])
def test_status_is_the_same_in_every_format(workspace, output_format):
    workspace.write({"agent.py": FAULTY})
    assert workspace.run("--output-format", output_format).exit_code == 1
    assert workspace.run("--output-format", output_format, "--exit-zero").exit_code == 0
    assert workspace.run("--output-format", output_format, "--ignore", "PTL3").exit_code == 0


def test_output_file_and_statistics(workspace):
    workspace.write({"a.py": FAULTY, "b.py": FAULTY})
    assert workspace.run("--statistics").stdout.split()[:3] == ["2", "PTL302", "history-window"]
    workspace.run("--statistics", "--output-format=json", "--output-file", "out/report.json")
    counts = json.loads((workspace.root / "out/report.json").read_text())
    assert counts == [{"code": "PTL302", "name": "history-window", "count": 2}]


def test_colour_is_for_terminals_and_respects_no_color(workspace):
    workspace.write({"agent.py": FAULTY})
    assert "\x1b[" not in workspace.run().stdout
    assert "\x1b[" in workspace.run(color=True).stdout
    assert "\x1b[" not in workspace.run(color=True, env={"NO_COLOR": "1"}).stdout


def test_progress_goes_to_stderr_once_a_run_is_long(workspace, monkeypatch):
    workspace.write({"agent.py": FAULTY})
    monkeypatch.setattr(terminal, "_LOG_INTERVAL", 0)
    result = workspace.run()
    assert "Analysing: " in result.stderr
    assert "Analysing: " not in result.stdout


def test_requests_lists_each_site_with_its_verdict(workspace):
    one_shot = 'client.messages.create(model="claude-fable-5-1", messages=[{"role": "user", "content": "Hi"}])\n'
    workspace.write({"a.py": CLEAN, "b.py": FAULTY, "c.py": TEXT_ONLY, "d.py": one_shot})
    sites = json.loads(workspace.run("requests", "--output-format=json").stdout)
    assert [site["verdict"] for site in sites] == ["append-only", "findings", "replays no thinking", "one-shot"]
    result = workspace.run("requests", "b.py")
    assert result.exit_code == 0
    site, finding, summary = result.stdout.splitlines()
    assert site.startswith("b.py:10:")
    assert ": 1 finding" in site
    assert finding.startswith(f"    PTL302 b.py:{CUT_LINE}:")
    assert summary == "Checked 1 file and 1 Claude request."


def test_rule_prints_a_page_or_lists_them(workspace):
    assert [line.split()[0] for line in workspace.run("rule").stdout.splitlines()] == list(RULES)
    for code, rule in RULES.items():
        assert workspace.run("rule", rule.name).stdout.startswith(f"# {code} {rule.name}\n")


def test_a_snippet_tried_in_a_clone_gets_its_finding(workspace):
    snippet = (
        'def keep(blocks):\n    return [b for b in blocks if not (b["type"] == "thinking" and not b["thinking"])]\n'
    )
    assert workspace.codes("--stdin-filename", str(CHECKOUT / "snippet.py"), input=snippet) == ["PTL401"]


def test_prompt_cache_reports_a_changing_effort_once(workspace):
    effort = 'output_config={"effort": "low" if len(messages) > 8 else "high"}, max_tokens'
    workspace.write({"agent.py": CLEAN.replace("max_tokens", effort)})
    assert workspace.codes() == []
    assert workspace.codes("--prompt-cache") == workspace.codes("--prompt-cache", "--select=ALL") == ["PTL703"]
    assert workspace.codes("--prompt-cache", "--ignore=PTL703") == []
