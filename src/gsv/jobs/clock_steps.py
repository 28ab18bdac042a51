"""A schedule that fired while the clock was far ahead would stay silent until that time really came."""

from functools import partial

from msgspec.structs import replace

from gsv.jobs import occurrences, schedules
from gsv.kernel.kernel import Kernel
from gsv.store.transaction import Tx

_CORRECTION_MS = 3 * 3_600_000  # after a smaller step back, no occurrence fires twice


async def follow_corrections(kernel: Kernel) -> None:
    for schedule_id in await kernel.db.read(_fired_in_the_future):
        await kernel.db.write(partial(_count_from_now, schedule_id=schedule_id))


def _fired_in_the_future(tx: Tx) -> list[str]:
    return tx.column("SELECT DISTINCT schedule_id FROM job_runs WHERE created_at > ?", tx.now + _CORRECTION_MS)


def _count_from_now(tx: Tx, schedule_id: str) -> None:
    if (schedule := schedules.readable(tx, schedule_id)) and schedule.next_at:
        next_at = occurrences.next_after(schedule.plan.expression, tx.now)
        if next_at and next_at < schedule.next_at:
            schedules.save(tx, replace(schedule, next_at=next_at))
