"""Empties /tmp of what has not changed for a month.

A file's own time cannot tell, since `mv` keeps it and `touch` sets it. So the upkeep notes what it sees, and when.
"""

from functools import partial

from gsv.kernel.kernel import Kernel
from gsv.kernel.retention import days_ago
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs import nodes, seen
from gsv.runtime.fs.resolver import private_tmp

KEPT_DAYS = 30
_AT_ONCE = 200  # entries in one unit of work


async def empty(kernel: Kernel) -> None:
    due = await kernel.db.read(_changed_or_stale)
    for start in range(0, len(due), _AT_ONCE):
        await kernel.db.write(partial(_note_or_remove, paths=due[start : start + _AT_ONCE]))


def _changed_or_stale(tx: Tx) -> list[str]:
    noted = {path: (state, since) for path, state, since in tx.all("SELECT * FROM tmp_entries")}
    folders = map(private_tmp, tx.column("SELECT uid FROM accounts WHERE uid = owner_uid"))
    present = {path for folder in folders for path in nodes.children(tx, folder)}
    oldest_kept = days_ago(tx, KEPT_DAYS)
    return [
        path
        for path in sorted(present | noted.keys())
        if path not in noted or noted[path][0] != nodes.tree_state(tx, path) or noted[path][1] < oldest_kept
    ]


def _note_or_remove(tx: Tx, paths: list[str]) -> None:
    """A folder goes whole or stays whole."""
    oldest_kept = days_ago(tx, KEPT_DAYS)
    for path in paths:
        state = nodes.tree_state(tx, path)
        since = tx.value("SELECT unchanged_since FROM tmp_entries WHERE path = ? AND state = ?", path, state)
        tx.run("DELETE FROM tmp_entries WHERE path = ?", path)
        if since is not None and since < oldest_kept:
            nodes.delete_tree(tx, path)
        elif state:
            tx.run("INSERT INTO tmp_entries VALUES (?, ?, ?)", path, state, since or tx.now)
    seen.forget_missing(tx, "/var/tmp/")
