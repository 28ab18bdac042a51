"""One script's overlay. Its upper layer holds exactly what the script has changed.

The script may be running meanwhile, and can turn any name into a link, so no path here is followed through one.
"""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from gsv.base.sandbox import linux, overlay
from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.protocol.sizes import size_text
from gsv.runtime.shell.real.messages import LOWER, MERGED, ORIGIN, SCRATCH, Entry

_MOST_ENTRIES = 250_000
_DEEPEST = 100
_CLOCK_SLACK_MS = 20  # files get their times from a coarse clock
_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW

_Signature = tuple[int, ...]


class Unsavable(Exception):
    """The script has made something that gsv cannot store."""


class Layer:
    def __init__(self, size: int, stack: ExitStack) -> None:
        self.folder = tempfile.mkdtemp(dir=SCRATCH)
        stack.callback(shutil.rmtree, self.folder)
        self.is_in_memory = _mount_memory(self.folder, size, stack)
        for name in ("upper", "work", "run"):
            os.mkdir(f"{self.folder}/{name}")
        self._upper = f"{self.folder}/upper"
        os.chmod(self._upper, 0o555)
        overlay.mount(MERGED, [LOWER], self._upper, f"{self.folder}/work")
        stack.callback(linux.unmount, MERGED)
        self._reported: dict[str, _Signature] = {}
        self._began_at = time.time_ns() // 10**6 - _CLOCK_SLACK_MS

    def changes(self) -> Iterator[Entry]:
        """Yields what has changed since the last call. A folder comes before what is in it."""
        before, self._reported = self._reported, {}
        with _opened(self._upper) as upper:
            yield from self._changes_in(upper, "", before)
        for path in before.keys() - self._reported.keys():
            if _is_absent(path):
                yield Entry(path, "gone")

    def put(self, entry: Entry) -> bool:
        """Gives the sandbox the kernel's version of a path, as no change, unless the script has just changed it."""
        *folders, name = entry.path[1:].split("/")
        with suppress(NotADirectoryError, FileNotFoundError), _walked(self._upper, folders) as folder:
            if _signature(os.lstat(name, dir_fd=folder)) != self._reported.get(entry.path):
                return False
        with suppress(NotADirectoryError, FileNotFoundError), _walked(MERGED, folders) as folder:  # or it was removed
            _put(folder, name, entry)
            for depth, each in enumerate([*folders, name]):
                path = "/" + "/".join([*folders[:depth], each])
                if path == entry.path or path not in self._reported:
                    with _walked(self._upper, folders[:depth]) as above:
                        self._reported[path] = _signature(os.lstat(each, dir_fd=above))
        return True

    def _changes_in(self, folder: int, prefix: str, before: dict[str, _Signature]) -> Iterator[Entry]:
        if prefix.count("/") > _DEEPEST:
            raise Unsavable(f"Folders may be nested {_DEEPEST} deep.")
        for name in sorted(os.listdir(folder)):
            path = f"{prefix}/{name}"
            with suppress(FileNotFoundError):  # the script has just removed it
                status = os.lstat(name, dir_fd=folder)
                old, self._reported[path] = before.get(path), _signature(status)
                is_changed = old != self._reported[path]
                if is_changed and not _is_text(name):
                    raise Unsavable(f"The name {path!a} is not UTF-8. Rename it before the script ends.")
                if stat.S_ISDIR(status.st_mode):
                    with _opened(name, folder) as inner:
                        is_new = old is None or old[0] != status.st_ino
                        if is_new and overlay.is_opaque(inner):
                            yield Entry(path, "gone")
                        if is_changed:
                            yield Entry(path, "dir", status.st_mode & 0o777)
                        yield from self._changes_in(inner, path, before)
                elif is_changed:
                    yield self._entry(folder, name, path, status)

    def _entry(self, folder: int, name: str, path: str, status: os.stat_result) -> Entry:
        if stat.S_ISLNK(status.st_mode):
            return Entry(path, "link", 0o777, None, os.readlink(name, dir_fd=folder).encode(errors="replace"))
        if overlay.is_deletion(status):
            return Entry(path, "gone")
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            if status.st_size > MAX_FILE_BYTES:
                raise Unsavable(f"{path} is too large: a file may have {size_text(MAX_FILE_BYTES)}. Split it.")
            data = file.read(status.st_size)
            origin = os.getxattr(file.fileno(), ORIGIN) if ORIGIN in os.listxattr(file.fileno()) else b""
        at = status.st_mtime_ns // 10**6
        is_now = self._began_at <= at <= time.time_ns() // 10**6 and status.st_mtime_ns % 10**6
        return Entry(
            path, "file", status.st_mode & 0o777, None if is_now else max(at, 0), data, origin.decode(errors="replace")
        )


def _mount_memory(folder: str, size: int, stack: ExitStack) -> bool:
    """An overlay needs attributes that tmpfs has only since Linux 6.6. Before that, the layer is on disk."""
    linux.mount("tmpfs", folder, f"size={size},nr_inodes={_MOST_ENTRIES}")
    try:
        os.setxattr(folder, "user.test", b"")
    except OSError:
        linux.unmount(folder)
        return False
    stack.callback(linux.unmount, folder)
    return True


def _signature(status: os.stat_result) -> _Signature:
    """A folder's times follow its content, which is looked at in any case."""
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, status.st_mode
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


def _is_absent(path: str) -> bool:
    *folders, name = path[1:].split("/")
    with suppress(NotADirectoryError, FileNotFoundError), _walked(MERGED, folders) as folder:
        return not os.lstat(name, dir_fd=folder)
    return True


def _put(folder: int, name: str, entry: Entry) -> None:
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            os.unlink(name, dir_fd=folder)
        elif entry.kind != "dir":
            shutil.rmtree(name, dir_fd=folder)
    if entry.kind == "link":
        os.symlink(entry.data, name, dir_fd=folder)
    elif entry.kind == "dir":
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=folder)
        with _opened(name, folder) as made:
            os.chmod(made, entry.mode)
    elif entry.kind == "file":
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=folder), "wb", buffering=0) as file:
            file.write(entry.data)
            os.chmod(file.fileno(), entry.mode)
            os.utime(file.fileno(), ns=((entry.modified_at or 0) * 10**6,) * 2)


@contextmanager
def _opened(name: str, above: int | None = None) -> Iterator[int]:
    folder = os.open(name, _FOLDER, dir_fd=above)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def _walked(top: str, names: list[str]) -> Iterator[int]:
    with ExitStack() as stack:
        folder = stack.enter_context(_opened(top))
        for name in names:
            folder = stack.enter_context(_opened(name, folder))
        yield folder
