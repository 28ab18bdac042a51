import json
import select
import socket
import threading
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit
from uuid import uuid4

import psutil
import pytest
from support.model import Pause, shell
from support.person import AGENT_HOME
from support.waiting import eventually
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from gsv.protocol import accounts, fs, notices, notifications, proc
from gsv.protocol.errors import Unavailable
from gsv.server.app import bind


class Wire:
    """A client that knows only frames."""

    def __init__(self, socket):
        self.socket, self._signals = socket, []

    def exchange(self, frame):
        self.socket.send(frame if isinstance(frame, str | bytes) else json.dumps(frame))
        while (answer := json.loads(self.socket.recv(20)))["type"] == "sig":
            self._signals.append(answer)
        return answer

    def call(self, name, **args):
        return self.exchange({"type": "req", "id": "1", "call": name, "args": args})

    def code(self, name, **args):
        answer = self.call(name, **args)
        return None if answer["ok"] else answer["error"]["code"]

    def signals(self):
        """Those sent so far: an answer cannot overtake them."""
        self.call("account.list")
        taken, self._signals = self._signals, []
        return [frame["signal"].removeprefix("proc.run.") for frame in taken]


def hello(token, **client):
    client = {"id": uuid4().hex, "version": "1", "platform": "test", "role": "user"} | client
    return {"protocol": 1, "client": client, "auth": {"token": token}}


@pytest.fixture
def token(kernel):
    return kernel.home.token.read_text()


@pytest.fixture
def dial(kernel):
    with ExitStack() as stack:

        def dial(greeting=None, url=kernel.url, **options):
            wire = Wire(stack.enter_context(connect(url, proxy=None, close_timeout=0.1, max_size=None, **options)))
            assert greeting is None or wire.call("sys.connect", **greeting)["ok"]
            return wire

        yield dial


@pytest.fixture
def proxy_url(kernel):
    """A relay for one connection."""

    def relay():
        near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", urlsplit(kernel.url).port))
        with near, far, suppress(ConnectionError):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if source is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"ws://127.0.0.1:{listener.getsockname()[1]}/ws"


def test_connecting_says_who_the_caller_is_and_a_call_may_follow_without_waiting(dial, token):
    wire = dial()
    wire.socket.send(json.dumps({"type": "req", "id": "a", "call": "sys.connect", "args": hello(token)}))
    data = wire.exchange({"type": "req", "id": 7, "call": "account.list"})["data"]
    assert (data["protocol"], data["identity"]["role"], data["identity"]["process"]["uid"]) == (1, "user", 1000)
    assert "fs.read" in data["syscalls"]
    assert "proc.run.finished" in data["signals"]
    second = json.loads(wire.socket.recv(20))
    assert (second["type"], second["id"], second["ok"]) == ("res", 7, True)


def test_every_malformed_frame_gets_an_error_frame_and_the_connection_lives(dial, token):
    request = {"type": "req", "id": "x", "call": "fs.read", "args": {"path": "."}}
    nameless = ["", "{", "null", "[]", "7", "[" * 100_000, b"\1\0\0\0\1", request | {"id": None}, request | {"id": []}]
    named = [
        *({name: value for name, value in request.items() if name != missing} for missing in ("type", "call")),
        *(request | wrong for wrong in ({"type": "res"}, {"type": "x"}, {"type": 1}, {"call": 5})),
        {"type": "sig", "id": "x", "signal": "proc.run.finished", "payload": {}},
    ]
    for wire in (dial(), dial(hello(token))):
        for frame, request_id in [*((each, None) for each in nameless), *((each, "x") for each in named)]:
            answer = wire.exchange(frame)
            assert (answer["type"], answer["id"], answer["ok"]) == ("res", request_id, False), frame
            assert answer["error"]["code"] == 400, frame
    for args in (None, [], "x", {}, {"path": 1}, {"path": "\ud800"}, {"path": "a\0"}, {"path": ".", "ofset": 1}):
        assert wire.exchange(request | {"args": args})["error"]["code"] == 400, args
    assert wire.exchange(request)["ok"]


def test_each_wrong_call_gets_its_code(dial, token, me):
    wire, good = dial(), hello(token)
    assert wire.code("fs.read", path=".") == wire.code("no.such") == 403
    assert wire.code("sys.connect", **good | {"protocol": 2}) == 102
    assert wire.code("sys.connect", protocol=1) == 103
    for client in ({"role": "king"}, {"id": 5}, {"id": ""}):
        assert wire.code("sys.connect", **hello(token, **client)) == 103
    assert wire.code("sys.connect", **good | {"auth": 5}) == 400
    assert wire.code("sys.connect", **hello(token, role="driver")) == 401
    assert wire.code("sys.connect", **good) is None
    assert wire.code("sys.connect", **good) == 409
    assert wire.code("no.such") == wire.code("fs.read", path="missing") == 404
    assert wire.code("fs.read", path="/root") == 403
    device = me.call(accounts.CreateToken("node", allowed_device_id="laptop")).token
    assert dial(hello(device, role="driver", id="laptop")).code("fs.read", path=".") == 403


def test_loopback_is_no_identity_directly_or_through_a_proxy(dial, token, proxy_url):
    forwarded = {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-User": "root"}
    for wire in (dial(), dial(url=proxy_url, additional_headers=forwarded)):
        for auth in (None, {}, {"token": ""}, {"token": "x"}, {"username": "root", "password": ""}, {"asRoot": True}):
            assert wire.code("sys.connect", **hello(token) | {"auth": auth}) == 401
        assert wire.code("proc.send", message="hi") == wire.code("sys.setup", username="stranger") == 403
        assert wire.code("sys.connect", **hello(token)) is None


def test_only_the_kernels_own_pages_may_connect(dial, kernel, token):
    own = f"http://{urlsplit(kernel.url).netloc}"
    for origin in ("https://site.example", "null", "http://127.0.0.1", f"{own}.site.example", "http://["):
        with pytest.raises(InvalidStatus, match="403"):
            dial(origin=origin)
    dial(hello(token), origin=own)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="405"):
        opener.open(urllib.request.Request(f"{own}/ws", b"hi", {"Origin": "https://site.example"}))
    with opener.open(f"{own}/health") as health:
        assert json.load(health)["status"] == "ok"


def test_a_taken_port_is_a_clear_error(kernel):
    with pytest.raises(Unavailable, match=r"already in use.*GSV_LISTEN"):
        bind("127.0.0.1", urlsplit(kernel.url).port)


def test_a_client_that_connects_again_replaces_only_its_own_older_socket(dial, token, me, other):
    theirs = dial(hello(me.call(accounts.CreateToken(uid=1002)).token, id="same"))
    oldest, older, newest = (dial(hello(token, id="same")) for _ in range(3))
    for wire in (oldest, older):
        with pytest.raises(ConnectionClosed):
            wire.socket.recv(20)
    assert newest.code("account.list") is theirs.code("account.list") is None


def test_revoking_a_token_ends_its_connections_after_answering(dial, me):
    made = me.call(accounts.CreateToken())
    revoker, bystander = dial(hello(made.token)), dial(hello(made.token))
    assert revoker.code("sys.token.revoke", tokenId=made.token_id) is None
    for wire in (revoker, bystander):
        with pytest.raises(ConnectionClosed):
            wire.socket.recv(20)


def test_a_runs_signals_go_to_its_sender_and_watchers_and_its_questions_to_all_the_owners(
    dial, token, me, other, model
):
    sender, watcher, idle = (dial(hello(token)) for _ in range(3))
    outsiders = [dial(hello(me.call(accounts.CreateToken(uid=uid)).token)) for uid in (1001, 1002)]
    pid = me.spawn()
    me.put(f"{AGENT_HOME}/a", "a")
    model.script(shell("rm a"), "gone")
    assert (watcher.code("proc.watch", pid=pid), outsiders[1].code("proc.watch", pid=pid)) == (None, 404)
    sender.call("proc.send", pid=pid, message="go")
    me.answer(me.settle(pid))
    heard = sender.signals()
    assert (heard[0], heard[-1]) == ("started", "finished")
    assert {"tool.started", "hil.requested", "tool.finished", "stream", "output"} <= set(heard)
    assert watcher.signals() == heard
    assert idle.signals() == ["hil.requested", "inbox.notice", "hil.closed"]
    assert [wire.signals() for wire in outsiders] == [[], []]


def test_a_run_outlives_its_sender_and_then_reports_to_all_the_owners_connections(dial, token, me, model):
    sender, idle = dial(hello(token)), dial(hello(token))
    model.script(pause := Pause())
    sender.call("proc.send", message="go")
    pause.reached()
    sender.socket.close()
    assert idle.signals() == []
    pause.release()
    assert me.settle().run.status == "ok"
    assert idle.signals()[-2:] == ["output", "finished"]


def test_a_client_that_stops_reading_stalls_neither_others_nor_a_stop(dial, token, me, kernel):
    me.put("large", bytes(2**21))
    pid = me.spawn()
    stalled = dial(hello(token), max_queue=1)
    stalled.call("proc.watch", pid=pid)
    for number in range(16):  # more than the sockets' buffers take
        stalled.socket.send(json.dumps({"type": "req", "id": number, "call": "fs.get", "args": {"paths": ["large"]}}))
    for _ in range(3):
        assert me.chat("hi", pid) == "done"
    kernel.restart()
    me.reconnect()
    assert me.call(proc.Wait(pid)).state == "idle"


def test_an_ended_connection_is_cut_off_even_if_its_client_has_stopped_reading(kernel, token, me):
    def kernel_side():
        return [each for each in psutil.Process().net_connections() if each.raddr == stalled.local_address]

    me.put("large", bytes(2**23))
    greeting = hello(token, id="same")
    with connect(kernel.url, proxy=None, close_timeout=0.1, max_size=None, max_queue=1) as stalled:
        Wire(stalled).call("sys.connect", **greeting)
        for number in range(5):
            stalled.send(json.dumps({"type": "req", "id": number, "call": "fs.get", "args": {"paths": ["large"]}}))
        for _ in range(5):  # these take as long, so by now the answers above are stuck
            me.call(fs.Get(["large"]))
        assert kernel_side()
        with connect(kernel.url, proxy=None) as newer:
            Wire(newer).call("sys.connect", **greeting)
            eventually(lambda: not kernel_side())


def test_a_large_frame_is_refused_before_login_without_waiting_for_its_end(kernel, token):
    with connect(kernel.url, proxy=None) as stranger:
        stranger.socket.sendall(b"\x81\xff" + (7 * 2**20).to_bytes(8) + bytes(4) + b" " * (2**20 + 1))
        assert "1 MiB until sys.connect" in json.loads(stranger.recv(20))["error"]["message"]
        with pytest.raises(ConnectionClosed):
            stranger.recv(20)
    with connect(kernel.url, proxy=None) as known:
        wire = Wire(known)
        assert wire.call("sys.connect", **hello(token))["ok"]
        assert wire.call("fs.write", path="large", content="x" * 2**21)["ok"]


def test_the_calls_of_the_original_gsvs_client(dial, token, me, other, model):
    wire = dial(hello(token))
    assert wire.code("sys.token.create", kind="node", allowedRole="driver", allowedDeviceId="laptop") is None
    assert wire.code("sys.token.create", kind="user", allowedRole="driver") == 400

    url = "data:application/pdf;base64,JVBERi0="
    media = {"type": "document", "mimeType": "application/pdf", "filename": "a.pdf", "size": 5, "data": url}
    gif = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
    said = json.dumps({"data": url})
    assert wire.code("proc.send", message=said, media=[media, {"mimeType": "image/gif", "data": gif}]) is None
    me.settle()
    assert said in me.history(role="user")[-1].content and gif.encode() in model.requests[0].raw
    assert me.sh("cat ~/attachments/*/a.pdf") == "%PDF-"

    def listed(**args):
        return [each["title"] for each in wire.call("notification.list", **args)["data"]["notifications"]]

    me.call(notices.Notify("Ours", "First"))
    made = wire.call("notification.create", title=" Second ", level="warning")["data"]["notification"]
    assert (made["level"], made["readAt"], made["actions"], made["source"]) == ("warning", None, [], {"kind": "user"})
    assert other.call(notifications.Dismiss(made["notificationId"])).notification is None
    assert listed() == ["Second", "user: First"]
    named = {"notificationId": made["notificationId"]}
    assert wire.call("notification.mark_read", **named)["data"]["notification"]["readAt"] >= made["createdAt"]
    assert listed(includeRead=False) == ["user: First"] and me.call(notices.List()).unread == 1
    assert wire.call("notification.dismiss", **named)["data"]["notification"]["dismissedAt"]
    assert listed() == ["user: First"] and listed(includeDismissed=True, limit=1) == ["Second"]
    assert wire.call("notification.dismiss", notificationId="no-such")["data"]["notification"] is None
