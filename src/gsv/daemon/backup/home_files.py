"""Which files of GSV_HOME belong in a backup: all but those that are named here."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from gsv.base.home import Home

SCRATCH = "copying.tmp"  # a folder in GSV_HOME, for what is not ready yet
_PASSING = ("*.lock", "*.log", "*.log.*", "*.tmp")


def is_carried(home: Home, name: str) -> bool:
    """`name` is relative to the home. Models are downloaded again, and a service belongs to its machine."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        return False
    of_this_machine = (
        home.address,
        home.service,
        home.variables,
        home.models,
        home.mirrors,
        home.templates,
        home.installed,
    )
    at_top = (f"{home.database.name}*", *(each.name for each in of_this_machine), "lost+found")
    return not (_matches(path.parts[0], at_top) or any(_matches(part, _PASSING) for part in path.parts))


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def carried(home: Home, folder: str = "") -> list[str]:
    """A link to a file counts as that file, as when `tls.pem` is kept elsewhere."""
    names: list[str] = []
    if not home.directory.exists():
        return names
    for path in sorted((home.directory / folder).iterdir()):
        if is_carried(home, name := str(path.relative_to(home.directory))):
            if path.is_file():
                names.append(name)
            elif path.is_dir() and not path.is_symlink():
                names += carried(home, name)
    return names
