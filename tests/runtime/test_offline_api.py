"""The offline API, through the real SDK."""

import asyncio
import inspect
import json
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pydantic
import pytest
from chats import FABLE, TOOL, Chat, is_thinking

from ptlint.knowledge import api as facts
from ptlint.testing import Failure, OfflineApi, compaction, redacted_thinking, text, thinking, tool_use

pytestmark = pytest.mark.filterwarnings("ignore:.*proves nothing")

DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
HELLO = {"model": FABLE, "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
def chat(claude_api):
    return Chat(anthropic.Anthropic(), system="You are terse.")


def post(api, data, path="/v1/messages"):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(api.url + path, data) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def test_default_reply_has_every_kind_of_thinking_and_parallel_calls(claude_api, chat):
    chat.settings["tools"] = [TOOL]
    chat.say("Look it up")
    first = chat.messages[1]["content"]
    assert [block["type"] for block in first].count("tool_use") == 2
    assert {block.get("thinking") == "" for block in first if block["type"] == "thinking"} == {True, False}
    assert "redacted_thinking" in [block["type"] for block in first]
    assert (len(claude_api.requests), claude_api.checked) == (3, 12)


def test_an_edit_draws_the_documented_400_and_names_the_sending_line(claude_api):
    client = anthropic.Anthropic()
    reply = client.messages.create(**HELLO)
    messages = [*HELLO["messages"], {"role": "assistant", "content": reply.content}, {"role": "user", "content": "Go"}]
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(anthropic.BadRequestError) as raised:
        client.messages.create(model=FABLE, max_tokens=100, system="New", messages=messages)
    error = raised.value.body["error"]
    assert error["type"] == "invalid_request_error"
    assert error["message"].startswith("messages.1.content.0: Invalid `signature` in `thinking` block")
    assert "bound to a different conversation" in error["message"]
    assert facts.BINDING_BETA in error["message"]
    (found,) = claude_api.take_breaks()
    assert found.sent_from.endswith(f"test_offline_api.py:{line}")
    assert (found.request, found.origin, found.change.path, len(found.lost)) == (2, 1, "system", 4)


def test_async_streams_are_checked_and_name_their_line(claude_api):
    async def talk():
        messages = list(HELLO["messages"])
        async with anthropic.AsyncAnthropic() as client:
            for system in ("One", "One", "Two"):
                async with client.messages.stream(**HELLO | {"messages": messages}, system=system) as stream:
                    reply = await stream.get_final_message()
                messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": "More"}]

    with pytest.raises(anthropic.BadRequestError):
        asyncio.run(talk())
    (found,) = claude_api.take_breaks()
    assert found.request == 3
    assert found.sent_from.endswith(f"test_offline_api.py:{talk.__code__.co_firstlineno + 4}")


def test_streamed_tool_calls_and_compaction_replay_whole(claude_api):
    chat = Chat(anthropic.Anthropic(), stream=True, tools=[TOOL], betas=[facts.COMPACTION_BETA])
    chat.say("One", "Two")
    chat.compact(keep=6)
    chat.say("Three")
    assert chat.messages[0]["content"][0].keys() >= {"signature", "encrypted_content", "content"}
    assert claude_api.checked > 0


def test_drop_block_lists_what_was_lost_and_later_thinking_holds(claude_api, chat):
    chat.settings |= {"thinking": DROP, "betas": [facts.BINDING_BETA]}
    assert chat.say("One").input_transformations == []
    chat.settings["system"] = "You are chatty."
    lost = [[entry.to_dict() for entry in chat.say(words).input_transformations] for words in ("Two", "Three")]
    expected = [
        {"type": "thinking_dropped", "path": f"messages.1.content.{index}", "reason": "prefix_binding_mismatch"}
        for index in (0, 2, 3, 4)
    ]
    assert lost == [expected, expected]
    assert [found.effect for found in claude_api.take_breaks()] == ["dropped", "dropped"]


def test_drop_block_is_accepted_as_the_remedy_for_a_kept_tail(claude_api, chat):
    chat.settings |= {"thinking": DROP, "betas": [facts.BINDING_BETA]}
    chat.say("One", "Two", "Three")
    chat.messages[:4] = [{"role": "user", "content": "In short: we counted."}]
    assert len(chat.say("Four").input_transformations) == 4
    assert claude_api.breaks == []


def test_an_older_account_lets_a_mismatch_through_unless_the_request_opts_in(claude_api, chat):
    claude_api.enforced = False
    chat.settings["betas"] = [facts.BINDING_BETA]
    chat.say("One")
    chat.settings["system"] = "Other"
    assert {entry.type for entry in chat.say("Two").input_transformations} == {"thinking_mismatch_allowed"}
    chat.settings["thinking"] = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}
    with pytest.raises(anthropic.BadRequestError):
        chat.say("Three")
    assert [found.effect for found in claude_api.take_breaks()] == ["allowed", "rejected"]


@pytest.mark.parametrize(
    ("field", "value", "code"),
    [("signature", "", "PTL406"), ("signature", "made up", "PTL407"), ("thinking", "Other", "PTL405")],
)
def test_an_altered_block_is_a_400_even_with_drop_block(claude_api, chat, field, value, code):
    chat.settings |= {"thinking": DROP, "betas": [facts.BINDING_BETA]}
    chat.say("One")
    chat.messages[1]["content"][0][field] = value
    with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`") as raised:
        chat.say("Two")
    assert "different conversation" not in str(raised.value)
    assert [found.code for found in claude_api.take_breaks()] == [code]


def test_count_tokens_runs_the_check(claude_api, chat):
    chat.say("One")
    count = chat.client.messages.count_tokens
    assert count(model=FABLE, system="You are terse.", messages=chat.messages).input_tokens > 0
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        count(model=FABLE, messages=chat.messages)
    assert [found.code for found in claude_api.take_breaks()] == ["PTL102"]


@pytest.mark.parametrize(
    ("writer", "reader", "reads"),
    [
        ("claude-fable-5-1", "claude-mythos-5-1", True),
        ("claude-fable-5-1", "claude-opus-5-5", False),
        ("claude-opus-5-5", "claude-fable-5-1", True),
        ("claude-opus-5-5", "claude-sonnet-5-5", False),
        ("claude-opus-5", "claude-opus-5-5", True),
        ("claude-opus-5", "claude-haiku-5-5", False),
        ("claude-sonnet-5-5", "claude-opus-5-5", True),
        ("claude-sonnet-5-5", "claude-fable-5-1", False),
        ("claude-haiku-5-5", "claude-sonnet-5-5", True),
        ("claude-sonnet-5-5", "claude-haiku-5-5", False),
        ("claude-opus-4-8", "claude-haiku-5-5", True),
    ],
)
def test_a_model_skips_what_it_cannot_read_and_nothing_is_lost_on_return(chat, writer, reader, reads):
    chat.settings |= {"betas": [facts.BINDING_BETA], "thinking": {"type": "adaptive"}}
    chat.say("One", model=writer)
    reasons = [entry.reason for entry in chat.say("Two", model=reader).input_transformations]
    assert reasons == ([] if reads else ["model_binding_mismatch"] * 4)
    back = chat.say("Three", model=writer).input_transformations
    assert not any(entry.path.startswith("messages.1.") for entry in back)


@pytest.mark.parametrize(("model", "dropped"), [("claude-sonnet-5-5", 4), (FABLE, 0)])
def test_some_thinking_is_bound_to_the_account(chat, model, dropped):
    chat.settings |= {"betas": [facts.BINDING_BETA], "model": model}
    chat.say("One")
    chat.client = anthropic.Anthropic(api_key="another")
    reasons = [entry.reason for entry in chat.say("Two").input_transformations]
    assert reasons == ["organization_binding_mismatch"] * dropped


def test_an_older_model_checks_nothing_until_it_is_checked_as_a_newer_one(claude_api):
    def edit_system():
        chat = Chat(anthropic.Anthropic(), model="claude-opus-4-8", thinking={"type": "adaptive"})
        chat.say("One")
        return chat.say("Two", system="Late")

    assert edit_system().stop_reason == "end_turn"
    claude_api.model = "claude-opus-5-6"
    with pytest.raises(anthropic.BadRequestError):
        edit_system()
    assert len(claude_api.take_breaks()) == 1


def system_message(*blocks, **fields):
    return {"messages": [*HELLO["messages"], {"role": "system", "content": list(blocks), **fields}]}


def inline(definition):
    return system_message({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}})


@pytest.mark.parametrize(
    ("settings", "too_few", "enough"),
    [
        ({"thinking": DROP}, [], [facts.BINDING_BETA]),
        ({"compaction": {"type": "summarize"}}, [facts.THRESHOLD_COMPACTION_BETA], [facts.COMPACTION_BETA]),
        ({"context_management": {"edits": []}}, [], [facts.CONTEXT_MANAGEMENT_BETA]),
        (system_message(text("Hurry"), clear_at="next_user_message"), [], [facts.CLEAR_AT_BETA]),
        (system_message(output_config={"effort": "low"}), [], [facts.MESSAGE_EFFORT_BETA]),
        (
            system_message({"type": "tool_removal", "tool": {"type": "tool_reference", "name": "look_up"}}),
            [],
            [facts.TOOL_REFERENCES_BETA],
        ),
        (inline(TOOL), [facts.TOOL_REFERENCES_BETA], [facts.INLINE_TOOLS_BETA]),
        (
            inline({"type": "mcp_toolset", "mcp_server_name": "wiki"}),
            [facts.INLINE_TOOLS_BETA, "mcp-client-2025-11-20"],
            [facts.INLINE_TOOLS_BETA, "mcp-client-2026-11-21"],
        ),
    ],
)
def test_a_feature_needs_its_beta_value(claude_api, settings, too_few, enough):
    create = anthropic.Anthropic().beta.messages.create
    assert create(**HELLO | settings, betas=enough).content
    with pytest.raises(anthropic.BadRequestError, match="Extra inputs are not permitted"):
        create(**HELLO | settings, betas=too_few)
    assert [found.code for found in claude_api.take_breaks()] == ["PTL601"]


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"thinking": {"type": "adaptive", "block_binding": {"on_mismatch": "error"}}}, "PTL602"),
        ({"thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop"}}}, "PTL602"),
        ({"thinking": DROP | {"type": "disabled"}}, "PTL602"),
        ({"thinking": DROP | {"type": "enabled", "budget_tokens": 1024}, "model": "claude-haiku-5-5"}, "PTL602"),
        (system_message(text("Hurry")) | {"model": "claude-sonnet-5"}, "PTL606"),
    ],
)
def test_refused_settings(claude_api, settings, code):
    with pytest.raises(anthropic.BadRequestError):
        anthropic.Anthropic().beta.messages.create(**HELLO | settings, betas=[facts.BINDING_BETA])
    assert [found.code for found in claude_api.take_breaks()] == [code]


def test_threshold_compaction_starts_the_prefix_again(claude_api, chat):
    edit = {"type": "compact_20260112", "trigger": {"type": "input_tokens", "value": 500}}
    chat.settings |= {"betas": [facts.THRESHOLD_COMPACTION_BETA], "context_management": {"edits": [edit]}}
    chat.say("One")
    assert chat.say("Long " * 500).content[0].type == "compaction"
    del chat.messages[:3]
    assert chat.say("Three").content[0].type == "thinking"
    assert claude_api.breaks == []


def test_scripted_replies_come_in_order_and_are_signed(claude_api, chat):
    chat.settings["betas"] = [facts.THRESHOLD_COMPACTION_BETA]
    claude_api.script(
        Failure(529),
        [thinking("Hm"), redacted_thinking(), tool_use("look_up", term="a"), tool_use("look_up", term=1.0)],
        lambda body: f"Saw {len(body['messages'])} messages",
        [compaction("Earlier"), thinking(), text("After")],
    )
    assert chat.say("One").content[-1].text == "Saw 3 messages"
    assert chat.say("Two").content[-1].text == "After"
    assert chat.say("Three").content[-1].text.startswith("This is reply")
    assert all(block.get("signature") or block["data"] for block in chat.messages[1]["content"] if is_thinking(block))


def test_a_script_that_raises_is_reported(claude_api, chat):
    claude_api.script(lambda body: body["no such key"])
    with pytest.raises(anthropic.BadRequestError):
        chat.say("One")
    with pytest.raises(AssertionError, match="no such key"):
        claude_api.assert_no_breaks()


def test_the_sdk_tool_runner_and_structured_output_accept_default_replies(claude_api):
    class Place(pydantic.BaseModel):
        name: str
        floors: list[int]

    @anthropic.beta_tool
    def measure(place: Place, metric: bool) -> str:
        """Measure a place."""
        return str(place.floors)

    client = anthropic.Anthropic()
    assert client.beta.messages.tool_runner(**HELLO, tools=[measure]).until_done().stop_reason == "end_turn"
    assert [result["content"] for result in claude_api.requests[1]["messages"][-1]["content"]] == ["[1]", "[1]"]
    assert client.messages.parse(**HELLO, output_format=Place).parsed_output.floors == [1]


def test_conversations_run_side_by_side(claude_api):
    client = anthropic.Anthropic()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: Chat(client, system=name).say("One", "Two", "Three"), "abcdefgh"))
    assert (len(claude_api.requests), claude_api.checked) == (24, 8 * 12)


@pytest.mark.parametrize(
    ("data", "path", "status", "cause"),
    [
        (b"{", "/v1/messages", 400, "not valid JSON"),
        (b"[]", "/v1/messages", 400, "messages: a list is required"),
        (b'{"messages": [{"role": "tool"}]}', "/v1/messages", 400, "messages.0.role"),
        (b'{"messages": []}', "/v1/messages", 400, "max_tokens"),
        (b"{}", "/v1/files", 404, "only /v1/messages"),
    ],
)
def test_any_http_client_gets_the_cause_of_a_bad_request(data, path, status, cause):
    with OfflineApi() as api:
        answered, body = post(api, data, path)
        assert answered == status
        assert cause in body["error"]["message"]
        assert post(api, json.dumps(HELLO).encode())[0] == 200


def test_closing_leaves_sockets_as_they_were(claude_api):
    send = socket.socket.send
    with OfflineApi() as api:
        assert post(api, json.dumps(HELLO).encode())[0] == 200
    assert socket.socket.send is send
    assert anthropic.Anthropic().messages.create(**HELLO).content
