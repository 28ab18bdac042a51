import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.stand_in import FORMATS, PATHS, PICTURE, TOOLS, make_endpoint
from models.vendor_types import check_request

from gsv.models.errors import ModelError
from gsv.models.messages import AssistantMessage, Image, Reasoning, ToolCall, ToolResult, UserMessage
from gsv.models.prompt import IMAGE_TOKENS, Prompt

HISTORY = [
    UserMessage("look", (PICTURE,)),
    AssistantMessage("Reading.", calls=(ToolCall("a.1", "Read", '{"path":"a"}'), ToolCall("b", "Read", "{}"))),
    ToolResult("a.1", "Read", "a picture", images=(PICTURE,)),
    ToolResult("b", "Read", "no such file", is_error=True),
    UserMessage("and then?"),
]

texts = st.sampled_from(["", " \n", "hello", 'é"\\', "\ud83d", "\0"])
images = st.lists(st.sampled_from([PICTURE, Image("image/tiff", "aGk=")]), max_size=2).map(tuple)
ids = st.sampled_from(["", "call_1", "call_2", "functions.Read:0", "x" * 100, "\udc00"])
arguments = st.sampled_from(["{}", '{"a": "é"}', '{"a":', "[]", "", '{"a":"\ud83d"}'])
calls = st.builds(ToolCall, ids, st.sampled_from(["Read", "fs.read", ""]), arguments)
foreign = st.none() | st.just(Reasoning("elsewhere", {"anything": 1}))
messages = st.one_of(
    st.builds(UserMessage, texts, images),
    st.builds(AssistantMessage, texts, texts, st.lists(calls, max_size=3).map(tuple), foreign),
    st.builds(ToolResult, ids, st.just("Read"), texts, st.booleans(), images),
)


def prompt_for(wire_format, history=(), tools=TOOLS, **settings):
    return Prompt(make_endpoint(url=f"http://127.0.0.1{PATHS[wire_format]}", **settings), "Be brief.", tools, history)


def preset_body(provider, allow_tools=True, **settings):
    endpoint = make_endpoint(provider=provider, **settings)
    return json.loads(Prompt(endpoint, "Be brief.", TOOLS, HISTORY).body(allow_tools))


@pytest.mark.parametrize("wire_format", FORMATS)
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(history=st.lists(messages, max_size=8))
def test_any_history_gives_a_valid_request_however_it_was_loaded(wire_format, history):
    grown = prompt_for(wire_format)
    for message in history:
        grown.append(message)
    assert grown.body() == prompt_for(wire_format, history).body()
    check_request(wire_format, json.loads(grown.body()))


@pytest.mark.parametrize("wire_format", FORMATS)
@pytest.mark.parametrize("reasoning", [None, "off", "minimal", "max"])
@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-opus-4-7"])
def test_every_option_fits_the_sdk_types(wire_format, reasoning, model):
    provider = "anthropic" if wire_format == "messages" else "openai"
    body = prompt_for(wire_format, HISTORY, provider=provider, model=model, reasoning=reasoning).body(allow_tools=False)
    check_request(wire_format, json.loads(body))
    assert json.loads(body)["tool_choice"] in ("none", {"type": "none"})
    assert body.count(PICTURE.base64.encode()) == 2


def test_the_oracle_notices_a_stray_field():
    body = json.loads(prompt_for("chat", HISTORY).body())
    body["messages"][1]["content"][0]["stray"] = 1
    with pytest.raises(AssertionError):
        check_request("chat", body)


@pytest.mark.parametrize("wire_format", FORMATS)
def test_a_request_begins_with_the_bytes_of_the_one_before(wire_format):
    prompt, previous = prompt_for(wire_format), b""
    for step in (HISTORY[:1], HISTORY[1:4], HISTORY[4:], HISTORY[1:4]):
        for message in step:
            prompt.append(message)
        assert prompt.body().startswith(previous)
        previous = prompt.body().rstrip(b"]}")


@pytest.mark.parametrize("wire_format", FORMATS)
def test_the_envelope_is_small_and_sends_nothing_unasked(wire_format):
    body = prompt_for(wire_format, [UserMessage("hi")], tools=[]).body(allow_tools=False)
    assert len(body) < 300
    assert not {"tools", "tool_choice", "reasoning", "reasoning_effort", "thinking"} & json.loads(body).keys()


@pytest.mark.parametrize("wire_format", PATHS)
def test_a_large_image_is_sent_whole_in_short_parts(wire_format):
    def parts(base64):
        history = [UserMessage("look", (Image("image/png", base64),)), AssistantMessage("seen"), UserMessage("and?")]
        return prompt_for(wire_format, history).body_parts(True)

    base64 = "".join(map(str, range(200_000)))
    assert b"".join(parts(base64)) == b"".join(parts("SMALL")).replace(b"SMALL", base64.encode())
    assert max(map(len, parts(base64))) < 200_000


def test_an_image_counts_the_same_whatever_its_size():
    prompt = prompt_for("chat", [UserMessage("x" * 4000)])
    before = prompt.estimated_tokens
    prompt.append(UserMessage("", (Image("image/png", "A" * 1_000_000),)))
    assert before == pytest.approx(1000, rel=0.1)
    assert prompt.estimated_tokens - before == pytest.approx(IMAGE_TOKENS, abs=10)


@pytest.mark.parametrize(
    ("model", "thinking_type"),
    [
        ("claude-3-7-sonnet-latest", "enabled"),
        ("claude-sonnet-4-20250514", "enabled"),
        ("claude-haiku-4-5-20251001", "enabled"),
        ("claude-opus-4-6", "adaptive"),
        ("claude-fable-5-1", "adaptive"),
    ],
)
def test_each_claude_gets_the_kind_of_thinking_it_takes(model, thinking_type):
    body = preset_body("anthropic", model=model, reasoning="max")
    assert body["thinking"]["type"] == thinking_type
    assert body["thinking"].get("budget_tokens", 0) < body["max_tokens"]


def test_an_output_limit_with_no_room_to_think_is_explained():
    with pytest.raises(ModelError, match="ai/max_tokens"):
        preset_body("anthropic", model="claude-haiku-4-5", reasoning="low", max_tokens=1000)


def test_claude_prompts_are_marked_for_caching():
    direct, routed = preset_body("anthropic"), preset_body("openrouter", model=None)
    assert direct["cache_control"] and direct["system"][0]["cache_control"]
    assert routed["cache_control"] and routed["messages"][0]["content"][0]["cache_control"]
    assert "cache_control" not in json.dumps(preset_body("openrouter"))


def test_presets_word_the_reasoning_level_their_own_way():
    assert preset_body("openrouter", reasoning="low")["reasoning"] == {"effort": "low"}
    assert preset_body("google", reasoning="max")["reasoning_effort"] == "high"
    assert preset_body("deepseek", reasoning="medium")["reasoning_effort"] == "high"
    assert preset_body("deepseek", reasoning="off")["thinking"] == {"type": "disabled"}


def test_foreign_calls_get_the_placeholders_that_a_provider_insists_on():
    assert preset_body("deepseek")["messages"][2]["reasoning_content"] == ""
    first, second = preset_body("google")["messages"][2]["tool_calls"]
    assert first["extra_content"]["google"]["thought_signature"] == "skip_thought_signature_validator"
    assert "extra_content" not in second


def test_mistral_gets_short_ids_and_no_user_message_after_a_result():
    body = preset_body("mistral")
    check_request("chat", body)
    assert all(re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]) for call in body["messages"][2]["tool_calls"])
    assert "tool user" not in " ".join(message["role"] for message in body["messages"])


def test_a_server_without_tool_choice_is_offered_no_tools_instead():
    assert not {"tools", "tool_choice"} & preset_body("ollama", allow_tools=False).keys()
