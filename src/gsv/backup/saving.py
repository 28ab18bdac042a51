"""`gsv backup`. It only reads the installation, so it needs no kernel and disturbs none."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gsv.backup import archive
from gsv.home import Home, move_durably
from gsv.protocol.backup import Copied
from gsv.protocol.errors import Conflict, Invalid, NotFound, Unavailable
from gsv.store.bulk import stores


def save(home: Home, path: Path, replace: bool, url: str | None = None) -> Copied:
    path = path.resolve()
    if path.is_dir():
        path /= time.strftime("gsv-%Y-%m-%d-%H%M%S.backup", time.gmtime())
    _check_place(home, path, replace)
    try:
        with _part_beside(path) as part:
            with stores.reading(url or home.database) as source:
                archive.write(part, source, home)
            with archive.verified(part) as backup:
                saved = backup.described(path)
            _check_place(home, path, replace)  # time has passed
            move_durably(part, path)
    except OSError as error:
        raise Unavailable(f"{path} was not written: {error}. Check the disk and its permissions.") from error
    return saved


def check(path: Path) -> Copied:
    with archive.verified(path) as backup:
        return backup.described(path)


def _check_place(home: Home, path: Path, replace: bool) -> None:
    if home.directory.resolve() in path.parents:
        raise Invalid(f"{path} lies inside GSV_HOME, and would be lost with it. Choose a place outside.")
    if not path.parent.is_dir():
        raise NotFound(f"There is no folder {path.parent}. Create it, or mount its disk.")
    if path.exists() and not path.is_file():
        raise Invalid(f"{path} is not a regular file. Name a file, or a folder to put one in.")
    if path.exists() and not replace:
        raise Conflict(f"{path} already exists. Choose another name, or add --force to replace it.")


@contextmanager
def _part_beside(path: Path) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(".part", "gsv-", path.parent)
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
