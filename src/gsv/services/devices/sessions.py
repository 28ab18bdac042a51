"""The commands that have been started on devices, and who may poll each."""

from collections import defaultdict

from msgspec import Struct

from gsv.base.clock import DAY_MS
from gsv.kernel.caller import Caller
from gsv.kernel.events import Shared
from gsv.kernel.store.transaction import Tx
from gsv.protocol import driver
from gsv.protocol.errors import NotFound
from gsv.protocol.shell import ExecResult
from gsv.runtime.process.state.inbox import Run
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor

_SCRIPT_CHARS = 200


class SessionsEnded(Shared):
    device_id: str
    session_ids: list[str]


class Session(Struct):
    device_id: str
    instance: str
    script: str
    cursor: int = 0


class Ran(Struct):
    """What a device has just said of a command."""

    device_id: str
    session_id: str
    cwd: str
    output: driver.Output

    def result(self, raw: bool = False) -> ExecResult:
        output, is_running = self.output, self.output.exit_code is None
        return ExecResult(
            status="running" if is_running else "failed" if output.exit_code or output.stopped else "completed",
            exit_code=output.exit_code,
            output="" if raw else output.text,
            error=None if is_running else output.stopped,
            truncated=output.truncated,
            cwd=self.cwd,
            stdout=output.text.encode() if raw else None,
            stderr=b"" if raw else None,
            session_id=self.session_id if is_running else None,
            notes=output.notes,
        )


def _starter(caller: Caller) -> str:
    return caller.process.pid if caller.process else str(caller.account.uid)


def add(tx: Tx, caller: Caller, session_id: str, session: Session, timeout_ms: int) -> None:
    tx.run(
        "INSERT INTO device_sessions VALUES (?, ?, ?, ?, ?, ?, 0, ?)",
        *(session_id, session.device_id, session.instance, caller.owner.uid, _starter(caller)),
        *(session.script[:_SCRIPT_CHARS], tx.now + timeout_ms + DAY_MS),
    )


def find(tx: Tx, caller: Caller, session_id: str) -> Session:
    sql = "SELECT device_id, instance, script, position FROM device_sessions WHERE session_id = ? AND starter = ?"
    if row := tx.one(sql, session_id, _starter(caller)):
        return Session(*row)
    raise NotFound(f"There is no session {session_id[:100]!r}. To run a new command, leave sessionId out.")


def advance(tx: Tx, session_id: str, cursor: int) -> None:
    tx.run("UPDATE device_sessions SET position = ? WHERE session_id = ?", cursor, session_id)


def unknown_among(tx: Tx, session_ids: list[str]) -> list[str]:
    return [each for each in session_ids if not tx.value("SELECT 1 FROM device_sessions WHERE session_id = ?", each)]


class EndWithRun(Supervisor):
    """An abort, a timeout, a reset and a kill each end all of the process's commands."""

    def run_ended(self, tx: Tx, process: Process, run: Run, ending: Ending) -> None:
        if run.status != "queued" and (ending.status == "aborted" or ending.reason == "timeout"):
            _end(tx, "starter = ?", process.pid)

    def task_abandoned(self, tx: Tx, process: Process, ending: Ending) -> None:
        _end(tx, "starter = ?", process.pid)


def end_of_person(tx: Tx, device_id: str, owner_uid: int) -> None:
    _end(tx, "device_id = ? AND owner_uid = ?", device_id, owner_uid)


def prune(tx: Tx) -> None:
    tx.run("DELETE FROM device_sessions WHERE expires_at < ?", tx.now)


def _end(tx: Tx, condition: str, *parameters: object) -> None:
    """A device that is offline learns of it when it reports its sessions."""
    ended = defaultdict(list)
    sql = f"DELETE FROM device_sessions WHERE {condition} RETURNING device_id, session_id"
    for device_id, session_id in tx.all(sql, *parameters):
        ended[device_id].append(session_id)
    for device_id, session_ids in ended.items():
        tx.emit(SessionsEnded(device_id, session_ids))
