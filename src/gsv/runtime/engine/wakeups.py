"""What a unit of work asks of the engine."""

from msgspec import Struct

from gsv.kernel.events import Shared
from gsv.kernel.store.transaction import Tx


class Wake(Struct):
    """The process has something to do."""

    pid: str
    owner_uid: int


class Interrupt(Shared):
    """Whatever the process is doing can no longer commit, so stop it."""

    pid: str


class TimerSet(Struct):
    due_at: int


def set_timer(tx: Tx, kind: str, key: str, due_at: int) -> None:
    tx.run(
        "INSERT INTO timers VALUES (?, ?, ?) ON CONFLICT (kind, key) DO UPDATE SET due_at = excluded.due_at",
        *(kind, key, due_at),
    )
    tx.emit(TimerSet(due_at))


def cancel_timer(tx: Tx, kind: str, key: str) -> None:
    tx.run("DELETE FROM timers WHERE kind = ? AND key = ?", kind, key)
