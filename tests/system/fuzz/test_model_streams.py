"""Whatever a provider sends gives a reply that can be stored and sent back, or a `Failure`."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.stand_in import FORMATS, TOOLS, make_endpoint
from models.vendor_types import stream

from gsv.models.errors import Failure
from gsv.models.formats import READERS, chat_reply
from gsv.models.formats.reader import MAX_PARTS
from gsv.models.messages import AssistantMessage, ToolResult, Usage, UserMessage
from gsv.models.prompt import Prompt
from gsv.models.sse import EventSplitter

CALLS = [("a", "Read", '{"path": "a"}'), ("b", "Read", "{}")]
SAMPLES = {each: stream(each, "text", CALLS, "hmm") for each in FORMATS}
SAMPLES["chat"].insert(
    1,
    {
        "choices": [
            {"delta": {"extra_content": {"a": 1}, "reasoning_details": [{"type": "t", "index": 0, "text": "x"}]}}
        ]
    },
)
ODD = [None, True, 0, -1, 2**70, 1e400, "", "{", "\0", "\ud83d", "7", "error", "length", [], [[]], {}, {"error": [1]}]
DEPTHS = [200, 400, 600, 900]
every_format = pytest.mark.parametrize("wire_format", FORMATS)


def read(wire_format, payloads):
    reader = READERS[wire_format](lambda channel, text: text.encode())
    for payload in payloads:
        if not reader.is_closed:
            reader.read_event(payload if isinstance(payload, bytes) else json.dumps(payload).strip('"').encode())
    return reader.reply("here")


def check(wire_format, payloads):
    prompt = Prompt(make_endpoint(url=f"http://127.0.0.1/{wire_format}"), "system", TOOLS, [UserMessage("hi")])
    try:
        reply = prompt.stamp(read(wire_format, payloads))
    except Failure:
        return
    assert all(0 <= count < 2**40 for count in msgspec.structs.astuple(reply.usage or Usage()))
    message = msgspec.json.decode(msgspec.json.encode(reply.message), type=AssistantMessage)
    assert len({call.id for call in message.calls}) == len(message.calls)
    assert all(isinstance(json.loads(call.arguments), dict) for call in message.calls)
    if message.reasoning:
        message = msgspec.structs.replace(
            message, reasoning=type(message.reasoning)(prompt.origin, message.reasoning.data)
        )
    history = [UserMessage("hi"), message, *(ToolResult(call.id, call.name, "ok") for call in message.calls)]
    assert json.loads(b"".join(Prompt(prompt.endpoint, "system", TOOLS, history).body_parts(True)))


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


def damaged(wire_format, changes, values):
    events = json.loads(json.dumps(SAMPLES[wire_format]))
    for where, what in changes:
        spots = list(places(events))
        holder, key = spots[where % len(spots)]
        other, other_key = spots[what % len(spots)]
        holder[key] = json.loads(json.dumps(values[what] if what < len(values) else other[other_key]))
    return events


@every_format
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, len(ODD) - 1) | st.integers(0, 999)), max_size=4))
def test_a_stream_with_odd_or_misplaced_values(wire_format, changes):
    check(wire_format, damaged(wire_format, changes, ODD))


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("field", ["extra_content", "error", "arguments"])
def test_a_value_that_nests_deeply(field, depth):
    deep = "[" * depth + "]" * depth
    delta = {"extra_content": "DEEP", "tool_calls": [{"function": {"name": "Read", "arguments": "DEEP"}}]}
    event = {"error": "DEEP"} if field == "error" else {"choices": [{"delta": delta}]}
    delta.pop("tool_calls" if field == "extra_content" else "extra_content")
    check("chat", [json.dumps(event).replace('"DEEP"', deep).encode(), b"[DONE]"])


def test_an_error_whose_message_is_an_object_is_a_failure():
    with pytest.raises(Failure, match="busy"):
        read("messages", [{"type": "error", "message": {"error": "busy"}}])


def test_a_count_of_tokens_can_neither_refund_a_budget_nor_overflow_it():
    usage = {"prompt_tokens": -5, "completion_tokens": 2**70}
    assert read("chat", [{"usage": usage}, "[DONE]"]).usage == Usage(0, 10**9)


@pytest.mark.parametrize(
    ("wire_format", "part"),
    [
        ("chat", lambda index: {"choices": [{"delta": {"reasoning_details": [{"index": index}]}}]}),
        ("messages", lambda index: {"type": "content_block_start", "index": index, "content_block": {"type": "text"}}),
        ("responses", lambda index: {"type": "response.output_item.done", "item": {"type": "message"}}),
    ],
)
def test_empty_parts_without_end_are_refused(wire_format, part):
    with pytest.raises(Failure, match="parts"):
        read(wire_format, map(part, range(MAX_PARTS + 1)))


def test_arguments_are_not_read_again_for_each_fragment(monkeypatch):
    reread = []
    monkeypatch.setattr(chat_reply, "is_json_object", lambda text: reread.append(len(text)))
    fragments = ['{"code": "', *["{" + "x" * 1000 + "}"] * 2000, '"}']
    deltas = ({"tool_calls": [{"function": {"name": "Write", "arguments": each}}]} for each in fragments)
    [call] = read("chat", [*({"choices": [{"delta": each}]} for each in deltas), "[DONE]"]).message.calls
    assert call.arguments == "".join(fragments) and sum(reread) < 20 * len(call.arguments)


@given(st.lists(st.sampled_from([b"data:", b"data", b"error:", b":", b" ", b"x", b"\xff", b"\r", b"\n"])), st.data())
def test_events_are_the_same_wherever_the_bytes_are_cut(pieces, data):
    def events(chunks):
        splitter = EventSplitter()
        return [payload for chunk in chunks if chunk for payload in splitter.feed(chunk)] + splitter.finish()

    text = b"".join(pieces)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    chunks = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert events(chunks) == events([text]) == events([text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")])
