"""The version of each file that a process last read, so that it cannot overwrite what it has not seen."""

from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.overlay import Change

_MOST_READ_IN_ONE_CALL = 100  # more is a scan such as `grep -r`, which does not show the model the files

_UPSERT = "INSERT INTO seen_versions VALUES (?, ?, ?) ON CONFLICT (pid, path) DO UPDATE SET ref = excluded.ref"


def note_reads(tx: Tx, pid: str, read: dict[str, Node]) -> None:
    if 0 < len(read) <= _MOST_READ_IN_ONE_CALL:
        tx.run_many(_UPSERT, [(pid, path, node.ref) for path, node in read.items()])


def check_and_update(
    tx: Tx, pid: str, changes: list[Change], current: dict[str, Node], final: dict[str, Node | None]
) -> None:
    for change in changes:
        now, after = current.get(change.path), final[change.path]
        seen = tx.value("SELECT ref FROM seen_versions WHERE pid = ? AND path = ?", pid, change.path)
        if after is None or after.kind != "file":
            if seen:
                tx.run("DELETE FROM seen_versions WHERE pid = ? AND path = ?", pid, change.path)
        elif seen and now and now.kind == "file" and seen != now.ref:
            # An edit or an append keeps the unseen change, but the process has still not seen it.
            if not (change.appended or change.was_read or after.ref == now.ref):
                raise Conflict(
                    f"Conflict: {change.path} has changed since you last read it, so it was not overwritten."
                    " Read it again and merge, or append instead."
                )
        elif seen or not (change.appended or change.was_read or change.data is None):
            tx.run(_UPSERT, pid, change.path, after.ref)


def forget_under(tx: Tx, prefix: str) -> None:
    tx.run("DELETE FROM seen_versions WHERE substr(path, 1, ?) = ?", len(prefix), prefix)


def forget_missing(tx: Tx, prefix: str) -> None:
    tx.run(
        "DELETE FROM seen_versions WHERE substr(path, 1, ?) = ?"
        " AND NOT EXISTS (SELECT 1 FROM files WHERE files.path = seen_versions.path)",
        *(len(prefix), prefix),
    )


def forget(tx: Tx, pid: str) -> None:
    tx.run("DELETE FROM seen_versions WHERE pid = ?", pid)
