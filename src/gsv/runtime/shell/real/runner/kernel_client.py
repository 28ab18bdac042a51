"""A running script's way to the kernel. Its threads make one request at a time."""

import socket
import threading
from typing import Any

from gsv.protocol.errors import Unavailable, error_for
from gsv.protocol.net import Connect
from gsv.runtime.shell.messages import Channel, Message, Returned, SyscallFailed, SyscallRequest
from gsv.runtime.shell.real.messages import AnyNews, Declined, Entry, Refresh
from gsv.runtime.shell.real.runner.layer import Layer, Unsavable
from gsv.runtime.shell.real.runner.reads import Reads


class KernelClient:
    def __init__(self, channel: Channel, sockets: socket.socket) -> None:
        self._channel, self._sockets = channel, sockets
        self._sending, self.requesting = threading.Lock(), threading.RLock()
        self.reads = Reads()
        self.layer: Layer | None = None  # of the script that is running
        self.fault: str | None = None  # why that script's changes cannot be saved

    def send(self, message: Message) -> None:
        with self._sending:
            self._channel.send(message)

    def report_files(self) -> None:
        assert self.layer is not None
        if (read := self.reads.take()).paths or not read.is_complete:
            self.send(read)
        try:
            for entry in self.layer.changes():
                self.send(entry)
        except Unsavable as error:
            self.fault = str(error)

    def syscall(self, name: str, args: bytes) -> bytes:
        with self.requesting:
            if self.layer and name != Connect.syscall:
                self.report_files()
            if self.layer is None or self.fault:
                raise Unavailable(self.fault or "The script has ended.")
            return self._ask(SyscallRequest(name, args), self.layer)

    def refresh(self) -> None:
        """Lets a script that waits for a file see it. While a command is under way, its answer does that."""
        if self.requesting.acquire(blocking=False):
            try:
                if self.layer and self._ask(AnyNews(), self.layer):
                    self.report_files()
                    self._ask(Refresh(), self.layer)
            finally:
                self.requesting.release()

    def _ask(self, request: Message, layer: Layer) -> bytes:
        self.send(request)
        declined = []
        while isinstance(answer := self._channel.receive(Entry | Returned[bytes] | SyscallFailed), Entry):
            if not layer.put(answer) and answer.kind == "file":
                declined.append(answer.path)
        if declined:
            self.send(Declined(declined))
        return _value_of(answer)

    def connect(self, args: bytes) -> socket.socket:
        """The runner has no network. The kernel makes each connection that it allows, and hands it over."""
        with self.requesting:
            self.syscall(Connect.syscall, args)
            return socket.socket(fileno=socket.recv_fds(self._sockets, 1, 1)[1][0])


def _value_of(answer: Any) -> bytes:
    if isinstance(answer, SyscallFailed):
        raise error_for(answer.code, answer.message, answer.details)
    value: bytes = answer.value
    return value
