"""An occurrence comes due. Its record and the next time are one commit, so it fires exactly once."""

from msgspec.structs import replace

from gsv.kernel import accounts, notices
from gsv.kernel.store.transaction import Tx
from gsv.runtime.engine.wakeups import set_timer
from gsv.services.schedules import dispatch, occurrences, records, schedules, triggers
from gsv.services.schedules.records import JobRun
from gsv.services.schedules.schedules import Schedule

_DAMAGE_RETRY_MS = 3_600_000
_GRACE_MS = 60_000  # later than this, an occurrence counts as missed


def fire(tx: Tx, schedule_id: str) -> JobRun | None:
    schedule = schedules.readable(tx, schedule_id)
    if schedule is None and tx.value("SELECT 1 FROM schedules WHERE id = ?", schedule_id):
        set_timer(tx, schedules.TIMER, schedule_id, tx.now + _DAMAGE_RETRY_MS)  # it may have been mended by then
    if schedule is None or (due_at := schedule.next_at) is None or due_at > tx.now:
        return None
    if accounts.is_disabled(tx, schedule.owner_uid):  # enabling them sets the timer again
        return None
    next_at = occurrences.next_after(schedule.plan.expression, tx.now)  # all that were missed become this one
    schedule = replace(schedule, next_at=next_at, plan=replace(schedule.plan, enabled=next_at is not None))
    if schedule.plan.on_missed == "skip" and tx.now - due_at > _GRACE_MS:
        reason = f"The kernel was not running at {occurrences.shown(due_at, schedule.zone)}."
        schedules.save(tx, replace(schedule, last_status="missed"))
        notices.post(
            tx, schedule.owner_uid, "failure", f"{schedule.plan.name} was missed", reason, schedule.id, tell_agent=True
        )
        return records.add(tx, schedule.id, schedule.owner_uid, due_at, "missed", reason)
    return request_run(tx, schedule, due_at)


def fire_for_mail(tx: Tx, schedule_id: str) -> None:
    """Messages take turns: the end of a run asks for the next."""
    schedule = schedules.readable(tx, schedule_id)
    if schedule is None or not schedule.plan.enabled or accounts.is_disabled(tx, schedule.owner_uid):
        return
    if triggers.waiting(tx, schedule_id) and not records.open_run(tx, schedule_id):
        request_run(tx, schedule, tx.now)


def request_run(tx: Tx, schedule: Schedule, due_at: int) -> JobRun:
    schedule = schedules.save(tx, replace(schedule, generation=schedule.generation + 1))
    if earlier := records.open_run(tx, schedule.id):
        return records.add(
            tx, schedule.id, schedule.owner_uid, due_at, "skipped", f"The previous run was still {earlier.status}."
        )
    return dispatch.submit(tx, schedule, due_at)
