"""A file that gets its name only when it is whole, and of which a kill leaves nothing."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from gsv.base.home import move_durably


@contextmanager
def becoming(path: Path) -> Iterator[IO[bytes]]:
    """Where a file cannot be without a name, as on macOS, the next one in that folder clears up after a kill."""
    _remove_abandoned(path.parent)
    part = path.with_name(f"gsv-{secrets.token_hex(4)}.part")
    nameless = _open_nameless(path.parent)
    try:
        with os.fdopen(nameless or os.open(part, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "rb+") as file:
            with suppress(OSError):  # on a disk without locks, no part counts as abandoned
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            if nameless:
                os.fsync(nameless)
                os.link(f"/proc/self/fd/{nameless}", part, src_dir_fd=nameless)  # a dir_fd makes it follow the link
            move_durably(part, path)
    finally:
        part.unlink(missing_ok=True)


def _open_nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):  # not every filesystem has them; any other cause stops the named one too
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600)
    return None


def _remove_abandoned(folder: Path) -> None:
    for part in folder.glob("gsv-????????.part"):
        with suppress(OSError), part.open("rb+") as file:  # it is being written, or is another user's
            if part.stat().st_size:  # an empty one may be about to be locked
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                part.unlink()
