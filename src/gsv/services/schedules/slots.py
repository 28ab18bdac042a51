"""Run slots, and the timer that hands out what has become free."""

from gsv.kernel.store.transaction import Tx
from gsv.runtime.engine.wakeups import Wake, set_timer
from gsv.services.schedules.admission import SlotKind

DISPATCH_TIMER = "dispatch"


def put(tx: Tx, pid: str, owner_uid: int, slot_kind: SlotKind, granted: bool) -> None:
    tx.run(
        "INSERT INTO slots VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (pid) DO UPDATE SET lane = excluded.lane, granted = excluded.granted",
        *(pid, owner_uid, slot_kind, granted, tx.now),
    )


def grant(tx: Tx, pid: str, owner_uid: int, slot_kind: SlotKind) -> None:
    put(tx, pid, owner_uid, slot_kind, True)
    tx.emit(Wake(pid, owner_uid))


def is_granted(tx: Tx, pid: str) -> bool:
    return bool(tx.value("SELECT granted FROM slots WHERE pid = ?", pid))


def release(tx: Tx, pid: str) -> None:
    if tx.run("DELETE FROM slots WHERE pid = ?", pid):
        dispatch_if_any_wait(tx)


def any_wait(tx: Tx) -> bool:
    sql = "SELECT 1 FROM slots WHERE granted = 0 UNION ALL SELECT 1 FROM job_runs WHERE status = 'waiting' LIMIT 1"
    return bool(tx.value(sql))


def dispatch_if_any_wait(tx: Tx, delay_ms: int = 0) -> None:
    if any_wait(tx):
        set_timer(tx, DISPATCH_TIMER, "", tx.now + delay_ms)
