"""One command, in its own process group, with the output that the kernel has not yet acknowledged."""

import codecs
import os
import re
import signal
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Protocol

from gsv.protocol.driver import Launch, Output
from gsv.protocol.errors import Conflict
from gsv.protocol.shell import END_OF_INPUT, INTERRUPT

_FIRST_WAIT_S, _LONGEST_WAIT_S = 5, 30
_QUIET_S = 0.3  # after input, a pause this long means that the answer is complete
_LAST_OUTPUT_S = 0.1  # how long to wait for the pipe to close, which a background process may hold
_GRACE_S = 1  # SIGKILL follows SIGTERM after this long
_UNSET = re.compile(r"GSV_|BASH_FUNC_|(BASH_ENV|ENV|CDPATH|BASHOPTS|SHELLOPTS|PWD)$")  # bash's would change a script
_LAST_CHARS = 20_000


def _has_live_member(group: int) -> bool:
    """A signal also reaches orphans that have ended, until init collects them."""
    import psutil

    for pid in psutil.pids():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return True
    return False


class _Clip:
    """The start and the end of a text, within a limit."""

    def __init__(self, limit: int) -> None:
        self._half, self._head, self._tail, self.dropped = max(1, limit // 2), "", "", 0

    def add(self, text: str) -> None:
        room = self._half - len(self._head)
        self._head += text[:room]
        tail = self._tail + text[room:]
        self._tail = tail[-self._half :]
        self.dropped += len(tail) - len(self._tail)

    def __str__(self) -> str:
        gap = f"\n[{self.dropped} characters are left out]\n" if self.dropped else ""
        return self._head + gap + self._tail


class Child(Protocol):
    @property
    def pid(self) -> int: ...
    @property
    def stdin(self) -> IO[bytes] | None: ...
    @property
    def stdout(self) -> IO[bytes] | None: ...
    def wait(self) -> int: ...


class Command:
    """One that has been started, on the host or in the sandbox."""

    child: Child
    may_interact = True  # it may wait for input or serve others, so the model hears of it soon

    def conclude(self, exit_code: int, last_output: str, is_stopped: bool) -> None:
        """Runs once it has ended, before anyone is told."""

    def complete(self, output: Output) -> None:
        """Adds what only this kind of command knows."""


def environment(withheld: set[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _UNSET.match(name) and name not in withheld}


class Session:
    def __init__(self, launch: Launch, command: Command) -> None:
        self._launch, self.command, self._child, self._began = launch, command, command.child, time.monotonic()
        self.has_credentials = launch.credentials
        self._last_output = ""
        self._changed = threading.Condition()
        self._fresh = _Clip(launch.max_output)
        self._sent, self._sent_is_cut, self._cursor = "", False, 0
        self._readers, self._output_at = 0, 0.0
        self._exit_code: int | None = None
        self._stopped: str | None = None
        self._input: SimpleQueue[bytes | None] = SimpleQueue()
        self._takes_input = self._child.stdin is not None
        self.gone = threading.Event()  # the whole group has ended
        self.is_collected = False  # its exit status has been sent
        self._collector = threading.Thread(target=self._collect, daemon=True)
        self._collector.start()
        for work in (self._feed, self._await_exit, self._enforce_timeout):
            threading.Thread(target=work, daemon=True).start()
        if launch.stdin:
            self._send(launch.stdin, then_close=True)

    def give(self, text: str) -> None:
        if text == INTERRUPT:
            return self.kill("The command was stopped, as asked.")
        self.require_listening()
        return self._send(text.removesuffix(END_OF_INPUT).encode(), text.endswith(END_OF_INPUT))

    def require_listening(self) -> None:
        if self._exit_code is None and not self._launch.takes_input:
            raise Conflict("The command has no standard input. To give it some, run it with `host: true`.")
        if self._exit_code is not None or not self._takes_input:
            raise Conflict("The command takes no more input. Send an empty input to get the rest of its output.")

    def kill(self, why: str) -> None:
        if self._exit_code is None:
            self._stopped = self._stopped or why
        if self._signal(signal.SIGTERM) and not self.gone.wait(_GRACE_S):
            self._signal(signal.SIGKILL)

    def read(self, cursor: int, wait_ms: int | None, after_input: bool) -> Output:
        """Returns the output after `cursor`. An old command is polled for longer."""
        began = time.monotonic()
        shortest = _FIRST_WAIT_S if self.command.may_interact else _LONGEST_WAIT_S
        usual = min(max(shortest, (began - self._began) / 2), _LONGEST_WAIT_S)
        deadline = began + (usual if wait_ms is None else wait_ms / 1000)
        with self._changed:
            self._readers = reader = self._readers + 1
            self._changed.notify_all()
            while self._exit_code is None and reader == self._readers:
                is_answered = after_input and self._output_at > began
                if (
                    left := min(deadline, self._output_at + _QUIET_S if is_answered else deadline) - time.monotonic()
                ) <= 0:
                    break
                self._changed.wait(left)
            if reader != self._readers:  # as when the link was cut, and the request came again
                raise Conflict("Another call has begun to read this session.")
            return self._take(cursor)

    def _take(self, cursor: int) -> Output:
        if cursor == self._cursor:
            self._sent, self._sent_is_cut = "", False
        self._sent += str(self._fresh)
        self._sent_is_cut |= bool(self._fresh.dropped)
        self._fresh, self._cursor = _Clip(self._launch.max_output), self._cursor + 1
        self.is_collected = self._exit_code is not None
        output = Output(self._sent, self._cursor, self._sent_is_cut, self._exit_code, self._stopped, [])
        self.command.complete(output)
        if self.is_collected and not self._stopped and not self.gone.is_set():
            left = f"What it left in the background is killed at its timeout, {self._timeout} after its start."
            output.notes.append(left)
        return output

    @property
    def _timeout(self) -> str:
        return f"{self._launch.timeout_ms / 1000:g} s"

    def _send(self, data: bytes, then_close: bool) -> None:
        self._input.put(data)
        if then_close:
            self._takes_input = False
            self._input.put(None)

    def _signal(self, number: int) -> bool:
        """Returns False if the group has ended, after which its number may be another's."""
        with suppress(ProcessLookupError, PermissionError):  # the second is what macOS says of zombies
            if not self.gone.is_set():
                os.killpg(self._child.pid, number)
                return True
        return False

    def _feed(self) -> None:
        if stdin := self._child.stdin:
            with suppress(BrokenPipeError), stdin:  # a command need not read its input
                while (data := self._input.get()) is not None:
                    stdin.write(data)
                    stdin.flush()

    def _collect(self) -> None:
        assert self._child.stdout
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with self._child.stdout as pipe:
            while True:
                data = os.read(pipe.fileno(), 2**16)
                with self._changed:
                    self._fresh.add(text := decoder.decode(data, final=not data))
                    self._last_output = (self._last_output + text)[-_LAST_CHARS:]
                    self._output_at = time.monotonic()
                    self._changed.notify_all()
                if not data:
                    return

    def _await_exit(self) -> None:
        status = self._child.wait()
        self._input.put(None)
        self._collector.join(_LAST_OUTPUT_S)
        if not self._signal(0) or not _has_live_member(self._child.pid):
            self.gone.set()
            self._collector.join(_GRACE_S)  # on a busy machine it may still be reading
        exit_code = status if status >= 0 else 128 - status
        try:
            self.command.conclude(exit_code, self._last_output, self._stopped is not None)
        finally:
            with self._changed:
                self._exit_code = exit_code
                self._changed.notify_all()
        while self._signal(0):
            time.sleep(_LAST_OUTPUT_S)
        self.gone.set()

    def _enforce_timeout(self) -> None:
        if not self.gone.wait(self._launch.timeout_ms / 1000):
            self.kill(f"The command was killed at its timeout of {self._timeout}. A call can set a longer `timeout`.")
