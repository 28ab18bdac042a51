"""The stored tree. A row is keyed by its whole path, and content is kept once, under its hash."""

import codecs
import errno
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import astuple, replace

from gsv.base.documents import kinds
from gsv.base.tools.errors import failure
from gsv.base.tools.files import Stat
from gsv.base.tools.hashing import CHUNK_BYTES, is_chunked
from gsv.base.tools.loose_text import LooseText
from gsv.kernel.events import Shared
from gsv.kernel.limits import storage
from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.runtime.fs import blobs

NOBODY_UID = 1  # of no account, so that nobody owns what it holds
MOST_NAMED_CHANGES = 10_000
_COLUMNS = "kind, size, mode, uid, gid, modified_at, ref"
_UNDER = "path > ? AND path < ?"


class Node(Stat, frozen=True):
    ref: str = ""  # a file's blob, or a link's target


class FilesChanged(Shared):
    """The event of a commit that changed these paths, or with None perhaps any."""

    paths: list[str] | None


def denied(path: str, reason: str = "") -> OSError:
    return failure(errno.EACCES, path, f"Permission denied{reason and ': '}{reason}")


def too_large(path: str) -> OSError:
    return failure(errno.EFBIG, path, f"File too large: the limit is {MAX_FILE_BYTES // 2**20} MiB. Split it")


def range_under(folder: str) -> tuple[str, str]:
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
    low, high = range_under(folder)
    rows = tx.each(f"SELECT path, {_COLUMNS} FROM files WHERE {_UNDER} ORDER BY path", max(low, after), high)
    return ((row[0], Node(*row[1:])) for row in rows)


def files_containing(tx: Tx, folder: str, needles: set[bytes], loose: LooseText) -> Iterator[str]:
    """Also returns every large file, and all that may be UTF-16 or documents. The database scans, without the GIL."""
    starts = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, *kinds.FIRST_TWO_BYTES)
    names = [f"%{suffix}" for suffix in kinds.KNOWN_BY_NAME]
    clues, values = loose.clues() - needles, (*needles, *names, *starts, CHUNK_BYTES)
    is_wanted = (
        f"{'instr(data, ?) > 0 OR ' * len(needles)} {'lower(path) LIKE ? OR ' * len(names)}"
        f" substr(data, 1, 2) IN ({marks(starts)}) OR size > ?"
    )
    rows = tx.each(  # a file that has only a clue comes with its content, for a closer look
        f"SELECT path, CASE WHEN {is_wanted} THEN NULL ELSE data END FROM files CROSS JOIN blobs ON hash = ref"
        f" WHERE {_UNDER} AND kind = 'file' AND ({is_wanted}{' OR instr(data, ?) > 0' * len(clues)}) ORDER BY path",
        *values,
        *range_under(folder),
        *values,
        *clues,
    )
    return (path for path, data in rows if data is None or loose.is_in(data))


def read_file(tx: Tx, path: str) -> tuple[Node, bytes]:
    """The node and the content agree even outside a transaction, where the file may be replaced meanwhile."""
    row = tx.one(f"SELECT data, {_COLUMNS} FROM files JOIN blobs ON hash = ref WHERE path = ?", path)
    if row is None:
        raise failure(errno.ENOENT, path)
    node = Node(*row[1:])
    data = blobs.read(tx, node.ref) if is_chunked(node.ref) else row[0]
    return read_file(tx, path) if data is None else (node, data)


def growth(old: Iterable[Node], new: Iterable[Node]) -> Counter[int]:
    """Counts the added bytes by the account that they count against."""
    change: Counter[int] = Counter()
    for sign, some in ((-1, old), (1, new)):
        for node in some:
            change[node.gid if node.uid == NOBODY_UID else node.uid] += sign * (node.size + storage.ROW_BYTES)
    return change


def _count(tx: Tx, old: Iterable[Node], new: Iterable[Node]) -> None:
    for uid, change in growth(old, new).items():
        storage.count(tx, uid, "files", change)


def replace_all(tx: Tx, old: Iterable[Node], final: Mapping[str, Node | None]) -> None:
    """`old` is what those paths hold now."""
    nodes = {path: node for path, node in final.items() if node}
    _count(tx, old, nodes.values())
    tx.emit(FilesChanged(list(final) if len(final) <= MOST_NAMED_CHANGES else None))
    updates = ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS.split(", "))
    tx.run_many(
        f"INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (path) DO UPDATE SET {updates}",
        ((path, "" if path == "/" else posixpath.dirname(path), *astuple(node)) for path, node in nodes.items()),
    )
    tx.run_many("DELETE FROM files WHERE path = ?", ((path,) for path in final if path not in nodes))


def put(tx: Tx, nodes: dict[str, Node]) -> None:
    replace_all(tx, fetch(tx, list(nodes)).values(), nodes)


def delete(tx: Tx, paths: Sequence[str]) -> None:
    replace_all(tx, fetch(tx, paths).values(), dict.fromkeys(paths))


def move_tree(tx: Tx, source: str, destination: str) -> None:
    """Moves without checks or undo, for the kernel's own handling of homes."""
    rest = len(source) + 1
    tx.emit(FilesChanged(None))
    tx.run(
        f"UPDATE files SET path = ? || substr(path, ?), parent = ? || substr(parent, ?) WHERE {_UNDER}",
        *(destination, rest, destination, rest, *range_under(source)),
    )
    tx.run("UPDATE files SET path = ?, parent = ? WHERE path = ?", destination, posixpath.dirname(destination), source)


def give_tree(tx: Tx, folder: str, uid: int) -> None:
    rows = tx.all(f"SELECT {_COLUMNS} FROM files WHERE path = ? OR ({_UNDER})", folder, *range_under(folder))
    tx.emit(FilesChanged(None))
    given = [Node(*row) for row in rows]
    _count(tx, given, (replace(node, uid=uid, gid=uid) for node in given))
    tx.run(f"UPDATE files SET uid = ?, gid = ? WHERE path = ? OR ({_UNDER})", uid, uid, folder, *range_under(folder))


def tree_state(tx: Tx, path: str) -> str:
    """Sums that move when something at or under the path is added, removed or written. Empty if nothing is there."""
    sums = "COUNT(*), SUM(size), SUM(modified_at / 1000), SUM(length(path))"
    [row] = tx.all(f"SELECT {sums} FROM files WHERE path = ? OR ({_UNDER})", path, *range_under(path))
    return " ".join(map(str, row)) if row[0] else ""


def delete_tree(tx: Tx, folder: str) -> None:
    sql = f"DELETE FROM files WHERE path = ? OR ({_UNDER}) RETURNING {_COLUMNS}"
    deleted = [Node(*row) for row in tx.all(sql, folder, *range_under(folder))]
    _count(tx, deleted, ())
    tx.emit(FilesChanged([folder]))
    blobs.release(tx, {node.ref for node in deleted})
