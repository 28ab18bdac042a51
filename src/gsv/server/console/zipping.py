"""Files and folders as one ZIP archive, which is written while it is sent."""

import asyncio
import posixpath
from collections.abc import AsyncIterator, Iterator
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo
from zoneinfo import ZoneInfo

from gsv.base.clock import moment
from gsv.kernel.limits.sockets import ClientSocket
from gsv.protocol import fs
from gsv.protocol.errors import SyscallError, TooLarge
from gsv.server.console.page_request import PageRequest

_MOST_ENTRIES = 200_000
_BATCH_BYTES, _BATCH_FILES = 4 * 2**20, 200
_EARLIEST, _LATEST = (1980, 1, 1, 0, 0, 0), (2107, 12, 31, 23, 59, 58)  # of the format
_LEFT_OUT = "NOT INCLUDED.txt"


class _Output:
    """It cannot seek, which makes `ZipFile` write as a stream."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes) -> int:
        self.pieces.append(bytes(data))
        return len(data)

    def flush(self) -> None:
        """`zipped` takes the pieces."""

    def close(self) -> None:
        """It holds nothing open."""


async def zipped(request: PageRequest, paths: list[str]) -> AsyncIterator[bytes]:
    """Lists all first, so that a refusal comes before the download begins."""
    entries: dict[str, fs.Entry] = {}
    for path in paths:
        listing = await request.call(fs.List(path, recursive=True))
        top, found = listing.entry, listing.entries
        while listing.truncated:
            if len(entries) + len(found) > _MOST_ENTRIES:
                raise TooLarge(f"One download takes {_MOST_ENTRIES:,} files. Choose the folders inside one by one.")
            listing = await request.call(fs.List(path, recursive=True, after=found[-1].path))
            found += listing.entries
        name = posixpath.basename(path.rstrip("/")) or "files"
        entries |= {name + each.path[len(top.path.rstrip("/")) :]: each for each in (top, *found)}
    ClientSocket.of(request.http).hold_answer(max([_BATCH_BYTES, *(each.size for each in entries.values())]))
    return _archive(request, entries, await request.zone())


async def _archive(request: PageRequest, entries: dict[str, fs.Entry], zone: ZoneInfo) -> AsyncIterator[bytes]:
    output = _Output()
    left_out = [f"{name}: a link to {entry.link}" for name, entry in entries.items() if entry.kind == "link"]

    def write(batch: dict[str, fs.Entry], contents: dict[str, bytes]) -> None:
        for name, entry in batch.items():
            if entry.kind == "dir" or entry.path in contents:
                at = min(max(moment(entry.modified_at, zone).timetuple()[:6], _EARLIEST), _LATEST)
                info = ZipInfo(name + "/" * (entry.kind == "dir"), at)
                info.external_attr = entry.mode << 16
                archive.writestr(info, contents.get(entry.path, b""), ZIP_DEFLATED, compresslevel=1)

    with ZipFile(output, "w") as archive:
        for batch in _batches(entries):
            contents = await _contents(request, [each.path for each in batch.values() if each.kind == "file"], left_out)
            await asyncio.to_thread(write, batch, contents)
            pieces, output.pieces = output.pieces, []
            yield b"".join(pieces)
        if left_out:
            archive.writestr(_LEFT_OUT, "".join(f"{line}\n" for line in left_out))
        await asyncio.to_thread(archive.close)
    yield b"".join(output.pieces)


def _batches(entries: dict[str, fs.Entry]) -> Iterator[dict[str, fs.Entry]]:
    batch: dict[str, fs.Entry] = {}
    size = 0
    for name, entry in entries.items():
        if batch and (size + entry.size > _BATCH_BYTES or len(batch) == _BATCH_FILES):
            yield batch
            batch, size = {}, 0
        batch[name] = entry
        size += entry.size
    yield batch


async def _contents(request: PageRequest, paths: list[str], left_out: list[str]) -> dict[str, bytes]:
    """It is too late to refuse, so a file that cannot be read is named in the archive."""
    try:
        return {file.path: file.data for file in (await request.call(fs.Get(paths))).files}
    except SyscallError as error:
        if len(paths) <= 1:
            left_out.append(error.problem.cause)
            return {}
    return {name: data for path in paths for name, data in (await _contents(request, [path], left_out)).items()}
