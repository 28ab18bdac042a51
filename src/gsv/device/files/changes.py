"""Makes judged changes. Each file is replaced in one step, and only if it is still as it was judged."""

import os
import posixpath
import secrets
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from gsv.device.files import versions
from gsv.device.workspace import Workspace
from gsv.protocol.driver import Change, Version
from gsv.protocol.errors import Conflict


class Draft:
    """A file's next content, in a private temporary file beside it."""

    def __init__(self, destination: Path) -> None:
        self._destination = destination
        self._path = destination.with_name(f".gsv-{secrets.token_hex(8)}.tmp")
        self.file: BinaryIO = open(self._path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115

    def put_in_place(self, mode: int) -> None:
        self.file.flush()
        with suppress(FileNotFoundError, PermissionError):  # only root can give a file away
            old = self._destination.lstat()
            os.fchown(self.file.fileno(), old.st_uid, old.st_gid)
        os.fchmod(self.file.fileno(), mode)
        os.fsync(self.file.fileno())
        self._path.replace(self._destination)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self.file.close()


def check(workspace: Workspace, changes: list[Change]) -> None:
    """Raises unless every path is still as it was judged."""
    paths = {change.place.path for change in changes}
    new_folders = {it.place.path for it in changes if _is_folder(it.after) and not _is_folder(it.before)}
    for change in changes:
        if posixpath.dirname(path := change.place.path) in new_folders:
            continue
        now = versions.current(path) if workspace.resolve(path, follow=False) == path else Version("link")
        is_emptied = _is_folder(now) and not _is_folder(change.after)
        has_more = is_emptied and not paths.issuperset(map(str, Path(path).iterdir()))
        if _identity(now) != _identity(change.before) or has_more:
            raise Conflict(f"Conflict: {path} changed while this call was under way, so it was left. Read it again.")
        if now and change.after and now.kind == change.after.kind and not change.sets_mode:
            change.after.mode = now.mode


def make(changes: list[Change], upload: Draft | None = None) -> None:
    for change in changes:
        if not (_is_folder(change.before) and _is_folder(change.after)):
            _make(Path(change.place.path), change.before, change.after, upload)
    for change in reversed(changes):  # last, since a mode may forbid writing
        if change.after and _is_folder(change.after) and (change.sets_mode or ~change.after.mode & stat.S_IRWXU):
            Path(change.place.path).chmod(change.after.mode)


def _is_folder(version: Version | None) -> bool:
    return version is not None and version.kind == "dir"


def _identity(version: Version | None) -> tuple[str, str] | None:
    return (version.kind, version.ref) if version else None


def _make(path: Path, before: Version | None, after: Version | None, upload: Draft | None) -> None:
    if before and (after is None or after.kind != "file" or before.kind == "dir"):
        path.rmdir() if before.kind == "dir" else path.unlink()
    if after is None:
        return
    if after.kind == "dir":
        path.mkdir(after.mode | stat.S_IRWXU)
    elif after.kind == "link":
        path.symlink_to(after.ref)
    elif after.data is not None:
        draft = Draft(path)
        try:
            draft.file.write(after.data)
            draft.put_in_place(after.mode)
        finally:
            draft.close()
    elif upload:
        upload.put_in_place(after.mode)
    else:
        raise Conflict(f"The copy to {path} was interrupted for too long, and nothing was changed. Copy it again.")
