import asyncio
from functools import partial

from gsv.kernel.approval import marks
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.events import Announce, Missed
from gsv.kernel.kernel import Kernel
from gsv.kernel.process_events import ProcessEvents
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import proc
from gsv.protocol.errors import Invalid, NotFound, TimedOut
from gsv.protocol.signals import ApprovalRequested, Exited, Finished, HeldUp
from gsv.runtime.process.state import approvals, inbox, outcomes, processes, views

table = Table()


@table.task(changes=False)
async def wait(kernel: Kernel, caller: Caller, args: proc.Wait) -> Finish:
    pid = await kernel.db.read(lambda tx: processes.find(tx, caller, args.pid).pid)
    if caller.process and caller.process.pid == pid:
        raise Invalid("A process cannot wait for itself. End your turn instead: events will wake you.")
    is_below = caller.process is not None and await kernel.db.read(partial(_is_below, caller=caller, pid=pid))
    parent = caller.process if is_below else None
    with kernel.service(ProcessEvents).news_of(pid, Finished, ApprovalRequested, HeldUp, Exited, Missed) as news:
        last: Finished | None = None
        deadline = None if args.timeout_ms is None else asyncio.get_running_loop().time() + args.timeout_ms / 1000
        while True:
            result = await kernel.db.read(partial(_settled, pid=pid, run_id=args.run_id, last=last))
            if parent and result and result.pending_hil and not (args.run_id and result.run):
                held = HeldUp(parent.pid, parent.run_id, parent.conversation_id, result.pending_hil)
                kernel.events.publish(Announce(caller.owner.uid, held))
            elif result:
                break
            try:
                async with asyncio.timeout_at(deadline):
                    signal = await news.get()
            except TimeoutError:
                raise TimedOut(f"{pid} is still busy: the wait timed out. Wait again, or use `proc abort`.") from None
            if isinstance(signal, Finished) and args.run_id in (None, signal.run_id):
                last = signal

    def finish(ctx: Context) -> proc.WaitResult:
        ctx.note_outside(marks.of_run(ctx.tx, result.run.run_id) if caller.process and result.run else None)
        return result

    return finish


def _is_below(tx: Tx, caller: Caller, pid: str) -> bool:
    return pid in tx.column(processes.FAMILY, processes.own_pid(caller))


def _settled(tx: Tx, pid: str, run_id: str | None, last: Finished | None) -> proc.WaitResult | None:
    process = processes.by_pid(tx, pid)
    if process is None:  # killed meanwhile, with its runs
        outcome = last and proc.RunOutcome(last.run_id, last.status, last.text, last.error)
        return proc.WaitResult(
            pid, "idle", outcome or proc.RunOutcome(run_id or "", "aborted", "", "The process was killed."), None
        )
    outcome = outcomes.of_run(tx, pid, run_id)
    if run_id and not outcome and all(run.id != run_id for run in inbox.open_runs(tx, pid)):
        raise NotFound(f"{pid} has no run {run_id[:100]!r}.")
    if process.state in ("idle", "waiting_hil") or (run_id and outcome):
        return proc.WaitResult(pid, process.state, outcome, approvals.pending_for(tx, process))
    if (asked := approvals.pending_in_family(tx, process)) and views.state(tx, process) == "waiting_tool":
        return proc.WaitResult(pid, "waiting_tool", outcome, asked[0])
    return None
