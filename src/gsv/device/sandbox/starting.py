"""The device's side of `starter`."""

import json
import os
import signal
import socket
import subprocess
from typing import IO

from gsv.base.sandbox import bubblewrap
from gsv.device.sandbox.layers import Mount


class NoSandbox(Exception):
    """Says why this machine or this folder cannot have one."""


class Starter:
    def __init__(self, scratch: str) -> None:
        from gsv.base.children import PYTHON  # late, since it brings asyncio

        self._socket, theirs = socket.socketpair()
        prefix = [str(bubblewrap.program()), *bubblewrap.NAMESPACES, "--dev-bind", "/", "/", "--chdir", scratch]
        with theirs:
            self._process = subprocess.Popen(
                [*prefix, *PYTHON, "-m", "gsv.device.sandbox.starter"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def start(self, mounts: list[Mount], command: list[str], env: dict[str, str], report: int) -> "Started":
        """`report` becomes the command's standard input."""
        (channel, theirs), (output, their_output) = socket.socketpair(), os.pipe()
        started = Started(channel, open(output, "rb", buffering=0))
        try:
            with theirs, open(their_output, "wb"):
                socket.send_fds(self._socket, [b"."], [theirs.fileno(), report, their_output])
            answer = started.ask({"mounts": mounts, "command": command, "env": env})
        except ConnectionError:
            answer = ""
        if not answer.isdecimal():
            started.stdout.close()
            started.wait()
            raise NoSandbox(bubblewrap.obstacle() or f"The folder cannot have an overlay: {answer or 'no answer'}.")
        started.pid = int(answer)
        return started

    def close(self) -> None:
        self._socket.close()
        self._process.wait()


class Started:
    """It stands for the sandbox as a `Popen` would."""

    stdin = None

    def __init__(self, channel: socket.socket, stdout: IO[bytes]) -> None:
        self._channel, self._answers = channel, channel.makefile("r")
        self.stdout, self.pid = stdout, 0

    def ask(self, request: object) -> str:
        self._channel.sendall(json.dumps(request).encode() + b"\n")
        return self._answers.readline().strip()

    def wait(self) -> int:
        with self._channel, self._answers:
            return int(self._answers.readline() or -signal.SIGKILL)
