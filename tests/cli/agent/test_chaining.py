"""Continuing from a response that the provider has kept."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.serving import serve_in_thread

from gsv.protocol import apps, conversations


class Responses(BaseHTTPRequestHandler):
    """Its `manner` is to keep responses, to ignore `store` and the id, or to refuse `store`.

    `fields` gives what else a reply says.
    """

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body)
        if body["store"] and server.manner == "refuses":
            return self._send(400, {"error": {"message": "store must be false"}})
        earlier = server.kept.get(body.get("previous_response_id", "")) if server.manner == "keeps" else []
        if earlier is None:
            return self._send(400, {"error": {"message": "Not found.", "code": "previous_response_not_found"}})
        server.known = earlier + body["input"]
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]}
        if body["input"][-1].get("content") == "read":
            item = {"type": "function_call", "call_id": "c1", "name": "Read", "arguments": '{"path":"calc.py"}'}
        name, stores = f"resp_{len(server.requests)}", body["store"] and server.manner == "keeps"
        if stores:
            server.kept[name] = [*server.known, item]
        return self._send(200, {"id": name, "status": "completed", "output": [item], **server.fields(server, stores)})

    def _send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server(me):
    with ThreadingHTTPServer(("127.0.0.1", 0), Responses) as server:
        server.requests, server.kept, server.manner = [], {"": []}, "keeps"
        server.fields = lambda server, stores: {"store": stores}
        server.url = f"http://127.0.0.1:{server.server_port}/v1/responses"
        me.set("config/ai/endpoint", server.url)
        serve_in_thread(server)
        yield server
        server.shutdown()


def heard(server):
    return [item["content"] for item in server.known if item.get("role") == "user" and item["content"][0] != "["]


def ids(server):
    return [request.get("previous_response_id") for request in server.requests]


def test_only_what_is_new_is_sent_also_after_a_restart(me, kernel, server, open_app):
    me.chat("read", pid := open_app())
    kernel.restart()
    me.chat("two", pid)
    assert ids(server) == [None, "resp_1", "resp_2"] and heard(server) == ["read", "two"]
    _, step, resumed = server.requests
    assert [item["type"] for item in step["input"]] == ["function_call_output"]
    assert resumed["input"] == [{"role": "user", "content": "two"}] and resumed["instructions"] and resumed["tools"]


def test_an_expired_id_falls_back_to_local_history_and_the_chain_starts_again(me, server, open_app):
    me.chat("one", pid := open_app())
    del server.kept["resp_1"]
    me.chat("two", pid)
    me.chat("three", pid)
    assert ids(server) == [None, "resp_1", None, "resp_3"] and heard(server) == ["one", "two", "three"]


@pytest.mark.parametrize("manner", ["ignores", "refuses"])
def test_a_server_that_keeps_nothing_gets_local_history(me, server, open_app, manner):
    server.manner = manner
    me.chat("one", pid := open_app())
    me.chat("two", pid)
    assert not any(ids(server)) and heard(server) == ["one", "two"]


def counted(server, stores):
    return {"usage": {"input_tokens": 2000 + len(json.dumps(server.known)) // 4, "output_tokens": 1}}


@pytest.mark.parametrize("fields", [counted, lambda *_: {}, lambda *_: {"usage": {"input_tokens": 2000}}])
def test_a_server_that_gives_ids_and_omits_store_is_continued_from(me, server, open_app, fields):
    server.fields = fields
    me.chat("read", pid := open_app())
    me.chat("two", pid)
    assert ids(server) == [None, "resp_1", "resp_2"] and heard(server) == ["read", "two"]


@pytest.mark.parametrize("fields", [counted, lambda *_: {"previous_response_id": None}])
def test_a_server_caught_ignoring_an_id_gets_local_history_from_then_on(me, kernel, server, open_app, fields):
    server.manner, server.fields = "ignores", fields
    me.chat("one", pid := open_app())
    me.chat("two", pid)
    assert heard(server) == ["one", "two"] and len(me.history(pid, "assistant")) == 2
    kernel.restart()
    me.chat("three", pid)
    assert ids(server) == [None, "resp_1", None, None] and heard(server) == ["one", "two", "three"]


def test_a_server_that_refuses_to_store_is_not_continued_from(me, server, open_app):
    server.manner, server.fields = "refuses", lambda *_: {}
    me.chat("one", pid := open_app())
    me.chat("two", pid)
    assert not any(ids(server))


def test_compaction_and_another_endpoint_each_void_the_id(me, server, open_app):
    me.chat("one", pid := open_app())
    me.chat("two", pid)
    me.call(conversations.Compact(pid, keep_last=2, summary="They counted."))
    me.chat("three", pid)
    assert heard(server) == ["two", "three"]
    me.set("users/1000/ai/agent/endpoint", server.url.replace("/v1/", "/v2/"))
    me.chat("four", pid)
    assert ids(server) == [None, "resp_1", None, None]


def test_unsaved_requests_and_other_processes_leave_nothing_with_the_provider(me, server):
    me.chat("hi", me.call(apps.Open("/", saved=False)).pid)
    me.chat("hi")
    assert [request["store"] for request in server.requests] == [False, False]
