"""Runs a script in the emulated shell, whose worker asks the kernel for each file."""

import asyncio
import errno
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import Any, cast

import msgspec

from gsv.base.tools.errors import worded
from gsv.base.tools.files import ShellFiles
from gsv.kernel.kernel import Kernel
from gsv.protocol import fs
from gsv.protocol.errors import Forbidden, SyscallError, TooLarge
from gsv.runtime.fs.syscalls import list_get_put
from gsv.runtime.shell.messages import Script
from gsv.runtime.shell.pool import ShellPool
from gsv.runtime.shell.transaction import Command, Halted, Transaction
from gsv.runtime.shell.worker import Outcome, Stopwatch

LONGEST_TIMEOUT_MS = 600_000
_CHANGING = frozenset({"write", "append", "mkdir", "remove", "rename", "copy", "symlink", "chmod", "chown", "touch"})


async def run(kernel: Kernel, transaction: Transaction, script: Script) -> Outcome:
    host = _Host(transaction, asyncio.get_running_loop())
    try:
        return await kernel.service(ShellPool).run(script, host)
    finally:
        host.stop_waiting()


class _Host:
    """What the script's thread sees of the kernel."""

    def __init__(self, transaction: Transaction, loop: asyncio.AbstractEventLoop) -> None:
        self.files = cast(ShellFiles, _RefusalsHalt(transaction.files))
        self._transaction, self._loop = transaction, loop
        self._waiting: Future[Any] | None = None
        self._excused = Stopwatch()

    def syscall(self, name: str, args: bytes) -> bytes:
        files = self._transaction.files
        # A command's files are the script's: it reads what is staged, and stages what it writes.
        if name == fs.Get.syscall:
            return msgspec.json.encode(list_get_put.fetch(files, msgspec.json.decode(args, type=fs.Get)))
        if name == fs.Put.syscall:
            try:
                return msgspec.json.encode(list_get_put.stage(files, msgspec.json.decode(args, type=fs.Put)))
            except (Forbidden, TooLarge) as refusal:
                raise Halted(refusal, None) from refusal
        self._waiting = asyncio.run_coroutine_threadsafe(self._transaction.run(Command(name, args)), self._loop)
        with self._excused.running() if self._transaction.stops_the_clock(name) else nullcontext():
            outcome = self._waiting.result()
        if isinstance(outcome, SyscallError):
            raise outcome
        return msgspec.json.encode(outcome)

    def excused_seconds(self) -> float:
        return min(self._excused.seconds(), LONGEST_TIMEOUT_MS / 1000)

    def stop_waiting(self) -> None:
        if self._waiting:
            self._waiting.cancel()


class _RefusalsHalt:
    """A change that is not permitted, or too large, ends the script instead of failing one command."""

    def __init__(self, files: ShellFiles) -> None:
        self._files = files

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(self._files, name)

        def guarded(*arguments: Any) -> Any:
            try:
                return method(*arguments)
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EFBIG):
                    raise worded(error) from error
                raise

        return guarded if name in _CHANGING else method
