"""Clients that keep their socket open and read nothing from it."""

import gc
import json
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from server.console.visitor import signed_in
from support.model import Reply, call
from support.waiting import eventually
from websockets.frames import Frame, Opcode

from gsv.protocol import fs, proc

UPGRADE = (
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + "A" * 22 + "=="
)


@contextmanager
def stalled(kernel, request, headers):

    address = urlsplit(kernel.url)
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect((address.hostname, address.port))
        # With small buffers at both ends, little text fills them.
        with socket.fromfd(eventually(lambda: kernels_end(client)).fd, socket.AF_INET, socket.SOCK_STREAM) as end:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        client.sendall(f"{request} HTTP/1.1\r\nHost: {address.netloc}\r\n{headers}\r\n\r\n".encode())
        yield client


def kernels_end(client):
    return next((each for each in psutil.Process().net_connections() if each.raddr == client.getsockname()), None)


def bytes_waiting(client):
    transports = (each for each in gc.get_objects() if type(each).__name__ == "TCPTransport")
    [transport] = (each for each in transports if each.get_extra_info("peername") == client.getsockname())
    return transport.get_write_buffer_size()


def send(client, call, /, **args):
    text = json.dumps({"type": "req", "id": call, "call": call, "args": args})
    client.sendall(Frame(Opcode.TEXT, text.encode()).serialize(mask=True))


def read_until(client, marker):
    heard = b""
    while marker not in heard:
        heard += (more := client.recv(2**16))
        assert more, heard


@pytest.fixture
def wordy(me, model):
    me.set("config/ai/context_window_tokens", 10**7)
    me.set("config/ai/working_context_tokens", 10**7)
    model.otherwise = Reply([{"content": f"{'word ' * 2000}\n\n"}] * 30, {"prompt_tokens": 0})


def test_a_websocket_is_cut_off_once_too_much_waits_for_it(me, kernel, wordy, monkeypatch):
    monkeypatch.setattr("gsv.server.socket.outbox._GIVE_UP_ABOVE_BYTES", 1_500_000)  # more than one run sends
    monkeypatch.setattr("gsv.server.socket.outbox._CLOSE_SECONDS", 0)
    with stalled(kernel, "GET /ws", UPGRADE) as client:
        read_until(client, b"\r\n\r\n")
        info = {"id": "stalled", "version": "1", "platform": "test", "role": "user"}
        send(client, "sys.connect", protocol=1, client=info, auth={"token": kernel.home.token.read_text()})
        send(client, "proc.watch", pid=me.call(proc.Get()).pid)
        read_until(client, b'"id":"proc.watch"')
        assert [me.run().run.status for _ in range(6)] == ["ok"] * 6
        eventually(lambda: not kernels_end(client))


def test_a_page_of_the_console_has_nothing_piled_up_for_it(me, kernel, model, wordy, monkeypatch):
    monkeypatch.setattr("gsv.server.console.pages.live._PAUSE_SECONDS", 0)
    console, pid = signed_in(me), me.call(proc.Get()).pid
    headers = f"{UPGRADE}\r\nCookie: {console.cookie}\r\nOrigin: {console.origin}"
    with stalled(kernel, f"GET /live?pid={pid}&c=default", headers) as client:
        read_until(client, b"changed")
        eventually(lambda: me.run() and bytes_waiting(client) > 2**18)
        waiting = bytes_waiting(client)
        assert [me.run().run.status for _ in range(3)] == ["ok"] * 3
        assert bytes_waiting(client) - waiting < 2**18


def test_a_stream_of_the_http_api_is_cut_off_and_its_run_is_aborted(me, kernel, model, wordy, monkeypatch):
    monkeypatch.setattr("gsv.server.api.completions._STALL_SECONDS", 0.1)
    body = json.dumps({"model": "personal", "stream": True, "messages": [{"role": "user", "content": "go"}]})
    headers = f"Authorization: Bearer {kernel.home.token.read_text()}\r\nContent-Length: {len(body)}"
    model.script(Reply(model.otherwise.deltas + call("Shell", input="sleep 30").deltas))
    with stalled(kernel, "POST /v1/chat/completions", headers) as client:
        client.sendall(body.encode())
        eventually(lambda: not kernels_end(client))
    assert me.settle().run.status == "aborted"


def test_a_calls_data_is_freed_without_the_collector_which_counts_objects_and_not_bytes(me):
    def held():
        return sum(isinstance(each, fs.Put | fs.GetResult) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = held()
        for data in [b"small", bytes(2**21)] * 8:
            me.put("file", data)
            me.call(fs.Get(["file"]))
        assert held() - before < 8  # an idle thread still has its last one
    finally:
        gc.enable()
