"""Large files in and out, a chunk at a time."""

import errno
import os
import stat
import threading
import time
from pathlib import Path

from gsv.base.tools.errors import failure
from gsv.base.tools.hashing import CHUNK_BYTES
from gsv.device.files import versions
from gsv.device.files.changes import Draft
from gsv.protocol.errors import Conflict, Invalid

_ABANDONED_AFTER_S = 300


def stamp_of(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"


def download(path: str, stamp: str, offset: int) -> bytes:
    with versions.open_regular(path) as file:
        data = os.pread(file.fileno(), CHUNK_BYTES, offset)
        if stamp_of(os.fstat(file.fileno())) != stamp:
            raise Conflict(f"{path} changed while it was being copied, so nothing was. Copy it again.")
    return data


def require_readable(source: Path) -> None:
    if source.is_dir():
        raise Invalid(f"{source} is a directory. Copy it with `cp -r`.")
    versions.open_regular(str(source)).close()


def require_writable(destination: Path) -> None:
    if not stat.S_ISDIR(destination.parent.stat().st_mode):  # so the error names the folder, not the temporary file
        raise failure(errno.ENOTDIR, str(destination.parent))
    if destination.is_dir():
        raise failure(errno.EISDIR, str(destination))
    for path in (destination.parent, destination):
        if path.exists() and not os.access(path, os.W_OK):
            raise failure(errno.EACCES, str(path))


class _Upload(Draft):
    def __init__(self, destination: Path) -> None:
        require_writable(destination)
        super().__init__(destination)
        self.used_at = time.monotonic()


class Uploads:
    def __init__(self) -> None:
        self._open: dict[str, _Upload] = {}
        self._lock = threading.Lock()

    def add(self, key: str, path: str, offset: int, data: bytes) -> None:
        """A chunk that comes a second time is not added again."""
        with self._lock:
            if key not in self._open and offset == 0:
                self._open[key] = _Upload(Path(path))
            if (upload := self._open.get(key)) is None:
                raise Conflict(f"The copy to {path} was interrupted for too long. Copy it again.")
            upload.used_at = time.monotonic()
            if offset == upload.file.tell():
                upload.file.write(data)

    def take(self, key: str) -> Draft | None:
        with self._lock:
            return self._open.pop(key, None)

    def drop(self, keys: list[str]) -> None:
        for upload in filter(None, map(self.take, keys)):
            upload.close()

    def drop_idle(self, seconds: float = _ABANDONED_AFTER_S) -> None:
        self.drop([key for key, upload in list(self._open.items()) if time.monotonic() - upload.used_at >= seconds])
