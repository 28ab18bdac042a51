"""Lines that a chat shows beside its messages, about what a run did. The model does not read them.

A helper's lines go to the chat that started it, since that is where the person looks.
"""

from typing import NamedTuple

from gsv.kernel.caller import Caller
from gsv.kernel.events import Announce
from gsv.kernel.limits import storage
from gsv.kernel.store.transaction import Tx
from gsv.protocol.chats import Line
from gsv.protocol.signals import Notice

HELPER = "helper"  # the kind of line whose subject is a child's pid
_TEXT_CHARS = 2000


class RunAddress(NamedTuple):
    pid: str
    run_id: str
    conversation_id: str


def add(tx: Tx, run: tuple[str, str, str], kind: str, text: str, subject: str = "") -> None:
    """`run` is a pid, a run's id and its conversation. `subject` is the id of what was made, for Undo."""
    pid, run_id, conversation_id = starter_of(tx, run[0]) or run
    for owner_uid, size in tx.all(
        "INSERT INTO chat_lines (pid, conversation_id, run_id, owner_uid, kind, text, subject, is_undone, at)"
        " SELECT pid, ?, ?, owner_uid, ?, ?, ?, 0, ? FROM processes WHERE pid = ? RETURNING owner_uid, LENGTH(text)",
        conversation_id,
        run_id,
        kind,
        text[:_TEXT_CHARS],
        subject,
        tx.now,
        pid,
    ):
        storage.count(tx, owner_uid, "history", size)


def tell(tx: Tx, caller: Caller, kind: str, text: str, subject: str, undo: str = "") -> None:
    """Adds a line about the caller's run, if it has one, and sends it to the clients that follow the run."""
    if acting := caller.process:
        add(tx, run := (acting.pid, acting.run_id, acting.conversation_id), kind, text, subject)
        tx.emit(Announce(caller.owner.uid, Notice(*run, f"{text.removesuffix('.')}. {undo}".rstrip())))


def mark_undone(tx: Tx, owner_uid: int, subject: str) -> None:
    """Is called when what a line made is gone, so that the line stops offering to undo it."""
    tx.run("UPDATE chat_lines SET is_undone = 1 WHERE subject = ? AND owner_uid = ?", subject, owner_uid)


def starter_of(tx: Tx, pid: str) -> RunAddress | None:
    """Returns the run for which a helper works."""
    row = tx.one("SELECT pid, run_id, conversation_id FROM chat_lines WHERE subject = ? AND kind = ?", pid, HELPER)
    return RunAddress(*row) if row else None


def helpers_of(tx: Tx, pid: str, conversation_id: str) -> list[str]:
    sql = "SELECT subject FROM chat_lines WHERE pid = ? AND conversation_id = ? AND kind = ? ORDER BY id"
    return tx.column(sql, pid, conversation_id, HELPER)


def with_asking_helpers(tx: Tx, owner_uid: int) -> set[tuple[str, str]]:
    """Returns the pid and conversation of each chat in which a helper waits for an approval."""
    rows = tx.all(
        "SELECT chat_lines.pid, conversation_id FROM approvals CROSS JOIN chat_lines ON subject = approvals.pid"
        " WHERE approvals.owner_uid = ? AND status = 'pending' AND kind = ?",
        owner_uid,
        HELPER,
    )
    return {(pid, conversation_id) for pid, conversation_id in rows}


def between(tx: Tx, pid: str, since: int, until: int, limit: int) -> list[Line]:
    """Returns those of all the process's conversations, since a fork shows runs of its source."""
    rows = tx.all(
        "SELECT id, run_id, kind, text, subject, is_undone FROM chat_lines WHERE pid = ? AND at BETWEEN ? AND ?"
        " ORDER BY at DESC, id DESC LIMIT ?",
        pid,
        since,
        until,
        limit,
    )
    return [Line(id_, run_id, kind, text, made, bool(undone)) for id_, run_id, kind, text, made, undone in rows[::-1]]


def delete(tx: Tx, pid: str, conversation_id: str | None = None) -> None:
    sql = "DELETE FROM chat_lines WHERE pid = ? AND conversation_id = COALESCE(?, conversation_id)"
    storage.uncount(tx, "history", tx.all(f"{sql} RETURNING owner_uid, LENGTH(text)", pid, conversation_id))
