"""A webhook's receiver, which reads as ntfy does."""

from email.header import decode_header, make_header
from types import SimpleNamespace

from support.loopback import Loopback
from support.waiting import eventually


class Receiver(Loopback):
    def __init__(self):
        self.taken, self.tries, self.status, self.headers = [], 0, 200, {}
        super().__init__()

    def respond(self, path, headers, body):
        if (status := self.status) == 200:
            title = str(make_header(decode_header(headers.get("Title", ""))))
            self.taken.append(SimpleNamespace(path=path, headers=headers, title=title, body=body, text=body.decode()))
        self.tries += 1
        return status, path.encode(), self.headers

    def got(self, count):
        eventually(lambda: len(self.taken) >= count)
        return self.taken
