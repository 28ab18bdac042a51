"""Which files a script has read, as inotify reports it for the folders that the kernel asks about."""

import os
import struct
from contextlib import suppress

from gsv.base.sandbox import linux
from gsv.runtime.shell.real.messages import MERGED, WasRead

_ACCESS, _OVERFLOW, _ONLY_FOLDER, _NO_FOLLOW, _IS_FOLDER = 0x1, 0x4000, 0x1000000, 0x2000000, 0x40000000
_WRITTEN = 0x8 | 0x80  # closed after writing, or moved here
_EVENT = struct.Struct("iIII")


class Reads:
    def __init__(self) -> None:
        self._events = linux.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)  # closing one takes many ms
        self._folders: dict[int, str] = {}
        self._read: set[str] = set()
        self._rewritten: set[str] = set()
        self._is_complete = True

    def watch(self, folders: list[str]) -> None:
        """The watches of the last script ended with its overlay."""
        self.take()
        self._folders, self._rewritten = {}, set()
        for folder in folders:
            try:
                number = linux.call(
                    "inotify_add_watch", self._events, MERGED + folder, _ACCESS | _WRITTEN | _ONLY_FOLDER | _NO_FOLLOW
                )
                self._folders[number] = folder.rstrip("/")
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # the host allows no more watches
                self._is_complete = False

    def drain(self) -> None:
        with suppress(BlockingIOError):
            while data := os.read(self._events, 2**16):
                at = 0
                while at < len(data):
                    number, mask, _, length = _EVENT.unpack_from(data, at)
                    name = data[at + _EVENT.size : at + _EVENT.size + length].rstrip(b"\0").decode(errors="replace")
                    at += _EVENT.size + length
                    if mask & _OVERFLOW:
                        self._is_complete = False
                    elif mask & (_ACCESS | _WRITTEN) and not mask & _IS_FOLDER and number in self._folders:
                        path = f"{self._folders[number]}/{name}"
                        if mask & _ACCESS:
                            self._read.add(path)
                        elif path not in self._read:
                            self._rewritten.add(path)

    def take(self) -> WasRead:
        self.drain()
        read, self._read, is_complete, self._is_complete = self._read, set(), self._is_complete, True
        return WasRead(sorted(read), is_complete, read & self._rewritten)
