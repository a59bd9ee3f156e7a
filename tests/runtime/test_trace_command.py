"""`ptlint trace` as a program: its input forms, reports and exit codes."""

import json
import random
import subprocess
import sys

import anthropic
import pytest
from chats import FABLE, TOOL, Chat
from click.testing import CliRunner

from ptlint.cli.trace import trace
from ptlint.knowledge.api import FEATURE_BETAS
from ptlint.runtime import capture


def reply(signature, words="Noted"):
    return [{"type": "thinking", "thinking": "", "signature": signature}, {"type": "text", "text": words}]


def body(*turns, system="Año 1: you plan trips.", **fields):
    messages = [{"role": "user" if isinstance(turn, str) else "assistant", "content": turn} for turn in turns]
    return {"model": FABLE, "max_tokens": 10, "system": system, "messages": messages, **fields}


FIRST = body("Lisbon?")
SECOND = body("Lisbon?", reply("s1"), "Porto?")
THIRD = body("Lisbon?", reply("s1"), "Porto?", reply("s2"), "Faro?")
BROKEN = [FIRST, SECOND, THIRD | {"system": "Año 2: you plan trips."}]


def lines(entries, **options):
    return "".join(json.dumps(entry, **options) + "\n" for entry in entries)


def run(data, *options):
    return CliRunner().invoke(trace, ["-", *options], input=data, catch_exceptions=False)


def test_the_report_through_the_real_program(tmp_path):
    (tmp_path / "run.jsonl").write_text(lines(BROKEN))
    command = [sys.executable, "-X", "utf8", "-m", "ptlint", "trace", "run.jsonl"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "PTL101 volatile-system: part of `system` was rendered anew",
        "      at: run.jsonl:3 (request 3, compared with request 1)",
        "    path: system",
        '  before: "Año 1: you plan trips."',
        '   after: "Año 2: you plan trips."',
        "    cost: 2 thinking blocks lost, from messages.1.content.0; the API answers 400",
        "    help: Render `system` once per conversation; append what changes as a new message",
        "     see: https://platform.claude.com/docs/en/build-with-claude/preserved-thinking#new-instructions",
        "",
        "Checked 3 requests with 3 replayed thinking blocks: 1 break.",
    ]


def test_json_has_the_linters_fields(run_trace):
    (found,) = run_trace(BROKEN)
    assert found.keys() >= {"code", "name", "severity", "message", "filename", "end_location", "url", "fix"}
    assert (found["location"]["row"], found["related"][0]["location"]["row"]) == (3, 1)
    assert (found["request"], found["path"], found["blocks_lost"], found["severity"]) == (3, "system", 2, "error")


@pytest.mark.parametrize(
    "saved",
    [
        lines(BROKEN).encode("utf-8-sig"),
        lines(BROKEN, ensure_ascii=False).replace("\n", "\r\n\r\n").encode(),
        b"\n  \n" + lines(BROKEN).rstrip().encode(),
        b"".join(lines([entry]).encode("utf-8-sig") for entry in BROKEN),
        lines(BROKEN, indent=2).encode(),
        json.dumps(BROKEN).encode(),
        json.dumps(BROKEN, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
        lines({"request": entry, "time": "noon"} for entry in BROKEN).encode(),
    ],
    ids=["BOM", "CRLF", "blank lines", "joined files", "indented", "array", "indented array", "envelopes"],
)
def test_any_layout_gives_the_same_break(saved):
    (found,) = json.loads(run(saved, "--output-format=json").stdout)
    assert (found["code"], found["request"], found["after"]) == ("PTL101", 3, '"Año 2: you plan trips."')


def test_an_array_is_read_across_buffers_with_its_line_numbers(monkeypatch):
    monkeypatch.setattr(capture, "_CHUNK", 16)
    text = "[\n" + ",\n".join(map(json.dumps, BROKEN)) + "\n]"
    assert run(text, "--output-format=concise").stdout.startswith("-:4: PTL101")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"messages": [', "not valid JSON"),
        (b"[INFO] sending", "not valid JSON"),
        (b"42", "an object is required"),
        (b'{"prompt": "Hi"}', "messages: a list is required"),
        (b'{"messages": [{"role": "user", "content": [7]}]}', "messages.0.content.0"),
        (b'{"messages": [], "system": "caf\xe9"}', "not UTF-8"),
        (b'{"request": {"messages": []}, "version": 2}', "version 1"),
        (b'{"request": {"messages": []}, "betas": 3}', "betas"),
        (b'{"messages": ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_malformed_line_is_named_and_the_rest_is_checked(line, cause, place):
    saved = lines(BROKEN).encode().splitlines()
    saved.insert(place, line)
    malformed, found = json.loads(run(b"\n".join(saved), "--output-format=json").stdout)
    assert (malformed["code"], malformed["location"]["row"]) == ("PTL001", place + 1)
    assert cause in malformed["message"]
    assert (found["code"], found["location"]["row"]) == ("PTL101", 4)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lines(BROKEN).encode("utf-16"), "save the capture as UTF-8"),
        (json.dumps(BROKEN, indent=1).encode()[:-20], "The rest of the file was not read"),
        (
            b"not a capture\n" * 1000,
            "line 20: it is not valid JSON: expecting value. The rest of the file was not read",
        ),
    ],
    ids=["UTF-16", "cut short", "prose"],
)
def test_an_unusable_file_names_the_cause(saved, cause):
    result = run(saved)
    assert result.exit_code == 1
    assert cause in result.stdout


@pytest.mark.parametrize("layout", [lines, json.dumps])
def test_an_entry_past_the_limit_is_refused(monkeypatch, layout):
    monkeypatch.setattr(capture, "_CHUNK", 100)
    monkeypatch.setattr(capture, "MAX_ENTRY_CHARACTERS", 1000)
    assert "an entry is longer than" in run(layout([FIRST, body("x" * 5000), SECOND])).stdout


@pytest.mark.parametrize(
    ("entries", "remark"),
    [
        ([], "No request was found"),
        ([FIRST, body("Lisbon?", reply("s1")[1:], "Porto?", system="Other")], "No thinking was replayed"),
        ([entry | {"model": "claude-opus-4-8"} for entry in BROKEN], "--model"),
    ],
)
def test_it_says_when_a_pass_proves_nothing(entries, remark):
    result = run(lines(entries))
    assert result.exit_code == 0
    assert remark in result.stdout


def test_model_option_tries_an_upgrade(run_trace):
    older = [entry | {"model": "claude-opus-4-8"} for entry in BROKEN]
    assert [found["code"] for found in run_trace(older, "--model", FABLE)] == ["PTL101"]


def test_exit_codes(tmp_path):
    assert run(lines([FIRST, SECOND, THIRD])).exit_code == 0
    assert run(lines(BROKEN), "--exit-zero").exit_code == 0
    assert CliRunner().invoke(trace, [str(tmp_path / "missing.jsonl")]).exit_code == 2


def test_captured_text_stays_text():
    hostile = "\x1b[2J\x9b\u202e\ud800\n::error::x"
    entries = [FIRST | {"tools": [TOOL]}, SECOND | {"tools": [TOOL, TOOL | {"name": hostile}]}]
    for output_format in ("full", "concise"):
        result = CliRunner().invoke(trace, ["-", "--output-format", output_format], input=lines(entries), color=True)
        assert "PTL201" in result.stdout
        assert all(line.isprintable() and not line.startswith("::") for line in result.stdout.splitlines())


def test_a_lasting_break_is_reported_once(run_trace):
    (found,) = run_trace([*BROKEN, BROKEN[-1], BROKEN[-1]])
    assert found["repeats"] == 2


def test_one_and_one_point_zero_are_the_same(run_trace):
    first, second = ({"tools": [TOOL | {"input_schema": {"minimum": number}}]} for number in (1, 1.0))
    assert run_trace([FIRST | first, SECOND | second]) == []


def test_a_token_count_is_not_taken_for_the_request_that_made_a_reply(run_trace):
    count = {key: value for key, value in FIRST.items() if key != "max_tokens"}
    assert [found["code"] for found in run_trace([count, body("Lisbon? Be brief."), SECOND])] == ["PTL306"]


def test_a_guess_is_withdrawn_when_that_request_has_another_answer(run_trace):
    resumed = body("Lisbon?", reply("old", "Long ago"), "Again", system="Another prompt")
    assert [found["inferred"] for found in run_trace([FIRST, resumed])] == [True]
    assert run_trace([FIRST, resumed, SECOND]) == []


def test_an_unrelated_resumed_conversation_is_no_break(run_trace):
    assert run_trace([FIRST, SECOND, body("Trains to Madrid", reply("old"), "At night")]) == []


def test_responses_and_betas_show_what_requests_alone_cannot(run_trace):
    first = {"request": FIRST, "response": {"content": [*reply("s0", "Hm"), *reply("s1")]}}
    assert [found["code"] for found in run_trace([first, SECOND])] == ["PTL402"]
    assert [found["code"] for found in run_trace([first, body("Lisbon?", reply("cut"), "Porto?")])] == ["PTL407"]
    managed = FIRST | {"context_management": {"edits": []}}
    assert run_trace([managed]) == []
    assert [found["code"] for found in run_trace([{"request": managed, "betas": []}])] == ["PTL601"]


def test_files_are_one_sequence_yet_may_repeat_a_mocks_signatures(tmp_path):
    def codes(*captures):
        for index, entries in enumerate(captures):
            (tmp_path / f"{index}.jsonl").write_text(lines(entries))
        files = [str(tmp_path / f"{index}.jsonl") for index in range(len(captures))]
        found = json.loads(CliRunner().invoke(trace, [*files, "--output-format=json"]).stdout)
        return [(each["code"], files.index(each["filename"])) for each in found]

    assert codes(BROKEN[:2], BROKEN[2:]) == [("PTL101", 1)]
    assert codes([FIRST, SECOND, THIRD], [entry | {"system": "Other"} for entry in (FIRST, SECOND, THIRD)]) == []


def damaged(value, chance):
    """A copy with one part removed or replaced."""
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice([None, 0, 1.5, True, "", "text", "\ud800", [], [None], [[]], {}, {"type": []}])
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if chance.random() < 0.15:
        del copy[key]
    else:
        copy[key] = damaged(copy[key], chance)
    return copy


@pytest.mark.parametrize("seed", range(5))
def test_damaged_entries_never_crash_it(claude_api, seed):
    betas = [beta for accepted in FEATURE_BETAS.values() for beta in accepted]
    thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}
    tools = [TOOL, TOOL | {"name": "later", "defer_loading": True}]
    chat = Chat(
        anthropic.Anthropic(), system=[{"type": "text", "text": "S"}], tools=tools, betas=betas, thinking=thinking
    )
    chat.say([{"type": "image", "source": {"type": "url", "url": "https://x.test/a"}}])
    addition = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "later"}}
    chat.messages.append({"role": "system", "content": [addition]})
    chat.say("Two")
    chat.compact(keep=5)
    chat.say("Three")
    chance = random.Random(seed)
    entries = [{"request": sent, "betas": betas} for sent in claude_api.requests]
    for _ in range(60):
        result = run(lines(damaged(entry, chance) if chance.random() < 0.3 else entry for entry in entries))
        assert result.exit_code in (0, 1)
        assert "Checked" in result.stdout
