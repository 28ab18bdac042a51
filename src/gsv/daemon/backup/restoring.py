"""`gsv restore`. All is prepared aside, and the database, which makes a home an installation, arrives last."""

import os
from pathlib import Path

from gsv.base.home import Home, move_durably, write_private
from gsv.daemon.backup import archive, credentials, home_files, locking
from gsv.daemon.backup.filling import claimed, filling
from gsv.protocol.backup import Copied, Key
from gsv.protocol.errors import Conflict, Invalid, SyscallError


def restore(home: Home, path: Path, url: str | None = None, key: Key | None = None) -> Copied:
    """Its note comes before all slow work, so that no kernel begins a blank installation after a kill."""
    _require_no_database(home)
    is_new_home, is_first_try = not home.directory.exists(), not home.unfinished_restore.exists()
    found_before = home_files.carried(home)
    home.directory.mkdir(0o700, parents=True, exist_ok=True)
    write_private(home.unfinished_restore, os.fsencode(path.absolute()))
    try:
        restored = _restore(home, path, url, key)
    except SyscallError:
        if is_first_try and home_files.carried(home) == found_before:  # a refusal, which changed nothing
            home.unfinished_restore.unlink(missing_ok=True)
            if is_new_home and not any(home.directory.iterdir()):
                home.directory.rmdir()
        raise
    home.unfinished_restore.unlink(missing_ok=True)
    return restored


def _restore(home: Home, path: Path, url: str | None, key: Key | None) -> Copied:
    with locking.verified(path, key, home.directory) as backup:
        files, restored = backup.manifest.files, backup.described()
        if strays := [name for name in files if not home_files.is_carried(home, name)]:
            raise Invalid(f"{path} holds {strays[0]!r}, which has no place in GSV_HOME. Use another copy.")
        _require_empty(home, _in_the_way(home, files))
        with claimed(home) as scratch:
            _require_no_database(home)  # a kernel may have come and gone meanwhile
            with filling(backup, home, scratch, url) as (tx, _):
                restored.credentials = credentials.revived(tx)
                for name in files:
                    backup.extract(name, part := scratch.directory / "part")
                    (home.directory / name).parent.mkdir(parents=True, exist_ok=True)
                    move_durably(part, home.directory / name)
        return restored


def _in_the_way(home: Home, coming: dict[str, str]) -> list[str]:
    """Leaves out what an interrupted restore of the same backup left."""

    def is_same(name: str) -> bool:
        with (home.directory / name).open("rb") as file:
            return archive.digest_of(file) == coming[name]

    return [name for name in home_files.carried(home) if not (name in coming and is_same(name))]


def _require_no_database(home: Home) -> None:
    _require_empty(home, [file.name for file in home.directory.glob(f"{home.database.name}*")])


def _require_empty(home: Home, found: list[str]) -> None:
    if found:
        raise Conflict(
            f"{home.directory} is not empty (it has {min(found)}), so nothing was restored. "
            "Run `gsv kernel stop` and move that folder aside, or set GSV_HOME to a new one."
        )
