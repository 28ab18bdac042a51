"""proc.wait."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

from gsv.kernel.caller import Caller
from gsv.kernel.events import Announce, Events, Missed
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.process.state import approvals, inbox, outcomes, processes
from gsv.protocol import proc
from gsv.protocol.errors import Invalid, NotFound, TimedOut
from gsv.protocol.signals import ApprovalRequested, Exited, Finished
from gsv.store.transaction import Tx

table = Table()


class Waiters:
    """Tells each waiter about the signals that could end its wait."""

    def __init__(self, events: Events) -> None:
        self._by_pid: dict[str, set[asyncio.Queue[object]]] = defaultdict(set)
        events.subscribe(Announce, self._on_announce)
        events.subscribe(Missed, self._tell_all)

    @contextmanager
    def news_of(self, pid: str) -> Iterator[asyncio.Queue[object]]:
        news: asyncio.Queue[object] = asyncio.Queue()
        self._by_pid[pid].add(news)
        try:
            yield news
        finally:
            self._by_pid[pid].remove(news)
            if not self._by_pid[pid]:
                del self._by_pid[pid]

    def _on_announce(self, event: Announce) -> None:
        if isinstance(event.signal, Finished | ApprovalRequested | Exited):
            for news in self._by_pid.get(event.signal.pid, ()):
                news.put_nowait(event.signal)

    def _tell_all(self, event: Missed) -> None:
        for news in chain.from_iterable(self._by_pid.values()):
            news.put_nowait(event)


@table.task(changes=False)
async def wait(kernel: Kernel, caller: Caller, args: proc.Wait) -> Finish:
    pid = await kernel.db.read(lambda tx: processes.find(tx, caller, args.pid).pid)
    if caller.process and caller.process.pid == pid:
        raise Invalid("A process cannot wait for itself. End your turn instead: events will wake you.")
    with kernel.service(Waiters).news_of(pid) as news:
        last: Finished | None = None
        deadline = None if args.timeout_ms is None else asyncio.get_running_loop().time() + args.timeout_ms / 1000
        while not (result := await kernel.db.read(partial(_settled, pid=pid, run_id=args.run_id, last=last))):
            try:
                async with asyncio.timeout_at(deadline):
                    signal = await news.get()
            except TimeoutError:
                raise TimedOut(f"{pid} is still busy: the wait timed out. Wait again, or use `proc abort`.") from None
            if isinstance(signal, Finished) and args.run_id in (None, signal.run_id):
                last = signal
    return lambda ctx: result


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
    return None
