"""shell.exec on the native target, and shell.save."""

from contextlib import nullcontext
from functools import partial

import msgspec
from msgspec.structs import replace

from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol.calls import Result
from gsv.protocol.errors import TooLarge
from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.protocol.proc import personal_pid
from gsv.protocol.scripts import Save
from gsv.protocol.shell import Exec, ExecResult
from gsv.runtime.fs.syscalls.file_tools import require_native
from gsv.runtime.fs.view import View
from gsv.runtime.shell import emulated, engines
from gsv.runtime.shell.engines import Engine
from gsv.runtime.shell.messages import Script
from gsv.runtime.shell.pool import ShellPool
from gsv.runtime.shell.real.sessions import LONGEST_TIMEOUT_MS, Sessions
from gsv.runtime.shell.resumed import with_outcome
from gsv.runtime.shell.transaction import Halted, Held, Transaction, ending_of

table = Table()

STAGED_BYTES_IN_KERNEL = 2**30  # one person gets half
_MAX_SCRIPT_CHARS = 2**22


@table.task(by_effects=True, subject=lambda args: args.input or args.session_id or "")
async def execute(kernel: Kernel, caller: Caller, args: Exec) -> Finish:
    sessions, stored = kernel.service(Sessions), caller.process and caller.process.held
    held = msgspec.msgpack.decode(stored, type=Held) if stored else None
    if session := sessions.find(caller, held.session_id) if held else sessions.polled(caller, args):
        return await session.attend(caller, args)
    if held and held.script:  # the call that asked may have been a poll
        args = replace(args, input=held.script, cwd=held.result.cwd if args.session_id else args.cwd, session_id=None)
    if held and held.session_id and held.command and not held.done:  # its sandbox is gone, and it has done nothing yet
        held = None
    require_native(args.target)
    if len(args.input) > _MAX_SCRIPT_CHARS:
        raise TooLarge(f"A script may have {_MAX_SCRIPT_CHARS} characters. Store large data as a file first.")
    script, engine = await kernel.db.read(partial(_prepare, caller=caller, args=args))
    caller = replace(caller, cwd=script.cwd, in_shell=True)
    if engine == "real" and not held:
        return await (await sessions.start(caller, args, script)).attend(caller, args)
    # An approved command that was held back needs no worker, and others may wait for it in theirs.
    async with nullcontext() if held else kernel.service(ShellPool).turn(caller.owner.uid):
        return await _transact(kernel, caller, args, script, held)


async def _transact(kernel: Kernel, caller: Caller, args: Exec, script: Script, held: Held | None) -> Finish:
    with kernel.db.reader() as tx:
        transaction = Transaction(Context(tx, caller), kernel, args)
        try:
            if held:
                result, halted = await _resume(transaction, held, script.max_output_bytes)
            else:
                result, halted = ending_of(await emulated.run(kernel, transaction, script), args.raw)
            if not (halted or result.error):
                await transaction.store_ahead()
        finally:
            transaction.files.overlay.close()
    return transaction.end(result, halted)


def _prepare(tx: Tx, caller: Caller, args: Exec) -> tuple[Script, Engine]:
    files, account = View(Context(tx, caller)), caller.account
    settings = Settings(tx, account if account.kind == "agent" else accounts.default_agent(tx, account))
    with file_errors():
        cwd = files.directory(files.absolute(args.cwd or ".")).path
    engines.require_working(engine := engines.chosen(settings))
    pid = caller.process.pid if caller.process else personal_pid(caller.owner.uid)
    longest_ms = LONGEST_TIMEOUT_MS if engine == "real" else emulated.LONGEST_TIMEOUT_MS
    usual_ms = (
        longest_ms if engine == "real" and not settings.setting(keys.SHELL_TIMEOUT) else settings[keys.SHELL_TIMEOUT]
    )
    # What a person redirects into a file must be whole.
    is_unbounded = args.raw and caller.is_person and not settings.setting(keys.SHELL_MAX_OUTPUT)
    script = Script(
        text=args.input,
        cwd=cwd,
        username=account.username,
        uid=account.uid,
        gid=account.uid,
        env={"HOME": account.home, "USER": account.username, "GSV_PID": pid, "TZ": settings.zone().key},
        stdin=args.stdin,
        timeout_ms=min(args.timeout or usual_ms, longest_ms),
        max_output_bytes=MAX_FILE_BYTES // 2 if is_unbounded else settings[keys.SHELL_MAX_OUTPUT],
        one_stream=not args.raw or args.one_stream,
    )
    return script, engine


async def _resume(transaction: Transaction, held: Held, max_bytes: int) -> tuple[ExecResult, Halted | None]:
    transaction.restore(held)
    if held.command is None:
        return held.result, None
    try:
        outcome = await transaction.run(held.command)
    except Halted as halted:
        return held.result, halted
    return with_outcome(held.result, held.command.name, outcome, max_bytes), None


@table.write(by_effects=True)
def save(ctx: Context, args: Save) -> Result:
    """A script's files are judged and settled before any call that changes something, so nothing is left to do."""
    return Result()
