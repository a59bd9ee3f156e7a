"""The history is cut in steps, cleared by the server, or keeps what was added to it."""

import json
from itertools import pairwise

import pytest
from repairing import QUESTIONS, agent, chat, program, refused, repair, texts

BUDGET = """
    def within(turns, allowance):
        chosen = []
        for turn in reversed(turns):
            allowance -= 1
            if allowance < 0:
                break
            chosen.append(turn)
        chosen.reverse()
        return chosen
"""
RING = """
    class Kiosk:
        def __init__(self, depth=8):
            self.heard = deque(maxlen=depth)

        def ask(self, text):
            question = {"role": "user", "content": text}
            reply = client.messages.create(messages=[*self.heard, question], **BASE)
            self.heard.extend([question, {"role": "assistant", "content": reply.content}])


    def main(questions):
        kiosk = Kiosk()
        for question in questions:
            kiosk.ask(question)
"""
WINDOWS = {
    "sent": chat("messages=log[-9:]"),
    "chosen": chat("messages=log[-9:] if len(log) > 9 else log"),
    "stored": chat(before="log = log[-9:]"),
    "deleted": chat(before="del log[:-9]"),
    "popped": chat(before="while len(log) > 9:\n    log.pop(0)\n    log.pop(0)"),
    "popped by size": chat(before="while len(log) * 100 > 900:\n    log.pop(0)"),
    "budget": chat("messages=within(log, 9)", top=BUDGET),
    "deque": program(RING),
}
MIDDLES = {
    "joined": chat(
        "messages=fit(log)",
        top="def fit(turns):\n    if len(turns) <= 9:\n        return turns\n    return turns[:2] + turns[-7:]",
    ),
    "unpacked": chat(before="if len(log) > 9:\n    log = [log[0], *log[-7:]]"),
    "deleted": chat(before="if len(log) > 9:\n    del log[2:4]"),
}


def assert_cut_in_steps(requests):
    sizes = [len(request["messages"]) for request in requests]
    assert max(sizes) <= 9 and sum(later < earlier for earlier, later in pairwise(sizes)) <= 3
    assert [request["messages"][-1]["content"] for request in requests] == QUESTIONS
    assert all(request["messages"][0]["role"] == "user" for request in requests)


@pytest.mark.parametrize("shape", WINDOWS)
def test_a_window_moves_in_steps(workspace, claude_api, shape):
    assert_cut_in_steps(repair(workspace, claude_api, WINDOWS[shape], "PTL302"))


@pytest.mark.parametrize("shape", MIDDLES)
def test_the_opening_outlives_every_cut(workspace, claude_api, shape):
    requests = repair(workspace, claude_api, MIDDLES[shape], "PTL301")
    assert_cut_in_steps(requests)
    assert {request["messages"][0]["content"] for request in requests} == {QUESTIONS[0]}


def test_a_cut_never_parts_a_tool_call_from_its_result_or_its_question(workspace, claude_api):
    requests = repair(workspace, claude_api, agent("tools=[LOOK], messages=log[-15:]"), "PTL302")
    assert max(len(request["messages"]) for request in requests) <= 15
    assert all(request["messages"][0]["content"] in QUESTIONS for request in requests)


RECAP = '{"role": "user", "content": f"Summary of {len(str(log[:CUT]))}"}'
SUMMARIES = {
    "rebuilt": f"log = [{RECAP}, *log[CUT:]]".replace("CUT", "-7"),
    "named": f"CUT = len(log) - 7\n    log = [{RECAP}, *log[CUT:]]",
    "spliced": f"log[:CUT] = [{RECAP}]".replace("CUT", "-7"),
}


@pytest.mark.parametrize("shape", SUMMARIES)
def test_a_summary_leaves_room_for_several_turns(workspace, claude_api, shape):
    requests = repair(workspace, claude_api, chat(before=f"if len(log) > 9:\n    {SUMMARIES[shape]}"), "PTL303")
    assert_cut_in_steps(requests)
    assert requests[-1]["messages"][0]["content"].startswith("Summary of")


def test_a_deletion_on_request_stays_as_it_is(workspace, claude_api):
    source = chat(
        before="if question.endswith('5'):\n    forget(log, 2)",
        top="def forget(turns, at):\n    del turns[at : at + 2]",
    )
    last = repair(workspace, claude_api, source, "PTL301")[-1]
    assert json.loads(texts(last, "user")) == QUESTIONS[:1] + QUESTIONS[2:]


ELIDE = """
    def make_room(turns):
        for turn in turns[:-2]:
            if turn["role"] == "user" and isinstance(turn["content"], list):
                for block in turn["content"]:
                    block["content"] = "[elided]"
"""


def test_the_server_clears_old_tool_results(workspace, claude_api):
    last = repair(workspace, claude_api, agent(before="make_room(log)", top=ELIDE), "PTL305")[-1]
    assert last["context_management"] == {"edits": [{"type": "clear_tool_uses_20250919"}]}
    assert "[elided]" not in texts(last, "user")


@pytest.mark.parametrize(
    "source",
    [
        chat('messages=log + [{"role": "user", "content": NUDGE}]', top='NUDGE = "Cite sources."'),
        chat("messages=outgoing", before='outgoing = [*log, {"role": "user", "content": "Cite sources."}]'),
    ],
    ids=["constant", "literal"],
)
def test_a_reminder_stays_as_a_message_that_is_cleared(workspace, claude_api, source):
    reminder = {"role": "system", "content": "Cite sources.", "clear_at": "next_user_message"}
    assert all(request["messages"][-1] == reminder for request in repair(workspace, claude_api, source, "PTL306"))


def test_added_text_from_a_file_stays_in_its_user_turn(workspace, claude_api):
    workspace.write({"sources.md": "Oak is hard."})
    source = chat('messages=[*log, {"role": "user", "content": Path("sources.md").read_text()}]')
    last = repair(workspace, claude_api, source, "PTL306")[-1]
    assert last["messages"][-1] == {"role": "user", "content": "Oak is hard."} and texts(last, "system") == "[]"


BACKGROUND = """
    import asyncio


    class Copilot:
        def __init__(self):
            self.log = []

        async def digest(self):
            self.log = [{"role": "user", "content": await summarise(self.log[:-4])}, *self.log[-4:]]

        async def ask(self, question):
            self.log.append({"role": "user", "content": question})
            reply = await client.messages.create(messages=self.log, **BASE)
            self.log.append({"role": "assistant", "content": reply.content})
            if len(self.log) > 9:
                self.job = asyncio.create_task(self.digest())
"""


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (chat("messages=log[-9:]", after='Path("log.json").write_text(json.dumps(log, default=str))'), "PTL302"),
        (chat("messages=log[-3:] if question.endswith('!') else log"), "PTL302"),
        (chat("messages=shown[-9:]", before="shown = list(log)"), "PTL302"),
        (program(BACKGROUND), "PTL303"),
        (
            agent(before="make_room(log)", top=ELIDE).replace('"[elided]"', 'block["content"].replace("key", "*")'),
            "PTL305",
        ),
    ],
    ids=["a saved transcript", "an occasional window", "a copy", "a background summary", "a redaction"],
)
def test_no_fix_where_it_would_lose_data_or_only_hide_the_fault(workspace, source, code):
    assert refused(workspace, source, code)
