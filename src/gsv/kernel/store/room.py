"""What happens when the disk fills: the database stops growing early, and work that was paid for waits."""

import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from gsv.protocol.errors import Unavailable
from gsv.protocol.remedies import Remedy

RETRY_SECONDS = 0.5
_SPARE_BYTES = 128 * 2**20
_MEASURE_EVERY_SECONDS = 1
_MAKE_ROOM = (
    "Check the disk that holds GSV_HOME. If it is full, free some space on it, or delete files for good with"
    " `gsv fs purge PATH`, and try again."
)


class NotStored(Unavailable):
    """The disk or the database server did not take the unit, so none of it happened."""

    def __init__(self, cause: str, remedy: str = _MAKE_ROOM) -> None:
        plain = "Check the kernel's disk, and free some space on it." if remedy == _MAKE_ROOM else "Try again."
        super().__init__(f"Nothing was stored: {cause}.", remedy=Remedy(remedy, plain))


on_waiting: ContextVar[Callable[[NotStored], None] | None] = ContextVar("on_waiting", default=None)


@contextmanager
def waiting_for_room(on_refusal: Callable[[NotStored], None]) -> Iterator[None]:
    """In this block, a unit that the disk refuses is offered again until it is stored or its wait is cancelled."""
    token = on_waiting.set(on_refusal)
    try:
        yield
    finally:
        on_waiting.reset(token)


def to_grow(total_bytes: int, free_bytes: int) -> int:
    return max(0, free_bytes - min(_SPARE_BYTES, total_bytes // 4))


class GrowthCap:
    """Keeps the last of the disk free, because deleting and starting both have to write."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path
        self._page_bytes, self._wipes = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_size", "secure_delete")
        )
        self._measure_at = 0.0

    def refresh(self) -> None:
        if time.monotonic() < self._measure_at:
            return
        self._measure_at = time.monotonic() + _MEASURE_EVERY_SECONDS
        disk, size = shutil.disk_usage(self._path), self._path.stat().st_size
        if not disk.total:  # some network filesystems do not say
            return
        room = to_grow(disk.total, disk.free)
        # A new page is written twice: to the log, then to the file.
        self._connection.execute(f"PRAGMA max_page_count = {min((size + room // 2) // self._page_bytes, 2**31 - 1)}")
        if self._wipes:  # wiping what is deleted writes as much again
            self._connection.execute(f"PRAGMA secure_delete = {'ON' if room > size else 'FAST'}")

    def forget(self) -> None:
        """Is called after a refusal, so that new room counts at once."""
        self._measure_at = 0
