"""A provider that misbehaves at the level of its socket."""

import socket
import struct
import threading
import time
from contextlib import suppress

import pytest
from support.waiting import eventually

from gsv.protocol import oversight, proc

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
WORD = b'data: {"choices":[{"delta":{"content":"half "}}]}\n\n'


def stall(after):
    def behave(connection):
        connection.sendall(after)
        while connection.recv(2**16):
            pass

    return behave


def drip(first, then):
    def behave(connection):
        connection.sendall(first)
        for _ in range(2000):
            connection.sendall(then)
            time.sleep(0.01)

    return behave


def reset(after):
    def behave(connection):
        connection.sendall(after)
        time.sleep(0.05)  # a reset overtakes what is still unread
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    return behave


class Provider:
    def __init__(self):
        self.behave, self.begun, self.ended = None, 0, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/v1/chat/completions"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self.listener.accept()[0] as connection, suppress(ConnectionError):
                    self.begun += 1
                    connection.recv(2**20)
                    self.behave(connection)
                self.ended += 1


@pytest.fixture
def provider(me):
    provider = Provider()
    me.set("config/ai/endpoint", provider.url)
    me.set("config/ai/context_window_tokens", 100_000)  # so that every connection is a model call
    with provider.listener:
        yield provider


def assert_left_nothing_behind(me, model, provider):
    eventually(lambda: provider.ended == provider.begun)
    me.set("config/ai/endpoint", model.url)
    me.set("config/ai/generation/timeout_ms", 20_000)
    assert me.chat("again") == "done"
    assert all(answer.stopped for answer in me.history(role="assistant") if "half" in answer.content)


def charged_calls(me):
    return sum(day.calls for day in me.call(oversight.GetUsage()).days)


SLOW = {
    "silent": stall(b""),
    "stops in mid-answer": stall(HEAD + WORD),
    "drips a header": drip(b"HTTP/1.1 200 OK\r\nX: ", b"x"),
    "drips one event": drip(HEAD + b"data: ", b" "),
    "drips words": drip(HEAD, WORD),
    "drips an error": drip(b"HTTP/1.1 500 Oops\r\n\r\n", b"x"),
}


def test_a_provider_that_stalls_or_drips_is_cut_off_at_the_timeout_and_its_prompt_is_charged(me, model, provider):
    me.set("config/ai/generation/timeout_ms", 150)
    for name, provider.behave in SLOW.items():
        assert "ai/generation/timeout_ms" in me.run().run.error, name
    assert charged_calls(me) == len(SLOW)
    assert_left_nothing_behind(me, model, provider)


def test_an_abort_hangs_up_on_a_provider_that_drips(me, model, provider):
    provider.behave = SLOW["drips words"]
    me.call(proc.Send("go"))
    eventually(lambda: provider.begun)
    me.call(proc.Abort())
    assert_left_nothing_behind(me, model, provider)


@pytest.mark.parametrize(("sent", "charged"), [(b"", 0), (HEAD + WORD, 4)], ids=["at once", "in mid-answer"])
def test_a_provider_that_resets_is_asked_four_times_and_is_not_free_once_it_has_begun(
    me, model, provider, monkeypatch, sent, charged
):
    monkeypatch.setattr("gsv.models.client._BACKOFF_SECONDS", (0, 0, 0))
    provider.behave = reset(sent)
    assert provider.url in me.run().run.error
    assert (provider.begun, charged_calls(me)) == (4, charged)
    assert_left_nothing_behind(me, model, provider)
