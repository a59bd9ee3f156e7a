"""Each documented edit and non-edit, judged three ways: live, from a full capture, and from request bodies alone."""

import copy
import json
import random
from contextlib import suppress

import anthropic
import pytest
from chats import TOOL, Chat, is_thinking

from ptlint.knowledge import api as facts
from ptlint.recording import Recorder
from ptlint.testing import text

pytestmark = pytest.mark.filterwarnings("ignore:.*proves nothing")

SYSTEM = "You are a librarian. Today is Monday."
BETAS = [facts.COMPACTION_BETA, facts.INLINE_TOOLS_BETA, facts.CLEAR_AT_BETA]
OTHER_TOOL = TOOL | {"name": "reserve"}
DEFERRED = TOOL | {"name": "renew", "defer_loading": True}
TURN = 6  # messages in a user's turn with its two tool rounds


def image(url):
    return {"type": "image", "source": {"type": "url", "url": url}}


def user(words):
    return {"role": "user", "content": [text(words)]}


@pytest.fixture
def chat(claude_api, tmp_path):
    client = anthropic.Anthropic(middleware=[Recorder(tmp_path / "capture.jsonl")])
    return Chat(client, system=SYSTEM, tools=[TOOL, OTHER_TOOL], betas=BETAS)


@pytest.fixture
def verdicts(claude_api, tmp_path, run_trace):
    def codes():
        recorded = [json.loads(line) for line in (tmp_path / "capture.jsonl").read_text().splitlines()]
        traced = [[found["code"] for found in run_trace(entries)] for entries in (recorded, claude_api.requests)]
        return [[found.code for found in claude_api.take_breaks()], *traced]

    return codes


def offer_deferred_tool(chat):
    chat.settings["tools"].append(dict(DEFERRED))
    chat.messages.append(user("Renew it"))
    addition = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "renew"}}
    chat.messages.append({"role": "system", "content": [addition]})
    chat.say("Please")


def edit_referenced_tool(chat):
    offer_deferred_tool(chat)
    chat.settings["tools"][-1]["description"] = "Renew a loan."


def remind(chat):
    chat.messages += [user("Next"), {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}]
    chat.say("Go on")


def withdraw_reminder(chat):
    remind(chat)
    chat.messages[:] = [message for message in chat.messages if message["role"] != "system"]


def hoist_reminder(chat):
    withdraw_reminder(chat)
    del chat.messages[: 3 * TURN]
    chat.settings["system"] += " Be brief."


def restore_thinking(chat):
    saved = copy.deepcopy(chat.messages)
    chat.strip_thinking()
    chat.say("Quickly")
    chat.messages[: len(saved)] = saved


def respell(chat):
    chat.settings["system"] = [text(f"  {SYSTEM}\n") | {"cache_control": {"type": "ephemeral"}}, text(" ")]
    chat.messages[TURN]["content"] = "Find the second book"
    result = chat.messages[2]["content"][0]
    result["content"] = [text(result["content"])]
    chat.messages[1]["content"][1]["citations"] = None
    chat.messages[:] = [dict(reversed(message.items())) for message in chat.messages]


def start_over(chat):
    chat.messages[:] = [user("Summary: three books were found.")]
    chat.settings |= {"system": "New", "tools": [OTHER_TOOL]}


def summarise_and_strip(chat):
    chat.messages[: 2 * TURN] = [user("Summary: two books were found.")]
    chat.strip_thinking()


def compact_twice(chat):
    chat.compact(keep=2 * TURN)
    chat.say("Between")
    chat.compact(keep=2 * TURN)


def compact_twice_once_on_an_older_model(chat):
    chat.compact(keep=2 * TURN, model="claude-opus-4-8")
    chat.compact(keep=TURN)


def compact_all_then_change_system(chat):
    chat.compact(keep=0)
    chat.settings["system"] = "New"


def after_compaction(edit, keep=2 * TURN):
    return lambda chat: (chat.compact(keep), edit(chat.messages))


def put(container, key, value):
    container[key] = value


HARMLESS = {
    "append": lambda chat: None,
    "rewind": lambda chat: put(chat.messages, slice(TURN, None), []),
    "restart": lambda chat: chat.messages.clear(),
    "simple compaction": start_over,
    "summary with the tail's thinking removed": summarise_and_strip,
    "oldest thinking removed": lambda chat: chat.strip_thinking(0, TURN),
    "newest thinking removed": lambda chat: chat.strip_thinking(2 * TURN),
    "all thinking removed": lambda chat: chat.strip_thinking(),
    "same content spelled otherwise": respell,
    "tools reordered": lambda chat: chat.settings["tools"].reverse(),
    "deferred tool added": lambda chat: chat.settings["tools"].append(DEFERRED),
    "deferred tool offered": offer_deferred_tool,
    "other parameters": lambda chat: chat.settings.update(max_tokens=5, tool_choice={"type": "none"}),
    "URL signed again": lambda chat: put(chat.messages[0]["content"], 0, image("https://x.test/a?v=1&Expires=2&sig=b")),
    "reminder left in place": remind,
    "another vendor's turn": lambda chat: chat.messages.extend([user("Hi"), {"role": "assistant", "content": "Hello"}]),
    "compaction": lambda chat: chat.compact(keep=TURN),
    "compaction of a whole request": lambda chat: chat.compact(keep=1),
    "compaction twice": compact_twice,
    "system changed after compacting all": compact_all_then_change_system,
}

EDITS = {
    "date in system": ("PTL101", lambda chat: put(chat.settings, "system", SYSTEM.replace("Monday", "Tuesday"))),
    "system extended": ("PTL102", lambda chat: put(chat.settings, "system", SYSTEM + " Whisper.")),
    "system left out": ("PTL102", lambda chat: chat.settings.pop("system")),
    "system message hoisted": ("PTL103", hoist_reminder),
    "tool removed": ("PTL201", lambda chat: chat.settings["tools"].pop()),
    "tool described anew": ("PTL201", lambda chat: put(chat.settings["tools"][0], "description", "Other")),
    "referenced deferred tool edited": ("PTL201", edit_referenced_tool),
    "tools left out": ("PTL203", lambda chat: chat.settings.pop("tools")),
    "middle cut": ("PTL301", lambda chat: put(chat.messages, slice(TURN, 2 * TURN), [])),
    "head and last reply": ("PTL301", lambda chat: put(chat.messages, slice(1, -1), [])),
    "window": ("PTL302", lambda chat: put(chat.messages, slice(TURN), [])),
    "window of one reply": ("PTL302", lambda chat: put(chat.messages, slice(-1), [])),
    "summary and tail": ("PTL303", lambda chat: put(chat.messages, slice(2 * TURN), [user("Two were found.")])),
    "summary and last reply": ("PTL303", lambda chat: put(chat.messages, slice(-1), [user("So far, all were found.")])),
    "opening rendered anew": ("PTL304", lambda chat: put(chat.messages[0]["content"], 1, text("Find book one"))),
    "other URL": ("PTL305", lambda chat: put(chat.messages[0]["content"], 0, image("https://x.test/a?v=2"))),
    "image dropped": ("PTL305", lambda chat: chat.messages[0]["content"].pop(0)),
    "tool result cleared": ("PTL305", lambda chat: put(chat.messages[2]["content"][0], "content", "[cleared]")),
    "newest tool result cut": ("PTL305", lambda chat: put(chat.messages[-2]["content"][0], "content", "Res")),
    "tool input rewritten": ("PTL305", lambda chat: put(chat.messages[1]["content"][-1], "input", {"term": None})),
    "reminder withdrawn": ("PTL306", withdraw_reminder),
    "message inserted": ("PTL307", lambda chat: chat.messages.insert(TURN, user("By the way"))),
    "turns swapped": ("PTL307", lambda chat: chat.messages[0]["content"].reverse()),
    "compaction in a tool round": ("PTL309", lambda chat: chat.compact(keep=2)),
    "empty thinking dropped": ("PTL401", lambda chat: chat.messages[1]["content"].pop(2)),
    "redacted thinking dropped": ("PTL402", lambda chat: chat.messages[1]["content"].pop(3)),
    "thinking key dropped": ("PTL403", lambda chat: chat.messages[-1]["content"][2].pop("thinking")),
    "signature key dropped": ("PTL403", lambda chat: chat.messages[-1]["content"][0].pop("signature")),
    "middle thinking removed": ("PTL404", lambda chat: chat.strip_thinking(TURN, 2 * TURN)),
    "thinking put back": ("PTL404", restore_thinking),
    "thinking moved first": ("PTL405", lambda chat: chat.messages[1]["content"].sort(key=is_thinking, reverse=True)),
    "compaction with other system": ("PTL501", lambda chat: chat.compact(keep=TURN, system="Summarise.")),
    "compaction with other tools": ("PTL501", lambda chat: chat.compact(keep=TURN, tools=[TOOL])),
    "compaction on an older model": ("PTL501", lambda chat: chat.compact(keep=TURN, model="claude-opus-4-8")),
    "earlier compaction on an older model": ("PTL501", compact_twice_once_on_an_older_model),
    "note after compaction": ("PTL502", after_compaction(lambda messages: messages.insert(1, user("Note")))),
    "turn skipped after compaction": ("PTL502", after_compaction(lambda messages: put(messages, slice(1, 7), []))),
    "compaction rebuilt": ("PTL502", after_compaction(lambda messages: messages[0]["content"][0].pop("signature"))),
    "kept turn edited": ("PTL305", after_compaction(lambda messages: put(messages[3]["content"][0], "content", "x"))),
}


def open_conversation(chat):
    opening = [image("https://x.test/a?v=1&Expires=1&sig=a"), text("Find the first book")]
    chat.say(opening, "Find the second book", "Find the third book")


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_not_an_edit(chat, verdicts, change):
    open_conversation(chat)
    change(chat)
    chat.say("And another", "And the last")
    assert verdicts() == [[], [], []]


@pytest.mark.parametrize(("code", "edit"), EDITS.values(), ids=EDITS)
def test_edit(chat, verdicts, code, edit):
    open_conversation(chat)
    with pytest.raises(anthropic.BadRequestError):
        edit(chat)
        chat.say("And another")
    assert verdicts() == [[code]] * 3


@pytest.mark.parametrize(
    ("code", "first", "resent"),
    [
        ("PTL304", "Branch: main. Fix the test.", "Branch: next. Fix the test."),
        ("PTL306", "Fix the test. <reminder>Be brief.</reminder>", "Fix the test."),
        ("PTL305", [image("https://x.test/large")], [image("https://x.test/small")]),
    ],
)
def test_an_edit_in_the_very_next_request(chat, verdicts, code, first, resent):
    del chat.settings["tools"]
    chat.say(first)
    chat.messages[0]["content"] = resent
    with pytest.raises(anthropic.BadRequestError):
        chat.say("Again")
    assert verdicts() == [[code]] * 3


def test_what_precedes_a_fallback_block_may_be_left_out(claude_api, chat, verdicts):
    fallback = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
    thought = {"type": "thinking", "thinking": ""}
    claude_api.script([thought, text("Well"), fallback, thought, text("Done")])
    chat.say("One", "Two")
    del chat.messages[1]["content"][0]
    chat.say("Three")
    assert verdicts() == [[], [], []]


def wander(chance, chats, alike=True):
    """One harmless step in one of several conversations. `alike` lets them fork, and open with the same words."""
    chat = chance.choice(chats)
    turns = len(chat.messages) // 2
    compacted = bool(chat.messages) and chat.messages[0]["role"] == "assistant"
    match chance.randrange(9):
        case 0 if alike and not compacted:
            chats.append(chat.fork(2 * chance.randint(0, turns)))
        case 1 if not compacted:
            del chat.messages[2 * chance.randint(0, turns) :]
        case 2:
            chat.strip_thinking(0, chance.randint(0, len(chat.messages)))
        case 3:
            chat.strip_thinking(chance.randint(0, len(chat.messages)))
        case 4 if turns > 2:
            chat.compact(keep=2 * chance.randint(0, turns - 1))
        case 5:
            chats.append(Chat(chat.client, system=chance.choice("AB"), betas=BETAS))
    chat.say(chance.choice(["Go on", "Why?"]) if chat.messages or alike else f"Topic{chance.getrandbits(32)}")


@pytest.mark.parametrize("seed", range(12))
def test_interleaved_harmless_steps_pass_and_one_edit_among_them_is_found(chat, verdicts, seed):
    chance = random.Random(seed)
    chats = [Chat(chat.client, system="A", betas=BETAS) for _ in range(3)]
    for _ in range(40):
        wander(chance, chats)
    assert verdicts() == [[], [], []]

    edited = chats.pop(chance.randrange(len(chats)))
    edited.say("One more")
    for _ in range(chance.randrange(6)):
        wander(chance, chats)
    edited.messages[-2]["content"] = chance.choice(["One more thing", "One"])
    with suppress(anthropic.BadRequestError):
        edited.say("Go on")
    for _ in range(5):
        wander(chance, chats)
    assert [len(codes) for codes in verdicts()] == [1, 1, 1]


@pytest.mark.parametrize("seed", range(12))
def test_a_capture_may_start_in_the_middle_of_its_conversations(claude_api, run_trace, seed):
    chance = random.Random(seed)
    chats = [Chat(anthropic.Anthropic(), system="A", betas=BETAS) for _ in range(3)]
    for _ in range(40):
        wander(chance, chats, alike=False)
    assert [start for start in range(0, 30, 3) if run_trace(claude_api.requests[start:])] == []
