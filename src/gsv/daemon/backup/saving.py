"""`gsv backup`. It only reads the installation, so it needs no kernel and disturbs none."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from gsv.base.home import Home
from gsv.daemon.backup import archive, locking, parts
from gsv.kernel.store.bulk import stores
from gsv.protocol.backup import Copied, Key, Lock
from gsv.protocol.errors import Conflict, Invalid, NotFound, Unavailable


def save(home: Home, path: Path, replace: bool, url: str | None = None, lock: Lock | None = None) -> Copied:
    path = path.resolve()
    if path.is_dir():
        path /= time.strftime("gsv-%Y-%m-%d-%H%M%S.backup", time.gmtime()) + (".age" if lock else "")
    return _write(home, path, url, lock, lambda: _check_place(home, path, replace))


def save_before_upgrade(home: Home, url: str) -> Path:
    """Saves a PostgreSQL database, as a SQLite file is copied before its upgrade."""
    path = home.database.with_name(f"{home.database.name}.before-upgrade.backup")
    _write(home, path, url, None, lambda: None)
    return path


def _write(home: Home, path: Path, url: str | None, lock: Lock | None, check_place: Callable[[], None]) -> Copied:
    def fill(target: IO[bytes]) -> None:
        with stores.reading(url or home.database) as source:
            archive.write(target, source, home)

    check_place()
    try:
        with parts.becoming(path) as file:
            saved = locking.write_and_verify(file, path, lock, fill)
            check_place()  # time has passed
    except OSError as error:
        raise Unavailable(f"{path} was not written: {error}. Check the disk and its permissions.") from error
    return saved


def check(path: Path, key: Key | None = None) -> Copied:
    with locking.verified(path, key) as backup:
        return backup.described()


def _check_place(home: Home, path: Path, replace: bool) -> None:
    if home.directory.resolve() in path.parents:
        raise Invalid(f"{path} lies inside GSV_HOME, and would be lost with it. Choose a place outside.")
    if not path.parent.is_dir():
        raise NotFound(f"There is no folder {path.parent}. Create it, or mount its disk.")
    if path.exists() and not path.is_file():
        raise Invalid(f"{path} is not a regular file. Name a file, or a folder to put one in.")
    if path.exists() and not replace:
        raise Conflict(f"{path} already exists. Choose another name, or add --force to replace it.")
