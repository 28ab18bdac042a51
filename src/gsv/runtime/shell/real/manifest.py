"""The list of what a mirror holds. It is on disk, so that a large home costs the kernel no memory."""

import posixpath
import sqlite3
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from gsv.runtime.fs.nodes import Node, range_under


class Shown(Struct, frozen=True):
    """A native entry as a sandbox has it."""

    node: Node
    mode: int  # the sandbox's user owns every file, so the owner's bits say what the caller may do
    is_hidden: bool = False  # the caller may not read it, so it is empty there
    is_private: bool = False


class Manifest:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;"
            "PRAGMA cache_size = -256;"
            "CREATE TABLE IF NOT EXISTS shown (path TEXT PRIMARY KEY, parent, shown_mode, is_hidden, is_private,"
            " kind, size, mode, uid, gid, modified_at, ref) WITHOUT ROWID;"
            "CREATE INDEX IF NOT EXISTS by_parent ON shown (parent);"
            "CREATE INDEX IF NOT EXISTS private ON shown (parent) WHERE is_private"
        )

    def get(self, path: str) -> Shown | None:
        return self._select("path = ?", path).get(path)

    def children(self, folder: str) -> dict[str, Shown]:
        return self._select("parent = ?", folder)

    def under(self, folder: str) -> dict[str, Shown]:
        return self._select("path > ? AND path < ?", *range_under(folder))

    def hidden_under(self, folder: str, limit: int) -> dict[str, Shown]:
        return self._select(
            f"path > ? AND path < ? AND is_hidden AND kind = 'file' LIMIT {limit}", *range_under(folder)
        )

    def folders(self, limit: int, *, with_private_files: bool) -> list[str]:
        condition = "is_private" if with_private_files else "TRUE"
        return [
            row[0] for row in self._db.execute(f"SELECT DISTINCT parent FROM shown WHERE {condition} LIMIT ?", (limit,))
        ]

    def put(self, path: str, shown: Shown) -> None:
        row = (path, posixpath.dirname(path), shown.mode, shown.is_hidden, shown.is_private, *astuple(shown.node))
        self._db.execute("INSERT OR REPLACE INTO shown VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def remove_tree(self, path: str) -> None:
        self._db.execute("DELETE FROM shown WHERE path = ? OR (path > ? AND path < ?)", (path, *range_under(path)))

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def _select(self, condition: str, *parameters: str) -> dict[str, Shown]:
        rows = self._db.execute(f"SELECT * FROM shown WHERE {condition}", parameters)
        return {row[0]: Shown(Node(*row[5:]), row[2], bool(row[3]), bool(row[4])) for row in rows}
