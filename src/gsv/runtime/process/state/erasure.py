"""Erasing history. A long one goes out of sight at once, and is deleted in the background, so that no write waits."""

from msgspec import Struct

from gsv.kernel.kernel import Kernel
from gsv.kernel.limits import storage
from gsv.kernel.store.columns import load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.oversight import Approval
from gsv.runtime.process.state import stored_pictures, words
from gsv.runtime.process.state.journal import Span

BATCH = 1000  # messages


class ErasureBegun(Struct):
    pass


def erase_process(tx: Tx, pid: str) -> None:
    _erase_records(tx, "pid = ?", pid)
    if tx.value("SELECT 1 FROM messages WHERE pid = ? LIMIT 1 OFFSET ?", pid, BATCH):
        tx.run(
            "INSERT INTO erasures SELECT pid, MAX(id) FROM messages WHERE pid = ? GROUP BY pid"
            " ON CONFLICT (pid) DO UPDATE SET through_id = excluded.through_id",
            pid,
        )
        tx.emit(ErasureBegun())
    else:
        _delete_messages(tx, "pid = ?", pid)
        tx.run("DELETE FROM erasures WHERE pid = ?", pid)


def erase_owner(tx: Tx, owner_uid: int) -> None:
    _erase_records(tx, "owner_uid = ?", owner_uid)
    tx.run("DELETE FROM erasures WHERE pid IN (SELECT pid FROM messages WHERE owner_uid = ?)", owner_uid)
    stored_pictures.delete(tx, "owner_uid = ?", owner_uid)
    _delete_messages(tx, "owner_uid = ?", owner_uid)


def erase_outcomes(tx: Tx, pid: str, conversation_id: str) -> None:
    """Deletes the copies of a conversation's answers and requests that are kept outside its history."""
    own = "pid = ? AND conversation_id = ?"
    tx.run(f"UPDATE runs SET text = '' WHERE {own} AND finished_at IS NOT NULL", pid, conversation_id)
    closed = tx.all("SELECT request_id, approval FROM approvals WHERE pid = ? AND status != 'pending'", pid)
    asked = [(request_id,) for request_id, text in closed if load(text, Approval).conversation_id == conversation_id]
    tx.run_many("DELETE FROM approvals WHERE request_id = ?", asked)


def delete_batch(tx: Tx, span: Span) -> bool:
    """Deletes the span's first messages. Returns False if it held none."""
    within = "log = ? AND id BETWEEN ? AND ?"
    ids = tx.column(
        f"SELECT id FROM messages WHERE {within} ORDER BY id LIMIT ?", span.log, span.first, span.last, BATCH
    )
    if ids:
        _delete_messages(tx, within, span.log, ids[0], ids[-1])
    return bool(ids)


async def finish_all(kernel: Kernel) -> None:
    while await kernel.db.write(_delete_some):
        pass


def _delete_some(tx: Tx) -> bool:
    """Returns True if more may be left."""
    if (begun := tx.one("SELECT pid, through_id FROM erasures LIMIT 1")) is None:
        return False
    pid, through_id = begun
    last_id = min(through_id, (tx.value("SELECT MIN(id) FROM messages WHERE pid = ?", pid) or through_id) + BATCH)
    _delete_messages(tx, "pid = ? AND id <= ?", pid, last_id)
    if last_id == through_id:
        tx.run("DELETE FROM erasures WHERE pid = ?", pid)
    return True


def _erase_records(tx: Tx, condition: str, parameter: object) -> None:
    for table in ("archives", "approvals"):
        tx.run(f"DELETE FROM {table} WHERE {condition}", parameter)


def _delete_messages(tx: Tx, condition: str, *parameters: object) -> None:
    words.unindex(tx, condition, *parameters)
    stored_pictures.delete(tx, f"(pid, message_id) IN (SELECT pid, id FROM messages WHERE {condition})", *parameters)
    deleted = tx.all(f"DELETE FROM messages WHERE {condition} RETURNING owner_uid, LENGTH(entry)", *parameters)
    storage.uncount(tx, "history", deleted)
