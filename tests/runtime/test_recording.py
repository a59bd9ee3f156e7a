import asyncio
import json
import os

import anthropic
import httpx2
import pytest
from chats import FABLE, TOOL, Chat

from ptlint.knowledge.api import BINDING_BETA, COMPACTION_BETA
from ptlint.recording import Recorder
from ptlint.testing import Failure

HELLO = {"model": FABLE, "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
def path(claude_api, tmp_path):
    return tmp_path / "capture.jsonl"


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("stream", [False, True])
def test_requests_responses_and_betas_are_recorded(claude_api, path, run_trace, stream):
    betas = [COMPACTION_BETA, BINDING_BETA]
    chat = Chat(anthropic.Anthropic(middleware=[Recorder(path)]), stream, tools=[TOOL], betas=betas)
    chat.say("One")
    replies = [message["content"] for message in chat.messages[1::2]]
    chat.compact(keep=1)
    chat.say("Two")
    recorded = entries(path)
    assert [entry["request"]["messages"] for entry in recorded] == [body["messages"] for body in claude_api.requests]
    assert [entry["response"]["content"] for entry in recorded[:4]] == [*replies, chat.messages[0]["content"]]
    assert recorded[0]["betas"] == betas
    assert run_trace(recorded) == []


def test_async_clients_are_recorded(path):
    async def ask():
        async with anthropic.AsyncAnthropic(middleware=[Recorder(path)]) as client:
            whole = await client.messages.create(**HELLO)
            async with client.messages.stream(**HELLO) as stream:
                return [whole, await stream.get_final_message()]

    replies = [[block.to_dict() for block in reply.content] for reply in asyncio.run(ask())]
    assert [entry["response"]["content"] for entry in entries(path)] == replies


def test_errors_and_abandoned_streams_leave_their_request(claude_api, path):
    claude_api.script(Failure(529))
    with anthropic.Anthropic(middleware=[Recorder(path)]).messages.stream(**HELLO):
        pass
    assert [entry["response"] for entry in entries(path)] == [{"error": {"status": 529}}, None]


def test_no_credential_is_written_and_the_file_is_private(path):
    client = anthropic.Anthropic(
        api_key="secret-key", default_headers={"x-gateway": "secret"}, middleware=[Recorder(path)]
    )
    picture = {"type": "image", "source": {"type": "url", "url": "https://x.test/a?v=1&X-Amz-Signature=secret"}}
    client.beta.messages.create(
        **HELLO | {"messages": [{"role": "user", "content": [picture]}]},
        mcp_servers=[{"type": "url", "name": "wiki", "url": "https://x.test", "authorization_token": "secret"}],
    )
    assert "https://x.test/a?v=1" in path.read_text()
    assert "secret" not in path.read_text()
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


def test_a_bad_path_fails_at_once_and_a_later_failure_spares_the_harness(path, caplog):
    with pytest.raises(FileNotFoundError):
        Recorder(path / "nowhere" / "capture.jsonl")
    client = anthropic.Anthropic(middleware=[Recorder(path)])
    path.unlink()
    path.mkdir()
    assert client.messages.create(**HELLO).content
    assert "was not recorded" in caplog.text


def test_a_cloud_client_is_recorded_with_the_model_that_it_moves_to_the_url(tmp_path):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json={"model": FABLE, "content": []}))
    client = anthropic.AnthropicVertex(
        region="global",
        project_id="test",
        access_token="secret",
        http_client=httpx2.Client(transport=transport),
        middleware=[Recorder(tmp_path / "capture.jsonl")],
    )
    client.messages.create(**HELLO)
    assert [entry["request"] for entry in entries(tmp_path / "capture.jsonl")] == [HELLO]
