"""How large a database is, and whether it is sound. Nothing here changes it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from gsv.kernel.store.migrations import refuse_newer
from gsv.kernel.store.transaction import Tx
from gsv.kernel.store.upgrade import open_unchanged, refuse_full_disk
from gsv.protocol.errors import Unavailable

_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SEARCH_INDEXES = ("message_words", "note_words")


class Health(NamedTuple):
    name: str
    size_bytes: int
    proof: str  # what was tried, as in "passes its integrity check"
    damage: str | None = None
    is_mendable: bool = False  # the damage is in a search index, which is rebuilt when it is next used
    is_durable: bool = True


def size_bytes(tx: Tx, place: Path | str) -> int:
    if isinstance(place, Path):
        return _size_of_files(place)
    return int(tx.value("SELECT pg_database_size(current_database())"))


def examine(place: Path | str) -> Health | None:
    """Reads the whole database. Returns None if nothing is stored yet."""
    if isinstance(place, str):
        from gsv.kernel.store.postgres import require_extra

        require_extra()
        from gsv.kernel.store.postgres import health

        return health.examine(place)
    if not _size_of_files(place):
        return None
    found = Health(str(place), _size_of_files(place), "passes its integrity check")
    try:
        with closing(open_unchanged(place)) as connection:
            refuse_newer(connection.execute("PRAGMA user_version").fetchone()[0], place)
            connection.execute("BEGIN")
            if damage := _damage(connection, "integrity_check(1)"):
                return found._replace(damage=damage, is_mendable=_is_only_in_search(connection))
            if orphan := connection.execute("PRAGMA foreign_key_check").fetchone():
                return found._replace(damage=f"a row of {orphan[0]} refers to a missing row of {orphan[2]}")
    except sqlite3.Error as error:
        if _is_damage(error):
            return found._replace(damage=str(error))
        refuse_full_disk(place, error)
        raise Unavailable(f"Cannot read {place}: {error}. Check the disk, and who may read the file.") from error
    return found


def _size_of_files(path: Path) -> int:
    total = 0
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            total += path.with_name(path.name + suffix).stat().st_size
    return total


def _is_damage(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF in _DAMAGE_CODES


def _damage(connection: sqlite3.Connection, check: str) -> str | None:
    try:
        verdict: str = connection.execute(f"PRAGMA {check}").fetchone()[0]
    except sqlite3.Error as error:
        if _is_damage(error):
            return str(error)
        raise
    return None if verdict == "ok" else verdict.splitlines()[-1]


def _is_only_in_search(connection: sqlite3.Connection) -> bool:
    tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    damaged = [table for table in tables if _damage(connection, f"integrity_check('{table}')")]
    return bool(damaged) and all(table.startswith(_SEARCH_INDEXES) for table in damaged)
