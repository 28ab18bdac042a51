"""A run is marked once it has read outside content, which may have talked its model into anything.

The mark is a short name for that content, such as "the site example.com".
"""

from gsv.kernel.caller import Caller
from gsv.kernel.store.transaction import Tx

_FORGOTTEN = "a conversation that has ended"


def of_run(tx: Tx, run_id: str | None) -> str | None:
    source: str | None = tx.value("SELECT outside FROM runs WHERE run_id = ?", run_id)
    return source


def of_caller(tx: Tx, caller: Caller) -> str | None:
    return of_run(tx, caller.process.run_id) if caller.process else None


def of_history(tx: Tx, pid: str) -> str | None:
    """The marks of a process end with it, so nothing is known of what a dead one had read."""
    if not tx.value("SELECT 1 FROM processes WHERE pid = ?", pid):
        return _FORGOTTEN
    sql = "SELECT outside FROM runs WHERE pid = ? AND outside IS NOT NULL ORDER BY position DESC LIMIT 1"
    source: str | None = tx.value(sql, pid)
    return source


def put(tx: Tx, run_id: str, source: str | None) -> None:
    """Marks the run. The first source is the one that is kept."""
    if source:
        tx.run("UPDATE runs SET outside = COALESCE(outside, ?) WHERE run_id = ?", source, run_id)
