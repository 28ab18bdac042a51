"""Starts what waits, as room appears. People take turns, and each one's work keeps its order."""

from collections import defaultdict, deque

from msgspec import Struct

from gsv.kernel import notices
from gsv.kernel.store.transaction import Tx
from gsv.protocol.notices import NoticeKind
from gsv.protocol.proc import PERSONAL
from gsv.runtime.process.state import inbox
from gsv.runtime.process.state.processes import Process
from gsv.services.schedules import endings, launch, records, schedules, slots
from gsv.services.schedules.admission import Admission, Decision, Need, SlotKind
from gsv.services.schedules.records import JobRun
from gsv.services.schedules.schedules import Schedule

_RECHECK_MS = 1000  # memory and budgets come back without any event
_STARTS_AT_ONCE = 25  # in one transaction
_TELL_AFTER_MS = 300_000


class _Waiting(Struct):
    since: int
    owner_uid: int
    slot_kind: SlotKind
    pid: str | None = None
    job: JobRun | None = None


def may_start(tx: Tx, process: Process) -> bool:
    """Says whether a process with a queued message may start. If not, it is woken when its turn comes."""
    is_chat = any(run.origin.is_chat for run in inbox.open_runs(tx, process.pid))
    if (is_chat and process.setup.profile == PERSONAL) or slots.is_granted(tx, process.pid):
        return True
    slot_kind: SlotKind = "chat" if is_chat else "background"
    is_next = not slots.any_wait(tx) and Admission(tx).decide(Need(process.owner_uid, slot_kind)).is_ready
    slots.put(tx, process.pid, process.owner_uid, slot_kind, granted=is_next)
    if not is_next:
        slots.dispatch_if_any_wait(tx)
    return is_next


def submit(tx: Tx, schedule: Schedule, scheduled_at: int) -> JobRun:
    """Starts a run of a schedule at once if it fits and nothing else waits. Otherwise it joins the queue."""
    is_next = not slots.any_wait(tx)
    job = records.add(tx, schedule.id, schedule.owner_uid, scheduled_at, "waiting")
    if not (is_next and _try(tx, Admission(tx), _of_job(job)).is_ready):
        slots.dispatch_if_any_wait(tx)
    return job


def dispatch(tx: Tx, key: str = "") -> None:
    admission, started = Admission(tx), 0
    queues: dict[int, deque[_Waiting]] = defaultdict(deque)
    jobs = records.select(tx, "status = 'waiting' ORDER BY serial")
    for waiting in sorted([*_slot_waiters(tx), *map(_of_job, jobs)], key=lambda each: each.since):
        queues[waiting.owner_uid].append(waiting)
    full: set[tuple[SlotKind, int]] = set()
    while queues and started < _STARTS_AT_ONCE:
        owner_uid = min(queues, key=lambda uid: _place_in_line(tx, uid))
        queue = queues[owner_uid]
        while queue:
            waiting = queue.popleft()
            if waiting.pid and (waiting.slot_kind, owner_uid) in full:
                continue
            decision = _try(tx, admission, waiting)
            if decision.is_ready:
                started += 1
                _note_turn(tx, owner_uid)
                break
            if decision.disposition == "waiting_for_slot":
                full.add((waiting.slot_kind, owner_uid))
        if not queue:
            del queues[owner_uid]
    slots.dispatch_if_any_wait(tx, 0 if started == _STARTS_AT_ONCE else _RECHECK_MS)


def _of_job(job: JobRun) -> _Waiting:
    return _Waiting(job.created_at, job.owner_uid, "background", job=job)


def _slot_waiters(tx: Tx) -> list[_Waiting]:
    rows = tx.all("SELECT since, owner_uid, lane, pid FROM slots WHERE granted = 0 ORDER BY rowid")
    return [_Waiting(*row) for row in rows]


def _try(tx: Tx, admission: Admission, waiting: _Waiting) -> Decision:
    if waiting.job is None:
        decision = admission.decide(Need(waiting.owner_uid, waiting.slot_kind))
        if decision.is_ready:
            slots.grant(tx, str(waiting.pid), waiting.owner_uid, waiting.slot_kind)
        return decision
    if (schedule := schedules.readable(tx, waiting.job.schedule_id)) is None:
        endings.finish(tx, waiting.job, endings.UNREADABLE)
        return Decision("blocked", "it is unreadable")
    decision = admission.decide(Need.of(schedule))
    if decision.is_ready:
        launch.start(tx, schedule, waiting.job)
    elif _is_worth_telling(tx, schedule, waiting, decision):
        text = f"It has not started, because {decision.reason}. It will start when it can; see `gsv jobs`."
        kind: NoticeKind = "budget" if decision.disposition == "waiting_for_budget" else "blocked"
        title, streak = f"{schedule.plan.name} is waiting", launch.waiting_streak(schedule)
        notices.post(tx, schedule.owner_uid, kind, title, text, schedule.id, streak=streak)
    return decision


def _is_worth_telling(tx: Tx, schedule: Schedule, waiting: _Waiting, decision: Decision) -> bool:
    if decision.disposition == "waiting_for_budget":
        return schedule.budget_stop is None  # otherwise the stop itself was told
    return tx.now - waiting.since > _TELL_AFTER_MS


def _place_in_line(tx: Tx, owner_uid: int) -> tuple[int, int]:
    """Whoever has the fewest runs goes first, and then whoever has waited longest for a turn."""
    running = tx.value(
        "SELECT COUNT(*) FROM slots WHERE lane = 'background' AND granted = 1 AND owner_uid = ?", owner_uid
    )
    return running, tx.value("SELECT value FROM counters WHERE name = ?", f"turn:{owner_uid}") or 0


def _note_turn(tx: Tx, owner_uid: int) -> None:
    latest = tx.value("SELECT COALESCE(MAX(value), 0) FROM counters WHERE name LIKE 'turn:%'")
    tx.run(
        "INSERT INTO counters VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        f"turn:{owner_uid}",
        latest + 1,
    )
