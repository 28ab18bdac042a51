"""The filesystem that a script sees: the kernel's, plus devices and /bin, which never leave the worker."""

import errno
import itertools
import os
import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager

from gsv.base.tools.files import Stat
from gsv.runtime.shell.interpreter.encoding import Damage
from gsv.runtime.shell.interpreter.kernel_client import KernelClient, os_error
from gsv.runtime.shell.interpreter.refusals import Refused
from gsv.runtime.shell.messages import FileArgument, FileOperation

STDIN_PATH = "/dev/.stdin"

_BIN_DIRECTORIES = ("/bin", "/usr/bin")
_CACHE_SECONDS = 1.0  # so that even a loop without `sleep` sees other people's changes
_FILES_OF_A_SCAN = 100  # once so many are read with no change between, as in `grep -r`, files are fetched ahead
_DIRECTORY = Stat("dir", 0, 0o755, 0, 0, 0)
DEVICE = Stat("file", 0, 0o666, 0, 0, 0)
_PROGRAM = Stat("file", 0, 0o755, 0, 0, 0)
# bashkit reads a file whole, so the endless devices have to end.
_DEVICES: dict[str, Callable[[], bytes]] = {
    "/dev/null": bytes,
    "/dev/random": lambda: os.urandom(2**20),
    "/dev/urandom": lambda: os.urandom(2**20),
    "/dev/zero": lambda: bytes(16 * 2**20),
}
_Listing = list[tuple[str, Stat]]


class ScriptFiles:
    def __init__(self, kernel: KernelClient, commands: Set[str], stdin: bytes) -> None:
        self._kernel = kernel
        self._commands = commands
        self._inputs = {STDIN_PATH: stdin}
        self._numbers = itertools.count()
        self.damage = Damage()
        self.damage.note(stdin)
        self.review: Callable[[str, bytes], None] = lambda path, data: None
        self._known: dict[str, Stat] = {}
        self._known_until = 0.0
        self._ahead: dict[str, bytes] = {}
        self._scanned: set[str] = set()

    def forget(self) -> None:
        """Call this whenever files may have changed."""
        self._known.clear()
        self._ahead.clear()
        self._scanned.clear()

    def lstat(self, path: str) -> Stat:
        if (found := self._local(path) or self._cache().get(path)) is None:
            found = self._known[path] = self._kernel.file_call(Stat, "lstat", path)
        return found

    def stat(self, path: str) -> Stat:
        found = self.lstat(path)
        if found.kind == "link":
            found = self._kernel.file_call(Stat, "stat", path)
        return found

    def exists(self, path: str) -> bool:
        try:
            self.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def listdir(self, path: str) -> _Listing:
        if path == "/dev":
            return [(device.removeprefix("/dev/"), DEVICE) for device in _DEVICES]
        if path == "/usr":
            return [("bin", _DIRECTORY)]
        if path in _BIN_DIRECTORIES:
            return [(name, _PROGRAM) for name in sorted(self._commands)]
        entries: _Listing = self._kernel.file_call(_Listing, "listdir", path)
        prefix = path.rstrip("/")
        self._cache().update((f"{prefix}/{name}", stat) for name, stat in entries)
        return entries

    @contextmanager
    def lend(self, data: bytes) -> Iterator[str]:
        """Gives a path at which a second interpreter can read the data."""
        self._inputs[path := f"/dev/.input{next(self._numbers)}"] = data
        try:
            yield path
        finally:
            del self._inputs[path]

    def read(self, path: str) -> bytes:
        if path in self._inputs:
            return self._inputs[path]
        data = self._read(path)
        self.damage.note(data)
        with self._refusing():
            self.review(path, data)
        return data

    def _read(self, path: str) -> bytes:
        if path in _DEVICES:
            return _DEVICES[path]()
        if self._local(path) is _PROGRAM:
            return f'#!/bin/sh\ncommand {path.rpartition("/")[2]} "$@"\n'.encode()
        self._cache()
        self._scanned.add(path)
        if path in self._ahead:
            return self._ahead.pop(path)
        data: bytes = self._kernel.file_call(bytes, "read", path)
        if len(self._scanned) > _FILES_OF_A_SCAN and not self._ahead:
            folder = path.rpartition("/")[0]
            following = self._kernel.file_call(list[tuple[str, bytes]], "read_following", path)
            self._ahead = {f"{folder}/{name}": content for name, content in following}
        return data

    def readlink(self, path: str) -> str:
        target: str = self._kernel.file_call(str, "readlink", path)
        return target

    def write(self, path: str, data: bytes) -> None:
        if path not in _DEVICES:
            with self._refusing():
                self.damage.check(data)
            self.change("write", path, data)

    def append(self, path: str, data: bytes) -> None:
        if path not in _DEVICES:
            with self._refusing():
                self.damage.check(data)
            self.change("append", path, data)

    def copy(self, source: str, destination: str) -> None:
        if self._local(source) or self._local(destination):
            self.write(destination, self.read(source))
        else:
            self.change("copy", source, destination)

    def symlink(self, target: str, path: str) -> None:
        self.forget()
        self._kernel.file_call(None, "symlink", target, path)

    def umask(self, mask: int) -> int:
        in_force: int = self._kernel.file_call(int, "umask", mask)
        return in_force

    def change(self, operation: FileOperation, path: str, *arguments: FileArgument) -> None:
        if self._local(path):
            raise os_error(errno.EROFS)
        self.forget()
        self._kernel.file_call(None, operation, path, *arguments)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            self._kernel.refuse(refusal)
            raise os_error(errno.ECANCELED) from refusal

    def _local(self, path: str) -> Stat | None:
        if path in _DEVICES or path in self._inputs:
            return DEVICE
        if path == "/usr" or path in _BIN_DIRECTORIES:
            return _DIRECTORY
        directory, _, name = path.rpartition("/")
        return _PROGRAM if directory in _BIN_DIRECTORIES and name in self._commands else None

    def _cache(self) -> dict[str, Stat]:
        now = time.monotonic()
        if now > self._known_until:
            self.forget()
            self._known_until = now + _CACHE_SECONDS
        return self._known
