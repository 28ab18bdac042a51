"""What is at a path now."""

import errno
import os
import stat
from io import BufferedReader
from pathlib import Path

from gsv.base.tools.errors import failure
from gsv.base.tools.hashing import CHUNK_BYTES, hash_of, hash_of_chunks
from gsv.protocol.driver import MAX_CHANGED_BYTES, Version
from gsv.protocol.fs import Kind


def kind_of(found: os.stat_result) -> Kind:
    return "dir" if stat.S_ISDIR(found.st_mode) else "link" if stat.S_ISLNK(found.st_mode) else "file"


def open_regular(path: str) -> BufferedReader:
    """`path` has had its links resolved and judged, so a link that is there now is refused."""
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode):
        raise failure(errno.EISDIR, path)
    if not stat.S_ISREG(mode) and not stat.S_ISLNK(mode):  # merely opening a serial port can reset a board
        raise failure(errno.EINVAL, path, "Not a regular file; use Shell")
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK))


def of_content(data: bytes, mode: int) -> Version:
    return Version("file", hash_of(data), len(data), mode, data)


def current(path: str, with_data: bool = False) -> Version | None:
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    kind, mode = kind_of(found), stat.S_IMODE(found.st_mode)
    if kind != "file":
        return Version(kind, str(Path(path).readlink()) if kind == "link" else "", mode=mode)
    with open_regular(path) as file:
        if with_data and found.st_size <= MAX_CHANGED_BYTES:
            return of_content(file.read(), mode)
        hashes = [hash_of(chunk) for chunk in iter(lambda: file.read(CHUNK_BYTES), b"")]
        return Version(kind, hash_of_chunks(hashes), found.st_size, mode)
