"""A client of any one of several kernels, which turns to the next when its own goes away."""

import time
from itertools import cycle

from gsv.client import Client
from gsv.protocol.errors import NotFound, Unavailable
from gsv.protocol.fs import Get
from gsv.protocol.signals import Finished

_RETRY_S = 0.02


class Broken(Exception):
    """A promise did not hold."""


class Session:
    def __init__(self, urls, token, patience_s, on_finished):
        self._urls, self._token, self._on_finished = cycle(urls), token, on_finished
        self.patience_s = patience_s
        self._client = None

    def close(self):
        if self._client:
            self._client.close()
            self._client = None

    def attempt(self, request):
        """Sends it once. None means that it was not acknowledged, and may or may not have taken effect."""
        self._client = self._client or self.until(self._connect, "no kernel answers")
        try:
            result = self._client.call(request)
        except Unavailable:
            result = None
        try:
            while signal := self._client.next_signal(0):
                if isinstance(signal, Finished):
                    self._on_finished(self._client.connection_id, signal)
        except Unavailable:
            self.close()
        return result

    def call(self, request):
        """For a request that does no harm if it arrives twice."""
        return self.until(lambda: self.attempt(request), f"{request.syscall} is never answered")

    def until(self, find, complaint):
        deadline = time.monotonic() + self.patience_s
        while not (found := find()):
            if time.monotonic() > deadline:
                raise Broken(f"after {self.patience_s} s, {complaint}")
            time.sleep(_RETRY_S)
        return found

    def read(self, path):
        """None if there is no such file."""
        try:
            return self.call(Get([path])).files[0].data.decode()
        except NotFound:
            return None

    def _connect(self):
        try:
            return Client.connect(next(self._urls), self._token)
        except Unavailable:
            return None
