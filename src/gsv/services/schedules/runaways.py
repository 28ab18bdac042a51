"""A schedule that uses up its owner's day would do so again every day, so it is paused."""

from gsv.kernel import notices
from gsv.kernel.budget.budgets import Budget, payer_of
from gsv.kernel.store.transaction import Tx
from gsv.services.schedules import records, schedules
from gsv.services.schedules.admission import Admission, Need
from gsv.services.schedules.schedules import Schedule

_SPENT_TODAY = "owner_uid = ? AND id IN (SELECT payer FROM spending WHERE day = ?)"


def pause_any(tx: Tx, ended: Schedule, was_stopped: bool) -> None:
    """Call this after a run of `ended`. `was_stopped` says that a budget had no room for it."""
    admission = Admission(tx)
    fullest = max(admission.budgets(Need.of(ended)), key=admission.fullness)
    if fullest.payer != payer_of(ended.owner_uid) or not (was_stopped or admission.fullness(fullest) >= 1):
        return
    spenders, _ = schedules.select_with_damage(tx, _SPENT_TODAY, ended.owner_uid, admission.today())
    parts = {each.id: fullest.fullness(admission.spent(each.id)) for each in spenders}
    if sum(parts.values()) <= admission.fullness(fullest) / 2:  # most of it went on other work
        return
    for schedule in spenders:
        if schedule.plan.enabled and parts[schedule.id] >= max(parts.values()) / 2:
            _pause(tx, schedule, fullest)


def _pause(tx: Tx, schedule: Schedule, budget: Budget) -> None:
    why = f"it took much of the daily budget of {budget.name}"
    schedules.save(tx, schedule.paused_because(why))
    if waiting := records.first(tx, "schedule_id = ? AND status = 'waiting'", schedule.id):
        records.update(tx, waiting, status="skipped", finished_at=tx.now, error="It was paused while it waited.")
    text = (
        f"It is paused because {why}. Other background work waits until tomorrow.\n"
        f"Run it less often or give it a --budget-usd with `gsv sched update`, then: gsv sched enable {schedule.id}"
    )
    title = f"{schedule.plan.name} is paused"
    notices.post(tx, schedule.owner_uid, "budget", title, text, schedule.id, tell_agent=True)
