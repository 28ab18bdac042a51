"""A schedule that fired while the clock was far ahead is due again once the clock is back."""

import asyncio
from functools import partial

from msgspec.structs import replace

from gsv.kernel import notices
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol.sched import At
from gsv.runtime.engine.wakeups import set_timer
from gsv.services.schedules import endings, occurrences, records, schedules, slots
from gsv.services.schedules.records import JobRun
from gsv.services.schedules.schedules import Schedule

_CORRECTION_MS = 3 * 3_600_000  # after a smaller step back, no occurrence fires twice
_LOOK_EVERY_SECONDS = 10


async def follow_corrections(kernel: Kernel) -> None:
    while True:
        for schedule_id in await kernel.db.read(_fired_in_the_future):
            await kernel.db.write(partial(_count_from_now, schedule_id=schedule_id))
        await asyncio.sleep(_LOOK_EVERY_SECONDS)  # not by the kernel's clock, which is what is in doubt


def _fired_in_the_future(tx: Tx) -> set[str]:
    return set(tx.column("SELECT schedule_id FROM job_runs WHERE created_at > ?", tx.now + _CORRECTION_MS))


def _count_from_now(tx: Tx, schedule_id: str) -> None:
    early = records.select(tx, "schedule_id = ? AND created_at > ?", schedule_id, tx.now + _CORRECTION_MS)
    for job in early:
        _redate(tx, job)
    schedule = schedules.readable(tx, schedule_id)
    if schedule is None or (next_at := occurrences.next_after(schedule.plan.expression, tx.now)) is None:
        return
    if schedule.next_at:
        schedules.save(tx, replace(schedule, next_at=min(next_at, schedule.next_at)))
    elif isinstance(schedule.plan.expression, At) and any(job.scheduled_at == next_at for job in early):
        _revive(tx, schedule, next_at)


def _redate(tx: Tx, job: JobRun) -> None:
    """Its record is then found only once, and neither its timeout nor its turn is a year away."""
    times = {"started_at": job.started_at, "finished_at": job.finished_at}
    records.update(tx, job, created_at=tx.now, **{name: at and min(at, tx.now) for name, at in times.items()})
    if job.status == "running":
        set_timer(tx, endings.TIMEOUT_TIMER, str(job.serial), tx.now)  # which works out the deadline anew
    slots.dispatch_if_any_wait(tx)


def _revive(tx: Tx, schedule: Schedule, due_at: int) -> None:
    if schedule.removed:
        return
    schedules.save(tx, replace(schedule, plan=replace(schedule.plan, enabled=True), next_at=due_at))
    text = f"It fired while the machine's clock was ahead. It is due at {occurrences.shown(due_at, schedule.zone)}."
    notices.post(tx, schedule.owner_uid, "message", f"{schedule.plan.name} is due again", text, schedule.id)
