"""On the offline API, a page's faulty example draws its fault and the corrected one passes."""

import inspect
import itertools
import urllib.error
from contextlib import suppress

import anthropic
import pytest
from rule_examples import PAGES, example, marked_lines

from ptlint.knowledge.api import BINDING_BETA
from ptlint.knowledge.catalogue import RULES

pytestmark = pytest.mark.filterwarnings("ignore:.*proves nothing")

QUESTIONS = ["Hello", "What is new?", "/login", "/brief please", "/pin Use metric units", "/expert", "Why?", "Thanks"]
HELLO = {"model": "claude-fable-5-1", "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}

# A run shows what changed and not how the code came to change it, so some faults appear under a neighbouring rule.
SEEN_AS = {"PTL103": "PTL102", "PTL104": "PTL101", "PTL202": "PTL201", "PTL605": "PTL601"}
NOT_RUN = {"PTL001", "PTL604"}
NO_BREAK = {"PTL002", "PTL308", "PTL603", "PTL701", "PTL702", "PTL703", "PTL704"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(code, heading):
    names = {"__name__": "example"}
    exec(compile(example(code, heading), f"{code}.md", "exec"), names)
    return names


def play(code, heading):
    names = load(code, heading)
    if "forward" in names:
        thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}
        headers = {"content-type": "application/json", "anthropic-beta": BINDING_BETA}
        reply = names["forward"](headers, HELLO | {"thinking": thinking})
        messages = [*HELLO["messages"], {"role": "assistant", "content": reply["content"]}, *HELLO["messages"]]
        names["forward"](headers, HELLO | {"thinking": thinking, "messages": messages})
        return
    supplies = {
        "client": anthropic.Anthropic(),
        "questions": QUESTIONS,
        "api_keys": itertools.cycle(["one", "two"]),
        "ask_other_vendor": lambda question: ("Reasoning", "Answer"),
        "take_photo": lambda: b"JPEG",
    }
    for _ in range(2):  # the second run resumes whatever the first one saved
        names["chat"](*(supplies[name] for name in inspect.signature(names["chat"]).parameters))


def test_there_is_a_page_for_each_rule_and_no_other():
    assert sorted(page.stem for page in PAGES.glob("PTL*.md")) == sorted(RULES)


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_page_has_its_title_link_and_one_marked_line(rule):
    page = (PAGES / f"{rule.code}.md").read_text(encoding="utf-8")
    assert page.startswith(f"# {rule.code} {rule.name}\n")
    assert (rule.url or "") in page
    assert [code for _, code in marked_lines(example(rule.code, "Faulty"))] == [rule.code]
    assert marked_lines(example(rule.code, "Corrected")) == []


@pytest.mark.parametrize("code", sorted(RULES.keys() - NOT_RUN))
def test_the_faulty_example_draws_its_fault(claude_api, code):
    with suppress(anthropic.BadRequestError, urllib.error.HTTPError):
        play(code, "Faulty")
    assert claude_api.requests
    assert [found.code for found in claude_api.take_breaks()] == ([] if code in NO_BREAK else [SEEN_AS.get(code, code)])


@pytest.mark.parametrize("code", sorted(RULES.keys() - NOT_RUN))
def test_the_corrected_example_passes_with_its_thinking_replayed(claude_api, code):
    play(code, "Corrected")
    assert claude_api.breaks == []
    assert claude_api.checked == claude_api.replayed > 0


@pytest.mark.parametrize("code", ["PTL701", "PTL702", "PTL704"])
def test_following_the_advice_keeps_more_reasoning(claude_api, code):
    play(code, "Faulty")
    read_before = claude_api.checked
    claude_api.reset()
    play(code, "Corrected")
    assert claude_api.checked > read_before


def test_only_the_corrected_handler_recovers_from_a_mismatch(claude_api, caplog):
    client = anthropic.Anthropic()
    reply = client.messages.create(**HELLO, system="An earlier prompt")
    messages = [*HELLO["messages"], {"role": "assistant", "content": reply.content}, *HELLO["messages"]]
    with pytest.raises(anthropic.BadRequestError):
        load("PTL604", "Faulty")["resume"](client, messages)
    assert len(claude_api.take_breaks()) == 2
    assert load("PTL604", "Corrected")["resume"](client, messages).stop_reason == "end_turn"
    assert len(claude_api.take_breaks()) == 1
    assert "without earlier thinking" in caplog.text
