"""Questions that wait for a person, and their answers."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from gsv.base.clock import DAY_MS
from gsv.kernel import notices
from gsv.kernel.approval.judge import ApprovalNeeded
from gsv.kernel.events import Announce
from gsv.kernel.retention import days_ago
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.oversight import Approval
from gsv.protocol.signals import ApprovalClosed, ApprovalRequested
from gsv.runtime.engine.wakeups import Wake, cancel_timer, set_timer
from gsv.runtime.process.state import journal, processes
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor

EXPIRY_TIMER = "approval"
LIFETIME_MS = 7 * DAY_MS

Closing = Literal["approved", "denied", "expired", "withdrawn"]


class Answers(Struct, frozen=True):
    """What people have said about one tool call, which may have asked more than once."""

    status: Closing
    request_id: str
    approved: frozenset[str]
    report: str
    held: bytes | None


def ask(
    tx: Tx, process: Process, after_message_id: int, approval: Approval, question: ApprovalNeeded, *, is_watched: bool
) -> None:
    journal.set_intent(tx, process, None)  # from here on, the row below says what the call has done
    fingerprints = [judged.action.fingerprint() for judged in question.asked]
    if earlier := answers(tx, process.pid, after_message_id):  # the newest row speaks for the whole call
        fingerprints += earlier.approved
        tx.run("UPDATE approvals SET after_message_id = 0, held = NULL WHERE request_id = ?", earlier.request_id)
    tx.run(
        "INSERT INTO approvals VALUES (?, ?, ?, ?, 'pending', ?, ?, ?, ?, NULL, ?)",
        *(approval.request_id, process.owner_uid, process.pid, after_message_id, tx.now),
        *(dump(approval), dump(fingerprints), question.report, question.held),
    )
    processes.change_state(tx, process.pid, "ask")
    set_timer(tx, EXPIRY_TIMER, approval.request_id, approval.expires_at)
    process.announce(tx, ApprovalRequested(*astuple(approval)))
    answer = f"Answer with `gsv approvals approve {approval.request_id}`, or `deny`."
    if not is_watched:
        text = f"{approval.why}\n{approval.preview[:2000]}\n{answer}"
        streak, chat = approval.request_id, (process.pid, approval.conversation_id)
        notices.post(tx, process.owner_uid, "approval", approval.question, text, process.pid, streak=streak, chat=chat)
    for supervisor in tx.extensions.of(Supervisor):
        supervisor.run_paused(tx, process)


def pending(tx: Tx, condition: str, *parameters: object) -> list[Approval]:
    sql = f"SELECT approval FROM approvals WHERE status = 'pending' AND {condition} ORDER BY created_at"
    return [load(text, Approval) for text in tx.column(sql, *parameters)]


def pending_for(tx: Tx, process: Process) -> Approval | None:
    return next(iter(pending(tx, "pid = ?", process.pid)), None) if process.state == "waiting_hil" else None


def pending_in_family(tx: Tx, process: Process) -> list[Approval]:
    """Returns the questions of a process and of its descendants. A family may be large, and questions are rare."""
    if not (asked := pending(tx, "owner_uid = ?", process.owner_uid)):
        return []
    family = set(tx.column(processes.FAMILY, process.pid))
    return [approval for approval in asked if approval.pid in family]


def close(tx: Tx, request_id: str, outcome: Closing) -> None:
    row = tx.one(
        "UPDATE approvals SET status = ?, closed_at = ? WHERE request_id = ? AND status = 'pending'"
        " RETURNING owner_uid, approval",
        *(outcome, tx.now, request_id),
    )
    if row is None:
        return
    approval = load(row[1], Approval)
    cancel_timer(tx, EXPIRY_TIMER, request_id)
    if outcome != "expired":  # that one the owner has yet to hear of
        notices.settle(tx, row[0], request_id)
    processes.change_state(tx, approval.pid, "answer")
    tx.emit(
        Announce(row[0], ApprovalClosed(approval.pid, approval.run_id, approval.conversation_id, request_id, outcome))
    )
    tx.emit(Wake(approval.pid, row[0]))


def release(tx: Tx, request_id: str) -> None:
    """Lets the call be judged again under a new grant. Nobody has looked at it, so nothing counts as approved."""
    tx.run("UPDATE approvals SET fingerprints = '[]' WHERE request_id = ?", request_id)
    close(tx, request_id, "approved")


def expire(tx: Tx, request_id: str) -> None:
    close(tx, request_id, "expired")


def waited_ms(tx: Tx, pid: str, since: int) -> int:
    sql = (
        "SELECT COALESCE(SUM(COALESCE(closed_at, ?) - created_at), 0) FROM approvals WHERE pid = ? AND created_at >= ?"
    )
    return int(tx.value(sql, tx.now, pid, since))


def answers(tx: Tx, pid: str, after_message_id: int) -> Answers | None:
    row = tx.one(
        "SELECT status, request_id, fingerprints, report, held FROM approvals WHERE pid = ? AND after_message_id = ?",
        *(pid, after_message_id),
    )
    if row is None:
        return None
    status, request_id, fingerprints, report, held = row
    return Answers(
        status, request_id, load(fingerprints if status == "approved" else "[]", frozenset[str]), report, held
    )


def was_denied_since(tx: Tx, pid: str, message_id: int) -> bool:
    sql = "SELECT 1 FROM approvals WHERE pid = ? AND after_message_id >= ? AND status = 'denied'"
    return bool(tx.value(sql, pid, message_id))


def prune(tx: Tx) -> None:
    """Closed approvals stay for a while, so that a late answer gets a clear reply."""
    closed = "status != 'pending' AND pid NOT IN (SELECT pid FROM processes WHERE state != 'idle')"
    tx.run(f"UPDATE approvals SET held = NULL WHERE held IS NOT NULL AND {closed}")
    tx.run(f"DELETE FROM approvals WHERE created_at < ? AND {closed}", days_ago(tx, 30))
