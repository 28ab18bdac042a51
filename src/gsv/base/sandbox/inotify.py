"""Linux's reports on what happens in folders."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress

from gsv.base.sandbox import linux

READ, MADE, OVERFLOW, ENDED, IS_FOLDER = 0x1, 0x100, 0x4000, 0x8000, 0x40000000
WRITTEN = 0x8 | 0x80  # closed after writing, or moved here
REMOVED = 0x200 | 0x40  # deleted, or moved away
_ONLY_FOLDER, _NO_FOLLOW = 0x1000000, 0x2000000
_EVENT = struct.Struct("iIII")


def start() -> int:
    return linux.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)


def watch(events: int, folder: str, mask: int) -> int:
    return linux.call("inotify_add_watch", events, folder, mask | _ONLY_FOLDER | _NO_FOLLOW)


def pending(events: int) -> Iterator[tuple[int, int, str]]:
    """Yields the number of the watch, what happened, and to which name."""
    with suppress(BlockingIOError):
        while data := os.read(events, 2**16):
            at = 0
            while at < len(data):
                number, mask, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                yield number, mask, os.fsdecode(data[at - length : at].rstrip(b"\0"))
