"""Where a path really leads, how a policy should see it, and the folders that are out of reach."""

import errno
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gsv.device import secrecy
from gsv.device.steering import Steering
from gsv.protocol.driver import Place
from gsv.protocol.errors import Invalid
from gsv.protocol.fs import is_within

_PROCESS_FILES = re.compile(r"/proc/\d+(/|$)")  # environments and memory hold tokens


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):  # what cannot be seen cannot be opened either
        found = os.lstat(path)
        return found.st_dev, found.st_ino
    return None


class Workspace:
    def __init__(self, root: Path, protected: Iterable[Path]) -> None:
        self.root, self.home = os.path.realpath(root), os.path.realpath(Path.home())
        self.protected: frozenset[str] = frozenset()
        self.skill_folders: list[str] = []  # read as freely as the workspace, wherever they are
        self.shell_functions: dict[str, str] = {}  # their bodies by name; every command has them
        self._identities: frozenset[tuple[int, int]] = frozenset()
        self._steering = Steering(self.root)
        for folder in protected:
            self.protect(folder)
        if not Path(self.root).is_dir():
            raise Invalid(f"The workspace {root} is not a directory. Create it, or choose another.")
        if self.is_protected(self.root):
            raise Invalid(f"The workspace {root} is inside gsv's own state. Choose another.")

    def protect(self, folder: Path) -> None:
        self.protected |= {real := os.path.realpath(folder)}
        if identity := _identity(real):
            self._identities |= {identity}

    def is_protected(self, path: str) -> bool:
        """Compares by identity too, since a folder has other names where case is ignored, or under a bind mount."""
        if _PROCESS_FILES.match(path) or any(is_within(path, folder) for folder in self.protected):
            return True
        while path != "/":
            if _identity(path) in self._identities:
                return True
            path = posixpath.dirname(path)
        return False

    def absolute(self, typed: str, cwd: str | None = None) -> str:
        if "\0" in typed:
            raise Invalid("A path cannot hold a NUL character.")
        return self.home + typed[1:] if is_within(typed, "~") else posixpath.join(cwd or self.root, typed)

    def resolve(self, path: str, follow: bool = True) -> str:
        folder, name = posixpath.split(path.rstrip("/"))
        if follow or name in ("", ".", ".."):
            real = os.path.realpath(path)
        else:
            real = posixpath.join(os.path.realpath(folder), name)
        if self.is_protected(real):
            raise OSError(errno.EACCES, "Permission denied: gsv's state and credentials are out of reach", real)
        return real

    def place(self, real: str, *, to_read: bool = False, opens: bool = True) -> Place:
        roots = (*self.skill_folders, self.root) if to_read else (self.root,)
        inside = next((root for root in roots if is_within(real, root)), None)
        below = real[len(inside.rstrip("/")) :] if inside else real  # the workspace itself may be hidden
        holds = {
            "git-config": self._steering.includes(real),
            "hidden-path": "/." in below,
            "likely-secret": secrecy.has_secret_name(below) or (opens and secrecy.holds_secret(real)),
            "outside-cwd": not inside,
            "outside-home": not is_within(real, self.home),
        }
        return Place(real, [tag for tag, true in holds.items() if true])
