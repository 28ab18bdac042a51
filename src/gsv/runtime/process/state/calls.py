"""Open calls and children's tasks. Taking the row and queueing the event are one step, so each ends exactly once."""

from msgspec.structs import replace

from gsv.kernel.approval import marks
from gsv.kernel.store.columns import dump, load, new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.proc import FileInfo, Note, RunOutcome
from gsv.runtime.engine.wakeups import cancel_timer, set_timer
from gsv.runtime.process.state import inbox, processes, wording
from gsv.runtime.process.state.inbox import Origin

TIMEOUT_TIMER = "call"
_ENDED = {"ok": "reported back", "error": "could not finish", "aborted": "was stopped"}


def open_call(tx: Tx, source: tuple[str, str], origin: Origin, target_pid: str, run_id: str, deadline_at: int) -> str:
    """`source` is the caller's pid and conversation, and `origin` that of its run."""
    call_id = new_id("call")
    tx.run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)", call_id, *source, target_pid, run_id, dump(origin))
    set_timer(tx, TIMEOUT_TIMER, call_id, deadline_at)
    return call_id


def open_task(tx: Tx, parent: tuple[str, str], origin: Origin, child_pid: str) -> None:
    tx.run("INSERT INTO calls VALUES (?, ?, ?, ?, NULL, ?)", new_id("task"), *parent, child_pid, dump(origin))


def answer(tx: Tx, pid: str, outcome: RunOutcome, hops: int) -> None:
    if call_id := tx.value("SELECT call_id FROM calls WHERE run_id = ?", outcome.run_id):
        text = f"Reply to call {call_id} from {pid}, run {outcome.run_id}:\n{_fenced(outcome)}"
        _close(
            tx,
            call_id,
            text,
            Note("helper", f"Another agent {_ENDED[outcome.status]}.", pid),
            hops,
            marks.of_run(tx, outcome.run_id),
        )


def report_task(tx: Tx, pid: str, outcome: RunOutcome, hops: int) -> None:
    """A task that went well is over only when nothing that the child began for it is still to come back."""
    task_id = tx.value("SELECT call_id FROM calls WHERE target_pid = ? AND run_id IS NULL", pid)
    if task_id and not (outcome.status == "ok" and task_goes_on(tx, pid)):
        text = f"The task of your child {pid} has ended:\n{_fenced(outcome)}"
        _close(
            tx,
            task_id,
            text,
            Note("helper", f"A helper {_ENDED[outcome.status]}.", pid),
            hops,
            marks.of_run(tx, outcome.run_id),
        )


def pass_files_back(tx: Tx, pid: str, run: inbox.Run, files: list[FileInfo]) -> bool:
    """Has the files go with the reply, if a process waits for one from this run."""
    sql = "SELECT call_id, origin FROM calls WHERE target_pid = ? AND COALESCE(run_id, '') = ?"
    if (row := tx.one(sql, pid, "" if run.origin.purpose == "task" else run.id)) is None:
        return False
    origin = load(row[1], Origin)
    origin = replace(origin, given=origin.given_and(files))
    tx.run("UPDATE calls SET origin = ? WHERE call_id = ?", dump(origin), row[0])
    return True


def are_awaited(tx: Tx, pid: str, conversation_id: str) -> bool:
    return bool(
        tx.value("SELECT 1 FROM calls WHERE source_pid = ? AND conversation_id = ? LIMIT 1", pid, conversation_id)
    )


def time_out(tx: Tx, call_id: str) -> None:
    if target := tx.one("SELECT target_pid, run_id FROM calls WHERE call_id = ?", call_id):
        text = f"Call {call_id} to {target[0]}, run {target[1]}, timed out. No reply will follow."
        _close(tx, call_id, text, Note("helper", "Another agent did not answer in time.", target[0]), 0)


def drop_made_by(tx: Tx, pid: str, conversation_id: str) -> None:
    sql = "DELETE FROM calls WHERE source_pid = ? AND conversation_id = ? RETURNING call_id"
    for call_id in tx.column(sql, pid, conversation_id):
        cancel_timer(tx, TIMEOUT_TIMER, call_id)


def task_goes_on(tx: Tx, pid: str) -> bool:
    awaited = [load(text, Origin) for text in tx.column("SELECT origin FROM calls WHERE source_pid = ?", pid)]
    arrived = [run.origin for run in inbox.open_runs(tx, pid)]
    return any(origin.purpose == "task" for origin in awaited + arrived)


def _fenced(outcome: RunOutcome) -> str:
    return wording.fenced(
        {"status": outcome.status, **({"error": outcome.error} if outcome.error else {"text": outcome.text})}
    )


def _close(tx: Tx, call_id: str, text: str, note: Note, hops: int, outside: str | None = None) -> None:
    row = tx.one("DELETE FROM calls WHERE call_id = ? RETURNING source_pid, conversation_id, origin", call_id)
    assert row is not None
    cancel_timer(tx, TIMEOUT_TIMER, call_id)
    source, origin = processes.by_pid(tx, row[0]), load(row[2], Origin)
    assert source is not None
    origin = replace(origin, hops=max(hops, origin.hops + 1) + 1)
    inbox.accept(tx, source, row[1], wording.event(tx.now, text, note), origin, outside)
