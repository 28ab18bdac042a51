"""`gsv fs get`. Agents choose the names and links that arrive here, so none of them is trusted."""

import os
import stat
from argparse import Namespace
from pathlib import Path, PurePosixPath

from gsv.base.commands.declare import Option, action
from gsv.cli.fs.remote import batches, describe, fetch, is_private, list_all
from gsv.cli.host import Host
from gsv.protocol import fs
from gsv.protocol.errors import Conflict, Invalid


def place(destination: Path, folder: str, path: str) -> Path:
    """Returns where `path`, which lies under the native `folder`, goes in the resolved `destination`."""
    native = PurePosixPath(path)
    if PurePosixPath(folder) not in native.parents or ".." in native.parts or "\0" in path:
        raise Invalid(f"{path!r} does not lie inside {folder}, so it was not copied. Check the kernel's URL.")
    local = destination / native.relative_to(folder)
    if os.path.realpath(local.parent) != str(local.parent):
        raise _link_in_the_way(local.parent)
    return local


def _link_in_the_way(local: Path) -> Conflict:
    return Conflict(f"{local} is a link, and nothing is written through one. Remove it, or choose another place.")


def _allowed(entry: fs.Entry) -> int:
    return 0o700 if is_private(entry.mode) else 0o777


def _write_file(local: Path, entry: fs.Entry, data: bytes) -> None:
    if local.is_symlink():
        raise _link_in_the_way(local)
    allowed = _allowed(entry)
    with open(local, "wb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, allowed & 0o666)) as file:
        mode = os.fstat(file.fileno()).st_mode
        wanted = allowed & (mode | (mode & 0o444) >> 2 if entry.mode & stat.S_IXUSR else mode & ~0o111)
        if stat.S_ISREG(mode) and wanted != stat.S_IMODE(mode):
            os.fchmod(file.fileno(), wanted)
        file.write(data)


def _copy_folder(host: Host, folder: fs.Entry, destination: Path) -> tuple[int, int]:
    entries = list_all(host, folder.path, recursive=True).entries
    private = {PurePosixPath(each.path) for each in (folder, *entries) if is_private(each.mode)}
    for entry in entries:  # a folder that exists here keeps its mode, so what goes into it must be closed itself
        if not private.isdisjoint(PurePosixPath(entry.path).parents):
            entry.mode &= 0o700
    destination.mkdir(_allowed(folder), parents=True, exist_ok=True)
    return len(entries) + 1, copy_entries(host, folder.path, entries, destination.resolve())


def copy_entries(host: Host, folder: str, entries: list[fs.Entry], destination: Path) -> int:
    """Entries from under the native `folder`, in path order, into the resolved `destination`. Returns their size."""
    size = 0
    for entry in entries:
        if entry.kind == "dir":
            if (local := place(destination, folder, entry.path)).is_symlink():
                raise _link_in_the_way(local)
            local.mkdir(_allowed(entry), exist_ok=True)
    for batch in batches((entry for entry in entries if entry.kind == "file"), lambda entry: entry.size):
        contents = host.call(fs.Get(paths=[entry.path for entry in batch])).files
        for entry, content in zip(batch, contents, strict=True):
            _write_file(place(destination, folder, entry.path), entry, content.data)
            size += len(content.data)
    for entry in entries:
        if entry.link is not None:
            local = place(destination, folder, entry.path)
            local.unlink(missing_ok=True)
            local.symlink_to(entry.link)
    return size


@action(
    Option("path", metavar="PATH", help="a native file or folder"),
    Option("local", metavar="LOCAL", help="where it goes on this machine"),
)
def get(host: Host, args: Namespace) -> None:
    """Copy a native file or folder to this machine.

    A folder's contents are copied into LOCAL. Links are copied as links, and
    nothing is written through one. What is private stays private.
    """
    entry, local = describe(host, args.path), Path(args.local)
    if entry.kind == "dir":
        count, size = _copy_folder(host, entry, local)
    else:
        if local.is_dir() or args.local.endswith("/"):
            local /= PurePosixPath(args.path).name
        data = fetch(host, entry.path).data
        local.parent.mkdir(parents=True, exist_ok=True)
        _write_file(local, entry, data)
        count, size = 1, len(data)
    host.report_fields({"ok": True, "count": count, "size": size}, count=count, size=size)
