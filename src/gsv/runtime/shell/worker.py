"""A process that runs scripts, where time and memory limits hold and a crash harms nothing else."""

import asyncio
import errno
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from gsv.base import children
from gsv.base.tools.files import ShellFiles
from gsv.protocol.errors import SyscallError, Unavailable
from gsv.runtime.shell import messages
from gsv.runtime.shell.messages import Channel, Disconnected, FileRequest, Finished, Output, Script, SyscallRequest

_START_SECONDS = 30
LAST_CALL_SECONDS = 0.25  # how long the end of a script waits for a host call that is under way
_TIMED_OUT, _KILLED = 124, 137
SHUTTING_DOWN = "The kernel is shutting down. Run the script again when it is back."


class Host(Protocol):
    """All that a script can reach. It is used on the script's own thread, never on the event loop.

    The script sees an `OSError` from `files` and a `SyscallError` from `syscall`. Any other exception halts it.
    A call that is still blocked when the script is timed out or cancelled outlives `ShellPool.run`; none follows it.
    """

    @property
    def files(self) -> ShellFiles: ...

    def syscall(self, name: str, args: bytes) -> bytes: ...

    def excused_seconds(self) -> float:
        """Returns the time spent waiting that the deadline does not count. This one is called on the event loop."""


class Outcome(Struct):
    exit_code: int
    stdout: bytes
    stderr: bytes
    truncated: bool
    cwd: str  # where the script ended; where it began, if its worker was killed
    stopped: str | None = None  # a limit, the deadline or a crash ended it: cause and remedy
    halt: Exception | None = None  # what the host raised to end it


class Run:
    """One script's progress. The script's thread writes it, and the event loop may read it at any time."""

    def __init__(self, script: Script, host: Host) -> None:
        self.script = script
        self.host = host
        self.stdout = bytearray()
        self.stderr = bytearray()

    def answer(self, request: FileRequest | SyscallRequest) -> messages.Message:
        if isinstance(request, SyscallRequest):
            try:
                return messages.Returned(self.host.syscall(request.name, request.args))
            except SyscallError as error:
                return messages.SyscallFailed(error.code, error.message, error.details)
        try:
            return messages.Returned(getattr(self.host.files, request.operation)(*request.arguments))
        except OSError as error:
            return messages.FileFailed(error.errno or errno.EIO, error.strerror or str(error))

    def outcome(self, end: Finished, halt: Exception | None = None) -> Outcome:
        output = end.exact or Output(bytes(self.stdout), bytes(self.stderr))
        limit = self.script.max_output_bytes
        # A flood on stdout must not hide the errors, which may take half of the room.
        stderr = output.stderr[: max(limit // 2, limit - len(output.stdout))]
        stdout = output.stdout[: limit - len(stderr)]
        truncated = end.truncated or len(output.stdout) + len(output.stderr) > limit
        return Outcome(end.exit_code, stdout, stderr, truncated, end.cwd, end.stopped, halt)

    def cut_short(self, exit_code: int, stopped: str | None, halt: Exception | None = None) -> Outcome:
        return self.outcome(Finished(exit_code, self.script.cwd, None, False, stopped), halt)


class Stopwatch:
    """Adds up the time that a script's deadline does not count."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._since: float | None = None

    def seconds(self) -> float:
        since = self._since
        return self._seconds + (0 if since is None else time.monotonic() - since)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._since = time.monotonic()
        try:
            yield
        finally:
            self._seconds, self._since = self.seconds(), None


def start_python(prefix: list[str], module: str, descriptors: list[int], more: list[str]) -> subprocess.Popen[bytes]:
    """Calls the module's `main`. The worker has no environment, so it is told where the kernel's own modules are."""
    paths = [str(Path(path).absolute()) for path in sys.path]
    boot = f"import sys; sys.path[:] = {paths!r}; from {module} import main; main(*{[*descriptors, *more]!r})"
    command = [*prefix, sys.executable, "-I", "-S", "-X", "utf8", "-c", boot]
    return children.start(command, stdout=subprocess.DEVNULL, pass_fds=descriptors, env={}, cwd="/")


class Worker:
    """A worker process, and the one thread that talks to it. This one runs the emulated shell."""

    kind = ""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "gsv-shell")
        self._process: subprocess.Popen[bytes] | None = None
        self._channel: Channel | None = None
        self._ended = False
        self._reaped: Future[None] | None = None

    @property
    def usable(self) -> bool:
        return not self._ended and self._process is not None and self._process.poll() is None

    async def start(self) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._spawn)
        except (OSError, Disconnected) as error:
            raise Unavailable(f"The shell could not start ({error}). See the kernel's log.") from error

    async def run(self, script: Script, host: Host) -> Outcome:
        run = Run(script, host)
        # With the context, the script's commands write in their caller's lane and behind its fence.
        served = asyncio.get_running_loop().run_in_executor(self._thread, copy_context().run, self._serve, run)
        try:
            deadline = time.monotonic() + script.timeout_ms / 1000
            while (left := deadline + host.excused_seconds() - time.monotonic()) > 0:
                await asyncio.wait([served], timeout=max(left, 0.01))
                if served.done():
                    return served.result()
        finally:
            if not served.done():
                self.kill()
                await asyncio.wait([served], timeout=LAST_CALL_SECONDS)
                served.cancel()
        return run.cut_short(
            _TIMED_OUT,
            f"The script was stopped after {script.timeout_ms / 1000:g} s. "
            "Do less in one script, or raise config/shell/timeout_ms.",
        )

    def kill(self) -> None:
        self._ended = True
        if self._process is not None:
            children.kill(self._process)  # the Python processes that it started die too

    def close(self) -> Future[None]:
        if self._reaped is None:
            self.kill()
            self._reaped = self._thread.submit(self._reap)
            self._thread.shutdown(wait=False)
        return self._reaped

    def _spawn(self) -> None:
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        with theirs:
            self._process = self._start_process(theirs.fileno())
        ours.settimeout(_START_SECONDS)
        self._channel.receive(messages.Ready)
        ours.settimeout(None)

    def _start_process(self, channel_fd: int) -> subprocess.Popen[bytes]:
        return start_python([], "gsv.runtime.shell.interpreter.worker", [channel_fd], [])

    def _serve(self, run: Run) -> Outcome:
        assert self._channel is not None
        try:
            for message in self._converse(self._channel, run):
                if isinstance(message, Output):
                    run.stdout += message.stdout
                    run.stderr += message.stderr
                elif self._ended:
                    break
                elif isinstance(message, Finished):
                    if not message.reusable:
                        self.kill()
                    return run.outcome(message)
            return run.cut_short(_KILLED, SHUTTING_DOWN)
        except Disconnected:
            return run.cut_short(_KILLED, SHUTTING_DOWN if self._ended else self._cause_of_death())
        except Exception as halt:  # noqa: BLE001 - handed to the caller
            self.kill()
            return run.cut_short(1, None, halt)

    def _converse(self, channel: Channel, run: Run) -> Iterator[messages.Message]:
        """Yields each of the worker's messages, and answers it if the script goes on."""
        channel.send(run.script)
        while True:
            yield (message := channel.receive(messages.FromWorker))
            if isinstance(message, FileRequest | SyscallRequest):
                channel.send(run.answer(message))

    def _cause_of_death(self) -> str:
        assert self._process is not None
        self.kill()
        status = self._process.wait()
        if status == -signal.SIGABRT:  # what a failed allocation raises
            return "The script ran out of memory. Work on less data at a time, or run it on a device."
        return f"The shell crashed (status {status}). Try the script again, or write it another way."

    def _reap(self) -> None:
        if self._process is not None:
            children.reap(self._process)
        if self._channel is not None:
            self._channel.close()
