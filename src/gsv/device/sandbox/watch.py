"""The folder's likely secrets, and what has changed in it. It is searched once, so a command costs only what is new."""

import errno
import os
import posixpath
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from gsv.base.sandbox import inotify
from gsv.base.tools.patterns import ripgrep
from gsv.device import secrecy
from gsv.device.git import Git
from gsv.device.sandbox.derived import is_derived
from gsv.device.sandbox.layers import is_folder, status_of
from gsv.device.sandbox.starting import NoSandbox

_CHANGES = inotify.WRITTEN | inotify.MADE | inotify.REMOVED
_MOST_FOLDERS = 50_000
_LARGEST_SEARCHED_BYTES = 2**18  # larger files are data, of which there may be terabytes
_FEW_FILES, _FILES_AT_ONCE = 50, 1000


class Watch:
    """Names are relative to `top`."""

    def __init__(self, top: str, git: Git) -> None:
        self._top, self._git = top, git
        self._events = inotify.start()
        self._folders: dict[int, str] = {}
        self._derived: set[str] = set()
        self.secrets: set[str] = set()
        self._is_complete, self._inode = False, 0

    def close(self) -> None:
        os.close(self._events)

    def catch_up(self) -> set[str]:
        """Returns the names that have changed since the last call. The empty one stands for all."""
        changed = set()
        for number, mask, name in inotify.pending(self._events):
            if mask & inotify.OVERFLOW:
                self._is_complete = False
            elif mask & inotify.ENDED:
                self._folders.pop(number, None)
            elif name and (folder := self._folders.get(number)) is not None:
                changed.add(folder if folder in self._derived else posixpath.join(folder, name))
        inode, self._inode = self._inode, os.stat(self._top).st_ino
        if not self._is_complete or inode != self._inode or "" not in self._folders.values():
            changed, self._folders = {""}, {}
        self._is_complete = False
        files: list[str] = []
        for name in changed:
            if is_folder(f"{self._top}/{name}"):
                self._walk(name, files)
            else:
                files.append(name)
        self.secrets = {name for name in self.secrets.difference(files) if os.path.lexists(f"{self._top}/{name}")}
        self.secrets |= self._secrets_among(files)
        self._is_complete = True
        return changed

    def _walk(self, folder: str, files: list[str]) -> None:
        path = posixpath.join(self._top, folder)
        if posixpath.basename(folder) == ".git":
            return
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):  # then no command can list it either
            self._watch(folder, path)
            if folder and is_derived(path):
                self._derived.add(folder)
                for packages in Path(path).glob("lib/python*/site-packages"):  # an install touches nothing above
                    self._watch(folder, str(packages))
                return
            self._derived.discard(folder)
            with os.scandir(path) as entries:
                listed = [(f"{folder}/{it.name}".lstrip("/"), it.is_dir(follow_symlinks=False)) for it in entries]
            for name, is_inner in listed:
                if is_inner:
                    self._walk(name, files)
                else:
                    files.append(name)

    def _watch(self, folder: str, path: str) -> None:
        try:
            self._folders[inotify.watch(self._events, path, _CHANGES)] = folder
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise NoSandbox("The folder is too large to watch. Raise fs.inotify.max_user_watches.") from error
        if len(self._folders) > _MOST_FOLDERS:
            raise NoSandbox(f"The folder has over {_MOST_FOLDERS:,} others in it. Work in a smaller one.")

    def _secrets_among(self, files: list[str]) -> set[str]:
        """Of the files that git tracks, only settings are opened."""
        found = {name for name in files if secrecy.has_secret_name(f"/{name}")}
        tracked = self._git.tracked(files)
        others = [it for it in files if it not in found and (it not in tracked or secrecy.is_settings(f"/{it}"))]
        if len(others) > _FEW_FILES:
            others = self._with_clues(others)
        return {name for name in found if self._is_file(name)} | {
            name for name in others if secrecy.holds_secret(f"{self._top}/{name}")
        }

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(path := f"{self._top}/{name}") and not os.path.islink(path)

    def _with_clues(self, names: list[str]) -> list[str]:
        options = ["--no-config", "--files-with-matches", "--null", "--multiline", "--no-unicode"]
        small = []
        for name in names:
            status = status_of(f"{self._top}/{name}")
            if status and stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SEARCHED_BYTES:
                small.append(name)
        found = []
        for at in range(0, len(small), _FILES_AT_ONCE):
            batch = small[at : at + _FILES_AT_ONCE]
            command = [ripgrep(), *options, f"--regexp={secrecy.CLUES}", *(f"./{name}" for name in batch)]
            done = subprocess.run(command, cwd=self._top, stdin=subprocess.DEVNULL, capture_output=True, check=False)
            if done.returncode in (0, 1):  # some matched, or none did
                found += [name.removeprefix("./") for name in os.fsdecode(done.stdout).split("\0")[:-1]]
            else:  # a failed search clears no file
                found += batch
        return found
