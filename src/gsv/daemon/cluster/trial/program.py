"""A server that runs as a child process, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gsv.protocol.errors import NotFound, Unavailable

HOST = "127.0.0.1"

_START_SECONDS = 120
_STOP_SECONDS = 20


def find(name: str, how_to_get_it: str, *more_folders: Path) -> Path:
    if found := shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), *map(str, more_folders)])):
        return Path(found).resolve()
    raise NotFound(f"There is no `{name}` on the PATH. {how_to_get_it}")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


class Program:
    stop_signal = signal.SIGTERM

    def __init__(
        self, command: Sequence[str | Path], log: Path, is_ready: Callable[[], object], **options: Any
    ) -> None:
        self.log, self._command, self._is_ready, self._options = log, command, is_ready, options
        self._process: subprocess.Popen[bytes] | None = None
        self._log_begins_at = 0

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def launch(self) -> None:
        """Starts the program in a session of its own, so that Ctrl-C leaves the order of stopping to us."""
        with self.log.open("ab") as log:
            self._log_begins_at = log.tell()
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self._options
            )

    def await_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_ready():
            if not self.is_running() or time.monotonic() > deadline:
                said = self.log.read_bytes()[self._log_begins_at :][-1000:].decode(errors="replace").strip()
                raise Unavailable(f"{type(self).__name__} did not start. {self.log} ends:\n{said}")
            time.sleep(0.02)

    def start(self) -> None:
        self.launch()
        self.await_ready()

    def send_signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def stop(self, how: int | None = None) -> None:
        self.send_signal(how or self.stop_signal)
        self.send_signal(signal.SIGCONT)
        if self._process:
            try:
                self._process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
