"""`tools` stays as first sent, and the model is still offered the same tools at each request."""

import pytest
from repairing import agent, chat, play, program, refused, repair


def offered(request):
    tools = {tool["name"]: tool["description"] for tool in request["tools"]}
    for block in (b for m in request["messages"] if m["role"] == "system" for b in m["content"]):
        if block["type"] == "tool_removal":
            del tools[block["tool"]["name"]]
        else:
            tools[block["tool"]["definition"]["name"]] = block["tool"]["definition"]["description"]
    return tools


def question_of(request):
    asked = [m["content"] for m in request["messages"] if m["role"] == "user" and isinstance(m["content"], str)]
    return len(asked) - 1


SENT = "tools=kit, messages=log"
ADDED = agent(SENT, start="kit = [LOOK]", before="if number == 2 and TOUCH not in kit:\n    kit.append(TOUCH)")
BOTH = {"look": "Look.", "touch": "Touch."}


@pytest.mark.parametrize(
    ("source", "code", "expected"),
    [
        (ADDED, "PTL201", lambda number: BOTH if number >= 2 else {"look": "Look."}),
        (
            agent("tools=[LOOK, TOUCH] if number % 3 else [LOOK], messages=log"),
            "PTL202",
            lambda number: BOTH if number % 3 else {"look": "Look."},
        ),
        (
            agent(SENT, start="kit = [dict(LOOK)]", before='if number:\n    kit[0]["description"] = f"Look {number}."'),
            "PTL201",
            lambda number: {"look": f"Look {number}." if number else "Look."},
        ),
    ],
    ids=["added", "come and go", "redefined"],
)
def test_changes_are_appended(workspace, claude_api, source, code, expected):
    requests = repair(workspace, claude_api, source, code)
    assert all(request["tools"] == requests[0]["tools"] for request in requests)
    assert [offered(request) for request in requests] == [expected(question_of(request)) for request in requests]


@pytest.mark.parametrize(
    ("send", "before"),
    [
        ("tools=[LOOK] if number < 5 else [], messages=log", ""),
        ("tools=kit, messages=log", "kit = [] if number >= 5 else [LOOK]"),
        ("messages=log, **extra", 'extra = {}\nif number < 5:\n    extra["tools"] = KIT'),
        ("messages=log, **extra", 'extra = {"tools": KIT}\nif number >= 5:\n    extra.pop("tools")'),
    ],
    ids=["argument", "variable", "stored", "popped"],
)
def test_withheld_tools_are_forbidden_instead(workspace, claude_api, send, before):
    requests = repair(workspace, claude_api, agent(send, before, top="KIT = [LOOK]"), "PTL203")
    assert all(request["tools"] for request in requests)
    assert all((request.get("tool_choice") == {"type": "none"}) == (question_of(request) >= 5) for request in requests)


def test_a_closing_request_gets_the_tools_and_may_not_call_them(workspace, claude_api):
    closing = (
        '    log.append({"role": "user", "content": "Sum up."})\n    client.messages.create(messages=log, **BASE)\n'
    )
    source = agent().replace("    return log, number", f"{closing}    return log, number")
    last = repair(workspace, claude_api, source, "PTL203")[-1]
    assert (len(last["tools"]), last["tool_choice"]) == (1, {"type": "none"})


DISPATCHED_BY_NAME = """
    class Agent:
        def __init__(self):
            self.log, self.kit = [], [LOOK, TOUCH]

        def retire(self):
            self.kit = [TOUCH]

        def ask(self, question):
            self.log.append({"role": "user", "content": question})
            reply = client.messages.create(tools=self.kit, messages=self.log, **BASE)
            self.log.append({"role": "assistant", "content": reply.content})
            return next(tool for tool in self.kit if tool["name"] == reply.content[-1].name)
"""


@pytest.mark.parametrize(
    "source",
    [
        ADDED.replace("anthropic.Anthropic()", "anthropic.AnthropicBedrock()"),
        ADDED.replace("claude-fable-5-1", "claude-sonnet-5"),
        ADDED.replace("Anthropic()", 'Anthropic(default_headers={"anthropic-beta": "other-2026-01-01"})'),
        program(DISPATCHED_BY_NAME),
    ],
    ids=["Bedrock", "older model", "a beta header on the client", "the handler goes with the tool"],
)
def test_no_fix_where_tool_blocks_would_not_work(workspace, source):
    assert refused(workspace, source, "PTL201")


BINDING = 'thinking={"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}, messages=log'
BETA = "thinking-binding-controls-2026-08-01"


@pytest.mark.parametrize(
    ("method", "given", "expected"),
    [
        ("messages", "", f'extra_headers={{"anthropic-beta": "{BETA}"}}'),
        ("beta.messages", "", f'betas=["{BETA}"]'),
        ("beta.messages", ', betas=["a-2026-01-01"]', f'"{BETA}"'),
        ("messages", ', extra_headers={"anthropic-beta": "a-2026-01-01"}', f'"a-2026-01-01,{BETA}"'),
    ],
)
def test_a_beta_is_added_in_the_form_that_the_call_accepts(workspace, claude_api, method, given, expected):
    source = chat(BINDING + given).replace("client.messages", f"client.{method}")
    repair(workspace, claude_api, source, "PTL601")
    fixed = (workspace.root / "app.py").read_text()
    assert expected in fixed and ("a-2026-01-01" in fixed) == bool(given)


@pytest.mark.parametrize(
    "mistake",
    [
        '"block_binding": {"prefix_mismatch_behavior": "raise"}',
        '"block_binding": {"prefix_mismatch_behaviour": "error"}',
        '"block_binding": "error"',
        '"prefix_mismatch_behavior": "error"',
    ],
)
def test_a_binding_whose_intent_is_plain_is_corrected(workspace, claude_api, mistake):
    send = f'thinking={{"type": "adaptive", {mistake}}}, extra_headers={{"anthropic-beta": "{BETA}"}}, messages=log'
    workspace.write({"app.py": chat(send)})
    assert workspace.codes() == ["PTL602"] and workspace.codes("--fix") == []
    play(workspace.root / "app.py")
    assert claude_api.requests[-1]["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "error"}


def test_a_binding_whose_intent_is_not_plain_is_left(workspace):
    assert refused(
        workspace,
        chat(BINDING.replace('"error"', '"lenient"') + f', extra_headers={{"anthropic-beta": "{BETA}"}}'),
        "PTL602",
    )


def test_a_compaction_gets_the_conversations_own_prompt(workspace, claude_api):
    before = """
        if len(log) > 8:
            packed = client.beta.messages.create(
                system="Take notes.", messages=log[:-3], compaction={"type": "summarize"}, betas=BETAS, **BASE
            )
            log = [{"role": "assistant", "content": packed.content}, *log[-3:]]
    """
    source = chat('system="Edit.", betas=BETAS, messages=log', before, top='BETAS = ["compact-2026-09-04"]')
    requests = repair(workspace, claude_api, source.replace("client.messages", "client.beta.messages"), "PTL501")
    assert {request["system"] for request in requests if "compaction" in request} == {"Edit."}
