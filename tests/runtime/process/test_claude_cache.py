"""Caching and signed thinking, against a server that speaks Anthropic's format."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.person import AGENT_HOME
from support.serving import serve_in_thread

from gsv.models.codec import digest
from gsv.protocol import oversight


def signature_after(messages):
    return digest([[block for block in each["content"] if block["type"] != "thinking"] for each in messages])


class Claude(BaseHTTPRequestHandler):
    """It reads each of `paths` and then answers. A signature covers all that came before it."""

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = body["messages"]
        for at, message in enumerate(messages):
            if (signed := message["content"][0].get("signature")) and signed != signature_after(messages[:at]):
                return self._send(400, {"error": {"message": "Invalid `signature` in `thinking` block"}})
        server.accepted.append(body)
        block = {"type": "text", "text": "done"}
        if server.paths:
            call_id = f"call{len(server.accepted)}"
            block = {"type": "tool_use", "id": call_id, "name": "Read", "input": {"path": server.paths.pop()}}
        thinking = {"type": "thinking", "thinking": "hm", "signature": signature_after(messages)}
        usage = {"cache_creation_input_tokens": 10_000}
        return self._send(200, {"content": [thinking, block], "stop_reason": "end_turn", "usage": usage})

    def _send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def claude(me):
    with ThreadingHTTPServer(("127.0.0.1", 0), Claude) as server:
        server.accepted, server.paths = [], []
        serve_in_thread(server)
        me.set("config/ai/endpoint", f"http://127.0.0.1:{server.server_port}/v1/messages")
        me.set("config/ai/model", "claude-mock")
        me.set("config/ai/prices", "claude-mock=1/0")
        yield server
        server.shutdown()


def test_a_quick_reply_or_a_habit_of_pauses_is_cached_for_an_hour_at_double_the_price(me, claude, kernel):
    me.chat("first")
    claude.paths = ["/etc/passwd"]
    me.chat("soon")
    for minutes in (10, 10, 60):
        kernel.clock.skip(seconds=minutes * 60)
        me.chat("later")
    assert [body["cache_control"].get("ttl") for body in claude.accepted] == [None, "1h", None, None, "1h", None]
    assert all(body["system"][0]["cache_control"] == body["cache_control"] for body in claude.accepted)
    assert me.call(oversight.GetUsage()).models[0].cost_usd == pytest.approx(0.01 * (2 * 2 + 4 * 1.25))


def test_a_task_goes_on_thinking_after_clearing_has_voided_its_signatures(me, claude):
    me.set("config/ai/reasoning", "high")
    me.set("config/ai/working_context_tokens", 20_000)
    claude.paths = [f"{AGENT_HOME}/{number}.txt" for number in range(18)]
    for path in claude.paths:
        me.put(path, "word " * 600)
    assert me.chat("go") == "done"
    last = json.dumps(claude.accepted[-1])
    assert "cleared" in last and "signature" in last and all("thinking" in body for body in claude.accepted)
