"""The snapshot that takes a SQLite file back to its old format when a new release fails to start."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gsv.base.home import move_durably
from gsv.kernel.store.migrations import newest_format, refuse_newer
from gsv.kernel.store.moved import refuse_moved
from gsv.protocol.errors import Unavailable

log = logging.getLogger(__name__)

_JOURNALS = ("-wal", "-shm", "-journal")
_BEING_TAKEN, _UNFINISHED, _KEPT = ".snapshot-part", ".upgrading", ".before-upgrade"  # a snapshot's names, in turn


@contextmanager
def guarding_upgrade(path: Path) -> Iterator[Callable[[], None]]:
    """Goes around all use of the file. Call what it yields before accepting work: until then, changes can be undone."""
    refuse_moved(path)
    _roll_back(path)  # the last start may have been killed
    found = format_of(path)
    refuse_newer(found, path)
    if 0 < found < newest_format():
        _take_snapshot(path)
    try:
        yield lambda: _finish(path)
    finally:
        _roll_back(path)


def format_of(path: Path) -> int:
    """Returns 0 if nothing is stored yet."""
    if not path.exists():
        return 0
    try:
        with closing(open_unchanged(path)) as connection:
            found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.Error as error:
        refuse_full_disk(path, error)
        raise Unavailable(f"Cannot open {path}: {error}. Check the disk, or restore a backup.") from error
    return found


def refuse_full_disk(path: Path, error: sqlite3.Error) -> None:
    """Even a reader needs a small file beside the database. SQLite's own words make that sound like damage."""
    if error.sqlite_errorcode == sqlite3.SQLITE_IOERR_SHMSIZE:
        raise Unavailable(f"Cannot open {path}, since its disk is full. Free a megabyte, and try again.") from error


def open_unchanged(path: Path) -> sqlite3.Connection:
    # A connection that may write moves the log into the file as it closes. One that may not leaves a new log behind.
    mode = "ro" if _beside(path, "-wal").exists() else "rw"
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, isolation_level=None)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _take_snapshot(path: Path) -> None:
    part = _beside(path, _BEING_TAKEN)
    part.unlink(missing_ok=True)
    part.touch(0o600)
    try:
        with closing(open_unchanged(path)) as source, closing(sqlite3.connect(part)) as copy:
            copy.execute("PRAGMA journal_mode=OFF")
            source.backup(copy)
        move_durably(part, _beside(path, _UNFINISHED))
    except (sqlite3.Error, OSError) as error:
        part.unlink(missing_ok=True)
        raise Unavailable(
            f"Cannot take a snapshot of {path} before upgrading it: {error}. It was left untouched. "
            f"Check that its disk has {path.stat().st_size // 10**6 + 1} MB free, then start again."
        ) from error


def _finish(path: Path) -> None:
    if (snapshot := _beside(path, _UNFINISHED)).exists():
        move_durably(snapshot, _beside(path, _KEPT))
        log.info("Upgraded the database to format %d. The old one is %s", newest_format(), _beside(path, _KEPT))


def _roll_back(path: Path) -> None:
    if (snapshot := _beside(path, _UNFINISHED)).exists():
        refuse_newer(format_of(snapshot), path)
        for journal in _JOURNALS:  # first, or SQLite would replay the upgrade on the snapshot
            _beside(path, journal).unlink(missing_ok=True)
        move_durably(snapshot, path)
        log.warning("An upgrade did not finish, so the database is back as it was before")
