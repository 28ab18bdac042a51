"""Removes a schedule together with its run, processes, timer and grants."""

from gsv.kernel.approval import grants
from gsv.kernel.retention import days_ago
from gsv.kernel.store.transaction import Tx
from gsv.runtime.engine.wakeups import cancel_timer
from gsv.runtime.process.state import disposal, lifecycle, processes
from gsv.runtime.process.state.outcomes import Ending
from gsv.services.schedules import endings, records, schedules

_FINISHED_KEPT_DAYS = 30


def remove_schedule(tx: Tx, schedule_id: str, archive: bool) -> None:
    if job := records.open_run(tx, schedule_id):
        endings.stop(tx, job, Ending("aborted", "removed", error="Its schedule was removed."))
    for made in records.select(tx, "schedule_id = ? AND own_pid IS NOT NULL", schedule_id):
        if process := processes.by_pid(tx, str(made.own_pid)):
            lifecycle.kill(tx, process, archive or disposal.has_chat(tx, process, made.run_id))
    cancel_timer(tx, schedules.TIMER, schedule_id)
    grants.end_with_schedule(tx, schedule_id)
    tx.run("DELETE FROM schedules WHERE id = ?", schedule_id)


def prune(tx: Tx) -> None:
    """Removes the schedules that ran once long ago, and those that removed themselves."""
    sql = f"SELECT id, finished_at FROM schedules WHERE finished_at <= ? AND NOT {schedules.HAS_OPEN_RUN} LIMIT 500"
    for schedule_id, finished_at in tx.all(sql, max(schedules.REMOVED, days_ago(tx, _FINISHED_KEPT_DAYS))):
        remove_schedule(tx, schedule_id, archive=finished_at == schedules.REMOVED)
