"""How things stand in the database. Every node of a cluster reports the same."""

from typing import NamedTuple

from gsv.kernel.store.transaction import Tx


class Level(NamedTuple):
    name: str
    meaning: str
    label: str | None
    counts: dict[str, str]  # for each value of the label, the rows to count


LEVELS = (
    Level(
        "processes",
        "Processes: all, and those with work to do",
        "state",
        {"all": "processes", "busy": "processes WHERE state IN ('queued', 'running')"},
    ),
    Level(
        "queue_length",
        "What waits for its turn",
        "queue",
        {
            "messages": "runs WHERE finished_at IS NULL AND status = 'queued'",
            "processes": "slots WHERE granted = 0",
            "jobs": "job_runs WHERE status = 'waiting'",
            "deliveries": "deliveries WHERE given_up = 0",
        },
    ),
    Level("approvals_pending", "Questions that wait for a person", None, {"": "approvals WHERE status = 'pending'"}),
    Level("schedules", "Schedules that have not finished", None, {"": "schedules WHERE finished_at IS NULL"}),
    Level("jobs_running", "Scheduled runs under way", None, {"": "job_runs WHERE status = 'running'"}),
    Level(
        "devices",
        "Paired devices",
        "state",
        {
            "online": "devices WHERE pid IS NULL AND connection_id IS NOT NULL",
            "offline": "devices WHERE pid IS NULL AND connection_id IS NULL",
        },
    ),
)


def read(tx: Tx) -> dict[str, dict[str, int]]:
    return {
        level.name: {value: tx.value(f"SELECT COUNT(*) FROM {rows}") for value, rows in level.counts.items()}
        for level in LEVELS
    }
