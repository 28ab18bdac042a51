"""Wake-ups that Temporal may not have heard of: the node that stored one can die before it tells Temporal."""

from gsv.kernel.store.transaction import Tx
from gsv.runtime.engine.wakeups import Wake

_OVERDUE_MS = 3000
_SENT_TOGETHER = 200


def store(tx: Tx) -> None:
    """Ends each transaction."""
    if woken := {event.pid: event.owner_uid for event in tx.events if isinstance(event, Wake)}:
        tx.run_many(
            "INSERT INTO wakeups VALUES (?, ?, ?) ON CONFLICT (pid) DO UPDATE SET woken_at = excluded.woken_at",
            [(pid, owner_uid, tx.now) for pid, owner_uid in woken.items()],
        )


def take(tx: Tx, pid: str) -> None:
    """The attempt that is about to look at the process calls this."""
    tx.run("DELETE FROM wakeups WHERE pid = ?", pid)


def overdue(tx: Tx) -> list[tuple[Wake, int]]:
    """Returns each with its time. One from the future was stored under a clock that has since been put right."""
    rows = tx.all(
        "SELECT pid, owner_uid, woken_at FROM wakeups WHERE woken_at NOT BETWEEN ? AND ? LIMIT ?",
        *(tx.now - _OVERDUE_MS, tx.now + _OVERDUE_MS, _SENT_TOGETHER),
    )
    return [(Wake(pid, owner_uid), woken_at) for pid, owner_uid, woken_at in rows]


def mark_sent(tx: Tx, sent: list[tuple[Wake, int]]) -> None:
    """A process that was woken again meanwhile keeps its row."""
    tx.run_many("DELETE FROM wakeups WHERE pid = ? AND woken_at = ?", [(wake.pid, at) for wake, at in sent])
