"""jobs.list: what runs, what could start, and what waits and why. It changes nothing."""

import socket
from typing import Literal

from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.protocol.sched import Job, Jobs, JobsResult
from gsv.runtime.process.state import processes
from gsv.services.schedules import records, schedules
from gsv.services.schedules.admission import Admission, Decision, Need
from gsv.services.schedules.schedules import Schedule

table = Table()

_RUNNING = Decision("running", "it is running already")


@table.read(subject=lambda args: args.name)
def list_jobs(ctx: Context, args: Jobs) -> JobsResult:
    tx, admission, name = ctx.tx, Admission(ctx.tx), args.name.strip().lower()
    condition, parameter = schedules.visible_to(ctx.caller)
    is_open = schedules.HAS_OPEN_RUN
    condition += " AND ? IN (name, id)" if name else f" AND ? = '' AND (finished_at IS NULL OR {is_open})"
    found, damaged = schedules.select_with_damage(
        tx, f"{condition} ORDER BY {is_open} DESC, name LIMIT ?", parameter, name, args.limit
    )
    runs = [job for job in _background_runs(ctx, admission) if name in ("", job.name.lower(), job.id)]
    jobs = sorted(
        [*(_scheduled(tx, admission, each) for each in found), *map(_damaged, damaged), *runs],
        key=lambda job: job.state not in ("running", "waiting"),
    )
    total = len(runs) + tx.value(f"SELECT COUNT(*) FROM schedules WHERE {condition}", parameter, name)
    return JobsResult(
        admission.memory(), admission.running("background"), admission.max_running, jobs[: args.limit], total
    )


def _place() -> str:
    return f"the kernel, on {socket.gethostname()}"


def _damaged(it: schedules.Unreadable) -> Job:
    return Job(it.id, it.id, "schedule", "failed", 0, 0, _place(), [], "blocked", "it is unreadable", it.message, None)


def _scheduled(tx: Tx, admission: Admission, it: Schedule) -> Job:
    job = records.open_run(tx, it.id)
    state: Literal["stopped", "waiting", "running", "failed"] = "failed" if it.last_status == "error" else "stopped"
    if job and job.status == "running":
        process = processes.by_pid(tx, str(job.pid))
        asks = process is not None and process.state == "waiting_hil"
        state = "running"
        decision = Decision("running", "it waits for an approval") if asks else _RUNNING
    elif job:
        state, decision = "waiting", admission.decide(Need.of(it))
    elif it.is_spent(tx.now):
        decision = Decision("blocked", "it was to run once, and has")
    elif reason := schedules.blocker(tx, it):
        decision = Decision("blocked", reason)
    elif not it.plan.enabled:
        decision = Decision("blocked", f"it is paused, because {it.paused}" if it.paused else "it is disabled")
    else:
        decision = admission.decide(Need.of(it))
    needs = (it.plan.memory_bytes, _place(), it.plan.claims)
    return Job(
        it.id,
        it.plan.name,
        "schedule",
        state,
        it.generation,
        *needs,
        decision.disposition,
        decision.reason,
        it.last_error,
        it.next_at,
    )


def _background_runs(ctx: Context, admission: Admission) -> list[Job]:
    """Lists the runs of processes that no schedule accounts for."""
    tx, owner_uid = ctx.tx, ctx.caller.owner.uid
    rows = tx.all(
        "SELECT pid, granted, lane FROM slots WHERE owner_uid = ? AND (lane = 'background' OR granted = 0)"
        " AND pid NOT IN (SELECT own_pid FROM job_runs WHERE status = 'running' AND own_pid IS NOT NULL)"
        " ORDER BY since",
        owner_uid,
    )
    condition, parameter = processes.visible_to(ctx.caller)
    jobs = []
    for pid, granted, slot_kind in rows:
        for process in processes.select(tx, f"pid = ? AND {condition}", pid, parameter):
            decision = _RUNNING if granted else admission.decide(Need(owner_uid, slot_kind))
            generation = tx.value("SELECT MAX(position) FROM runs WHERE pid = ?", pid)
            jobs.append(
                Job(
                    pid,
                    process.setup.label or pid,
                    "run",
                    "running" if granted else "waiting",
                    generation,
                    0,
                    _place(),
                    [],
                    decision.disposition,
                    decision.reason,
                    None,
                    None,
                )
            )
    return jobs
