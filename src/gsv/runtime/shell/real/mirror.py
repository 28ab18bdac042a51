"""A copy on disk of the native files that one caller may read. It is a cache, and follows the database."""

import os
import posixpath
import shutil
import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from gsv.base.sandbox.bubblewrap import top_links
from gsv.kernel.store.columns import new_id
from gsv.protocol.errors import Conflict, Unavailable
from gsv.runtime.fs.nodes import MOST_NAMED_CHANGES
from gsv.runtime.shell.real.manifest import Manifest, Shown
from gsv.runtime.shell.real.messages import INSTALLED, ORIGIN, SYSTEM_FOLDERS
from gsv.runtime.shell.real.visibility import Visibility


class Pending:
    """The paths that have changed since someone last looked. None stands for all of them."""

    def __init__(self, paths: set[str] | None) -> None:
        self._paths, self._lock = paths, threading.Lock()

    def add(self, paths: list[str] | None) -> None:
        with self._lock:
            if paths is None or self._paths is None or len(self._paths) + len(paths) > MOST_NAMED_CHANGES:
                self._paths = None
            else:
                self._paths.update(paths)

    def take(self) -> set[str] | None:
        with self._lock:
            paths, self._paths = self._paths, set()
        return paths


class Mirror:
    """Use it with `lock` held, off the event loop."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.files = folder, folder / "files"
        self.lock = threading.Lock()
        self.pending = Pending(None)
        self.generation = ""  # new each time that it is opened, since a runner keeps the folder that it began with
        self.earlier: dict[str, dict[str, Shown | None]] = {}  # by running script: what was replaced under it
        self.marks_origins = True  # unless the disk has no attributes
        self._terms: object = None
        # It holds the machine's boot id, except during an update. It is made first and never renamed, so that whoever
        # deletes the mirror deletes it too.
        self._whole = folder / "whole"
        self._root = -1
        self.used_at = 0  # by the kernel's clock
        self.manifest: Manifest

    def update(self, visibility: Visibility) -> None:
        try:
            if not self.generation or not self._exists():
                self._open()
            self._follow(visibility)
        except BaseException as error:
            self.close()  # it stays marked as unfinished, so it is made anew
            if isinstance(error, OSError | sqlite3.Error):
                raise Unavailable(
                    f"The script did not start, because its files could not be copied to {self.folder} ({error})."
                    " Run it again, and check that disk if it goes on failing."
                ) from error
            raise

    def get(self, path: str, generation: str) -> Shown | None:
        """Raises if the copy is missing, since a script would have taken the file for a new one."""
        if generation != self.generation:
            raise _deleted()
        if shown := self.manifest.get(path):
            try:
                with suppress(PermissionError):
                    os.lstat(path[1:], dir_fd=self._root)
            except (FileNotFoundError, NotADirectoryError):
                self._whole.unlink(missing_ok=True)
                raise _deleted() from None
        return shown

    def require_intact(self, generation: str) -> None:
        """This needs no lock."""
        if generation != self.generation or not self._exists():
            raise _deleted()

    def _exists(self) -> bool:
        return self._whole.exists() and self.files.exists()

    def _mark(self, text: str) -> None:
        with self._whole.open("r+") as file:
            file.write(text)

    def _follow(self, visibility: Visibility) -> None:
        paths, terms = self.pending.take(), visibility.terms()
        if paths is not None and not paths and terms == self._terms:
            return
        self._mark("updating")
        if paths is None or terms != self._terms:
            self._update_children(visibility, "/")
        else:
            self._update_paths(visibility, paths - {"/"})
        self.manifest.commit()
        self._terms = terms
        self._mark(_boot_id())

    def close(self) -> None:
        if self.generation:
            self.manifest.close()
            os.close(self._root)
            self.generation = ""

    def _open(self) -> None:
        self.close()
        if not (self._exists() and self._whole.read_text() == _boot_id()):
            remove_tree(self.folder)
            self.folder.mkdir(parents=True)
            self._whole.touch()
            for name in (*SYSTEM_FOLDERS, "proc", "dev", "sys", "run"):
                (self.files / name).mkdir(parents=True)
            for name, target in top_links().items():
                (self.files / name).symlink_to(target)
            # Node looks for packages in every folder above a program, so it finds these from anywhere.
            (self.files / "node_modules").symlink_to(f"{INSTALLED}/lib/node_modules")
            self.files.chmod(0o555)
        self.manifest, self._root = Manifest(self.folder / "manifest.db"), os.open(self.files, os.O_DIRECTORY)
        self.generation = new_id("mirror")
        self.pending.add(None)

    def _is_folder(self, path: str) -> bool:
        return path == "/" or ((shown := self.manifest.get(path)) is not None and shown.node.kind == "dir")

    def _update_paths(self, visibility: Visibility, paths: set[str]) -> None:
        done: set[str] = set()  # with all that is under them
        for path in sorted(paths):
            if (folder := posixpath.dirname(path)) in done:
                done.add(path)
            elif self._is_folder(folder):
                old, new = self.manifest.get(path), visibility.of_path(path)
                self._update(visibility, path, old, new, whole=False)
                if old != new:
                    done.add(path)

    def _update_children(self, visibility: Visibility, folder: str) -> None:
        have, wanted = self.manifest.children(folder), visibility.children(folder)
        for path in sorted({*have, *wanted}):
            if folder != "/" or path in have or not os.path.lexists(self.files / path[1:]):  # or it is the system's
                self._update(visibility, path, have.get(path), wanted.get(path), whole=True)

    def _update(self, visibility: Visibility, path: str, old: Shown | None, new: Shown | None, *, whole: bool) -> None:
        if old != new:
            with self._opened(posixpath.dirname(path)):
                self._replace(visibility, path, old, new)
        if new and new.node.kind == "dir" and (whole or old != new):
            if new.is_hidden:
                for child, shown in self.manifest.children(path).items():
                    self._update(visibility, child, shown, None, whole=False)
            else:
                with self._opened(path):
                    self._update_children(visibility, path)

    def _replace(self, visibility: Visibility, path: str, old: Shown | None, new: Shown | None) -> None:
        name, stays_folder = path[1:], old and new and old.node.kind == new.node.kind == "dir"
        is_swapped = self.earlier and old and new and old.node.kind == new.node.kind == "file"
        for earlier in list(self.earlier.values()):
            gone = self.manifest.under(path) if old and old.node.kind == "dir" and not stays_folder else {}
            for each, shown in {path: old, **gone}.items():
                earlier.setdefault(each, shown)
        if old and not stays_folder and not is_swapped:
            remove_tree(Path(name), self._root)
            self.manifest.remove_tree(path)
        if new is None:
            return None
        if new.node.kind == "dir":
            if not stays_folder:
                os.mkdir(name, dir_fd=self._root)
            os.chmod(name, new.mode, dir_fd=self._root)
        elif new.node.kind == "link":
            os.symlink(new.node.ref, name, dir_fd=self._root)
        else:
            try:
                self._write(name, visibility.content(new), new, is_watched=bool(is_swapped or self.earlier))
            except Conflict:  # it has just been replaced
                return self._replace(visibility, path, old if is_swapped else None, visibility.of_path(path))
        return self.manifest.put(path, new)

    def _write(self, name: str, data: bytes, shown: Shown, *, is_watched: bool) -> None:
        """A running script must never meet a file that is missing or half written."""
        draft = str(self.folder.absolute() / "draft") if is_watched else name
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=self._root), "wb") as file:
            file.write(data)
            file.flush()
            if is_watched:
                self._mark_origin(file.fileno(), f"{shown.node.size} {shown.node.ref} /{name}")
            os.chmod(file.fileno(), shown.mode)
            os.utime(file.fileno(), ns=(shown.node.modified_at * 10**6,) * 2)
        if is_watched:
            os.rename(draft, name, dst_dir_fd=self._root)

    def _mark_origin(self, file: int, origin: str) -> None:
        try:
            os.setxattr(file, ORIGIN, origin.encode())
        except OSError:
            self.marks_origins = False

    @contextmanager
    def _opened(self, folder: str) -> Iterator[None]:
        """A folder that the caller cannot write in has that mode on disk, which would stop the kernel too."""
        name = folder[1:] or "."
        mode = stat.S_IMODE(os.stat(name, dir_fd=self._root).st_mode)
        if mode & 0o700 == 0o700:
            yield
            return
        os.chmod(name, 0o700 | mode, dir_fd=self._root)
        try:
            yield
        finally:
            os.chmod(name, mode, dir_fd=self._root)


@cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def _deleted() -> Conflict:
    return Conflict("The shell's copy of the files was deleted under the script, so its output may be wrong.")


def remove_tree(path: Path, dir_fd: int | None = None) -> None:
    """It follows no link, and is not stopped by a folder's mode."""
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(path, dir_fd=dir_fd).st_mode):
            return os.unlink(path, dir_fd=dir_fd)
        os.chmod(path, 0o700, dir_fd=dir_fd)
        for _, names, _, inner in os.fwalk(path, dir_fd=dir_fd):
            for name in names:
                if stat.S_ISDIR(os.lstat(name, dir_fd=inner).st_mode):
                    os.chmod(name, 0o700, dir_fd=inner)
        shutil.rmtree(path, dir_fd=dir_fd)
    return None
