"""The layers over one real folder: what earlier commands left there, and what one command has changed."""

import os
import secrets
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gsv.base.sandbox import overlay


class Mount(NamedTuple):
    """The arguments of `overlay.mount`. Its paths start in the scratch folder, whose own may hold any character."""

    folder: str
    lower: list[str]
    upper: str
    work: str


class Overlaid:
    def __init__(self, scratch: str, name: str, real: str) -> None:
        self._name, self.real, self.kept = name, real, f"{scratch}/{name}.kept"
        os.symlink(real, f"{scratch}/{name}.real")
        os.mkdir(self.kept)
        self._scratch = scratch

    def upper(self, command: str) -> str:
        return f"{self._scratch}/{command}/{self._name}.upper"

    def prepare(self, command: str, *above: str) -> Mount:
        folder, upper, work = (f"{command}/{self._name}{end}" for end in ("", ".upper", ".work"))
        for each in (folder, upper, work):
            os.mkdir(f"{self._scratch}/{each}")
        shutil.copymode(self.real, self.upper(command))
        return Mount(folder, [*above, f"{self._name}.kept", f"{self._name}.real"], upper, work)

    def keep(self, upper: str, name: str) -> None:
        """Moves an entry of an upper layer to the kept one."""
        copy_folders_above(name, upper, self.kept)
        _merge(f"{upper}/{name}", f"{self.kept}/{name}", f"{self.real}/{name}")

    def drop(self, name: str) -> None:
        """Lets the real entry show again. A folder that was there only to hold it goes too."""
        if status_in(self.kept, name):
            remove(f"{self.kept}/{name}")
            while (name := os.path.dirname(name)) and not os.listdir(f"{self.kept}/{name}"):
                os.rmdir(f"{self.kept}/{name}")


def status_of(path: str) -> os.stat_result | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.lstat(path)
    return None


def is_folder(path: str) -> bool:
    return (status := status_of(path)) is not None and stat.S_ISDIR(status.st_mode)


def status_in(layer: str, name: str) -> os.stat_result | None:
    """Follows no link on the way, since a command chose where those lead."""
    return status_of(f"{layer}/{name}") if all(is_folder(f"{layer}/{each}") for each in folders_above(name)) else None


def folders_above(name: str) -> list[str]:
    """Returns them outermost first."""
    return [name[:at] for at, character in enumerate(name) if character == "/"]


def copy_folders_above(name: str, source: str, goal: str) -> None:
    for folder in folders_above(name):
        if not is_folder(f"{goal}/{folder}"):
            remove(f"{goal}/{folder}")
            os.mkdir(f"{goal}/{folder}")
            os.chmod(f"{goal}/{folder}", stat.S_IMODE(os.lstat(f"{source}/{folder}").st_mode) | stat.S_IRWXU)


def _merge(source: str, goal: str, real: str) -> None:
    status = os.lstat(source)
    if stat.S_ISDIR(status.st_mode):
        os.chmod(source, status.st_mode | stat.S_IRWXU)  # moving it, or out of it, writes to it
        if is_folder(goal) and not overlay.is_opaque(source):
            for name in os.listdir(source):
                _merge(f"{source}/{name}", f"{goal}/{name}", f"{real}/{name}")
            return
    remove(goal)
    if not overlay.is_deletion(status):
        os.rename(source, goal)
    elif os.path.lexists(real):
        overlay.mark_deleted(goal)


def pour(source: str, real: str) -> None:
    """Makes a real entry as a layer has it, with no check and no record. Each file is replaced in one step."""
    status = os.lstat(source)
    if overlay.is_deletion(status):
        remove(real)
    elif stat.S_ISDIR(status.st_mode):
        if overlay.is_opaque(source) or not is_folder(real):
            remove(real)
            os.mkdir(real)
        for name in os.listdir(source):
            pour(f"{source}/{name}", f"{real}/{name}")
    else:
        draft = Path(real).with_name(f".gsv-{secrets.token_hex(8)}.tmp")
        try:
            shutil.copyfile(source, draft, follow_symlinks=False)
            if stat.S_ISREG(status.st_mode):
                draft.chmod(status.st_mode & 0o777)
                os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
            if is_folder(real):
                remove(real)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


def remove(path: str) -> None:
    """Also removes folders that are closed to their owner, as an overlay's work folder is."""
    if (status := status_of(path)) is None:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(path)
        return
    if ~status.st_mode & stat.S_IRWXU:
        os.chmod(path, stat.S_IRWXU)
    for name in sorted(os.listdir(path)):  # so an overlay's own folder goes before its layers
        remove(f"{path}/{name}")
    os.rmdir(path)
