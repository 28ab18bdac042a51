"""pkg.run: one of a package's commands, in a process of its own."""

import asyncio
from functools import partial

from gsv.kernel.approval.judge import ApprovalNeeded
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.gate import Gate
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import packages
from gsv.protocol.errors import NotFound, TimedOut
from gsv.protocol.proc import DEFAULT_CONVERSATION, Spawn
from gsv.protocol.shell import Exec, ExecResult
from gsv.runtime.process.run.rights import caller_for
from gsv.runtime.process.state import lifecycle, messaging, processes, spawning
from gsv.services.packages import confinement, records
from gsv.services.packages.activation import script_of

table = Table()

_TIMEOUT_S = 600


@table.staged(subject=lambda args: f"{args.name} {args.command}")
async def run(kernel: Kernel, caller: Caller, args: packages.Run, admit: Admit) -> Finish:
    runner, script = await admit(partial(_start, args=args))
    assert runner.process is not None
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            outcome = (await kernel.service(Gate).call_after(runner, Exec(script, raw=True), None)).outcome
    except TimeoutError:
        raise TimedOut(f"{args.name} {args.command} did not end in {_TIMEOUT_S} s, so it was stopped.") from None
    finally:
        await kernel.db.write(partial(_end, pid=runner.process.pid))
    if not isinstance(outcome, ExecResult):  # a refusal of the script's, which no approval of this call would lift
        hint = f"A grant for this package takes --as {args.name}.\n" if isinstance(outcome, ApprovalNeeded) else ""
        return lambda ctx: packages.RunResult(1, "", f"{outcome}\n{hint}")
    stdout, stderr = ((stream or b"").decode(errors="replace") for stream in (outcome.stdout, outcome.stderr))
    stderr += "".join(f"{note}\n" for note in (outcome.truncated and "The output was cut.", outcome.error) if note)
    result = packages.RunResult(outcome.exit_code or 0, stdout, stderr)
    return lambda ctx: result


def _start(ctx: Context, args: packages.Run) -> tuple[Caller, str]:
    tx = ctx.tx
    manifest = confinement.require_enabled(package := records.find(ctx, args.name))
    if args.command not in manifest.commands:
        known = ", ".join(manifest.commands) or "none"
        raise NotFound(f"{package.name} has no command {args.command!r}. Its commands: {known}.")
    ctx.note_outside(f"the output of the package {package.name}")
    account, origin = confinement.account_of(tx, package, ""), messaging.origin_of(ctx)
    wanted = Spawn(account.username, "app", f"{package.name}/{args.command}", interactive=False)
    process = spawning.spawn(ctx, wanted, origin.budgets)
    runner = caller_for(tx, process, new_id("run"), DEFAULT_CONVERSATION)
    return runner, script_of(package, manifest, args.command, args.args)


def _end(tx: Tx, pid: str) -> None:
    """The process stays if the command spawned children, which would end with it."""
    if (process := processes.by_pid(tx, pid)) and len(processes.family(tx, process)) == 1:
        lifecycle.kill(tx, process, archive=False)
