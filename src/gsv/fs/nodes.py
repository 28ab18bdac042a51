"""The stored tree. A row is keyed by its whole path, and content is kept once, under its hash."""

import codecs
import errno
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import astuple

from gsv.fs import blobs
from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.store.transaction import Tx, marks
from gsv.tools.files import Stat
from gsv.tools.hashing import CHUNK_BYTES, is_chunked

_COLUMNS = "kind, size, mode, uid, gid, modified_at, ref"
_UNDER = "path > ? AND path < ?"


class Node(Stat, frozen=True):
    ref: str = ""  # a file's blob, or a link's target


def failure(number: int, path: str, reason: str | None = None) -> OSError:
    return OSError(number, reason or os.strerror(number), path)


def denied(path: str, reason: str = "") -> OSError:
    return failure(errno.EACCES, path, f"Permission denied{reason and ': '}{reason}")


def too_large(path: str) -> OSError:
    return failure(errno.EFBIG, path, f"File too large: the limit is {MAX_FILE_BYTES // 2**20} MiB. Split it")


def _range_under(folder: str) -> tuple[str, str]:
    stem = folder.rstrip("/")
    return stem + "/", stem + "0"  # "0" follows "/"


def fetch(tx: Tx, paths: Sequence[str]) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for start in range(0, len(paths), 500):
        some = paths[start : start + 500]
        for row in tx.all(f"SELECT path, {_COLUMNS} FROM files WHERE path IN ({marks(some)})", *some):
            found[row[0]] = Node(*row[1:])
    return found


def children(tx: Tx, folder: str, limit: int | None = None, after: str = "") -> dict[str, Node]:
    sql = f"SELECT path, {_COLUMNS} FROM files WHERE parent = ? AND path > ? ORDER BY path LIMIT ?"
    return {row[0]: Node(*row[1:]) for row in tx.all(sql, folder, after, limit or 2**62)}


def under(tx: Tx, folder: str, after: str = "") -> Iterator[tuple[str, Node]]:
    low, high = _range_under(folder)
    rows = tx.each(f"SELECT path, {_COLUMNS} FROM files WHERE {_UNDER} ORDER BY path", max(low, after), high)
    return ((row[0], Node(*row[1:])) for row in rows)


def files_containing(tx: Tx, folder: str, needles: set[bytes]) -> Iterator[str]:
    """Also every large file, and all that start like UTF-16. The database does the scanning, with the GIL released."""
    rows = tx.each(
        f"SELECT path FROM files CROSS JOIN blobs ON hash = ref WHERE {_UNDER} AND kind = 'file'"
        f" AND ({'instr(data, ?) > 0 OR ' * len(needles)} substr(data, 1, 2) IN (?, ?) OR size > ?) ORDER BY path",
        *(*_range_under(folder), *needles, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, CHUNK_BYTES),
    )
    return (row[0] for row in rows)


def read_file(tx: Tx, path: str) -> tuple[Node, bytes]:
    """The node and the content agree even outside a transaction, where the file may be replaced meanwhile."""
    row = tx.one(f"SELECT data, {_COLUMNS} FROM files JOIN blobs ON hash = ref WHERE path = ?", path)
    if row is None:
        raise failure(errno.ENOENT, path)
    node = Node(*row[1:])
    data = blobs.read(tx, node.ref) if is_chunked(node.ref) else row[0]
    return read_file(tx, path) if data is None else (node, data)


def put(tx: Tx, nodes: dict[str, Node]) -> None:
    updates = ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS.split(", "))
    tx.run_many(
        f"INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (path) DO UPDATE SET {updates}",
        ((path, "" if path == "/" else posixpath.dirname(path), *astuple(node)) for path, node in nodes.items()),
    )


def delete(tx: Tx, paths: Iterable[str]) -> None:
    tx.run_many("DELETE FROM files WHERE path = ?", ((path,) for path in paths))


def move_tree(tx: Tx, source: str, destination: str) -> None:
    """Without checks or undo: for the kernel's own handling of homes."""
    rest = len(source) + 1
    tx.run(
        f"UPDATE files SET path = ? || substr(path, ?), parent = ? || substr(parent, ?) WHERE {_UNDER}",
        *(destination, rest, destination, rest, *_range_under(source)),
    )
    tx.run("UPDATE files SET path = ?, parent = ? WHERE path = ?", destination, posixpath.dirname(destination), source)


def give_tree(tx: Tx, folder: str, uid: int) -> None:
    tx.run(f"UPDATE files SET uid = ?, gid = ? WHERE path = ? OR ({_UNDER})", uid, uid, folder, *_range_under(folder))


def tree_state(tx: Tx, path: str) -> str:
    """Sums that move when something at or under the path is added, removed or written. Empty if nothing is there."""
    sums = "COUNT(*), SUM(size), SUM(modified_at / 1000), SUM(length(path))"
    [row] = tx.all(f"SELECT {sums} FROM files WHERE path = ? OR ({_UNDER})", path, *_range_under(path))
    return " ".join(map(str, row)) if row[0] else ""


def delete_tree(tx: Tx, folder: str) -> None:
    refs = tx.column(f"DELETE FROM files WHERE path = ? OR ({_UNDER}) RETURNING ref", folder, *_range_under(folder))
    blobs.release(tx, set(refs))
