"""A scripted Chat Completions server on loopback. It refuses any request that a real provider would."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.serving import serve_in_thread
from support.waiting import eventually

_call_ids = itertools.count(1)


@dataclass
class Reply:
    deltas: list = field(default_factory=list)
    usage: dict | None = None
    status: int = 200
    error: dict | None = None
    finish: str | None = None  # another finish_reason; or "broken" or "stalled", for a stream that never gets to one


def say(text, *, usage=None, finish=None):
    pieces = [text[at : at + 20] for at in range(0, len(text), 20)] if len(text) < 10_000 else [text]
    return Reply([{"content": piece} for piece in pieces], usage, finish=finish)


def calls(*wanted, usage=None, **delta):
    """Each of `wanted` is (tool, arguments), the arguments as a dict or as raw text."""
    made = [
        {
            "index": index,
            "id": f"call{next(_call_ids)}",
            "function": {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)},
        }
        for index, (name, args) in enumerate(wanted)
    ]
    return Reply([{"tool_calls": made, **delta}], usage)


def call(tool, **arguments):
    return calls((tool, arguments))


def shell(script):
    return call("Shell", input=script)


def refuse(status, message, **fields):
    return Reply(status=status, error={"message": message, **fields})


def tokens(prompt, completion=10, cached=0):
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "prompt_tokens_details": {"cached_tokens": cached},
    }


class Pause:
    """A reply that is held back until `release()`."""

    def __init__(self, reply="done"):
        self.reply, self._reached, self._released = reply, threading.Event(), threading.Event()

    def __call__(self, request):
        self._reached.set()
        self._released.wait(60)
        return self.reply

    def reached(self):
        assert self._reached.wait(20), "the model was never asked"

    def release(self):
        self._released.set()


def delegate_weather(model):
    """The agent hands the question to a child, whose held-back reply this returns."""
    child = Pause("the child's own report")

    def reply(request):
        if "task process" in request.system:
            return child
        if "has ended" in request.last:
            return "It is sunny."
        return "I will look." if request.results else shell("proc spawn --prompt 'check the weather'")

    model.otherwise = reply
    return child


@dataclass
class Request:
    body: dict
    headers: dict
    raw: bytes

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return _text(self.messages[0])

    @property
    def said(self):
        """The user-role texts, without time notes."""
        texts = (_text(message) for message in self.messages if message["role"] == "user")
        return [text for text in texts if not text.startswith("[Time:")]

    @property
    def results(self):
        return [_text(message) for message in self.messages if message["role"] == "tool"]

    @property
    def last(self):
        return _text(self.messages[-1])

    @property
    def is_summary(self):
        return not self.body.get("tools")

    def fault(self):
        unanswered = []
        for message in self.messages:
            if message["role"] == "tool":
                if message["tool_call_id"] not in unanswered:
                    return "a result without its call"
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                return "a call without its result"
            else:
                unanswered = [each["id"] for each in message.get("tool_calls") or ()]
        return "a call without its result" if unanswered else None


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


class ScriptedModel:
    """Replies from `script(...)` in turn, then with `otherwise`: a Reply, a text or a function of the request."""

    def __init__(self):
        self.requests, self.faults = [], []
        self.otherwise = "done"
        self.listed_with = []  # the key of each request to another path
        self.routes = {"/v1/models": {"data": [{"id": "mock"}]}}  # what the other paths answer
        self._script, self._lock = [], threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1/chat/completions"
        serve_in_thread(self._server)

    def script(self, *replies):
        self._script += replies

    def asked(self, count):
        eventually(lambda: len(self.requests) >= count)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            if fault := request.fault():
                self.faults.append(fault)
                return refuse(400, fault)
            reply = self._script.pop(0) if self._script else self.otherwise
        while callable(reply):
            reply = reply(request)
        return say(reply) if isinstance(reply, str) else reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # tests abort runs and kill kernels in mid-request
            self.close_connection = True

    def do_GET(self):
        self.server.model.listed_with.append(self.headers["Authorization"])
        found = self.server.model.routes.get(self.path.partition("?")[0])
        self._send(404 if found is None else 200, "application/json", json.dumps(found))

    def do_POST(self):
        raw = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(raw) < length:
            raise ConnectionResetError
        if self.path.startswith("/api/"):
            return self.do_GET()
        reply = self.server.model.reply_to(Request(json.loads(raw), dict(self.headers), raw))
        if reply.error:
            return self._send(reply.status, "application/json", json.dumps({"error": reply.error}))
        finish = reply.finish or ("tool_calls" if any("tool_calls" in delta for delta in reply.deltas) else "stop")
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in reply.deltas]
        if finish in ("broken", "stalled"):
            return self._send_unfinished("".join(f"data: {json.dumps(c)}\n\n" for c in chunks), finish == "stalled")
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        chunks.append({"choices": [], "usage": reply.usage or tokens(len(raw) // 4)})
        return self._send(
            200, "text/event-stream", "".join(f"data: {json.dumps(c)}\n\n" for c in chunks) + "data: [DONE]\n\n"
        )

    def _send_unfinished(self, events, stalls):
        self.wfile.write(f"HTTP/1.1 200 X\r\nContent-Type: text/event-stream\r\n\r\n{events}".encode())
        self.close_connection = True
        if stalls:
            self.rfile.read(1)  # until the kernel hangs up

    def _send(self, status, content_type, text):
        body = text.encode()
        head = f"HTTP/1.1 {status} X\r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)


def wait_for_a_child(model):
    """The agent waits for a child, which must ask before it deletes old.md. The answer is what the wait printed."""

    def reply(request):
        if "task process" in request.system:
            return "The child is done." if request.results else call("Delete", path="/home/agent/old.md", target="gsv")
        if request.results:
            return f"It said: {request.results[-1]}"
        script = "proc wait $(proc spawn --label tidy --prompt 'tidy up' --json | jq -r .pid)"
        return call("Shell", input=script, target="gsv")

    model.otherwise = reply
