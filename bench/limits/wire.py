"""Clients with no manners: they send what the real one would refuse to, and thousands fit in one thread."""

import http.client
import json
import socket
from contextlib import closing, contextmanager
from urllib.parse import urlsplit
from uuid import uuid4

_TEXT, _CLOSE = 1, 8
_HANDSHAKE = (
    b"GET /ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def dial(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)


def header(length):
    """Of a text frame, with a mask that changes nothing."""
    size = bytes([0x80 | length]) if length < 126 else b"\xfe" + length.to_bytes(2) if length < 2**16 else None
    return b"\x81" + (size or b"\xff" + length.to_bytes(8)) + bytes(4)


def frame(call, args):
    """`args` is a dict, or JSON as text."""
    args = args if isinstance(args, str) else json.dumps(args)
    payload = f'{{"type":"req","id":1,"call":"{call}","args":{args}}}'.encode()
    return header(len(payload)) + payload


def hello(**auth):
    client = {"id": uuid4().hex, "version": "1", "platform": "bench", "role": "user"}
    return frame("sys.connect", {"protocol": 1, "client": client, "auth": auth})


class Wire:
    def __init__(self, url, token=None):
        self.socket = dial(url)
        self._reader = self.socket.makefile("rb")
        self.send(_HANDSHAKE)
        while self._reader.readline().strip():
            pass
        if token and (refusal := self.ask(hello(token=token))):
            raise RuntimeError(refusal)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def ask(self, data):
        self.send(data)
        return self.answer()

    def answer(self):
        """The next one's error, or the reason for closing. None for a success."""
        while True:
            first, length = self._reader.read(2)
            if length > 125:
                length = int.from_bytes(self._reader.read(2 if length == 126 else 8))
            payload = self._reader.read(length)
            if first & 15 == _CLOSE:
                return f"closed with {int.from_bytes(payload[:2])} {payload[2:].decode()}"
            if first & 15 == _TEXT and (answer := json.loads(payload))["type"] == "res":
                return None if answer["ok"] else answer["error"]["message"]


@contextmanager
def request(url, method, path, body=None, headers=None):
    """Yields the HTTP answer, with its body unread."""
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)) as connection:
        connection.request(method, path, body, headers or {})
        yield connection.getresponse()
