"""`gsv restore`. All is prepared aside, and the database, which makes a home an installation, arrives last."""

from pathlib import Path

from gsv.backup import archive, home_files
from gsv.backup.filling import claimed, filling
from gsv.home import Home, move_durably
from gsv.protocol.backup import Copied
from gsv.protocol.errors import Conflict, Invalid


def restore(home: Home, path: Path, url: str | None = None) -> Copied:
    _require_no_database(home)
    with archive.verified(path) as backup:
        files = backup.manifest.files
        if strays := [name for name in files if not home_files.is_carried(home, name)]:
            raise Invalid(f"{path} holds {strays[0]!r}, which has no place in GSV_HOME. Use another copy.")
        _require_empty(home, _in_the_way(home, files))
        with claimed(home) as scratch:
            _require_no_database(home)  # a kernel may have come and gone meanwhile
            with filling(backup, home, scratch, url):
                for name in files:
                    backup.extract(name, part := scratch.directory / "part")
                    (home.directory / name).parent.mkdir(parents=True, exist_ok=True)
                    move_durably(part, home.directory / name)
        return backup.described(path)


def _in_the_way(home: Home, coming: dict[str, str]) -> list[str]:
    """What an interrupted restore of the same backup left is not."""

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
