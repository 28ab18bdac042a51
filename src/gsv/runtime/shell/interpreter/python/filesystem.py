"""What `open`, `pathlib` and `os` mean in a program: the files of the script around it."""

import errno
import posixpath
import stat
import threading
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import AbstractOS, MontyFileHandle, OsFunction, StatResult

from gsv.base.tools.files import Stat
from gsv.runtime.shell.interpreter.files import ScriptFiles
from gsv.runtime.shell.interpreter.kernel_client import os_error

STDIN, STDOUT, STDERR = "/dev/stdin", "/dev/stdout", "/dev/stderr"

_Named = PurePosixPath | MontyFileHandle
_KINDS = {"file": stat.S_IFREG, "dir": stat.S_IFDIR, "link": stat.S_IFLNK}
_MAX_LINKS = 40


def _path(named: _Named) -> str:
    return named.path if isinstance(named, MontyFileHandle) else str(named)


class ProgramOS(AbstractOS):
    def __init__(
        self,
        files: ScriptFiles,
        env: dict[str, str],
        stdin: Callable[[], str],
        output: Callable[[str, str], None],
        ended: threading.Event,
    ) -> None:
        self._files, self._env, self._stdin, self._output = files, env, stdin, output
        self._ended = ended
        self._opened: set[str] = set()  # and not yet read

    def dispatch(
        self, function_name: OsFunction, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None, **options: Any
    ) -> Any:
        try:
            return super().dispatch(function_name, args, kwargs, **options)
        except OSError as error:  # the kernel's reply does not name the file
            raise OSError(error.errno, error.strerror, _path(args[0])) from None

    def path_exists(self, path: PurePosixPath) -> bool:
        return self._kind(path, self._files.stat) is not None

    def path_is_file(self, path: PurePosixPath) -> bool:
        return self._kind(path, self._files.stat) == "file"

    def path_is_dir(self, path: PurePosixPath) -> bool:
        return self._kind(path, self._files.stat) == "dir"

    def path_is_symlink(self, path: PurePosixPath) -> bool:
        return self._kind(path, self._files.lstat) == "link"

    def path_stat(self, path: PurePosixPath) -> StatResult:
        found = self._files.stat(str(path))
        result = StatResult.file_stat(found.size, _KINDS[found.kind] | found.mode, found.modified_at / 1000)
        return result._replace(st_uid=found.uid, st_gid=found.gid)

    def path_iterdir(self, path: PurePosixPath) -> list[PurePosixPath]:
        return [path / name for name, _ in self._files.listdir(str(path))]

    def path_open(self, path: PurePosixPath, mode: str) -> MontyFileHandle:
        handle = MontyFileHandle(str(path), mode)
        if handle.mode.startswith("w"):
            self.path_write_bytes(handle, b"")
        elif handle.mode.startswith("a"):
            self.path_append_bytes(handle, b"")
        elif handle.path != STDIN and self._files.stat(handle.path).kind == "dir":
            raise os_error(errno.EISDIR)
        else:
            self._opened.add(handle.path)
        return handle

    def path_read_bytes(self, path: _Named) -> bytes:
        return self._stdin().encode() if _path(path) == STDIN else self._files.read(_path(path))

    def path_read_text(self, path: _Named) -> str:
        text = self.path_read_bytes(path).decode()
        if _path(path) in self._opened or _path(path) == STDIN:  # `open` translates line ends, if it is asked to
            self._opened.discard(_path(path))
            return text
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def path_write_bytes(self, path: _Named, data: bytes) -> int:
        return self._put(self._files.write, _path(path), data)

    def path_append_bytes(self, path: _Named, data: bytes) -> int:
        return self._put(self._files.append, _path(path), data)

    def path_write_bytes_at(self, path: _Named, offset: int, data: bytes) -> int:
        if _path(path) in (STDOUT, STDERR) or offset == self._files.stat(_path(path)).size:
            return self.path_append_bytes(path, data)
        return super().path_write_bytes_at(path, offset, data)

    def path_write_text(self, path: _Named, data: str) -> int:
        self.path_write_bytes(path, data.encode())
        return len(data)

    def path_append_text(self, path: _Named, data: str) -> int:
        self.path_append_bytes(path, data.encode())
        return len(data)

    def path_mkdir(self, path: PurePosixPath, parents: bool, exist_ok: bool) -> None:
        if not self.path_is_dir(path):
            self._files.change("mkdir", str(path), parents)
        elif not exist_ok:
            raise os_error(errno.EEXIST)

    def path_unlink(self, path: PurePosixPath) -> None:
        if self._files.lstat(str(path)).kind == "dir":
            raise os_error(errno.EISDIR)
        self._files.change("remove", str(path), False)

    def path_rmdir(self, path: PurePosixPath) -> None:
        if self._files.lstat(str(path)).kind != "dir":
            raise os_error(errno.ENOTDIR)
        self._files.change("remove", str(path), False)

    def path_rename(self, path: PurePosixPath, target: PurePosixPath) -> None:
        self._files.change("rename", str(path), str(target))

    def path_absolute(self, path: PurePosixPath) -> str:
        return str(path)

    def path_resolve(self, path: PurePosixPath) -> str:
        resolved, names, links = "/", list(path.parts), 0
        while names:
            step = posixpath.normpath(posixpath.join(resolved, names.pop(0)))
            if not self.path_is_symlink(PurePosixPath(step)):
                resolved = step
            elif (links := links + 1) > _MAX_LINKS:
                raise os_error(errno.ELOOP)
            else:
                names[:0] = PurePosixPath(self._files.readlink(step)).parts
        return resolved

    def getenv(self, key: str, default: str | None = None) -> str | None:
        return self._env.get(key, default)

    def get_environ(self) -> dict[str, str]:
        return self._env

    def sleep(self, seconds: float) -> None:
        self._ended.wait(seconds)

    def _put(self, store: Callable[[str, bytes], None], path: str, data: bytes) -> int:
        if path in (STDOUT, STDERR):
            self._output(posixpath.basename(path), data.decode())
        else:
            store(path, data)
        return len(data)

    def _kind(self, path: PurePosixPath, look: Callable[[str], Stat]) -> str | None:
        try:
            return look(str(path)).kind
        except OSError:  # as `os.path.exists` has it
            return None
