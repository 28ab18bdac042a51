"""What the stand-ins for Discord and Slack share: a Web API, a socket for events, and a record of the chats."""

import itertools
import json
import threading
from contextlib import suppress
from types import SimpleNamespace

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from support.loopback import Loopback
from support.waiting import eventually


class Pushing(Loopback):
    def __init__(self):
        self.sent, self.uploads, self.faults, self.history, self.files = [], [], [], [], {}
        self.troubles = []  # the next posts of a message get these answers: a status, a body and headers
        self.connection, self._ids = None, itertools.count(1)
        self._sockets = serve(self._serve, "127.0.0.1", 0, close_timeout=0.1)
        self.socket_url = f"ws://127.0.0.1:{self._sockets.socket.getsockname()[1]}/"
        threading.Thread(target=self._sockets.serve_forever, daemon=True).start()
        super().__init__()

    def close(self):
        if self.connection:
            self.connection.close()
        self._sockets.shutdown()
        super().close()

    def _serve(self, connection):
        with suppress(ConnectionClosed):
            self.converse(connection)
        if self.connection is connection:
            self.connection = None

    def emit(self, event):
        """An event is lost while the bot is away."""
        if connection := self.connection:
            with suppress(ConnectionClosed):
                connection.send(json.dumps(event))

    def route(self, verb, path, headers, body):
        if path in self.files:
            return self.serve_file(path, headers)
        is_post = verb == "POST" and path.endswith(("/messages", "/chat.postMessage"))
        if is_post and self.troubles:
            status, answer, more = self.troubles.pop(0)
            if status >= 500:  # a gateway gave up, but the server behind it did the work
                self.answer(verb, path, headers, body)
            return status, json.dumps(answer).encode(), {"Content-Type": "application/json", **more}
        try:
            status, answer = self.answer(verb, path, headers, body)
        except (AssertionError, AttributeError, LookupError, TypeError) as error:
            self.faults.append(f"{verb} {path}: {error!r}")
            status, answer = 400, {}
        return status, json.dumps(answer).encode(), {"Content-Type": "application/json"}

    def serve_file(self, path, headers):
        return 200, self.files[path], {}

    def store(self, data):
        self.files[path := f"/files/{next(self._ids)}"] = data
        return self.url + path

    def record(self, message_id, chat):
        self.sent.append(message := SimpleNamespace(id=message_id, chat=chat, text="…", buttons=[]))
        return message

    def by_id(self, message_id):
        return next(message for message in self.sent if message.id == message_id)

    def said(self, words):
        """The first message that holds them. A draft does not count."""
        return eventually(lambda: next((it for it in self.sent if words in it.text and it.text[-1] != "…"), None))

    @property
    def texts(self):
        return [message.text for message in self.sent]
