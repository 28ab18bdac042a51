"""The host's files as `Files`. Changes are only staged, so that the kernel can judge them first."""

import errno
import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from gsv.base.documents.kinds import HEAD_BYTES, Kind, has_document_name, kind_of
from gsv.base.tools import folders, search
from gsv.base.tools.errors import failure
from gsv.base.tools.files import Scanned, Stat
from gsv.device.files import ripgrep, versions
from gsv.device.workspace import Workspace
from gsv.protocol.driver import MAX_CHANGED_BYTES, Change, Version
from gsv.protocol.fs import MAX_FILE_BYTES, Search, Unsearched

_LONGEST_NAME, _LONGEST_NEW_FOLDER = 255, 1024


@cache
def umask() -> int:
    """Reading it means setting it, so the first call must come before any thread makes files."""
    os.umask(mask := os.umask(0o077))
    return mask


def _stat(found: os.stat_result) -> Stat:
    mode, modified_at = stat.S_IMODE(found.st_mode), found.st_mtime_ns // 10**6
    return Stat(versions.kind_of(found), found.st_size, mode, found.st_uid, found.st_gid, modified_at)


def as_shown(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _content(path: str) -> tuple[bytes, int]:
    """Also returns the mode."""
    with versions.open_regular(path) as file:
        found = os.fstat(file.fileno())
        if found.st_size > MAX_FILE_BYTES:
            raise failure(errno.EFBIG, path, f"Larger than {MAX_FILE_BYTES // 2**20} MiB; use Shell")
        return file.read(), stat.S_IMODE(found.st_mode)


def _kind(path: str) -> Kind | None:
    """In a folder, only files that are named like documents are opened to see."""
    if has_document_name(path):
        with suppress(OSError), versions.open_regular(path) as file:
            return kind_of(path, file.read(HEAD_BYTES))
    return None


class StagedFiles:
    """It lasts for one tool call. Every path that it is given has been through `Workspace.resolve`."""

    def __init__(
        self, workspace: Workspace, args: Search | None = None, skips: Callable[[str], bool] | None = None
    ) -> None:
        """Without `skips`, a scan only checks that it could begin."""
        self._workspace, self._search, self._skips = workspace, args or Search(), skips
        self._searched: dict[str, list[str]] = {}
        self._read: dict[str, Version] = {}
        self.changes: dict[str, Change] = {}

    def version_read(self, path: str) -> Version | None:
        return self._read.get(path)

    def stat(self, path: str) -> Stat:
        if (change := self.changes.get(path)) and (after := change.after):
            return Stat(after.kind, after.size, after.mode, os.getuid(), os.getgid(), 0)
        return _stat(os.lstat(path))

    def listdir(self, path: str, limit: int | None = None) -> list[tuple[str, Stat]]:
        with os.scandir(path) as entries:
            first = sorted(entries, key=lambda entry: entry.name)[:limit]
        return [(os.fsencode(e.name).decode(errors="replace"), _stat(e.stat(follow_symlinks=False))) for e in first]

    def read(self, path: str) -> bytes:
        data, mode = _content(path)
        self._read[path] = versions.of_content(data, mode)
        return data

    def peek(self, path: str, count: int) -> bytes:
        with versions.open_regular(path) as file:
            return file.read(count)

    def write(self, path: str, data: bytes) -> None:
        before = self._before(path)
        if before and before.kind != "file":
            raise failure(errno.EISDIR if before.kind == "dir" else errno.ELOOP, path)
        if before and not os.access(path, os.W_OK):  # a rename would not notice
            raise failure(errno.EACCES, path)
        self._stage(path, before, versions.of_content(data, before.mode if before else 0o666 & ~umask()))

    def append(self, path: str, data: bytes) -> None:
        self.write(path, (((before := self._before(path)) and before.data) or b"") + data)

    def mkdir(self, path: str, parents: bool) -> None:
        if not os.path.lexists(path):
            if len(path) > _LONGEST_NEW_FOLDER:
                raise failure(errno.ENAMETOOLONG, path)
            if parents:
                self.mkdir(posixpath.dirname(path), parents)
            self._stage(path, None, Version("dir", mode=0o777 & ~umask()))
        elif not Path(path).is_dir():
            raise failure(errno.EEXIST, path, "A file of that name exists")

    def put(self, path: str, version: Version) -> None:
        """Stages a copy of a file, folder or link. It never replaces one of another kind, or goes through a link."""
        before = self._before(path)
        if before and before.kind != version.kind:
            raise folders.in_the_way(path, before.kind)
        if before and version.kind == "file":
            self.write(path, version.data or b"")
        elif not before or before.ref != version.ref:
            mode = version.mode & 0o777 & ~umask() | (0o700 if version.kind == "dir" else 0)
            self._stage(path, before, replace(version, mode=mode))

    def remove(self, path: str, recursive: bool) -> None:
        if (before := self._before(path)) is None:
            raise failure(errno.ENOENT, path)
        if before.kind == "dir" and self.listdir(path, 1):
            raise failure(errno.ENOTEMPTY, path)
        self._stage(path, before, None)

    def scan(self, path: str, containing: str, wanted: Callable[[str], bool]) -> Iterator[Scanned]:
        if self.stat(path).kind == "dir":  # ripgrep would pass over what it cannot open
            os.scandir(path).close()
        elif kind_of(path, self.peek(path, HEAD_BYTES)) and self._skips and wanted(path) and not self._skips(path):
            return iter(search.scan_file(as_shown(path), _content(path)[0]))
        if (skips := self._skips) is None:
            return iter(())
        return self._scan(path, containing, lambda found: wanted(found) and not skips(found))

    def _scan(self, path: str, containing: str, wanted: Callable[[str], bool]) -> Iterator[Scanned]:
        def is_wanted_text(found: str) -> bool:
            return wanted(found) and not _kind(found)

        if containing:
            yield from ripgrep.scan(path, containing, self._search.include, is_wanted_text)
        else:
            yield from self._whole(filter(is_wanted_text, ripgrep.may_match(path, self._search)))
        documents = search.Documents(path, containing)
        for name in filter(has_document_name, self.searched_files(path)):
            if wanted(name) and (kind := _kind(name)):
                with suppress(OSError):  # an unreadable file is skipped, as by ripgrep
                    yield from documents.scan(as_shown(name), _content(name)[0], kind)

    def _whole(self, paths: Iterator[str]) -> Iterator[Scanned]:
        for path in paths:
            with suppress(OSError):  # an unreadable file is skipped, as by ripgrep
                if self.stat(path).size > MAX_FILE_BYTES:
                    yield Unsearched(as_shown(path), "is too large for regex or ignoreCase. Use Shell.")
                else:
                    yield as_shown(path), _content(path)[0]

    def names(self, path: str, wanted: Callable[[str], bool]) -> Iterator[str]:
        if self.stat(path).kind == "dir":
            os.scandir(path).close()
        if skips := self._skips:
            yield from (as_shown(it) for it in self.searched_files(path) if wanted(it) and not skips(it))

    def searched_files(self, path: str) -> list[str]:
        """Lists what a search of `path` could look in, whatever its `include`."""
        if path not in self._searched:
            self._searched[path] = ripgrep.names(path, None)
        return self._searched[path]

    def _before(self, path: str) -> Version | None:
        return self._read.get(path) or versions.current(path, with_data=True)

    def _stage(self, path: str, before: Version | None, after: Version | None) -> None:
        if any(version and version.size > MAX_CHANGED_BYTES for version in (before, after)):
            reason = f"Larger than {MAX_CHANGED_BYTES // 2**20} MiB, too large to keep for undo; use Shell"
            raise failure(errno.EFBIG, path, reason)
        if len(os.fsencode(posixpath.basename(path))) > _LONGEST_NAME:  # found only now if its folder is new
            raise failure(errno.ENAMETOOLONG, path)
        if (folder := posixpath.dirname(path)) not in self.changes and not os.access(folder, os.W_OK):
            raise failure(errno.EACCES, folder)
        self.changes[path] = Change(self._workspace.place(path), before, after)
