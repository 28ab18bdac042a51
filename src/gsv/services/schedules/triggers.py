"""Schedules that new mail starts. Each message waits as a row, and is claimed by exactly one run."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import ContinueAsTask, Finish
from gsv.protocol.sched import OnMail, ScheduleInfo
from gsv.runtime.engine.wakeups import set_timer

TIMER = "trigger"


class Trigger(NamedTuple):
    mail_id: str
    text: str  # a stranger wrote it
    source: str  # the mark of its run


class Source(ABC):
    """The extension that watches mailboxes, and calls `add`."""

    @abstractmethod
    def is_watching(self, tx: Tx, schedule_id: str, wanted: OnMail) -> bool: ...

    @abstractmethod
    async def prepare(self, kernel: Kernel, caller: Caller, wanted: OnMail) -> Callable[[Tx, str], None]:
        """Learns what is there already. Returns the step that begins to watch from there, for a schedule's id."""

    @abstractmethod
    def end(self, tx: Tx, schedule_id: str) -> None: ...


def watching(ctx: Context, change: Callable[[Context], ScheduleInfo]) -> ScheduleInfo:
    """Makes a change to a schedule. If that begins a watch, all mail from the call's return on is new."""
    info, [source] = change(ctx), ctx.tx.extensions.of(Source)
    wanted, caller = info.expression, ctx.caller
    if not isinstance(wanted, OnMail) or not (info.enabled or info.paused):
        source.end(ctx.tx, info.id)
        ctx.tx.run("DELETE FROM job_triggers WHERE schedule_id = ? AND job IS NULL", info.id)
        return info
    if not info.enabled or source.is_watching(ctx.tx, info.id, wanted) or caller.rehearsal is not None:
        return info
    ctx.require_answers()

    async def task(kernel: Kernel) -> Finish:
        begin = await source.prepare(kernel, caller, wanted)

        def finish(ctx: Context) -> ScheduleInfo:
            info = change(ctx)
            begin(ctx.tx, info.id)
            return info

        return finish

    raise ContinueAsTask(task)


def add(tx: Tx, schedule_id: str, trigger: Trigger) -> None:
    tx.run("INSERT INTO job_triggers (schedule_id, mail_id, text, source) VALUES (?, ?, ?, ?)", schedule_id, *trigger)
    wake(tx, schedule_id)


def waiting(tx: Tx, schedule_id: str) -> int:
    return int(tx.value("SELECT COUNT(*) FROM job_triggers WHERE schedule_id = ? AND job IS NULL", schedule_id))


def wake(tx: Tx, schedule_id: str) -> None:
    if waiting(tx, schedule_id):
        set_timer(tx, TIMER, schedule_id, tx.now)


def claim(tx: Tx, schedule_id: str, job_serial: int) -> None:
    oldest = "SELECT MIN(serial) FROM job_triggers WHERE schedule_id = ? AND job IS NULL"
    tx.run(f"UPDATE job_triggers SET job = ? WHERE serial = ({oldest})", job_serial, schedule_id)


def of_job(tx: Tx, job_serial: int) -> Trigger | None:
    row = tx.one("SELECT mail_id, text, source FROM job_triggers WHERE job = ?", job_serial)
    return Trigger(*row) if row else None
