"""Unpacks a zip or tar archive in memory, in a child process. Nothing in it is trusted, its sizes included."""

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, Any, NamedTuple

from gsv.base import skill_files
from gsv.protocol import packages
from gsv.protocol.errors import Invalid, TooLarge
from gsv.services.packages.git.shapes import EXECUTABLE, FILE, LINK, Content

_MAX_TAR_BYTES = 4 * packages.MAX_BYTES
_MAX_MEMBERS = 50_000
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)


class _Member(NamedTuple):
    name: str
    mode: int  # LINK stands for all that is not a plain file
    size: int
    read: Callable[[], bytes]


def unpack(data: bytes) -> dict[str, Content]:
    """Returns the files that belong to skills."""
    try:
        listed = _in_zip(data) if data.startswith(b"PK") else _in_tar(data)
        members = {_path(member.name): member for member in listed}
        wanted = {path: members[path] for path in skill_files.in_skills(members)}
        packages.check_size(len(wanted), sum(member.size for member in wanted.values()), "A source of skills")
        return {path: Content(it.mode, b"" if it.mode == LINK else it.read()) for path, it in wanted.items()}
    except (*_DAMAGE, RuntimeError):  # the last is for a password, or an unknown compression
        raise Invalid(
            "That is not a zip or tar archive, or it is damaged or has a password. Unpack it, and add the folder."
        ) from None


def _path(name: str) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part != "."]
    if not parts or not parts[0] or ".." in parts:
        raise Invalid(f"The archive holds {name[:200]!r}, which leads outside it. Do not trust this archive.")
    return "/".join(parts)


def _in_zip(data: bytes) -> list[_Member]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    _check_count(len(archive.infolist()))

    def read(info: zipfile.ZipInfo) -> bytes:
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile unpacks others unbounded
            raise NotImplementedError
        return archive.open(info).read(info.file_size + 1)

    def mode(bits: int) -> int:
        return LINK if stat.S_IFMT(bits) not in (0, stat.S_IFREG) else EXECUTABLE if bits & 0o100 else FILE

    files = (info for info in archive.infolist() if not info.filename.endswith(("/", "\\")))
    return [_Member(it.filename, mode(it.external_attr >> 16), it.file_size, partial(read, it)) for it in files]


def _in_tar(data: bytes) -> list[_Member]:
    if opener := _OPENERS.get(data[:2]):
        data = opener(io.BytesIO(data)).read(_MAX_TAR_BYTES + 1)
    if len(data) > _MAX_TAR_BYTES:
        raise TooLarge(f"The archive unpacks to over {_MAX_TAR_BYTES // 2**20} MiB. Add only the skills' folders.")
    archive, members = tarfile.TarFile(fileobj=io.BytesIO(data)), []

    def read(info: tarfile.TarInfo) -> bytes:
        file = archive.extractfile(info)
        assert file is not None
        return file.read()

    for count, info in enumerate(archive, 1):
        _check_count(count)
        if not info.isdir():
            mode = LINK if not info.isreg() else EXECUTABLE if info.mode & 0o100 else FILE
            members.append(_Member(info.name, mode, abs(info.size), partial(read, info)))
    return members


def _check_count(count: int) -> None:
    if count > _MAX_MEMBERS:
        raise TooLarge(f"The archive has over {_MAX_MEMBERS} entries. Add only the skills' folders.")
