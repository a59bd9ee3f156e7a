"""`system` and the first message stay as first sent, and the model still learns of each change."""

import json

import pytest
from repairing import MODEL, QUESTIONS, chat, play, program, refused, repair, texts

STEP = 'system=f"You are helpful.\\nThis is step {number}.", messages=log'
NOTES = 'Path("notes.md").write_text(f"Note {number}")'

IN_A_CLASS = """
    class Bot:
        def __init__(self):
            self.turns = []
            self.asked = 0

        def ask(self, question):
            self.asked += 1
            self.turns.append({"role": "user", "content": question})
            reply = send(f"This is step {self.asked - 1}.", self.turns)
            self.turns.append({"role": "assistant", "content": reply.content})

        def reset(self):
            self.turns = []


    def send(instructions, turns):
        body = {"system": instructions, "messages": turns, **BASE}
        return client.messages.create(**body)


    def main(questions):
        bot = Bot()
        for question in questions:
            bot.reset() if question == "/new" else bot.ask(question)
"""
IN_A_DATACLASS = """
    @dataclass
    class Session:
        turns: list = field(default_factory=list)


    def main(questions):
        session = Session()
        for number, question in enumerate(questions):
            session.turns.append({"role": "user", "content": question})
            system = [{"type": "text", "text": f"This is step {number}."}]
            reply = client.messages.create(system=system, messages=list(session.turns), **BASE)
            session.turns.append({"role": "assistant", "content": reply.content})
"""
SAVED = """
    import time


    def answer(question):
        path = Path("chat.json")
        turns = json.loads(path.read_text()) if path.exists() else []
        turns.append({"role": "user", "content": question})
        reply = client.messages.create(system=f"It is {time.time_ns()}.", messages=turns, **BASE)
        turns.append({"role": "assistant", "content": reply.to_dict()["content"]})
        path.write_text(json.dumps(turns))


    def main(questions):
        Path("chat.json").unlink(missing_ok=True)
        for question in questions:
            answer(question)
"""


@pytest.mark.parametrize(
    "source", [chat(STEP), program(IN_A_CLASS), program(IN_A_DATACLASS)], ids=["local", "class", "dataclass"]
)
def test_each_new_step_arrives_in_a_system_message(workspace, claude_api, source):
    first, *later = repair(workspace, claude_api, source, "PTL101")
    assert "This is step 0." in json.dumps(first["system"])
    for number, request in enumerate(later, 1):
        assert request["system"] == first["system"]
        assert request["messages"][-1]["role"] == "system"
        assert f"Added: This is step {number}." in request["messages"][-1]["content"]
        assert "You are helpful" not in texts(request, "system")


def test_a_prompt_that_changes_back_is_restated_and_one_that_stays_is_not(workspace, claude_api):
    source = chat('system="Be brief." if 3 <= number < 6 else "Be kind.", messages=log')
    requests = repair(workspace, claude_api, source, "PTL102")
    told = [number for number, request in enumerate(requests) if request["messages"][-1]["role"] == "system"]
    assert told == [3, 6]
    assert "Removed: Be kind.\nAdded: Be brief." in requests[3]["messages"][-1]["content"]
    assert "No changes." in requests[6]["messages"][-1]["content"]


def test_a_new_conversation_gets_the_prompt_of_its_own_time(workspace, claude_api):
    repair(workspace, claude_api, program(IN_A_CLASS), "PTL101")
    play(workspace.root / "app.py", ["One", "Two", "/new", "Three"])
    assert claude_api.requests[-1]["system"] == "This is step 2."
    assert len(claude_api.requests[-1]["messages"]) == 1


@pytest.mark.parametrize(
    ("source", "code", "news"),
    [
        (chat('system=Path("notes.md").read_text(), messages=log', before=NOTES), "PTL101", "Note 11"),
        (chat('system=f"Match the tone of: {question}", messages=log'), "PTL101", "tone of: Question 11"),
        (
            chat("system=rules, messages=log", start='rules = "Edit."', before='rules += "\\n- " + question'),
            "PTL102",
            "- Question 11",
        ),
        (
            chat('messages=[{"role": "user", "content": Path("notes.md").read_text()}] + log', before=NOTES),
            "PTL304",
            "Note 11",
        ),
    ],
    ids=["file", "input", "extended", "opening"],
)
def test_text_from_files_and_users_goes_into_the_user_turn(workspace, claude_api, source, code, news):
    last = repair(workspace, claude_api, source, code)[-1]
    assert texts(last, "system") == "[]"
    assert last["messages"][-1]["role"] == "user" and news in last["messages"][-1]["content"]
    assert all(question in texts(last, "user") for question in QUESTIONS)


def test_an_overwritten_first_message_is_written_the_same_each_time(workspace, claude_api):
    source = chat(
        start='log.append({"role": "user", "content": ""})',
        before=f'{NOTES}\nlog[0] = {{"role": "user", "content": Path("notes.md").read_text()}}',
    )
    last = repair(workspace, claude_api, source, "PTL304")[-1]
    assert last["messages"][0]["content"] == "Note 0" and "Note 11" in last["messages"][-1]["content"]


def test_a_saved_history_carries_its_own_instructions(workspace, claude_api):
    last = repair(workspace, claude_api, program(SAVED), "PTL101")[-1]
    assert "system" not in last and last["messages"][-1]["content"].startswith("It is ")


HOISTED = 'if number % 2:\n    log.append({"role": "system", "content": f"Rule {number}"})\n'
SPLITS = {
    "loop": """
        def split(entries):
            rules, turns = [], []
            for entry in entries:
                if entry["role"] == "system":
                    rules.append(entry["content"])
                else:
                    turns.append(entry)
            return {"system": " ".join(rules), "messages": turns}
    """,
    "comprehensions": """
        def split(entries):
            rules = " ".join(m["content"] for m in entries if m["role"] == "system")
            turns = [m for m in entries if m["role"] != "system"]
            return {"system": rules, "messages": turns}
    """,
}


def hoisting(split):
    start = 'log.append({"role": "system", "content": "Be kind."})'
    return chat("**split(log)", start=start, before=HOISTED, top=SPLITS[split])


@pytest.mark.parametrize("split", SPLITS)
def test_only_leading_system_messages_are_hoisted(workspace, claude_api, split):
    last = repair(workspace, claude_api, hoisting(split), "PTL103")[-1]
    assert last["system"] == "Be kind."
    assert last["messages"][-1] == {"role": "system", "content": "Rule 11"}


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (chat(STEP).replace(MODEL, "claude-sonnet-5"), "PTL101"),
        (hoisting("loop").replace(MODEL, "claude-sonnet-4-5"), "PTL103"),
        (program(SAVED).replace("time.time_ns()", "Path('notes.md').read_text()"), "PTL101"),
        (chat(STEP, after="if not reply.content:\n    log.pop()\n    continue"), "PTL101"),
        (program(IN_A_CLASS).replace(": turns,", ': [m for m in turns if m["role"] != "system"],'), "PTL101"),
    ],
    ids=["older model", "older model hoisting", "file text and no home", "rollback", "system messages left out"],
)
def test_no_fix_where_an_added_message_would_not_work(workspace, source, code):
    assert refused(workspace, source, code)
