"""The thread that talks to the kernel, so that the screen never waits for it."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

from msgspec.structs import replace

from gsv.client import Client, ConnectionLost
from gsv.protocol import apps, proc, signals
from gsv.protocol.calls import Call
from gsv.protocol.errors import SyscallError

_POLL_S = 0.03
_RESTORED_MESSAGES = 2000
_SIGNALLED_CHARS = 2000  # a tool's result is cut to this


class Failed(NamedTuple):
    request: Call[Any]
    error: SyscallError


class Lost(NamedTuple):
    """Nothing follows this."""

    error: Exception


class KernelThread:
    """`post` is given the conversation's signals and each request's result, in order."""

    def __init__(self, client: Client, pid: str, post: Callable[[object], None]) -> None:
        self._client, self._pid, self._post = client, pid, post
        self._requests: SimpleQueue[Call[Any]] = SimpleQueue()
        self._stopping = threading.Event()
        self._watching_on = ""
        self._thread = threading.Thread(target=self._serve, name="link", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def submit(self, request: Call[Any]) -> None:
        self._requests.put(request)

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _serve(self) -> None:
        try:
            while not (self._stopping.is_set() and self._requests.empty()):
                try:
                    self._step()
                except ConnectionLost:
                    self._client.reconnect()
        except Exception as error:  # noqa: BLE001 - the main thread raises it
            self._post(Lost(error))

    def _step(self) -> None:
        if self._watching_on != self._client.connection_id:
            self._catch_up()
        elif not self._requests.empty():
            self._make(self._requests.get())
        elif (signal := self._client.next_signal(_POLL_S)) and signal.pid == self._pid:
            self._pass_on(signal)

    def _catch_up(self) -> None:
        self._client.call(proc.Watch(self._pid))
        self._watching_on = self._client.connection_id
        self._post(self._client.call(proc.History(self._pid, limit=_RESTORED_MESSAGES)))
        self._post(self._client.call(apps.GetTurn(self._pid)))

    def _make(self, request: Call[Any]) -> None:
        try:
            self._post(result := self._client.call(request))
        except SyscallError as error:
            self._post(Failed(request, error))
        else:
            if isinstance(result, proc.AbortResult) and result.aborted:  # and what was queued behind it
                self._make(request)

    def _pass_on(self, signal: signals.Signal) -> None:
        if isinstance(signal, signals.ToolFinished) and len(signal.output) >= _SIGNALLED_CHARS:
            recent = self._client.call(proc.History(self._pid, limit=10)).messages
            whole = next((each.content for each in reversed(recent) if each.call_id == signal.call_id), signal.output)
            signal = replace(signal, output=whole)
        if isinstance(signal, signals.ToolStarted | signals.Finished):
            self._make(apps.GetTurn(self._pid))
        self._post(signal)
