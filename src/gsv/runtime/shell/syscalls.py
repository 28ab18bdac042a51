"""shell.exec on the native target, and shell.save."""

import asyncio
import errno
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from gsv.base.tools.errors import file_errors, worded
from gsv.base.tools.files import ShellFiles
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import fs
from gsv.protocol.calls import Result
from gsv.protocol.errors import Forbidden, SyscallError, TooLarge
from gsv.protocol.proc import personal_pid
from gsv.protocol.scripts import Save
from gsv.protocol.shell import Exec, ExecResult
from gsv.runtime.fs.syscalls import list_get_put
from gsv.runtime.fs.syscalls.file_tools import require_native
from gsv.runtime.fs.view import View
from gsv.runtime.shell.pool import Outcome, Script, ShellPool
from gsv.runtime.shell.resumed import with_outcome
from gsv.runtime.shell.transaction import Command, Halted, Held, Transaction

table = Table()

STAGED_BYTES_IN_KERNEL = 2**30  # one person gets half
_LONGEST_TIMEOUT_MS = 600_000
_MAX_SCRIPT_CHARS = 2**22
_CHANGING = frozenset({"write", "append", "mkdir", "remove", "rename", "copy", "symlink", "chmod", "chown", "touch"})


@table.task(by_effects=True, subject=lambda args: args.input)
async def execute(kernel: Kernel, caller: Caller, args: Exec) -> Finish:
    require_native(args.target)
    if len(args.input) > _MAX_SCRIPT_CHARS:
        raise TooLarge(f"A script may have {_MAX_SCRIPT_CHARS} characters. Store large data as a file first.")
    script = await kernel.db.read(partial(_prepare, caller=caller, args=args))
    caller = replace(caller, cwd=script.cwd, in_shell=True)
    # An approved command that was held back needs no worker, and others may wait for it in theirs.
    is_held = caller.process and caller.process.held
    async with nullcontext() if is_held else kernel.service(ShellPool).turn(caller.owner.uid):
        return await _transact(kernel, caller, args, script)


async def _transact(kernel: Kernel, caller: Caller, args: Exec, script: Script) -> Finish:
    with kernel.db.reader() as tx:
        transaction = Transaction(Context(tx, caller), kernel, args)
        try:
            if caller.process and caller.process.held:
                held = msgspec.msgpack.decode(caller.process.held, type=Held)
                result, halted = await _resume(transaction, held, script.max_output_bytes)
            else:
                result, halted = await _run(kernel, transaction, script, args.raw)
            if not (halted or result.error):
                await transaction.store_ahead()
        finally:
            transaction.files.overlay.close()
    transaction.end(result, halted)
    return lambda ctx: transaction.finish(Context(ctx.tx, caller, ctx.judged), result, halted)


def _prepare(tx: Tx, caller: Caller, args: Exec) -> Script:
    files, settings, account = View(Context(tx, caller)), Settings(tx), caller.account
    with file_errors():
        cwd = files.directory(files.absolute(args.cwd or ".")).path
    pid = caller.process.pid if caller.process else personal_pid(caller.owner.uid)
    return Script(
        text=args.input,
        cwd=cwd,
        username=account.username,
        uid=account.uid,
        gid=account.uid,
        env={"HOME": account.home, "USER": account.username, "GSV_PID": pid},
        stdin=args.stdin,
        timeout_ms=min(args.timeout or settings[keys.SHELL_TIMEOUT], _LONGEST_TIMEOUT_MS),
        max_output_bytes=settings[keys.SHELL_MAX_OUTPUT],
    )


async def _run(kernel: Kernel, transaction: Transaction, script: Script, raw: bool) -> tuple[ExecResult, Halted | None]:
    host = _Host(transaction, asyncio.get_running_loop())
    try:
        outcome = await kernel.service(ShellPool).run(script, host)
    finally:
        host.stop_waiting()
    if isinstance(outcome.halt, SyscallError):
        return _result(outcome, raw), Halted(outcome.halt, None)
    if outcome.halt is None or isinstance(outcome.halt, Halted):
        return _result(outcome, raw), outcome.halt
    raise outcome.halt


async def _resume(transaction: Transaction, held: Held, max_bytes: int) -> tuple[ExecResult, Halted | None]:
    transaction.restore(held)
    if held.command is None:
        return held.result, None
    try:
        outcome = await transaction.run(held.command)
    except Halted as halted:
        return held.result, halted
    return with_outcome(held.result, held.command.name, outcome, max_bytes), None


def _result(outcome: Outcome, raw: bool) -> ExecResult:
    return ExecResult(
        status="failed" if outcome.exit_code else "completed",
        exit_code=outcome.exit_code,
        output="" if raw else (outcome.stdout + outcome.stderr).decode(errors="replace"),
        error=outcome.stopped,
        truncated=outcome.truncated,
        cwd=outcome.cwd,
        stdout=outcome.stdout if raw else None,
        stderr=outcome.stderr if raw else None,
    )


class _Host:
    """What the script's thread sees of the kernel."""

    def __init__(self, transaction: Transaction, loop: asyncio.AbstractEventLoop) -> None:
        self.files = cast(ShellFiles, _RefusalsHalt(transaction.files))
        self._transaction, self._loop = transaction, loop
        self._waiting: Future[Any] | None = None
        self._excused = 0.0
        self._stopped_since: float | None = None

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
        with self._clock_stopped() if self._transaction.stops_the_clock(name) else nullcontext():
            outcome = self._waiting.result()
        if isinstance(outcome, SyscallError):
            raise outcome
        return msgspec.json.encode(outcome)

    def excused_seconds(self) -> float:
        since = self._stopped_since
        return min(self._excused + (0 if since is None else time.monotonic() - since), _LONGEST_TIMEOUT_MS / 1000)

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        self._stopped_since = time.monotonic()
        try:
            yield
        finally:
            self._excused, self._stopped_since = self.excused_seconds(), None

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


@table.write(by_effects=True)
def save(ctx: Context, args: Save) -> Result:
    """A script's files are judged and settled before any call that changes something, so nothing is left to do."""
    return Result()
