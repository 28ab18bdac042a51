"""One row for each occurrence of a schedule, whatever came of it."""

from typing import Any, Literal

from msgspec import Struct

from gsv.kernel.approval import marks
from gsv.kernel.store.columns import load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.notices import Delivery
from gsv.protocol.remedies import Problem
from gsv.protocol.sched import RunInfo, RunStatus

KEPT_RUNS = 200

_WITH_DELIVERY = ", ".join(
    ["*", *(f"(SELECT {column} FROM notices WHERE id = notice_id)" for column in ("delivery", "delivery_error"))]
)


class JobRun(Struct, frozen=True):
    serial: int
    schedule_id: str
    owner_uid: int
    status: RunStatus | Literal["waiting"]
    scheduled_at: int
    created_at: int
    started_at: int | None
    finished_at: int | None
    stage: Literal["check", "target"] | None
    pid: str | None
    run_id: str | None
    own_pid: str | None
    memory_bytes: int
    error: str | None
    summary: str
    notice_id: int | None
    problem: str | None
    delivery: Delivery | None = None
    delivery_error: str | None = None

    def info(self) -> RunInfo:
        assert self.status != "waiting"
        times = (self.scheduled_at, self.started_at, self.finished_at)
        return RunInfo(
            f"job-{self.serial}",
            self.status,
            *times,
            self.pid,
            self.error,
            self.summary,
            self.delivery,
            self.delivery_error,
            load(self.problem, Problem) if self.problem else None,
        )


def select(tx: Tx, condition: str, *parameters: object) -> list[JobRun]:
    return [JobRun(*row) for row in tx.all(f"SELECT {_WITH_DELIVERY} FROM job_runs WHERE {condition}", *parameters)]


def first(tx: Tx, condition: str, *parameters: object) -> JobRun | None:
    return next(iter(select(tx, f"{condition} LIMIT 1", *parameters)), None)


def mark(tx: Tx, job: JobRun) -> str | None:
    """Names the outside content that the job's result may repeat."""
    if job.pid is None:
        return None
    is_event = job.own_pid != job.pid and tx.value("SELECT 1 FROM runs WHERE run_id = ?", job.run_id)
    return marks.of_run(tx, job.run_id) if is_event else marks.of_history(tx, job.pid)


def open_run(tx: Tx, schedule_id: str) -> JobRun | None:
    return first(tx, "schedule_id = ? AND finished_at IS NULL", schedule_id)


def add(tx: Tx, schedule_id: str, owner_uid: int, scheduled_at: int, status: str, reason: str | None = None) -> JobRun:
    row = tx.one(
        "INSERT INTO job_runs (schedule_id, owner_uid, status, scheduled_at, created_at, finished_at, error)"
        " VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING *",
        *(schedule_id, owner_uid, status, scheduled_at, tx.now, None if status == "waiting" else tx.now, reason),
    )
    assert row is not None
    tx.run(
        "DELETE FROM job_runs WHERE schedule_id = ? AND finished_at IS NOT NULL AND own_pid IS NULL AND serial <="
        " (SELECT serial FROM job_runs WHERE schedule_id = ? ORDER BY serial DESC LIMIT 1 OFFSET ?)",
        *(schedule_id, schedule_id, KEPT_RUNS),
    )
    return JobRun(*row)


def update(tx: Tx, run: JobRun, **fields: Any) -> JobRun:
    changes = ", ".join(f"{name} = ?" for name in fields)
    row = tx.one(f"UPDATE job_runs SET {changes} WHERE serial = ? RETURNING *", *fields.values(), run.serial)
    assert row is not None
    return JobRun(*row)
