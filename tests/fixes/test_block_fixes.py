"""An assistant turn goes back as it was returned."""

import json
from textwrap import dedent

import pytest
from repairing import chat, faults, play, refused, repair

from ptlint.testing import text, thinking

PLAIN = "[b.to_dict() for b in reply.content]"


def converter(*branches):
    return "def convert(b):\n" + "".join(f"    {line}\n" for line in branches)


TEXT_BRANCH = ('if b.type == "text":', '    return {"type": "text", "text": b.text}')
CHAIN = """
    kept = []
    for b in reply.content:
        if b.type == "text":
            kept.append({"type": "text", "text": b.text})
        elif b.type == "thinking":
            kept.append({"type": "thinking", "thinking": b.thinking, "signature": b.signature})
"""
TEXT_NEEDED = """
    kept = []
    for b in reply.content:
        if b.type != "thinking":
            kept.append(b)
        elif b.thinking:
            kept.append({"type": "thinking", "thinking": b.thinking, "signature": b.signature})
"""
SKIPPING = """
    kept = []
    for b in reply.content:
        if b.type == "thinking" and not b.thinking:
            continue
        kept.append(b)
"""
READER = """
    def read(events):
        blocks = []
        for event in events:
            if event.type == "content_block_start":
                blocks.append(event.content_block.to_dict())
            elif event.type == "content_block_delta":
                if event.delta.type == "thinking_delta":
                    blocks[-1]["thinking"] += event.delta.thinking
                elif event.delta.type == "text_delta":
                    blocks[-1]["text"] += event.delta.text
        return blocks
"""
LATE_READER = """
    def read(events):
        blocks = {}
        for event in events:
            if event.type == "content_block_start":
                if event.content_block.type != "thinking":
                    blocks[event.index] = event.content_block.to_dict()
            elif event.type == "content_block_delta":
                if event.delta.type == "thinking_delta":
                    block = blocks.setdefault(event.index, {"type": "thinking", "thinking": "", "signature": ""})
                    block["thinking"] += event.delta.thinking
                elif event.delta.type == "signature_delta" and event.index in blocks:
                    blocks[event.index]["signature"] = event.delta.signature
                elif event.delta.type == "text_delta":
                    blocks[event.index]["text"] += event.delta.text
        return list(blocks.values())
"""
EMPTY_DROPPED = '[b for b in reply.content if b.type != "thinking" or b.thinking]'

SAFE = {
    "PTL401 comprehension": chat(store=EMPTY_DROPPED),
    "PTL401 filter": chat(
        store=f'list(filter(lambda b: b.get("text") or b.get("thinking") or b.get("data"), {PLAIN}))'
    ),
    "PTL401 continue": chat(
        after=SKIPPING,
        store="kept",
    ),
    "PTL401 rebuilt": chat(after=TEXT_NEEDED, store="kept"),
    "PTL402 allowlist": chat(store='[b for b in reply.content if b.type in ("text", "thinking")]'),
    "PTL402 chain": chat(after=CHAIN, store="kept"),
    "PTL402 converter": chat(
        top=converter(*TEXT_BRANCH, 'if b.type == "thinking":', "    return b.to_dict()", "return None"),
        store="[kept for b in reply.content if (kept := convert(b))]",
    ),
    "PTL403 allowlist": chat(
        top='KEYS = ("type", "text", "thinking")',
        store=f"[{{k: v for k, v in b.items() if k in KEYS}} for b in {PLAIN}]",
    ),
    "PTL403 denylist": chat(store=f'[{{k: v for k, v in b.items() if k != "signature"}} for b in {PLAIN}]'),
    "PTL403 empty values": chat(store=f"[{{k: v for k, v in b.items() if v}} for b in {PLAIN}]"),
    "PTL403 rebuilt": chat(
        top=converter(
            'if b.type == "thinking":', '    return {"type": "thinking", "thinking": b.thinking}', "return b.to_dict()"
        ),
        store="[convert(b) for b in reply.content]",
    ),
    "PTL403 excluded": chat(store='[b.model_dump(exclude={"signature"}, exclude_none=True) for b in reply.content]'),
    "PTL403 popped": chat(after=f'kept = {PLAIN}\nfor b in kept:\n    b.pop("signature", None)', store="kept"),
    "PTL405 sorted": chat(store='sorted(reply.content, key=lambda b: b.type == "text")'),
    "PTL405 regrouped": chat(
        after='first = [b for b in reply.content if b.type in ("thinking", "redacted_thinking")]\n'
        'rest = [b for b in reply.content if b.type not in ("thinking", "redacted_thinking")]',
        store="first + rest",
    ),
    "PTL406 no signature": chat("messages=log, stream=True", store="read(reply)", top=READER),
    "PTL406 opened late": chat("messages=log, stream=True", store="read(reply)", top=LATE_READER),
}


def replayed_types(request):
    return [block["type"] for block in request["messages"][1]["content"]]


@pytest.mark.parametrize("shape", SAFE)
def test_plain_fix_replays_every_block_in_its_order(workspace, claude_api, shape):
    requests = repair(workspace, claude_api, SAFE[shape], shape[:6], flags=())
    workspace.write({"app.py": chat()})
    play(workspace.root / "app.py")
    assert replayed_types(requests[-1]) == replayed_types(claude_api.requests[-1])


def test_a_serialised_history_stays_plain_data(workspace, claude_api):
    repair(workspace, claude_api, SAFE["PTL402 chain"], "PTL402", flags=())
    log, _ = play(workspace.root / "app.py")
    assert "redacted_thinking" in json.dumps(log)


def test_blank_text_is_still_left_out(workspace, claude_api):
    source = chat(store=f'[b for b in {PLAIN} if b.get("text") != "" and b.get("thinking") != ""]')
    repair(workspace, claude_api, source, "PTL401", flags=())
    claude_api.script([thinking(), text(""), text("Yes")])
    play(workspace.root / "app.py", ["One", "Two"])
    assert replayed_types(claude_api.requests[-1]) == ["thinking", "text"]


def test_thinking_that_was_cut_short_is_kept_whole(workspace, claude_api):
    clipped = '    return {"type": "thinking", "thinking": b.thinking[:3], "signature": b.signature}'
    top = converter('if b.type == "thinking":', clipped, "return b.to_dict()")
    last = repair(workspace, claude_api, chat(top=top, store="[convert(b) for b in reply.content]"), "PTL405")[-1]
    assert len(last["messages"][1]["content"][0]["thinking"]) > 3


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            chat('system=f"Step {number}.", messages=log', store=EMPTY_DROPPED),
            "still has PTL101, so that would draw a 400",
        ),
        (chat(after=f"kept = {EMPTY_DROPPED}\nprint(kept[0])", store="kept"), "code that reads these blocks"),
    ],
    ids=["a prefix edit is left", "the blocks are read by place"],
)
def test_restoring_thinking_is_unsafe_where_it_could_start_a_failure(workspace, source, reason):
    workspace.write({"app.py": source})
    [fix] = [finding["fix"] for finding in workspace.report("--fix") if finding["code"] == "PTL401"]
    assert fix["applicability"] == "unsafe" and reason in fix["message"]
    assert (workspace.root / "app.py").read_text() == source


def test_plain_fix_does_not_turn_a_silent_loss_into_a_400(workspace, claude_api):
    kept = '[b for b in reply.content if b.type in ("text", "tool_use")]'
    workspace.write({"app.py": chat("messages=log[-9:]", store=kept)})
    assert workspace.codes("--fix") == ["PTL302", "PTL402"]
    assert faults(claude_api, workspace.root / "app.py") == [] and claude_api.replayed == 0
    assert workspace.codes("--fix", "--unsafe-fixes") == []
    assert faults(claude_api, workspace.root / "app.py") == [] and claude_api.replayed > 0


def test_no_fix_for_a_reader_that_would_still_leave_a_gap(workspace):
    opening = "blocks.append(event.content_block.to_dict())"
    reader = READER.replace(opening, f'if event.content_block.type in ("text", "thinking"):\n{" " * 20}{opening}')
    assert refused(workspace, chat("messages=log, stream=True", store="read(reply)", top=reader), "PTL406")


def test_no_fix_that_tests_a_signature_before_it_is_read(workspace):
    rebuilding = """
        kept = []
        for b in reply.content:
            if b.type != "thinking":
                kept.append(b.to_dict())
            elif b.thinking:
                seal = b.signature
                kept.append({"type": "thinking", "thinking": b.thinking, "signature": seal})
    """
    assert refused(workspace, chat(after=rebuilding, store="kept"), "PTL401")


def test_no_fix_for_a_filter_that_holds_back_the_projects_own_blocks(workspace):
    send = 'messages=[{**m, "content": [b for b in m["content"] if b["type"] in ("text", "thinking")]} for m in log]'
    source = chat(send, store=f'[*{PLAIN}, {{"type": "ui_note", "seen": True}}]')
    assert refused(workspace, source, "PTL402")


def test_no_fix_that_puts_raw_blocks_among_the_projects_own_classes(workspace):
    top = """
        class Part:
            def __init__(self, text, signature=None):
                self.text, self.signature = text, signature

        def decode(block):
            if block["type"] == "thinking":
                return Part(block["thinking"], block["signature"])
            if block["type"] == "text":
                return Part(block["text"])
            return None

        def read(reply):
            parts = []
            for block in reply.to_dict()["content"]:
                part = decode(block)
                if part:
                    parts.append(part)
            return parts
    """
    assert refused(workspace, chat(store="read(reply)", top=dedent(top)), "PTL402")
