"""The process row, and who may see which process."""

from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from gsv.kernel.budget.budgets import Budget
from gsv.kernel.caller import Caller
from gsv.kernel.events import Announce
from gsv.kernel.limits import storage
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Row, Tx
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.proc import PERSONAL, ContextFile, Mount, personal_pid
from gsv.protocol.remedies import Remedy
from gsv.protocol.signals import Signal
from gsv.runtime.engine.wakeups import Wake
from gsv.runtime.process.state.transitions import INITIAL, TRANSITIONS, Event, IllegalTransition, StoredState

FAMILY = (
    "WITH RECURSIVE family (member) AS (SELECT CAST(? AS TEXT)"
    " UNION ALL SELECT pid FROM processes JOIN family ON parent_pid = member) SELECT member FROM family"
)


class Bound(Struct, frozen=True):
    """An account and a profile whose policies, capabilities and budget bind a process."""

    uid: int
    profile: str


class Setup(Struct, frozen=True):
    """What is fixed at spawn, but for the label. A child has its parent's bounds and budgets, and then its own."""

    profile: str
    label: str
    cwd: str
    interactive: bool
    depth: int
    mounts: list[Mount] | None
    bounds: list[Bound]
    budgets: list[Budget]


class Process(Struct, frozen=True):
    pid: str
    owner_uid: int
    uid: int
    parent_pid: str | None
    root_pid: str
    created_at: int
    state: StoredState
    epoch: int
    revision: int
    intent: str | None
    setup: Setup

    def announce(self, tx: Tx, signal: Signal) -> None:
        tx.emit(Announce(self.owner_uid, signal))


def own_pid(caller: Caller) -> str:
    return caller.process.pid if caller.process else personal_pid(caller.owner.uid)


def select(tx: Tx, condition: str, *parameters: object) -> list[Process]:
    rows = tx.all(
        "SELECT pid, owner_uid, uid, parent_pid, root_pid, created_at, state, epoch, revision, intent, setup"
        f" FROM processes JOIN process_setups USING (pid) WHERE {condition}",
        *parameters,
    )
    return [Process(*row[:-1], load(row[-1], Setup)) for row in rows]  # type: ignore[call-arg]


def by_pid(tx: Tx, pid: str) -> Process | None:
    return next(iter(select(tx, "pid = ?", pid)), None)


def find(tx: Tx, caller: Caller, typed: str | None) -> Process:
    """Finds a process by pid or unique prefix. Another person's process is as good as missing."""
    own, personal = own_pid(caller), personal_pid(caller.owner.uid)
    aliases = {None: own, "self": own, PERSONAL: personal, "personal": personal}
    pid = aliases.get(typed) or str(typed).strip().lower()
    visible, parameter = visible_to(caller)
    found = select(tx, f"pid = ? AND {visible}", pid, parameter)
    if not found and (prefix := pid.removeprefix("proc:")):
        found = select(tx, f"pid > ? AND pid < ? AND {visible} LIMIT 2", f"proc:{prefix}", f"proc:{prefix}~", parameter)
    if len(found) > 1:
        raise Invalid(f"More than one process starts with {typed}. Type more of the pid.")
    if not found:
        raise NotFound(
            f"There is no process {str(typed)[:100]!r}.",
            remedy=Remedy("See `proc list`, or `proc archives` if it was killed.", "It may have been deleted."),
        )
    return found[0]


def visible_to(caller: Caller) -> tuple[str, object]:
    """Returns an SQL condition and its parameter. A process limited by mounts sees only itself and its descendants."""
    if caller.process and caller.mounts is not None:
        return f"pid IN ({FAMILY})", caller.process.pid
    # "+ 0" keeps the database from searching by owner, which is slower than by pid.
    return ("? IS NULL", None) if caller.is_root else ("owner_uid + 0 = ?", caller.owner.uid)


def family(tx: Tx, process: Process) -> list[Process]:
    return select(tx, f"pid IN ({FAMILY}) ORDER BY position", process.pid)


def insert(
    tx: Tx, pid: str, owner_uid: int, uid: int, parent: Process | None, setup: Setup, files: list[ContextFile]
) -> Process:
    position = tx.value("SELECT COALESCE(MAX(position), 0) + 1 FROM processes WHERE owner_uid = ?", owner_uid)
    facts = pid, owner_uid, uid, parent.pid if parent else None, parent.root_pid if parent else pid, tx.now
    tx.run("INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, 0, NULL, ?)", *facts, INITIAL, position)
    tx.run("INSERT INTO process_setups VALUES (?, ?, ?)", pid, dump(setup), text := dump(files))
    storage.count(tx, owner_uid, "history", len(text) + storage.ROW_BYTES)
    return Process(*facts, INITIAL, 0, 0, None, setup)


def assignment(tx: Tx, pid: str) -> list[ContextFile]:
    return load(tx.value("SELECT assignment FROM process_setups WHERE pid = ?", pid) or "[]", list[ContextFile])


def set_assignment(tx: Tx, pid: str, files: list[ContextFile]) -> None:
    owner_uid, old_size = _stored_size(tx, pid)
    tx.run("UPDATE process_setups SET assignment = ? WHERE pid = ?", text := dump(files), pid)
    storage.count(tx, owner_uid, "history", len(text) + storage.ROW_BYTES - old_size)


def set_label(tx: Tx, process: Process, label: str) -> None:
    tx.run("UPDATE process_setups SET setup = ? WHERE pid = ?", dump(replace(process.setup, label=label)), process.pid)


def delete(tx: Tx, pid: str) -> None:
    storage.uncount(tx, "history", [_stored_size(tx, pid)])
    tx.run("DELETE FROM processes WHERE pid = ?", pid)


def _stored_size(tx: Tx, pid: str) -> Row:
    sql = "SELECT owner_uid, LENGTH(assignment) + ? FROM process_setups JOIN processes USING (pid) WHERE pid = ?"
    return tx.all(sql, storage.ROW_BYTES, pid)[0]


def change_state(tx: Tx, pid: str, event: Event) -> StoredState:
    """Checks and makes the transition in one statement, and returns the new state. A killed process counts as idle."""
    state: StoredState | None = tx.value(_transition_sql(event), pid)
    if state is None and (process := by_pid(tx, pid)):
        raise IllegalTransition(f"{pid} is {process.state}, which does not allow {event!r}.")
    return state or INITIAL


@cache
def _transition_sql(event: Event) -> str:
    cases = " ".join(f"WHEN '{old}' THEN '{new}'" for old, new in TRANSITIONS[event].items())
    allowed = ", ".join(f"'{old}'" for old in TRANSITIONS[event])
    noted = ", revision = revision + 1" if event == "accept" else ""  # as in `note_change`
    return (
        f"UPDATE processes SET state = CASE state {cases} END{noted}"
        f" WHERE pid = ? AND state IN ({allowed}) RETURNING state"
    )


def note_change(tx: Tx, pid: str) -> None:
    """Makes a running loop look at its inbox and its conversation again."""
    tx.run("UPDATE processes SET revision = revision + 1 WHERE pid = ?", pid)


def awake(tx: Tx) -> list[Wake]:
    return [Wake(*row) for row in tx.all("SELECT pid, owner_uid FROM processes WHERE state IN ('queued', 'running')")]
