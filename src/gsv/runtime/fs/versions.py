"""Each file that a run changed, as it was before the run and after it, and what people replaced themselves.

A row with no pid is of the second kind. It cannot be undone, and only keeps an old version, under the same limits.
"""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from gsv.kernel import accounts
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.limits import storage
from gsv.kernel.retention import days_ago
from gsv.kernel.store.columns import dump, load, new_id
from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.fs import Fate
from gsv.runtime.fs import blobs
from gsv.runtime.fs.nodes import Node


class RunChange(Struct):
    path: str  # on a device, DEVICE:PATH
    before: Node | None
    after: Node | None
    interleaved: bool

    @property
    def is_native(self) -> bool:
        return self.path.startswith("/")


def identity(node: Node | None) -> tuple[str, str] | None:
    """Returns what must be equal for two nodes to be the same version."""
    return (node.kind, node.ref) if node else None


def record(
    tx: Tx, owner_uid: int, pid: str, run_id: str, current: dict[str, Node], final: dict[str, Node | None]
) -> set[str]:
    """Returns the blobs that the record no longer needs."""
    released = set()
    rows, more_bytes = [], 0
    for path, after in final.items():
        before, interleaved = current.get(path), False
        if earlier := _select(tx, "run_id = ? AND path = ?", run_id, path):
            interleaved = earlier[0].interleaved
            if identity(earlier[0].after) != identity(before):
                interleaved = True
                if before and earlier[0].is_native:  # someone else's work, which this row has no place for
                    keep(tx, pid, {path: before}, {path: after})
            before = earlier[0].before
            more_bytes -= _size(before, earlier[0].after) + storage.ROW_BYTES
            released.add(earlier[0].after.ref if earlier[0].after else "")
        size = _size(before, after)
        more_bytes += size + storage.ROW_BYTES
        both = (before and dump(before), after and dump(after), before and before.ref, after and after.ref)
        rows.append((run_id, path, pid, owner_uid, *both, size, interleaved, tx.now, run_id))
    tx.run_many(
        "INSERT INTO file_changes (run_id, path, pid, owner_uid, before, after, before_ref, after_ref,"
        " size, interleaved, at, conversation_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
        " (SELECT conversation_id FROM runs WHERE run_id = ?)) ON CONFLICT (run_id, path) DO UPDATE"
        " SET after = excluded.after, after_ref = excluded.after_ref,"
        " size = excluded.size, interleaved = excluded.interleaved, at = excluded.at",
        rows,
    )
    storage.count(tx, owner_uid, "versions", more_bytes)
    return released


def keep(tx: Tx, author: str, old: dict[str, Node], final: dict[str, Node | None]) -> None:
    """Keeps `old` for its owners. What only moved takes no room, since its content is still counted as a file."""
    arrived = {(node.uid, node.ref) for path, node in final.items() if node and node.kind == "file"}
    by_account: dict[int, list[tuple[str, Node, Fate]]] = defaultdict(list)
    for path, node in old.items():
        fate: Fate = "replaced" if final[path] else "moved" if (node.uid, node.ref) in arrived else "deleted"
        by_account[node.uid].append((path, node, fate))
    change_id = new_id("change")
    for uid, some in by_account.items():
        if account := accounts.find(tx, uid):
            change = (f"{change_id}-{account.owner_uid}", account.owner_uid, tx.now, author)
            rows = [
                (0 if fate == "moved" else node.size, path, dump(node), node.ref, fate) for path, node, fate in some
            ]
            tx.run_many(
                "INSERT INTO file_changes (pid, interleaved, run_id, owner_uid, at, author, size, path, before,"
                " before_ref, fate) VALUES ('', 0, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [(*change, *row) for row in rows],
            )
            storage.count(tx, account.owner_uid, "versions", sum(row[0] + storage.ROW_BYTES for row in rows))


def close_undone(tx: Tx, run_id: str, undone: Collection[str], *, native: bool) -> None:
    """Ends the run's record of its native files, or of the others. What the undo skipped or replaced stays a version.

    The commit of a native undo has kept what it replaced already.
    """
    for change in _select(tx, "run_id = ? AND pid != ''", run_id):
        if change.is_native != native:
            continue
        where, row = "run_id = ? AND path = ?", (run_id, change.path)
        old, new = (change.after, change.before) if change.path in undone else (change.before, change.after)
        if old and old.kind == "file" and not blobs.exists(tx, old.ref):  # a large copy to a device was never stored
            old = None
        if old is None or identity(old) == identity(new) or (native and change.path in undone):
            _forget(tx, where, *row)
            continue
        owner_uid = tx.value(
            "UPDATE file_changes SET author = pid, pid = '', fate = ?, before = ?, before_ref = ?, size = ?,"
            f" after = NULL, after_ref = NULL WHERE {where} RETURNING owner_uid",
            *("replaced" if new else "deleted", dump(old), old.ref, old.size, *row),
        )
        if new:
            storage.count(tx, owner_uid, "versions", -new.size)
            blobs.release(tx, {new.ref})


def move_under(tx: Tx, old: str, new: str) -> None:
    sql = "UPDATE file_changes SET path = ? || substr(path, ?) WHERE substr(path || '/', 1, ?) = ?"
    tx.run(sql, new, len(old) + 1, len(old) + 1, f"{old}/")


def _size(before: Node | None, after: Node | None) -> int:
    return sum(node.size for node in (before, after) if node)


def of_run(tx: Tx, pid: str, run_id: str) -> list[RunChange]:
    changes = _select(tx, "run_id = ? AND pid = ?", run_id, pid)
    return [change for change in changes if change.before or change.after]


def is_made_by_run(tx: Tx, run_id: str, path: str) -> bool:
    """Says whether the run created the file, other than by renaming one that was there before."""
    return bool(
        tx.value(
            "SELECT 1 FROM file_changes AS made WHERE run_id = ? AND path = ? AND before IS NULL AND NOT EXISTS"
            " (SELECT 1 FROM file_changes WHERE run_id = made.run_id AND before_ref = made.after_ref)",
            *(run_id, path),
        )
    )


def last_run(tx: Tx, pid: str, conversation_id: str | None) -> str | None:
    run_id: str | None = tx.value(
        "SELECT run_id FROM file_changes WHERE pid = ? AND COALESCE(before, after) IS NOT NULL"
        " AND (? IS NULL OR conversation_id = ?) ORDER BY id DESC LIMIT 1",
        *(pid, conversation_id, conversation_id),
    )
    return run_id


def conversation_of(tx: Tx, run_id: str) -> str | None:
    found: str | None = tx.value("SELECT conversation_id FROM file_changes WHERE run_id = ? LIMIT 1", run_id)
    return found


def ended_runs(tx: Tx, owner_uid: int) -> list[str]:
    return tx.column(
        "SELECT DISTINCT run_id FROM file_changes WHERE owner_uid = ?"
        " AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.run_id = file_changes.run_id AND finished_at IS NULL)",
        owner_uid,
    )


def forget_run(tx: Tx, run_id: str) -> None:
    _forget(tx, "run_id = ?", run_id)


def forget_rows(tx: Tx, ids: list[int]) -> None:
    for start in range(0, len(ids), 500):
        some = ids[start : start + 500]
        _forget(tx, f"id IN ({marks(some)})", *some)


def forget_unchanged(tx: Tx, run_id: str) -> None:
    _forget(tx, "run_id = ? AND before = after AND path NOT LIKE '/%'", run_id)


def forget_under(tx: Tx, prefix: str) -> None:
    _forget(tx, "substr(path, 1, ?) = ?", len(prefix), prefix)


def forget_owner(tx: Tx, owner_uid: int) -> None:
    _forget(tx, "owner_uid = ?", owner_uid)


def prune(tx: Tx) -> None:
    """Whole runs go, oldest first, so that an undo is never partial. One that can never fit takes no others along."""
    settings = Settings(tx)
    oldest_kept, most_bytes = days_ago(tx, settings[keys.UNDO_DAYS]), settings[keys.UNDO_BYTES]
    stale = tx.column(
        "SELECT run_id FROM (SELECT run_id, MAX(at) AS last_at, SUM(size) AS own_bytes,"
        " SUM(CASE WHEN SUM(size) > ? THEN 0 ELSE SUM(size) END)"
        " OVER (PARTITION BY owner_uid ORDER BY MAX(id) DESC) AS bytes"
        " FROM file_changes GROUP BY owner_uid, run_id) AS totals WHERE (last_at < ? OR bytes > ? OR own_bytes > ?)"
        " AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.run_id = totals.run_id AND finished_at IS NULL)",
        *(most_bytes, oldest_kept, most_bytes, most_bytes),
    )
    for run_id in stale:
        forget_run(tx, run_id)


def _select(tx: Tx, condition: str, *parameters: object) -> list[RunChange]:
    rows = tx.all(
        f"SELECT path, before, after, interleaved FROM file_changes WHERE {condition} ORDER BY path", *parameters
    )
    return [
        RunChange(path, before and load(before, Node), after and load(after, Node), bool(interleaved))
        for path, before, after, interleaved in rows
    ]


def _forget(tx: Tx, condition: str, *parameters: object) -> None:
    sql = f"DELETE FROM file_changes WHERE {condition} RETURNING owner_uid, size, before_ref, after_ref"
    rows = tx.all(sql, *parameters)
    storage.uncount(tx, "versions", ((row[0], row[1] + storage.ROW_BYTES) for row in rows))
    blobs.release(tx, {ref for row in rows for ref in row[2:] if ref})
